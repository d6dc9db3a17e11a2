"""How the benchmarks time a call."""

import statistics
import time
from collections.abc import Callable


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def median_seconds(call: Callable[[], object], least: float, pause: float = 0) -> float:
    """After a pause, makes at least three calls, which take `least` seconds or more in all."""
    time.sleep(pause)
    samples: list[float] = []
    while sum(samples) < least or len(samples) < 3:
        samples.append(seconds(call))
    return statistics.median(samples)
