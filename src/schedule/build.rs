//! The small pieces that schedules are built from. Each leaves out what constants make needless.

use crate::loops::{Access, Block, Expr, Index, Kernel, Loop, Order, Plan, Statement};
use crate::model::{Element, machine::LINE_BYTES};

/// A loop over `0..count`, or just its body if that runs once.
pub fn repeat(plan: &Plan, count: Expr, order: Order, body: impl FnOnce(Expr) -> Block) -> Block {
    let site = plan.site.get();
    match plan.as_int(count) {
        Some(..=0) => Block::default(),
        Some(1) => body(plan.int(0)),
        _ => {
            let index = plan.range(plan.int(0), count);
            Block::of(vec![Loop { index, body: body(plan.at(index)), order, site }.into()])
        }
    }
}

/// A row's length, padded to an odd number of cache lines so that rows do not compete for sets.
pub fn padded(length: usize, element: Element) -> usize {
    let line = LINE_BYTES / element.bytes();
    (length.div_ceil(line) | 1) * line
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

/// An axis for one piece of `0..length`, and its place in the whole. The last piece may be short.
pub fn piece(plan: &Plan, length: Expr, size: usize, number: Expr) -> (Index, Expr) {
    let start = plan.scale(number, size as i64);
    let is_even = size == 1 || plan.as_int(length).is_some_and(|length| length % size as i64 == 0);
    let stop = if is_even { plan.size(size) } else { plan.least(plan.size(size), plan.sub(length, start)) };
    let axis = plan.bounded_axis(stop, size);
    (axis, plan.add(start, plan.at(axis)))
}

/// The kernel with `old` given a value in terms of `new`, which takes its place among the axes.
pub fn replace_axis(plan: &Plan, kernel: &Kernel, old: Index, (new, value): (Index, Expr)) -> Kernel {
    let mut replaced = plan.substitute_kernel(kernel, [(old, value)]);
    let position = kernel.axes.iter().position(|&axis| axis == old).expect("it is one of the kernel's axes");
    replaced.axes.insert(position, new);
    replaced.without_unit_axes(plan)
}
