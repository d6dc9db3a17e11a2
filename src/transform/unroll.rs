//! Writes out every iteration of a loop, or every term of a reduction.
//!
//! ```text
//! for i in 0:2 { f(i) }      =>      f(0); f(1)
//! sum[k in 0:3] d[i, k]      =>      0 + d[i, 0] + d[i, 1] + d[i, 2]
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Block, Expr, Index, Loop, Order, Plan, Reduce, Set};

/// Nothing longer is written out, so that the program stays in proportion to its source.
pub const MOST_COPIES: usize = 8;
const MOST_REDUCTION_NODES: usize = 200;

/// Each value of an index.
pub fn values(plan: &Plan, index: Index) -> Legal<impl ExactSizeIterator<Item = Expr>> {
    let count = plan.known_extent(index).ok_or("its length is not fixed")?;
    refuse_if(count > MOST_COPIES, "it is too long")?;
    Ok((0..count).map(move |step| plan.offset(plan.index(index).start, step as i64)))
}

/// The copies share those of the body's locals whose sizes are the same in all.
pub fn iterations(plan: &Plan, whole: &Loop) -> Legal<Block> {
    refuse_if(matches!(whole.order, Order::Threads { .. }), "its iterations are tasks for threads")?;
    let mut copies = Block::default();
    values(plan, whole.index)?
        .for_each(|value| copies.append(plan.substitute_block(&whole.body, [(whole.index, value)])));
    let mut seen = Set::default();
    copies.locals.retain(|&local| seen.insert(local));
    Ok(copies)
}

pub fn terms(plan: &Plan, reduce: Reduce) -> Legal<Expr> {
    let values = values(plan, reduce.index)?;
    let is_large = plan.has_reduction(reduce.body) && values.len() > 1
        || values.len() * plan.nodes(reduce.body).len() > MOST_REDUCTION_NODES;
    refuse_if(is_large, "its term is too large to copy")?;
    let term = |value| plan.substitute(reduce.body, [(reduce.index, value)]);
    Ok(values.fold(reduce.init, |total, value| plan.accumulate(&reduce, total, term(value))))
}
