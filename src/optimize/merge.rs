//! Joins successive stores to the same elements.
//!
//! ```text
//! c[i, j] = 0
//! c[i, j] = c[i, j] + a[i] * b[j]      =>      c[i, j] = 0 + a[i] * b[j]
//! ```

use super::MOST_NODES;
use crate::loops::{Block, Buffer, Expr, Kernel, Map, Node, Plan, Statement};

/// Gives whether anything changed.
pub fn merge_block(plan: &Plan, block: &mut Block) -> bool {
    let mut done: Vec<Option<Statement>> = Vec::new();
    let (mut last_touch, mut last_write) = (Map::<Buffer, usize>::default(), Map::<Buffer, usize>::default());
    let (mut last_barrier, mut changed) = (None, false);
    for mut statement in block.statements.drain(..) {
        if let Statement::Kernel(second) = &mut statement
            && let Some(&position) = last_touch.get(&second.target.buffer)
            && let Some(Statement::Kernel(first)) = &done[position]
            && first.target.buffer == second.target.buffer
            && plan.loaded(first.value).all(|access| last_write.get(&access.buffer) <= Some(&position))
            && (!plan.may_fail(first.value) || last_barrier < Some(position))
            && let Some(value) = merged(plan, first, second)
        {
            if value != second.value {
                second.value = value;
                second.absorb_sites(&first.sites);
            }
            done[position] = None;
            changed = true;
        }
        let effects = plan.effects(&statement);
        last_touch.extend(effects.touched().map(|buffer| (buffer, done.len())));
        last_write.extend(effects.writes.iter().map(|&buffer| (buffer, done.len())));
        if effects.must_follow_errors() {
            last_barrier = Some(done.len());
        }
        done.push(Some(statement));
    }
    block.statements = done.into_iter().flatten().collect();
    changed
}

/// The value with which `second` alone does the work of both.
fn merged(plan: &Plan, first: &Kernel, second: &Kernel) -> Option<Expr> {
    let (buffer, own) = (second.target.buffer, plan.load(second.target.clone()));
    if second.target.subscripts.iter().any(|&subscript| plan.has_loads(subscript)) {
        return None;
    }
    if !plan.reads(second.value, buffer) && second.fills_target(plan) {
        return (!first.may_miss_target(plan)).then_some(second.value);
    }
    let earlier = aligned(plan, first, second)?;
    let reads_others =
        plan.loads(second.value).iter().any(|&(load, access)| access.buffer == buffer && load != own);
    let is_repeated = plan.nodes(second.value).iter().any(|&expr| match *plan.node(expr) {
        Node::Reduce(reduce) => plan.reads(reduce.body, buffer),
        Node::If(_, yes, no) => plan.reads(yes, buffer) || plan.reads(no, buffer),
        _ => false,
    });
    let is_slower = is_repeated && plan.cost(earlier) > 1.0
        || plan.has_reduction(earlier) && plan.has_reduction(second.value)
        || plan.nodes(earlier).len() + plan.nodes(second.value).len() > MOST_NODES;
    (!reads_others && !is_slower).then(|| plan.replace_one(second.value, own, earlier))
}

/// The first kernel's value in terms of the second's axes, if they store the same elements.
fn aligned(plan: &Plan, first: &Kernel, second: &Kernel) -> Option<Expr> {
    if first.axes.len() != second.axes.len() {
        return None;
    }
    let mut point = Vec::new();
    for &axis in &first.axes {
        let position =
            first.target.subscripts.iter().position(|&subscript| plan.depends_on(subscript, axis))?;
        let &twin = second.axes.iter().find(|&&other| {
            plan.depends_on(second.target.subscripts[position], other)
                && plan.extent(other) == plan.extent(axis)
        })?;
        point.push((axis, plan.at(twin)));
    }
    let moved = |expr| plan.substitute(expr, point.iter().copied());
    (moved(plan.load(first.target.clone())) == plan.load(second.target.clone())).then(|| moved(first.value))
}
