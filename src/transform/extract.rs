//! Computes a part of a kernel before it, in a kernel of its own. It undoes [`inline`](super::inline).
//!
//! ```text
//!                                             t[i] = sum[k] x[i, k]
//! y[i, j] = x[i, j] / sum[k] x[i, k]    =>    y[i, j] = x[i, j] / t[i]
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Expr, Index, Kernel, Plan};

const MOST_ELEMENTS: f64 = (1u64 << 26) as f64;

/// Whether these indices can be the axes of a temporary of moderate size.
pub fn may_store(plan: &Plan, indices: &[Index]) -> Legal {
    for (index, info) in indices.iter().map(|&index| (index, plan.index(index))) {
        let is_axis =
            plan.as_int(info.start) == Some(0) && !indices.iter().any(|&it| plan.depends_on(info.stop, it));
        refuse_if(!is_axis, "its points do not form a box")?;
        refuse_if(
            !plan.is_sized(index) || plan.trips(index) as f64 > MOST_ELEMENTS,
            "it is too large to store",
        )?;
    }
    refuse_if(plan.volume(indices) > MOST_ELEMENTS, "it is too large to store")
}

/// A kernel that stores `part` in a new local of `block`, and the load that reads it back.
///
/// The temporary has an axis for each index in `around` that the part depends on, in that order.
/// The part is evaluated at all of its points, so the caller must know that nothing protects it.
pub fn extract(plan: &Plan, part: Expr, around: &[Index], block: &mut Block) -> Legal<(Kernel, Expr)> {
    let moving: Vec<_> = around.iter().copied().filter(|&index| plan.depends_on(part, index)).collect();
    may_store(plan, &moving)?;
    let varies = |&index: &Index| around.iter().any(|&other| plan.depends_on(plan.index(index).stop, other));
    refuse_if(moving.iter().any(varies), "its points do not form a box")?;
    let axes: Vec<_> = moving.iter().map(|&index| plan.renewed(index)).collect();
    let target = block.declare_over(plan, plan.element(part), &axes);
    let value = plan.substitute(part, moving.iter().copied().zip(plan.points(&axes)));
    let stored = Access { buffer: target.buffer, subscripts: plan.points(&moving) };
    let producer = Kernel { axes, target, value, sites: vec![plan.site.get()] };
    Ok((producer.without_unit_axes(plan), plan.load(stored)))
}
