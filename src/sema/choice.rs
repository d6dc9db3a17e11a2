//! `if` expressions. All the sides of an `else if` chain stand beside each other.

use super::operand::Operand;
use super::tree::{Expr, ExprKind};
use super::{Analyzer, Checked, arithmetic, build, convert};
use crate::diagnostics::{Diagnostic, Span};
use crate::syntax::ast;

impl<'a> Analyzer<'a> {
    pub fn choice(&mut self, mut expr: &'a ast::Expr) -> Checked<Operand> {
        let (span, mut conditions, mut sides) = (expr.span, Vec::new(), Vec::new());
        while let ast::ExprKind::If(condition, then, otherwise) = &expr.kind {
            let condition = self.expression(condition)?.condition()?;
            let holds = condition.as_bool();
            if holds.is_none() {
                conditions.push((condition.settle()?, expr.span));
                sides.push(self.expression(then)?);
            }
            expr = if holds == Some(true) { then } else { otherwise };
        }
        let last = self.expression(expr)?;
        if sides.is_empty() {
            return Ok(last);
        }
        let sides = sides.into_iter().chain([last]).map(|side| side.fixed("a side of an `if`"));
        let mut sides = in_one_type(sides.collect::<Checked<_>>()?, span)?;
        let last = sides.pop().expect("there is an `else`");
        let chain = conditions.into_iter().zip(sides).rfold(last, |otherwise, ((condition, span), then)| {
            let ty = then.ty.clone();
            Expr { kind: ExprKind::If(Box::new(condition), Box::new(then), Box::new(otherwise)), ty, span }
        });
        Ok(Operand::Typed(chain))
    }
}

fn in_one_type(sides: Vec<Operand>, span: Span) -> Checked<Vec<Expr>> {
    let leader = sides.iter().position(|side| side.as_weak().is_none());
    let model = &sides[leader.unwrap_or(0)];
    let (described, is_function) = (model.to_string(), model.callable().is_some());
    let mismatch = |position: usize, side: String| {
        let (first, second) = if Some(position) < leader { (&side, &described) } else { (&described, &side) };
        let error = Diagnostic::at(span, format!("the sides of this `if` differ: {first} and {second}"));
        let note = is_function.then_some("which function a call reaches must be known at compile time");
        note.into_iter().fold(error, |error, note| error.with_note(note, None))
    };
    let Some(shape) = model.tensor_type().map(|ty| ty.shape) else {
        let ty = convert::agreed_type(&Vec::from_iter(&sides))?;
        let adopt = |(position, side): (usize, Operand)| {
            let described = side.to_string();
            convert::adopt(side, &ty)?.ok_or_else(|| mismatch(position, described))
        };
        return sides.into_iter().enumerate().map(adopt).collect();
    };
    // A weak scalar, as in `if c { x } else { 0 }`, fills a typed side's shape.
    let fits = |side: &Operand| {
        side.tensor_type().is_some_and(|ty| ty.shape == shape)
            || leader.is_some() && side.as_weak().is_some_and(|array| array.values.ndim() == 0)
    };
    if let Some(position) = sides.iter().position(|side| !fits(side)) {
        return Err(mismatch(position, sides[position].to_string()));
    }
    let sides = arithmetic::unify(sides, span)?;
    sides.into_iter().map(|side| build::broadcast(side, shape.clone(), span)).collect()
}
