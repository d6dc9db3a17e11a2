//! Gives threads the outermost independent loops that have enough work, and chooses their tasks' size.
//!
//! ```text
//! for i in 0:1000 (independent) { … }      =>      for i in 0:1000 (threads) { … }
//! ```

use super::workload;
use crate::loops::{Block, Function, Loop, Op, Order, Plan, Statement, Tasks};
use crate::model::Element::{F64, I64};
use crate::model::Elementwise::{Div, FloorDiv, Mod};

/// About ten microseconds. Waking threads for less costs more than it saves.
const LEAST_THREADED_WORK: f64 = 50_000.0;
/// Nobody expects threads for less, so `--explain` says nothing of it.
const LEAST_REMARKED_WORK: f64 = LEAST_THREADED_WORK / 100.0;
/// About a third of a millisecond, and more data than the cores' own caches keep from loop to loop.
const LONG_WORK: f64 = 2_500_000.0;
const LEAST_TASK_WORK: f64 = 16_000.0;
const MOST_TASKS: usize = 256;
/// A loop with fewer iterations leaves the threads to the loops inside it, if those are big enough.
const FEW_ITERATIONS: usize = 8;
/// A buffer of up to this many second-level caches is taken to stay in the third.
const CACHED_FILL_SIZES: usize = 8;
/// Joined loops are no longer than this, so that their product cannot overflow.
const MOST_JOINED_TRIPS: usize = u32::MAX as usize;

/// Less work in an iteration does not repay dividing its number by a run-time size.
const LEAST_JOINED_WORK: f64 = 2000.0;

pub fn parallelise(plan: &Plan, function: &mut Function) {
    assign_threads(plan, &mut function.body);
}

fn assign_threads(plan: &Plan, block: &mut Block) {
    for statement in &mut block.statements {
        if let Statement::For(inner) = statement
            && is_independent(inner)
        {
            let (trips, each) = (plan.likely_trips(inner.index), plan.work(&inner.body) + 1.0);
            if trips as f64 * each * breadth(plan, inner) < LEAST_THREADED_WORK {
                if trips as f64 * each > LEAST_REMARKED_WORK {
                    let remark = format!("a loop of {trips} iterations has too little work for threads");
                    plan.notes.add(inner.site, remark);
                }
                continue;
            }
            if is_small_fill(plan, inner) {
                continue;
            }
            join_inner_loops(plan, inner);
            let is_better_inside = !is_wide(plan, inner)
                && each > FEW_ITERATIONS as f64 * LEAST_THREADED_WORK
                && independent_work(plan, &inner.body) > each / 2.0;
            if plan.index(inner.index).capacity.is_none_or(|most| most > 1)
                && !is_better_inside
                && plan.never_wraps(plan.extent(inner.index))
            {
                inner.order = Order::Threads(tasks(plan, inner));
                continue;
            }
        }
        statement.blocks_mut().into_iter().for_each(|inner| assign_threads(plan, inner));
    }
}

/// Estimates suit code that works on two vectors at a time. This is how many times wider a loop's is.
fn breadth(plan: &Plan, whole: &Loop) -> f64 {
    let mut bytes = 2 * plan.machine.vector_bytes;
    whole.body.walk(&mut |statement| {
        let reductions = statement.as_kernel().map(|it| it.value).filter(|&it| plan.has_reduction(it));
        bytes = reductions.map_or(bytes, |it| bytes.max(plan.lanes(it) * plan.element(it).bytes()));
    });
    bytes as f64 / (2 * plan.machine.vector_bytes) as f64
}

fn is_independent(inner: &Loop) -> bool {
    matches!(inner.order, Order::Independent | Order::Analysed)
}

/// Whether a loop has enough independent iterations to keep the threads busy.
pub fn is_wide(plan: &Plan, inner: &Loop) -> bool {
    is_independent(inner) && plan.trips(inner.index) >= FEW_ITERATIONS
}

fn independent_work(plan: &Plan, block: &Block) -> f64 {
    let of = |statement: &Statement| match statement {
        Statement::For(inner) if is_independent(inner) => {
            plan.trips(inner.index) as f64 * plan.work(&inner.body)
        }
        _ => 0.0,
    };
    block.statements.iter().map(of).sum()
}

/// One core fills cached memory about as fast, and the data is then in the cache that needs it.
fn is_small_fill(plan: &Plan, whole: &Loop) -> bool {
    let [Statement::Kernel(kernel)] = &whole.body.statements[..] else { return false };
    plan.cost(kernel.value) == 0.0
        && plan.is_fixed(kernel.target.buffer)
        && plan.bytes(kernel.target.buffer) <= CACHED_FILL_SIZES * plan.machine.l2_bytes
}

