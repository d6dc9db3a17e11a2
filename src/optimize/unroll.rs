//! Writes out reductions of a few terms, which then fuse and vectorise as elementwise work.
//!
//! ```text
//! sum[k in 0:3] d[i, k]      =>      0 + d[i, 0] + d[i, 1] + d[i, 2]
//! ```

use super::MOST_NODES;
use crate::loops::{Expr, Function, Node, Plan, Set, Statement};

const MOST_TERMS: usize = 8;

pub fn unroll_reductions(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            if let Statement::Kernel(kernel) = statement
                && plan.has_reduction(kernel.value)
            {
                let kept = inner_parts_of_long_reductions(plan, kernel.value);
                let mut change =
                    |expr| if kept.contains(&expr) { expr } else { unrolled(plan, expr).unwrap_or(expr) };
                kernel.value = plan.transform(kernel.value, &mut Default::default(), &mut change);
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
        let is_long = parts.len() > 2 && terms > 2.0 * MOST_TERMS as f64;
        if is_long {
            kept.extend(parts);
        }
    }
    kept
}

pub fn unrolled(plan: &Plan, expr: Expr) -> Option<Expr> {
    let Node::Reduce(reduce) = plan.node(expr) else { return None };
    let terms = plan.known_extent(reduce.index).filter(|&terms| terms <= MOST_TERMS)?;
    if plan.has_reduction(reduce.body) && terms > 1 || terms * plan.nodes(reduce.body).len() > MOST_NODES / 2
    {
        return None;
    }
    let start = plan.index(reduce.index).start;
    let term = |step| plan.substitute(reduce.body, [(reduce.index, plan.offset(start, step as i64))]);
    Some((0..terms).fold(reduce.init, |total, step| plan.accumulate(reduce, total, term(step))))
}
