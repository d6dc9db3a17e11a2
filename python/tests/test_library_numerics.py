"""The accuracy of the library's elementwise functions and solvers, and its random numbers."""

import numpy as np
import pytest
import scipy.linalg
import scipy.stats
from toy_and_numpy import agrees, function, in_each_mode, in_toy, sample

UNARY = ["tan", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh", "expm1", "log2", "log10"]
FLOATS = [np.float32, np.float64]


def spread(element, seed=0):
    """Every scale, the neighbourhoods of 1 and of overflow, and the special values."""
    random, limits = np.random.default_rng(seed), np.finfo(element)
    sizes = [
        2.0 ** random.uniform(limits.minexp - limits.nmant, limits.maxexp, 20_000),
        random.uniform(0, 4, 50_000),
        1 + random.normal(size=5000) * 10 ** random.uniform(-16, 0, 5000),
        np.log(limits.max) + random.uniform(-2, 2, 1000),
        [0, 1, np.inf, np.nan, limits.max, limits.smallest_subnormal],
    ]
    sizes = np.concatenate(sizes).astype(element)
    return np.concatenate([sizes, -sizes])


def assert_within_4_ulp(found, exact, slack=0):
    rounded = exact.astype(found.dtype)
    is_plain = np.isfinite(rounded) & (rounded != 0)
    error = (abs(found - exact) - slack) / abs(np.spacing(rounded))
    assert error[is_plain & (abs(rounded) < np.finfo(found.dtype).max)].max() <= 4
    np.testing.assert_array_equal(found[~is_plain], rounded[~is_plain])
    is_zero = exact == 0
    assert (np.signbit(found[is_zero]) == np.signbit(exact[is_zero])).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_argument(name, element):
    x = spread(element)
    run = function(f"return {name}(x);", {"x": x})
    assert "not vectorised" not in run.explain(x)
    for found in [run(x), run.interpret(x)]:
        assert_within_4_ulp(found, getattr(np, name)(x.astype(np.longdouble)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize("name", ["hypot", "copysign", "logaddexp"])
def test_functions_of_two(name, element):
    a = spread(element)
    for b in [spread(element, 1), a[::-1].copy(), np.roll(a, 1)]:
        exact = getattr(np, name)(a.astype(np.longdouble), b)
        # The two terms of a sum of logarithms may cancel.
        slack = np.finfo(element).eps if name == "logaddexp" else 0
        assert_within_4_ulp(in_toy(f"{name}(a, b)", a=a, b=b), exact, slack)
    assert in_toy(f"{name}(a, 1)", a=a).dtype == element


def test_logarithms_of_powers_are_exact():
    twos, tens = np.arange(-1074, 1024), np.arange(23)
    np.testing.assert_array_equal(in_toy("log2(x)", x=2.0**twos), twos)
    np.testing.assert_array_equal(in_toy("log10(x)", x=10.0**tens), tens)


def test_products_and_norms():
    agrees(
        "dot(a, b), dot(a, 2), dot(a, b[0]), trace(a, 1), norm(a[0], inf), "
        'norm(a[0], -1), norm(b, "fro", axis=[0, 2]), norm(a[0, 0], 3), '
        "norm(a, 0, 1, true), norm(a, -inf, 0), norm(a[1], 2), norm(a[1, :0])",
        a=sample((2, 3, 4)),
        b=sample((5, 4, 2)),
    )


@pytest.mark.parametrize(
    ("shape", "element"),
    [(shape, "f64") for shape in [(3, 3), (2, 3, 4, 4), (40, 40), (0, 0), (0, 2, 2)]]
    + [((2, 4, 4), "c128")],
)
def test_square_matrices(shape, element):
    a = sample(shape, element)
    b = sample((shape[-1], 2), seed=1)
    agrees("solve(a, b), solve(a, b[:, 0]), det(a)", a=a, b=b)
    positive = a @ a.swapaxes(-1, -2).conj() + np.eye(shape[-1])
    agrees("inv(a), cholesky(a)", a=positive)
    agrees("qr(a)", a=a)


def test_other_functions_of_complex_numbers():
    agrees(
        "sign(z), norm(z, 2), linspace(z[0, 0], 2, 5), interp([0.5, 3], [0, 1, 2], z[0])",
        z=sample((2, 3), "c128") * [1, 0, 1],
    )


def test_infinities_and_narrow_integers():
    agrees(
        "interp([0.5, 1], x[:3], x[3:]), interp(0.5, [-inf, 1, inf], x[:3]), std(x[:3] * 1e170), "
        "irfft(1e20j + x[:1], 106), diag(diag(x, k), k)",
        x=np.array([0, 1, 2, np.inf, 1, 2]),
        k=np.int64(1),
    )
    assert in_toy("trace(x, k)", x=np.ones((3, 3)), k=np.uint8(1)) == 2


def test_integers_and_singles():
    agrees("inv(a), det(a), solve(f32(a), f32(a[0]))", a=sample((3, 3), "i16"))
    assert in_toy("det(a)", a=np.diag([1e200, 1e200, 1e-300])) == pytest.approx(1e100)
    assert in_toy("det(a)", a=np.diag([1.4, 1.5e308, 1e-10])) == pytest.approx(2.1e298)
    assert in_toy("det(a)", a=np.ones((3, 3))) == 0


def hard_matrices(rows, columns, element):
    plain = sample((rows, columns), element)
    yield from [plain, plain * 0, plain * 1e200, plain * 1e-200, plain * 0 + 1]
    yield plain[:, :2] @ sample((2, columns), seed=1)
    yield scipy.linalg.hilbert(max(rows, columns))[:rows, :columns]
    yield plain * np.logspace(0, -30, columns)
    yield np.eye(rows, columns)[::-1]


def assert_small(difference, scale):
    assert abs(difference).max(initial=0) <= 2e-13 * abs(scale).max(initial=0)


def assert_orthonormal(columns):
    assert_small(columns.T.conj() @ columns - np.eye(columns.shape[1]), np.ones(1))


SHAPES = [(2, 2), (7, 3), (3, 7), (45, 45), (70, 33), (74, 74)]


@pytest.mark.parametrize("element", ["f64", "c128"])
def test_factorisations_are_backward_stable(element):
    qr, svd, eigh = (
        function(f"return {name}(a);", {"a": np.eye(2)}, run_time=True)
        for name in ["qr", "svd", "eigh"]
    )
    for a in [a for shape in SHAPES for a in hard_matrices(*shape, element)]:
        q, r = qr(a)
        assert_small(q @ r - a, a)
        assert_orthonormal(q)
        u, s, vt = svd(a)
        assert_small(u * s @ vt - a, a)
        assert_small(s - np.linalg.svdvals(a), s)
        assert_orthonormal(u)
        assert_orthonormal(vt.T)
        square = np.tril(a[: min(a.shape), : min(a.shape)])
        square = square + np.diag(square.diagonal().real - square.diagonal())
        values, vectors = eigh(square)
        assert_small(values - np.linalg.eigvalsh(square), values)
        assert_small(np.tril(vectors * values @ vectors.T.conj()) - square, values)
        assert_orthonormal(vectors)


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5), (0, 2)])
def test_batches_of_factorisations(shape):
    a = sample(shape).astype(np.float32)
    for u, s, vt in in_each_mode("svd(a)", a=a):
        np.testing.assert_allclose(u * s[..., None, :] @ vt, a, atol=1e-4, strict=True)
    square = a @ a.swapaxes(-1, -2)
    for values, _ in in_each_mode("eigh(a)", a=square):
        expected = np.linalg.eigvalsh(square)
        np.testing.assert_allclose(values, expected, atol=1e-3, strict=True)


