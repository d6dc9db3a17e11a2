"""Memory, the cache on disk and shutting down, each in an interpreter of its own."""

import platform

import pytest
from test_processes import output_of


def test_a_small_function_keeps_under_100_kb_for_each_shape():
    script = """
        import os, numpy as np, toyc

        def resident():
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE")

        double = toyc.compile("def double(x) { return x * 2; }").double
        double(np.ones(1000))
        before = resident()
        for length in range(100):
            double(np.ones(length))
        print((resident() - before) // 100)
    """
    assert int(output_of(script)) < 100_000


def test_eight_threads_compile_and_interpret_in_6_gb_of_address_space():
    script = """
        import resource, threading
        from concurrent.futures import ThreadPoolExecutor
        resource.setrlimit(resource.RLIMIT_AS, (6 * 10**9, 6 * 10**9))
        import numpy as np, toyc
        total = toyc.compile("def total(x) { return sum(x @ x); }").total
        together = threading.Barrier(8)

        def work(size):
            together.wait()
            x = np.ones((size, size))
            return total(x) == total.interpret(x) == size**3

        with ThreadPoolExecutor(8) as pool:
            print(all(pool.map(work, range(30, 38))))
    """
    assert output_of(script) == "True\n"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.delenv("TOY_CACHE")
    monkeypatch.setenv("TOY_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_function_from_the_cache_does_all_that_a_fresh_one_does(cache):
    script = """
        import numpy as np, toyc
        pick = toyc.compile('''
            struct Pair { var left; var right; }
            def pick(Pair pair, i: i64) { pair.left[i] = 7; return pair; }''').pick
        pair = dict(left=np.zeros(2), right="text")
        print(pick(pair, 1), pick.interpret(pair, 0))
        print(pick.explain(pair, 1), pick.ir("mlir", pair, 1))
        try:
            pick(pair, 2)
        except toyc.Error as error:
            print(error)
    """
    fresh = output_of(script)
    assert "<source>:3:" in fresh
    [(entry, inode)] = [(entry, entry.stat().st_ino) for entry in cache.iterdir()]
    assert output_of(script) == fresh
    assert list(cache.iterdir()) == [entry] and entry.stat().st_ino == inode


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it sets MXCSR")
def test_a_process_that_flushes_to_zero_leaves_the_usual_code_in_the_cache(cache):
    script = """
        import ctypes, toyc
        libm, state = ctypes.CDLL("libm.so.6"), (ctypes.c_uint32 * 8)()
        libm.fegetenv(state)
        state[7] |= FLUSH
        libm.fesetenv(state)
        tiny = toyc.compile("def tiny() { return 1e-300 * 1e-10; }").tiny()
        libm.fegetenv(state)
        print(tiny.view("i8") > 0, state[7] & 0x8040 == FLUSH)
    """
    for flush in ["0x8040", "0"]:
        assert output_of(script.replace("FLUSH", flush)) == "True True\n"


DAEMON_WORK = {
    "prints": "program.count()",
    "prints from the interpreter": "program.count.interpret()",
    "compiles": "program.square(np.ones((size, size)))",
    "converts arguments": "program.square([[1.0] * 50] * 50)",
}


@pytest.mark.parametrize("work", DAEMON_WORK)
def test_exit_while_daemon_threads_work(work):
    script = f"""
        import itertools, threading, time, numpy as np, toyc
        program = toyc.compile('''
            def count() {{ for i in 0:1000000000 {{ println(i); }} }}
            def square(x) {{ return x @ x; }}''')
        program.count.compile()
        program.square.compile(np.ones((50, 50)))
        sizes = itertools.count(20)

        def work():
            for size in sizes:
                {DAEMON_WORK[work]}

        for _ in range(2):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    for _ in range(3):
        assert "done" in output_of(script)


def test_exit_handlers_and_finalisers_may_still_use_toy():
    script = """
        import atexit, threading
        asked = threading.Event()

        def finish():
            asked.set()
            worker.join()
            say(2)

        atexit.register(finish)
        import toyc
        say = toyc.compile("def say(const n) { println(i64(n)); }").say
        worker = threading.Thread(target=lambda: (asked.wait(), say(1)), daemon=True)
        worker.start()

        class Last:
            def __del__(self):
                say(3)

        atexit.register(id, Last())
    """
    assert output_of(script) == "1\n2\n3\n"


def test_another_thread_may_change_the_environment():
    script = """
        import os, threading, numpy as np, toyc
        total, ones = toyc.compile("def total(x) { return sum(exp(x)); }").total, np.ones(100_000)
        total(ones)
        callers = [
            threading.Thread(target=lambda: [total(ones) for _ in range(3000)]) for _ in range(3)
        ]
        [caller.start() for caller in callers]
        names = [f"NAME_{number}" for number in range(300)]
        while any(caller.is_alive() for caller in callers):
            os.environ.update(dict.fromkeys(names, "1"))
            [os.environ.pop(name) for name in names]
        print("done")
    """
    assert output_of(script) == "done\n"
