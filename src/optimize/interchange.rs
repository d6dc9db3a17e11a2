//! Turns a triangular nest that works row by row, each element waiting for the one before it, into
//! one that works column by column, where a whole column is one kernel.
//!
//! ```text
//! for i                                for t
//!   for j in 0:i { first(i, j) }   =>    rest(t)
//!   rest(i)                              for i in t + 1:n { first(i, t) }
//! ```

use super::fuse::Eagerness;
use super::simplify::simplify;
use crate::loops::{Block, Expr, Function, Loop, Plan, Statement};

const LEAST_TRIPS: usize = 16;

pub fn interchange(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| by_columns(plan, whole).map(Block::from));
}

fn by_columns(plan: &Plan, whole: &Loop) -> Option<Loop> {
    let (Statement::For(inner), others) = whole.body.statements.split_first()? else { return None };
    let (rows, columns, row) = (plan.index(whole.index), plan.index(inner.index), plan.at(whole.index));
    let past_diagonal = plan.as_int(plan.sub(columns.stop, row)).filter(|past| (0..=1).contains(past))?;
    let inner_effects = plan.block_effects(&inner.body);
    if columns.start != rows.start
        || plan.known_extent(whole.index)? < LEAST_TRIPS
        || !plan.can_reorder(&whole.body)
        || whole.body.locals.iter().any(|&local| inner_effects.touches(local))
        || plan.carried_dependence(inner.index, &inner.body).is_none()
    {
        return None;
    }
    let first = |i, j| {
        let mut body = plan.substitute_block(&inner.body, [(whole.index, i), (inner.index, j)]);
        simplify(plan, &mut body, Eagerness::Free);
        body
    };
    let rest = |i| {
        let mut body = if past_diagonal == 1 { first(i, i) } else { Block::default() };
        let others = Block { locals: whole.body.locals.clone(), statements: others.to_vec() };
        body.append(plan.substitute_block(&others, [(whole.index, i)]));
        body
    };
    let after = |start: Expr| plan.range(plan.offset(start, 1), rows.stop);
    // The pairs that change places: a later row's early column, and an earlier row's later work.
    let early_column = row;
    let later_column = plan.at(after(early_column));
    let upper_row = plan.at(after(later_column));
    let overtaken = [(rest(later_column), later_column), (first(upper_row, later_column), upper_row)];
    if overtaken
        .iter()
        .any(|(work, own_row)| plan.may_conflict(work, &first(plan.at(after(*own_row)), early_column)))
    {
        return None;
    }
    let index = after(row);
    let mut column = Block::of(vec![Loop { index, body: first(plan.at(index), row), ..*inner }.into()]);
    simplify(plan, &mut column, Eagerness::Free);
    column.statements.iter().all(|statement| statement.as_kernel().is_some()).then_some(())?;
    plan.notes.add(whole.site, "runs column by column, since a column's elements do not wait for each other");
    let mut body = rest(row);
    body.append(column);
    Some(Loop { body, ..*whole })
}
