#!/usr/bin/env python3
"""Times the raced kernels with run-time sizes beside their fixed shapes, and prints a Markdown table.

Then it times a softmax at 200 lengths. Times are in milliseconds. Needs numpy, toyc's Python package,
and what a further suite imports.
"""

import argparse
import ctypes
import os
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import harness
import numpy as np
from compare import Kernel, build, find_kernels
from harness import Array, Call, Engine, milliseconds

# Shorter axes, such as colours and the sides of a filter, are a part of the algorithm.
LEAST_OPEN_LENGTH = 17
SOFTMAX = "def softmax(x: f32<?N>) { var e = exp(x - max(x)); return e / sum(e); }"


def open_axes(kernel: Kernel, only_first: bool) -> dict[str, list[int]]:
    """The axes of each array that get run-time sizes."""
    arrays = {name: value for name, value in kernel.inputs.items() if not isinstance(value, int)}
    long = {name: [axis for axis, size in enumerate(it.shape) if size >= LEAST_OPEN_LENGTH] for name, it in arrays.items()}
    return {name: axes[:1] if only_first else axes for name, axes in long.items()}


def open_words(kernel: Kernel, axes: Mapping[str, Sequence[int]]) -> list[str]:
    def opened(word: str) -> str:
        if not (found := re.fullmatch(r"--type=(\w+)=(.*)", word)):
            return word
        parts = ["?" if axis in axes[found[1]] else part for axis, part in enumerate(found[2].split("x"))]
        return f"--type={found[1]}={'x'.join(parts)}"

    return [opened(word) for word in kernel.words]


def bind_open(library: Path, header: str, inputs: harness.Inputs, axes: Mapping[str, Sequence[int]], like: Sequence[Array]) -> Call:
    """A call whose results last until the next one."""
    loaded = ctypes.CDLL(str(library))
    loaded.toy_last_error.restype = ctypes.c_char_p
    arguments: list[object] = []
    for name in axes:
        array = np.array(inputs[name])
        arguments += [array.ctypes.data_as(ctypes.c_void_p), *[ctypes.c_int64(array.shape[axis]) for axis in axes[name]]]
    size_counts = [ty.count("?") for ty in re.findall(r"out result\d*: (.*)", header)]
    pointers = [ctypes.c_void_p() for _ in like]
    size = ctypes.byref(ctypes.c_int64())

    def view(pointer: ctypes.c_void_p, model: Array) -> Array:
        memory = (ctypes.c_char * model.nbytes).from_address(pointer.value or 0)
        return np.ndarray(model.shape, model.dtype, memoryview(memory))

    def call() -> tuple[Array, ...]:
        fixed = [None if count else np.empty_like(it) for it, count in zip(like, size_counts, strict=True)]
        places: list[object] = []
        for result, pointer, count in zip(fixed, pointers, size_counts, strict=True):
            if pointer:
                loaded.toy_free(pointer)
            places += [ctypes.byref(pointer), *[size] * count] if result is None else [ctypes.c_void_p(result.ctypes.data)]
        if loaded.toy_main(*arguments, *places):
            raise RuntimeError(loaded.toy_last_error().decode())
        return tuple(view(pointer, model) if it is None else it for it, pointer, model in zip(fixed, pointers, like, strict=True))

    return call


def compare(kernel: Kernel, toyc: Path, engines: Mapping[str, Engine], only_first: bool, rounds: int) -> tuple[float, float]:
    """Prints the kernel's row, and gives its share of the fixed speed and its ratio of compile times."""
    axes = open_axes(kernel, only_first)
    words = {"fixed": kernel.words, "open": open_words(kernel, axes)}
    with tempfile.TemporaryDirectory() as scratch:
        libraries = {name: Path(scratch, f"{name}.so") for name in words}
        turns = [{name: build(libraries[name], toyc, *words[name]) for name in words} for _ in range(rounds)]
        like = harness.empty_results(toyc, kernel.source, kernel.inputs)
        header = harness.run_tool(toyc, *words["open"], "-emit=header")
        expected = engines["fixed"].load(harness.bind_toy, libraries["fixed"], kernel.inputs, like)
        found = engines["open"].load(bind_open, libraries["open"], header, kernel.inputs, axes, like)
    if not harness.agree(found.results, expected.results):
        raise harness.WrongResult("run-time sizes gave another result")
    running, compiling = harness.time_in_turns(engines, rounds), {name: min(it[name] for it in turns) for name in words}
    speed, effort = running["fixed"] / running["open"], compiling["open"] / compiling["fixed"]
    harness.print_row(kernel.name, milliseconds(running["open"]), f"{speed:.2f}x", milliseconds(compiling["open"]), f"{effort:.2f}x")
    return speed, effort


def time_lengths() -> float:
    import toyc

    os.environ["TOY_CACHE"] = "0"
    vectors = [np.ones(length, np.float32) for length in range(1, 2000, 10)]
    start = time.perf_counter()
    softmax = toyc.compile(SOFTMAX).softmax
    for vector in vectors:
        softmax(vector)
    return time.perf_counter() - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["^(?!polybench)"], metavar="REGEX", help="as for compare.py")
    parser.add_argument("--toyc", type=Path, required=True, help="the compiler")
    parser.add_argument("--suite", type=Path, action="append", default=[], metavar="FOLDER", help="as for compare.py")
    parser.add_argument("--first", action="store_true", help="leave only each array's first long axis to run time")
    parser.add_argument("--quick", action="store_true", help=f"time two rounds in place of {harness.ROUNDS}")
    options = parser.parse_intermixed_args()
    speeds, efforts, failed = {}, {}, False
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        engines = {name: stack.enter_context(harness.start_engine()) for name in ["fixed", "open"]}
        harness.print_header("kernel", "run", "speed / fixed", "compile", "/ fixed")
        for kernel in find_kernels("|".join(options.patterns), options.suite, options.toyc, scratch):
            try:
                ratios = compare(kernel, options.toyc, engines, options.first, 2 if options.quick else harness.ROUNDS)
                speeds[kernel.name], efforts[kernel.name] = ratios
            except (harness.BuildError, harness.WrongResult, RuntimeError) as error:
                print(f"{kernel.name}: {error}", file=sys.stderr)
                failed = True
    harness.print_summary(speeds)
    if efforts:
        mean, worst = statistics.geometric_mean(efforts.values()), max(efforts, key=efforts.__getitem__)
        print(f"Compiling takes {mean:.2f}x as long; highest {efforts[worst]:.2f}x ({worst}).")
    print(f"A softmax at 200 lengths takes {milliseconds(time_lengths())} ms, compiling included.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
