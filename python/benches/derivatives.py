"""Times `value_and_grad` beside jitted JAX's, and prints a Markdown table. It needs the toyc package."""

import argparse
import os
import re
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import jax
import numpy as np
import with_jax
from timing import median_seconds, seconds

import toyc

ROUNDS = 3
SECONDS = 0.2
# Each library's idle threads spin for a while, which would slow the other.
PAUSE = 0.15
SOURCE = Path(__file__).with_name("objectives.toy").read_text()


def workloads() -> dict[str, list[Any]]:
    random = np.random.default_rng(0)

    def doubles(*shape: int) -> Any:
        return random.normal(size=shape)

    def singles(*shape: int, scale: float = 1) -> Any:
        return (scale * doubles(*shape)).astype(np.float32)

    grid = np.arange(300 * 300).reshape(300, 300)
    pairs = [(grid[1:], grid[:-1]), (grid[:, 1:], grid[:, :-1]), (grid[1:, 1:], grid[:-1, :-1])]
    ends = np.concatenate([np.stack([a.ravel(), b.ravel()], 1) for a, b in pairs])
    components = {"weights": doubles(20), "means": doubles(20, 16), "factors": doubles(20, 16, 16) / 8}
    cell = {"weight": singles(512, 192, scale=0.07), "bias": singles(512), "readout": singles(128, scale=0.1)}
    layers = {"w1": singles(784, 256, scale=0.04), "b1": singles(256), "w2": singles(256, 10, scale=0.06)}
    return {
        "mixture": [components, doubles(10_000, 16)],
        "lstm": [cell, singles(2000, 64), singles(2000)],
        "k_means": [doubles(50, 32), doubles(20_000, 32)],
        "runge_kutta": [np.array([1.1, 0.4, 0.1, 0.4]), 2 + random.random((50_000, 2))],
        "stencil": [random.random((254, 254)) / 4, doubles(256, 256), doubles(256, 256)],
        "springs": [doubles(grid.size, 3), ends, random.random(len(ends))],
        "classifier": [layers | {"b2": singles(10)}, singles(1024, 784), random.integers(10, size=1024)],
    }


def in_toy(name: str, count: int) -> tuple[Any, Any]:
    """The objective, and its `value_and_grad`."""
    names = ", ".join(f"a{number}" for number in range(count))
    program = toyc.compile(f"{SOURCE}\ndef both({names}) {{ return value_and_grad({name})({names}); }}")
    return getattr(program, name), program.both


def race(name: str, arguments: list[Any]) -> float:
    objective, own = in_toy(name, len(arguments))
    other, on_device = jax.jit(jax.value_and_grad(getattr(with_jax, name))), jax.device_put(arguments)
    compiling = [seconds(lambda: own.compile(*arguments)), seconds(lambda: other.lower(*on_device).compile())]
    for found, wanted in zip(jax.tree.leaves(own(*arguments)), jax.tree.leaves(other(*on_device)), strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e4 * np.finfo(wanted.dtype).eps * abs(wanted).max())
    calls = [lambda: objective(*arguments), lambda: own(*arguments), lambda: jax.block_until_ready(other(*on_device))]
    plain, toy, peer = np.min([[median_seconds(call, SECONDS, PAUSE) for call in calls] for _ in range(ROUNDS)], axis=0) * 1e3
    cells = f"{toy:.2f} | {peer:.2f} | {peer / toy:.2f}x | {plain:.2f} | {toy / plain:.1f}x"
    print(f"| {name} | {cells} | {compiling[0] * 1e3:.0f} | {compiling[1] * 1e3:.0f} |", flush=True)
    return float(peer / toy)


def added_memory(part: int) -> int:
    """The kilobytes that a call of the objective or of its gradient adds to this process's peak."""
    function, a = in_toy("updates", 2)[part], np.linspace(0, 1, 20_000_000)
    function.compile(0.9, a)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    function(0.9, a)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before + a.nbytes // 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="selects rows by name")
    parser.add_argument("--memory-of", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["TOY_CACHE"] = "0"
    if options.memory_of is not None:
        print(added_memory(options.memory_of))
        return
    jax.config.update("jax_enable_x64", True)
    print("| objective | toyc, ms | JAX, ms | toyc's speed | objective, ms | gradient / objective | compile, ms | JAX's |")
    print("|---" + "|--:" * 7 + "|")
    speeds = [race(name, given) for name, given in workloads().items() if re.search(options.pattern, name)]
    if speeds:
        print(f"\nGeometric mean {statistics.geometric_mean(speeds):.2f}x; lowest {min(speeds):.2f}x.")
    if re.search(options.pattern, "updates"):
        plain, both = (int(subprocess.check_output([sys.executable, __file__, f"--memory-of={it}"])) for it in (0, 1))
        print(f"Peak memory of `updates`: {plain / 1e3:.0f} MB, and {both / 1e3:.0f} MB ({both / plain:.2f}x) with its gradient.")


if __name__ == "__main__":
    main()
