//! Chooses the serial loops that [move inside their kernels](crate::transform::pointwise): those that would take whole
//! arrays through the cache at every step, or walk across their rows.

use crate::loops::{Access, Block, Function, Index, Loop, Plan, gcd};
use crate::model::machine::{LINE_BYTES, PAGE_BYTES};
use crate::transform::pointwise::Pointwise;

/// The points of a strip hide each other's waits.
const STRIP_BYTES: usize = 1024;
/// Across rows, each point holds a cache line of each array.
const STRIDED_STRIP: std::ops::RangeInclusive<usize> = 4..=16;
/// Enough for the threads.
const LEAST_STRIPS: usize = 8;
const LEAST_POINTS: f64 = 1024.0;
const LEAST_STRIDED_POINTS: f64 = 32.0;

pub fn sink_loops(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| sunk(plan, whole));
}

fn sunk(plan: &Plan, whole: &Loop) -> Option<Block> {
    let kernels = Vec::from_iter(whole.body.statements.iter().filter_map(|it| it.as_kernel()));
    let points = kernels.iter().map(|kernel| plan.volume(&kernel.axes)).reduce(f64::max)?;
    (points >= LEAST_STRIDED_POINTS && kernels.iter().all(|kernel| !plan.has_reduction(kernel.value)))
        .then_some(())?;
    plan.carried_dependence(whole.index, &whole.body)?;
    let nest = Pointwise::of(plan, whole).ok()?;
    let (&last, accesses) = (nest.axes.last()?, plan.accesses(&nest.point));
    let step =
        |access: &Access, index| plan.typical_stride(access, index).map_or(u64::MAX, i64::unsigned_abs);
    let moving =
        Vec::from_iter(accesses.all().filter(|it| step(it, whole.index) != 0 && step(it, last) != 0));
    let widest = kernels.iter().map(|kernel| plan.element(kernel.value).bytes()).max()?;
    // The axes that take shorter steps through memory than the loop does stay inside it.
    let is_outer = |&&axis: &&Index| moving.iter().all(|it| step(it, whole.index) < step(it, axis));
    let outer = nest.axes.iter().take_while(is_outer).count();
    let (outer, size) =
        match moving.iter().map(|it| uncrowded_rows(plan, step(it, last), widest, moving.len())).min() {
            None => (outer, (points >= LEAST_POINTS).then_some(STRIP_BYTES / widest)?),
            Some(rows) if outer == nest.axes.len() => {
                (outer, rows.clamp(*STRIDED_STRIP.start(), *STRIDED_STRIP.end()))
            }
            Some(_) => {
                let row = plan.volume(&nest.axes[outer.max(1)..]) as usize * widest;
                let size = if outer == 0 { PAGE_BYTES } else { STRIP_BYTES / 4 }.div_ceil(row.max(1));
                let is_worthwhile =
                    points >= LEAST_POINTS && plan.trips(nest.axes[outer.max(1) - 1]) >= LEAST_STRIPS * size;
                (outer.max(1), is_worthwhile.then_some(size)?)
            }
        };
    plan.site.set(whole.site);
    let together = size * plan.volume(&nest.axes[outer..]) as usize;
    plan.notes.add(whole.site, format!("runs inside its kernels, for {together} points at a time"));
    Some(nest.in_strips(outer - 1, size))
}

/// Rows a whole number of pages apart compete for one set of the cache. So many fit, of each of these arrays.
fn uncrowded_rows(plan: &Plan, stride: u64, bytes: usize, arrays: usize) -> usize {
    let period = gcd((stride % PAGE_BYTES as u64) as i64 * bytes as i64, PAGE_BYTES as i64) as usize;
    (plan.machine.l1_bytes / period.max(LINE_BYTES) / arrays).next_power_of_two()
}
