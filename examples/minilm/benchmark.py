"""Races toyc against ONNX Runtime on all-MiniLM-L6-v2, and prints a Markdown table.

Each engine has a fresh process for each size, so that its peak memory is its own.
The two take turns, so that both meet the same load on the machine.
"""

import argparse
import multiprocessing
import os
import re
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from encoders import OnnxEncoder, Tokens, ToyEncoder, Vectors, onnx_path, weights_path

SIZES = [(1, 16), (8, 128)]
TOLERANCE = 1e-4
ROUNDS = 5
# Long enough for an engine's idle threads to stop spinning before the other's turn.
PAUSE_SECONDS = 0.2
ORDINARY_TOKENS = (1000, 30000)

Engine = type[ToyEncoder] | type[OnnxEncoder]

encoder: ToyEncoder | OnnxEncoder


@dataclass
class Result:
    start_seconds: float
    embeddings: Vectors
    call_seconds: list[float]
    peak_bytes: int = 0


def start(engine: Engine, path: Path, threads: int, inputs: list[Tokens]) -> Result:
    """Times toyc's compiling, or ONNX Runtime's making of a session."""
    global encoder
    began = time.perf_counter()
    encoder = engine(path, threads)
    if isinstance(encoder, ToyEncoder):
        began = time.perf_counter()
        encoder.program.embed.compile(encoder.model, *inputs)
    return Result(time.perf_counter() - began, encoder.embed(*inputs), [])


def time_calls(inputs: list[Tokens], seconds: float) -> list[float]:
    times: list[float] = []
    while sum(times) < seconds:
        began = time.perf_counter()
        encoder.embed(*inputs)
        times.append(time.perf_counter() - began)
    time.sleep(PAUSE_SECONDS)
    return times


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


def race(size: tuple[int, int], threads: int, seconds: float) -> list[Result]:
    """Gives toyc's result, then ONNX Runtime's."""
    ids = np.random.default_rng(0).integers(*ORDINARY_TOKENS, size)
    inputs = [ids, np.ones_like(ids)]
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn) as toy, ProcessPoolExecutor(1, spawn) as onnx:
        results = [
            toy.submit(start, ToyEncoder, weights_path(), threads, inputs).result(),
            onnx.submit(start, OnnxEncoder, onnx_path(), threads, inputs).result(),
        ]
        for _ in range(ROUNDS):
            for process, result in zip([toy, onnx], results, strict=True):
                turn = process.submit(time_calls, inputs, seconds / ROUNDS)
                result.call_seconds += turn.result()
                result.peak_bytes = process.submit(peak_bytes).result()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=3, help="for each table row")
    options = parser.parse_args()

    os.environ["TOY_CACHE"] = "0"
    weights = weights_path().stat().st_size
    print(f"Threads: {options.threads}. Weights: {weights / 1e6:.0f} MB.\n")
    print("| tokens | engine | median call | speed | compile | peak memory | error |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for batch, tokens in SIZES:
        toy, onnx = race((batch, tokens), options.threads, options.seconds)
        for name, result in [("toyc", toy), ("ONNX Runtime", onnx)]:
            median = statistics.median(result.call_seconds)
            error = np.abs(result.embeddings - onnx.embeddings).max()
            cells = [
                f"{batch}x{tokens}",
                name,
                f"{median * 1e3:.2f} ms",
                f"{statistics.median(onnx.call_seconds) / median:.2f}x",
                f"{result.start_seconds:.2f} s",
                f"{result.peak_bytes / 1e6:.0f} MB",
                f"{error:.0e}" if result is toy else "",
            ]
            print(f"| {' | '.join(cells)} |")
            if not error <= TOLERANCE:
                sys.exit(f"the embeddings differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
