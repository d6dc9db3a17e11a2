//! Chooses the counting loops whose tables are [privatised](crate::transform::privatise) for threads.

use crate::loops::{Block, Function, Loop, Order, Plan, Statement, either};
use crate::model::Elementwise::Gt;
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
    plan.is_fixed(scatter.table).then_some(())?;
    let least = LEAST_PART_WORK.max(LEAST_WORK_PER_ELEMENT * plan.count(scatter.table) as f64);
    let parts = ((trips as f64 * plan.work(&whole.body) / least) as usize).min(MOST_PARTS).min(trips);
    let size = (parts > 1).then(|| trips.div_ceil(1 << parts.ilog2()))?;
    plan.site.set(whole.site);
    let tables = match plan.known_extent(whole.index) {
        Some(_) => format!("{} tables", trips.div_ceil(size)),
        None => format!("a table for every {size} iterations"),
    };
    plan.notes.add(whole.site, format!("counted in {tables}, which are then combined"));
    // A short run of a loop whose length is a run-time size would not repay its tables.
    let is_long = plan.binary(Gt, plan.extent(whole.index), plan.size(size));
    let plain = || plan.substitute_block(&whole.clone().into(), []);
    Some(either(plan, is_long, || scatter.privatise(size, GROUP), plain))
}
