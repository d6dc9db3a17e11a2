"""The library's functions of shape, statistics, order and signals, against NumPy."""

import numpy as np
import pytest
from toy_and_numpy import ELEMENTS, agrees, function, in_each_mode, in_toy, sample

import toyc

SPECIAL = np.array([2, np.nan, -0.0, np.inf, 0.0, -np.inf, 2, -np.nan, -1, 5e-324])


@pytest.mark.parametrize("element", ELEMENTS)
def test_every_element_type(element):
    x = sample((4, 30), element)
    agrees(
        "zeros_like(x), ones_like(x, f32), flip(x), roll(x, 7), tile(x, 2), "
        "repeat(x, 2), pad(x, 1), tril(x), triu(x, 3), diag(x), diff(x), trunc(x), "
        "isinf(x), isfinite(x), outer(x[0], x[1]), dot(x[0], x[1]), trace(i16(x))",
        x=x,
    )
    agrees(
        "sort(x), argsort(x), unique(x), "
        "searchsorted(sort(x[0]), x), convolve(x[0], x[1, :3]), nonzero(x)",
        x=x,
    )
    if element not in ["bool", "u8"]:
        agrees("std(x), median(x, axis=1), sign(x), cumprod(x[:, :5], 1), norm(x)", x=x)


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 0, 3)])
def test_every_axis(axis, shape):
    x = sample(shape)
    agrees(
        "flip(x, A), roll(x, -2, A), repeat(x, 3, A), cumprod(x, A), diff(x, 2, A), "
        "stack([x, x + 1], A), concat([x, x + 1], axis=A), norm(x, axis=A), "
        "variance(x, A), std(x, axis=A, ddof=1, keepdims=true)".replace("A", str(axis)),
        x=x,
    )
    agrees(
        f"sort(x, {axis}), take_along_axis(x, argsort(x, {axis}), {axis}), "
        f"median(x, {axis}, keepdims=true)",
        x=x,
    )


def test_several_axes():
    agrees(
        "flip(x, [0, 2]), roll(x, [1, -9], [2, 0]), variance(x, axis=[2, 0]), "
        "median(x, [-1, 0]), quantile(x, [0, 0.3, 1], [1, 2], keepdims=true), "
        "squeeze(x[:1, :, :1], axis=[0, -1]), norm(x, 1, axis=[2, 0])",
        x=sample((3, 4, 5)),
    )


def test_making_arrays():
    agrees(
        "linspace(-1, 2), linspace(0, 1, n, endpoint=false), linspace(3, 4, 1), "
        "linspace(x, 9, 4), arange(0, 1, 0.25), arange(2.5), arange(x[0], 20, 0.7), "
        "arange(1, 0, 0.5), arange(250, 250 + n, dtype=u8), broadcast_to(x, [n, 3]), "
        "diag(x, -2), diag(x, n), tile(x, [2, 1, n]), repeat(x, [2, 0, n]), "
        "squeeze(ones([1, 2, 1])), concat([x, x[1:], [0]]), meshgrid(x, x[1:])",
        x=sample(3),
        n=np.int64(5),
    )
    agrees('meshgrid(x, x[1:], x, indexing="ij")', x=sample(3, "i32"))


@pytest.mark.parametrize("mode", ["constant", "edge", "wrap", "reflect", "symmetric"])
def test_padding(mode):
    agrees(
        f'pad(x, [[1, 7], [0, n]], "{mode}"), pad(x[:1], [2, 1], mode="{mode}")',
        x=sample((3, 4)),
        n=np.int64(9),
    )


def test_counting():
    x = np.array([0, 0.1, 0.3, 0.7, 1, 0.5, 0.30000000000000004, 0.9, 0.6])
    agrees("histogram(x)", x=x)
    agrees("histogram(x[:0], 3)", x=x)
    agrees("histogram(x * 0, 2, density=true)", x=x)
    agrees("histogram(x, 5, [0.2, 0.7], weights=x)", x=np.append(x, np.nan))
    agrees("histogram(x, [0.1, 0.3, 0.3, 0.9])", x=x)
    agrees(
        "bincount(k), bincount(k, x), bincount(k[:0], minlength=2), "
        "interp(x * 3 - 1, [0, 1, 1.5], [2, -1, 4]), interp(x, [0.5], [1], 0, 9)",
        k=sample(9, "u8"),
        x=x,
    )


