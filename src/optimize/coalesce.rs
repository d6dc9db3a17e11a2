//! Takes out whole copies of a buffer that is not needed afterwards.
//!
//! ```text
//! p = a; p[i] = v; a = p        =>      a[i] = v
//! t = a; a = b; b = t           =>      swap t, a; swap a, b; swap b, t
//! ```

use crate::loops::{Block, Buffer, Effects, Function, Plan, Set, Statement, Storage, Uses};

/// Smaller buffers are copied. The back end may keep them on the stack, where they cannot move.
const LEAST_SWAPPED_BYTES: usize = 32 << 10;

/// Function results wait for `coalesce_results`, as the caller's memory cannot be swapped.
pub fn coalesce_copies(plan: &Plan, Function { body, results, .. }: &mut Function) {
    body.change_blocks(&mut |block| coalesce(plan, block, &|target, _| !results.contains(&target)));
}

pub fn coalesce_results(plan: &Plan, Function { body, results, .. }: &mut Function) {
    let mut swapped = Set::default();
    body.walk(&mut |statement| {
        if let Statement::Swap(a, b) = *statement {
            swapped.extend([a, b]);
        }
    });
    body.change_blocks(&mut |block| {
        coalesce(plan, block, &|target, source| results.contains(&target) && !swapped.contains(&source));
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
        let is_named = life.iter().any(|&at| matches!(block.statements[at], Statement::Name { .. }));
        // The first statement may read the target: a kernel loads before it stores.
        let is_start = |at: usize| {
            at == life[0] && block.statements[at].as_kernel().is_some_and(|it| it.target.buffer == source)
        };
        let is_disturbed = uses.users(target).any(|at| (life[0]..position).contains(&at) && !is_start(at));
        if is_named || is_disturbed || life.last() != Some(&position) {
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

struct WholeCopy {
    target: Buffer,
    source: Buffer,
}

fn whole_copy(plan: &Plan, statement: &Statement) -> Option<WholeCopy> {
    let kernel = statement.as_kernel().filter(|kernel| !kernel.target.subscripts.is_empty())?;
    Some(WholeCopy { target: kernel.target.buffer, source: kernel.copied_buffer(plan)? })
}

/// For a buffer that is written somewhere, and so is no parameter.
pub fn can_swap(plan: &Plan, buffer: Buffer, results: &[Buffer]) -> bool {
    let info = plan.buffer(buffer);
    matches!(info.storage, Storage::Memory)
        && info.bytes() >= LEAST_SWAPPED_BYTES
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
