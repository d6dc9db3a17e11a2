"""Results that are written into the caller's arrays."""

import dataclasses

import numpy as np
import pytest

import toyc

PROGRAM = toyc.compile("""
    struct State { var position; var speed; }
    def mark(a, i: i64) { a[i] = 1; return a; }
    def mix(a, b) { return a[::-1] + 2 * b; }
    def both(a, b) { return b + 1, a * 2; }
    def advance(State s) { s.position += s.speed; return s; }
    def scale(x, const by) { return x * by[0] + by[1]; }
    def total(x) { return sum(x); }
    def own(x, out) { return x + out; }
""")


def test_an_argument_is_updated_where_it_lies():
    a = np.zeros(5)
    assert PROGRAM.mark(a, 3, out=a) is a
    assert a.tolist() == [0, 0, 0, 1, 0]
    assert "copies" not in PROGRAM.mark.explain(a, 3, out=a)
    assert "copies 40 bytes" in PROGRAM.mark.explain(a, 3)


VIEWS = {
    "the same": lambda memory: memory[:100],
    "shifted": lambda memory: memory[1:101],
    "apart": lambda memory: memory[100:],
    "strided": lambda memory: memory[::2],
    "reversed": lambda memory: memory[99::-1],
}


@pytest.mark.parametrize("run", [PROGRAM.mix, PROGRAM.mix.interpret])
@pytest.mark.parametrize("out", VIEWS)
@pytest.mark.parametrize("second", VIEWS)
def test_any_overlap_gives_the_answer_of_separate_arrays(run, out, second):
    memory = np.arange(200.0) ** 2
    a, b, expected = memory[:100], VIEWS[second](memory), memory.copy()
    VIEWS[out](expected)[...] = a[::-1] + 2 * b
    run(a, b, out=VIEWS[out](memory))
    np.testing.assert_array_equal(memory, expected)


def test_overlap_is_seen_through_other_owners_of_the_memory():
    memory = bytearray(np.arange(4.0).tobytes())
    out = np.frombuffer(memory)
    PROGRAM.mix(memoryview(memory).cast("d"), np.frombuffer(memory), out=out)
    assert out.tolist() == [3, 4, 5, 6]


def test_several_results_may_change_places_and_none_allocates():
    a, b = np.array([1.0, 2.0]), np.array([10.0, 20.0])
    PROGRAM.both(a, b, out=(a, b))
    assert (a.tolist(), b.tolist()) == ([11, 21], [2, 4])
    fresh, same = PROGRAM.both(a, b, out=(None, b))
    assert same is b and (fresh.tolist(), b.tolist()) == ([3, 5], [22, 42])


def test_a_struct_is_updated_field_by_field():
    state = dataclasses.make_dataclass("State", ["position", "speed"])(np.zeros(2), np.ones(2))
    assert PROGRAM.advance(state, out=state)["position"] is state.position
    PROGRAM.advance(state, out={"position": state.position})
    assert state.position.tolist() == [2, 2]


def test_unusual_arrays_are_written_too(tmp_path):
    x = np.array([1.0, 2.0])
    unaligned = np.zeros(17, np.uint8)[1:].view(np.float64)
    mapped = np.memmap(tmp_path / "data", np.float64, "w+", shape=2)
    for out in [unaligned, mapped, np.zeros(2, ">f8")]:
        assert PROGRAM.mix(x, x, out=out) is out and out.tolist() == [4, 5]
    empty = np.zeros(0)
    assert PROGRAM.mix(empty, empty, out=empty) is empty
    assert PROGRAM.total(x, out=np.zeros(())) == 3
    assert PROGRAM.scale(x, x, out=x).tolist() == [3, 4]


def test_a_parameter_named_out_is_kept():
    out = np.ones(2)
    assert PROGRAM.own(out, out=out).tolist() == [2, 2] and out.tolist() == [1, 1]


@pytest.mark.parametrize("run", [PROGRAM.both, PROGRAM.both.interpret])
@pytest.mark.parametrize(
    "outs",
    [
        lambda fit: fit,
        lambda fit: (fit, None, None),
        lambda fit: (fit, fit),
        lambda fit: (fit, np.zeros(3)),
        lambda fit: (fit, np.zeros(2, np.float32)),
        lambda fit: (fit, np.zeros(2, "M8[s]")),
        lambda fit: (fit, np.broadcast_to(0.0, 2)),
        lambda fit: (fit, np.ma.zeros(2)),
        lambda fit: (fit, [0.0, 0.0]),
        lambda fit: (fit, {"field": np.zeros(2)}),
    ],
)
def test_an_out_that_does_not_fit_is_refused_before_anything_is_written(run, outs):
    fit = np.zeros(2)
    with pytest.raises(toyc.Error, match="`out`"):
        run(np.ones(2), np.ones(2), out=outs(fit))
    assert not fit.any()
