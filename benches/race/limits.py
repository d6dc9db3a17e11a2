#!/usr/bin/env python3
"""Prints this machine's arithmetic peak and bandwidth, which bound the rates that race.py reports."""

import os
import tempfile
from pathlib import Path

from harness import run_tool

FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fopenmp"]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch) / "limits"
        run_tool(os.environ.get("CC", "cc"), *FLAGS, Path(__file__).with_suffix(".c"), "-o", program)
        print(run_tool(program), end="")


if __name__ == "__main__":
    main()
