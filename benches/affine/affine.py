#!/usr/bin/env python3
"""Races toyc against MLIR's stock lowering on PolyBench as a C front end emits it, and prints a Markdown table.

Both build the same affine MLIR, and their results must agree. The stock lowering goes through `opt -O3` and
`llc -O3` for this processor, and runs on one thread; TOY_NUM_THREADS=1 holds toyc to the same. Needs numpy and
pycparser. Times are in milliseconds.
"""

import argparse
import ctypes
import re
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from c_to_affine import translate
from pycparser import CParser

sys.path.append(str(Path(__file__).resolve().parent.parent / "race"))

import harness
from harness import Array, milliseconds, run_tool

SIZES: dict[str, dict[str, int]] = {
    "correlation": {"N": 560, "M": 480},
    "covariance": {"N": 560, "M": 480},
    "gemm": {"N": 500, "M": 550, "P": 600},
    "gemver": {"N": 2000},
    "gesummv": {"N": 3600},
    "symm": {"M": 360, "N": 420},
    "syrk": {"N": 520, "M": 440},
    "syr2k": {"N": 440, "M": 380},
    "trmm": {"M": 440, "N": 520},
    "2mm": {"N": 280, "M": 310, "P": 330, "Q": 360},
    "3mm": {"N": 240, "M": 270, "P": 290, "Q": 320, "R": 350},
    "atax": {"M": 3800, "N": 4200},
    "bicg": {"N": 4200, "M": 3800},
    "doitgen": {"N": 70, "M": 60, "P": 140},
    "mvt": {"N": 2400},
    "cholesky": {"N": 700},
    "durbin": {"N": 8000},
    "gramschmidt": {"M": 400, "N": 340},
    "lu": {"N": 560},
    "ludcmp": {"N": 560},
    "trisolv": {"N": 6000},
    "deriche": {"N": 1920, "M": 1080},
    "floyd_warshall": {"N": 450},
    "nussinov": {"N": 760},
    "adi": {"N": 300, "STEPS": 30},
    "fdtd_2d": {"N": 400, "M": 480, "STEPS": 120},
    "heat_3d": {"N": 70, "STEPS": 60},
    "jacobi_1d": {"N": 8000, "STEPS": 10000},
    "jacobi_2d": {"N": 500, "STEPS": 150},
    "seidel_2d": {"N": 400, "STEPS": 40},
}
SMALL = {"N": 29, "M": 37, "P": 23, "Q": 40, "R": 32, "STEPS": 20}
STOCK_PASSES = ["--lower-affine", "--convert-scf-to-cf", "--convert-func-to-llvm=use-bare-ptr-memref-call-conv"]
STOCK_PASSES += ["--convert-to-llvm", "--reconcile-unrealized-casts"]


def llvm_tool(name: str, *words: object) -> str:
    return run_tool(Path(run_tool("llvm-config-22", "--bindir").strip()) / name, *words)


def write_kernel(name: str, sizes: Mapping[str, int], folder: Path) -> Path:
    macros = [f"-D{size}={value}" for size, value in sizes.items()]
    text = run_tool("cc", "-E", *macros, Path(__file__).with_name("polybench.c"))
    # The other kernels may use a size's name for an array, so only this one is parsed.
    (function,) = re.findall(rf"^void kernel_{name}\(.*?^}}", text, re.MULTILINE | re.DOTALL)
    source = folder / f"{name}.mlir"
    source.write_text(translate(CParser().parse(function).ext[0]))
    return source


def build_stock(source: Path) -> Path:
    lowered, ir, optimised, code, library = map(source.with_suffix, [".llvm", ".ll", ".bc", ".o", ".stock.so"])
    target = ["-O3", "-mcpu=native", "-mtriple", llvm_tool("llvm-config", "--host-target").strip()]
    llvm_tool("mlir-opt", source, *STOCK_PASSES, "-o", lowered)
    llvm_tool("mlir-translate", "--mlir-to-llvmir", lowered, "-o", ir)
    llvm_tool("opt", *target, ir, "-o", optimised)
    llvm_tool("llc", *target, "-relocation-model=pic", "-filetype=obj", optimised, "-o", code)
    run_tool("cc", "-shared", code, "-lm", "-o", library)
    return library