def test_solving_pivots():
    solve = function("return solve(a, b);", {"a": np.eye(2), "b": [0, 0]}, run_time=True)
    tiny_corner = np.array([[1e-20, 1], [1, 1]])
    for a in [tiny_corner, scipy.linalg.hilbert(12), np.eye(70)[::-1], sample((150, 150))]:
        b = sample(len(a), seed=2)
        x = solve(a, b)
        assert_small(a @ x - b, abs(a) @ abs(x))


def test_least_squares_gives_the_shortest_solution():
    run = function("return lstsq(a, b);", {"a": np.eye(2), "b": [0, 0]}, run_time=True)
    deficient = sample((8, 2)) @ sample((2, 5), seed=3)
    for a in [sample((9, 4)), sample((4, 9), "c128"), sample((4, 9)), deficient]:
        b = sample(len(a), seed=1)
        np.testing.assert_allclose(run(a, b), np.linalg.lstsq(a, b)[0], atol=1e-12)
    a = scipy.linalg.hilbert(10)
    assert_small(a @ run(a, a.sum(1)) - a.sum(1), a)


def test_the_generator_gives_its_published_answers():
    """Random123's known answers for Threefry-2x32 with 20 rounds."""
    fraction = in_toy("random_uniform(0, [1])")[0]
    assert int(fraction * 2**52) == 0x6B200159_99BA4EFE >> 12
    assert in_toy("random_split(-1, 1)")[0] == 0x1CB996FC_BB002BE7


def test_random_numbers_are_the_same_in_every_mode():
    draws = (
        "random_uniform(key, [3, 50], f32), random_integers(key, [n], -3, 10 ** 18), "
        "random_permutation(key, n), random_split(key)"
    )
    first, *others = in_each_mode(draws, key=np.int32(7), n=np.int64(40))
    for found in others:
        for own, expected in zip(found, first, strict=True):
            np.testing.assert_array_equal(own, expected, strict=True)
    assert sorted(first[2]) == list(range(40)) != list(first[2])


def test_random_numbers_have_their_distributions():
    uniform, normal, single, dice = in_toy(
        "random_uniform(1, [100000]), random_normal(2, [100000]), "
        "random_normal(3, [100000], f32), random_integers(4, [100000], 1, 7)"
    )
    for draws, law in [(uniform, "uniform"), (normal, "norm"), (single, "norm")]:
        assert scipy.stats.kstest(draws, law).pvalue > 0.001
        assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 0.02
    assert (dice.min(), dice.max()) == (1, 6)
    assert scipy.stats.chisquare(np.bincount(dice)[1:]).pvalue > 0.001
