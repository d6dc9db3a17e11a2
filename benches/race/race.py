#!/usr/bin/env python3
"""Races Toy kernels against NumPy, JAX and Numba, checks their results, and prints a Markdown table.

Needs numpy, scipy, jax and numba, and matplotlib for a chart. Times are in milliseconds.
"""

import argparse
import importlib
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import harness
import limits
from chart import save_chart
from harness import Array, Call, Engine, Inputs, milliseconds
from limits import Limits
from workloads import WORKLOADS, Data, Workload

KERNELS = Path(__file__).parent / "kernels"
PEERS = ["numpy", "jax", "numba"]
# Plain loops are no match for BLAS and LAPACK, which NumPy calls for these.
WITHOUT_NUMBA = {"product", "covariance", "perceptron", "attention", "convolution", "gram", "batched_product"}
WITHOUT_NUMBA |= {"loop_product", "lu", "cholesky"}


def bind_peer(peer: str, kernel: str, inputs: Inputs) -> Call:
    """Imports a peer's library in its own process only."""
    call: Call = importlib.import_module(f"with_{peer}").bind(kernel, inputs)
    return call


@dataclass
class Result:
    """Each is a peer's time over toyc's."""

    running: float
    starting: float


def share_of_limit(workload: Workload, results: Sequence[Array], seconds: float, machine: Limits) -> str:
    if workload.flops:
        rate = workload.flops / seconds / 1e9
        return f"{rate:.0f} GFLOP/s, {rate / machine.gflops(results[0].itemsize):.0%}"
    moved = sum(value.nbytes for value in [*workload.inputs.values(), *results] if not isinstance(value, int))
    rate = moved / seconds / 1e9
    return f"{rate:.0f} GB/s, {rate / machine.gigabytes(moved):.0%}"


def race(
    toyc: Path, kernel: str, workload: Workload, engines: Mapping[str, Engine], machine: Limits, scratch: Path
) -> Result:
    """Prints a kernel's row."""
    inputs, library = workload.inputs, scratch / f"{kernel}.so"
    start = time.perf_counter()
    harness.run_tool(toyc, KERNELS / f"{kernel}.toy", *harness.toy_flags(inputs), "-opt", "-emit=shared", "-o", library)
    compile_seconds = time.perf_counter() - start

    peers = [peer for peer in PEERS if peer != "numba" or kernel not in WITHOUT_NUMBA]
    first = {peer: engines[peer].load(bind_peer, peer, kernel, inputs) for peer in peers}
    expected = first["numpy"].results
    first["toyc"] = engines["toyc"].load(harness.bind_toy, library, inputs, expected)
    if wrong := [name for name, call in first.items() if not harness.agree(call.results, expected)]:
        raise harness.WrongResult(f"{' and '.join(wrong)} disagreed with NumPy")

    times = harness.time_in_turns({name: engines[name] for name in first})
    ratio = min(times[peer] for peer in peers) / times["toyc"]
    first_seconds = compile_seconds + first["toyc"].seconds
    harness.print_row(
        kernel,
        *[milliseconds(times.get(name)) for name in ["toyc", *PEERS]],
        f"{ratio:.2f}x",
        share_of_limit(workload, expected, times["toyc"], machine),
        milliseconds(first_seconds),
        milliseconds(first["jax"].seconds),
    )
    return Result(ratio, first["jax"].seconds / first_seconds)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"default: all of {', '.join(WORKLOADS)}")
    parser.add_argument("--toyc", type=Path, required=True, help="the compiler")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the work, e.g. 10 or 0.01")
    parser.add_argument("--prime", action="store_true", help="round the sizes up to primes")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    parser.add_argument("--explain", action="store_true", help="print toyc's decisions in place of racing")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.kernels if name not in WORKLOADS]:
        parser.error(f"no such kernel: {', '.join(unknown)}")
    if not arguments.scale > 0:
        parser.error("--scale must be positive")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    kernels = arguments.kernels or list(WORKLOADS)
    workloads = ((name, WORKLOADS[name](Data(arguments.scale, arguments.prime))) for name in kernels)
    if arguments.explain:
        for kernel, workload in workloads:
            flags = harness.toy_flags(workload.inputs)
            print(harness.run_tool(arguments.toyc, KERNELS / f"{kernel}.toy", *flags, "-opt", "--explain"))
        return 0

    # OpenBLAS is at its best when it picks its own kernels.
    for setting in ["OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"]:
        os.environ.pop(setting, None)
    results, machine = {}, limits.measure()
    machine.show()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = {name: stack.enter_context(harness.start_engine()) for name in ["toyc", *PEERS]}
        titles = ["best peer / toyc", "rate, share of limit", "first call, toyc", "first call, JAX"]
        harness.print_header("kernel", "toyc", "NumPy", "JAX", "Numba", *titles)
        for kernel, workload in workloads:
            try:
                results[kernel] = race(arguments.toyc, kernel, workload, engines, machine, scratch)
            except (harness.BuildError, harness.WrongResult) as error:
                print(f"{kernel}: {error}", file=sys.stderr)
    ratios = {kernel: result.running for kernel, result in results.items()}
    harness.print_summary(ratios)
    if results:
        starting = statistics.geometric_mean(result.starting for result in results.values())
        print(f"JAX's first call takes {starting:.2f}x as long as compiling and calling with toyc.")
    if arguments.chart and ratios:
        save_chart(ratios, "the fastest of NumPy, JAX and Numba", arguments.chart)
    return 0 if ratios.keys() == set(kernels) else 1


if __name__ == "__main__":
    sys.exit(main())
