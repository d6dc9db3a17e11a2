//! Loops. One that can be left early runs for as long as a flag is set.

use super::FunctionEmitter;
use crate::dialect::ToyOp;
use crate::ir::Value;
use crate::model::{Element, Elementwise};
use crate::sema::tree::{Expr, Statement, VariableId};

impl<'m> FunctionEmitter<'_, 'm> {
    pub(super) fn while_loop(&mut self, condition: &Expr, body: &'m [Statement]) {
        let flag = self.flag_for(body);
        let test = self.region(0, |this, _| match flag {
            None => vec![this.value(condition)],
            Some(flag) => {
                let going = this.region(0, |this, _| vec![this.value(condition)]);
                let stopped = this.region(0, |this, _| vec![this.scalar(false)]);
                this.choose(this.read(flag), [going, stopped])
            }
        });
        let body = self.region(0, |this, _| {
            this.loop_body(body, flag);
            Vec::new()
        });
        self.builder.toy(&ToyOp::While).region(test).region(body).build();
    }

    pub(super) fn for_loop(
        &mut self,
        index: VariableId,
        bounds: [&Expr; 2],
        step: i64,
        body: &'m [Statement],
    ) {
        let bounds = bounds.map(|bound| self.value(bound));
        if let Some(flag) = self.flag_for(body) {
            return self.breakable_for(index, bounds, step, body, flag);
        }
        let body = self.region(1, |this, arguments| {
            this.bind(index, arguments[0], None);
            this.loop_body(body, None);
            Vec::new()
        });
        self.builder.toy(&ToyOp::For { step }).operands(bounds).region(body).build();
    }

    fn breakable_for(
        &mut self,
        index: VariableId,
        [start, stop]: [Value<'m>; 2],
        step: i64,
        body: &'m [Statement],
        flag: Value<'m>,
    ) {
        let comes_before = if step > 0 { Elementwise::Lt } else { Elementwise::Gt };
        let counter = self.unnamed_variable(start);
        let test = self.region(0, |this, _| {
            let in_range = this.binary(comes_before, [this.read(counter), stop], Element::Bool);
            vec![this.binary(Elementwise::And, [this.read(flag), in_range], Element::Bool)]
        });
        let body = self.region(0, |this, _| {
            let current = this.read(counter);
            let next = this.binary(Elementwise::Add, [current, this.scalar(step)], Element::I64);
            this.assign(counter, next);
            // A longer step can pass the end of `i64`, and then this round is the last.
            if step.unsigned_abs() > 1 {
                this.assign(flag, this.binary(comes_before, [current, next], Element::Bool));
            }
            this.bind(index, current, None);
            this.loop_body(body, Some(flag));
            Vec::new()
        });
        self.builder.toy(&ToyOp::While).region(test).region(body).build();
    }

    fn flag_for(&mut self, body: &[Statement]) -> Option<Value<'m>> {
        self.jumps.of_block(body).leaves_loop().then(|| self.unnamed_variable(self.scalar(true)))
    }
}
