//! Chooses the loops whose [totals are taken out](crate::transform::totals): those whose terms cost far more than adding them.

use super::raise::raise_block;
use crate::loops::{Block, Function, Kernel, Loop, Node, Order, Plan, Statement};
use crate::transform::totals::{Totals, with_subtotals};

/// A lighter term is computed while the addition before it is under way.
const LEAST_TERM_WORK: f64 = 10.0;
const LEAST_TRIPS: usize = 16;
/// Enough for threads, and few enough to stay in the cache.
const STRIP: usize = 1 << 14;

pub fn split_totals(plan: &Plan, function: &mut Function) {
    split_in(plan, &mut function.body);
}

/// Outer loops come first. Inside a long one that is parallel, the vectors and the threads have work already.
fn split_in(plan: &Plan, block: &mut Block) {
    for mut statement in std::mem::take(&mut block.statements) {
        let replacement = match &statement {
            Statement::For(whole) => split(plan, whole),
            Statement::Kernel(kernel) => split_reduction(plan, kernel),
            _ => None,
        };
        if let Some(replacement) = replacement {
            block.append(replacement);
            continue;
        }
        if !matches!(&statement, Statement::For(whole) if plan.trips(whole.index) >= LEAST_TRIPS && plan.carried_dependence(whole.index, &whole.body).is_none())
        {
            statement.blocks_mut().into_iter().for_each(|inner| split_in(plan, inner));
        }
        block.push(statement);
    }
}

fn split(plan: &Plan, whole: &Loop) -> Option<Block> {
    (plan.work(&whole.body) >= LEAST_TERM_WORK && plan.trips(whole.index) >= LEAST_TRIPS).then_some(())?;
    plan.site.set(whole.site);
    let whole = &with_subtotals(plan, whole);
    let totals = Totals::of(plan, whole).ok()?;
    plan.notes.add(whole.site, "its terms are computed first, in any order, and then added up");
    let mut block = totals.in_strips(STRIP);
    block.change_blocks(&mut |inner| raise_block(plan, inner));
    Some(block)
}

/// A reduction that must keep its order is such a loop too.
fn split_reduction(plan: &Plan, kernel: &Kernel) -> Option<Block> {
    let (&Node::Reduce(reduce), total) = (plan.node(kernel.value), kernel.target.buffer) else { return None };
    let is_plain = plan.buffer(total).is_register()
        && !plan.reads(reduce.body, total)
        && plan.fused_factors(&reduce, reduce.body).is_none();
    (is_plain && !reduce.regroups).then_some(())?;
    let step = Kernel { value: plan.binary(reduce.op, plan.value_of(total), reduce.body), ..kernel.clone() };
    let mut block = Block::from(Kernel { value: reduce.init, ..kernel.clone() });
    block.append(split(
        plan,
        &Loop { index: reduce.index, body: step.into(), order: Order::Written, site: kernel.site() },
    )?);
    Some(block)
}
