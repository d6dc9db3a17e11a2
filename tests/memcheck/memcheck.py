#!/usr/bin/env python3
"""Runs compiled libraries under valgrind, to find leaks, stray reads and writes, and unset results.

Each kernel is built at several sizes, and called with one thread and with three.
The parameters of its `main` must be `const`, or tensors whose sizes are numbers or names.
"""

import argparse
import itertools
import math
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
BENCHES = HERE.parent.parent / "benches"
FAILING = HERE / "failing"
POLYBENCH = BENCHES / "polybench/kernels"
FOLDERS = [BENCHES / "race/kernels", POLYBENCH, FAILING]
# Roughly the elements of a kernel's largest input. The last is enough for tiles and threads.
ELEMENTS = [25, 1200, 45_000]
VALGRIND = [
    "valgrind",
    "--quiet",
    "--error-exitcode=9",
    "--partial-loads-ok=no",
    "--redzone-size=256",
    "--leak-check=full",
    "--show-leak-kinds=definite,indirect",
    "--errors-for-leak-kinds=definite,indirect",
    "--keep-debuginfo=yes",
]


def primes_from(start: int) -> Iterator[int]:
    return (n for n in itertools.count(start) if all(n % d for d in range(2, math.isqrt(n) + 1)))


def flags_for(kernel: Path, elements: int) -> list[str]:
    """Gives each named size a prime of its own, and each constant the value 3."""
    (parameters,) = re.findall(r"def main\((.*?)\)", kernel.read_text())
    declared = re.findall(r"(\w+): (\w+)<(.*?)>", parameters)
    tensors = [(name, element, re.findall(r"\w+", sizes)) for name, element, sizes in declared]
    rank = max(sum(not size.isdigit() for size in sizes) for _, _, sizes in tensors)
    if kernel.parent == POLYBENCH or any(len(sizes) > 1 for _, _, sizes in tensors):
        rank = max(rank, 2)  # Some take cubic time on a vector, or quadratic time on a list of points.
    names = dict.fromkeys(size for _, _, sizes in tensors for size in sizes if not size.isdigit())
    chosen = dict(zip(names, map(str, primes_from(max(5, round(elements ** (1 / rank))))), strict=False))
    flags = [f"--arg={name}=3" for name in re.findall(r"const (\w+)", parameters)]
    for name, element, sizes in tensors:
        flags.append(f"--type={name}=" + "x".join([*(chosen.get(size, size) for size in sizes), element]))
    return flags


def leaves_of(header: str) -> list[str]:
    """The host's words for the leaves that a header describes."""
    leaves = []
    for direction, element, sizes in re.findall(r"\*   (in|out) +\w+: (\w+)(.*)", header):
        element_bytes = 1 if element == "bool" else int(element[1:]) // 8
        kind = "o" if direction == "out" else {"f64": "d", "f32": "f"}.get(element, "i")
        leaves.append(kind + str(element_bytes * math.prod(map(int, re.findall(r"\d+", sizes)))))
    return leaves


def build(toyc: list[str], kernel: Path, elements: int, library: Path) -> list[str]:
    """Gives the host's words for a call to the library."""
    command = [*toyc, str(kernel), *flags_for(kernel, elements)]
    subprocess.run([*command, "-emit=shared", "-o", library], check=True)
    header = subprocess.check_output([*command, "-emit=header"], text=True)
    return [str(library), "1" if kernel.parent == FAILING else "0", *leaves_of(header), "--"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", type=Path, help="default: the benchmarks' kernels, and some that fail")
    parser.add_argument("--toyc", required=True, help="the compiler")
    parser.add_argument("--cpu", default="x86-64-v3", help="valgrind lacks AVX-512 (default: %(default)s)")
    parser.add_argument("--level", default="3", help="the optimisation level (default: %(default)s)")
    arguments = parser.parse_args()
    kernels = arguments.kernels or sorted(kernel for folder in FOLDERS for kernel in folder.glob("*.toy"))
    toyc = [arguments.toyc, f"-O{arguments.level}", f"--cpu={arguments.cpu}"]

    calls: list[str] = []
    threaded_calls: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        host = Path(scratch, "host")
        subprocess.run(["cc", "-g", "-O1", HERE / "host.c", "-o", host, "-ldl"], check=True)
        for number, (kernel, elements) in enumerate(itertools.product(kernels, ELEMENTS)):
            library = Path(scratch, f"{number}-{kernel.stem}-{elements}.so")
            call = build(toyc, kernel.resolve(), elements, library)
            calls += call
            if b"toy-worker" in library.read_bytes():
                threaded_calls += call
        is_clean = True
        for threads, words in [("1", calls), ("3", threaded_calls)]:
            settings = {"TOY_NUM_THREADS": threads}
            status = subprocess.run([*VALGRIND, host, *words], env=os.environ | settings, check=False).returncode
            print(f"{words.count('--')} libraries, TOY_NUM_THREADS={threads}: {'FAULTS' if status else 'clean'}")
            is_clean &= status == 0
    return 0 if is_clean else 1


if __name__ == "__main__":
    sys.exit(main())
