#!/usr/bin/env python3
"""Races PolyBench's kernels in Toy against plain C loops, checks that they agree, and prints a Markdown table.

The C runs on one thread; TOY_NUM_THREADS=1 holds Toy to the same. Needs numpy, and matplotlib for a chart.
Times are in milliseconds.
"""

import argparse
import ctypes
import re
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).resolve().parent.parent / "race"))

import harness
from chart import save_chart
from harness import Array, Call, Engine, Inputs, milliseconds

KERNELS = Path(__file__).parent / "kernels"
# STEPS is a parameter of a kernel's `main`; the others are those of its `inputs`.
SIZES: dict[str, dict[str, int]] = {
    "correlation": {"N": 500, "M": 440},
    "covariance": {"N": 500, "M": 440},
    "gemm": {"N": 500, "M": 550, "P": 600},
    "gemver": {"N": 2000},
    "gesummv": {"N": 2000},
    "symm": {"N": 300, "M": 360},
    "syrk": {"N": 480, "M": 400},
    "syr2k": {"N": 400, "M": 340},
    "trmm": {"N": 400, "M": 480},
    "2mm": {"N": 260, "M": 290, "P": 310, "Q": 340},
    "3mm": {"N": 220, "M": 250, "P": 270, "Q": 300, "R": 330},
    "atax": {"N": 2700, "M": 2900},
    "bicg": {"N": 2900, "M": 2700},
    "doitgen": {"N": 70, "M": 60, "P": 120},
    "mvt": {"N": 2000},
    "cholesky": {"N": 600},
    "durbin": {"N": 6000},
    "gramschmidt": {"N": 360, "M": 300},
    "lu": {"N": 500},
    "ludcmp": {"N": 500},
    "trisolv": {"N": 3000},
    "deriche": {"N": 1080, "M": 1920},
    "floyd_warshall": {"N": 700},
    "nussinov": {"N": 700},
    "adi": {"N": 300, "STEPS": 20},
    "fdtd_2d": {"N": 400, "M": 480, "STEPS": 100},
    "heat_3d": {"N": 70, "STEPS": 50},
    "jacobi_1d": {"N": 8000, "STEPS": 8000},
    "jacobi_2d": {"N": 500, "STEPS": 150},
    "seidel_2d": {"N": 400, "STEPS": 20},
}


def bind_c(library: Path, inputs: Inputs, like: Sequence[Array]) -> Call:
    kernel = ctypes.CDLL(str(library)).kernel
    arrays = [value.copy() for value in inputs.values() if not isinstance(value, int)]

    def call() -> tuple[Array, ...]:
        results = tuple(np.empty_like(result) for result in like)
        kernel(*[ctypes.c_void_p(array.ctypes.data) for array in [*arrays, *results]])
        return results

    return call


class Kernel:
    """A Toy file's `main`, with the data that its `inputs` makes."""

    def __init__(self, toyc: Path, name: str, scratch: Path) -> None:
        self.toyc, self.name, self.scratch = toyc, name, scratch
        self.source = KERNELS / f"{name}.toy"
        shape = {size: value for size, value in SIZES[name].items() if size != "STEPS"}
        constants = {size: value for size, value in SIZES[name].items() if size not in shape}
        (parameters,) = re.findall(r"def main\((.*?)\)", self.source.read_text())
        arrays = self.results_of("--entry=inputs", *harness.toy_flags(shape))
        names = re.findall(r"(\w+):", parameters)
        self.inputs: Inputs = {**dict(zip(names, arrays, strict=True)), **constants}

    def run_toyc(self, *words: object) -> str:
        return harness.run_tool(self.toyc, self.source, "-opt", *words)

    def results_of(self, *words: object) -> list[Array]:
        path = self.scratch / "results.npz"
        self.run_toyc(*words, "--out", path)
        with np.load(path) as archive:
            return list(archive.values())

    def race(self, cc: str, engines: Mapping[str, Engine]) -> float:
        """Prints the kernel's row, and gives toyc's speed relative to C."""
        toy, c = self.scratch / f"{self.name}_toy.so", self.scratch / f"{self.name}_c.so"
        self.run_toyc(*harness.toy_flags(self.inputs), "-emit=shared", "-o", toy)
        macros = [f"-D{size}={value}" for size, value in SIZES[self.name].items()]
        flags = ["-O3", "-march=native", "-shared", "-fPIC", *macros]
        harness.run_tool(cc, *flags, self.source.with_suffix(".c"), "-lm", "-o", c)

        like = harness.empty_results(self.toyc, self.source, self.inputs)
        expected = engines["c"].load(bind_c, c, self.inputs, like).results
        if not harness.agree(engines["toyc"].load(harness.bind_toy, toy, self.inputs, like).results, expected):
            raise harness.WrongResult("toyc disagreed with C")

        times = harness.time_in_turns(engines)
        ratio = times["c"] / times["toyc"]
        sizes = " ".join(f"{size}={value}" for size, value in SIZES[self.name].items())
        harness.print_row(self.name, sizes, milliseconds(times["toyc"]), milliseconds(times["c"]), f"{ratio:.2f}x")
        return ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"default: all of {', '.join(SIZES)}")
    parser.add_argument("--toyc", type=Path, required=True, help="the compiler")
    parser.add_argument("--cc", default="clang-22", help="the C compiler (default: %(default)s)")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the ratios")
    parser.add_argument("--explain", action="store_true", help="print toyc's decisions in place of racing")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.kernels if name not in SIZES]:
        parser.error(f"no such kernel: {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    names = arguments.kernels or list(SIZES)
    ratios = {}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.explain:
            for name in names:
                kernel = Kernel(arguments.toyc, name, Path(scratch))
                print(kernel.run_toyc("--explain", *harness.toy_flags(kernel.inputs)))
            return 0
        with harness.start_engine() as toyc, harness.start_engine() as c:
            harness.print_header("kernel", "sizes", "toyc", "C", "C / toyc")
            for name in names:
                try:
                    kernel = Kernel(arguments.toyc, name, Path(scratch))
                    ratios[name] = kernel.race(arguments.cc, {"toyc": toyc, "c": c})
                except (harness.BuildError, harness.WrongResult) as error:
                    print(f"{name}: {error}", file=sys.stderr)
    harness.print_summary(ratios)
    if arguments.chart and ratios:
        save_chart(ratios, f"C loops built by {arguments.cc} -O3 -march=native", arguments.chart)
    return 0 if ratios.keys() == set(names) else 1


if __name__ == "__main__":
    sys.exit(main())
