//! Decides what is computed where: which copies go, what is fused, and what is kept in a buffer.

mod blocks;
mod coalesce;
mod fuse;
mod isolate;
mod merge;
mod narrow;
mod overlap;
mod raise;
mod unroll;
mod windows;

use crate::loops::{Block, Function, Plan};
use fuse::Eagerness;
pub use isolate::extract;
pub use raise::split_update;
pub use unroll::unrolled;

/// No kernel grows past this many nodes, which keeps compile time linear in the program.
const MOST_NODES: usize = 400;

pub fn optimize(plan: &Plan, function: &mut Function, level: u8) {
    let Function { results, body, .. } = function;
    body.change_blocks(&mut |block| {
        fuse::fuse(plan, block, Eagerness::Copies);
        coalesce::coalesce_copies(plan, block, results);
    });
    if level > 0 {
        simplify(plan, body, Eagerness::Free);
        if level > 1 {
            body.change_blocks(&mut |block| windows::separate_windows(plan, block));
        }
        unroll::unroll_tiny_reductions(plan, body);
        simplify(plan, body, Eagerness::Cheap);
        if level > 1 {
            body.change_blocks(&mut |block| blocks::block_loops(plan, block));
            body.change_blocks(&mut |block| narrow::narrow_integers(plan, block));
        }
        body.change_blocks(&mut |block| isolate::isolate(plan, block));
    }
    overlap::resolve_overlaps(plan, body, results);
    coalesce::coalesce_results(plan, body, results);
}

/// Inner blocks go first, since a loop becomes a kernel only once its body is a single one.
fn simplify(plan: &Plan, body: &mut Block, eagerness: Eagerness) {
    body.change_blocks(&mut |block| {
        raise::raise(plan, block);
        merge::merge_updates(plan, block);
        fuse::fuse(plan, block, eagerness);
        if merge::merge_updates(plan, block) {
            fuse::fuse(plan, block, eagerness);
        }
    });
}
