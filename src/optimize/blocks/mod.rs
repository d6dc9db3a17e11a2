//! Finds the matrix products inside a loop whose iterations each do a little of one.
//!
//! Factorisations, triangular solves and recurrences are such loops. The loop is taken a block of
//! iterations at a time. Work that the block does not affect is done before it ([`advance`]), and
//! work that it does not need is done after it ([`delay`]). Either is then a contraction.
//! Every element still gets the same operations, and in the same order unless a `sum` may regroup.

mod advance;
mod delay;

use crate::loops::{Block, Expr, Function, Index, Loop, Order, Plan, Statement};
use crate::transform::split::strip_mine;

const MOST_STATEMENTS: usize = 16;
const TRIPS: std::ops::Range<usize> = 64..1 << 32;
/// The limits on a block's number of iterations, and what that is a multiple of.
const LEAST_SIZE: usize = 16;
const MOST_SIZE: usize = 64;
const SIZE_UNIT: usize = 8;

/// One block of a loop's iterations.
struct Strip<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    size: usize,
    /// Runs through the block.
    index: Index,
    before: Block,
    body: Block,
    after: Block,
}

pub fn block_loops(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| blocked(plan, whole).map(Block::from));
}

fn blocked(plan: &Plan, whole: &Loop) -> Option<Loop> {
    let trips = plan.whole_trips(whole.index).filter(|trips| TRIPS.contains(trips))?;
    // Work inside a block grows with its size, and passes over the whole matrix with their number.
    let size = trips.isqrt().next_multiple_of(SIZE_UNIT).clamp(LEAST_SIZE, MOST_SIZE);
    let has_axes =
        |statement: &Statement| statement.as_kernel().is_some_and(|kernel| !kernel.axes.is_empty());
    let statements = &whole.body.statements;
    // What moves out of the loop cannot use the value of a `Let` inside it.
    let has_let = statements.iter().any(|statement| matches!(statement, Statement::Let(..)));
    if statements.len() > MOST_STATEMENTS
        || has_let
        || !statements.iter().any(has_axes)
        || !plan.can_reorder(&whole.body)
    {
        return None;
    }
    plan.site.set(whole.site);
    let (number, Loop { index, body, .. }) = strip_mine(plan, whole, size).ok()?;
    let mut strip =
        Strip { plan, whole, size, index, before: Block::default(), body, after: Block::default() };
    for position in 0..strip.body.statements.len() {
        strip.advance(position);
    }
    for position in (0..strip.body.statements.len()).rev() {
        strip.delay(position);
    }
    let Strip { mut before, body, after, .. } = strip;
    if before.statements.is_empty() && after.statements.is_empty() {
        return None;
    }
    plan.notes.add(whole.site, format!("blocked: {size} iterations share the work of a matrix product"));
    before.push(Loop { index, body, ..*whole });
    before.append(after);
    Some(Loop { index: number, body: before, order: Order::Written, site: whole.site })
}

impl Strip<'_> {
    fn first(&self) -> Expr {
        self.plan.index(self.index).start
    }

    fn last(&self) -> Expr {
        self.plan.offset(self.plan.index(self.index).stop, -1)
    }

    /// An index's extent in one iteration.
    fn extent_at(&self, index: Index, iteration: Expr) -> Expr {
        self.plan.substitute(self.plan.extent(index), [(self.index, iteration)])
    }

    /// How much an index's extent changes from one iteration to the next.
    fn growth(&self, index: Index) -> Option<i64> {
        self.plan.slope(self.plan.extent(index), self.index)
    }
}
