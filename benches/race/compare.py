#!/usr/bin/env python3
"""Compares toyc with a baseline toyc on the raced kernels, checks that they agree, and prints a Markdown table.

Each kernel is also built from its own -O0 affine dump, which should run as fast as its source. The last column is the
share of affine ops among the accesses of its optimised dump. Times are in milliseconds, and a ratio above 1 is slower.
Needs numpy, matplotlib, and what a further suite imports.
"""

import argparse
import re
import runpy
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import harness
import numpy as np
from harness import Engine, Inputs, milliseconds, run_tool
from workloads import WORKLOADS, Data

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "polybench"))

import polybench

AFFINE_ACCESS = re.compile(r"\baffine\.(vector_)?(load|store)\b")
ANY_ACCESS = re.compile(r"\b(affine|memref|vector|llvm)\.(\w*(load|store|gather|scatter)|transfer_(read|write))\b")


@dataclass
class Kernel:
    name: str
    source: Path
    inputs: Inputs

    @property
    def words(self) -> list[str]:
        return [str(self.source), "--entry=main", *harness.toy_flags(self.inputs)]


@dataclass
class Result:
    ratios: dict[str, float]
    affine_accesses: int
    accesses: int


def find_kernels(pattern: str, suites: Sequence[Path], toyc: Path, scratch: Path) -> Iterator[Kernel]:
    """The kernels whose names match, each named SUITE-KERNEL. Inputs are made one kernel at a time."""
    for kernel, workload in WORKLOADS.items():
        if re.search(pattern, name := f"race-{kernel}"):
            yield Kernel(name, HERE / "kernels" / f"{kernel}.toy", workload(Data(scale=1, prime=False)).inputs)
    for kernel in polybench.SIZES:
        if re.search(pattern, name := f"polybench-{kernel}"):
            prepared = polybench.Kernel(toyc, kernel, scratch)
            yield Kernel(name, prepared.source, prepared.inputs)
    for source in sorted(source for suite in suites for source in suite.resolve().rglob("*.toy")):
        if re.search(pattern, name := f"{source.parent.name}-{source.stem}"):
            peers = runpy.run_path(str(source.with_name("peers.py")))
            yield Kernel(name, source, peers[source.stem].inputs(np.random.default_rng(0)))


def build(library: Path, *words: object) -> float:
    """Gives the seconds that compiling took."""
    start = time.perf_counter()
    run_tool(*words, "-opt", "-emit=shared", "-o", library)
    return time.perf_counter() - start


def compare(kernel: Kernel, compilers: Mapping[str, Path], engines: Mapping[str, Engine], rounds: int) -> Result:
    """Prints the kernel's row."""
    toyc = compilers["toyc"]
    with tempfile.TemporaryDirectory() as scratch:
        libraries, dump = {name: Path(scratch, f"{name}.so") for name in engines}, Path(scratch, "plain.mlir")
        turns = [
            {name: build(libraries[name], compiler, *kernel.words) for name, compiler in compilers.items()}
            for _ in range(rounds)
        ]
        run_tool(toyc, *kernel.words, "-O0", "-emit=mlir-affine", "-o", dump)
        build(libraries["dump"], toyc, dump)
        like = harness.empty_results(compilers["baseline"], kernel.source, kernel.inputs)
        first = {name: engines[name].load(harness.bind_toy, libraries[name], kernel.inputs, like) for name in engines}
    if wrong := [name for name, call in first.items() if not harness.agree(call.results, first["baseline"].results)]:
        raise harness.WrongResult(f"{' and '.join(wrong)} disagreed with the baseline")

    running = harness.time_in_turns(engines, rounds)
    compiling = {name: min(turn[name] for turn in turns) for name in compilers}
    pairs = {
        "run / baseline": (running["toyc"], running["baseline"]),
        "compile / baseline": (compiling["toyc"], compiling["baseline"]),
        "from dump / from source": (running["dump"], running["toyc"]),
    }
    optimised = run_tool(toyc, *kernel.words, "-opt", "-emit=mlir-affine")
    affine, accesses = len(AFFINE_ACCESS.findall(optimised)), len(ANY_ACCESS.findall(optimised))
    cells = [cell for own, other in pairs.values() for cell in (milliseconds(own), f"{own / other:.2f}x")]
    harness.print_row(kernel.name, *cells, f"{affine / accesses:.0%}")
    return Result({title: own / other for title, (own, other) in pairs.items()}, affine, accesses)


def print_summary(results: Mapping[str, Result]) -> None:
    print(f"\nOver {len(results)} kernels:")
    for title in next(iter(results.values())).ratios:
        ratios = {name: result.ratios[title] for name, result in results.items()}
        mean, worst = statistics.geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
        print(f"- {title}: geometric mean {mean:.2f}x, highest {ratios[worst]:.2f}x ({worst})")
    affine = sum(result.affine_accesses for result in results.values())
    accesses = sum(result.accesses for result in results.values())
    print(f"- affine accesses: {affine} of {accesses}, {affine / accesses:.0%}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="REGEX", help="part of a name such as race-lu or polybench-gemm")
    parser.add_argument("--toyc", type=Path, required=True, help="the compiler")
    parser.add_argument("--baseline", type=Path, help="the compiler to compare with (default: the same)")
    parser.add_argument(
        "--suite",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="further kernels: each NAME.toy has a peers.py beside it, whose NAME.inputs(rng) gives its arguments",
    )
    parser.add_argument("--quick", action="store_true", help=f"time one round in place of {harness.ROUNDS}")
    parser.add_argument("--list", action="store_true", help="print each name and toyc's arguments in place of timing")
    return parser.parse_intermixed_args()


def main() -> int:
    arguments = parse_arguments()
    compilers = {"toyc": arguments.toyc, "baseline": arguments.baseline or arguments.toyc}
    results, failed = {}, False
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        kernels = find_kernels("|".join(arguments.patterns), arguments.suite, compilers["baseline"], scratch)
        if arguments.list:
            for kernel in kernels:
                print(kernel.name, " ".join(kernel.words), sep="\t")
            return 0
        engines = {name: stack.enter_context(harness.start_engine()) for name in [*compilers, "dump"]}
        harness.print_header("kernel", "run", "/ baseline", "compile", "/ baseline", "from dump", "/ source", "affine")
        for kernel in kernels:
            try:
                results[kernel.name] = compare(kernel, compilers, engines, 1 if arguments.quick else harness.ROUNDS)
            except (harness.BuildError, harness.WrongResult, RuntimeError) as error:
                print(f"{kernel.name}: {error}", file=sys.stderr)
                failed = True
    if results:
        print_summary(results)
    elif not failed:
        print("no kernel's name matches", file=sys.stderr)
    return 0 if results and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
