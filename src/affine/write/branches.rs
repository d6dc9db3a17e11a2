//! Branches, with masks where the lanes of a vector disagree.

use super::Writer;
use super::instructions::{lanes_of, types};
use crate::ir::{NewOp, Type, Value};
use crate::loops::{Block, Expr};

impl<'m> Writer<'_, 'm> {
    /// An `scf.if`. `side` fills each region, and is told whether it is the one for true.
    pub(super) fn when(
        &mut self,
        condition: Value<'m>,
        results: &[Type<'m>],
        side: impl FnMut(&mut Self, bool) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        self.two_ways(self.at.op("scf.if").operand(condition), "scf.yield", results, side)
    }

    fn two_ways(
        &mut self,
        header: NewOp<'m>,
        terminator: &'static str,
        results: &[Type<'m>],
        mut side: impl FnMut(&mut Self, bool) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        let [yes, no] = [true, false].map(|is_taken| {
            let block = self.at.new_block(&[]);
            self.inside(block, |this| {
                let values = side(this, is_taken);
                this.at.op(terminator).operands(values).build();
            });
            block
        });
        let no = Some(no).filter(|no| !results.is_empty() || no.first() != no.terminator());
        header.results(results.iter().copied()).region(yes).region(no).build().results()
    }

    /// The lanes that are switched on and for which `condition` holds.
    pub(super) fn masked(&self, condition: Value<'m>) -> Value<'m> {
        self.mask.map_or(condition, |mask| {
            self.simple("arith.andi", &[mask, self.broadcast(condition, lanes_of(mask))])
        })
    }

    /// Runs `fill` for the lanes in `mask`, unless there are none. Then the results are `otherwise`.
    fn for_lanes(
        &mut self,
        mask: Value<'m>,
        otherwise: &[Value<'m>],
        mut fill: impl FnMut(&mut Self) -> Vec<Value<'m>>,
    ) -> Vec<Value<'m>> {
        self.when(self.any(mask), &types(otherwise), |this, is_taken| {
            this.mask = Some(mask);
            if is_taken { fill(this) } else { otherwise.to_vec() }
        })
    }

    /// The masks for the two sides of a condition that is a vector.
    fn side_masks(&mut self, condition: Value<'m>) -> [Value<'m>; 2] {
        let opposite = self.not(condition);
        [self.masked(condition), self.masked(opposite)]
    }

    pub(super) fn choose(&mut self, condition: Expr, sides: [Expr; 2], lanes: usize) -> Value<'m> {
        let (condition, element) = (self.expr(condition), self.plan.element(sides[0]));
        if lanes_of(condition) == 1 {
            let side =
                |this: &mut Self, is_taken: bool| vec![this.wide(sides[usize::from(!is_taken)], lanes)];
            return self.when(condition, &[self.ty(element, lanes)], side)[0];
        }
        let (masks, unused) = (self.side_masks(condition), self.number(element, 0, lanes));
        let [yes, no] = [0, 1].map(|side| {
            self.for_lanes(masks[side], &[unused], |this| vec![this.wide(sides[side], lanes)])[0]
        });
        self.simple("arith.select", &[condition, yes, no])
    }

    pub(super) fn branch(&mut self, condition: Expr, yes: &Block, no: &Block) {
        let carried = self.carried(&[yes, no]);
        let mut state = self.state(&carried);
        let side = |this: &mut Self, is_taken| this.run(if is_taken { yes } else { no }, &carried, &state);
        if let Some(set) = self.affine_set(condition) {
            let header = self.at.op("affine.if").operands(set.operands).attribute("condition", set.attribute);
            let last = self.two_ways(header, "affine.yield", &types(&state), side);
            return self.restore(&carried, &last);
        }
        let mark = self.trail.len();
        let condition = self.expr(condition);
        self.forget_loads(mark);
        if lanes_of(condition) == 1 {
            state = self.when(condition, &types(&state), side);
        } else {
            let sides = self.side_masks(condition).into_iter().zip([yes, no]);
            for (mask, side) in sides.filter(|side| !side.1.statements.is_empty()) {
                state = self.for_lanes(mask, &state, |this| this.run(side, &carried, &state));
            }
        }
        self.restore(&carried, &state);
    }
}
