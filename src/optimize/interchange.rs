//! Chooses the triangular nests that are [reordered](crate::transform::reorder) to run column by column:
//! those where each element of a row waits for the one before it, while a whole column is one kernel.

use super::fuse::Eagerness;
use super::simplify::{note_fusions, simplify};
use crate::loops::{Block, Function, Loop, Order, Plan};
use crate::transform::reorder::{ByColumns, Triangle};

const LEAST_TRIPS: usize = 16;

pub fn interchange(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| by_columns(plan, whole).map(Block::from));
}

fn by_columns(plan: &Plan, whole: &Loop) -> Option<Loop> {
    let nest =
        Triangle::of(plan, whole).ok().filter(|_| plan.whole_trips(whole.index) >= Some(LEAST_TRIPS))?;
    plan.carried_dependence(nest.columns.index, &nest.columns.body)?;
    let simplify = |block: &mut Block| simplify(plan, block, Eagerness::Free);
    let ByColumns { diagonal: mut body, below } = nest.interchange(simplify).ok()?;
    let mut column = Block::from(below);
    simplify(&mut column);
    column.statements.iter().all(|statement| statement.as_kernel().is_some()).then_some(())?;
    plan.notes.add(whole.site, "runs column by column, since a column's elements do not wait for each other");
    note_fusions(plan, &column);
    body.append(column);
    Some(Loop { body, order: Order::Written, ..*whole })
}
