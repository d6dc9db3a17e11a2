"""Derivatives against JAX's and against finite differences, and at the points where tools go wrong."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from toy_and_numpy import in_each_mode, in_toy, sample

import toyc

jax.config.update("jax_enable_x64", True)
JAX = vars(jnp) | vars(jnp.linalg) | vars(jnp.fft)
JAX |= {"erf": jax.scipy.special.erf, "variance": jnp.var, "outer": jnp.outer, "trace": jnp.trace}


def close(found, expected, error=1e-9):
    np.testing.assert_allclose(found, expected, error, error)


def run(source, *arguments, level=3):
    return toyc.compile(source, level=level).main(*arguments)


def both_modes(expression, x):
    """The Jacobian of an expression in `x`, from the forward mode and from the reverse one."""
    source = f"""
    def f(x) {{ return {expression}; }}
    def main(x) {{
      var y = f(x);
      var m, n = len(reshape(y, [-1])), len(reshape(x, [-1]));
      var forward, reverse = zeros([i64(m), i64(n)]), zeros([i64(m), i64(n)]);
      for j in 0:i64(n) {{
        var value, tangent = jvp(f, x, reshape(f64(arange(i64(n)) == j), shape(x)));
        forward[:, j] = reshape(tangent, [-1]);
      }}
      for i in 0:i64(m) {{
        var value, adjoint = vjp(f, x, reshape(f64(arange(i64(m)) == i), shape(y)));
        reverse[i] = reshape(adjoint, [-1]);
      }}
      return y, forward, reverse;
    }}"""
    return toyc.compile(source).main.interpret(x)


SQUARE = sample((3, 3)) / 5
POINTS = np.array([0.0, 0.3, -0.6])


@pytest.mark.parametrize(
    ("expression", "x"),
    [
        (f"{name}(x)", POINTS)
        for name in ["sin", "cos", "tan", "tanh", "erf", "exp", "expm1", "log1p", "sinh", "cosh", "asinh", "atanh", "asin", "acos", "atan", "cumsum", "cumprod", "sort"]
    ]
    + [(f"{name}(x + 2)", POINTS) for name in ["log", "log2", "log10", "sqrt", "acosh", "prod", "median", "std", "variance", "norm"]]
    + [
        ("hypot(x, x[::-1] + 1) + logaddexp(x, 0) + atan2(x, 2) + (x + 2) ** x + x ** 3", POINTS),
        ("maximum(x, 0) + minimum(x, x[0]) + clip(x, 0, 0.3) + (x + 2) % 0.7", POINTS),
        ("max(x) + min(x) * prod(x)", np.array([1.0, 0.0, 1.0, 0.0])),
        ("prod(x, axis=1)", np.array([[2.0, 0.0, 3.0], [0.0, 0.0, 1.0]])),
        ("interp(x + 0.1, x[0] + arange(3), x[::-1] * 0 + x[1]) + quantile(x, 0.5)", POINTS),
        ("abs(fft(x + 1)) + imag(ifft(x * 1j + x[::-1])) + irfft(rfft(x) ** 2, 3)", POINTS),
        ("real(exp(x * 1j) * sqrt(x + 1j) / log(2 + x * 1j) + tanh(x * 1j) * cos(1 + x * 1j))", POINTS),
        ("imag(sin(x * 1j) + (1 + x * 1j) ** (x + 1j) + log1p(x * 1j))", POINTS),
        ("inv(x) + solve(x, x[0]) * det(x)", SQUARE),
        ("abs(solve(x + 1j, x[0]) * det(x + 1j))", SQUARE),
        ("cholesky(x @ transpose(x))", SQUARE),
        ("abs(cholesky((x + 1j) @ conj(transpose(x + 1j))))", SQUARE),
        ("norm(x, 2) + trace(x) + diag(x) @ tril(x)", SQUARE),
    ],
)
def test_agrees_with_jax(expression, x):
    y, forward, reverse = both_modes(expression, x)
    expected = jax.jacfwd(lambda x: eval(expression, JAX | {"x": x}))(x)
    close(forward, expected.reshape(np.size(y), -1))
    close(reverse, forward)


@pytest.mark.parametrize("imaginary", ["", " + 1j * x ** 2"])
@pytest.mark.parametrize(
    ("call", "results", "shape"),
    [
        ("eigh", "w, v", (3, 3)),
        ("qr", "w, v", (3, 2)),
        ("qr", "w, v", (2, 3)),
        ("svd", "w, s, v", (3, 2)),
        ("svd", "w, s, v", (2, 3)),
    ],
)
def test_factorisations_agree_with_differences(call, results, shape, imaginary):
    # Each singular pair may turn by any phase, which its product does not show.
    turned = "real(w * s ** 2 @ v)" if call == "svd" else "real(w)" if call == "qr" else "w"
    main = toyc.compile(f"""
    def f(x) {{
      var {results} = {call}(x{imaginary});
      return sum(cumsum(cumsum(abs(v) ** 2))) + sum(cumsum({turned}) ** 2);
    }}
    def main(x, d) {{
      var value, tangent = jvp(f, x, d);
      return tangent, sum(grad(f)(x) * d), (f(x + 1e-6 * d) - f(x - 1e-6 * d)) / 2e-6;
    }}""").main
    forward, reverse, difference = main.interpret(sample(shape) / 5, sample(shape, seed=1) / 5)
    close(forward, reverse)
    close(forward, difference, 1e-6)


@pytest.mark.parametrize(
    ("expression", "x", "expected"),
    [
        ("sum(where(x > 0, sqrt(x), 0))", [4, 0, -1], [0.25, 0, 0]),
        ("sum(where(x > 0, log(x) * x[0], 1 / (x - 1)))", [1, 0, -1], [1, -1, -0.25]),
        ("(|y| if x[0] > 0 { y } else { x[1] })(log(x[0]))", [0, 2], [0, 1]),
        ("sum(log(x)[x > 0])", [2, 0, -1], [0.5, 0, 0]),
        ("sum(where([true, false], [[1, 2], [nan, inf]] @ x, 0))", [1, 1], [1, 2]),
        ("sum(where([[true], [false]], [[1, 2], [nan, 1]] @ reshape(x, [2, 1]), 0))", [1, 1], [1, 2]),
        ("([[1, 2], [nan, inf]] @ x)[0] + max(x @ [[1, -inf], [1, 1]])", [1, 1], [2, 3]),
        ("sum(where(x > 0, log2(x), 0)) + asin(x[1] + 1)", [1, 0], [1 / np.log(2), np.inf]),
        ("sum[i in 0:2](sum[k in 0:i](x[k] * max[j in 0:i](x[j])))", [3, 4], [6, 0]),
        ("sqrt(x[0]) + abs(x[1])", [0, 0], [np.inf, 0]),
        ("norm(x) + norm(x, 3) + hypot(x[0], x[1]) + std(x) + abs(x[0] + 1j * x[1])", [0, 0], [0, 0]),
        ("max[i, j](x[i] * f64(j <= i) + 0 * x[j])", [3, 3], [1 / 3, 2 / 3]),
        ("x[0] ** 0 + 0 ** x[1] + x[0] ** x[1]", [0, 2], [0, 0]),
        ("sum(x * stop_gradient(x)) + f64(argmax(x)) + sum(floor(x))", [1, 2], [1, 2]),
        ("sum[i in 0:2](sum[k in 0:i](x[i - 1] * x[k]))", [3, 4], [6, 0]),
        ("sum(lstsq(eye(2) * x, ones([2])))", [2, 2], [-0.25, -0.25]),
        ("(|w, v| sum(w))(x, 0) + norm(eye(2) * x, \"nuc\")", [1, 1], [2, 2]),
    ],
)
def test_hard_points(expression, x, expected):
    x = np.array(x, float)
    for found in in_each_mode(f"grad(|x| {expression})(x)", x=x):
        close(found, expected)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("var a = zeros([2]); a[[0, 1, 0]] = x; return a[0] + 2 * a[1];", [0, 2, 1]),
        ("var a = ones([2]); a[[0, 1, 0]] *= x; return a[0] + a[1];", [3, 1, 1]),
        ("x[1] = x[0] * x[1]; x[0] = 7; x[1:] = x[:-1]; return sum(x ** 2);", [8, 4, 0]),
        ("var y = x[0]; for i in 3:i64(x[0]) { y = log(y - 1); } return y;", [1, 0, 0]),
        ("var y = x[1]; while y > 5 { y = y / 0; } return y;", [0, 1, 0]),
        ("for i in 0:10 ** 15 { x *= 2; if x[0] > 5 { break; } } return x[2];", [0, 0, 8]),
        ("var a: f64<?> = x; while len(a) > 1 { a = a[1:] * a[:-1]; } return a[0];", [12, 12, 4]),
        ("x[x > 1] = 2 * x[x < 3]; return x @ x;", [10, 16, 0]),
    ],
)
@pytest.mark.parametrize("level", [0, 3])
def test_updates_and_loops(body, expected, level):
    source = f"def f(x) {{ {body} }} def main(x) {{ return grad(f)(x); }}"
    close(run(source, np.array([1.0, 2, 3]), level=level), expected)


def test_nested_derivatives_keep_their_variables_apart():
    assert in_toy("grad(|x| x * grad(|y| x + y)(1))(1)") == 1
    assert in_toy("grad(|x| x * grad(|y| x * y)(2))(1)") == 2
    close(in_toy("grad(grad(grad(grad(|x| sin(x) ** 2))))(0)"), -8)
    close(in_toy("hessian(|x| logaddexp(x, 0))(-1000)"), 0)
    close(in_toy("hessian(prod)(x)", x=np.array([0.0, 0, 3])), [[0, 3, 0], [3, 0, 0], [0, 0, 0]])


def test_jacobians_and_hessians_have_the_axes_of_jax():
    x = sample((2, 3)) / 5
    for expression in ["sum(x ** 3, axis=0)", "outer(x, sin(x))", "sum(exp(x) * x[0])"]:
        function = eval(f"lambda x: {expression}", JAX)
        for first, second in in_each_mode(f"jacobian(|x| {expression})(x), hessian(|x| {expression})(x)", x=x):
            close(first, jax.jacobian(function)(x))
            close(second, jax.hessian(function)(x))


def test_structs_operators_and_other_arguments():
    source = """
    struct Dual { var a; var b: f32<2>; var count: i64; }
    def operator *(p: Dual, q: Dual) -> Dual { return {p.a * q.a, p.b * q.b, p.count + q.count}; }
    def f(p: Dual, scale, const power = 1) { return scale * (p * p).a ** power + sum((p * p).b) * p.count; }
    def main() { Dual p = {2, [1, 3], 5}; return grad(f)(p, power=2, scale=0.5); }
    """
    gradient = run(source)
    assert (gradient["a"], gradient["count"], gradient["b"].dtype) == (16, 0, np.float32)
    close(gradient["b"], [10, 30])


def test_recursion_to_any_order():
    source = """
    def even(x, n: i64) -> f64 { return if n == 0 { 1 } else { x * odd(x, n - 1) }; }
    def odd(x, n: i64) -> f64 { return if n == 0 { 1 } else { x * even(x, n - 1) }; }
    def main() { return grad(even)(2, 5), hessian(even)(2, 5), grad(grad(grad(even)))(2, 5); }
    """
    assert run(source) == (80, 160, 240)


@pytest.mark.parametrize("rule", ["jvp", "vjp"])
def test_a_function_supplies_its_own_derivative(rule):
    source = f"""
    extern def cbrt(x: f64) -> f64;
    def root(x, const scale = 2) {{ return scale * cbrt(x); }}
    def {rule} root(x, const scale, y, d) {{ return d * y / (3 * x); }}
    def main() {{ var y, slope = jvp(root, 8, 1); return slope, grad(root)(8), hessian(root)(8); }}
    """
    close(run(source), [1 / 6, 1 / 6, -1 / 72])


@pytest.mark.parametrize("call", ["grad(f)(2)", "hessian(f)(2)", "grad(grad(f))(2)", "jacobian(|x| [f(x), x])(2)"])
def test_prints_run_once(call, capfd):
    source = f"""
    def note(i) {{ print("n"); return i; }}
    def down(x, n: i64) -> f64 {{ print("d"); return if n == 0 {{ x }} else {{ x * down(x, n - 1) }}; }}
    def f(x) {{ for i in 0:2 {{ print("p"); x = x * x * note(i + 1); }} return down(x, 1); }}
    def main() {{ return {call}; }}
    """
    run(source)
    assert capfd.readouterr().out == "pnpndd"


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("grad(|x| cbrt(x))(1)", "`cbrt` has no derivative"),
        ("grad(|x| f32(bf16(x)))(1)", "16-bit float"),
        ("grad(|x| sum[i in 0:3](x * drand48()))(1)", "a second time"),
        ("grad(sin)([1, 2])", "real scalar, but this gives f64<2>"),
        ("grad(sin)(i32(1))", "must hold f32 or f64"),
        ("grad(|x| x * 1j)(1)", "real scalar"),
        ("grad(3)(1)", "needs a function"),
        ("grad(sin)()", "needs a first argument"),
        ("jvp(sin, [1, 2], [1, 2, 3])", "does not broadcast"),
        ("grad(|x| x + [1, 2] * [1, 2, 3])(1)", "do not broadcast"),
        ("deeper(1, 3)", "run-time recursion"),
        ("grad(wrong)(1)", "needs 3 parameters"),
    ],
)
def test_what_has_no_derivative_is_a_located_error(expression, message):
    source = f"""extern def cbrt(x: f64) -> f64; extern def drand48() -> f64;
    def deeper(x, n: i64) -> f64 {{ return if n == 0 {{ x }} else {{ grad(deeper)(x, n - 1) }}; }}
    def wrong(x) {{ return x; }} def jvp wrong(x, dx) {{ return dx; }}
    def main() {{ return {expression}; }}"""
    with pytest.raises(toyc.Error, match=r"^<source>:[234]:\d+: error: .*" + message):
        run(source)


def test_a_dict_reaches_a_struct_through_a_generic_function():
    source = "struct P { var a; } def f(P p) { return p.a ** 2; } def main(p) { return grad(f)(p); }"
    assert run(source, {"a": 3.0}) == {"a": 6}


def test_scipy_fits_the_pendulum(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "examples")
    from fit_pendulum import PROGRAM, fit

    close(fit(PROGRAM.swing([0.3, 4.0], 1000)), [0.3, 4], 1e-3)


@pytest.mark.parametrize("rule", ["jvp", "vjp"])
def test_a_rule_keeps_zeros_too(rule):
    source = f"""
    def root(x) {{ return sqrt(x); }}
    def {rule} root(x, y, d) {{ return d / (2 * y); }}
    def main() {{ return grad(|x| sum(where(x > 0, root(x), 0)))([4, 0, -1]), jacobian(|x| [root(x), x])([0, 4]); }}
    """
    gradient, jacobian = run(source)
    close(gradient, [0.25, 0, 0])
    close(jacobian[0], [[np.inf, 0], [0, 0.25]])


def test_an_assertion_fails_inside_a_gradient():
    source = 'def f(x) { assert(x > 0, "negative"); return x; } def main(a, b, c, d, e, g, h) { return grad(f)(-a) + 1; }'
    main = toyc.compile(source).main
    for call in [main, main.interpret]:
        with pytest.raises(toyc.Error, match="negative"):
            call(*[1.0] * 7)


def test_a_scatter_with_several_index_tensors_combines():
    source = "def f(m) { m[[0, 1], [0, 0]] += 5; return m; }"
    close(toyc.compile(source).f.interpret(np.ones((2, 2))), [[6, 1], [6, 1]])


def test_a_second_derivative_checks_lengths_inside_index_notation():
    source = """
    def term(a: f64<?N>, b: f64<N>, s) { return s; }
    def f(a: f64<?N>, b: f64<N>, s) { return prod[i in 0:N](sin(term(a, b, s))); }
    def g(a, b, s) { return grad(grad(|s| f(a, b, s)))(s); }
    """
    close(toyc.compile(source).g(np.ones(2), np.ones(2), 0.5), 2 * np.cos(1.0))
