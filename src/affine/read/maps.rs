//! Affine maps and sets as expressions.

use super::Reader;
use crate::ir::{AffineExpr, AffineMap, AffineNode, AffineOperator, IntegerSet, Op, Value};
use crate::loops::Expr;
use crate::model::Elementwise::{And, Eq, FloorDiv, Ge, Mod};

pub fn map_in<'m>(op: Op<'m>, attribute: &str) -> AffineMap<'m> {
    op.attribute(attribute).and_then(AffineMap::of).expect("a verified op has its maps")
}

impl<'m> Reader<'_, 'm> {
    /// A map's results. Its own operands are the first of these.
    pub(super) fn apply_map(&self, map: &AffineMap<'m>, operands: &[Value<'m>]) -> Vec<Expr> {
        map.results
            .iter()
            .map(|&result| self.affine_expr(result, operands.split_at(map.dimensions)))
            .collect()
    }

    fn affine_expr(&self, expr: AffineExpr<'m>, inputs: (&[Value<'m>], &[Value<'m>])) -> Expr {
        let (plan, (dimensions, symbols)) = (self.plan, inputs);
        let (operator, a, b) = match expr.node() {
            AffineNode::Constant(value) => return plan.int(value),
            AffineNode::Dimension(position) => return self.values[&dimensions[position]],
            AffineNode::Symbol(position) => return self.values[&symbols[position]],
            AffineNode::Binary(operator, a, b) => {
                (operator, self.affine_expr(a, inputs), self.affine_expr(b, inputs))
            }
        };
        match (operator, plan.as_int(b)) {
            (AffineOperator::Add, _) => plan.add(a, b),
            (AffineOperator::Mul, _) => plan.mul(a, b),
            (AffineOperator::FloorDiv, _) => plan.binary(FloorDiv, a, b),
            (AffineOperator::Mod, _) => plan.binary(Mod, a, b),
            (AffineOperator::CeilDiv, Some(size @ 1..)) => plan.pieces(a, size as usize),
            (AffineOperator::CeilDiv, _) => super::arithmetic::ceil_div(plan, a, b),
        }
    }

    /// The condition of an `affine.if`.
    pub(super) fn is_in_set(&self, op: Op<'m>) -> Expr {
        let plan = self.plan;
        let set = op.attribute("condition").and_then(IntegerSet::of).expect("a verified op has its set");
        let constraints = self.apply_map(&set.constraints, &op.operands()).into_iter().zip(set.equalities);
        constraints.fold(plan.bool(true), |all, (excess, is_equality)| {
            // `i - j >= 0` as `i >= j`, which is how the steps expect a comparison.
            let linear = plan.linear(excess);
            let negative = linear
                .terms
                .iter()
                .filter(|term| term.1 < 0)
                .map(|&(atom, times)| (atom, times.wrapping_neg()));
            let low = plan.combination(negative, linear.constant.min(0).wrapping_neg());
            let high = plan.add(excess, low);
            let is_exact = [excess, low, high].into_iter().all(|side| plan.never_wraps(side));
            let (high, low) = if is_exact { (high, low) } else { (excess, plan.int(0)) };
            plan.binary(And, all, plan.binary(if is_equality { Eq } else { Ge }, high, low))
        })
    }
}
