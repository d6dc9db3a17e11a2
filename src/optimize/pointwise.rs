//! Chooses the serial loops that [move inside their kernels](crate::transform::pointwise): those that would take whole
//! arrays through the cache at every step, or walk across their rows.

use crate::loops::{Access, Block, Function, Loop, Plan, Set, Statement};
use crate::transform::absorb::{absorb_kernels, contract_to_row};
use crate::transform::pointwise::Pointwise;

/// The points of a strip hide each other's waits.
const STRIP_BYTES: usize = 1024;
/// Across rows, each point holds a cache line of each array.
const STRIDED_STRIP: usize = 16;
const LEAST_POINTS: f64 = 1024.0;

pub fn sink_loops(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        let mut rest = std::mem::take(&mut block.statements).into_iter();
        while let Some(statement) = rest.next() {
            let Some((mut nest, rank)) =
                (if let Statement::For(whole) = &statement { sunk(plan, whole) } else { None })
            else {
                block.push(statement);
                continue;
            };
            if let ([Statement::For(rows)], 2..) = (&mut nest.statements[..], rank) {
                absorb_kernels(plan, block, rows);
                let others = Set::from_iter(
                    block
                        .statements
                        .iter()
                        .chain(rest.as_slice())
                        .flat_map(|it| Vec::from_iter(plan.effects(it).touched())),
                );
                block.locals.retain(|&local| others.contains(&local) || !contract_to_row(plan, rows, local));
            }
            block.append(nest);
        }
    });
}

/// Also gives the number of the kernels' axes.
fn sunk(plan: &Plan, whole: &Loop) -> Option<(Block, usize)> {
    let kernels = Vec::from_iter(whole.body.statements.iter().filter_map(|it| it.as_kernel()));
    let is_large = kernels.iter().any(|kernel| plan.volume(&kernel.axes) >= LEAST_POINTS);
    (is_large && kernels.iter().all(|kernel| !plan.has_reduction(kernel.value))).then_some(())?;
    plan.carried_dependence(whole.index, &whole.body)?;
    let nest = Pointwise::of(plan, whole).ok()?;
    let (&last, accesses) = (nest.axes.last()?, plan.accesses(&nest.point));
    let steps = |access: &Access| {
        [whole.index, last]
            .map(|index| plan.typical_stride(access, index).map_or(u64::MAX, i64::unsigned_abs))
    };
    let moving = Vec::from_iter(accesses.all().map(steps).filter(|steps| !steps.contains(&0)));
    // A loop that takes a new row at each step reads memory in order as it is.
    moving.iter().all(|[own, along]| own < along).then_some(())?;
    let widest = kernels.iter().map(|kernel| plan.element(kernel.value).bytes()).max()?;
    let size = if moving.is_empty() { STRIP_BYTES / widest } else { STRIDED_STRIP };
    plan.site.set(whole.site);
    plan.notes.add(whole.site, format!("runs inside its kernels, for {size} points at a time"));
    let rank = nest.axes.len();
    Some((nest.in_strips(size), rank))
}
