//! Chooses the parallel loops that are [fused](crate::transform::fuse_loops) with their neighbours: those that
//! would hand each other large buffers through memory.

use crate::loops::{Access, Block, Buffer, Function, Index, Plan, Statement, Uses};
use crate::transform::fuse_loops::{Fusion, row_index};
use std::ops::Range;

/// Enough for vectors across the rows, if the cache holds so many.
const STRIP_ROWS: usize = 16;
/// Fewer would starve the threads.
const LEAST_STRIPS: usize = 8;
/// How many statements on each side of a loop are looked at.
const WINDOW: usize = 8;

pub fn fuse_loops(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        if !block.statements.iter().any(|it| matches!(it, Statement::For(_))) {
            return;
        }
        let (uses, statements) = (Uses::of(plan, block), std::mem::take(&mut block.statements));
        let mut done = 0;
        for position in 0..statements.len() {
            let found = (position >= done).then(|| group(plan, &uses, &statements, done, position)).flatten();
            let Some((members, mut fusion)) = found else { continue };
            let is_private = |local| {
                uses.users(local).next().is_some() && uses.users(local).all(|it| members.contains(&it))
            };
            block.locals.retain(|&local| !is_private(local) || fusion.contract(local).is_err());
            let sites = Vec::from_iter(statements[members.clone()].iter().filter_map(Statement::site));
            plan.notes.relate(&sites, "shares one loop over rows with");
            block.statements.extend_from_slice(&statements[done..members.start]);
            block.push(fusion.into_loop(sites[position - members.start]));
            done = members.end;
        }
        block.append(Block::of(statements[done..].to_vec()));
    });
}

/// The statements from `earliest` on that gain by joining the loop at `position`.
fn group<'a>(
    plan: &'a Plan,
    uses: &Uses,
    statements: &[Statement],
    earliest: usize,
    position: usize,
) -> Option<(Range<usize>, Fusion<'a>)> {
    let Statement::For(whole) = &statements[position] else { return None };
    let is_large = |&buffer: &Buffer| plan.bytes(buffer) > plan.machine.l2_bytes / 2;
    let accesses = plan.accesses(&whole.body);
    accesses.all().find(|access| is_large(&access.buffer))?;
    let (index, step) = row_index(plan, &statements[position])?;
    let by_rows = |&buffer: &Buffer| accesses.all().any(|it| it.buffer == buffer && follows(plan, it, index));
    let bytes: f64 = uses.at(position).touched().filter(by_rows).map(|it| plan.bytes(it) as f64).sum();
    let fits = bytes / plan.trips(index) as f64 * STRIP_ROWS as f64 <= plan.machine.l2_bytes as f64 / 2.0;
    let rows = if step == 1 && fits { STRIP_ROWS } else { step };
    let mut fusion =
        Fusion::of(plan, &statements[position], rows).ok().filter(|it| it.strips() >= LEAST_STRIPS)?;

    let mut members = position..position + 1;
    let before = Vec::from_iter((earliest..position).rev().take(WINDOW));
    for side in [before, (position + 1..statements.len()).take(WINDOW).collect()] {
        // A statement that gains nothing comes along if one beyond it does.
        let mut wider = fusion.clone();
        for next in side.into_iter().take_while(|&next| keeps_to_rows(plan, &statements[next])) {
            let Ok(grown) = wider.with(&statements[next], next < position) else { break };
            wider = grown;
            if uses
                .at(next)
                .touched()
                .filter(is_large)
                .any(|it| members.clone().any(|own| uses.at(own).touches(it)))
            {
                (fusion, members) = (wider.clone(), members.start.min(next)..members.end.max(next + 1));
            }
        }
    }
    (members.len() > 1).then_some((members, fusion))
}

fn follows(plan: &Plan, access: &Access, rows: Index) -> bool {
    access.subscripts.first().is_some_and(|&first| plan.depends_on(first, rows))
}

/// A product or a transposition reads more than its own rows, and has a better schedule.
fn keeps_to_rows(plan: &Plan, statement: &Statement) -> bool {
    let (Some(kernel), Some((rows, _))) = (statement.as_kernel(), row_index(plan, statement)) else {
        return true;
    };
    let is_own =
        |access: &Access| plan.bytes(access.buffer) <= plan.machine.l1_bytes || follows(plan, access, rows);
    plan.loaded(kernel.value).all(is_own)
        && plan
            .outer_reductions(kernel.value)
            .iter()
            .all(|&(expr, _)| !plan.is_contraction(&kernel.axes, expr))
}
