//! Chooses the matrix-vector products whose rows are [unrolled and jammed](crate::transform::jam).
//!
//! The rows share each load of the vector, and memory serves several streams faster than one.

use super::vector_loop::vector_nest;
use crate::loops::{Block, Function, Index, Kernel, Plan, Reduce};
use crate::transform::jam::Jam;
use crate::transform::vectorise::VectorAxis;

const MOST_TERM_COST: f64 = 8.0;
/// Shorter rows, which lie one after another, are better read as one stream.
const LEAST_VECTORS: usize = 48;
/// Eight totals hide the wait for each addition, and fit every machine's registers.
const MOST_ROWS: usize = 4;
const VECTORS_PER_ROW: usize = 2;

pub fn unroll_and_jam(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        block.append(jammed(plan, &kernel).unwrap_or_else(|| kernel.into()));
    });
}

fn jammed(plan: &Plan, kernel: &Kernel) -> Option<Block> {
    let &axis = kernel.axes.last()?;
    let jam = Jam::new(plan, kernel.value, axis, VECTORS_PER_ROW).ok()?;
    let lanes = plan.natural_lanes(&[jam.reduce.body]);
    let rows = lanes.min(MOST_ROWS);
    (rows > 1 && plan.trips(axis) >= rows && is_long_product(plan, jam.reduce, axis, lanes)).then_some(())?;
    let axis = VectorAxis::of(plan, kernel, axis).ok()?;
    plan.notes
        .add_to_each(&kernel.sites, &format!("vectorised along its reduction, {rows} rows side by side"));
    Some(vector_nest(plan, kernel, axis, rows, Some(&jam)))
}

/// Whether a light term runs along long rows that `axis` counts, and along a vector that they share.
fn is_long_product(plan: &Plan, reduce: Reduce, axis: Index, lanes: usize) -> bool {
    let mut moving = plan.loads(reduce.body);
    moving.retain(|&(load, _)| plan.depends_on(load, reduce.index));
    let is_far = |stride: i64| stride.unsigned_abs() > lanes as u64;
    plan.cost(reduce.body) <= MOST_TERM_COST
        && plan.trips(reduce.index) >= LEAST_VECTORS * lanes
        && moving.iter().any(|&(load, _)| !plan.depends_on(load, axis))
        && moving.iter().any(|(_, access)| plan.typical_stride(access, axis).is_some_and(is_far))
        && moving.iter().all(|(_, access)| plan.stride(access, reduce.index) == Some(1))
}
