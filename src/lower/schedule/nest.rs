//! Turns a kernel into a loop nest whose innermost loop works on vectors.
//!
//! ```text
//!                                 for f in 0:N * M / 8
//! r[i, j] = a[i, j] + 1    =>       r[8 f + lane] = a[8 f + lane] + 1
//! ```
//!
//! Each axis is tried as the vector axis, and so are the kernel's reductions. The cheapest wins.

use super::reduction::vectorize_reductions;
use super::{borders, repeat, transpose};
use crate::lower::loops::{Block, Expr, Index, Kernel, Node, Op, Order, Plan};

/// A smaller nest stays scalar.
const LEAST_VECTORISED_POINTS: f64 = 8.0;
/// Up to this cost, an iteration works on two vectors, so that their instructions overlap.
const MOST_INTERLEAVED_COST: f64 = 300.0;
/// So short an innermost axis is written out, and its vectors are woven together for the store.
const CHANNELS: std::ops::RangeInclusive<usize> = 2..=4;

pub fn expand(plan: &Plan, kernel: Kernel, vectorize: bool, block: &mut Block) {
    let is_vector = kernel.axes.is_empty() && plan.lanes(kernel.value) > 1;
    if !vectorize || is_vector {
        return block.append(scalar_nest(kernel));
    }
    let kernel = collapse(plan, kernel.without_unit_axes(plan));
    if let Some(tiles) = transpose::transposed(plan, &kernel) {
        block.append(tiles);
    } else if let Some([middle, ends]) = borders::split_row(plan, &kernel) {
        let mut row = scalar_nest(ends);
        expand_as_it_lies(plan, middle, &mut row);
        block.append(row.in_loops(&kernel.axes[..kernel.axes.len() - 1], Order::Independent, kernel.site()));
    } else {
        expand_as_it_lies(plan, kernel, block);
    }
}

pub fn expand_as_it_lies(plan: &Plan, kernel: Kernel, block: &mut Block) {
    let scalar = Kernel { value: vectorize_reductions(plan, kernel.value), ..kernel.clone() };
    let note = |remark: String| kernel.sites.iter().for_each(|&site| plan.notes.add(site, remark.clone()));
    match best_axis(plan, &kernel, plan.kernel_work(&scalar)) {
        Some((axis, lanes)) => {
            note(format!("vectorised: {lanes} x {}", plan.element(kernel.value)));
            block.append(vector_nest(plan, &kernel, axis, lanes));
        }
        None => {
            if let Some(vector) = plan.nodes(scalar.value).into_iter().find_map(|it| across(plan, it)) {
                let lanes = plan.natural_lanes(&[vector]).min(plan.lanes(vector));
                note(format!("vectorised along its reduction: {lanes} x {}", plan.element(vector)));
            } else if plan.volume(&kernel.axes) >= LEAST_VECTORISED_POINTS || plan.has_reduction(kernel.value)
            {
                let (results, reason) = (plan.volume(&kernel.axes), scalar_reason(plan, &kernel));
                note(format!("the part with {results} results is not vectorised: {reason}"));
            }
            block.append(scalar_nest(scalar));
        }
    }
}

fn across(plan: &Plan, expr: Expr) -> Option<Expr> {
    match plan.node(expr) {
        Node::Across(_, vector) => Some(*vector),
        _ => None,
    }
}

fn scalar_reason(plan: &Plan, kernel: &Kernel) -> &'static str {
    if plan.outer_reductions(kernel.value).iter().any(|found| !found.1.regroups) {
        "a loop adds floats in the order written, while `sum` and `@` may regroup"
    } else if plan.kernel_work(kernel) < 16.0 * LEAST_VECTORISED_POINTS {
        "it has too few elements"
    } else {
        "its elements are too far apart in memory for vectors to pay"
    }
}

pub fn scalar_nest(mut kernel: Kernel) -> Block {
    let (axes, site) = (std::mem::take(&mut kernel.axes), kernel.site());
    Block::from(kernel).in_loops(&axes, Order::Independent, site)
}

