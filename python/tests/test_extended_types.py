"""Unsigned integers, 16-bit floats and complex numbers, against NumPy."""

import itertools
import pickle

import numpy as np
import pytest
from toy_and_numpy import (
    ELEMENTS,
    EXTENDED,
    NUMPY,
    agrees,
    function,
    in_each_mode,
    in_toy,
    sample,
)

import toyc

UNSIGNED = ["u16", "u32", "u64"]
COMPLEX = ["c64", "c128"]


def edges(element):
    most = int(np.iinfo(NUMPY[element]).max)
    values = [0, 1, 2, 3, 7, most // 3, most // 2, most // 2 + 1, most - 1, most]
    return np.array(values, NUMPY[element])


@pytest.mark.parametrize("element", [*UNSIGNED, *COMPLEX])
def test_promotion_is_numpys(element):
    others = {
        f"x_{name}": sample(3, name)
        for name in [*ELEMENTS, *EXTENDED]
        if name != "f16"
    }
    sums = ", ".join(f"a + {name}" for name in others)
    agrees(f"{sums}, a + 1, a * 0.5, a * 2j", a=sample(3, element, 1), **others)


@pytest.mark.parametrize("element", UNSIGNED)
def test_unsigned_arithmetic_at_the_limits(element):
    a, b = edges(element)[:, None], edges(element)
    agrees(
        "a + b, a - b, a * b, a // b[1:], a % b[1:], a < b, a >= b, a == b, "
        "minimum(a, b), maximum(a, b), a & b, a ^ b, ~a, a >> b[:5], a << b[:5], "
        "a ** b[:4], a / b[1:], abs(a), where(a > b, a, b)",
        a=a,
        b=b,
    )


@pytest.mark.parametrize("element", UNSIGNED)
def test_unsigned_reductions_and_order(element):
    x = np.random.default_rng(0).permutation(edges(element)).reshape(2, 5)
    agrees(
        "max(x), min(x, axis=0), argmax(x, axis=1), argmin(x, axis=0), mean(x), "
        "u64(sum(x, axis=1)), u64(cumsum(x, axis=1)), sort(x), argsort(x), median(x), "
        "x @ transpose(x), x[x > 7]",
        x=x,
    )


@pytest.mark.parametrize("element", UNSIGNED)
def test_unsigned_casts(element):
    names = [*ELEMENTS, *UNSIGNED, *COMPLEX]
    casts = ", ".join(f"{name}(x)" for name in names)
    x = edges(element)
    for results in in_each_mode(casts, x=x):
        for found, name in zip(results, names, strict=True):
            np.testing.assert_array_equal(found, x.astype(NUMPY[name]), strict=True)
    most = int(x[-1])
    floats = np.array([-1.5, 0.9, 3.7, (most + 1) * 0.75, 1e30, np.nan])
    found = in_toy(f"{element}(x)", x=floats).tolist()
    assert found == [0, 0, 3, (most + 1) * 3 // 4, most, 0]


def test_every_f16_widens_exactly():
    x = np.arange(2**16, dtype=np.uint16).view(np.float16)
    f = toyc.compile("def f(x: f16<N>) { return x + 0, x[::-1], f16(f32(x)); }").f
    wide, moved, again = f(x)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(wide, x.astype(np.float32), strict=True)
    np.testing.assert_array_equal(moved, x[::-1], strict=True)
    np.testing.assert_array_equal(again, x, strict=True)


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_f16_rounds_to_nearest_even(element):
    halves = np.arange(0x7C01, dtype=np.uint16).view(np.float16).astype(NUMPY[element])
    ties = np.append((halves[:-2] + halves[1:-1]) / 2, NUMPY[element](65520))
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9)])
    x = np.concatenate([x, -x])
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)
    assert in_toy("f16(x)", x=x).tobytes() == expected.tobytes()


def test_bf16_keeps_the_high_half_of_an_f32():
    x = np.array([1, 1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-8 + 2**-40, 3.4e38, np.nan])
    expected = np.float32([1, 1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan])
    np.testing.assert_array_equal(in_toy("bf16(x) * 1", x=x), expected, strict=True)


def test_halves_load_as_f32_unless_asked_for():
    x = sample(5, "f16")
    np.testing.assert_array_equal(in_toy("x", x=x), np.float32(x), strict=True)


def test_the_library_computes_on_halves_in_f32():
    x = sample((4, 5), "f16")
    body = "return sort(x), std(x), cumsum(x), sign(x), x @ transpose(x), fft(x);"
    narrow = toyc.compile(f"def f(x: f16<4, 5>) {{ {body} }}").f(x)
    for found, wanted in zip(narrow, function(body, {"x": x})(x), strict=True):
        np.testing.assert_allclose(found, wanted, 1e-5, 1e-5)


@pytest.mark.parametrize("element", COMPLEX)
def test_complex_arithmetic(element):
    z, w = sample((3, 4), element), sample(4, element, 1)
    agrees(
        "z + w, z - 1, -z, z * w, z / w, 2 / z, z / 2, z ** 2, z ** -3, z ** 0.5, "
        "z ** (w / 5), z == w, z != z, abs(z), real(z), imag(z), conj(z), angle(z), "
        "where(real(z) > 0, z, 1j), isnan(z), round(z)",
        z=z,
        w=w,
    )