def make_inputs(source: Path) -> list[Array]:
    """Seeded data for each parameter: floats between 1 and 2, and integers from 1 to 9."""
    random, inputs = np.random.default_rng(1), []
    for sizes, element in re.findall(r": (?:memref<)?((?:\d+x)*)(\w+)", source.read_text().partition("\n")[0]):
        shape = [int(size) for size in sizes.split("x")[:-1]]
        low, high = (1, 2) if element.startswith("f") else (1, 10)
        inputs.append(random.uniform(low, high, shape).astype(harness.DTYPES[element]))
    return inputs


class Build:
    """A compiled kernel. It works in place, so each call gets a fresh copy of the inputs, outside the timing."""

    def __init__(self, library: Path, symbol: str, inputs: Sequence[Array]) -> None:
        self.function = ctypes.CDLL(str(library))[symbol]
        self.inputs = inputs
        self.arrays = [array.copy() for array in inputs]

    def time_call(self) -> float:
        for array, start in zip(self.arrays, self.inputs, strict=True):
            array[...] = start
        arguments = [array.ctypes if array.ndim else np.ctypeslib.as_ctypes(array) for array in self.arrays]
        begun = time.perf_counter()
        self.function(*arguments)
        return time.perf_counter() - begun


def race(toyc: Path, source: Path, sizes: Mapping[str, int]) -> float:
    """Prints the kernel's row, and gives toyc's speed relative to the stock lowering."""
    library, inputs = source.with_suffix(".so"), make_inputs(source)
    run_tool(toyc, source, "--entry=kernel", "-opt", "-emit=shared", "-o", library)
    ours, stock = Build(library, "toy_kernel", inputs), Build(build_stock(source), "kernel", inputs)
    turns = [(ours.time_call(), stock.time_call()) for _ in range(harness.ROUNDS)]
    if not harness.agree(ours.arrays, stock.arrays):
        raise harness.WrongResult("toyc disagreed with the stock lowering")
    seconds, baseline = min(own for own, _ in turns), min(other for _, other in turns)
    ratio, described = baseline / seconds, " ".join(f"{size}={value}" for size, value in sizes.items())
    harness.print_row(source.stem, described, milliseconds(seconds), milliseconds(baseline), f"{ratio:.2f}x")
    return ratio


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"default: all of {', '.join(SIZES)}")
    action = parser.add_mutually_exclusive_group(required=True)
    action.add_argument("--toyc", type=Path, help="the compiler")
    action.add_argument("--write", type=Path, metavar="FOLDER", help="write the kernels' MLIR in place of racing")
    parser.add_argument("--small", action="store_true", help="use sizes from 20 to 40")
    arguments = parser.parse_intermixed_args()
    if unknown := [name for name in arguments.kernels if name not in SIZES]:
        parser.error(f"no such kernel: {', '.join(unknown)}")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    chosen = {name: SIZES[name] for name in arguments.kernels or SIZES}
    if arguments.small:
        chosen = {name: {size: SMALL[size] for size in sizes} for name, sizes in chosen.items()}
    if arguments.write:
        arguments.write.mkdir(parents=True, exist_ok=True)
        for name, sizes in chosen.items():
            write_kernel(name, sizes, arguments.write)
        return 0
    ratios = {}
    harness.print_header("kernel", "sizes", "toyc", "stock", "stock / toyc")
    with tempfile.TemporaryDirectory() as scratch:
        for name, sizes in chosen.items():
            try:
                ratios[name] = race(arguments.toyc, write_kernel(name, sizes, Path(scratch)), sizes)
            except (harness.BuildError, harness.WrongResult) as error:
                print(f"{name}: {error}", file=sys.stderr)
    harness.print_summary(ratios)
    return 0 if ratios.keys() == chosen.keys() else 1


if __name__ == "__main__":
    sys.exit(main())
