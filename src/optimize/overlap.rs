//! Makes each kernel right in any order of its points, by copying what it would overwrite too soon.
//!
//! A small part that is read is saved first:
//! ```text
//!                                       t[j] = a[k, j]
//! a[i, j] = a[i, j] + a[k, j]     =>    a[i, j] = a[i, j] + t[j]
//! ```
//! A shift, which reads only behind or only ahead of its target, goes strip by strip from the safe end.
//! Otherwise the result goes to a temporary. In a loop, the two buffers then change places:
//! ```text
//! a[i + 1] = a[i] + a[i + 2]      =>    t[i + 1] = a[i] + a[i + 2]; t[ends] = a[ends]; swap a, t
//! ```

use super::coalesce::{can_swap, swap_copies};
use super::stand_in::stand_in_for_results;
use crate::loops::{Access, Block, Buffer, Expr, Function, Index, Kernel, Map, Order, Plan, Set, Statement};
use crate::transform::extract::extract;
use crate::transform::split::{Part, Remainder};
use std::ops::Range;

/// A part is small if it is at most this share of the whole.
const SMALL_SHARE: f64 = 0.5;
/// A strip this short stays in registers.
const STRIP_BYTES: f64 = 128.0;
const LEAST_SHIFTED_BYTES: f64 = 1024.0;
const LEAST_STRIPS: usize = 16;
/// Strips go in order, so more work than either of these is better left to threads.
const MOST_SHIFT_COST: f64 = 4.0;
const MOST_SHIFT_WORK: f64 = 200_000.0;

/// A buffer that a loop only ever stores one region of.
struct Steady {
    region: Vec<Range<Expr>>,
    /// The second buffer, once it is needed.
    spare: Option<Buffer>,
}

type Spares = Map<Buffer, Steady>;

pub fn resolve_overlaps(plan: &Plan, Function { body, results, .. }: &mut Function) {
    stand_in_for_results(plan, body, results, &|block| resolve_in(plan, block, results, None));
    resolve_in(plan, body, results, None);
}

/// The plainest remedy, which always sends the result through a temporary.
pub fn stage_overlaps(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        if reads_what_it_overwrites(plan, &kernel) {
            stage(plan, kernel, block);
        } else if kernel.value != plan.load(kernel.target.clone()) {
            block.push(kernel);
        }
    });
}

/// `spares` is those of the innermost loop, if the block is in one.
fn resolve_in(plan: &Plan, block: &mut Block, results: &[Buffer], mut spares: Option<&mut Spares>) {
    for mut statement in std::mem::take(&mut block.statements) {
        match statement {
            Statement::Kernel(kernel) => {
                plan.site.set(kernel.site());
                let may_swap = can_swap(plan, kernel.target.buffer, results);
                resolve(plan, kernel, spares.as_deref_mut().filter(|_| may_swap), block);
                continue;
            }
            Statement::For(_) | Statement::While { .. } => {
                let mut own = steady_regions(plan, &statement);
                statement
                    .blocks_mut()
                    .into_iter()
                    .for_each(|it| resolve_in(plan, it, results, Some(&mut own)));
                for (whole, Steady { region, spare }) in own {
                    spare
                        .into_iter()
                        .for_each(|it| copy_around(plan, &region, whole, block.declare(it), block));
                }
            }
            _ => statement
                .blocks_mut()
                .into_iter()
                .for_each(|it| resolve_in(plan, it, results, spares.as_deref_mut())),
        }
        block.push(statement);
    }
    if spares.is_some() {
        swap_copies(plan, block, results);
    }
}

/// What lies around such a region never changes in the loop, so it is copied once, before it.
fn steady_regions(plan: &Plan, whole: &Statement) -> Spares {
    let (mut regions, mut unsteady) = (Spares::default(), Set::default());
    let inner = plan.statement_accesses(whole).inner;
    let is_invariant =
        |range: &Range<Expr>| plan.free_indices(range.end).iter().all(|index| !inner.contains(index));
    whole.walk(&mut |statement| match statement {
        Statement::Kernel(kernel) => {
            let (buffer, region) =
                (kernel.target.buffer, large_box(plan, kernel).filter(|_| !kernel.fills_target(plan)));
            let differs = |region: Vec<_>| {
                regions.entry(buffer).or_insert(Steady { region: region.clone(), spare: None }).region
                    != region
            };
            if region.filter(|region| region.iter().all(is_invariant)).is_none_or(differs) {
                unsteady.insert(buffer);
            }
        }
        Statement::Call(call) => unsteady.extend(&call.results),
        _ => unsteady.extend(statement.blocks().into_iter().flat_map(|block| &block.locals)),
    });
    regions.retain(|buffer, _| !unsteady.contains(buffer));
    regions
}

