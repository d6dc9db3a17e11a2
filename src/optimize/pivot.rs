//! Splits a loop's index set at the one iteration that stores what all the others read.
//!
//! ```text
//!                                          a[j] = f(a[j], a[k])    for j in 0:k
//! for j { a[j] = f(a[j], a[k]) }     =>    a[k] = f(a[k], a[k])
//!                                          a[j] = f(a[j], a[k])    for j in k + 1:n
//! ```

use super::raise::raise_block;
use crate::loops::{Block, Function, Loop, Plan, Statement};
use crate::transform::split::{Around, around};

/// A shorter loop gains less from vectors than it loses by being three.
const LEAST_TRIPS: usize = 32;

pub fn split_at_pivots(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| split(plan, whole));
}

fn split(plan: &Plan, whole: &Loop) -> Option<Block> {
    let [Statement::Kernel(kernel)] = &whole.body.statements[..] else { return None };
    (plan.trips(whole.index) >= LEAST_TRIPS && whole.body.locals.is_empty()).then_some(())?;
    let bound = plan.kernel_indices(kernel);
    let pivot = (plan.loaded(kernel.value).filter(|read| read.buffer == kernel.target.buffer))
        .find_map(|read| plan.only_meeting(&kernel.target, read, whole.index, &|it| bound.contains(&it)))?;
    let Around { before, at, after } = around(plan, whole, pivot).ok()?;
    let mut parts = Block::from(before);
    parts.append(at);
    parts.push(after);
    raise_block(plan, &mut parts);
    parts.statements.iter().all(|part| part.as_kernel().is_some()).then_some(())?;
    plan.notes.add(whole.site, "split around the one iteration that stores what the others read");
    Some(parts)
}
