//! Builds a kernel's loops once an axis is chosen for the vectors.
//!
//! ```text
//!                            for v in 0:6 { r[16 v + lane] = … }     two vectors at a time
//! r[i in 0:100] = …    =>    r[96 + lane] = …                        and one for the rest
//! ```

use super::jam::Jam;
use super::prefetch::without_requests;
use super::repeat;
use crate::loops::{Block, Expr, Index, Kernel, Op, Order, Plan};
use std::ops::RangeInclusive;

/// Up to this cost, an iteration works on two vectors, so that their instructions overlap.
const MOST_INTERLEAVED_COST: f64 = 300.0;
/// So short an innermost axis is written out, and its vectors are woven together for the store.
const CHANNELS: RangeInclusive<usize> = 2..=4;

pub fn vector_nest(plan: &Plan, kernel: &Kernel, axis: Index, lanes: usize, jam: Option<&Jam>) -> Block {
    let is_channel = |&other: &Index| {
        let count =
            plan.known_extent(other).filter(|count| CHANNELS.contains(count)).map(|count| count as i64);
        count.is_some()
            && plan.stride(&kernel.target, other) == Some(1)
            && plan.stride(&kernel.target, axis) == count
    };
    let channel = kernel.axes.iter().copied().find(is_channel).filter(|_| !plan.may_fail(kernel.value));
    if let Some(channel) = channel {
        plan.notes
            .add(kernel.site(), format!("{} channels are woven together for the store", plan.trips(channel)));
    }
    let (own, outer): (Vec<_>, Vec<_>) =
        kernel.axes.iter().partition(|&&it| it == axis || Some(it) == channel);
    let row = Kernel { axes: own, ..kernel.clone() };
    vector_loop(plan, &row, (axis, channel), lanes, jam).in_loops(&outer, Order::Independent, kernel.site())
}

/// One store for `lanes` points of `axis` from `start`, and for all the channels that lie between them.
fn vector_store(
    plan: &Plan,
    row: &Kernel,
    (axis, channel): (Index, Option<Index>),
    start: Expr,
    lanes: usize,
) -> Block {
    let at = |point: &[(Index, Expr)]| {
        let points = [(axis, plan.add(start, plan.lane(lanes)))].into_iter().chain(point.iter().copied());
        plan.substitute_kernel(row, points)
    };
    let Some(channel) = channel else { return at(&[]).into() };
    let values: Vec<_> =
        (0..plan.trips(channel)).map(|number| at(&[(channel, plan.size(number))]).value).collect();
    let first = plan.substitute_kernel(row, [(axis, start), (channel, plan.int(0))]);
    let mut target = first.target.clone();
    let last = target.subscripts.len() - 1;
    target.subscripts[last] = plan.add(target.subscripts[last], plan.lane(lanes * values.len()));
    Kernel { target, value: plan.apply(Op::Interleave { lanes }, &values), ..first }.into()
}

/// Whole vectors, and then the rest.
fn vector_loop(
    plan: &Plan,
    row: &Kernel,
    axes @ (axis, channel): (Index, Option<Index>),
    lanes: usize,
    jam: Option<&Jam>,
) -> Block {
    let jam = jam.filter(|_| channel.is_none());
    let at = |start, lanes| {
        let value =
            jam.filter(|_| lanes > 1).map_or(row.value, |it| it.rewrite(plan, row.value, start, lanes));
        vector_store(plan, &Kernel { value, ..row.clone() }, axes, start, lanes)
    };
    let (length, mut block) = (plan.extent(axis), Block::default());
    let is_repeatable = !plan.reads(without_requests(plan, row.value), row.target.buffer);
    // After one vector from the very start, the rest can store to whole cache lines.
    let skew = misalignment(plan, row, axis, lanes).filter(|_| is_repeatable);
    let mut done = plan.int(skew.unwrap_or(0));
    if skew.is_some() {
        block.append(at(plan.int(0), lanes));
    }
    let mut run = |width: usize, done: &mut Expr| {
        let (start, count) = (*done, plan.divide(plan.sub(length, *done), width as i64));
        block.append(repeat(plan, count, Order::Independent, |step| {
            at(plan.advance(start, step, width as i64), width)
        }));
        // A negative length stays negative, so no later loop runs either.
        *done = plan.advance(start, plan.most(count, plan.int(0)), width as i64);
    };
    // Rows of changing length would need a loop for every width, which light work does not repay.
    let is_interleaved = channel.is_none()
        && jam.is_none()
        && (plan.known_extent(axis).is_some()
            || plan.has_reduction(row.value)
            || plan.cost(row.value) > 16.0);
    let wide = lanes * if is_interleaved { interleaving(plan, row, plan.trips(axis) / lanes) } else { 1 };
    run(wide, &mut done);
    let left = plan.as_int(plan.sub(length, done)).map(|left| left as usize);
    // Unless it updates in place, a last vector may go back over elements that are done.
    if let Some(left @ 1..) = left
        && plan.is_at_most(plan.size(left.next_power_of_two()), 0, length)
        && is_repeatable
    {
        let width = left.next_power_of_two();
        block.append(at(plan.offset(length, -(width as i64)), width));
        return block;
    }
    if wide > lanes {
        run(lanes, &mut done);
    }
    run(1, &mut done);
    block
}

/// How many elements of a long row come before the first whose address suits a vector.
fn misalignment(plan: &Plan, row: &Kernel, axis: Index, lanes: usize) -> Option<i64> {
    let is_long = plan.known_extent(axis)? >= 32 * lanes && plan.stride(&row.target, axis) == Some(1);
    let first = plan.substitute(plan.address(&row.target), [(axis, plan.int(0))]);
    let past = plan.as_int(plan.modulo(first, lanes as i64))?;
    (is_long && past > 0).then_some(lanes as i64 - past)
}

/// How many vectors an iteration works on. Each has its own total, so additions do not wait.
fn interleaving(plan: &Plan, row: &Kernel, vectors: usize) -> usize {
    let reductions = plan.outer_reductions(row.value);
    let step_cost = reductions.iter().map(|found| plan.cost(found.1.body)).reduce(f64::max);
    match step_cost {
        Some(cost) if cost <= 8.0 && vectors >= 4 => 4,
        Some(cost) if cost <= MOST_INTERLEAVED_COST && vectors >= 2 => 2,
        None if (vectors == 2 || vectors >= 16) && plan.cost(row.value) <= MOST_INTERLEAVED_COST => 2,
        _ => 1,
    }
}
