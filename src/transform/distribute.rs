//! Gives each statement of a loop a loop of its own: distribution, or fission.
//!
//! ```text
//! for i { s = f(i); r[i] = g(s) }      =>      for i { s[i] = f(i) };  for i { r[i] = g(s[i]) }
//! ```
//!
//! A variable that passes between the statements must first get an element for each iteration.

use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Loop, Plan, Statement};

pub fn distribute(plan: &Plan, whole: &Loop) -> Legal<Vec<Loop>> {
    let statements = &whole.body.statements;
    refuse_if(!whole.body.locals.is_empty(), "its statements may share a variable")?;
    let governs_others =
        |statement: &Statement| matches!(statement, Statement::Let(..) | Statement::Check(_));
    refuse_if(statements.iter().any(governs_others), "its statements rest on a `let` or a check")?;
    let effects = plan.block_effects(&whole.body);
    let is_opaque = effects.must_follow_errors() || !effects.whole.is_empty();
    refuse_if(is_opaque, "it does more than load and store elements")?;
    let accesses: Vec<_> = statements.iter().map(|statement| plan.statement_accesses(statement)).collect();
    for (position, writer) in accesses.iter().enumerate() {
        let mut others = accesses[..position].iter().chain(&accesses[position + 1..]);
        let is_crossed = others.any(|other| plan.may_cross(writer, other, whole.index));
        refuse_if(is_crossed, "two statements meet at an element in different iterations")?;
    }
    let alone = |statement: &Statement| Loop { body: Block::of(vec![statement.clone()]), ..*whole };
    Ok(statements.iter().map(alone).collect())
}

/// Scalar expansion: the loop with each of its variables in a new local of `outside`.
pub fn expand_scalars(plan: &Plan, whole: &Loop, outside: &mut Block) -> Legal<Loop> {
    let step = plan.sub(plan.at(whole.index), plan.index(whole.index).start);
    let mut body = Block::of(whole.body.statements.clone());
    for &local in &whole.body.locals {
        let info = plan.buffer(local);
        refuse_if(!info.is_register(), "each iteration has a tensor of its own")?;
        refuse_if(!plan.is_sized(whole.index), "its number of iterations has no bound")?;
        let buffer = outside.declare(plan.temporary(info.element, vec![plan.room(whole.index)]));
        let expanded =
            |old: &Access| (old.buffer == local).then(|| Access { buffer, subscripts: vec![step] });
        body.statements.iter_mut().for_each(|statement| plan.redirect(statement, &expanded));
    }
    Ok(Loop { body, ..*whole })
}
