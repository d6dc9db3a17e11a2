"""Every failure is a `toyc.Error`, after which the interpreter goes on."""

import pickle

import numpy as np
import pytest

import toyc

program = toyc.compile(
    """def pick(x, i: i64) {
  return x[i];
}
def add(a, b) { return a + b; }
def byte(n: u8) { return n; }
def leave(code: i32) { println("leaving"); exit(code); }
def runaway(n: i64) -> i64 { return runaway(n + 1) ^ runaway(n + 2); }
def huge(i: i64) { var x = zeros([1 << 45]); x[i] = 1; return x; }
def gather(table, ids) { return table[ids]; }
""",
    name="sample.toy",
)

ENDLESS: dict[str, object] = {}
ENDLESS["again"] = ENDLESS


def failure(function, *args, **kwargs):
    with pytest.raises(toyc.Error) as caught:
        function(*args, **kwargs)
    return caught.value


def test_syntax_error():
    error = failure(toyc.compile, "def f() {\n  return 1 +;\n}")
    assert (error.kind, error.line, error.column) == ("compile", 2, 13)
    assert str(error).startswith("<source>:2:13: error: ")


def test_shape_error():
    error = failure(program.add, np.ones(2), np.ones(3))
    assert (error.kind, error.file, error.line) == ("compile", "sample.toy", 4)


def test_a_function_still_works_after_a_run_time_error():
    error = failure(program.pick, np.arange(3), 3)
    assert (error.kind, error.line) == ("run", 2)
    assert program.pick(np.arange(3), 2) == 2


def test_error_on_a_worker_thread():
    ids = np.zeros(1_000_000, np.int64)
    ids[-1] = 3
    assert failure(program.gather, np.ones(3), ids).kind == "run"


@pytest.mark.parametrize("name", ["runaway", "huge"])
def test_running_out_of_stack_or_memory(name):
    assert failure(program[name], 0).kind == "run"


@pytest.mark.parametrize("code", [0, 3])
def test_exit_ends_only_the_call(code, capsys):
    error = failure(program.leave, code)
    assert isinstance(error, toyc.Exit)
    assert error.code == code
    assert capsys.readouterr().out == "leaving\n"


def test_errors_pickle():
    for error in [failure(program.leave, 3), failure(program.pick, np.arange(3), 3)]:
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), str(copy)) == (type(error), str(error))
        assert vars(copy) == vars(error)


@pytest.mark.parametrize(
    ("args", "kwargs", "message"),
    [
        ((1,), {}, "add(a, b) needs the argument 'b'"),
        ((1, 2, 3), {}, "too many arguments"),
        ((1, 2), {"c": 3}, "has no parameter 'c'"),
        ((1, 2), {"a": 3}, "is given 'a' twice"),
        ((1, None), {}, "'b' is of type NoneType"),
        ((1, np.ones(2, "M8[s]")), {}, "'b' has elements of type datetime64"),
        ((1, {"x": np.ones(2, "m8[s]")}), {}, "'b.x' has elements of type timedelta64"),
        ((1, {2: 3}), {}, "'b' has the key 2"),
        ((1, [[1], [2, 3]]), {}, "'b' cannot be made an array"),
        ((1, np.ma.array([1.0], mask=[True])), {}, "'b' is a masked array"),
        ((1, np.ones([1] * 33)), {}, "'b' has more than 32 axes"),
        ((1, 10**400), {}, "'b' is too large"),
        ((1, ENDLESS), {}, "nests more than"),
    ],
)
def test_bad_arguments(args, kwargs, message):
    error = failure(program.add, *args, **kwargs)
    assert error.kind == "argument"
    assert message in error.message


@pytest.mark.parametrize("number", [256, -1, 1.5])
def test_a_number_must_fit_its_parameter(number):
    assert "range of u8" in failure(program.byte, number).message


def test_missing_function():
    assert "no function 'absent'" in failure(lambda: program.absent).message
    assert not hasattr(program, "absent")


def test_missing_files(tmp_path):
    assert failure(toyc.load, tmp_path / "absent.toy").kind == "io"
    assert failure(program.add.read, "a", tmp_path / "absent.npy").kind == "io"


@pytest.mark.parametrize("options", [{"level": 4}, {"threads": 0}])
def test_bad_options(options):
    assert failure(toyc.compile, "", **options).kind == "usage"
