"""Threads, forks, clusters and other compilers, each in an interpreter of its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import toyc._native

EXAMPLES = Path(__file__).parents[1] / "examples"
HUNG_AFTER_SECONDS = 120


def output_of(script, folder=None):
    command = [sys.executable, "-c", textwrap.dedent(script)]
    finished = subprocess.run(
        command,
        check=False,
        capture_output=True,
        text=True,
        cwd=folder,
        timeout=HUNG_AFTER_SECONDS,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def test_output_keeps_its_place_in_a_pipe():
    script = """
        import toyc
        print("one")
        toyc.compile('def main() { println("two"); }').main()
        print("three")
    """
    assert output_of(script) == "one\ntwo\nthree\n"


def test_python_runs_while_toy_does():
    # With so long a switch interval, the main thread runs only if the GIL is given up.
    script = """
        import sys, threading, toyc
        source = "extern def pause() -> i32; def wait() { println(1); return pause(); }"
        wait, printed = toyc.compile(source).wait, threading.Event()

        class Stream:
            def write(self, text):
                printed.set()

        sys.setswitchinterval(1000)
        sys.stdout = Stream()
        threading.Thread(target=wait, daemon=True).start()
        printed.wait()
        sys.stdout = sys.__stdout__
        print("ran")
    """
    assert output_of(script) == "ran\n"


def test_threads_share_a_function():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np, toyc
        total = toyc.compile("def total(x) { return sum(x); }").total
        inputs = [np.full(100_000 + n % 3, n) for n in range(64)]
        with ThreadPoolExecutor(8) as pool:
            print(list(pool.map(total, inputs)) == [x.sum() for x in inputs])
    """
    assert output_of(script) == "True\n"


def test_fork_after_threads_have_run_and_while_one_compiles():
    script = """
        import multiprocessing, threading
        import numpy as np, toyc
        total = toyc.compile("def total(x) { return sum(x * x); }", threads=2).total

        def work(size):
            return int(total(np.ones(size)))

        work(1_000_000)
        compiling = threading.Thread(target=work, args=[2_000_000])
        compiling.start()
        compiling.join(0.02)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(work, [1_000_000, 2_000_000, 3_000_000]), work(1_000_000))
    """
    assert output_of(script) == "[1000000, 2000000, 3000000] 1000000\n"


def test_dask_example():
    script = """
        import dask.array as da, numpy as np
        from dask_blocks import Client, label, local_cluster
        points, centres = np.split(np.random.default_rng(0).random((1005, 4)), [1000])
        with local_cluster() as cluster, Client(cluster):
            labels = label(da.from_array(points, (300, 4)), centres).compute()
        distances = np.linalg.norm(points[:, np.newaxis] - centres, axis=-1)
        print(np.array_equal(labels, distances.argmin(axis=1)))
    """
    assert output_of(script, EXAMPLES) == "True\n"


@pytest.mark.parametrize("order", ["toyc numba jax", "jax numba toyc"])
def test_other_users_of_llvm(order):
    script = f"""
        import importlib, numpy as np
        compilers = dict(
            toyc=lambda toyc: toyc.compile("def f(x) {{ return sum(x * x); }}").f,
            numba=lambda numba: numba.njit(parallel=True)(lambda x: (x * x).sum()),
            jax=lambda jax: jax.jit(lambda x: (x * x).sum()),
        )
        for name in "{order}".split() * 2:
            function = compilers[name](importlib.import_module(name))
            print(int(function(np.ones(1_000_000, np.float32))))
    """
    assert output_of(script) == "1000000\n" * 6


def test_llvm_is_not_exported():
    command = ["nm", "--dynamic", "--defined-only", "-j", toyc._native.__file__]
    symbols = subprocess.check_output(command, text=True).lower()
    assert "pyinit" in symbols
    assert "llvm" not in symbols and "mlir" not in symbols


def test_large_arrays_are_not_copied():
    script = """
        import re, numpy as np, toyc

        def peak():
            status = open("/proc/self/status").read()
            return int(re.findall(r"VmHWM:\\s*(\\d+)", status)[0]) * 1024

        double = toyc.compile("def double(x) { return x * 2; }").double
        x = np.ones(20_000_000)
        double.compile(x)
        before = peak()
        double(x)
        print(round((peak() - before) / x.nbytes))
    """
    assert output_of(script) == "1\n"
