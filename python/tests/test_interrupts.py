"""Ctrl-C, in an interpreter of its own. Each program would otherwise run for hours."""

import pytest
from test_processes import output_of

ENDLESS = {
    "while": "var x = 0.1; while x < n { x = sin(x) + 0.5; } return x;",
    "empty while": "while n > 0 {} return n;",
    "for": "var h = n; for i in 0:n * 1000000000000 { h = h * 31 ^ i; } return h;",
    "recursion": "return fibonacci(n * 10);",
    "reduction": "return sum[i in 0:1000000, j in 0:100000000](sin(f64(i * j + n)));",
    "threads": "var t[i in 0:64] = collatz(i64(i) - n * 100); return t;",
    "products": "var a = eye(500); for i in 0:n * 100000000 { a = a @ a; } return a;",
}
HELPERS = """
    def fibonacci(n: i64) -> i64 { if n < 2 { return n; } return fibonacci(n - 1) + fibonacci(n - 2); }
    def collatz(n: i64) { while n != 1 { n = where(n % 2 == 0, n // 2, 3 * n + 1); } return n; }
"""


def script(body, then, call="f"):
    source = f"{HELPERS} def f(n: i64) {{ {body} }}"
    return f"""
        import os, signal, threading, toyc
        signal.signal(signal.SIGINT, signal.default_int_handler)
        program = toyc.compile({source!r}, threads=3)
        program.f.compile(9)
        signal.alarm(100)

        def interrupted():
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                program.{call}(9)
            except BaseException as raised:
                print(type(raised).__name__, program.fibonacci(10))

        {then}
    """


@pytest.mark.parametrize("loop", ENDLESS)
def test_any_loop_ends_and_toy_goes_on_working(loop):
    printed = output_of(script(ENDLESS[loop], "interrupted(); interrupted()"))
    assert printed == "KeyboardInterrupt 55\n" * 2


@pytest.mark.parametrize("loop", ["while", "recursion", "reduction"])
def test_the_interpreter_ends_too(loop):
    printed = output_of(script(ENDLESS[loop], "interrupted()", "f.interpret"))
    assert printed == "KeyboardInterrupt 55\n"


def test_the_hosts_own_handler_decides():
    then = """
        def handle(*_):
            signal.signal(signal.SIGINT, lambda *_: 1 / 0)
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            print("ignored")

        signal.signal(signal.SIGINT, handle)
        interrupted()
    """
    assert output_of(script(ENDLESS["while"], then)) == "ignored\nZeroDivisionError 55\n"


def test_importing_and_calling_set_no_environment_variable():
    printed = output_of("""
        import ctypes, itertools, numpy as np

        def environment():
            entries = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
            return list(itertools.takewhile(bool, entries))

        before = environment()
        import toyc
        toyc.compile("def f(x) { return exp(x); }").f(np.zeros(1_000_000))
        print(environment() == before)
    """)
    assert printed == "True\n"
