//! Decides how each kernel runs: the order of its loops, its tiles, its vectors and its threads.
//!
//! Every choice depends on shapes and on the machine, never on the number of threads.

mod abreast;
mod borders;
mod build;
mod contraction;
mod hoist;
mod lanes;
mod layout;
mod nest;
mod prefetch;
mod reduction;
mod rows;
mod scatter;
mod steps;
mod straighten;
mod threads;
mod transpose;
mod vector_loop;

use crate::loops::{Block, Index, Order, Plan, Statement};
use build::{either, hold, only_if, padded, piece, repeat, replace_axis};
pub use contraction::is_contraction;

pub fn schedule(plan: &Plan, body: &mut Block, level: u8) {
    if level > 0 {
        body.change_blocks(&mut |block| analyse(plan, block));
    }
    if level > 2 {
        scatter::share_scatters(plan, body);
    }
    if level > 1 {
        body.change_blocks(&mut |block| layout::improve_layouts(plan, block));
        body.change_blocks(&mut |block| steps::tile_time_loops(plan, block));
        tile_block(plan, body, None);
        body.change_blocks(&mut |block| lanes::vectorize_loops(plan, block));
    }
    body.change_blocks(&mut |block| {
        block.expand_kernels(plan, |kernel, block| nest::expand(plan, kernel, level > 1, block));
    });
    reduction::sum_pairwise(plan, body);
    if level > 2 {
        threads::assign_threads(plan, body);
    }
    if level > 1 {
        straighten::straighten(plan, body, 1.0);
    }
    if level > 0 {
        body.change_blocks(&mut |block| hoist::hoist_buffers(plan, block));
    }
}

/// Finds out which of the program's own loops can run in any order, and notes what was fused.
fn analyse(plan: &Plan, block: &mut Block) {
    for statement in &mut block.statements {
        match statement {
            Statement::For(inner) if matches!(inner.order, Order::Written | Order::Regroups) => {
                let reason = plan.carried_dependence(inner.index, &inner.body);
                inner.order = if reason.is_some() { Order::Serial } else { Order::Analysed };
                if let Some(reason) = reason {
                    plan.notes.add(inner.site, format!("the loop is not vectorised or threaded: {reason}"));
                }
            }
            Statement::Kernel(kernel) if !kernel.axes.is_empty() || plan.has_reduction(kernel.value) => {
                plan.notes.relate(&kernel.sites, "fused with");
            }
            _ => {}
        }
    }
}

/// Outer loops first: rows are grouped before the contractions in them are tiled.
///
/// `around` is the enclosing loop's index, and whether threads will share that loop or an outer one.
fn tile_block(plan: &Plan, block: &mut Block, around: Option<(Index, bool)>) {
    rows::group_rows(plan, block);
    for statement in &mut block.statements {
        let is_parallel = matches!(statement, Statement::For(inner) if threads::is_wide(plan, inner))
            || around.is_some_and(|outer| outer.1);
        let own = statement.binders().first().map(|&index| (index, is_parallel));
        statement.blocks_mut().into_iter().for_each(|inner| tile_block(plan, inner, own));
    }
    let around = around.map(|(index, is_parallel)| contraction::Around {
        index,
        written: plan.block_effects(block).writes,
        is_parallel,
    });
    block.expand_kernels(plan, |kernel, block| contraction::tile(plan, kernel, around.as_ref(), block));
    hoist::hoist_invariant_kernels(plan, block);
}
