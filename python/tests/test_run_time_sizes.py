"""Functions that are compiled once for every length."""

import pickle
import warnings

import numpy as np
import pytest

import toyc

SOURCE = """
    struct Batch { var rows: f32<?, 2>; var scale; }
    def positive(x: f64<?N>) { return x[x > 0], N; }
    def add(a: f64<?N>, b: f64<N>) { return a + b; }
    def scaled(Batch batch) { return batch.rows * f32(batch.scale); }
    def mark(a: f64<?>, i: i64) { a[i] = 1; return a; }
    def total(x) { return sum(x); }
"""
PROGRAM = toyc.compile(SOURCE)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("run", [PROGRAM.positive, PROGRAM.positive.interpret, pickle.loads(pickle.dumps(PROGRAM.positive))])
def test_every_length_is_served_without_a_warning(run):
    for length in range(40):
        x = np.sin(np.arange(length))
        kept, count = run(x)
        np.testing.assert_array_equal(kept, x[x > 0])
        assert count == length


def test_a_field_may_have_a_run_time_size():
    for rows in [0, 1, 5]:
        batch = {"rows": np.ones((rows, 2), np.float32), "scale": 3}
        np.testing.assert_array_equal(PROGRAM.scaled(batch), batch["rows"] * 3)


def test_lengths_that_differ_are_an_error():
    with pytest.raises(toyc.Error, match=r"lengths \d and \d differ") as caught:
        PROGRAM.add(np.ones(3), np.ones(1))
    assert (caught.value.kind, caught.value.line) == ("run", 4)


def test_out_is_updated_where_it_lies():
    for length in [1, 9]:
        a = np.zeros(length)
        assert PROGRAM.mark(a, length - 1, out=a) is a
        assert a.sum() == a[-1] == 1


def test_an_out_of_another_length_is_refused():
    with pytest.raises(toyc.Error, match="out"):
        PROGRAM.add(np.ones(3), np.ones(3), out=np.zeros(4))


def test_many_shapes_give_one_warning_that_names_the_annotation():
    total = toyc.compile(SOURCE, level=0).total
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for length in range(1, 20):
            total(np.ones((3, length), np.float32))
    (only,) = caught
    assert "axis 1 of 'x'" in str(only.message)
    assert "`x: f32<3, ?>`" in str(only.message)
    assert only.filename == __file__
