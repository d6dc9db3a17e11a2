#!/usr/bin/env python3
"""This machine's arithmetic peak and bandwidth, which bound a kernel's speed."""

import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Array, print_header, print_row, run_tool

FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"]


@dataclass
class Limits:
    f64_gflops: float
    # A row for each working set: its bytes, and GB/s reading and copying.
    bandwidths: Array

    def gflops(self, element_bytes: int) -> float:
        return self.f64_gflops * 8 / element_bytes

    def gigabytes(self, working_set: int) -> float:
        """The better of reading and copying, between the nearest sizes that were measured."""
        sizes, rates = self.bandwidths[:, 0], self.bandwidths[:, 1:].max(axis=1)
        return float(np.interp(np.log(working_set), np.log(sizes), rates))

    def show(self) -> None:
        print(f"Fused multiply-add: {self.gflops(8):.0f} GFLOP/s in f64, so {self.gflops(4):.0f} in f32.\n")
        print_header("working set, MiB", "reading, GB/s", "reading and writing, GB/s")
        for size, reading, copying in self.bandwidths:
            print_row(f"{size / 2**20:g}", f"{reading:.0f}", f"{copying:.0f}")
        print()


def measure() -> Limits:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "limits"
        run_tool(os.environ.get("CC", "cc"), *FLAGS, Path(__file__).with_suffix(".c"), "-o", program)
        peak, *rows = run_tool(program).splitlines()
    return Limits(float(peak), np.loadtxt(rows))


if __name__ == "__main__":
    measure().show()