fn resolve(plan: &Plan, mut kernel: Kernel, spares: Option<&mut Spares>, block: &mut Block) {
    if kernel.value == plan.load(kernel.target.clone()) {
        return;
    }
    let bound = plan.kernel_indices(&kernel);
    let hazards: Vec<_> = plan
        .loads(kernel.value)
        .into_iter()
        .filter_map(|(load, access)| is_overwritten(plan, &kernel, access, &bound).then_some(load))
        .collect();
    if hazards.is_empty() {
        return block.push(kernel);
    }
    plan.notes.add(kernel.site(), "not stored in place: it reads elements that it also overwrites");
    if let Some((saves, value)) = save_small_parts(plan, &kernel, &hazards, &bound) {
        block.append(saves);
        return block.push(Kernel { value, ..kernel });
    }
    let whole = kernel.target.buffer;
    if let Some((spares, region)) = spares.zip(large_box(plan, &kernel)) {
        let like_whole = || plan.temporary_like(whole);
        let steady = spares.get_mut(&whole).map(|entry| *entry.spare.get_or_insert_with(like_whole));
        let spare = steady.unwrap_or_else(|| block.declare(like_whole()));
        kernel.target.buffer = spare;
        block.push(kernel);
        if steady.is_none() {
            copy_around(plan, &region, whole, spare, block);
        }
        return block.push(Statement::Swap(whole, spare));
    }
    match shift_in_strips(plan, &kernel, &hazards) {
        Some(strips) => block.append(strips),
        None => stage(plan, kernel, block),
    }
}

/// Stages a strip of the first axis at a time, so that the temporary stays in registers or the nearest cache.
fn shift_in_strips(plan: &Plan, kernel: &Kernel, hazards: &[Expr]) -> Option<Block> {
    let (&axis, row) = kernel.axes.split_first()?;
    let dimension = kernel.target.subscripts.iter().position(|&it| {
        let offset = plan.sub(it, plan.at(axis));
        !plan.has_loads(it) && kernel.axes.iter().all(|&other| !plan.depends_on(offset, other))
    })?;
    let (own, hazards) = (kernel.target.subscripts[dimension], hazards.iter().map(|&it| plan.as_load(it)));
    let places: Vec<_> = hazards.map(|it| Some(it?.subscripts[dimension])).collect::<Option<_>>()?;
    let is_forward = places.iter().all(|&read| plan.is_at_most(own, 0, read));
    let row_bytes = plan.volume(row) * plan.element(kernel.value).bytes() as f64;
    let (trips, size) = (plan.trips(axis), (STRIP_BYTES / row_bytes.max(1.0)).ceil() as usize);
    let is_worthwhile = trips >= LEAST_STRIPS
        && trips as f64 * row_bytes >= LEAST_SHIFTED_BYTES
        && (plan.cost(kernel.value) <= MOST_SHIFT_COST || plan.kernel_work(kernel) <= MOST_SHIFT_WORK);
    let is_legal = (is_forward || places.iter().all(|&read| plan.is_at_most(read, 0, own)))
        && !plan.may_fail(kernel.value);
    (is_worthwhile && is_legal && kernel.fits_target(plan)).then_some(())?;
    // The strip of `length` points that comes after `done`.
    let strip = |done: Expr, length: Expr| {
        let first = if is_forward { done } else { plan.sub(plan.sub(plan.extent(axis), length), done) };
        let mut block = Block::default();
        stage(plan, Part::bounded(plan, first, length, size).of_kernel(plan, kernel, axis), &mut block);
        block
    };
    let mut left = Remainder::of(plan, axis);
    let mut strips = left.take(size).each(Order::Serial, |done| strip(done, plan.size(size)));
    if size > 1 && left.length() != plan.int(0) {
        strips.append(strip(left.start, left.length()));
    }
    Some(strips)
}