/// Joins neighbouring axes that every access walks as one.
fn collapse(plan: &Plan, mut kernel: Kernel) -> Kernel {
    for position in (1..kernel.axes.len()).rev() {
        let (outer, inner) = (kernel.axes[position - 1], kernel.axes[position]);
        let accessed = [kernel.value, plan.load(kernel.target.clone())];
        if let Some((joined, point)) = join(plan, &accessed, outer, inner) {
            kernel = plan.substitute_kernel(&kernel, point);
            kernel.axes.insert(position - 1, joined);
        }
    }
    kernel
}

/// One index for two, and their values in terms of it, if they only ever step through memory together.
pub fn join(plan: &Plan, roots: &[Expr], outer: Index, inner: Index) -> Option<(Index, [(Index, Expr); 2])> {
    let size = plan.known_extent(inner).filter(|&size| size > 0)?;
    let capacity = plan.index(outer).capacity?.checked_mul(size).filter(|&count| count < 1 << 56)?;
    let mut is_joined = true;
    plan.walk(roots, |expr, node| match node {
        _ if !plan.depends_on(expr, outer) && !plan.depends_on(expr, inner) => vec![],
        Node::Load(access) => {
            let strides = plan.stride(access, outer).zip(plan.stride(access, inner));
            is_joined &= strides.is_some_and(|(outer, inner)| Some(outer) == inner.checked_mul(size as i64));
            vec![]
        }
        Node::Index(_) => {
            is_joined = false;
            vec![]
        }
        Node::Reduce(reduce) => {
            is_joined &= plan.known_extent(reduce.index).is_some();
            node.children()
        }
        _ => node.children(),
    });
    is_joined.then(|| {
        let joined = plan.bounded_axis(plan.scale(plan.extent(outer), size as i64), capacity);
        let at = plan.at(joined);
        (joined, [(outer, plan.divide(at, size as i64)), (inner, plan.modulo(at, size as i64))])
    })
}

/// The axis and the number of lanes that beat `work` by most.
fn best_axis(plan: &Plan, kernel: &Kernel, work: f64) -> Option<(Index, usize)> {
    if plan.volume(&kernel.axes) < LEAST_VECTORISED_POINTS && work < 16.0 * LEAST_VECTORISED_POINTS {
        return None;
    }
    let natural = plan.natural_lanes(&[kernel.value]);
    let option = |&axis: &Index| {
        let trips = plan.trips(axis);
        let lanes = natural.min(1 << trips.max(1).ilog2());
        let step = plan.scale(plan.at(plan.axis((trips / lanes).max(1))), lanes as i64);
        let vector = plan.substitute_kernel(kernel, [(axis, plan.add(step, plan.lane(lanes)))]);
        let is_valid = lanes > 1 && plan.has_uniform_bounds(&vector.clone().into());
        is_valid.then(|| (plan.kernel_work(&vector) * trips.div_ceil(lanes) as f64, axis, lanes))
    };
    let best = kernel.axes.iter().rev().filter_map(option).min_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 < work).map(|(_, axis, lanes)| (axis, lanes))
}

fn vector_nest(plan: &Plan, kernel: &Kernel, axis: Index, lanes: usize) -> Block {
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
    vector_loop(plan, &row, (axis, channel), lanes).in_loops(&outer, Order::Independent, kernel.site())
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
        let store = plan.substitute_kernel(row, points);
        Kernel { value: vectorize_reductions(plan, store.value), ..store }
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
) -> Block {
    let at = |start, lanes| vector_store(plan, row, axes, start, lanes);
    let (length, mut block) = (plan.extent(axis), Block::default());
    let is_repeatable = !plan.reads(without_prefetches(plan, row.value), row.target.buffer);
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

/// The value without the requests around it, which name the target but do not read it.
fn without_prefetches(plan: &Plan, value: Expr) -> Expr {
    match plan.node(value) {
        Node::Apply(Op::Prefetch(_), operands) => without_prefetches(plan, operands[0]),
        _ => value,
    }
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
