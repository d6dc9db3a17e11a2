//! `exp` and `tanh`. Both take a multiple of ln 2 from the argument, and neither branches.

use super::Term;
use std::f64::consts::{LN_2, LOG2_E};

/// `x = n ln 2 + r`, with `n` whole and `|r| ≤ ln 2 / 2`.
pub struct Reduced<'p> {
    /// Its low bits are `n` plus twice the exponent's bias.
    count: Term<'p>,
    pub r: Term<'p>,
}

impl<'p> Reduced<'p> {
    pub fn new(x: Term<'p>) -> Self {
        let format = x.format();
        // The result is 0 or infinity beyond these. So far down, no product is slowed by a subnormal.
        let x = x.at_least(-1.3 * format.bias as f64).at_most(0.7 * format.bias as f64);
        let rounder = format.rounder() + 2.0 * format.bias as f64;
        let rounded = x.mul_add(LOG2_E, rounder);
        let n = rounded - rounder;
        let r = format.ln_2.iter().fold(x, |rest, part| n.mul_add(-part, rest));
        Self { count: rounded.bits(), r }
    }

    /// `2ⁿ exp(r)`. The power is two factors, so the product overflows and underflows as it should.
    pub fn exp(&self, coefficients: &[f64]) -> Term<'p> {
        let power_of_two = |biased: Term<'p>| (biased << self.r.format().fraction_bits).float();
        let half = self.count >> 1;
        self.r.polynomial(coefficients).mul_add(self.r, 1.0)
            * power_of_two(half)
            * power_of_two(self.count - half)
    }
}

pub fn exp(x: Term) -> Term {
    Reduced::new(x).exp(x.format().exp)
}

/// With `|x| = k ln 2 / 2 + r` and `a = (r coth(r) + r) / 2`, `exp(2r)` is `a / (a - r)`. So with
/// `n = (2ᵏ - 1) a + r`, `tanh|x| = n / (n + 2 (a - r))`, which has one division and no cancellation.
pub fn tanh(x: Term) -> Term {
    /// From here on the result rounds to 1.
    const LIMIT: f64 = 20.0;
    let format = x.format();
    let size = x.abs().at_most(LIMIT);
    let rounder = format.rounder() + format.bias as f64;
    let rounded = size.mul_add(2.0 * LOG2_E, rounder);
    // One part of ln 2 is enough: tanh flattens faster than the error grows.
    let r = (rounded - rounder).mul_add(-LN_2 / 2.0, size);
    let power = (rounded.bits() << format.fraction_bits).float();
    let a = r.mul_add((r * r).polynomial(format.tanh).mul_add(r, 0.5), 0.5);
    let n = (power - 1.0).mul_add(a, r);
    (n / (a - r).mul_add(2.0, n)).with_sign_of(x)
}