def test_nan_infinities_and_ties():
    agrees(
        "sort(x), argsort(x), searchsorted(sort(x), x), "
        'searchsorted(sort(x), x, "right"), median(x), median(x[2:7]), std(x), '
        "sign(x), trunc(x), interp(x, [0, 1], [1, 3]), unique(x, true, true, true)",
        x=SPECIAL,
    )
    agrees("unique(x, return_counts=true)", x=sample((5, 6), "i8"))
    agrees("unique(x, return_inverse=true)", x=sample((5, 6), "i8"))
    signs = np.signbit(in_toy("sort(x)", x=SPECIAL))
    np.testing.assert_array_equal(signs, np.signbit(np.sort(SPECIAL, kind="stable")))


def hard_rows(length):
    random, ramp = np.random.default_rng(length), np.arange(length, dtype=float)
    yield from [ramp, -ramp, ramp * 0, ramp % 101, np.minimum(ramp, ramp[::-1])]
    yield random.normal(size=length)
    yield 2.0 ** random.integers(-1000, 1000, length) * random.choice([-1, 1], length)
    yield np.where(ramp % 2, 1 + ramp * 2**-52, -1e300)


def test_order_on_hard_inputs():
    body = "return sort(x), argsort(x), sort(i), median(x), quantile(x, [0, 0.9]);"
    run = function(body, {"x": [0, 0], "i": [0, 0]}, run_time=True)
    for length in [1, 24, 25, 1000, 150_001]:
        for x in hard_rows(length):
            found = run(x, x.view(np.int64))
            np.testing.assert_array_equal(found[0], np.sort(x))
            np.testing.assert_array_equal(found[1], np.argsort(x, kind="stable"))
            np.testing.assert_array_equal(found[2], np.sort(x.view(np.int64)))
            assert found[3] == np.median(x)
            np.testing.assert_allclose(found[4], np.quantile(x, [0, 0.9]), 1e-14)


def test_top_k_prefers_the_earlier_of_equals():
    x = np.array([[1, 7, 3, 7], [np.nan, 0, 5, -np.inf]])
    for values, positions in in_each_mode("top_k(x, 3)", x=x):
        assert positions.tolist() == [[1, 3, 2], [0, 2, 1]]
        np.testing.assert_array_equal(values, np.take_along_axis(x, positions, 1))


def test_std_survives_a_large_mean():
    x = (sample(100_000) + 1e7).astype(np.float32)
    assert in_toy("std(x)", x=x) == pytest.approx(x.astype(float).std(), rel=1e-4)


@pytest.mark.parametrize("mode", ["full", "same", "valid"])
def test_convolution(mode):
    x = np.append(sample(8), np.inf)
    agrees(f'convolve(x, v, "{mode}"), convolve(v[1:], x, "{mode}")', x=x, v=sample(4))


def test_several_index_tensors():
    arrays = {"x": sample((4, 5, 6)), "i": np.array([[3], [0]]), "j": np.arange(3)}
    agrees(
        "x[i, j], x[:, i, j], x[i, :, j], x[..., 0], x[j, ..., [-1, -2, -6]], "
        "x[i, 1, j], x[1:, j, j, newaxis], x[..., newaxis, 1]",
        **arrays,
    )
    body = "x[i, :, j] = 7; x[j // 2, 1:, j * 0] += x[0, 1:, 1]; return x;"
    expected = arrays["x"].copy()
    expected[arrays["i"], :, arrays["j"]] = 7
    np.add.at(expected[:, 1:, 0], arrays["j"] // 2, expected[0, 1:, 1].copy())
    for run_time in [False, True]:
        found = function(body, arrays, run_time=run_time)(**arrays)
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("expression", "kind", "message"),
    [
        ("sort(x, axis=2)", "compile", "in `sort(f64<2, 3>, 2)`: there is no such axis"),
        ("inv(x)", "compile", "in `inv(f64<2, 3>)`: it needs a square matrix"),
        ("std(x, axes=0)", "compile", "no keyword `axes`; did you mean `axis`?"),
        ("arange(-2, 2, u8)", "compile", "-2 does not fit in u8"),
        ("arange(i64(x[0, 0]) - 2, 2, u8)", "run", "do not fit in its type"),
        ("inv(x[:, 1:])", "run", "the matrix is singular"),
        ("cholesky(x[:, 1:])", "run", "the matrix is not positive definite"),
        ("quantile(x, x + 1)", "run", "a quantile must lie between 0 and 1"),
        ("bincount(-i8(x[0]))", "run", "cannot count a negative number"),
    ],
)
def test_an_error_is_reported_at_the_call(expression, kind, message):
    run = toyc.compile(f"def f(x) {{\n  return {expression};\n}}").f
    for call in [run, run.interpret]:
        with pytest.raises(toyc.Error) as caught:
            call(np.ones((2, 3)))
        assert message in caught.value.message
        assert (caught.value.kind, caught.value.line) == (kind, 2)
