"""An argument arrives as it was given, or is refused."""

import collections
import dataclasses
import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import curve_fit

import toyc

program = toyc.compile("""
def same(x) { return x; }
def real(x: f64) { return x; }
def whole(x: i64) { return x; }
def wholes(x: i64<N>) { return x; }
def fixed(const n) { return i64(n); }
def count(x) { return sum(x), x; }
def decay(t, height, rate) { return height * exp(-rate * t); }
def reserved(a, lambda, b) { return a + lambda + b; }
""")

ODD = 2**53 + 1


@pytest.mark.parametrize(
    "value",
    [
        ODD,
        -ODD,
        2**63 - 1,
        2**64 + 1,
        [1, ODD],
        [[0.5], [ODD]],
        [np.float32(1), ODD],
        [0.5, np.int64(ODD)],
        [np.ones(1), np.array([ODD])],
        [-1, 2**63 + 1],
        range(ODD, ODD + 2),
        collections.deque([0.5, ODD]),
        {"start": ODD},
        {"times": [0.5, ODD]},
    ],
    ids=repr,
)
def test_an_integer_that_f64_would_round_is_refused(value):
    for call in [program.same, program.same.interpret]:
        with pytest.raises(toyc.Error, match="which f64 would round"):
            call(value)


def test_a_large_integer_is_taken_wherever_it_stays_exact():
    assert program.whole(ODD) == program.fixed(ODD) == ODD
    assert program.wholes([1, ODD]).tolist() == [1, ODD]
    assert program.same([0.5, 2**60, 1e300]).tolist() == [0.5, 2**60, 1e300]
    assert program.real(-(2**63)) == -(2**63)
    with pytest.raises(toyc.Error, match="which f64 would round"):
        program.real(ODD)


MASKED = np.ma.array([1.0, 9e9], mask=[False, True])


@dataclasses.dataclass
class Holder:
    field: object


class Wrapper:
    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.parametrize(
    "value",
    [
        [MASKED, MASKED],
        ([1.0, 2.0], MASKED),
        [[MASKED]],
        [1.0, np.ma.masked],
        [np.ones(2), Wrapper()],
        collections.deque([MASKED]),
        Wrapper(),
        {"field": MASKED},
        {"field": [MASKED, MASKED]},
        Holder([[MASKED]]),
    ],
)
def test_a_mask_is_never_dropped(value):
    with pytest.raises(toyc.Error, match="a masked array"):
        program.same(value)


def test_a_list_that_holds_itself_is_refused():
    endless = [1.0]
    endless += [endless, endless]
    with pytest.raises(toyc.Error, match="nests more than 32 deep"):
        program.same([endless])


FLAGS = np.uint8([2, 1, 0, 255]).view(bool)


@pytest.mark.parametrize("flags", [FLAGS, FLAGS[::-1], [FLAGS], memoryview(FLAGS)])
def test_any_byte_but_zero_is_true(flags):
    for count, same in [program.count(flags), program.count.interpret(flags)]:
        assert count == 3
        assert_array_equal(same.view("u1"), np.asarray(flags).view("u1").clip(0, 1))


def test_a_function_has_a_signature():
    bound = inspect.signature(program.decay).bind(1, 2, rate=3)
    assert bound.arguments == {"t": 1, "height": 2, "rate": 3}
    bound = inspect.signature(program.reserved).bind(1, 2, b=3)
    assert program.reserved(*bound.args) == 6


def test_scipy_fits_a_curve():
    t = np.linspace(0, 4, 50)
    found, _ = curve_fit(program.decay, t, 2.5 * np.exp(-1.3 * t))
    assert_allclose(found, [2.5, 1.3])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("element", [np.float32, np.float64])
def test_a_float_remainder_is_exact(element):
    random, special = np.random.default_rng(0), [0, -0.0, np.inf, np.nan, 1e-40, 3e38]
    b = np.append(random.normal(size=5000) * 10 ** random.uniform(-20, 10, 5000), special).astype(element)
    multiples = b * np.round(random.normal(size=len(b)) * 10 ** random.uniform(0, 18, len(b))).astype(element)
    divide = toyc.compile("def f(a, b) { return a % b, a // b; }").f
    for a in [multiples, np.nextafter(multiples, 0), b[::-1].copy(), np.roll(b, 1)]:
        for found, expected in zip(divide(a, b), [a % b, a // b], strict=True):
            np.testing.assert_array_equal(found, expected)
