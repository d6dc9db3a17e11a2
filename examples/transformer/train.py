"""Trains the transformer on a text file, and prints what it then writes."""

import argparse
from pathlib import Path

import numpy as np
import toyc

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", default=HERE.parents[1] / "LICENSE")
    parser.add_argument("--steps", type=int, default=1000)
    options = parser.parse_args()
    toyc.load(HERE / "transformer.toy").main(np.fromfile(options.text, np.uint8), options.steps)


if __name__ == "__main__":
    main()
