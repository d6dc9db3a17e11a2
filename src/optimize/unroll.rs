//! [Unrolls](crate::transform::unroll) reductions of a few terms, which then fuse and vectorise as
//! elementwise work.

use crate::loops::{Expr, Function, Node, Plan, Set, Statement};
use crate::transform::unroll;

/// A nest of reductions that is this deep, and has more terms than this in all, is left whole.
const LEAST_KEPT_DEPTH: usize = 3;
const MOST_NEST_TERMS: f64 = 16.0;

pub fn unroll_reductions(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            if let Statement::Kernel(kernel) = statement
                && plan.has_reduction(kernel.value)
            {
                let kept = inner_parts_of_long_reductions(plan, kernel.value);
                kernel.value = plan.change_reductions(kernel.value, |expr, reduce| {
                    (!kept.contains(&expr)).then(|| unroll::terms(plan, reduce).ok())?
                });
            }
        }
    });
}

/// `sum[dy, dx, c]` over three channels is still one long reduction, and may be a contraction.
fn inner_parts_of_long_reductions(plan: &Plan, value: Expr) -> Set<Expr> {
    let mut kept = Set::default();
    for expr in plan.nodes(value) {
        let (mut parts, mut terms, mut inner) = (Vec::new(), 1.0, expr);
        while let Node::Reduce(reduce) = plan.node(inner) {
            parts.push(inner);
            (terms, inner) = (terms * plan.trips(reduce.index) as f64, reduce.body);
        }
        if parts.len() >= LEAST_KEPT_DEPTH && terms > MOST_NEST_TERMS {
            kept.extend(parts);
        }
    }
    kept
}