fn stage(plan: &Plan, kernel: Kernel, block: &mut Block) {
    let (shape, subscripts) = match kernel.fits_target(plan) {
        true => (kernel.axes.iter().map(|&axis| plan.room(axis)).collect(), plan.points(&kernel.axes)),
        false => (plan.buffer(kernel.target.buffer).shape.clone(), kernel.target.subscripts.clone()),
    };
    let staged =
        Access { buffer: block.declare(plan.temporary(plan.element(kernel.value), shape)), subscripts };
    block.push(Kernel { target: staged.clone(), ..kernel.clone() });
    block.push(Kernel { value: plan.load(staged), sites: vec![kernel.site()], ..kernel });
}

pub(super) fn reads_what_it_overwrites(plan: &Plan, kernel: &Kernel) -> bool {
    let bound = plan.kernel_indices(kernel);
    plan.loaded(kernel.value).any(|read| is_overwritten(plan, kernel, read, &bound))
}

/// Whether one point of the kernel may read what another one stores.
fn is_overwritten(plan: &Plan, kernel: &Kernel, read: &Access, bound: &[Index]) -> bool {
    let inner = |index| bound.contains(&index);
    *read != kernel.target
        && kernel.axes.iter().any(|&axis| plan.may_collide(&kernel.target, read, axis, &inner))
}

/// Kernels that save the hazards, and the value that reads those copies, if they are small.
fn save_small_parts(
    plan: &Plan,
    kernel: &Kernel,
    hazards: &[Expr],
    bound: &[Index],
) -> Option<(Block, Expr)> {
    let (mut saves, mut value, mut saved) = (Block::default(), kernel.value, 0.0);
    for &hazard in hazards {
        let is_safe = plan.as_load(hazard).is_some_and(|access| plan.is_in_bounds(access))
            || plan.is_unconditional(kernel.value, hazard) && !plan.may_fail(hazard);
        let (producer, load) = extract(plan, hazard, bound, &mut saves).ok().filter(|_| is_safe)?;
        saved += plan.volume(&producer.axes);
        saves.push(producer);
        value = plan.replace_one(value, hazard, load);
    }
    let is_complete = !plan.loaded(value).any(|access| is_overwritten(plan, kernel, access, bound));
    (is_complete && saved <= SMALL_SHARE * plan.volume(&kernel.axes)).then_some((saves, value))
}

/// The range stored along each axis of the buffer, if they have constant starts and cover most of it.
fn large_box(plan: &Plan, kernel: &Kernel) -> Option<Vec<Range<Expr>>> {
    let mut axes = kernel.axes.clone();
    let range = |(&subscript, &size): (&Expr, &Expr)| {
        let linear = plan.linear(subscript);
        let length = match linear.terms[..] {
            [] => plan.int(1),
            [(atom, 1)] => {
                let axis = axes.swap_remove(axes.iter().position(|&axis| plan.at(axis) == atom)?);
                plan.whole_trips(axis).map(|_| plan.length(axis))?
            }
            _ => return None,
        };
        // An empty range may start past the end.
        let start = plan.least(plan.int(linear.constant), size);
        (linear.constant >= 0).then(|| start..plan.add(start, length))
    };
    let Access { buffer, subscripts } = &kernel.target;
    let region = subscripts.iter().zip(&plan.buffer(*buffer).shape).map(range).collect::<Option<_>>()?;
    let is_large = plan.volume(&kernel.axes) > SMALL_SHARE * plan.count(*buffer) as f64;
    (is_large && axes.is_empty() && plan.is_in_bounds(&kernel.target)).then_some(region)
}

/// Copies every element outside `region`.
fn copy_around(plan: &Plan, region: &[Range<Expr>], from: Buffer, to: Buffer, block: &mut Block) {
    let mut remaining: Vec<_> = plan.buffer(from).shape.iter().map(|&size| plan.int(0)..size).collect();
    for (position, inside) in region.iter().enumerate() {
        for outside in [plan.int(0)..inside.start, inside.end..remaining[position].end] {
            remaining[position] = outside;
            let axes: Vec<_> =
                remaining.iter().map(|range| plan.axis_over(plan.sub(range.end, range.start))).collect();
            let subscripts: Vec<_> = axes
                .iter()
                .zip(&remaining)
                .map(|(&axis, range)| plan.add(plan.at(axis), range.start))
                .collect();
            let value = plan.load(Access { buffer: from, subscripts: subscripts.clone() });
            if plan.known_extent(axes[position]) != Some(0) {
                let kernel = Kernel {
                    axes,
                    target: Access { buffer: to, subscripts },
                    value,
                    sites: vec![plan.site.get()],
                };
                block.push(kernel.without_unit_axes(plan));
            }
        }
        remaining[position] = inside.clone();
    }
}
