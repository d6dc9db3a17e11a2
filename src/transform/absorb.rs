//! Moves the kernels that come before a parallel loop into it, a row to each iteration.
//!
//! ```text
//! t[i, j] = f(i, j)                               for i {
//! for i { … t[i, k] … }                =>           t[j] = f(i, j);  … t[k] …
//!                                                 }
//! ```
//!
//! A buffer that nothing else uses then needs only one row.

use crate::loops::{Access, Block, Buffer, Loop, Plan, Statement};

/// `rows` starts at 0, and comes after the statements of `block`. Takes as many as it can from their end.
pub fn absorb_kernels(plan: &Plan, block: &mut Block, rows: &mut Loop) {
    while let Some(Statement::Kernel(kernel)) = block.statements.last()
        && let [first, _, ..] = kernel.axes[..]
        && plan.extent(first) == plan.extent(rows.index)
        && plan.block_effects(&rows.body).touches(kernel.target.buffer)
        && !plan.may_fail(kernel.value)
    {
        let mut body = rows.body.clone();
        body.statements.insert(0, plan.substitute_kernel(kernel, [(first, plan.at(rows.index))]).into());
        if plan.carried_dependence(rows.index, &body).is_some() {
            break;
        }
        rows.body = body;
        block.statements.pop();
    }
}

/// Makes a buffer that only this loop uses a local of its body, if each iteration keeps to its own row. Tells if it has.
pub fn contract_to_row(plan: &Plan, rows: &mut Loop, buffer: Buffer) -> bool {
    let (info, effects) = (plan.buffer(buffer), plan.block_effects(&rows.body));
    let is_own_row = |access: &Access| access.buffer != buffer || access.subscripts[0] == plan.at(rows.index);
    let is_legal = info.shape.len() > 1
        && effects.writes.contains(&buffer)
        && !effects.whole.contains(&buffer)
        && plan.accesses(&rows.body).all().all(is_own_row);
    if is_legal {
        let row = rows.body.declare(plan.temporary(info.element, info.shape[1..].to_vec()));
        let contracted = |old: &Access| {
            (old.buffer == buffer).then(|| Access { buffer: row, subscripts: old.subscripts[1..].to_vec() })
        };
        rows.body.statements.iter_mut().for_each(|statement| plan.redirect(statement, &contracted));
    }
    is_legal
}
