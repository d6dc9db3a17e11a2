"""Measures threads on a busy machine, the delay of Ctrl-C and `out=`, as Markdown tables."""

import os
import signal
import statistics
import subprocess
import sys
import threading
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

import toyc

SOURCE = """
def training(w, x) {
  for i in 0:2000 { var h = tanh(x @ w); w -= 0.001 * (transpose(x) @ (h - h ** 3)); }
  return w;
}
def stencil(a) {
  for i in 0:1000 { a[1:-1, 1:-1] = 0.25 * (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]); }
  return a;
}
def softmax(x) {
  var e = exp(x - max(x, axis=-1, keepdims=true));
  return e / sum(e, axis=-1, keepdims=true);
}
def product(a) { return a @ a; }

def scalar_loop(n: i64) { var x = 0.1; while x < n { x = sin(x) + 0.5; } return x; }
def recursion(n: i64) -> i64 { if n < 2 { return n; } return recursion(n - 1) + recursion(n - 2); }
def reduction(n: i64) { return sum[i in 0:1000000, j in 0:100000000](sin(f64(i * j + n))); }
def products(n: i64) { var a = eye(4000); for i in 0:n { a = a @ a; } return a; }

def mark(a, i: i64) { a[i] = 1; return a; }
"""
# Each function's arguments, and how many calls are timed together.
THREADED = {
    "training": ([np.full((20, 64), 0.1), np.full((128, 20), 0.1)], 1),
    "stencil": ([np.ones((300, 300))], 1),
    "softmax": ([np.ones((256, 512), np.float32)], 1000),
    "product": ([np.ones((1000, 1000))], 2),
}
ENDLESS = ["scalar_loop", "recursion", "reduction", "products"]
ROUNDS = 9


@contextmanager
def every_core_busy() -> Iterator[None]:
    spin = [sys.executable, "-c", "while True: pass"]
    processes = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    try:
        time.sleep(0.3)
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()
        time.sleep(0.3)


def threads_over_one(name: str, programs: list[toyc.Program]) -> float:
    arguments, calls = THREADED[name]

    def seconds(program: toyc.Program) -> float:
        program[name].compile(*arguments)
        return timeit.timeit(lambda: program[name](*arguments), number=calls)

    rounds = [[seconds(program) for program in programs] for _ in range(ROUNDS)]
    one, every = map(statistics.median, zip(*rounds, strict=True))
    return float(every / one)


def seconds_until_interrupted(function: toyc.Function, after: float) -> float:
    function.compile(90)
    sent = []

    def interrupt() -> None:
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    threading.Timer(after, interrupt).start()
    with suppress(KeyboardInterrupt):
        function(90)
    return time.perf_counter() - sent[0]


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    program = toyc.compile(SOURCE)
    programs = [toyc.compile(SOURCE, threads=1), program]
    print("| time on all threads / on one | quiet | every core busy |\n|---|--:|--:|")
    for name in THREADED:
        quiet = threads_over_one(name, programs)
        with every_core_busy():
            print(f"| {name} | {quiet:.2f}x | {threads_over_one(name, programs):.2f}x |")

    print("\n| Ctrl-C in | longest delay |\n|---|--:|")
    for name in ENDLESS:
        delays = (seconds_until_interrupted(program[name], 0.1 + 0.03 * n) for n in range(ROUNDS))
        print(f"| {name} | {max(delays) * 1e3:.1f} ms |")

    print("\n| one element of 20 million | microseconds |\n|---|--:|")
    names = {"mark": program.mark, "a": np.ones(20_000_000)}
    for call in ["mark(a, 5)", "mark(a, 5, out=a)"]:
        print(f"| `{call}` | {min(timeit.repeat(call, number=1, repeat=20, globals=names)) * 1e6:.0f} |")


if __name__ == "__main__":
    main()
