//! Takes out of a kernel the parts that are better computed on their own: costly work that one of
//! its loops would repeat, and all but one of its contractions.
//!
//! ```text
//!                                             t[i] = sum[k] x[i, k]
//! y[i, j] = x[i, j] / sum[k] x[i, k]    =>    y[i, j] = x[i, j] / t[i]
//! ```

use crate::loops::{Access, Block, Expr, Function, Index, Kernel, Node, Plan};
use crate::schedule::is_contraction;

/// Cheaper work is repeated rather than stored.
const LEAST_ISOLATED_COST: f64 = 16.0;
const LEAST_REPETITIONS: f64 = 3.0;

pub fn isolate(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| isolate_in(plan, kernel, block));
}

fn isolate_in(plan: &Plan, mut kernel: Kernel, block: &mut Block) {
    while let Some((part, around)) = find_part(plan, &kernel, kernel.value, &kernel.axes) {
        let Some((producer, load)) = extract(plan, part, &around, block) else { break };
        kernel.value = plan.replace_one(kernel.value, part, load);
        isolate_in(plan, producer, block);
    }
    block.push(kernel);
}

/// A part to take out, with the indices of the loops around it.
fn find_part(plan: &Plan, kernel: &Kernel, root: Expr, around: &[Index]) -> Option<(Expr, Vec<Index>)> {
    let (mut found, is_top) = (None, around.len() == kernel.axes.len());
    let has_rivals = is_top && plan.outer_reductions(root).len() > 1;
    plan.walk(&[root], |expr, node| {
        if found.is_some() || plan.cost(expr) < LEAST_ISOLATED_COST {
            return vec![];
        }
        let (moving, still): (Vec<Index>, Vec<Index>) =
            around.iter().partition(|&&it| plan.depends_on(expr, it));
        // A loop that may never run must not have its errors or its loads moved out of it.
        let always_runs = still.iter().all(|&index| plan.known_extent(index).is_some_and(|size| size > 0));
        let is_safe = always_runs || plan.is_safe_anywhere(expr);
        let is_own_nest = matches!(node, Node::Reduce(_))
            && (has_rivals || !is_top && expr != root)
            && is_contraction(plan, &moving, expr);
        if is_safe && (plan.volume(&still) >= LEAST_REPETITIONS || is_own_nest) && fits(plan, &moving) {
            found = Some((expr, around.to_vec()));
            return vec![];
        }
        match node {
            Node::Reduce(reduce) => {
                found = find_part(plan, kernel, reduce.body, &[around, &[reduce.index]].concat());
                vec![reduce.init]
            }
            _ => node.unconditional_children(),
        }
    });
    found
}

/// Whether these indices can be the axes of a temporary of moderate size.
fn fits(plan: &Plan, indices: &[Index]) -> bool {
    const MOST_ELEMENTS: f64 = (1u64 << 26) as f64;
    let is_axis = |&index: &Index| {
        let info = plan.index(index);
        plan.as_int(info.start) == Some(0)
            && info.capacity.is_some_and(|most| most as f64 <= MOST_ELEMENTS)
            && !indices.iter().any(|&other| plan.depends_on(info.stop, other))
    };
    indices.iter().all(is_axis) && plan.volume(indices) <= MOST_ELEMENTS
}

/// A kernel that stores `part` in a new local of `block`, and the load that reads it back.
///
/// The temporary has an axis for each index in `around` that the part depends on, in that order.
pub fn extract(plan: &Plan, part: Expr, around: &[Index], block: &mut Block) -> Option<(Kernel, Expr)> {
    let moving: Vec<_> = around.iter().copied().filter(|&index| plan.depends_on(part, index)).collect();
    let outlives =
        |&index: &Index| around.iter().all(|&other| !plan.depends_on(plan.index(index).stop, other));
    if !fits(plan, &moving) || !moving.iter().all(outlives) {
        return None;
    }
    let shape = moving.iter().map(|&index| plan.trips(index)).collect();
    let buffer = block.declare(plan.temporary(plan.element(part), shape));
    let axes: Vec<_> = moving.iter().map(|&index| plan.add_index(plan.index(index))).collect();
    let producer = Kernel {
        target: Access { buffer, subscripts: plan.points(&axes) },
        value: plan.substitute(part, moving.iter().copied().zip(plan.points(&axes))),
        axes,
        sites: vec![plan.site.get()],
    };
    Some((producer.without_unit_axes(plan), plan.load(Access { buffer, subscripts: plan.points(&moving) })))
}
