//! Moves out of a loop the kernels and the allocations that every iteration would repeat.

use crate::loops::{Block, Buffer, Function, Loop, Order, Plan, Set, Statement};
use crate::transform::hoist::{Invariant, Variation};
use std::ops::RangeInclusive;

/// Smaller buffers live on the stack. A larger one is not allocated for a loop that may never run.
const HOISTED_BYTES: RangeInclusive<usize> = 4 << 10..=64 << 20;
/// A longer body is not searched for invariant kernels.
const MOST_STATEMENTS: usize = 100;

pub fn hoist_kernels(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| hoist_kernels_into(plan, block));
}

fn hoist_kernels_into(plan: &Plan, block: &mut Block) {
    for mut statement in std::mem::take(&mut block.statements) {
        if let Statement::For(inner) = &mut statement {
            while let Some(local) = invariant_tensor(plan, inner) {
                local.hoist(inner, block);
            }
        }
        block.push(statement);
    }
}

fn invariant_tensor(plan: &Plan, whole: &Loop) -> Option<Invariant> {
    if whole.body.statements.len() > MOST_STATEMENTS {
        return None;
    }
    let mut tensors =
        whole.body.locals.iter().copied().filter(|&local| !plan.buffer(local).is_register()).peekable();
    tensors.peek()?;
    let variation = Variation::of(plan, whole);
    tensors
        .filter(|&local| !variation.is_conditional || is_modest(plan, local))
        .find_map(|local| variation.invariant(local).ok())
}

/// With one run-time size it is in proportion to some array that exists. With two it could be any size.
fn is_modest(plan: &Plan, buffer: Buffer) -> bool {
    let run_time_sizes = plan.buffer(buffer).shape.iter().filter(|&&size| plan.as_int(size).is_none());
    run_time_sizes.count() <= 1 && plan.bytes(buffer) <= *HOISTED_BYTES.end()
}

pub fn hoist_buffers(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| hoist_buffers_into(plan, block));
}

fn hoist_buffers_into(plan: &Plan, block: &mut Block) {
    for statement in &mut block.statements {
        if matches!(statement, Statement::If { .. } | Statement::For(Loop { order: Order::Threads(_), .. })) {
            continue;
        }
        for inner in statement.blocks_mut() {
            let handed: Set<_> = inner.statements.iter().filter_map(Statement::handed).collect();
            // Buffers that take turns within a long body would all be held at once.
            let bytes = |local: &Buffer| plan.bytes(*local);
            if inner.locals.iter().map(bytes).fold(0, usize::saturating_add) <= *HOISTED_BYTES.end() {
                block.locals.extend(inner.locals.extract_if(.., |local| {
                    HOISTED_BYTES.contains(&bytes(local)) && plan.is_fixed(*local) && !handed.contains(local)
                }));
            }
        }
    }
    let mut seen = Set::default();
    block.locals.retain(|&local| seen.insert(local));
}
