//! Keeps each element of a loop's small tensors in a variable of its own, so that the loop can run in lanes.
//!
//! ```text
//! for i { d[k] = p[i, k] - q[k]; … d[2] … }      =>      for i { x = p[i, 0] - q[0]; y = …; z = …; … z … }
//! ```
//!
//! The kernels must be right in any order of their points.

use super::{Legal, refuse_if, unroll};
use crate::loops::{Access, Block, Buffer, Index, Kernel, Loop, Map, Plan, Statement, hold};

/// A 3x3 matrix. Larger tensors have vectors of their own.
const MOST_ELEMENTS: usize = 9;
const MOST_STATEMENTS: usize = 256;

pub fn scalarise(plan: &Plan, whole: &Loop) -> Legal<Loop> {
    let (mut body, mut registers, mut is_small) =
        (whole.body.clone(), Map::<Buffer, Vec<Buffer>>::default(), true);
    body.change_blocks(&mut |block| {
        for tensor in std::mem::take(&mut block.locals) {
            let info = plan.buffer(tensor);
            is_small &= plan.is_fixed(tensor) && plan.count(tensor) <= MOST_ELEMENTS;
            if info.is_register() || !is_small {
                block.declare(tensor);
            } else {
                registers.insert(
                    tensor,
                    (0..plan.count(tensor)).map(|_| block.declare(plan.register(info.element, 1))).collect(),
                );
            }
        }
    });
    refuse_if(!is_small, "each iteration has a tensor of its own")?;
    let mut scalariser = Scalariser { plan, registers, statements: 0 };
    body = scalariser.written_out(body)?;
    let register = |access: &Access| {
        let position = plan
            .as_size(plan.address(access))
            .filter(|_| access.subscripts.iter().all(|&it| !plan.may_fail(it)));
        scalariser.registers.get(&access.buffer)?.get(position?).copied().map(Access::scalar)
    };
    body.statements.iter_mut().for_each(|statement| plan.redirect(statement, &register));
    let is_left = plan.block_effects(&body).touched().any(|it| scalariser.registers.contains_key(&it));
    refuse_if(is_left, "each iteration has a tensor of its own, which it indexes by a variable")?;
    Ok(Loop { body, ..*whole })
}

struct Scalariser<'a> {
    plan: &'a Plan,
    registers: Map<Buffer, Vec<Buffer>>,
    statements: usize,
}

impl Scalariser<'_> {
    fn picks_element(&self, access: &Access, index: Index) -> bool {
        self.registers.contains_key(&access.buffer)
            && access.subscripts.iter().any(|&it| self.plan.depends_on(it, index))
    }

    /// Without kernels over axes, and without the loops and reductions that go through the small tensors.
    fn written_out(&mut self, old: Block) -> Legal<Block> {
        let (plan, mut block) = (self.plan, Block { locals: old.locals, statements: Vec::new() });
        for mut statement in old.statements {
            self.statements += 1;
            refuse_if(self.statements > MOST_STATEMENTS, "it is too long to write out")?;
            match &statement {
                Statement::Kernel(kernel @ Kernel { axes, .. }) if !axes.is_empty() => {
                    refuse_if(plan.volume(axes) > MOST_ELEMENTS as f64, super::vectorise::HAS_VECTORS)?;
                    let points = unroll::values(plan, axes[0])?
                        .map(|it| plan.substitute_kernel(kernel, [(axes[0], it)]).into());
                    block.append(self.written_out(Block::of(points.collect()))?);
                }
                Statement::For(inner)
                    if plan.accesses(&inner.body).all().any(|it| self.picks_element(it, inner.index)) =>
                {
                    block.append(self.written_out(unroll::iterations(plan, inner)?)?);
                }
                Statement::Swap(a, b) if self.registers.contains_key(a) && self.registers.contains_key(b) => {
                    for (&a, &b) in self.registers[a].iter().zip(&self.registers[b]) {
                        let held = hold(plan, &mut block, plan.value_of(a), 1);
                        block.push(Kernel::store(Access::scalar(a), plan.value_of(b), plan.site.get()));
                        block.push(Kernel::store(Access::scalar(b), plan.load(held), plan.site.get()));
                    }
                }
                _ => {
                    statement.change_exprs(&mut |expr| {
                        plan.change_reductions(expr, |_, reduce| {
                            plan.loaded(reduce.body).find(|it| self.picks_element(it, reduce.index))?;
                            unroll::terms(plan, reduce).ok()
                        })
                    });
                    for inner in statement.blocks_mut() {
                        *inner = self.written_out(std::mem::take(inner))?;
                    }
                    block.push(statement);
                }
            }
        }
        Ok(block)
    }
}
