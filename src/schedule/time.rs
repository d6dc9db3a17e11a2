//! Takes a band of rows through several steps of a time loop while the band is in the cache.
//!
//! Each step needs its neighbours' rows from the step before, so a band narrows as it goes. The
//! widening gaps between the bands are filled afterwards. No row is computed twice, and the bands
//! of one phase are independent.
//!
//! ```text
//! step 3     1111      2222222      1111
//! step 2    111111      22222      111111          1: first phase
//! step 1   11111111      222      11111111         2: second phase
//! ```

use super::{repeat, replace_axis};
use crate::loops::{Access, Block, Buffer, Expr, Function, Index, Kernel, Loop, Order, Plan, Set, Statement};
use crate::model::Elementwise;
use std::ops::Range;

/// Fewer steps at a time do not pay for the second phase.
const STEPS: Range<usize> = 4..17;
const MOST_STATEMENTS: usize = 16;
const MOST_REACH: i64 = 4;
/// A band for the first-level cache pays only if its margins are a small part of it.
const LEAST_FIRST_LEVEL_ROWS: usize = 512;

/// A kernel that stores a fixed range of rows.
struct Stage<'a> {
    kernel: &'a Kernel,
    /// `None` if it stores one row.
    axis: Option<Index>,
    rows: Range<i64>,
    /// Each buffer of the loop's that it uses, whether it stores to it, and how many rows away.
    uses: Vec<(Buffer, bool, i64)>,
    /// Kernels of one layer need none of each other's neighbouring rows.
    layer: usize,
}

pub fn tile_time(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| (whole.order == Order::Serial).then(|| tiled(plan, whole))?);
}

fn stage<'a>(plan: &Plan, kernel: &'a Kernel, written: &Set<Buffer>) -> Option<Stage<'a>> {
    let row = *kernel.target.subscripts.first()?;
    let first = plan.linear(row).constant;
    let axis = kernel.axes.iter().copied().find(|&axis| plan.offset(plan.at(axis), first) == row);
    let count = axis.map_or(plan.as_int(row).map(|_| 1), |axis| plan.known_extent(axis))?;
    let bound = plan.bound_indices(&kernel.clone().into());
    let distance = |access: &Access| {
        let (low, high) =
            plan.span(plan.sub(*access.subscripts.first()?, row), &|index| bound.contains(&index))?;
        Some(plan.as_int(low)?.saturating_abs().max(plan.as_int(high)?.saturating_abs()))
            .filter(|&it| it <= MOST_REACH)
    };
    let reads = plan.loads(kernel.value).into_iter().filter(|load| written.contains(&load.1.buffer));
    let reads = reads.map(|(_, access)| Some((access.buffer, false, distance(access)?)));
    let uses = reads.chain([Some((kernel.target.buffer, true, 0))]).collect::<Option<Vec<_>>>()?;
    let needs_own_neighbours = uses.iter().any(|used| used.0 == kernel.target.buffer && used.2 > 0);
    (!needs_own_neighbours).then_some(Stage {
        kernel,
        axis,
        rows: first..first + count as i64,
        uses,
        layer: 0,
    })
}

/// The loop's kernels in their layers, and the number of layers.
fn stages<'a>(plan: &Plan, body: &'a Block, written: &Set<Buffer>) -> Option<(Vec<Stage<'a>>, usize)> {
    let (mut stages, mut layer) = (Vec::<Stage>::new(), 0);
    let mut is_closed = false;
    for statement in &body.statements {
        if matches!(statement, Statement::Swap(..)) {
            is_closed = true;
            continue;
        }
        let next = stage(plan, statement.as_kernel()?, written)?;
        let crosses =
            |a: &(Buffer, bool, i64)| next.uses.iter().any(|b| a.0 == b.0 && (a.1 || b.1) && a.2 + b.2 > 0);
        if std::mem::take(&mut is_closed)
            || stages.iter().any(|it| it.layer == layer && it.uses.iter().any(crosses))
        {
            layer += 1;
        }
        stages.push(Stage { layer, ..next });
    }
    Some((stages, layer + 1))
}

/// How many steps bring every swapped buffer back to its place.
fn period(body: &Block, buffers: &Set<Buffer>) -> Option<usize> {
    let follow = |buffer: Buffer| {
        body.statements.iter().fold(buffer, |it, statement| match *statement {
            Statement::Swap(a, b) if it == a => b,
            Statement::Swap(a, b) if it == b => a,
            _ => it,
        })
    };
    (1..=4).find(|&steps| buffers.iter().all(|&buffer| (0..steps).fold(buffer, |it, _| follow(it)) == buffer))
}

