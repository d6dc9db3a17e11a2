//! Drops a fill that a later loop overwrites before anything reads it.
//!
//! ```text
//! t[i, j] = 0
//! for i in 0:n { …; t[i, j] = row[j] }      =>      for i in 0:n { …; t[i, j] = row[j] }
//! ```

use crate::loops::{Buffer, Function, Index, Map, Plan, Statement};

pub fn drop_fills(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        let (mut fills, mut is_dropped) =
            (Map::<Buffer, usize>::default(), vec![false; block.statements.len()]);
        for (position, statement) in block.statements.iter().enumerate() {
            if !fills.is_empty() {
                let effects = plan.effects(statement);
                for buffer in effects.touched() {
                    let is_unread = !effects.reads.contains(&buffer) && !effects.whole.contains(&buffer);
                    if let Some(fill) = fills.remove(&buffer) {
                        is_dropped[fill] = is_unread && overwrites(plan, statement, buffer, &[]);
                    }
                }
            }
            if let Statement::Kernel(kernel) = statement
                && !kernel.axes.is_empty()
                && !plan.has_loads(kernel.value)
                && !plan.may_fail(kernel.value)
            {
                fills.insert(kernel.target.buffer, position);
            }
        }
        let mut is_dropped = is_dropped.into_iter();
        block.statements.retain(|_| is_dropped.next() == Some(false));
    });
}

/// Whether a statement, in the loops over `outer`, stores to every element.
fn overwrites(plan: &Plan, statement: &Statement, buffer: Buffer, outer: &[Index]) -> bool {
    match statement {
        Statement::For(inner) => {
            let indices = [outer, &[inner.index]].concat();
            inner.body.statements.iter().any(|statement| overwrites(plan, statement, buffer, &indices))
        }
        Statement::Kernel(kernel) if kernel.target.buffer == buffer => {
            let mut indices = [outer, &kernel.axes].concat();
            let is_covered =
                kernel.target.subscripts.iter().zip(&plan.buffer(buffer).shape).all(|(&subscript, &size)| {
                    let spans_axis = |&index: &Index| {
                        let backwards = plan.sub(plan.offset(size, -1), plan.at(index));
                        plan.index(index).start == plan.int(0)
                            && [plan.length(index), plan.extent(index)].contains(&size)
                            && [plan.at(index), backwards].contains(&subscript)
                    };
                    indices.iter().position(spans_axis).map(|own| indices.remove(own)).is_some()
                        || size == plan.int(1)
                });
            is_covered && indices.is_empty()
        }
        _ => false,
    }
}
