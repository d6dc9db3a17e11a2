//! The forms of expression that several steps look for: updates of a total, and contractions.

use super::{Expr, Index, Node, Op, Plan, Reduce};
use crate::model::Elementwise::{self, *};

const LEAST_CONTRACTION_ROWS: usize = 4;
const LEAST_CONTRACTION_TERMS: f64 = 8.0;

/// Two axes over which a reduction is shaped like a matrix product: no load in its term depends on both.
#[derive(Clone, Copy)]
pub struct Orientation {
    pub rows: Index,
    pub columns: Index,
}

impl Plan {
    /// Reads a value as `op(total, term)`.
    pub fn as_update(&self, value: Expr, total: Expr, may_regroup: bool) -> Option<(Elementwise, Expr)> {
        let is_float = self.element(value).is_float();
        match self.node(value) {
            Node::Guard(check, inner) => {
                let (op, term) = self.as_update(*inner, total, may_regroup)?;
                Some((op, self.guard(check.clone(), term)))
            }
            Node::Linear(linear) if linear.coefficient(total) == 1 => {
                Some((Add, self.advance(value, total, -1)))
            }
            // An inner loop has already become a reduction.
            Node::Reduce(inner) if inner.init == total && inner.regroups => {
                let init = self.identity(inner.op, self.element(value));
                (may_regroup || !is_float).then(|| (inner.op, self.reduce(Reduce { init, ..*inner })))
            }
            Node::Apply(Op::Map(op), operands) => match (*op, &operands[..]) {
                (Add | Mul | Minimum | Maximum | And | Or | Xor, &[a, b]) if a == total => Some((*op, b)),
                (Add | Mul | And | Or | Xor, &[a, b]) if b == total => Some((*op, a)),
                (Sub, &[a, b]) if a == total => Some((Add, self.negated_term(b))),
                (Where, &[condition, yes, no]) if no == total => {
                    let (op, term) = self.as_update(yes, total, may_regroup)?;
                    Some((op, self.select(condition, term, self.exact_identity(op, self.element(term)))))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// `-term`, exactly. The sign of a product goes on one factor, where it can leave the inner loop.
    fn negated_term(&self, term: Expr) -> Expr {
        match self.operands_of(term, Mul) {
            Some(&[a, b]) => self.mul(self.unary(Neg, a), b),
            _ => self.unary(Neg, term),
        }
    }

    pub fn is_contraction(&self, axes: &[Index], expr: Expr) -> bool {
        !self.orientations(axes, expr).is_empty()
    }

    /// Each way to read a reduction as a contraction that is large enough to tile.
    pub fn orientations(&self, axes: &[Index], expr: Expr) -> Vec<Orientation> {
        let Some((_, depth, term)) = self.reduction_nest(expr) else { return Vec::new() };
        let is_rectangular = |&index: &Index| {
            self.is_sized(index)
                && !axes.iter().chain(&depth).any(|&other| self.depends_on(self.extent(index), other))
        };
        let is_plain = !self.has_reduction(term)
            && !self.may_fail(term)
            && !self.nodes(term).into_iter().any(|part| matches!(self.node(part), Node::If(..)));
        if !is_plain
            || !depth.iter().all(is_rectangular)
            || self.volume(&depth) < LEAST_CONTRACTION_TERMS
            || self.volume(axes) == 0.0
        {
            return Vec::new();
        }
        let (loads, lanes) = (self.loads(term), self.natural_lanes(&[term]));
        let has_load_along = |axes: &[Index]| {
            loads.iter().any(|&(load, _)| axes.iter().all(|&axis| self.depends_on(load, axis)))
        };
        let pairs =
            axes.iter().flat_map(|&rows| axes.iter().map(move |&columns| Orientation { rows, columns }));
        pairs
            .filter(|&Orientation { rows, columns }| {
                self.trips(rows) >= LEAST_CONTRACTION_ROWS
                    && self.is_sized(columns)
                    && self.trips(columns) >= lanes
                    && has_load_along(&[rows])
                    && has_load_along(&[columns])
                    && !has_load_along(&[rows, columns])
            })
            .collect()
    }
}
