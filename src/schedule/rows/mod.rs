//! Chooses the kernels that are [computed at](crate::transform::compute_at) one loop over rows, so that
//! what they share stays in the cache.
//!
//! A sum over rows may also be a group by itself: that is how a column sum or a long sum gets vectors
//! and threads.

mod size;

use super::cache::stays_in;
use super::contraction::Contraction;
use super::prefetch;
use crate::loops::{Access, Block, Function, Kernel, Plan, Statement};
use crate::transform::compute_at::{Fused, Group, Scope, Stage};
use size::SUMMED_ROWS;

/// How many statements before a group's last one are looked at.
const WINDOW: usize = 32;
const MOST_HALO_ROWS: usize = 16;
const LEAST_SUM_ROWS: usize = 2 * SUMMED_ROWS;
/// A large operand is better packed once than for each tile, unless the result is this much larger still.
const LEAST_RESULT_PER_PACKED: f64 = 16.0;

/// Whether a group may hold contractions, which make its tiles high.
#[derive(Clone, Copy, PartialEq)]
enum Contractions {
    Allowed,
    LeftOut,
}

pub fn fuse_rows(plan: &Plan, function: &mut Function) {
    fuse_outside_in(plan, &mut function.body);
}

/// The kernels of one tile may form groups of their own, along another axis.
fn fuse_outside_in(plan: &Plan, block: &mut Block) {
    Scope::fuse_each(plan, block, |scope, position| fuse_ending_at(plan, scope, position));
    for inner in block.statements.iter_mut().flat_map(Statement::blocks_mut) {
        fuse_outside_in(plan, inner);
    }
}

fn fuse_ending_at(plan: &Plan, scope: &Scope, position: usize) -> Option<Fused> {
    let kernel = scope.kernel(position).filter(|it| !it.axes.is_empty() || plan.has_reduction(it.value))?;
    let attempt = |last: Option<Stage>, contractions| {
        let mut group = Group::ending_with(scope, last.filter(|last| suits(plan, last, contractions))?);
        grow(plan, scope, &mut group, contractions);
        let rows = size::tile_rows(plan, &group)?;
        build(plan, group, rows)
    };
    let along = || kernel.axes.first().map(|&rows| Stage::along(position, kernel, rows));
    attempt(along(), Contractions::Allowed)
        .or_else(|| attempt(along(), Contractions::LeftOut))
        .or_else(|| attempt(long_sum(plan, position, kernel), Contractions::Allowed))
}

fn grow(plan: &Plan, scope: &Scope, group: &mut Group, contractions: Contractions) {
    let pays = |group: &Group, stage: &Stage| {
        (stage.is_producer() || shares_a_large_input(plan, group, stage))
            && stage.halo().spread() <= MOST_HALO_ROWS
            && suits(plan, stage, contractions)
    };
    let last = group.last().position;
    for position in (last.saturating_sub(WINDOW)..last).rev() {
        let is_related = |stage: &Stage| {
            scope.uses.at(position).touched().any(|it| scope.uses.at(stage.position).touches(it))
        };
        if let Some(kernel) = scope.kernel(position)
            && group.stages().iter().any(is_related)
            && !kernel
                .axes
                .iter()
                .any(|&rows| group.admit(Stage::along(position, kernel, rows), pays).is_ok())
            && let Some(sum) = long_sum(plan, position, kernel)
        {
            _ = group.admit(sum, pays);
        }
    }
}

fn build(plan: &Plan, mut group: Group, tile_rows: usize) -> Option<Fused> {
    let band_rows = size::band_rows(plan, &group);
    let rows = if band_rows.is_some() { 1 } else { tile_rows };
    // A contraction asks for its own rows.
    group.change_values(|group, stage| match repacking(plan, stage) {
        Some(_) => stage.value(),
        None => prefetch::next_rows(plan, group, stage, rows),
    });
    let (fused, remark) = match band_rows {
        Some(height) => (
            group.sliding(height).ok()?,
            "computed a row at a time, keeping only the rows still needed".to_owned(),
        ),
        None => (
            group.in_tiles(rows, size::tiles_per_chunk(plan, &group, rows)),
            format!("computed in tiles of rows, {rows} at a time"),
        ),
    };
    if !group.producers().is_empty() {
        let sites: Vec<_> = group.stages().iter().flat_map(|it| it.kernel.sites.iter().copied()).collect();
        plan.notes.relate(&sites, "shares one loop over rows with");
        plan.notes.add_to_each(&sites, &remark);
    }
    Some(fused)
}

fn long_sum(plan: &Plan, position: usize, kernel: &Kernel) -> Option<Stage> {
    let stage = Stage::summing(plan, position, kernel, LEAST_SUM_ROWS).ok()?;
    (plan.trips(stage.rows) >= LEAST_SUM_ROWS && Contraction::find(plan, kernel).is_none()).then_some(stage)
}

/// The contraction that would pack the same operand again for each tile.
fn repacking(plan: &Plan, stage: &Stage) -> Option<Contraction> {
    let found = Contraction::find(plan, &stage.kernel)?;
    let reductions = plan.outer_reductions(stage.kernel.value);
    let mut loads = reductions.iter().flat_map(|(_, reduce)| plan.loads(reduce.body));
    loads.any(|(load, _)| !plan.depends_on(load, stage.rows)).then_some(found)
}

fn suits(plan: &Plan, stage: &Stage, contractions: Contractions) -> bool {
    repacking(plan, stage).is_none_or(|found| {
        let result = plan.volume(&stage.kernel.axes) * plan.element(stage.kernel.value).bytes() as f64;
        let packed = found.packed_bytes(plan);
        contractions == Contractions::Allowed
            && (stays_in(packed, plan.machine.l2_bytes) || LEAST_RESULT_PER_PACKED * packed <= result)
    })
}

fn shares_a_large_input(plan: &Plan, group: &Group, stage: &Stage) -> bool {
    let first_is_row =
        |stage: &Stage, access: &Access| access.subscripts.first() == Some(&plan.at(stage.rows));
    stage.accesses(plan).any(|own| {
        plan.bytes(own.buffer) > plan.machine.l2_bytes
            && first_is_row(stage, own)
            && group.stages().iter().any(|it| {
                it.accesses(plan).any(|other| other.buffer == own.buffer && first_is_row(it, other))
            })
    })
}
