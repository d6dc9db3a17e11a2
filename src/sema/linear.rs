//! Sums of multiples of opaque terms, to tell whether a slice's `stop - start` is a constant.

use super::build;
use super::tree::{Callee, Expr, ExprKind, Position};
use crate::model::{Elementwise, Size};

#[derive(Clone, Copy)]
enum Term<'e> {
    Value(&'e Expr),
    /// The run-time length of the axis being sliced.
    AxisSize,
}

#[derive(Default)]
pub struct Linear<'e> {
    constant: i64,
    terms: Vec<(Term<'e>, i64)>,
}

/// Past this many different terms, comparing each with each would take long.
const MOST_TERMS: usize = 64;

impl<'e> Linear<'e> {
    pub fn as_constant(&self) -> Option<i64> {
        self.terms.iter().all(|&(_, factor)| factor == 0).then_some(self.constant)
    }

    pub fn add_constant(&mut self, value: i64, factor: i64) {
        self.constant = self.constant.wrapping_add(value.wrapping_mul(factor));
    }

    pub fn add_size(&mut self, size: Size) {
        match size {
            Size::Known(size) => self.add_constant(size as i64, 1),
            Size::Dynamic => self.add_term(Term::AxisSize, 1),
        }
    }

    pub fn add_position(&mut self, position: &'e Position, factor: i64) {
        if position.from_end {
            self.add_term(Term::AxisSize, factor);
        }
        self.add(&position.offset, factor);
    }

    fn add_term(&mut self, term: Term<'e>, factor: i64) {
        let is_like = |other: Term| match (term, other) {
            (Term::Value(a), Term::Value(b)) => same_value(a, b),
            (Term::AxisSize, Term::AxisSize) => true,
            _ => false,
        };
        match self.terms.iter_mut().take(MOST_TERMS).find(|(other, _)| is_like(*other)) {
            Some((_, total)) => *total = total.wrapping_add(factor),
            None => self.terms.push((term, factor)),
        }
    }

    fn add_all(&mut self, other: Self, factor: i64) {
        self.add_constant(other.constant, factor);
        other.terms.into_iter().for_each(|(term, own)| self.add_term(term, own.wrapping_mul(factor)));
    }

    fn of(expr: &'e Expr) -> Self {
        let mut linear = Self::default();
        linear.add(expr, 1);
        linear
    }

    fn add(&mut self, expr: &'e Expr, factor: i64) {
        match &expr.kind {
            ExprKind::Constant(tensor) => match super::Constant::from_tensor(tensor).as_integer() {
                Some(value) => self.add_constant(value, factor),
                None => self.add_term(Term::Value(expr), factor),
            },
            ExprKind::Cast(operand) if widens(operand, expr) => self.add(operand, factor),
            ExprKind::Elementwise(Elementwise::Neg, operands) => {
                self.add(&operands[0], factor.wrapping_neg())
            }
            ExprKind::Elementwise(op @ (Elementwise::Add | Elementwise::Sub), operands) => {
                self.add(&operands[0], factor);
                self.add(&operands[1], if *op == Elementwise::Add { factor } else { factor.wrapping_neg() });
            }
            ExprKind::Elementwise(Elementwise::Mul, operands) => {
                let (a, b) = (Self::of(&operands[0]), Self::of(&operands[1]));
                match (a.as_constant(), b.as_constant()) {
                    (Some(scale), _) => self.add_all(b, factor.wrapping_mul(scale)),
                    (_, Some(scale)) => self.add_all(a, factor.wrapping_mul(scale)),
                    _ => self.add_term(Term::Value(expr), factor),
                }
            }
            _ => self.add_term(Term::Value(expr), factor),
        }
    }
}

fn widens(operand: &Expr, cast: &Expr) -> bool {
    let (from, to) = (build::tensor_type(operand).element, build::tensor_type(cast).element);
    from.is_integer() && from.promote(to) == to
}

/// Whether two expressions of one statement are written alike, and so have one value.
fn same_value(a: &Expr, b: &Expr) -> bool {
    use ExprKind::*;
    let from_end = |bound: &Option<Position>| bound.as_ref().map(|it| it.from_end);
    let is_same_operation = match (&a.kind, &b.kind) {
        (Constant(a), Constant(b)) => a == b,
        (Variable(a), Variable(b)) => a == b,
        (Cast(_), Cast(_)) | (Broadcast { .. }, Broadcast { .. }) | (If(..), If(..)) => true,
        (Reshape { open: i, .. }, Reshape { open: j, .. }) => i == j,
        (Lengths { axes: i, .. }, Lengths { axes: j, .. }) => i == j,
        (Field(_, i), Field(_, j)) => i == j,
        (Elementwise(f, _), Elementwise(g, _)) => f == g,
        (Take { axis: i, index: p, .. }, Take { axis: j, index: q, .. }) => {
            (i, p.from_end) == (j, q.from_end)
        }
        (
            Slice { axis: i, start: p, stop: r, step: m, .. },
            Slice { axis: j, start: q, stop: s, step: n, .. },
        ) => (i, m, from_end(p), from_end(r)) == (j, n, from_end(q), from_end(s)),
        (Reduce { op: f, axes: i, .. }, Reduce { op: g, axes: j, .. }) => (f, i) == (g, j),
        (Call(a), Call(b)) => {
            matches!((&a.callee, &b.callee), (Callee::Function(f), Callee::Function(g)) if f == g)
        }
        _ => false,
    };
    let (own, others) = (a.operands(), b.operands());
    a.ty == b.ty
        && is_same_operation
        && own.len() == others.len()
        && own.into_iter().zip(others).all(|(a, b)| same_value(a, b))
}
