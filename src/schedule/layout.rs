//! Copies a small operand that is read many times across its rows into the order that vectors want.
//!
//! ```text
//!                                            t[j] = p[j, 0]
//! d[i, j] = p[j, 0] - p[i, 0]       =>       d[i, j] = t[j] - p[i, 0]
//! ```

use crate::loops::{Expr, Function, Index, Kernel, Plan};
use crate::transform::extract::extract;

const LEAST_REUSE: f64 = 16.0;
/// A shorter index gains too little from vectors to repay a copy.
const LEAST_VECTORS: usize = 2;

pub fn pack_operands(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |mut kernel, block| {
        let bound = plan.kernel_indices(&kernel);
        if let Some((along, strided)) = best_index(plan, &kernel, &bound) {
            let order: Vec<_> =
                bound.iter().copied().filter(|&index| index != along).chain([along]).collect();
            for load in strided {
                let Ok((copy, packed)) = extract(plan, load, &order, block) else { continue };
                plan.notes.add(kernel.site(), "an operand is first copied into an order that suits vectors");
                kernel.value = plan.replace_one(kernel.value, load, packed);
                block.push(copy);
            }
        }
        block.push(kernel);
    });
}

/// The index that needs the fewest loads copied to be the vector axis, and those loads.
fn best_index(plan: &Plan, kernel: &Kernel, bound: &[Index]) -> Option<(Index, Vec<Expr>)> {
    let reductions = plan.outer_reductions(kernel.value);
    if kernel.axes.is_empty() || reductions.iter().any(|&(expr, _)| plan.is_contraction(&kernel.axes, expr)) {
        return None;
    }
    let stored = kernel.axes.iter().copied().filter(|&axis| plan.stride(&kernel.target, axis) == Some(1));
    let reduced = reductions.iter().filter_map(|(_, reduce)| reduce.regroups.then_some(reduce.index));
    let (loads, lanes) = (plan.loads(kernel.value), plan.natural_lanes(&[kernel.value]));
    let option = |index: Index| {
        let strided = loads.iter().filter(|(_, access)| !matches!(plan.stride(access, index), Some(0 | 1)));
        let is_worth_copying = |load: Expr| {
            let still = bound.iter().copied().filter(|&axis| !plan.depends_on(load, axis));
            plan.volume(&still.collect::<Vec<_>>()) >= LEAST_REUSE
                && plan.as_load(load).is_some_and(|access| plan.is_in_bounds(access))
        };
        let strided: Option<Vec<_>> =
            strided.map(|&(load, _)| is_worth_copying(load).then_some(load)).collect();
        Some((index, strided?))
            .filter(|_| plan.trips(index) >= LEAST_VECTORS * lanes && bound.contains(&index))
    };
    stored.chain(reduced).filter_map(option).min_by_key(|(_, copied)| copied.len())
}
