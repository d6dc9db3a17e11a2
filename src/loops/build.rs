//! Builders of loops, branches and temporaries. Each leaves out what constants make needless.

use super::{Access, Block, Buffer, Expr, Index, Kernel, Loop, Order, Plan, Site, Statement};
use crate::model::{Element, machine::LINE_BYTES};

/// A loop over `0..count`, or just its body if that runs once.
pub fn repeat(plan: &Plan, count: Expr, order: Order, body: impl FnOnce(Expr) -> Block) -> Block {
    let site = plan.site.get();
    match plan.as_int(count) {
        Some(..=0) => Block::default(),
        Some(1) => body(plan.int(0)),
        _ => {
            let index = plan.range(plan.int(0), count);
            Loop { index, body: body(plan.at(index)), order, site }.into()
        }
    }
}

/// Puts a value in a new register of `block`.
pub fn hold(plan: &Plan, block: &mut Block, value: Expr, lanes: usize) -> Access {
    let register = Access::scalar(block.declare(plan.register(plan.element(value), lanes)));
    block.push(Kernel::store(register.clone(), value, plan.site.get()));
    register
}

/// The block, to be run only if the condition holds.
pub fn only_if(plan: &Plan, condition: Expr, yes: Block) -> Block {
    either(plan, condition, || yes, Block::default)
}

/// A branch, or just one side if the condition is known.
pub fn either(
    plan: &Plan,
    condition: Expr,
    yes: impl FnOnce() -> Block,
    no: impl FnOnce() -> Block,
) -> Block {
    match plan.as_int(condition) {
        Some(0) => no(),
        Some(_) => yes(),
        None => Block::of(vec![Statement::If { condition, yes: yes(), no: no(), site: plan.site.get() }]),
    }
}

/// A row's length, padded to an odd number of cache lines so that rows do not compete for sets.
pub fn padded(plan: &Plan, length: Expr, element: Element) -> Expr {
    let line = LINE_BYTES / element.bytes();
    plan.offset(plan.scale(plan.divide(plan.pieces(length, line), 2), 2 * line as i64), line as i64)
}

impl Plan {
    /// A new buffer with an element for each point of these indices, at that point.
    pub fn temporary_over(&self, element: Element, indices: &[Index]) -> Access {
        let shape = indices.iter().map(|&index| self.room(index)).collect();
        Access { buffer: self.temporary(element, shape), subscripts: self.points(indices) }
    }

    /// A new buffer with the type and the shape of another.
    pub fn temporary_like(&self, buffer: Buffer) -> Buffer {
        self.temporary(self.buffer(buffer).element, self.buffer(buffer).shape.clone())
    }
}

impl Kernel {
    /// Copies all of a tensor to another of the same type.
    pub fn copy(plan: &Plan, target: Buffer, source: Buffer, site: Site) -> Self {
        let axes = plan.axes_of(target);
        let at = |buffer| Access { buffer, subscripts: plan.points(&axes) };
        Self { target: at(target), value: plan.load(at(source)), sites: vec![site], axes }
            .without_unit_axes(plan)
    }
}

impl Block {
    /// A [`Plan::temporary_over`] that is one of this block's locals.
    pub fn declare_over(&mut self, plan: &Plan, element: Element, indices: &[Index]) -> Access {
        let place = plan.temporary_over(element, indices);
        self.declare(place.buffer);
        place
    }
}
