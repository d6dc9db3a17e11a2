"""Times each computation in several spellings, and prints a Markdown table. It needs the toyc package.

In each program, `data` makes the arguments, and every function whose name starts with `as_` is a spelling.
"""

import argparse
import os
import re
import statistics
from functools import partial
from pathlib import Path

import numpy as np
from timing import median_seconds

import toyc

ROUNDS = 3
SECONDS = 0.05
MOST_GAP = 1.5


def gap(path: Path) -> float:
    program, names = toyc.load(path), re.findall(r"^def as_(\w+)", path.read_text(), re.MULTILINE)
    data = program.data()
    calls = [partial(getattr(program, f"as_{name}"), *(data if isinstance(data, tuple) else [data])) for name in names]
    for name, call in zip(names, calls, strict=True):
        np.testing.assert_allclose(call(), calls[0](), rtol=1e-4, atol=1e-4, err_msg=name)
    times = np.min([[median_seconds(call, SECONDS) for call in calls] for _ in range(ROUNDS)], axis=0) * 1e3
    cells = ", ".join(f"{name.replace('_', ' ')} {own:.2f}" for name, own in zip(names, times, strict=True))
    print(f"| {path.stem} | {cells} | {times.max() / times.min():.1f}x |", flush=True)
    return float(times.max() / times.min())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects programs by name")
    pattern = parser.parse_args().pattern
    os.environ["TOY_CACHE"] = "0"
    print("| computation | each spelling, ms | slowest / fastest |\n|---|---|--:|")
    paths = sorted(Path(__file__).with_name("spelled").glob("*.toy"))
    gaps = [gap(path) for path in paths if re.search(pattern, path.stem)]
    within = sum(round(own, 1) <= MOST_GAP for own in gaps)
    print(f"\n{within} of {len(gaps)} are within {MOST_GAP}x. The geometric mean is {statistics.geometric_mean(gaps):.2f}x.")


if __name__ == "__main__":
    main()
