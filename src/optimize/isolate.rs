//! Chooses the parts of a kernel that are [extracted](crate::transform::extract) from it: costly work
//! that one of its loops would repeat, and all but one of its contractions.

use crate::loops::{Block, Expr, Function, Index, Kernel, Node, Plan};
use crate::transform::extract::{extract, may_store};

/// Cheaper work is repeated rather than stored.
const LEAST_ISOLATED_COST: f64 = 16.0;
const LEAST_REPETITIONS: f64 = 3.0;

pub fn isolate(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| isolate_in(plan, kernel, block));
}

fn isolate_in(plan: &Plan, mut kernel: Kernel, block: &mut Block) {
    while let Some((part, around)) = find_part(plan, &kernel, kernel.value, &kernel.axes) {
        let Ok((producer, load)) = extract(plan, part, &around, block) else { break };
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
            && plan.is_contraction(&moving, expr);
        if is_safe
            && (plan.volume(&still) >= LEAST_REPETITIONS || is_own_nest)
            && may_store(plan, &moving).is_ok()
        {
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
