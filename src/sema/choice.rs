//! `if` expressions. All the sides of an `else if` chain stand beside each other.

use super::operand::Operand;
use super::sizes::length_from_variables;
use super::tree::{Expr, ExprKind};
use super::{Analyzer, Checked, arithmetic, build, convert, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::shape;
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
        sides.push(last);
        let mut sides = in_one_type(sides, span)?;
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
    let Some(own_shape) = model.tensor_type().map(|ty| ty.shape) else {
        let ty = convert::agreed_type(&Vec::from_iter(&sides))?;
        let adopt = |(position, side): (usize, Operand)| {
            let described = side.to_string();
            convert::adopt(side, &ty)?.ok_or_else(|| mismatch(position, described))
        };
        return sides.into_iter().enumerate().map(adopt).collect();
    };
    let shapes = sides.iter().filter_map(Operand::tensor_type).map(|ty| ty.shape);
    let shape = shapes.fold(own_shape, |common, other| shape::either(&common, &other).unwrap_or(common));
    // A weak scalar, as in `if c { x } else { 0 }`, fills a typed side's shape.
    let fills =
        |side: &Operand| leader.is_some() && side.as_weak().is_some_and(|array| array.values.ndim() == 0);
    let fits =
        |side: &Operand| side.tensor_type().is_some_and(|ty| shape::unify(&ty.shape, &shape).is_some());
    if let Some(position) = sides.iter().position(|side| !fits(side) && !fills(side)) {
        return Err(mismatch(position, sides[position].to_string()));
    }
    let sides = arithmetic::unify(sides, span)?;
    let lengths = shape::dynamic_axes(&shape).map(|axis| length_from_variables(&sides[leader?], axis));
    let lengths: Option<Vec<_>> = lengths.collect();
    let in_shape = |side: Expr| match &lengths {
        _ if build::tensor_type(&side).shape.len() == shape.len() => {
            build::broadcast(side, shape.clone(), span)
        }
        Some(sizes) => build::rearranged(side, shape.clone(), span, |operand| ExprKind::Broadcast {
            operand,
            sizes: sizes.clone(),
        }),
        None => fail(
            side.span,
            "the other side's length is known only by computing it, so give this side one too, as with `full`",
        ),
    };
    sides.into_iter().map(in_shape).collect()
}
