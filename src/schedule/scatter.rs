//! Chooses the counting loops whose tables are [privatised](crate::transform::privatise) for threads.

use crate::loops::{Block, Function, Loop, Order, Plan, Statement};
use crate::transform::privatise::Scatter;

const MOST_PARTS: usize = 16;
/// So many iterations are written out. One load that often meets a recent store is made to wait for all.
const GROUP: usize = 8;
/// A part does at least this much work, and this much for each element of its table.
const LEAST_PART_WORK: f64 = 50_000.0;
const LEAST_WORK_PER_ELEMENT: f64 = 16.0;

pub fn privatise_scatters(plan: &Plan, function: &mut Function) {
    privatise_in(plan, &mut function.body);
}

/// Outer loops go first, as they have the most to share.
fn privatise_in(plan: &Plan, block: &mut Block) {
    for mut statement in std::mem::take(&mut block.statements) {
        if let Statement::For(whole) = &statement
            && let Some(parts) = in_parts(plan, whole)
        {
            block.append(parts);
            continue;
        }
        if !matches!(statement, Statement::For(Loop { order: Order::Analysed, .. })) {
            statement.blocks_mut().into_iter().for_each(|inner| privatise_in(plan, inner));
        }
        block.push(statement);
    }
}

fn in_parts(plan: &Plan, whole: &Loop) -> Option<Block> {
    let scatter = (whole.order == Order::Serial).then(|| Scatter::of(plan, whole).ok())??;
    let trips = plan.trips(whole.index);
    let least = LEAST_PART_WORK.max(LEAST_WORK_PER_ELEMENT * plan.buffer(scatter.table).count() as f64);
    let parts = ((trips as f64 * plan.work(&whole.body) / least) as usize).min(MOST_PARTS).min(trips);
    let size = (parts > 1).then(|| trips.div_ceil(1 << parts.ilog2()))?;
    plan.site.set(whole.site);
    plan.notes
        .add(whole.site, format!("counted in {} tables, which are then combined", trips.div_ceil(size)));
    Some(scatter.privatise(size, GROUP))
}
