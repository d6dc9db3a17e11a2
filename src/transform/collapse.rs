//! Makes one index of two that only ever step through memory together. It undoes a split.
//!
//! ```text
//! r[i, j] = a[i, j] + 1      =>      r[f // M, f % M] = a[f // M, f % M] + 1, whose address is f
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Expr, Index, Kernel, Node, Plan, Reduce};

/// Later steps multiply a length by sizes of their own, which must not overflow.
const MOST_POINTS: usize = 1 << 56;

/// One index for two.
struct Joined {
    index: Index,
    /// The old ones in terms of it.
    values: [(Index, Expr); 2],
}

/// The kernel with as few axes as it can have.
pub fn axes(plan: &Plan, mut kernel: Kernel) -> Kernel {
    for position in (1..kernel.axes.len()).rev() {
        let accessed = [kernel.value, plan.load(kernel.target.clone())];
        if let Ok(joined) = join(plan, &accessed, kernel.axes[position - 1], kernel.axes[position]) {
            kernel = plan.substitute_kernel(&kernel, joined.values);
            kernel.axes.insert(position - 1, joined.index);
        }
    }
    kernel
}

/// The reduction together with as many as can be of those that continue it.
pub fn reduction(plan: &Plan, mut outer: Reduce) -> Reduce {
    while let Some(inner) = plan.continuation(&outer)
        && let Ok(joined) = join(plan, &[inner.body], outer.index, inner.index)
    {
        outer = Reduce { index: joined.index, body: plan.substitute(inner.body, joined.values), ..outer };
    }
    outer
}

/// As few indices as can take the place of these in all the expressions.
pub fn indices(plan: &Plan, indices: &mut Vec<Index>, roots: &mut [Expr]) {
    for position in (1..indices.len()).rev() {
        if let Ok(joined) = join(plan, roots, indices[position - 1], indices[position]) {
            roots.iter_mut().for_each(|root| *root = plan.substitute(*root, joined.values));
            indices.splice(position - 1..=position, [joined.index]);
        }
    }
}

fn join(plan: &Plan, roots: &[Expr], outer: Index, inner: Index) -> Legal<Joined> {
    let size = plan.known_extent(inner).filter(|&size| size > 0).ok_or("the inner length is not fixed")?;
    let capacity = plan.index(outer).capacity.and_then(|most| most.checked_mul(size));
    let capacity = capacity.filter(|&count| count < MOST_POINTS).ok_or("the joint length may overflow")?;
    let mut is_apart = false;
    plan.walk(roots, |expr, node| match node {
        _ if !plan.depends_on(expr, outer) && !plan.depends_on(expr, inner) => vec![],
        Node::Load(access) => {
            let strides = plan.stride(access, outer).zip(plan.stride(access, inner));
            is_apart |= strides.is_none_or(|(outer, inner)| Some(outer) != inner.checked_mul(size as i64));
            vec![]
        }
        Node::Index(_) => {
            is_apart = true;
            vec![]
        }
        Node::Reduce(reduce) => {
            is_apart |= plan.known_extent(reduce.index).is_none();
            node.children()
        }
        _ => node.children(),
    });
    refuse_if(is_apart, "the two indices are also used apart")?;
    let index = plan.bounded_axis(plan.scale(plan.extent(outer), size as i64), capacity);
    let at = plan.at(index);
    Ok(Joined {
        index,
        values: [(outer, plan.divide(at, size as i64)), (inner, plan.modulo(at, size as i64))],
    })
}
