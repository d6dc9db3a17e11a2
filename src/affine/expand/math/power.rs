//! Float `**`: a few products for a small constant exponent, and otherwise `exp(y log|x|)`.
//!
//! `exp` turns its argument's absolute error into a relative one, so `y log|x|` needs about ten
//! more bits than the result. An `f32` gets them from `f64`, and an `f64` from a pair.

use super::Term;
use super::constants::{DOUBLE, LOG_TAIL, SHORT_EXP, SHORT_LOG, TWO_THIRDS};
use super::exponential::Reduced;
use super::logarithm::Split;
use crate::model::Element::{F32, F64};
use crate::model::Elementwise::*;

/// The first roundings of a product may each cost it 1 ulp, and the last costs half.
const MOST_ROUNDINGS: f64 = 4.0;

/// `None` if the machine lacks the exact products that `f64` needs.
pub fn power<'p>(x: Term<'p>, y: Term<'p>) -> Option<Term<'p>> {
    if let Some(product) = y.plan.as_float(y.expr).and_then(|exponent| by_products(x, exponent)) {
        return Some(product);
    }
    let size = if x.is_single() {
        single_power(x.abs(), y)
    } else if x.plan.machine.has_fma {
        double_power(x.abs(), y)
    } else {
        return None;
    };
    let is_usual = x.is(Gt, 0.0) & x.is(Lt, f64::INFINITY) & y.abs().is(Lt, f64::INFINITY);
    Some(size.unless_rarely(is_usual.map(Invert), unusual_power(x, y, size)))
}

/// For small multiples of a half. Each step moves the same way, so none overflows too early.
fn by_products(x: Term, exponent: f64) -> Option<Term> {
    let (steps, fraction) = (exponent.abs().trunc(), exponent.abs().fract());
    let (base, first, first_roundings) = if fraction == 0.0 {
        (x, x.constant(1.0), -1.0)
    } else if fraction == 0.5 {
        // Unlike a square root, a power of -0 or of -∞ is positive.
        (x.abs(), x.map(Sqrt).abs().unless(x.is(Eq, f64::NEG_INFINITY), f64::INFINITY), 1.0)
    } else {
        return None;
    };
    let is_inverse = exponent < 0.0;
    (first_roundings + steps + f64::from(is_inverse) <= MOST_ROUNDINGS).then(|| {
        let first = if is_inverse && fraction != 0.0 { x.constant(1.0) / first } else { first };
        (0..steps as usize).fold(first, |power, _| if is_inverse { power / base } else { power * base })
    })
}

fn single_power<'p>(size: Term<'p>, y: Term<'p>) -> Term<'p> {
    Reduced::new(y.cast(F64) * Split::of_normal(size.cast(F64)).log(SHORT_LOG)).exp(SHORT_EXP).cast(F32)
}

fn double_power<'p>(size: Term<'p>, y: Term<'p>) -> Term<'p> {
    /// Beyond this the result is 0 or infinity, and the low part may be huge.
    const LIMIT: f64 = 750.0;
    let (log, log_low) = log_as_pair(size);
    let product = y.mul_add(log, y * log_low);
    let product_low = y.mul_add(log_low, y.mul_add(log, -product));
    let mut reduced = Reduced::new(product);
    reduced.r = reduced.r + product_low.unless(product.abs().is(Gt, LIMIT), 0.0);
    reduced.exp(DOUBLE.exp)
}

/// Two floats whose sum is `log(x)` to about 64 bits. Each `_low` is what a rounding left out.
fn log_as_pair(x: Term) -> (Term, Term) {
    let split = Split::of_finite(x);
    let (k, f, s) = (split.k, split.f, split.s());
    let (twice, square) = (s + s, s * s);
    let cube = square * s;
    let cube_low = s.mul_add(s, -square).mul_add(s, square.mul_add(s, -cube));
    let series = cube.mul_add(TWO_THIRDS[0], twice);
    let series_low = cube_low.mul_add(TWO_THIRDS[0], cube.mul_add(TWO_THIRDS[0], twice - series));
    // The error of `s`, times the slope of `2 atanh` there.
    let quotient_low = (-s).mul_add(f, f - twice) / (s + 1.0);
    let sum = k.mul_add(DOUBLE.ln_2[0], series);
    let sum_low = k.mul_add(DOUBLE.ln_2[1], k.mul_add(DOUBLE.ln_2[0], -sum) + series);
    let tail = square.mul_add(square.polynomial(LOG_TAIL), TWO_THIRDS[1]);
    (sum, cube.mul_add(tail, series_low + quotient_low + sum_low))
}

/// IEEE 754's cases, given `|x| ** y` for finite operands and a base that is not zero.
fn unusual_power<'p>(x: Term<'p>, y: Term<'p>, size: Term<'p>) -> Term<'p> {
    let is_infinite = |value: Term<'p>| value.abs().is(Eq, f64::INFINITY);
    let is_extreme_base = x.is(Eq, 0.0) | is_infinite(x);
    let limit = x.constant(f64::INFINITY).unless(x.abs().is(Gt, 1.0) ^ y.is(Gt, 0.0), 0.0);
    let size = size.unless(is_extreme_base | is_infinite(y), limit).unless(x.abs().is(Eq, 1.0), 1.0);

    let is_fraction = |value: Term<'p>| value.map(Floor).is(Lt, value);
    let is_odd = is_fraction(y * 0.5) & y.map(Floor).is(Eq, y);
    let has_no_root = x.is(Lt, 0.0) & x.is(Gt, f64::NEG_INFINITY) & is_fraction(y);
    let signed = size.unless(is_odd, size.with_sign_of(x));
    signed
        .unless(has_no_root | x.map(IsNan) | y.map(IsNan), f64::NAN)
        .unless(y.is(Eq, 0.0) | x.is(Eq, 1.0), 1.0)
}
