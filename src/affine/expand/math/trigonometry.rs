//! `sin`, `cos` and `atan2`.

use super::Term;
use crate::loops::Op;
use crate::model::Elementwise::{self, *};
use std::f64::consts::{FRAC_1_PI, FRAC_PI_2, FRAC_PI_4, PI};

/// `sin(size - turns π)`, for `turns` that leave an angle within `π / 2` of zero.
fn sin_of_rest<'p>(size: Term<'p>, turns: Term<'p>) -> Term<'p> {
    let format = size.format();
    let r = format.pi_tail.iter().fold(turns.mul_add(-PI, size), |rest, part| turns.mul_add(-part, rest));
    r.odd_polynomial(format.sin).at_least(-1.0).at_most(1.0)
}

/// A sign bit that is set if the integer in this float's low bits is odd.
fn sign_if_odd(rounded: Term) -> Term {
    rounded.bits() << (8 * rounded.element().bytes() as i64 - 1)
}

/// Leaves angles to the C library if three parts of π are too few for them.
fn unless_huge<'p>(usual: Term<'p>, op: Elementwise, x: Term<'p>) -> Term<'p> {
    let limit = if x.is_single() { 1e5 } else { 1e12 };
    usual.unless_rarely(x.abs().is(Gt, limit), x.apply(Op::Library(op), &[]))
}

/// `sin(nπ + r) = (-1)ⁿ sin(r)`
pub fn sin(x: Term) -> Term {
    let (size, rounder) = (x.abs(), x.format().rounder());
    let rounded = size.mul_add(FRAC_1_PI, rounder);
    let sign = sign_if_odd(rounded) ^ x.bits() ^ size.bits();
    unless_huge((sin_of_rest(size, rounded - rounder).bits() ^ sign).float(), Sin, x)
}

/// `cos((n - ½)π + r) = (-1)ⁿ sin(r)`
pub fn cos(x: Term) -> Term {
    let (size, rounder) = (x.abs(), x.format().rounder());
    let rounded = size.mul_add(FRAC_1_PI, 0.5) + rounder;
    let sine = sin_of_rest(size, rounded - rounder - 0.5);
    unless_huge((sine.bits() ^ sign_if_odd(rounded)).float(), Cos, x)
}

/// Finds the angle in the first octant, and reflects it into place.
pub fn atan2<'p>(y: Term<'p>, x: Term<'p>) -> Term<'p> {
    let (height, width) = (y.abs(), x.abs());
    let is_steep = height.is(Gt, width);
    let ratio = height.unless(is_steep, width) / width.unless(is_steep, height);
    // Two zeros or two infinities have no ratio.
    let diagonal = x.constant(FRAC_PI_4).unless(height.is(Eq, 0.0), 0.0);
    let octant = ratio.odd_polynomial(x.format().atan).unless(height.is(Eq, width), diagonal);
    let quadrant = octant.unless(is_steep, x.constant(FRAC_PI_2) - octant);
    quadrant.unless(x.bits().is(Lt, 0), x.constant(PI) - quadrant).with_sign_of(y)
}
