"""Measures the cache on disk and the memory that each shape keeps, as Markdown tables.

Every figure comes from fresh processes. MiniLM needs no weights, only their shapes.
"""

import multiprocessing
import os
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import toyc

MINILM = Path(__file__).parents[2] / "examples/minilm/minilm.toy"
KERNELS = """
def double(x) { return x * 2; }
def softmax(x) {
  var e = exp(x - max(x, axis=-1, keepdims=true));
  return e / sum(e, axis=-1, keepdims=true);
}
def product(x) { return x @ x; }
"""
ROUNDS = 5
SHAPES = 400


class MiniLmWeights(dict[str, object]):
    """Zeros of the shape that each key has in the published model."""

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: str) -> object:
        rows = {"word": 30522, "position": 512, "token_type": 2}
        tables = [count for name, count in rows.items() if f"{name}_embeddings" in key]
        shape = [tables[0] if tables else 1536 if "intermediate" in key else 384]
        if key.endswith("weight") and "LayerNorm" not in key:
            is_wide = "output" in key and "attention" not in key
            shape.append(1536 if is_wide else 384)
        return np.zeros(shape, np.float32)


def seconds_until_ready(name: str) -> float:
    """From source text to code that can be called, without making the arguments."""
    is_model = name == "embed"
    began = time.perf_counter()
    function = (toyc.load(MINILM) if is_model else toyc.compile(KERNELS))[name]
    parsing = time.perf_counter() - began
    arguments: list[object] = [np.ones((512, 512), np.float32)]
    if is_model:
        ids = np.ones((1, 16), np.int64)
        arguments = [function.fill("model", MiniLmWeights()), ids, ids]
    began = time.perf_counter()
    function.compile(*arguments)
    return parsing + time.perf_counter() - began


def resident_bytes() -> int:
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE")


def bytes_for_each_shape(name: str) -> float:
    function = toyc.compile(KERNELS)[name]
    data = np.ones((SHAPES + 20) ** 2, np.float32)
    marks = []
    warnings.filterwarnings("ignore", ".* has been compiled for")
    # The first shapes bring the compiler's own code into memory.
    for sizes in [range(1, 20), range(20, SHAPES + 20)]:
        for size in sizes:
            function.compile(data[: size * size].reshape(size, size))
        marks.append(resident_bytes())
    return (marks[1] - marks[0]) / SHAPES


def in_a_process(measure: Callable[[str], float], name: str, **settings: str) -> float:
    os.environ.update(settings)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(measure, name).result()


def main() -> None:
    print("| function | compiled | compiled and stored | loaded | loaded / compiled |")
    print("|---|--:|--:|--:|--:|")
    for name in ["double", "softmax", "product", "embed"]:
        rounds = []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as folder:
                os.environ["TOY_CACHE_DIR"] = folder
                rounds.append(
                    [in_a_process(seconds_until_ready, name, TOY_CACHE=on) for on in "011"]
                )
        times = [statistics.median(column) for column in zip(*rounds, strict=True)]
        cells = " | ".join(f"{seconds * 1e3:.1f} ms" for seconds in times)
        title = "MiniLM, 1x16" if name == "embed" else name
        print(f"| {title} | {cells} | {times[2] / times[0]:.3f} |")

    print("\n| function | memory for each shape |\n|---|--:|")
    for name in ["double", "softmax"]:
        kept = in_a_process(bytes_for_each_shape, name, TOY_CACHE="0")
        print(f"| {name} | {kept / 1000:.0f} KB |")


if __name__ == "__main__":
    main()
