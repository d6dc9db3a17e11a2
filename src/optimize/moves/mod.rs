//! Turns copies into moves: the two tensors of a whole copy share their memory, unless one is written
//! while the other is still needed. A register allocator coalesces its copies in the same way.
//!
//! ```text
//! if c { r = a } else { v = a; v[i] = 1; r = v }; a = r      =>      if c {} else { a[i] = 1 }
//! ```

mod clashes;
mod explain;
mod flow;
mod groups;
mod steps;

pub use explain::note_copies;
pub use flow::Flow;
pub use steps::{WholeCopy, whole_copy};

use crate::loops::{Block, Buffer, Function, Map, Plan, Set, Statement};
use groups::Groups;
use std::cmp::Reverse;

/// Function results wait for `coalesce_results`, as the caller's memory cannot be swapped.
pub fn coalesce_copies(plan: &Plan, function: &mut Function) {
    share_memory(plan, function, &[]);
}

/// Locals may also move into the memory of the parameters and results in `open`. The buffers of one
/// list there become its first, if they can. Gives the new name of each buffer that has one.
pub fn share_memory(plan: &Plan, function: &mut Function, open: &[Vec<Buffer>]) -> Map<Buffer, Buffer> {
    if !has_whole_copy(plan, &function.body) {
        return Map::default();
    }
    let flow = Flow::of(plan, function);
    let opened: Set<_> = open.iter().flatten().collect();
    let is_free = |buffer| flow.levels.contains_key(&buffer) || opened.contains(&buffer);
    let copies = flow.steps.iter().enumerate().filter_map(|(step, own)| Some((step, own.copy?)));
    let mut copies: Vec<_> = copies.filter(|(_, it)| is_free(it.source) && is_free(it.target)).collect();

    let pairs = open.iter().flat_map(|list| list.iter().map(|&other| (list[0], other)));
    let families = families(pairs.clone().chain(copies.iter().map(|(_, it)| (it.target, it.source))));
    let clashes = clashes::find(plan, &flow, &families);

    // Copying a value that was just computed in full can only double the time, so those copies go last.
    let carriers = carriers(&flow);
    copies.retain(|(step, _)| !clashes.needless.contains(step));
    copies.sort_by_key(|&(step, copy)| {
        let is_fresh = !carriers.contains(&copy.source) && !opened.contains(&copy.source);
        (is_fresh, Reverse(flow.steps[step].depth))
    });
    let mut groups = Groups::new(&flow, &clashes.all, open);
    pairs.chain(copies.iter().map(|(_, it)| (it.target, it.source))).for_each(|(a, b)| groups.try_join(a, b));

    let (names, declared) = groups.names(plan);
    let name = |buffer| names.get(&buffer).copied().unwrap_or(buffer);
    let moves = copies.iter().filter(|(_, copy)| name(copy.source) == name(copy.target)).map(|it| it.0);
    let gone = moves.chain(clashes.needless).filter_map(|step| Some(flow.steps[step].statement?.1)).collect();
    remove(&mut function.body, &gone, &mut 0);
    if !names.is_empty() {
        function.body.statements.iter_mut().for_each(|statement| plan.rename_all(statement, &name));
        function.body.change_blocks(&mut |block| {
            block.locals.retain(|local| !names.contains_key(local) || declared.contains(local));
            block.locals.iter_mut().for_each(|local| *local = name(*local));
        });
    }
    names
}

pub fn has_whole_copy(plan: &Plan, body: &Block) -> bool {
    let mut found = false;
    body.walk(&mut |statement| found |= whole_copy(plan, statement).is_some());
    found
}

/// The buffers that may hold more than one computed value.
fn carriers(flow: &Flow) -> Set<Buffer> {
    let (mut written, mut carriers) = (Set::default(), Set::default());
    for step in &flow.steps {
        carriers.extend(step.writes.iter().filter(|&&it| !written.insert(it) || step.copy.is_some()));
    }
    carriers
}

/// Numbers the buffers so that those which a chain of pairs joins, and only those, have the same number.
fn families(pairs: impl Iterator<Item = (Buffer, Buffer)>) -> Map<Buffer, usize> {
    let mut numbers = Map::default();
    let mut number = |buffer| {
        let next = numbers.len();
        *numbers.entry(buffer).or_insert(next)
    };
    let pairs: Vec<_> = pairs.map(|(a, b)| (number(a), number(b))).collect();
    let mut sets = petgraph::unionfind::UnionFind::new(numbers.len());
    pairs.into_iter().for_each(|(a, b)| _ = sets.union(a, b));
    numbers.values_mut().for_each(|number| *number = sets.find_mut(*number));
    numbers
}

/// Removes statements by their numbers. `count` is how many start before the block.
fn remove(block: &mut Block, gone: &Set<usize>, count: &mut usize) {
    block.statements.retain_mut(|statement: &mut Statement| {
        let is_kept = !gone.contains(count);
        *count += 1;
        statement.blocks_mut().into_iter().for_each(|inner| remove(inner, gone, count));
        is_kept
    });
}
