//! Blocks, with their buffers' lifetimes, and the statements in them.

use super::Writer;
use crate::dialect::ToyOp;
use crate::ir::Attribute;
use crate::loops::{Argument, Block, Buffer, Call, Callee, Map, Set, Statement};

/// A buffer up to this size lives as long as its block. A larger one is freed after its last use.
const SMALL_BYTES: usize = 4 << 10;

impl<'m> Writer<'_, 'm> {
    pub(super) fn block(&mut self, block: &Block) {
        self.block_with(block, &[]);
    }

    /// Also allocates buffers that outlive the block.
    pub(super) fn block_with(&mut self, block: &Block, lasting: &[Buffer]) {
        let plan = self.plan;
        let (registers, tensors): (Vec<Buffer>, Vec<Buffer>) =
            block.locals.iter().partition(|&&it| plan.buffer(it).is_register());
        let mut users = Map::<Buffer, Vec<usize>>::default();
        for (position, statement) in
            block.statements.iter().enumerate().filter(|_| tensors.len() + lasting.len() > 0)
        {
            plan.effects(statement).touched().for_each(|it| users.entry(it).or_default().push(position));
        }
        let handed: Set<_> = block.statements.iter().filter_map(Statement::handed).collect();
        let (mut small, mut births, mut deaths) =
            (Vec::new(), Map::<_, Vec<_>>::default(), Map::<_, Vec<_>>::default());
        for &buffer in tensors.iter().chain(lasting) {
            let Some(users) = users.get(&buffer) else { continue };
            let (is_handed, is_lasting) = (handed.contains(&buffer), lasting.contains(&buffer));
            if !is_handed && !is_lasting && plan.is_fixed(buffer) && plan.bytes(buffer) <= SMALL_BYTES {
                small.push(buffer);
                continue;
            }
            // One whose memory is given away may need more.
            let needs = if is_handed { &users[..] } else { &users[..1] };
            needs.iter().for_each(|&position| births.entry(position).or_default().push(buffer));
            deaths.entry(users[users.len() - 1]).or_default().extend((!is_lasting).then_some(buffer));
        }
        // A copy of a loop's body, with the same locals, may stand in the block around that loop.
        let shadowed: Vec<_> =
            block.locals.iter().filter_map(|local| self.buffers.remove_entry(local)).collect();
        registers.iter().for_each(|&register| self.declare_register(register));
        small.iter().rev().for_each(|&buffer| self.allocate(buffer));
        for (position, statement) in block.statements.iter().enumerate() {
            if !matches!(statement, Statement::Call(Call { callee: Callee::Take, .. })) {
                self.allocate_missing(&births.remove(&position).unwrap_or_default());
            }
            let mark = self.trail.len();
            self.statement(statement);
            self.forget_loads(mark);
            deaths.remove(&position).into_iter().flatten().for_each(|buffer| self.free(buffer));
        }
        self.allocate_missing(lasting);
        small.into_iter().for_each(|buffer| self.free(buffer));
        registers.iter().for_each(|register| _ = self.buffers.remove(register));
        self.buffers.extend(shadowed);
    }

    fn allocate_missing(&mut self, buffers: &[Buffer]) {
        for &buffer in buffers {
            if !self.buffers.contains_key(&buffer) {
                self.allocate(buffer);
            }
        }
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
            Statement::Print { value, style, .. } => {
                let (operand, element) = self.argument(value);
                self.at
                    .toy(&ToyOp::Print {
                        style: *style,
                        element: Some(element).filter(|it| it.is_unsigned()),
                    })
                    .operand(operand)
                    .build();
            }
            Statement::PrintString(value, _) | Statement::Exit(value, _) => {
                let kind =
                    if matches!(statement, Statement::Exit(..)) { ToyOp::Exit } else { ToyOp::PrintString };
                let operand = self.expr(*value);
                self.at.toy(&kind).operand(operand).build();
            }
            Statement::Name { buffer, name, parameter, shown_as, .. } => {
                let (memref, element) = self.argument(&Argument::Tensor(*buffer));
                let element = Some(element).filter(|it| it.is_unsigned());
                (self.at.toy(&ToyOp::DebugVariable { name: name.clone(), parameter: *parameter, element }))
                    .attribute(
                        "element",
                        shown_as.as_ref().map(|name| Attribute::string(self.at.module, name)),
                    )
                    .operand(memref)
                    .build();
            }
        }
    }
}
