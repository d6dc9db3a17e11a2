//! The steps that raise, merge and fuse, which feed each other.
//!
//! A loop becomes a kernel only once its body is a single one, and that kernel may then merge and
//! fuse in the block around it. So inner blocks go first, and `raise` merges and fuses in them.

use super::fuse::{Eagerness, fuse_block};
use super::merge::merge_block;
use super::raise::raise_block;
use crate::loops::{Block, Function, Plan, Statement};

pub fn forward_copies(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| fuse_block(plan, block, Eagerness::Copies));
}

pub fn raise(plan: &Plan, function: &mut Function) {
    for inner in function.body.statements.iter_mut().flat_map(Statement::blocks_mut) {
        simplify(plan, inner, Eagerness::Free);
    }
    raise_block(plan, &mut function.body);
}

pub fn merge_stores(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| _ = merge_block(plan, block));
}

pub fn fuse(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| fuse_and_merge(plan, block, Eagerness::Free));
    if plan.skips("recompute") {
        note_fusions(plan, &function.body);
    }
}

pub fn recompute(plan: &Plan, function: &mut Function) {
    simplify(plan, &mut function.body, Eagerness::Cheap);
    note_fusions(plan, &function.body);
}

/// All three, at every depth.
pub(super) fn simplify(plan: &Plan, body: &mut Block, eagerness: Eagerness) {
    body.change_blocks(&mut |block| {
        if !plan.skips("raise") {
            raise_block(plan, block);
        }
        merge_unless_skipped(plan, block);
        if !plan.skips("fuse") {
            fuse_and_merge(plan, block, eagerness);
        }
    });
}

/// Fusion brings stores together, and a temporary that is then stored once can be fused.
fn fuse_and_merge(plan: &Plan, block: &mut Block, eagerness: Eagerness) {
    fuse_block(plan, block, eagerness);
    if merge_unless_skipped(plan, block) {
        fuse_block(plan, block, eagerness);
    }
}

/// Gives whether anything changed.
pub(super) fn merge_unless_skipped(plan: &Plan, block: &mut Block) -> bool {
    !plan.skips("merge-stores") && merge_block(plan, block)
}

pub(super) fn note_fusions(plan: &Plan, body: &Block) {
    body.walk(&mut |statement| {
        if let Statement::Kernel(kernel) = statement
            && (!kernel.axes.is_empty() || plan.has_reduction(kernel.value))
        {
            plan.notes.relate(&kernel.sites, "fused with");
        }
    });
}
