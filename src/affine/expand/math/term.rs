//! Expressions with Rust's operators, so that formulas read as formulas.

use super::Format;
use super::constants::{DOUBLE, SINGLE};
use crate::loops::{Expr, Op, Plan};
use crate::model::Element;
use crate::model::Elementwise::{self, *};
use std::ops;

/// A longer polynomial is split in two, so that fewer multiply-adds wait for each other.
const MOST_CHAINED_TERMS: usize = 4;

#[derive(Clone, Copy)]
pub struct Term<'p> {
    pub plan: &'p Plan,
    pub expr: Expr,
}

/// A term, or a number that takes the type of the term beside it.
pub trait Operand: Copy {
    fn beside(self, other: Term) -> Expr;
}

impl Operand for Term<'_> {
    fn beside(self, _: Term) -> Expr {
        self.expr
    }
}

impl Operand for f64 {
    fn beside(self, other: Term) -> Expr {
        other.plan.float(other.element(), self)
    }
}

impl Operand for i64 {
    fn beside(self, other: Term) -> Expr {
        other.plan.integer(other.element(), self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident => $op:expr;)*) => {$(
        impl<T: Operand> ops::$name<T> for Term<'_> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($op, other)
            }
        }
    )*};
}

operators! {
    Add add => Op::Map(Add);
    Sub sub => Op::Map(Sub);
    Mul mul => Op::Map(Mul);
    Div div => Op::Map(Div);
    BitAnd bitand => Op::Map(And);
    BitOr bitor => Op::Map(Or);
    BitXor bitxor => Op::Map(Xor);
    Shl shl => Op::ShiftLeft;
    Shr shr => Op::ShiftRightUnsigned;
}

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg)
    }
}

impl<'p> Term<'p> {
    pub fn new(plan: &'p Plan, expr: Expr) -> Self {
        Self { plan, expr }
    }

    pub fn element(self) -> Element {
        self.plan.element(self.expr)
    }

    pub fn is_single(self) -> bool {
        self.element().bytes() == 4
    }

    /// The format of floats of this width.
    pub fn format(self) -> &'static Format {
        if self.is_single() { &SINGLE } else { &DOUBLE }
    }

    /// A number of the same type.
    pub fn constant(self, value: f64) -> Self {
        Self::new(self.plan, value.beside(self))
    }

    /// The bits of a number of the same type.
    pub fn bits_of(self, value: f64) -> i64 {
        if self.is_single() { (value as f32).to_bits().into() } else { value.to_bits() as i64 }
    }

    pub fn apply(self, op: Op, others: &[Expr]) -> Self {
        Self::new(self.plan, self.plan.apply(op, &[&[self.expr], others].concat()))
    }

    fn binary(self, op: Op, other: impl Operand) -> Self {
        self.apply(op, &[other.beside(self)])
    }

    pub fn map(self, op: Elementwise) -> Self {
        self.apply(Op::Map(op), &[])
    }

    pub fn is(self, comparison: Elementwise, other: impl Operand) -> Self {
        self.binary(Op::Map(comparison), other)
    }

    pub fn abs(self) -> Self {
        self.map(Abs)
    }

    /// Keeps a NaN, as does `at_most`.
    pub fn at_least(self, limit: f64) -> Self {
        self.binary(Op::Map(Maximum), limit)
    }

    pub fn at_most(self, limit: f64) -> Self {
        self.binary(Op::Map(Minimum), limit)
    }

    pub fn mul_add(self, factor: impl Operand, addend: impl Operand) -> Self {
        self.apply(Op::MulAdd, &[factor.beside(self), addend.beside(self)])
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(Op::CopySign, other)
    }

    pub fn cast(self, to: Element) -> Self {
        self.apply(Op::Cast(to), &[])
    }

    pub fn bits(self) -> Self {
        self.apply(Op::Reinterpret(if self.is_single() { Element::I32 } else { Element::I64 }), &[])
    }

    /// The float that has these bits.
    pub fn float(self) -> Self {
        self.apply(Op::Reinterpret(if self.is_single() { Element::F32 } else { Element::F64 }), &[])
    }

    /// This, but `other` where the condition holds.
    pub fn unless(self, condition: Self, other: impl Operand) -> Self {
        condition.apply(Op::Map(Where), &[other.beside(self), self.expr])
    }

    /// As `unless`, but `other` is computed only if some lane needs it.
    pub fn unless_rarely(self, condition: Self, other: Self) -> Self {
        self.apply(Op::LazySelect, &[condition.expr, other.expr])
    }

    /// The polynomial in this term with these coefficients, from the constant term up.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        let chain = |x: Self, first: usize, step: usize| {
            let terms = coefficients[first..].iter().step_by(step).map(|&value| x.constant(value));
            terms.rev().reduce(|sum, term| sum.mul_add(x, term)).expect("a polynomial has terms")
        };
        if coefficients.len() <= MOST_CHAINED_TERMS {
            return chain(self, 0, 1);
        }
        let square = self * self;
        chain(square, 1, 2).mul_add(self, chain(square, 0, 2))
    }

    /// `x + x³ P(x²)`
    pub fn odd_polynomial(self, coefficients: &[f64]) -> Self {
        let square = self * self;
        (square * self).mul_add(square.polynomial(coefficients), self)
    }
}
