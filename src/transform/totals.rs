//! Takes the updates of totals out of a loop, so that the rest of it can run in any order.
//!
//! ```text
//! for i { …; s = s + f(i) }      =>      for each strip { for i { …; t[i] = f(i) };  s = s + sum[k] t[k] }
//! ```
//!
//! The terms are still added in their order, unless the loop allows another.

use super::split::{Strips, may_count};
use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Buffer, Expr, Kernel, Loop, Order, Plan, Reduce, Set, Statement};
use crate::model::Elementwise;
use std::collections::BTreeSet;

/// Each takes a pass over the loop.
const MOST_TOTALS: usize = 8;

pub struct Totals<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    /// Each update's position in the body, its operation and its term.
    updates: Vec<(usize, Elementwise, Expr)>,
}

impl<'a> Totals<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Legal<Self> {
        let (accesses, mut rest) = (plan.accesses(&whole.body), whole.body.clone());
        let update = |(position, statement): (usize, &Statement)| {
            let Kernel { target, value, .. } =
                statement.as_kernel().filter(|it| plan.buffer(it.target.buffer).is_register())?;
            let (op, term) =
                plan.as_update(*value, plan.load(target.clone()), whole.order == Order::Regroups)?;
            // The update itself is one load and one store, of a variable from outside.
            let is_alone = accesses.all().filter(|it| it.buffer == target.buffer).count() == 2
                && !plan.reads(term, target.buffer);
            is_alone.then(|| rest.locals.push(target.buffer)).map(|()| (position, op, term))
        };
        let updates = Vec::from_iter(whole.body.statements.iter().enumerate().filter_map(update));
        refuse_if(updates.is_empty(), "it adds to no total")?;
        // Each level would hold a strip, and a worker has a smaller stack.
        refuse_if(plan.block_effects(&whole.body).may_recurse, "it may recurse")?;
        may_count(plan, whole.index)?;
        plan.carried_dependence(whole.index, &rest).map_or(Ok(Self { plan, whole, updates }), Err)
    }

    pub fn in_strips(&self, size: usize) -> Block {
        let (plan, whole) = (self.plan, self.whole);
        let strips = Strips::of(plan, whole.index, size);
        strips.each(Order::Serial, |number| {
            let (part, mut block, mut body) = (strips.part(number), Block::default(), whole.body.clone());
            // Totals that keep their order share a loop, where each hides the others' waits.
            let (later, mut in_order, mut regrouped) =
                (plan.renewed(part.index), Block::default(), Block::default());
            for &(position, op, term) in &self.updates {
                let Statement::Kernel(kernel) = &mut body.statements[position] else {
                    unreachable!("it is an update")
                };
                let (place, init) = (
                    block.declare_over(plan, plan.element(term), &[part.index]),
                    plan.load(kernel.target.clone()),
                );
                let stored = |index| plan.load(Access { subscripts: vec![plan.at(index)], ..place });
                if whole.order == Order::Regroups || !plan.element(term).is_float() {
                    let index = plan.renewed(part.index);
                    let value = plan.reduce(Reduce { op, index, init, body: stored(index), regroups: true });
                    regrouped.push(Kernel { value, ..kernel.clone() });
                } else {
                    in_order.push(Kernel { value: plan.binary(op, init, stored(later)), ..kernel.clone() });
                }
                (kernel.target, kernel.value) = (place, term);
            }
            let body = plan.substitute_block(
                &body,
                [(whole.index, plan.add(plan.index(whole.index).start, part.value))],
            );
            block.append(body.in_loops(&[part.index], Order::Written, whole.site));
            block.append(in_order.in_loops(&[later], Order::Written, whole.site));
            block.append(regrouped);
            block
        })
    }
}

/// The loop with a subtotal for each iteration, for the integer totals that it updates in inner loops or several places.
pub fn with_subtotals(plan: &Plan, whole: &Loop) -> Loop {
    let (mut body, effects) = (whole.body.clone(), plan.block_effects(&whole.body));
    let accesses = plan.accesses(&whole.body);
    let is_integer = |&it: &Buffer| plan.buffer(it).is_register() && !plan.buffer(it).element.is_float();
    let totals: BTreeSet<_> = accesses.stores.iter().map(|store| store.buffer).filter(is_integer).collect();
    for total in totals.into_iter().take(MOST_TOTALS) {
        let is_plain =
            |it: &Buffer| !effects.whole.contains(it) && (*it == total || accesses.private.contains(it));
        let Some((op, _)) =
            running_total(plan, &body, total).filter(|(_, copies)| copies.iter().all(is_plain))
        else {
            continue;
        };
        let (element, sum) = (plan.buffer(total).element, plan.value_of(total));
        let own = body.declare(plan.register(element, 1));
        body.statements.iter_mut().for_each(|statement| plan.rename(statement, total, own));
        body.statements
            .insert(0, Kernel::store(Access::scalar(own), plan.identity(op, element), whole.site).into());
        body.push(Kernel::store(Access::scalar(total), plan.binary(op, sum, plan.value_of(own)), whole.site));
    }
    Loop { body, ..*whole }
}

/// The one operation that takes a total further, and the variables that it passes through, if nothing else reads those.
fn running_total(plan: &Plan, body: &Block, total: Buffer) -> Option<(Elementwise, Set<Buffer>)> {
    let (mut statements, mut copies, mut ops) = (Vec::new(), Set::from_iter([total]), Set::default());
    body.walk(&mut |statement| statements.push(statement));
    let source =
        |copies: &Set<Buffer>, expr| plan.loaded(expr).map(|it| it.buffer).find(|it| copies.contains(it));
    for kernel in statements.iter().filter_map(|it| it.as_kernel()) {
        copies.extend(source(&copies, kernel.value).map(|_| kernel.target.buffer));
    }
    for statement in statements {
        match statement.as_kernel().filter(|it| copies.contains(&it.target.buffer)) {
            Some(kernel) => {
                let old = plan.value_of(
                    source(&copies, kernel.value)
                        .filter(|_| plan.buffer(kernel.target.buffer).is_register())?,
                );
                if kernel.value != old {
                    let (op, term) = plan.as_update(kernel.value, old, false)?;
                    ops.insert(source(&copies, term).is_none().then_some(op)?);
                }
            }
            None => statement.exprs().into_iter().all(|it| source(&copies, it).is_none()).then_some(())?,
        }
    }
    let [op] = Vec::from_iter(ops)[..] else { return None };
    Some((op, copies))
}
