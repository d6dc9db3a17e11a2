//! Decides what is asked for before it is needed.
//!
//! The processor foresees a long run along a row, but not the jump to the next row. So the schedules
//! that jump pass their values through here. A request names its element with a load, so that
//! whatever rewrites subscripts moves it too.

use crate::loops::{Access, Expr, Index, Map, Op, Plan};
use crate::model::machine::PAGE_BYTES;
use crate::transform::compute_at::{Group, Stage};

const PACKED_ROWS_AHEAD: usize = 8;
const STORED_PANELS_AHEAD: usize = 2;
/// With more terms than this, multiplying hides the wait for a contraction's target.
const MOST_STORE_BOUND_TERMS: f64 = 128.0;
/// A group fetches the rows of a tensor that is this many times the second-level cache.
const STREAMED_CACHES: usize = 4;
/// The processor follows longer rows well enough, and asking as well slows it down.
const LONGEST_ROW_BYTES: usize = 4 * PAGE_BYTES;

/// A transposition reads a square of `lanes` rows at a time.
pub fn next_square(plan: &Plan, value: Expr, rows: Index, lanes: usize) -> Expr {
    loads_ahead(plan, value, rows, lanes)
}

/// Packing reads a short piece of each row.
pub fn next_packed_rows(plan: &Plan, value: Expr, rows: Index) -> Expr {
    loads_ahead(plan, value, rows, PACKED_ROWS_AHEAD)
}

/// A contraction of so many terms stores a panel of `width` columns at a time.
pub fn next_panels(
    plan: &Plan,
    value: Expr,
    target: &Access,
    columns: Index,
    width: usize,
    terms: f64,
) -> Expr {
    let is_wanted = exceeds_cache(plan, target, 1)
        && plan.stride(target, columns) == Some(1)
        && terms <= MOST_STORE_BOUND_TERMS;
    if is_wanted { requesting(plan, value, target, plan.size(STORED_PANELS_AHEAD * width)) } else { value }
}

/// A group's stages take turns, `rows` at a time. Each asks for the large tensors that it is the last to use.
pub fn next_rows(plan: &Plan, group: &Group, stage: &Stage, rows: usize) -> Expr {
    let is_streamed = |access: &&Access| {
        let uses = |other: &&Stage| other.accesses(plan).any(|it| it.buffer == access.buffer);
        exceeds_cache(plan, access, STREAMED_CACHES)
            && group.stages().iter().find(uses).is_some_and(|last| last.position == stage.position)
            && group.producers().iter().all(|other| other.kernel.target.buffer != access.buffer)
            && plan.is_in_bounds(access)
    };
    // One access to each tensor is enough, as the others are at most a few rows away.
    let accesses: Map<_, _> = stage.accesses(plan).filter(is_streamed).map(|it| (it.buffer, it)).collect();
    accesses.into_values().fold(stage.value(), |value, access| {
        let longest = (LONGEST_ROW_BYTES / plan.buffer(access.buffer).element.bytes()) as i64;
        let is_wanted = plan.typical_stride(access, stage.rows).is_some_and(|it| (2..=longest).contains(&it));
        let Some(ahead) = distance(plan, access, stage.rows, rows).filter(|_| is_wanted) else {
            return value;
        };
        let load = plan.load(access.clone());
        match stage.sum.is_none() && *access == stage.kernel.target {
            true => requesting(plan, value, access, ahead),
            false => plan.replace_one(value, load, requesting(plan, load, access, ahead)),
        }
    })
}

/// The value, while asking for what it will read from large buffers some steps along an axis.
fn loads_ahead(plan: &Plan, value: Expr, axis: Index, steps: usize) -> Expr {
    let ahead = |(load, access): (Expr, &Access)| {
        let distance = distance(plan, access, axis, steps)?;
        (exceeds_cache(plan, access, 1) && distance != plan.int(0))
            .then(|| (load, requesting(plan, load, access, distance)))
    };
    plan.replace(value, &mut plan.loads(value).into_iter().filter_map(ahead).collect())
}

/// How many elements an access moves in so many steps along an axis.
fn distance(plan: &Plan, access: &Access, axis: Index, steps: usize) -> Option<Expr> {
    let by_rows = || {
        let slopes = access.subscripts.iter().map(|&subscript| Some(plan.int(plan.slope(subscript, axis)?)));
        Some(plan.flatten(&slopes.collect::<Option<Vec<_>>>()?, &plan.buffer(access.buffer).shape))
    };
    let stride = plan.stride(access, axis).map(|stride| plan.int(stride)).or_else(by_rows)?;
    Some(plan.scale(stride, steps as i64))
}

/// Whether an access is to a buffer of over this many times the second-level cache.
fn exceeds_cache(plan: &Plan, access: &Access, times: usize) -> bool {
    plan.bytes(access.buffer) > times * plan.machine.l2_bytes
}

/// The value, while asking for the memory `distance` elements past `access`.
fn requesting(plan: &Plan, value: Expr, access: &Access, distance: Expr) -> Expr {
    plan.apply(Op::Prefetch, &[value, plan.load(access.clone()), distance])
}
