"""Loading, inspecting and pickling programs, and what they print."""

import contextlib
import doctest
import inspect
import io
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import toyc

program = toyc.compile("""
def double(x) { return x * 2; }
def say(text) { print(text); }
def chatter() { while true { println("again"); } }
""")
X = np.ones((8, 64), np.float32)


def test_the_package_example():
    assert doctest.testmod(toyc) == (0, 3)


def test_the_example_in_the_manual():
    page = (Path(__file__).parents[2] / "docs/python.md").read_text("utf-8")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(block, names)  # noqa: S102
    np.testing.assert_allclose(names["y"], np.full((512, 64), 1 / 64))


def test_functions_are_listed():
    assert list(program) == ["double", "say", "chatter"]
    assert "double" in dir(program)
    assert program["double"].parameters == ("x",)


@pytest.mark.parametrize(
    ("stage", "text"),
    [
        ("mlir", "tensor<8x64xf32>"),
        ("mlir-affine", "memref<"),
        ("mlir-llvm", "llvm.func"),
        ("llvm", "define "),
        ("asm", "toy_double"),
        ("header", "int32_t toy_double("),
    ],
)
def test_each_stage(stage, text):
    assert text in program.double.ir(stage, x=X)


def test_unknown_stage():
    with pytest.raises(toyc.Error, match="no stage 'c'"):
        program.double.ir("c", X)


def test_explain():
    assert "vector" in program.double.explain(X)


def test_compiling_does_not_run(capsys):
    program.say.compile("unsaid")
    assert capsys.readouterr().out == ""


def test_the_interpreter_agrees():
    np.testing.assert_array_equal(program.double.interpret(X), program.double(X))


def test_options():
    source = "extern def cbrt(x: f64) -> f64; def root(x) { return cbrt(x); }"
    root = toyc.compile(source, level=0, threads=1, link="libm.so.6", debug=True).root
    assert root(8) == 2
    assert "DISubprogram" in root.ir("llvm", 8)


def test_output_keeps_its_place(capsys):
    long = "世界" * 10_000
    print("one", end=" ")
    program.say(long)
    print(" three")
    assert capsys.readouterr().out == f"one {long} three\n"


def test_an_exception_while_printing_stops_the_program():
    class Interrupted(io.StringIO):
        def write(self, text):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt), contextlib.redirect_stdout(Interrupted()):
        program.chatter()


def test_a_pickle_carries_the_imports(tmp_path):
    folder = tmp_path / "source"
    (folder / "lib").mkdir(parents=True)
    main = '\ufeffimport "lib/one.toy";\r\ndef two() { return one() * 2; }'
    (folder / "main.toy").write_text(main, "utf-8")
    one = 'import "../main.toy"; def one() { return 1; }'
    (folder / "lib/one.toy").write_text(one)
    loaded = toyc.load(folder / "main.toy")
    pickled = pickle.dumps([loaded, loaded.one])
    shutil.rmtree(folder)

    copy, function = pickle.loads(pickled)
    assert (copy.two(), function()) == (2, 1)


def test_unpickling_again_reuses_the_compiled_program():
    pickled = pickle.dumps(program)
    assert pickle.loads(pickled) is pickle.loads(pickled)


def test_a_default_stands_in_for_a_missing_argument():
    f = toyc.compile('def f(x, by: f32 = 0.5, const n = 2) { return x[:n] * by; }').f
    x = np.ones(3, np.float32)
    np.testing.assert_array_equal(f(x), x[:2] / 2, strict=True)
    assert f(x, n=1).tolist() == [0.5]
    assert str(inspect.signature(f)) == "(x, by=0.5, n=2)"


def test_a_parameter_that_is_changed_in_vain_gets_a_warning():
    with pytest.warns(SyntaxWarning, match="`a` is changed") as caught:
        toyc.compile("def clear(a) { a[0] = 0; }")
    assert caught[0].filename == __file__
