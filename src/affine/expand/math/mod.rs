//! The transcendental functions as inline formulas, each within 4 ulp.
//!
//! A lane's result depends on that lane alone, so it is the same at every vector width.

mod constants;
mod erf;
mod exponential;
mod logarithm;
mod power;
mod term;
mod trigonometry;

use crate::loops::{Expr, Plan};
use crate::model::Elementwise::{self, *};
use term::Term;

/// A float type's layout and constants. A polynomial `P` is listed from its constant term up.
pub struct Format {
    fraction_bits: i64,
    bias: i64,
    /// Two parts. The first is short, so that its product with any exponent is exact.
    ln_2: [f64; 2],
    /// What rounding takes from π, in two parts.
    pi_tail: [f64; 2],
    /// `exp(r) = 1 + r P(r)` for `|r| ≤ ln 2 / 2`.
    exp: &'static [f64],
    /// `r coth(r) = 1 + 2r² P(r²)` for `|r| ≤ ln 2 / 4`.
    tanh: &'static [f64],
    /// `2 atanh(s) = 2s + s³ P(s²)` for `|s| ≤ 3 - 2√2`.
    log: &'static [f64],
    /// `sin(r) = r + r³ P(r²)` for `|r| ≤ π / 2`.
    sin: &'static [f64],
    /// `atan(r) = r + r³ P(r²)` for `|r| ≤ 1`.
    atan: &'static [f64],
    /// From here on `erf` rounds to 1.
    erf_limit: f64,
    /// `erfc(x) = (D / (N + D))²`, where `D = P(x)` with these coefficients…
    erf_d: &'static [f64],
    /// …and `N = x + x² P(x)` with these.
    erf_n: &'static [f64],
}

impl Format {
    /// Adding this to a small float rounds it to an integer, which is then in the sum's low bits.
    fn rounder(&self) -> f64 {
        (3i64 << (self.fraction_bits - 1)) as f64
    }
}

/// The function as a formula, or `None` if this machine is better served by the C library.
pub fn inline(plan: &Plan, op: Elementwise, operands: &[Expr]) -> Option<Expr> {
    let operand = |position: usize| Term::new(plan, operands[position]);
    let x = operand(0);
    let result = match op {
        Exp => exponential::exp(x),
        Tanh => exponential::tanh(x),
        Log => logarithm::log(x),
        Log1p => logarithm::log1p(x),
        Erf => erf::erf(x),
        // Their argument reduction needs exact products.
        Sin | Cos if !plan.machine.has_fma => return None,
        Sin => trigonometry::sin(x),
        Cos => trigonometry::cos(x),
        Atan2 => trigonometry::atan2(x, operand(1)),
        Pow => power::power(x, operand(1))?,
        _ => unreachable!("{op:?} is not transcendental"),
    };
    Some(result.expr)
}
