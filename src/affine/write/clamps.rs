//! Writes the `minimum` that shortens a last tile as a division, which an affine map can hold.
//!
//! ```text
//! minimum(64, 1000 - 64 * i), for i in 0:16      =>      64 - 24 * (i // 15)
//! ```

use crate::loops::{Expr, Interval, Map, Plan, gcd};
use crate::model::Element;
use crate::model::Elementwise::{Maximum, Minimum};

/// An equal expression with as few minima and maxima as can be. `done` remembers earlier work.
pub fn without_clamps(plan: &Plan, expr: Expr, done: &mut Map<Expr, Expr>) -> Expr {
    if plan.has_loads(expr) || plan.may_fail(expr) || plan.has_reduction(expr) {
        return expr;
    }
    plan.transform(expr, done, &mut |part| as_division(plan, part).unwrap_or(part))
}

fn as_division(plan: &Plan, expr: Expr) -> Option<Expr> {
    let (sign, sides) = [(-1, Minimum), (1, Maximum)]
        .into_iter()
        .find_map(|(sign, op)| Some((sign, plan.operands_of(expr, op)?)))?;
    let is_exact = plan.element(expr) == Element::I64 && sides.iter().all(|&side| plan.never_wraps(side));
    let from = |usual: Expr, rare: Expr| {
        let excess = rare_excess(plan, plan.combination([(rare, sign), (usual, -sign)], 0))?;
        Some(plan.advance(usual, excess, sign))
    };
    is_exact.then(|| from(sides[0], sides[1]).or_else(|| from(sides[1], sides[0])))?
}

/// `maximum(difference, 0)`, if only the greatest of the difference's values is above 0.
fn rare_excess(plan: &Plan, difference: Expr) -> Option<Expr> {
    let (linear, Interval { low, high }) = (plan.linear(difference), plan.interval(difference));
    let spacing = linear.terms.iter().fold(0, |spacing, term| gcd(spacing, term.1));
    let span = high.checked_sub(low).filter(|&span| span > 0 && (1..=spacing).contains(&high))?;
    // The bounds of a range need not be values that the difference has.
    [low, high]
        .iter()
        .all(|end| end.checked_sub(linear.constant).is_some_and(|it| it % spacing == 0))
        .then_some(())?;
    let steps = plan.divide(plan.offset(difference, low.checked_neg()?), spacing);
    Some(plan.scale(plan.divide(steps, span / spacing), high))
}
