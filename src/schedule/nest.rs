//! Turns a kernel into a loop nest whose innermost loop works on vectors.
//!
//! ```text
//!                                 for f in 0:N * M / 8
//! r[i, j] = a[i, j] + 1    =>       r[8 f + lane] = a[8 f + lane] + 1
//! ```
//!
//! Each axis is tried as the vector axis, and so are the kernel's reductions. The cheapest wins.

use super::reduction::{vector_reduction, with_vector_reductions};
use super::vector_loop::vector_nest;
use crate::loops::{Block, Function, Index, Kernel, Plan};
use crate::transform::collapse;
use crate::transform::reorder::into_loops;
use crate::transform::split::may_regroup;
use crate::transform::vectorise::VectorAxis;

/// A nest with fewer points and less work than these stays scalar.
const LEAST_VECTORISED_POINTS: f64 = 8.0;
const LEAST_VECTORISED_WORK: f64 = 128.0;

/// One way to vectorise a kernel.
struct Choice {
    axis: VectorAxis,
    lanes: usize,
    work: f64,
}

pub fn collapse_axes(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        block.push(collapse::axes(plan, kernel.without_unit_axes(plan)))
    });
}

pub fn expand_kernels(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| block.append(into_loops(&kernel)));
}

pub fn vectorise(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        block.append(vectorised(plan, &kernel).unwrap_or_else(|| kernel.into()));
    });
}

fn vectorised(plan: &Plan, kernel: &Kernel) -> Option<Block> {
    if plan.lanes(kernel.value) > 1 {
        return None;
    }
    let note = |remark: String| plan.notes.add_to_each(&kernel.sites, &remark);
    let scalar = Kernel { value: with_vector_reductions(plan, kernel.value), ..kernel.clone() };
    if let Some(Choice { axis, lanes, .. }) = best_axis(plan, kernel, plan.kernel_work(&scalar)) {
        note(format!("vectorised: {lanes} x {}", plan.element(kernel.value)));
        return Some(vector_nest(plan, kernel, axis, lanes, None));
    }
    let results = plan.volume(&kernel.axes);
    if vector_reduction(plan, scalar.value).is_none()
        && (results >= LEAST_VECTORISED_POINTS || plan.has_reduction(kernel.value))
    {
        note(format!("the part with {results} results is not vectorised: {}", scalar_reason(plan, kernel)));
    }
    None
}

fn scalar_reason(plan: &Plan, kernel: &Kernel) -> &'static str {
    if let Err(reason) = plan.outer_reductions(kernel.value).iter().try_for_each(|&(_, it)| may_regroup(it)) {
        reason
    } else if plan.kernel_work(kernel) < LEAST_VECTORISED_WORK {
        "it has too few elements"
    } else {
        "its elements are too far apart in memory for vectors to pay"
    }
}

/// The axis and the number of lanes that beat `work` by most.
fn best_axis(plan: &Plan, kernel: &Kernel, work: f64) -> Option<Choice> {
    if plan.volume(&kernel.axes) < LEAST_VECTORISED_POINTS && work < LEAST_VECTORISED_WORK {
        return None;
    }
    let natural = plan.natural_lanes(&[kernel.value]);
    let option = |&axis: &Index| {
        let trips = plan.trips(axis);
        let lanes = natural.min(1 << trips.max(1).ilog2());
        (lanes > 1).then_some(())?;
        let axis = VectorAxis::of(plan, kernel, axis).ok()?;
        let first = plan.scale(plan.at(plan.axis(trips / lanes)), lanes as i64);
        let each = plan.kernel_work(&axis.store(plan, kernel, first, lanes));
        Some(Choice { axis, lanes, work: each * trips.div_ceil(lanes) as f64 })
    };
    let best = kernel.axes.iter().rev().filter_map(option).min_by(|a, b| a.work.total_cmp(&b.work));
    best.filter(|best| best.work < work)
}
