//! Builds a kernel's loops once an axis is chosen for the vectors.
//!
//! ```text
//!                            for v in 0:6 { r[16 v + lane] = … }     two vectors at a time
//! r[i in 0:100] = …    =>    r[96 + lane] = …                        and one for the rest
//! ```

use crate::loops::{Block, Expr, Index, Kernel, Order, Plan, either, only_if};
use crate::model::Elementwise::Ge;
use crate::transform::jam::Jam;
use crate::transform::reorder::with_innermost;
use crate::transform::split::Remainder;
use crate::transform::vectorise::{VectorAxis, may_overlap};
use std::ops::RangeInclusive;

/// Up to some cost, an iteration works on this many vectors, so that their instructions overlap.
const INTERLEAVED: usize = 2;
const MOST_INTERLEAVED_COST: f64 = 300.0;
/// It works on more if each of a reduction's terms is light.
const INTERLEAVED_IF_LIGHT: usize = 4;
const MOST_LIGHT_TERM_COST: f64 = 8.0;
/// Without a reduction, fewer vectors than this do not repay a loop for the one that may be left.
const LEAST_INTERLEAVED_VECTORS: usize = 16;
/// Rows of changing length need a loop for every width, which lighter work does not repay.
const MOST_LIGHT_COST: f64 = 16.0;
/// A shorter row does not repay the extra vector that aligns its stores.
const LEAST_ALIGNED_VECTORS: usize = 32;
/// So short an innermost axis is written out, and its vectors are woven together for the store.
const CHANNELS: RangeInclusive<usize> = 2..=4;

pub fn vector_nest(
    plan: &Plan,
    kernel: &Kernel,
    along: VectorAxis,
    lanes: usize,
    jam: Option<&Jam>,
) -> Block {
    let mut short = kernel.axes.iter().filter(|&&axis| CHANNELS.contains(&plan.trips(axis)));
    let along = short.find_map(|&it| along.with_channel(plan, kernel, it).ok()).unwrap_or(along);
    if let Some(channel) = along.channel {
        plan.notes
            .add(kernel.site(), format!("{} channels are woven together for the store", plan.trips(channel)));
    }
    let jam = jam.filter(|_| along.channel.is_none());
    with_innermost(kernel, &along.axes(), |row| vector_loop(plan, &row, along, lanes, jam))
}

/// Whole vectors, and then the rest.
fn vector_loop(plan: &Plan, row: &Kernel, along: VectorAxis, lanes: usize, jam: Option<&Jam>) -> Block {
    let at = |first, lanes| {
        let value = jam.filter(|_| lanes > 1).map_or(row.value, |jam| jam.rows_from(plan, first, lanes));
        Block::from(along.store(plan, &Kernel { value, ..row.clone() }, first, lanes))
    };
    let run =
        |left: &mut Remainder, width| left.take(width).each(Order::Independent, |first| at(first, width));
    let (axis, may_overlap) = (along.axis, may_overlap(plan, row));
    let (mut left, mut block) = (Remainder::of(plan, axis), Block::default());
    // After one vector from the very start, the rest can store to whole cache lines.
    if let Some(peeled) = misalignment(plan, row, axis, lanes).filter(|_| may_overlap) {
        block.append(at(plan.int(0), lanes));
        left.start = plan.int(peeled);
    }
    let is_interleaved = along.channel.is_none()
        && jam.is_none()
        && (plan.whole_trips(axis).is_some()
            || plan.has_reduction(row.value)
            || plan.cost(row.value) > MOST_LIGHT_COST);
    let wide = lanes * if is_interleaved { interleaving(plan, row, plan.trips(axis) / lanes) } else { 1 };
    block.append(run(&mut left, wide));
    // A last vector may go back over elements that are done.
    if let Some(count @ 1..) = plan.as_int(left.length()).map(|count| count as usize)
        && let width = count.next_power_of_two()
        && plan.is_at_most(plan.size(width), 0, plan.extent(axis))
        && may_overlap
    {
        block.append(at(plan.offset(plan.extent(axis), -(width as i64)), width));
        return block;
    }
    if plan.typical_trips(axis).is_some() {
        let goes_back = may_overlap && plan.cost(row.value) <= MOST_INTERLEAVED_COST;
        block.append(rest_of_run_time_length(plan, axis, left, [wide, lanes], goes_back, &at));
        return block;
    }
    if wide > lanes {
        block.append(run(&mut left, lanes));
    }
    block.append(run(&mut left, 1));
    block
}

/// What is left after vectors of `wide` lanes, in loops that say how short they are.
fn rest_of_run_time_length(
    plan: &Plan,
    axis: Index,
    mut left: Remainder,
    [wide, lanes]: [usize; 2],
    goes_back: bool,
    at: &dyn Fn(Expr, usize) -> Block,
) -> Block {
    let short = |count, most, body: &dyn Fn(Expr) -> Block| {
        let index = plan.bounded_axis(count, most);
        body(plan.at(index)).in_loops(&[index], Order::Serial, plan.site.get())
    };
    let (length, start, mut block) = (plan.extent(axis), left.start, Block::default());
    let nth = |number| plan.advance(start, number, lanes as i64);
    if goes_back {
        // The last vector goes back over elements that are done, unless the whole row is shorter than one.
        let (last, has_vector) =
            (plan.offset(length, -(lanes as i64)), plan.binary(Ge, length, plan.size(lanes)));
        let vectors = || match wide / lanes {
            1 => only_if(plan, plan.binary(Ge, left.length(), plan.int(1)), at(last, lanes)),
            most => {
                short(plan.pieces(left.length(), lanes), most, &|it| at(plan.least(nth(it), last), lanes))
            }
        };
        return either(plan, has_vector, vectors, || short(length, lanes - 1, &|position| at(position, 1)));
    }
    if wide > lanes {
        block.append(left.take(lanes).each(Order::Serial, |first| at(first, lanes)));
    }
    block.append(left.take(1).each(Order::Serial, |first| at(first, 1)));
    block
}

/// How many elements of a long row come before the first whose address suits a vector.
fn misalignment(plan: &Plan, row: &Kernel, axis: Index, lanes: usize) -> Option<i64> {
    let is_long = plan.known_extent(axis)? >= LEAST_ALIGNED_VECTORS * lanes
        && plan.stride(&row.target, axis) == Some(1);
    let first = plan.substitute(plan.address(&row.target), [(axis, plan.int(0))]);
    let past = plan.as_int(plan.modulo(first, lanes as i64))?;
    (is_long && past > 0).then_some(lanes as i64 - past)
}

/// How many vectors an iteration works on. Each has its own total, so additions do not wait.
fn interleaving(plan: &Plan, row: &Kernel, vectors: usize) -> usize {
    let reductions = plan.outer_reductions(row.value);
    let step_cost = reductions.iter().map(|(_, reduce)| plan.cost(reduce.body)).reduce(f64::max);
    match step_cost {
        Some(cost) if cost <= MOST_LIGHT_TERM_COST && vectors >= INTERLEAVED_IF_LIGHT => INTERLEAVED_IF_LIGHT,
        Some(cost) if cost <= MOST_INTERLEAVED_COST && vectors >= INTERLEAVED => INTERLEAVED,
        None if (vectors == INTERLEAVED || vectors >= LEAST_INTERLEAVED_VECTORS)
            && plan.cost(row.value) <= MOST_INTERLEAVED_COST =>
        {
            INTERLEAVED
        }
        _ => 1,
    }
}
