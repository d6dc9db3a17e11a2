"""Derives the constants of toyc's inline math functions. Needs mpmath.

    python tools/fit_polynomials.py | rustfmt > src/lower/expand/math/constants.rs

Each fit's worst error goes to stderr, in units of half an ulp of 1.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from mpmath import mp, mpf

mp.prec = 400
SINGLE_BITS, DOUBLE_BITS = 24, 53
ROUNDS = 40
SAMPLES_PER_TERM = 12
ERF_LIMITS = {SINGLE_BITS: 3.92, DOUBLE_BITS: 6.0}


@dataclass(frozen=True)
class Problem:
    """A function to approximate, and how much an error in it changes the final result."""

    low: mpf
    high: mpf
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def least_squares(columns: list[list[mpf]], wanted: list[mpf], bits: int) -> list[mpf]:
    """Rounds one unknown at a time, so that the later ones make up for the earlier."""
    gram = mp.matrix([[mp.fdot(a, b) for b in columns] for a in columns])
    right = mp.matrix([mp.fdot(column, wanted) for column in columns])
    if bits == mp.prec:
        return list(mp.lu_solve(gram, right))
    solution = []
    for first in range(len(columns)):
        value = rounded(mp.lu_solve(gram[first:, first:], right[first:, :])[0], bits)
        right -= gram[:, first] * value
        solution.append(value)
    return solution


def minimax(problem: Problem, bits: int, terms: int, divisor_terms: int) -> list[mpf]:
    """The coefficients of P, then of Q, that bring P(x) / (1 + x Q(x)) nearest to the target.

    This is Lawson's method: least squares, with ever more emphasis where the error is greatest.
    Multiplying through by the divisor makes each round linear.
    """
    count = SAMPLES_PER_TERM * (terms + divisor_terms)
    angles = [mp.pi * (index + 0.5) / (2 * count) for index in range(count)]
    points = [problem.low + (problem.high - problem.low) * mp.sin(angle) ** 2 for angle in angles]
    targets = [problem.target(x) for x in points]
    weights = [problem.weight(x) for x in points]
    columns = [[x**power for x in points] for power in range(terms)]
    columns += [[-y * x ** (power + 1) for x, y in zip(points, targets)] for power in range(divisor_terms)]

    def solve(scales: list[mpf], precision: int) -> list[mpf]:
        scaled = [[value * scale for value, scale in zip(row, scales)] for row in [*columns, targets]]
        return least_squares(scaled[:-1], scaled[-1], precision)

    def divisor(solution: list[mpf], x: mpf) -> mpf:
        return 1 + x * mp.polyval(solution[terms:], x, asc=True)

    def errors(solution: list[mpf]) -> list[mpf]:
        values = [mp.polyval(solution[:terms], x, asc=True) / divisor(solution, x) for x in points]
        return [abs(weight * (value - y)) for weight, value, y in zip(weights, values, targets)]

    emphasis = [mpf(1)] * count
    scales = [weight * y for weight, y in zip(weights, targets)] if divisor_terms else weights
    tried = []
    for _ in range(ROUNDS):
        solution = solve(scales, mp.prec)
        misses = errors(solution)
        tried.append((max(misses), scales))
        emphasis = [old * mp.sqrt(miss / max(misses)) for old, miss in zip(emphasis, misses)]
        scales = [mp.sqrt(e) * w / divisor(solution, x) for e, w, x in zip(emphasis, weights, points)]
    solution = solve(min(tried)[1], bits)
    print(f"{float(max(errors(solution)) * 2**bits):.3g}", file=sys.stderr)
    return solution


def odd_series(function: Callable[[mpf], mpf], known: list[mpf], limit: mpf) -> Problem:
    """What is left of an odd function after its first terms, as a function of the square."""

    def target(square: mpf) -> mpf:
        rest = function(mp.sqrt(square)) / mp.sqrt(square) - mp.polyval(known, square, asc=True)
        return rest / square ** len(known)

    return Problem(0, limit**2, target, lambda z: z ** len(known) * mp.sqrt(z) / function(mp.sqrt(z)))


def erf_problem(bits: int) -> Problem:
    """R such that erf(x) = 1 - (R / (x + R))**2."""

    def target(x: mpf) -> mpf:
        return x / (1 / mp.sqrt(mp.erfc(x)) - 1)

    def weight(x: mpf) -> mpf:
        # The floor holds the far end close enough to round to exactly 1.
        return 2 * mp.sqrt(mp.erfc(x) + 2.0**-bits) * x / (x + target(x)) ** 2 / mp.erf(x)

    return Problem(0, mpf(ERF_LIMITS[bits]), target, weight)


# Each range has a margin, as the multiple that a reduction takes away is found with rounding.
EXP = Problem(-0.3467, 0.3467, lambda r: mp.expm1(r) / r, lambda r: r / mp.exp(r))
TANH = Problem(0, 0.1734**2, lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z)) - 1) / (2 * z), lambda z: 2 * z)
LOG = odd_series(lambda s: 2 * mp.atanh(s), [mpf(2)], mpf(0.1716))
LOG_TAIL = odd_series(lambda s: 2 * mp.atanh(s), [mpf(2), mpf(2) / 3], mpf(0.1716))
# Lifted by an ulp at its peak, so that sin(pi / 2) and cos(0) do not round to just under 1.
SIN = odd_series(lambda r: mp.sin(r) * (1 + (2 * r / mp.pi) ** 8 / 2**DOUBLE_BITS), [mpf(1)], mpf(1.58))
ATAN = odd_series(mp.atan, [mpf(1)], mpf(1))


def split(value: mpf, widths: list[int]) -> list[mpf]:
    """Numbers of so many bits each that add up to the value."""
    parts: list[mpf] = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def rust_list(values: list[mpf]) -> str:
    return "[" + ", ".join(repr(float(value)) for value in values) + "]"


def fit(name: str, problem: Problem, bits: int, terms: int, divisor_terms: int = 0) -> list[mpf]:
    print(f"{name}, {bits} bits: ", end="", file=sys.stderr)
    return minimax(problem, bits, terms, divisor_terms)


def print_format(name: str, bits: int, terms: dict[str, int], erf_terms: tuple[int, int]) -> None:
    problems = {"exp": EXP, "tanh": TANH, "log": LOG, "sin": SIN, "atan": ATAN}
    erf = fit("erf", erf_problem(bits), bits, *erf_terms)
    print(f"\npub const {name}: Format = Format {{")
    print(f"fraction_bits: {bits - 1},")
    print(f"bias: {127 if bits == SINGLE_BITS else 1023},")
    print(f"ln_2: {rust_list(split(mp.ln2, [16 if bits == SINGLE_BITS else 42, bits]))},")
    print(f"pi_tail: {rust_list(split(mp.pi, [bits] * 3)[1:])},")
    for field, count in terms.items():
        print(f"{field}: &{rust_list(fit(field, problems[field], bits, count))},")
    print(f"erf_limit: {ERF_LIMITS[bits]},")
    print(f"erf_d: &{rust_list(erf[: erf_terms[0]])},")
    print(f"erf_n: &{rust_list(erf[erf_terms[0] :])},")
    print("};")


def print_polynomial(name: str, comment: str, problem: Problem, terms: int) -> None:
    print(f"\n/// {comment}")
    print(f"pub const {name}: &[f64] = &{rust_list(fit(name, problem, DOUBLE_BITS, terms))};")


def main() -> None:
    print("//! Written by `tools/fit_polynomials.py`. Change that, and run it again.\n\nuse super::Format;")
    print_format("SINGLE", SINGLE_BITS, {"exp": 5, "tanh": 2, "log": 3, "sin": 4, "atan": 8}, (4, 6))
    print_format("DOUBLE", DOUBLE_BITS, {"exp": 11, "tanh": 5, "log": 6, "sin": 8, "atan": 19}, (11, 13))
    print_polynomial("SHORT_EXP", "As `DOUBLE.exp`, for a result that is rounded to `f32`.", EXP, 6)
    print_polynomial("SHORT_LOG", "As `DOUBLE.log`, for a result that is rounded to `f32`.", LOG, 4)
    print_polynomial("LOG_TAIL", "`2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²)`, to more than 64 bits.", LOG_TAIL, 7)
    print(f"\npub const TWO_THIRDS: [f64; 2] = {rust_list(split(mpf(2) / 3, [DOUBLE_BITS] * 2))};")


if __name__ == "__main__":
    main()