/// Makes one loop of a short one and the loop directly inside it, to have more to share out.
fn join_inner_loops(plan: &Plan, outer: &mut Loop) {
    while let [Statement::For(inner)] = &outer.body.statements[..]
        && is_independent(inner)
        && inner.body.statements.iter().any(|it| !it.blocks().is_empty())
        && are_worth_joining(plan, outer, inner)
    {
        let columns = plan.length(inner.index);
        let index = plan.range(plan.int(0), plan.mul(plan.length(outer.index), columns));
        let [row, column] = [FloorDiv, Mod].map(|op| plan.binary(op, plan.at(index), columns));
        let row = plan.add(plan.index(outer.index).start, row);
        let column = plan.add(plan.substitute(plan.index(inner.index).start, [(outer.index, row)]), column);
        let mut body = inner.body.clone();
        body.locals.extend(&outer.body.locals);
        if plan.as_int(columns).is_some() {
            body = plan.substitute_block(&body, [(outer.index, row), (inner.index, column)]);
        } else {
            // The indices keep their ranges, which such a division would hide.
            body.statements.splice(
                ..0,
                [
                    Statement::Let(outer.index, row, outer.site),
                    Statement::Let(inner.index, column, outer.site),
                ],
            );
        }
        (outer.index, outer.body) = (index, body);
    }
}

fn are_worth_joining(plan: &Plan, outer: &Loop, inner: &Loop) -> bool {
    match [outer.index, inner.index].map(|index| plan.known_extent(index)) {
        [Some(rows), Some(columns)] => rows < MOST_TASKS && (1..=MOST_JOINED_TRIPS).contains(&columns),
        // A run-time size may turn out to be 1.
        [rows, columns] => {
            let follows_size = |index| plan.whole_trips(index).is_some();
            rows.is_none_or(|rows| rows < MOST_TASKS)
                && columns.is_none_or(|columns| (1..=MOST_TASKS).contains(&columns))
                && [outer.index, inner.index].into_iter().all(follows_size)
                && !plan.depends_on(plan.extent(inner.index), outer.index)
                && plan.work(&inner.body) >= LEAST_JOINED_WORK
        }
    }
}

fn tasks(plan: &Plan, whole: &Loop) -> Tasks {
    let uneven = is_uneven(plan, whole);
    let manner = if uneven { "taken as threads come free" } else { "shared evenly" };
    if let Some(work) = workload::of_iteration(plan, whole) {
        plan.notes.add(whole.site, format!("threaded if its sizes give it enough work: tasks are {manner}"));
        // Inside another loop, the threads are still awake from its last iteration.
        let is_repeated = plan.free_indices(work).iter().any(|&index| !plan.index(index).is_let);
        let task = if is_repeated { LEAST_TASK_WORK } else { LEAST_THREADED_WORK } / 2.0;
        let least = plan.binary(Div, plan.float(F64, task), work);
        let grain = plan.as_float(work).map_or_else(
            || plan.offset(plan.apply(Op::Truncate(I64), &[least]), 1),
            |work| plan.int((task / work) as i64 + 1),
        );
        return Tasks { most: MOST_TASKS, grain, uneven };
    }
    let (trips, is_known) = (plan.trips(whole.index), plan.known_extent(whole.index).is_some());
    // Work is estimated from the longest that each loop can be, and ones that vary are often far shorter.
    let least_work = if is_known { LEAST_TASK_WORK } else { LEAST_THREADED_WORK };
    let grain = (least_work / (plan.work(&whole.body) + 1.0)).ceil() as usize;
    let most = match grain {
        1 => trips.min(MOST_TASKS),
        _ => 1 << (trips / grain).clamp(2, MOST_TASKS).ilog2(),
    };
    plan.notes.add(whole.site, format!("threaded: up to {most} tasks, {manner}"));
    Tasks { most, grain: plan.size(if is_known { 1 } else { grain }), uneven }
}

/// Whether iterations differ much in length: they branch, call or hold a loop that grows.
fn is_uneven(plan: &Plan, whole: &Loop) -> bool {
    let mut is_uneven = false;
    whole.body.walk(&mut |statement| {
        let grows = |&index| plan.slope(plan.extent(index), whole.index).is_some_and(|slope| slope != 0);
        let varies = match statement {
            Statement::If { condition, .. } => !plan.is_made_of_sizes(*condition),
            other => matches!(other, Statement::While { .. } | Statement::Call(_)),
        };
        is_uneven |= varies || plan.bound_indices(statement).iter().any(grows);
    });
    // Long tasks lose nothing by being handed out, and a thread that is held up then delays no other.
    is_uneven || plan.work(&whole.body) * plan.trips(whole.index) as f64 > LONG_WORK
}
