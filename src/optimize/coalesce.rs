//! Takes out the whole copies that are left once overlaps are resolved.
//!
//! ```text
//! p = x; p[i] = v; result = p   =>      result = x; result[i] = v
//! t = a; a = b; b = t           =>      swap t, a; swap a, b; swap b, t
//! ```

use super::moves::{WholeCopy, whole_copy};
use super::overlap::reads_what_it_overwrites;
use crate::loops::{Access, Block, Buffer, Effects, Function, Kernel, Plan, Set, Statement, Storage, Uses};

/// Smaller buffers are copied. The back end may keep them on the stack, where they cannot move.
const LEAST_SWAPPED_BYTES: usize = 32 << 10;

pub fn coalesce_results(plan: &Plan, Function { body, results, .. }: &mut Function) {
    let mut moved = Set::default();
    body.walk(&mut |statement| match *statement {
        Statement::Swap(a, b) => moved.extend([a, b]),
        _ => moved.extend(statement.handed()),
    });
    body.change_blocks(&mut |block| {
        coalesce(plan, block, &|target, source| results.contains(&target) && !moved.contains(&source));
    });
}

fn coalesce(plan: &Plan, block: &mut Block, is_allowed: &dyn Fn(Buffer, Buffer) -> bool) {
    let (mut uses, mut removed) = (Uses::of(plan, block), Set::default());
    for position in 0..block.statements.len() {
        let Some(WholeCopy { target, source }) = whole_copy(plan, &block.statements[position]) else {
            continue;
        };
        if target == source || !uses.is_local(source) || !is_allowed(target, source) {
            continue;
        }
        let life: Vec<_> = uses.users(source).collect();
        // The first statement may read each element of the target as it replaces it.
        let is_in_step = |kernel: &Kernel| {
            let target = Access { buffer: target, ..kernel.target.clone() };
            kernel.target.buffer == source
                && !reads_what_it_overwrites(plan, &Kernel { target, ..kernel.clone() })
        };
        let is_start = |at: usize| at == life[0] && block.statements[at].as_kernel().is_some_and(is_in_step);
        let is_disturbed = uses.users(target).any(|at| (life[0]..position).contains(&at) && !is_start(at));
        if is_disturbed || life.last() != Some(&position) {
            continue;
        }
        life.iter().for_each(|&at| plan.rename(&mut block.statements[at], source, target));
        uses.rename(source, target);
        uses.remove(position);
        removed.insert(position);
    }
    let mut positions = 0..;
    block.statements.retain(|_| positions.next().is_some_and(|position| !removed.contains(&position)));
    block.locals.retain(|&local| uses.users(local).next().is_some());
}

/// For a buffer that is written somewhere. A parameter that is counts among the results.
pub fn can_swap(plan: &Plan, buffer: Buffer, results: &[Buffer]) -> bool {
    let info = plan.buffer(buffer);
    matches!(info.storage, Storage::Memory | Storage::Returned)
        && plan.bytes(buffer) >= LEAST_SWAPPED_BYTES
        && !results.contains(&buffer)
}

pub fn swap_copies(plan: &Plan, block: &mut Block, results: &[Buffer]) {
    // The buffers whose present contents no later statement reads.
    let mut dead: Set<_> = block.locals.iter().copied().collect();
    for statement in block.statements.iter_mut().rev() {
        let copy = whole_copy(plan, statement);
        let filled =
            statement.as_kernel().filter(|kernel| kernel.fills_target(plan)).map(|it| it.target.buffer);
        let Effects { reads, .. } = plan.effects(statement);
        if let Some(WholeCopy { target, source }) = copy
            && dead.contains(&source)
            && [target, source].iter().all(|&buffer| can_swap(plan, buffer, results))
        {
            *statement = Statement::Swap(target, source);
        }
        dead.extend(filled);
        reads.iter().for_each(|buffer| _ = dead.remove(buffer));
    }
}
