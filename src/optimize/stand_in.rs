//! The caller's memory cannot change places with another buffer. So a loop that would copy a result
//! in every round works on a local instead.
//!
//! ```text
//! for t { a = step(a) }      =>      s = a; for t { spare = step(s); swap s, spare }; a = s
//! ```

use super::coalesce::can_swap;
use crate::loops::{Block, Buffer, Kernel, Plan, Statement};

/// The two copies pay for themselves from this many rounds on.
const LEAST_ROUNDS: usize = 3;

/// `resolve` puts the swaps into a block.
pub fn stand_in_for_results(
    plan: &Plan,
    block: &mut Block,
    results: &[Buffer],
    resolve: &dyn Fn(&mut Block),
) {
    if !results.iter().any(|&result| can_swap(plan, result, &[])) {
        return;
    }
    for mut statement in std::mem::take(&mut block.statements) {
        let site = match &mut statement {
            Statement::For(inner) if plan.capacity(inner.index).is_none_or(|most| most >= LEAST_ROUNDS) => {
                inner.site
            }
            Statement::While { site, .. } => *site,
            other => {
                other
                    .blocks_mut()
                    .into_iter()
                    .for_each(|it| stand_in_for_results(plan, it, results, resolve));
                block.push(statement);
                continue;
            }
        };
        plan.site.set(site);
        let (written, mut after) = (plan.effects(&statement).writes, Vec::new());
        for &result in results.iter().filter(|&&it| written.contains(&it) && can_swap(plan, it, &[])) {
            let local = plan.temporary_like(result);
            let mut renamed = statement.clone();
            plan.rename(&mut renamed, result, local);
            let mut trial = Block::of(vec![renamed.clone()]);
            resolve(&mut trial);
            if always_swaps(&trial, local) {
                block.declare(local);
                block.push(Kernel::copy(plan, local, result, site));
                after.push(Kernel::copy(plan, result, local, site).into());
                statement = renamed;
            }
            plan.site.set(site);
        }
        block.push(statement);
        block.statements.append(&mut after);
    }
}

fn always_swaps(block: &Block, buffer: Buffer) -> bool {
    block.statements.iter().any(|statement| match statement {
        Statement::Swap(a, b) => [*a, *b].contains(&buffer),
        Statement::If { .. } => false,
        _ => statement.blocks().into_iter().any(|inner| always_swaps(inner, buffer)),
    })
}