@pytest.mark.parametrize("element", COMPLEX)
def test_complex_shapes_and_reductions(element):
    agrees(
        "sum(z), mean(z, axis=0), prod(z, axis=1), z @ w, transpose(z) @ z, z[::-1, 1], "
        "z[ids], concat([z, z]), z[abs(z) > 5], cumsum(z, axis=1), std(z), norm(z), "
        "solve(z[:, :3], w[:3])",
        z=sample((3, 4), element),
        w=sample(4, element, 1),
        ids=np.array([2, 0, 2]),
    )


def test_a_complex_assignment_reads_both_old_parts():
    z = sample(6, "c128")
    body = "z[1:] = z[:-1] * 1j; z[0] *= z[0]; z[2:4] += 1; return z;"
    expected = np.append(z[0] ** 2, z[:-1] * 1j) + [0, 0, 1, 1, 0, 0]
    np.testing.assert_allclose(function(body, {"z": z})(z), expected)


@pytest.mark.parametrize("element", COMPLEX)
@pytest.mark.parametrize("name", ["sqrt", "log", "exp", "sin", "cos", "tanh", "abs"])
def test_complex_functions_on_cuts_and_near_overflow(name, element):
    limits = np.finfo(NUMPY[element])
    sizes = [0.0, limits.tiny, 1e-9, 0.5, 1.0, 3.0, 50.0]
    sizes += [limits.max / 2] if name in ("sqrt", "log", "abs") else []
    parts = [*sizes, *(-size for size in sizes)]
    z = np.array([complex(*pair) for pair in itertools.product(parts, parts)])
    z = z.astype(NUMPY[element])
    with np.errstate(all="ignore"):
        expected = NUMPY[name](z)
    for found in in_each_mode(f"{name}(z)", z=z):
        np.testing.assert_allclose(found, expected, 8 * limits.eps, limits.tiny)
        assert (np.signbit(found.imag) == np.signbit(expected.imag)).all()


def test_complex_division_squares_nothing():
    z = np.array([1e308 + 1e308j, 1e-300 + 2e-300j, 3 - 1e200j])
    np.testing.assert_allclose(in_toy("z / conj(conj(z))", z=z), 1, 1e-15)


def test_python_complex_numbers_take_the_annotated_type():
    f = toyc.compile("def f(x, c: dtype(x)) { return x * c; }").f
    found = f(np.ones(2, np.complex64), 2j)
    np.testing.assert_array_equal(found, np.complex64([2j, 2j]), strict=True)
    assert pickle.loads(pickle.dumps(f))(1 + 1j, 3) == 3 + 3j


@pytest.mark.parametrize("element", EXTENDED)
def test_any_layout_goes_in_and_out(element):
    x = np.asfortranarray(sample((4, 6), element))[:, ::2]
    f = toyc.compile(f"def f(x: {element}<4, 3>) {{ return x, x[0, 1]; }}").f
    swapped = x.astype(x.dtype.newbyteorder())
    for given in (x, swapped):
        whole, one = f(given)
        np.testing.assert_array_equal(whole, x, strict=True)
        assert (one, one.dtype) == (x[0, 1], x.dtype)
    out = (np.zeros(x.shape, x.dtype), np.zeros((), x.dtype))
    f(x, out=out)
    np.testing.assert_array_equal(out[0], x)


@pytest.mark.parametrize("expression", ["z < z", "max(z)", "f64(z)", "z % 2", "sort(z)"])
def test_complex_numbers_have_no_order(expression):
    with pytest.raises(toyc.Error, match="c128|complex"):
        in_toy(expression, z=sample(3, "c128"))


@pytest.mark.parametrize("element", ["i16", "i32", "i64", "u32", "u64"])
def test_powers_wrap_for_any_exponent(element):
    limits, generator = np.iinfo(NUMPY[element]), np.random.default_rng(0)
    base = generator.integers(limits.min, limits.max, 500, NUMPY[element])
    exponent = generator.integers(0, limits.max, 500, NUMPY[element])
    exponent >>= generator.integers(0, limits.bits, 500, NUMPY[element])
    agrees("base ** exponent", base=base, exponent=exponent)


@pytest.mark.parametrize(
    "body, message",
    [
        ("return arange(3)[n];", "out of range"),
        ("for i in 0:n { print(i); }", "cannot be a u64"),
        ("return arange(n, n);", "cannot be a u64"),
        ("return sum[i in 0:n](i);", "cannot be a u64"),
        ("return roll(arange(7), n);", "fit in i64"),
    ],
)
def test_a_large_u64_is_never_taken_for_a_negative_number(body, message):
    n = np.uint64(2**64 - 1)
    with pytest.raises(toyc.Error, match=message):
        function(body, {"n": n})(n)


@pytest.mark.parametrize("element", ["i64", "u64"])
def test_a_search_for_a_literal_is_exact(element):
    a = np.array([2**53, 2**53 + 1], NUMPY[element])
    assert in_toy("searchsorted(a, 2 ** 53 + 1), a[u64(1)]", a=a) == (1, a[1])


def test_a_first_power_keeps_an_infinity():
    assert in_toy("z ** 1", z=np.complex128(complex(1, np.inf))) == complex(1, np.inf)


@pytest.mark.parametrize("element", [np.int64, np.uint64])
def test_a_long_integer_is_rounded_once_to_bf16(element):
    just_over_a_tie = element(0x20200000000001)
    assert in_toy("f64(bf16(x))", x=just_over_a_tie) == 0x20400000000000
