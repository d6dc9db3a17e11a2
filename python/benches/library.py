"""Times functions of Toy's library beside NumPy's, and prints a Markdown table."""

import argparse
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from timing import median_seconds

import toyc

ROUNDS = 3
SECONDS = 0.15
# Each library's idle threads spin for a while, which would slow the other.
PAUSE = 0.15
MILLION = 10**6


class Case(NamedTuple):
    name: str
    expression: str
    in_numpy: Callable[[NDArray[Any]], object]
    x: NDArray[Any]
    is_in_mean: bool = True


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    line, square = random.normal(size=MILLION), random.normal(size=(600, 600))
    positive, smaller = square @ square.T + np.eye(600), square[:200, :200].copy()
    yield Case("sort, a million", "sort(x)", np.sort, line)
    yield Case("argsort, a million", "argsort(x)", np.argsort, line)
    yield Case("median, a million", "median(x)", np.median, line)
    yield Case("std, a million", "std(x)", np.std, line)
    waves = line + 1j * line[::-1]
    yield Case("fft, 65,536", "fft(x)", np.fft.fft, waves[: 2**16])
    yield Case("fft, 1,000 of 1,000", "fft(x)", np.fft.fft, waves.reshape(1000, 1000))
    yield Case("solve, 600", "solve(x, x[0])", lambda x: np.linalg.solve(x, x[0]), square)
    yield Case("cholesky, 600", "cholesky(x)", np.linalg.cholesky, positive)
    yield Case("inv, 20,000 of 4x4", "inv(x)", np.linalg.inv, random.normal(size=(20_000, 4, 4)))
    draws = f"random_normal(i64(x[0]), [{MILLION}])"
    yield Case("normal draws, a million", draws, lambda _: random.normal(size=MILLION), line)
    yield Case("qr, 200", "qr(x)", np.linalg.qr, smaller, False)
    yield Case("eigh, 200", "eigh(x)", np.linalg.eigh, smaller, False)
    yield Case("svd, 200", "svd(x)", np.linalg.svd, smaller, False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects rows by name")
    pattern = parser.parse_args().pattern
    os.environ["TOY_CACHE"] = "0"
    print("| function | toyc, ms | NumPy, ms | toyc's speed | compile, ms |")
    print("|---|--:|--:|--:|--:|")
    speeds = []
    for case in cases():
        if not re.search(pattern, case.name):
            continue
        start = time.perf_counter()
        in_toy = toyc.compile(f"def f(x) {{ return {case.expression}; }}").f
        in_toy.compile(case.x)
        compiling = time.perf_counter() - start
        calls = [partial(in_toy, case.x), partial(case.in_numpy, case.x)]
        turns = [[median_seconds(call, SECONDS, PAUSE) for call in calls] for _ in range(ROUNDS)]
        own, other = np.min(turns, axis=0) * 1e3
        speeds += [other / own] * case.is_in_mean
        cells = f"{own:.2f} | {other:.2f} | {other / own:.2f}x | {compiling * 1e3:.0f}"
        print(f"| {case.name} | {cells} |", flush=True)
    if speeds:
        mean = statistics.geometric_mean(speeds)
        print(f"\nGeometric mean {mean:.2f}x, without qr, eigh and svd.")


if __name__ == "__main__":
    main()
