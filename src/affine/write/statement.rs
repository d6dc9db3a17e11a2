//! Blocks, with their buffers' lifetimes, and the statements in them.

use super::Writer;
use crate::dialect::ToyOp;
use crate::ir::Attribute;
use crate::loops::{Argument, Block, Buffer, Map, Statement};

/// A buffer up to this size lives as long as its block. A larger one is freed after its last use.
const SMALL_BYTES: usize = 4 << 10;

impl<'m> Writer<'_, 'm> {
    pub(super) fn block(&mut self, block: &Block) {
        let plan = self.plan;
        let (registers, tensors): (Vec<Buffer>, Vec<Buffer>) =
            block.locals.iter().partition(|&&it| plan.buffer(it).is_register());
        let mut lives = Map::<Buffer, (usize, usize)>::default();
        for (position, statement) in block.statements.iter().enumerate().filter(|_| !tensors.is_empty()) {
            plan.effects(statement)
                .touched()
                .for_each(|it| lives.entry(it).or_insert((position, position)).1 = position);
        }
        let (mut small, mut births, mut deaths) =
            (Vec::new(), Map::<_, Vec<_>>::default(), Map::<_, Vec<_>>::default());
        for buffer in tensors {
            match lives.get(&buffer) {
                Some(_) if plan.buffer(buffer).bytes() <= SMALL_BYTES => small.push(buffer),
                Some(&(first, last)) => {
                    births.entry(first).or_default().push(buffer);
                    deaths.entry(last).or_default().push(buffer);
                }
                None => {}
            }
        }
        // A copy of a loop's body, with the same locals, may stand in the block around that loop.
        let shadowed: Vec<_> =
            block.locals.iter().filter_map(|local| self.buffers.remove_entry(local)).collect();
        registers.iter().for_each(|&register| self.declare_register(register));
        small.iter().rev().for_each(|&buffer| self.allocate(buffer));
        for (position, statement) in block.statements.iter().enumerate() {
            births.remove(&position).into_iter().flatten().for_each(|buffer| self.allocate(buffer));
            let mark = self.trail.len();
            self.statement(statement);
            self.forget_loads(mark);
            deaths.remove(&position).into_iter().flatten().for_each(|buffer| self.free(buffer));
        }
        small.into_iter().for_each(|buffer| self.free(buffer));
        registers.iter().for_each(|register| _ = self.buffers.remove(register));
        self.buffers.extend(shadowed);
    }

    fn statement(&mut self, statement: &Statement) {
        if let Some(site) = statement.site() {
            self.locate(site);
        }
        match statement {
            Statement::Kernel(kernel) => self.nest(kernel, &kernel.axes),
            Statement::Let(index, value, _) => self.bind(*index, *value),
            Statement::Check(check) => self.check(check),
            Statement::For(inner) => self.for_loop(inner),
            Statement::While { head, condition, body, .. } => self.while_loop(head, *condition, body),
            Statement::If { condition, yes, no, .. } => self.branch(*condition, yes, no),
            Statement::Call(call) => self.call(call),
            Statement::Swap(a, b) => self.buffers.extend([(*a, self.buffers[b]), (*b, self.buffers[a])]),
            Statement::Print { value, bare, .. } => {
                let (operand, element) = self.argument(value);
                self.at
                    .toy(&ToyOp::Print { bare: *bare, element: Some(element).filter(|it| it.is_unsigned()) })
                    .operand(operand)
                    .build();
            }
            Statement::PrintString(value, _) | Statement::Exit(value, _) => {
                let kind =
                    if matches!(statement, Statement::Exit(..)) { ToyOp::Exit } else { ToyOp::PrintString };
                let operand = self.expr(*value);
                self.at.toy(&kind).operand(operand).build();
            }
            Statement::Name { buffer, name, parameter, is_string, .. } => {
                let (memref, element) = self.argument(&Argument::Tensor(*buffer));
                let element = Some(element).filter(|it| it.is_unsigned());
                (self.at.toy(&ToyOp::DebugVariable { name: name.clone(), parameter: *parameter, element }))
                    .attribute("element", is_string.then(|| Attribute::string(self.at.module, "string")))
                    .operand(memref)
                    .build();
            }
        }
    }
}
