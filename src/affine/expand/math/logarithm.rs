//! `log` and `log1p`: `log(2ᵏ (1 + f)) = k ln 2 + 2 atanh(s)`, where `s = f / (2 + f)`.

use super::Term;
use crate::model::Elementwise::*;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

/// `x = 2ᵏ (1 + f)`, with `k` whole and `1 + f` between `√½` and `√2`.
pub struct Split<'p> {
    pub k: Term<'p>,
    pub f: Term<'p>,
}

/// The bits of `x`, raised so that the exponent steps up at `√2` instead of at 2.
fn centred(x: Term) -> Term {
    x.bits() + (x.bits_of(1.0) - x.bits_of(FRAC_1_SQRT_2))
}

impl<'p> Split<'p> {
    /// For a positive, normal `x`.
    pub fn of_normal(x: Term<'p>) -> Self {
        let format = x.format();
        let biased = (centred(x) >> format.fraction_bits | x.bits_of(format.rounder())).float();
        let fraction = centred(x) & ((1i64 << format.fraction_bits) - 1);
        Self {
            k: biased - (format.rounder() + format.bias as f64),
            f: (fraction + x.bits_of(FRAC_1_SQRT_2)).float() - 1.0,
        }
    }

    /// For a positive, finite `x`.
    pub fn of_finite(x: Term<'p>) -> Self {
        let format = x.format();
        let is_subnormal = x.is(Lt, 2f64.powi(1 - format.bias as i32));
        let factor = x.constant(1.0).unless(is_subnormal, (1i64 << format.fraction_bits) as f64);
        let Self { k, f } = Self::of_normal(x * factor);
        Self { k: k - x.constant(0.0).unless(is_subnormal, format.fraction_bits as f64), f }
    }

    pub fn s(&self) -> Term<'p> {
        self.f / (self.f + 2.0)
    }

    pub fn log(&self, coefficients: &[f64]) -> Term<'p> {
        let s = self.s();
        let square = s * s;
        // `2s` is `f - s f`, and this way the rounding of `s` touches only the smaller term.
        let correction = (-square).mul_add(square.polynomial(coefficients), self.f);
        self.k.mul_add(LN_2, (-s).mul_add(correction, self.f))
    }
}

/// Whether `x` is anything but positive, normal and finite. The sum wraps for infinity and NaN.
fn is_unusual(x: Term) -> Term {
    let least_normal = 1i64 << x.format().fraction_bits;
    (x.bits() + least_normal).is(Lt, 2 * least_normal)
}

fn log_of_anything(x: Term) -> Term {
    let finite = Split::of_finite(x).log(x.format().log);
    let positive = x.unless(x.is(Lt, f64::INFINITY), finite);
    positive.unless(x.is(Eq, 0.0), f64::NEG_INFINITY).unless(x.is(Lt, 0.0), f64::NAN)
}

pub fn log(x: Term) -> Term {
    Split::of_normal(x).log(x.format().log).unless_rarely(is_unusual(x), log_of_anything(x))
}

/// `k` comes from `1 + x`, but `f` from `x` itself, whose low bits that sum has lost.
pub fn log1p(x: Term) -> Term {
    let (format, sum) = (x.format(), x + 1.0);
    let exponent = centred(sum) & (-1i64 << format.fraction_bits);
    let scale = (-exponent + 2 * x.bits_of(1.0)).float();
    let split = Split { k: Split::of_normal(sum).k, f: x.mul_add(scale, scale - 1.0) };
    let usual = split.log(format.log).with_sign_of(x);
    // Past a quarter of the greatest float, the scale `2⁻ᵏ` may not be normal.
    usual.unless_rarely(is_unusual(sum * 4.0), log_of_anything(sum))
}
