//! `if` expressions. Later stages take time for each region around an op, so a long chain of
//! `else if` first finds the number of its arm, and then that arm, both by halves.

use super::FunctionEmitter;
use crate::ir::Value;
use crate::model::Element;
use crate::model::Elementwise::Lt;
use crate::sema::tree::{Expr, ExprKind, LONGEST_NEST};

/// The number of the arm when no condition holds. It is past every side, so it selects the last.
const NONE: usize = i64::MAX as usize;

impl<'m> FunctionEmitter<'_, 'm> {
    pub(super) fn choice(&mut self, whole: &Expr) -> Value<'m> {
        let (mut conditions, mut sides, mut last) = (Vec::new(), Vec::new(), whole);
        while let ExprKind::If(condition, side, rest) = &last.kind {
            conditions.push(&**condition);
            sides.push(&**side);
            last = rest;
        }
        sides.push(last);
        let inner = self.at(whole.span);
        let outer = std::mem::replace(&mut self.builder, inner);
        let value = if conditions.len() <= LONGEST_NEST {
            self.nested(&conditions, &sides)
        } else {
            let number = self.first_that_holds(&conditions, 0);
            self.numbered(&sides, 0, number)
        };
        self.builder = outer;
        value
    }

    fn nested(&mut self, conditions: &[&Expr], sides: &[&Expr]) -> Value<'m> {
        let [condition, rest @ ..] = conditions else { return self.value(sides[0]) };
        let holds = self.value(condition);
        self.either(holds, |this| this.value(sides[0]), |this| this.nested(rest, &sides[1..]))
    }

    /// The number of the first condition that holds, counting from `start`. No later one is evaluated.
    fn first_that_holds(&mut self, conditions: &[&Expr], start: usize) -> Value<'m> {
        if let [condition] = conditions {
            let holds = self.value(condition);
            return self.either(holds, |this| this.scalar(start as i64), |this| this.scalar(NONE as i64));
        }
        let (early, late) = conditions.split_at(conditions.len() / 2);
        let number = self.first_that_holds(early, start);
        self.either(
            self.is_below(number, NONE),
            |_| number,
            |this| this.first_that_holds(late, start + early.len()),
        )
    }

    fn numbered(&mut self, sides: &[&Expr], start: usize, number: Value<'m>) -> Value<'m> {
        if let [side] = sides {
            return self.value(side);
        }
        let (early, late) = sides.split_at(sides.len() / 2);
        let middle = start + early.len();
        self.either(
            self.is_below(number, middle),
            |this| this.numbered(early, start, number),
            |this| this.numbered(late, middle, number),
        )
    }

    fn is_below(&self, number: Value<'m>, limit: usize) -> Value<'m> {
        self.binary(Lt, [number, self.scalar(limit as i64)], Element::Bool)
    }

    fn either(
        &mut self,
        condition: Value<'m>,
        when_true: impl FnOnce(&mut Self) -> Value<'m>,
        when_false: impl FnOnce(&mut Self) -> Value<'m>,
    ) -> Value<'m> {
        let when_true = self.region(0, |this, _| vec![when_true(this)]);
        let when_false = self.region(0, |this, _| vec![when_false(this)]);
        self.choose(condition, [when_true, when_false])[0]
    }
}
