//! Moves out of a loop the kernels and the allocations that every iteration would repeat.

use crate::loops::{Block, Buffer, Effects, Function, Loop, Order, Plan, Set, Statement};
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
            while let Some(buffer) = invariant_local(plan, inner) {
                let writes =
                    |it: &mut Statement| it.as_kernel().is_some_and(|kernel| kernel.target.buffer == buffer);
                block.statements.extend(inner.body.statements.extract_if(.., writes));
                inner.body.locals.retain(|&local| local != buffer);
                block.declare(buffer);
            }
        }
        block.push(statement);
    }
}

/// A local tensor that gets the same contents in every iteration before anything reads it.
fn invariant_local(plan: &Plan, whole: &Loop) -> Option<Buffer> {
    if whole.body.statements.len() > MOST_STATEMENTS {
        return None;
    }
    let mut tensors =
        whole.body.locals.iter().copied().filter(|&local| !plan.buffer(local).is_register()).peekable();
    tensors.peek()?;
    let statements = &whole.body.statements;
    let effects: Vec<Effects> = statements.iter().map(|statement| plan.effects(statement)).collect();
    let written: Set<_> = effects.iter().flat_map(|effects| &effects.writes).collect();
    let lets = statements.iter().filter(|it| matches!(it, Statement::Let(..))).flat_map(Statement::binders);
    let varying: Vec<_> = lets.copied().chain([whole.index]).collect();
    let is_protected = plan.known_extent(whole.index).is_none_or(|trips| trips == 0)
        || statements.iter().any(|it| matches!(it, Statement::Check(_)));
    // An empty local may have lost its stores, and still exists only in the loop.
    let is_inside = |buffer: &Buffer| written.contains(buffer) || whole.body.locals.contains(buffer);
    let is_invariant = |position: usize| {
        let statement = &statements[position];
        statement.as_kernel().is_some_and(|kernel| {
            !effects[position].may_fail
                && !effects[position].reads.iter().any(is_inside)
                && !varying.iter().any(|&index| plan.mentions(statement, index))
                && (!is_protected || plan.is_in_bounds(&kernel.target) && plan.is_safe_anywhere(kernel.value))
        })
    };
    tensors.find(|local| {
        let first_read = effects.iter().position(|effects| effects.reads.contains(local));
        let mut writers = (0..effects.len()).filter(|&position| effects[position].writes.contains(local));
        written.contains(local)
            && !(is_protected && plan.buffer(*local).bytes() > *HOISTED_BYTES.end())
            && writers.all(|position| Some(position) < first_read && is_invariant(position))
    })
}

pub fn hoist_buffers(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| hoist_buffers_into(plan, block));
}

fn hoist_buffers_into(plan: &Plan, block: &mut Block) {
    for statement in &mut block.statements {
        if matches!(
            statement,
            Statement::If { .. } | Statement::For(Loop { order: Order::Threads { .. }, .. })
        ) {
            continue;
        }
        for inner in statement.blocks_mut() {
            // Buffers that take turns within a long body would all be held at once.
            let bytes = |local: &Buffer| plan.buffer(*local).bytes();
            if inner.locals.iter().map(bytes).fold(0, usize::saturating_add) <= *HOISTED_BYTES.end() {
                block
                    .locals
                    .extend(inner.locals.extract_if(.., |local| HOISTED_BYTES.contains(&bytes(local))));
            }
        }
    }
    let mut seen = Set::default();
    block.locals.retain(|&local| seen.insert(local));
}
