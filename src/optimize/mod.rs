//! Decides what is computed where: which copies go, what is fused, and what is kept in a buffer.

mod blocks;
mod checks;
mod coalesce;
mod counters;
mod fills;
mod fuse;
mod interchange;
mod isolate;
mod merge;
mod moves;
mod narrow;
mod neighbours;
mod overlap;
mod pivot;
mod pointwise;
mod privatise;
mod raise;
mod shifted;
mod siblings;
mod simplify;
mod stand_in;
mod tables;
mod totals;
mod unroll;
mod windows;

pub use blocks::block_loops;
pub use checks::hoist_checks;
pub use coalesce::coalesce_results;
pub use counters::count_in_integers;
pub use fills::drop_fills;
pub use interchange::interchange;
pub use isolate::isolate;
pub use moves::{Flow, coalesce_copies, has_whole_copy, note_copies, share_memory, whole_copy};
pub use narrow::narrow_integers;
pub use neighbours::fuse_loops;
pub use overlap::{resolve_overlaps, stage_overlaps};
pub use pivot::split_at_pivots;
pub use pointwise::sink_loops;
pub use privatise::privatise_scalars;
pub use shifted::merge_shifted;
pub use siblings::join_reductions;
pub use simplify::{forward_copies, fuse, merge_stores, raise, recompute};
pub use tables::fold_tables;
pub use totals::split_totals;
pub use unroll::unroll_reductions;
pub use windows::separate_windows;

/// No kernel grows past this many nodes, which keeps compile time linear in the program.
const MOST_NODES: usize = 400;