fn tiled(plan: &Plan, whole: &Loop) -> Option<Block> {
    let (body, length) = (&whole.body, plan.extent(whole.index));
    if body.statements.len() > MOST_STATEMENTS || body.statements.iter().any(|it| !it.blocks().is_empty()) {
        return None;
    }
    let effects = plan.block_effects(body);
    let (stages, layers) =
        stages(plan, body, &effects.writes).filter(|_| !effects.may_fail && plan.never_wraps(length))?;
    let reach = stages.iter().flat_map(|stage| &stage.uses).map(|used| used.2 as usize).max()?;
    let rows = stages.iter().map(|stage| stage.rows.end).max()?.max(1) as usize;
    let bytes = effects.touched().map(|buffer| plan.buffer(buffer).bytes()).fold(0, usize::saturating_add);
    let (cache, period) = (plan.machine.l2_bytes, period(body, &effects.writes)?);
    let band = |cache: usize| {
        let height = (cache / bytes.div_ceil(rows)).min(rows / 2);
        let most = height.checked_sub(reach)? / (2 * layers * reach).max(1);
        let counts =
            STEPS.rev().filter(|steps| steps % period == 0 && *steps <= most.min(plan.trips(whole.index)));
        let leftover = |steps: &usize| plan.known_extent(whole.index).is_some_and(|trips| trips % steps != 0);
        Some((height, counts.min_by_key(leftover)?))
    };
    let (height, steps) = match plan.machine.l1_bytes {
        // If a band does not fit the second-level cache, the third may still keep it from memory.
        _ if bytes >= 4 * cache => band(cache).or_else(|| band(16 * cache).filter(|_| bytes > 32 * cache))?,
        first if bytes >= 3 * first => band(first).filter(|band| band.0 >= LEAST_FIRST_LEVEL_ROWS)?,
        _ => return None,
    };
    plan.site.set(whole.site);
    plan.notes
        .add(whole.site, format!("tiled in time: bands of {height} rows go through {steps} steps at once"));

    let (start, rounds) =
        (plan.index(whole.index).start, plan.most(plan.divide(length, steps as i64), plan.int(0)));
    let mut block = repeat(plan, rounds, Order::Serial, |round| {
        repeat(plan, plan.int(2), Order::Serial, |phase| {
            repeat(plan, plan.size(rows.div_ceil(height) + 1), Order::Independent, |number| {
                repeat(plan, plan.size(steps), Order::Serial, |step| {
                    let time = plan.add(plan.advance(start, round, steps as i64), step);
                    let rows = |layer: usize| {
                        let margin =
                            plan.scale(plan.advance(plan.size(layer), step, layers as i64), reach as i64);
                        band_rows(plan, phase, plan.scale(number, height as i64), height, margin)
                    };
                    plan.substitute_block(&restricted(plan, body, &stages, rows), [(whole.index, time)])
                })
            })
        })
    });
    // Bands meet in the body's temporaries too, so all bands share them.
    block.locals.extend(&body.locals);
    let rest = plan.range(plan.advance(start, rounds, steps as i64), plan.index(whole.index).stop);
    if plan.known_extent(rest) != Some(0) {
        let body = Block::of(plan.substitute_block(body, [(whole.index, plan.at(rest))]).statements);
        block.push(Loop { index: rest, body, ..*whole });
    }
    Some(block)
}

/// The band that starts at `edge` less its margins, or in the second phase the gap around `edge`.
fn band_rows(plan: &Plan, phase: Expr, edge: Expr, height: usize, margin: Expr) -> Range<Expr> {
    let is_first = plan.binary(Elementwise::Eq, phase, plan.int(0));
    let (before, after) = (plan.sub(edge, margin), plan.add(edge, margin));
    plan.select(is_first, after, before)..plan.select(is_first, plan.offset(before, height as i64), after)
}

/// The body with each kernel cut down to the rows given for its layer.
fn restricted(plan: &Plan, body: &Block, stages: &[Stage], rows: impl Fn(usize) -> Range<Expr>) -> Block {
    let mut stages = stages.iter();
    let cut = |statement: &Statement| {
        let Some(stage) = statement.as_kernel().and_then(|_| stages.next()) else { return statement.clone() };
        let wanted = rows(stage.layer);
        let start = plan.most(wanted.start, plan.int(stage.rows.start));
        let length = plan.sub(plan.least(wanted.end, plan.int(stage.rows.end)), start);
        let new = plan.bounded_axis(length, (stage.rows.end - stage.rows.start) as usize);
        match stage.axis {
            Some(axis) => {
                let value = plan.offset(plan.add(start, plan.at(new)), -stage.rows.start);
                replace_axis(plan, stage.kernel, axis, (new, value)).into()
            }
            None => {
                let body = Block::of(vec![statement.clone()]);
                Loop { index: new, body, order: Order::Serial, site: stage.kernel.site() }.into()
            }
        }
    };
    Block::of(body.statements.iter().map(cut).collect())
}
