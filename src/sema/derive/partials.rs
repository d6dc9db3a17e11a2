//! The derivative of each elementwise operation. Multiplying by it is its own transpose, so both modes use these.

use super::algebra::*;
use super::writer::Writer;
use crate::model::Elementwise::{self, *};
use crate::sema::tree::Expr;

impl Writer<'_, '_> {
    /// `d` times the derivative of `y = op(operands)` by the operand at `position`. All are atoms.
    pub fn partial(
        &mut self,
        op: Elementwise,
        operands: &[Expr],
        position: usize,
        y: &Expr,
        d: &Expr,
    ) -> Expr {
        let (a, b) = (|| operands[0].clone(), || operands[1].clone());
        let (y, seed, d) = (|| y.clone(), d, || d.clone());
        let (constant, square) = (|value| number(value, seed), |x| apply(Square, [x]));
        let is_finite = |operand: usize| as_f64(&operands[operand]).is_some_and(|it| it.is_normal());
        let term = match (op, position) {
            (Add, _) | (Sub | Mod, 0) => return d(),
            (Sub | Neg, _) => return -d(),
            (Where, 1) => return only_where(a(), d()),
            (Where, _) => return zero_where(a(), d()),
            (Abs, _) => return choose(apply(Lt, [a(), constant(0.0)]), -d(), zero_where(is_zero(&a()), d())),
            (Minimum | Maximum, _) => {
                let beats = apply(if op == Maximum { Gt } else { Lt }, [a(), b()]);
                let picks_first = apply(Or, [beats, apply(IsNan, [a()])]);
                let share =
                    if position == 0 { only_where(picks_first, d()) } else { zero_where(picks_first, d()) };
                return choose(apply(Eq, [a(), b()]), d() * constant(0.5), share);
            }
            (Mul, _) if is_finite(1 - position) => return d() * operands[1 - position].clone(),
            (Div, 0) if is_finite(1) => return d() / b(),
            (Mul, _) => d() * operands[1 - position].clone(),
            (Div, 0) => d() / b(),
            (Div, _) => -d() * (y() / b()),
            (Mod, _) => -d() * apply(FloorDiv, [a(), b()]),
            (Square, _) => d() * (a() + a()),
            (Pow, 0) => match as_f64(&b()) {
                Some(1.0) => return d(),
                Some(2.0) => d() * (a() + a()),
                Some(3.0) => d() * (square(a()) * 3),
                Some(power) if power != 0.0 => d() * (b() * apply(Pow, [a(), b() - 1])),
                // `0 ** 0` is 1, and has no slope.
                _ => {
                    d() * (b()
                        * apply(
                            Pow,
                            [choose(apply(And, [is_zero(&a()), is_zero(&b())]), constant(1.0), a()), b() - 1],
                        ))
                }
            },
            (Pow, _) => d() * (y() * apply(Log, [choose(is_zero(&a()), constant(1.0), a())])),
            (Sqrt, _) => d() / (y() + y()),
            (Exp, _) => d() * y(),
            (Log, _) => d() / a(),
            (Log1p, _) => d() / (a() + 1),
            (Sin, _) => d() * apply(Cos, [a()]),
            (Cos, _) => d() * -apply(Sin, [a()]),
            (Tanh, _) => d() * ((constant(1.0) - y()) * (y() + 1)),
            (Erf, _) => d() * (apply(Exp, [-square(a())]) * constant(std::f64::consts::FRAC_2_SQRT_PI)),
            (Atan2, _) => d() * (if position == 0 { b() } else { -a() } / (square(a()) + square(b()))),
            _ => unreachable!("`{}` gives nothing that is active", op.name()),
        };
        self.zero_if(is_zero(seed), term)
    }

    /// A term whose seed is 0 is 0, even if its factor is not finite. That keeps NaN from a side that was not chosen.
    pub fn zero_if(&mut self, is_unseeded: Expr, term: Expr) -> Expr {
        if self.is_last {
            return zero_where(is_unseeded, term);
        }
        // A seed that is 0 may have a derivative that is not, so an ordinary product has to stay one.
        let term = self.bind(term);
        let is_not_finite = apply(IsNan, [term.clone() - term.clone()]);
        zero_where(apply(And, [is_unseeded, is_not_finite]), term)
    }
}
