"""Times cached calls that do almost no work, and prints a Markdown table."""

import timeit

import numpy as np

import toyc

SOURCE = """
def nothing() {}
def add(a, b) { return a + b; }
def total(pair) { return pair.a + pair.b; }
"""
CALLS = [
    "program.nothing()",
    "program.add(1.0, 2.0)",
    "program.add(x[0], x[1])",
    "program.add(x, x)",
    "program.add(strided, strided)",
    "program.add(a=x, b=x)",
    "program.total({'a': x, 'b': x})",
    "np.add(x, x)",
]
REPEATS = 10_000


def main() -> None:
    arrays = {"x": np.ones(4), "strided": np.ones(8)[::2]}
    names = {"np": np, "program": toyc.compile(SOURCE), **arrays}
    print("| call | microseconds |\n|---|--:|")
    for call in CALLS:
        best = min(timeit.repeat(call, number=REPEATS, globals=names))
        print(f"| `{call}` | {best / REPEATS * 1e6:.2f} |")


if __name__ == "__main__":
    main()
