//! Chooses the stencils that are [tiled in time](crate::transform::time_tile), with bands that suit a cache.

use crate::loops::{Block, Function, Loop, Order, Plan};
use crate::transform::time_tile::Stencil;
use std::ops::RangeInclusive;

/// Fewer steps at a time do not pay for the second phase.
const STEPS: RangeInclusive<usize> = 4..=16;
const MOST_STATEMENTS: usize = 16;
const MOST_RADIUS: usize = 4;
/// Bands are cut for a cache once the buffers are this many times its size.
const LEAST_FIRST_LEVEL_FILLS: usize = 3;
const LEAST_SECOND_LEVEL_FILLS: usize = 4;
const LEAST_THIRD_LEVEL_FILLS: usize = 2;
/// What is assumed of the third-level cache, in sizes of the second.
const THIRD_LEVEL_RATIO: usize = 16;
/// A band for the first-level cache pays only if its margins are a small part of it.
const LEAST_FIRST_LEVEL_ROWS: usize = 512;

struct Band {
    height: usize,
    steps: usize,
}

pub fn tile_time(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| {
        (whole.order == Order::Serial && whole.body.statements.len() <= MOST_STATEMENTS)
            .then(|| tiled(plan, whole))?
    });
}

fn tiled(plan: &Plan, whole: &Loop) -> Option<Block> {
    let stencil = Stencil::of(plan, whole).ok().filter(|it| it.radius <= MOST_RADIUS)?;
    let Band { height, steps } = best_band(plan, whole, &stencil)?;
    plan.site.set(whole.site);
    let block = stencil.in_bands(height, steps).ok()?;
    plan.notes
        .add(whole.site, format!("tiled in time: bands of {height} rows go through {steps} steps at once"));
    Some(block)
}

fn best_band(plan: &Plan, whole: &Loop, stencil: &Stencil) -> Option<Band> {
    let effects = plan.block_effects(&whole.body);
    let bytes = effects.touched().map(|buffer| plan.bytes(buffer)).fold(0, usize::saturating_add);
    let band = |cache: usize| {
        let height = (cache / bytes.div_ceil(stencil.rows)).min(stencil.rows / 2);
        let fits =
            |&steps: &usize| steps <= plan.trips(whole.index) && stencil.may_take(height, steps).is_ok();
        let leaves_some =
            |steps: &usize| plan.known_extent(whole.index).is_some_and(|trips| trips % steps != 0);
        Some(Band { height, steps: STEPS.rev().filter(fits).min_by_key(leaves_some)? })
    };
    let (first, second) = (plan.machine.l1_bytes, plan.machine.l2_bytes);
    if bytes >= LEAST_SECOND_LEVEL_FILLS * second {
        // If a band does not fit the second-level cache, the third may still keep it from memory.
        let third = THIRD_LEVEL_RATIO * second;
        band(second).or_else(|| band(third).filter(|_| bytes > LEAST_THIRD_LEVEL_FILLS * third))
    } else if bytes >= LEAST_FIRST_LEVEL_FILLS * first {
        band(first).filter(|band| band.height >= LEAST_FIRST_LEVEL_ROWS)
    } else {
        None
    }
}
