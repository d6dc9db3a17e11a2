"""Times distilgpt2 on toyc and on NumPy, stepped from Python, and prints a Markdown table."""

import os
import statistics
import time
from collections.abc import Callable

import numpy as np
import toyc
from decoders import (
    Decoder,
    NarrowDecoder,
    NumpyDecoder,
    ToyDecoder,
    Weights,
    load_weights,
)

ROUNDS = 5
STEPS = 16
# Each library's idle threads spin for a while, which would slow the other.
PAUSE = 0.3
# The slots of the cache, the positions that are filled, and the tokens of one call.
CASES = [(64, 16, 1), (1024, 16, 1), (1024, 900, 1), (1024, 0, 4), (1024, 0, 16), (1024, 0, 200)]


def median_seconds(call: Callable[[], object]) -> float:
    time.sleep(PAUSE)
    samples = []
    for _ in range(STEPS):
        start = time.perf_counter()
        call()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def time_step(decoder: Decoder, filled: int, tokens: int) -> float:
    def step() -> None:
        decoder.filled = filled
        decoder.read(range(tokens))

    return median_seconds(step)


def bandwidth(weights: Weights) -> float:
    """Bytes a second of a sum, on all threads and eight rows at a time, over as much memory as the weights take."""
    total = toyc.compile("def total(x) { return sum(sum(x, axis=1)); }").total
    data = np.ones((sum(tensor.size for tensor in weights.values()) // 8192, 8, 1024), np.float32)
    return data.nbytes / min(median_seconds(lambda: total(data)) for _ in range(ROUNDS))


def main() -> None:
    os.environ["TOY_CACHE"] = "0"
    weights = load_weights()
    start = time.perf_counter()
    ToyDecoder(weights).read([0])
    print(f"Compiling and a first step take {time.perf_counter() - start:.2f} s.")
    limit = bandwidth(weights)
    print(f"Memory gives {limit / 1e9:.1f} GB/s.\n")
    # A step reads one row of the positions, and no mask.
    read = sum(tensor.nbytes for key, tensor in weights.items() if not key.endswith(("wpe.weight", ".attn.bias")))

    print("| slots | filled | tokens | toyc, ms | NumPy, ms | toyc's speed | share of bandwidth | bf16, ms | over f32 |")
    print("|---:" * 9 + "|")
    for slots, filled, tokens in CASES:
        toy, plain, narrow = ToyDecoder(weights, slots), NumpyDecoder(weights, slots), NarrowDecoder(weights, slots)
        toy.cache[:] = plain.cache[:] = narrow.cache[:] = 0.1
        turns = [[time_step(decoder, filled, tokens) for decoder in (toy, plain, narrow)] for _ in range(ROUNDS)]
        own, other, halved = np.min(turns, axis=0)
        share = (read + toy.cache[..., :filled, :].nbytes) / own / limit
        cells = [slots, filled, tokens, f"{own * 1e3:.1f}", f"{other * 1e3:.1f}", f"{other / own:.2f}x", f"{share:.0%}"]
        cells += [f"{halved * 1e3:.1f}", f"{own / halved:.2f}x"]
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
