#!/usr/bin/env python3
"""Measures what polling for Ctrl-C costs, and prints a Markdown table. Needs the toyc package and cc.

The JIT's code polls, and a library's does not. Both run on one thread and on the same arrays, in turns, and the
fastest call of each counts. Times are in milliseconds.
"""

import argparse
import ctypes
import os
import re
import statistics
import tempfile
import time
import timeit
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
import numpy as np
import toyc
from harness import Array, milliseconds, run_tool
from workloads import WORKLOADS, Data

HERE = Path(__file__).resolve().parent
SCALAR_LOOPS = """
import "../speed/kernels.toy";
def recursion(n) { return fibonacci(n[0]); }
def sieve() { return count_primes(2000000); }
def hashing(n) { var h = n[0]; for i in 0:n[0] { h = (h * 31) ^ i; } return h; }
def gcds(n) {
  var total: i64 = 0;
  for i in 1:n[0] { var a, b = i, n[0]; while b != 0 { a, b = b, a % b; } total += a; }
  return total;
}
"""
SECONDS = 1.5

Kernel = tuple[str, toyc.Function, Sequence[Array | int]]


def kernels() -> Iterator[Kernel]:
    scalar = toyc.compile(SCALAR_LOOPS, name=str(HERE / "scalar.toy"))
    yield "recursion", scalar.recursion, [np.array([32], np.int32)]
    yield "sieve", scalar.sieve, []
    yield "hashing", scalar.hashing, [np.array([10_000_000])]
    yield "gcds", scalar.gcds, [np.array([200_000])]
    for name, workload in WORKLOADS.items():
        inputs = workload(Data(scale=1, prime=False)).inputs
        main = toyc.load(HERE / "kernels" / f"{name}.toy").main
        yield name, main, [inputs[parameter] for parameter in main.parameters]


def race(function: toyc.Function, arguments: Sequence[Array | int], folder: Path) -> tuple[float, float]:
    """The seconds with polls, and without."""
    (folder / "k.s").write_text(function.ir("asm", *arguments))
    run_tool("cc", "-shared", folder / "k.s", "-lm", "-o", folder / "k.so")
    entry = ctypes.CDLL(str(folder / "k.so"))[f"toy_{function.__name__}"]
    results = function(*arguments)
    like = results if isinstance(results, tuple) else (results,)
    pointers = [it.ctypes.data_as(ctypes.c_void_p) for it in arguments if not isinstance(it, int)]

    def call_library() -> None:
        outs = [np.empty_like(result) for result in like]
        entry(*pointers, *[ctypes.c_void_p(out.ctypes.data) for out in outs])

    calls = [lambda: function(*arguments), call_library]
    rounds, deadline = [], time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        rounds.append([timeit.timeit(call, number=1) for call in calls])
    polled, plain = map(min, zip(*rounds, strict=True))
    return polled, plain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", metavar="REGEX", help="part of a kernel's name")
    pattern = "|".join(parser.parse_args().patterns)
    os.environ.update(TOY_NUM_THREADS="1", TOY_CACHE="0")
    ratios = {}
    harness.print_header("kernel", "with polls", "without", "ratio")
    for name, function, arguments in kernels():
        if re.search(pattern, name):
            with tempfile.TemporaryDirectory() as folder:
                polled, plain = race(function, arguments, Path(folder))
            ratios[name] = polled / plain
            harness.print_row(name, milliseconds(polled), milliseconds(plain), f"{ratios[name]:.3f}x")
    worst = max(ratios, key=ratios.__getitem__)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios.values()):.3f}x; highest {ratios[worst]:.3f}x ({worst}).")


if __name__ == "__main__":
    main()
