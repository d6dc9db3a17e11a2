"""Times engines one at a time, each in a process that is suspended while another runs.

Idle thread pools spin for a while before they sleep, which would slow whichever engine came next.
"""

import ctypes
import multiprocessing
import os
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# An `int` is a `const` parameter.
Inputs = Mapping[str, Array | int]
Call = Callable[[], Any]
T = TypeVar("T")

ROUNDS = 5
ROUND_SECONDS = 0.06
TOY_TYPES = {"float64": "f64", "float32": "f32", "int64": "i64", "int32": "i32", "uint8": "u8"}
# By the names that MLIR gives them.
DTYPES = {"f64": "float64", "f32": "float32", "i64": "int64", "i32": "int32", "ui8": "uint8"}
TOLERANCES = {"float64": 1e-9, "float32": 1e-4}


class BuildError(Exception):
    """A compiler refused a kernel."""


class WrongResult(Exception):
    """Two engines disagreed."""


def run_tool(*words: object) -> str:
    """Runs a compiler, and gives what it printed."""
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BuildError(done.stderr.strip() or f"{words[0]} ended with status {done.returncode}")
    return done.stdout


def toy_flags(inputs: Inputs) -> list[str]:
    """The options that specialise an entry function for these inputs."""
    flags = []
    for name, value in inputs.items():
        if isinstance(value, int):
            flags.append(f"--arg={name}={value}")
        else:
            sizes = "".join(f"{size}x" for size in value.shape)
            flags.append(f"--type={name}={sizes}{TOY_TYPES[value.dtype.name]}")
    return flags


def empty_results(toyc: Path, source: Path, inputs: Inputs) -> list[Array]:
    """Arrays of the results' types, which end the signature of `main` in the toy dialect."""
    mlir = run_tool(toyc, source, "-opt", "-emit=mlir", *toy_flags(inputs))
    (results,) = re.findall(r"func @main\(.*\) -> (.*)", mlir)
    types = [text.split("x") for text in re.findall(r"tensor<(\w+)>", results)]
    return [np.zeros([int(size) for size in shape], DTYPES[element]) for *shape, element in types]


def bind_toy(library: Path, inputs: Inputs, like: Sequence[Array]) -> Call:
    """A call of a Toy library's `main`. It allocates its results, as the other engines do."""
    loaded = ctypes.CDLL(str(library))
    loaded.toy_last_error.restype = ctypes.c_char_p
    # Each pointer keeps its array alive.
    arrays = [value.copy() for value in inputs.values() if not isinstance(value, int)]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]

    def call() -> tuple[Array, ...]:
        results = tuple(np.empty_like(result) for result in like)
        if loaded.toy_main(*pointers, *[ctypes.c_void_p(result.ctypes.data) for result in results]):
            raise RuntimeError(loaded.toy_last_error().decode())
        return results

    return call


@dataclass
class FirstCall:
    results: list[Array]
    seconds: float


# In an engine's process, the kernel that is being timed.
_loaded: Call


def _load(bind: Callable[..., Call], *arguments: object) -> FirstCall:
    global _loaded
    _loaded = bind(*arguments)
    start = time.perf_counter()
    results = _loaded()
    seconds = time.perf_counter() - start
    several = results if isinstance(results, tuple) else (results,)
    return FirstCall([np.array(result, order="C") for result in several], seconds)


def _time_round() -> float:
    samples: list[float] = []
    deadline = time.perf_counter() + ROUND_SECONDS
    while (start := time.perf_counter()) < deadline:
        _loaded()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


class Engine:
    """A process that runs only while it is asked for something."""

    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool
        self.pid = pool.submit(os.getpid).result()

    def load(self, bind: Callable[..., Call], *arguments: object) -> FirstCall:
        """Makes `bind(*arguments)` the call to time, and runs it once."""
        return self._ask(_load, bind, *arguments)

    def time_round(self) -> float:
        return self._ask(_time_round)

    def _ask(self, function: Callable[..., T], *arguments: object) -> T:
        os.kill(self.pid, signal.SIGCONT)
        answer = self._pool.submit(function, *arguments)
        answer.exception()
        os.kill(self.pid, signal.SIGSTOP)
        return answer.result()


@contextmanager
def start_engine() -> Iterator[Engine]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        engine = Engine(pool)
        try:
            yield engine
        finally:
            if engine.pid in (child.pid for child in multiprocessing.active_children()):
                os.kill(engine.pid, signal.SIGCONT)


def time_in_turns(engines: Mapping[str, Engine], rounds: int = ROUNDS) -> dict[str, float]:
    """Each engine's lowest median. They take turns, so that a busy moment spoils no one's figure."""
    turns = [{name: engine.time_round() for name, engine in engines.items()} for _ in range(rounds)]
    return {name: min(times[name] for times in turns) for name in engines}


def agree(results: Sequence[Array], expected: Sequence[Array]) -> bool:
    """Whether results are finite and equal, but for rounding relative to their largest element."""
    for result, wanted in zip(results, expected, strict=True):
        if (result.shape, result.dtype) != (wanted.shape, wanted.dtype):
            return False
        slack = TOLERANCES.get(wanted.dtype.name, 0) * np.abs(wanted).max(initial=0)
        if not np.isfinite(slack) or not np.allclose(result, wanted, rtol=0, atol=slack):
            return False
    return True


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return np.format_float_positional(seconds * 1e3, precision=3, fractional=False, trim="-")


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print_row("---", *["---:"] * (len(titles) - 1))


def print_summary(ratios: Mapping[str, float]) -> None:
    if ratios:
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        print(f"\nGeometric mean {mean:.2f}x over {len(ratios)} kernels; lowest {ratios[worst]:.2f}x ({worst}).")
