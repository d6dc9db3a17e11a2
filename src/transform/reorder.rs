//! Changes the order of nested loops: interchange.
//!
//! Once its overlaps are resolved, a kernel's axes may take any order:
//! ```text
//! r[i, j] = f(i, j)                    =>    for j { r[i, j] = f(i, j) }
//! ```
//! The program's own loops may if no two iterations that change places conflict:
//! ```text
//! for i                                      for t
//!   for j in 0:i { first(i, j) }       =>      rest(t)
//!   rest(i)                                    for i in t + 1:n { first(i, t) }
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Block, Expr, Index, Kernel, Loop, Order, Plan, Statement};

/// Loops over all axes but `inner`, around what `build` makes of the kernel with only those.
pub fn with_innermost(kernel: &Kernel, inner: &[Index], build: impl FnOnce(Kernel) -> Block) -> Block {
    let outer: Vec<_> = kernel.axes.iter().copied().filter(|axis| !inner.contains(axis)).collect();
    build(Kernel { axes: inner.to_vec(), ..kernel.clone() }).in_loops(
        &outer,
        Order::Independent,
        kernel.site(),
    )
}

/// A loop for each axis, in their order, around a plain store.
pub fn into_loops(kernel: &Kernel) -> Block {
    with_innermost(kernel, &[], Block::from)
}

/// A loop over rows whose body starts with a loop over the columns up to the diagonal.
pub struct Triangle<'a> {
    plan: &'a Plan,
    rows: &'a Loop,
    pub columns: &'a Loop,
    rest: &'a [Statement],
    has_diagonal: bool,
}

/// The two halves of an iteration over columns.
pub struct ByColumns {
    /// What is left of the row that meets the column on the diagonal.
    pub diagonal: Block,
    /// The loop over the rows below.
    pub below: Loop,
}

impl<'a> Triangle<'a> {
    pub fn of(plan: &'a Plan, rows: &'a Loop) -> Legal<Self> {
        let Some((Statement::For(columns), rest)) = rows.body.statements.split_first() else {
            return Err("its body does not start with a loop");
        };
        let range = plan.index(columns.index);
        let past_diagonal = plan.as_int(plan.sub(range.stop, plan.at(rows.index)));
        let is_triangle = range.start == plan.index(rows.index).start && matches!(past_diagonal, Some(0 | 1));
        refuse_if(!is_triangle, "the inner loop does not run up to the diagonal")?;
        Ok(Self { plan, rows, columns, rest, has_diagonal: past_diagonal == Some(1) })
    }

    /// The body of the outer loop once its index counts columns.
    ///
    /// `simplify` is applied to each copy of the inner loop's body, before it is analysed.
    pub fn interchange(&self, simplify: impl Fn(&mut Block)) -> Legal<ByColumns> {
        let Self { plan, rows, columns, .. } = *self;
        refuse_if(!plan.can_reorder(&rows.body), "it does more than load and store elements")?;
        let inner_effects = plan.block_effects(&columns.body);
        let is_shared = rows.body.locals.iter().any(|&local| inner_effects.touches(local));
        refuse_if(is_shared, "the inner loop uses a variable of its row")?;
        let first = |row, column| {
            let mut body = plan.substitute_block(&columns.body, [(rows.index, row), (columns.index, column)]);
            simplify(&mut body);
            body
        };
        let rest = |row| {
            let mut body = if self.has_diagonal { first(row, row) } else { Block::default() };
            let others = Block { locals: rows.body.locals.clone(), statements: self.rest.to_vec() };
            body.append(plan.substitute_block(&others, [(rows.index, row)]));
            body
        };
        let after = |start: Expr| plan.range(plan.offset(start, 1), plan.index(rows.index).stop);
        // The pairs that change places: a later row's early column, and an earlier row's later work.
        let column = plan.at(rows.index);
        let later_column = plan.at(after(column));
        let upper_row = plan.at(after(later_column));
        for (work, row) in [(rest(later_column), later_column), (first(upper_row, later_column), upper_row)] {
            let is_overtaken = plan.may_conflict(&work, &first(plan.at(after(row)), column));
            refuse_if(is_overtaken, "a row needs the whole of a row above it")?;
        }
        let index = after(column);
        let below = Loop { index, body: first(plan.at(index), column), order: Order::Written, ..*columns };
        Ok(ByColumns { diagonal: rest(column), below })
    }
}
