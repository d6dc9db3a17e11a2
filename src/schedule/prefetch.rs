//! Asks for memory before it is needed, where the processor would not foresee the need.
//!
//! A request names its element with a load, so that whatever rewrites subscripts moves it too.

use crate::loops::{Access, Expr, Index, Node, Op, Plan};

/// Whether an access is to a buffer of over this many times the second-level cache.
pub fn exceeds_cache(plan: &Plan, access: &Access, times: usize) -> bool {
    plan.buffer(access.buffer).bytes() > times * plan.machine.l2_bytes
}

/// The value, while asking for the memory `distance` elements past `access`.
pub fn requesting(plan: &Plan, value: Expr, access: &Access, distance: i64) -> Expr {
    plan.apply(Op::Prefetch(distance), &[value, plan.load(access.clone())])
}

/// The value without the requests around it, which may name a kernel's target but do not read it.
pub fn without_requests(plan: &Plan, value: Expr) -> Expr {
    match plan.node(value) {
        Node::Apply(Op::Prefetch(_), operands) => without_requests(plan, operands[0]),
        _ => value,
    }
}

/// The value, while asking for what it will read from large buffers some steps along an axis.
///
/// The processor foresees a long run along a row, but not the jump to the next row.
pub fn fetching_ahead(plan: &Plan, value: Expr, axis: Index, steps: usize) -> Expr {
    let ahead = |(load, access): (Expr, &Access)| {
        let distance = plan.stride(access, axis)?.checked_mul(steps as i64)?;
        (exceeds_cache(plan, access, 1) && distance != 0)
            .then(|| (load, requesting(plan, load, access, distance)))
    };
    plan.replace(value, &mut plan.loads(value).into_iter().filter_map(ahead).collect())
}
