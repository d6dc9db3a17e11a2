//! Joins successive updates of windows that nearly coincide, as the transpose of a stencil makes them.
//!
//! ```text
//! a[i] += x[i]                  a[i + 2] = a[i + 2] + x[i + 2] + x[i + 1] + x[i]      where all three meet
//! a[i + 1] += x[i]      =>      a[i] = the same, with each term under a condition     at each end
//! a[i + 2] += x[i]
//! ```
//!
//! Each element still gets its updates in their order.

use super::MOST_NODES;
use crate::loops::{Access, Block, Expr, Function, Index, Kernel, Plan, Statement, either};
use crate::model::Elementwise::{And, Eq, Lt};
use std::ops::Range;

const LEAST_KERNELS: usize = 3;
/// Fewer elements stay in the cache between the passes.
const LEAST_ELEMENTS: f64 = 2048.0;
/// The edges are computed slowly, so all must meet in at least this share of each axis.
const LEAST_SHARE: f64 = 0.9;

/// Which subscript an axis is, and the values of that.
type Side = (usize, Range<Expr>);

/// A kernel that stores to a box, and reads of its buffer only the element that it stores.
struct Update {
    kernel: Kernel,
    /// A side for each of the kernel's axes.
    window: Vec<Side>,
}

impl Update {
    fn of(plan: &Plan, kernel: &Kernel) -> Option<Self> {
        let Kernel { target, value, axes, .. } = kernel;
        let side = |&axis: &Index| {
            let position =
                target.subscripts.iter().position(|&subscript| plan.depends_on(subscript, axis))?;
            let start = plan.int(plan.as_int(plan.sub(target.subscripts[position], plan.at(axis)))?);
            Some((position, start..plan.add(start, plan.extent(axis))))
        };
        let window: Vec<_> = axes.iter().map(side).collect::<Option<_>>()?;
        let is_fixed = |(position, &subscript): (usize, &Expr)| {
            window.iter().any(|side| side.0 == position)
                || !plan.has_loads(subscript) && axes.iter().all(|&axis| !plan.depends_on(subscript, axis))
        };
        let suits = plan.volume(axes) >= LEAST_ELEMENTS
            && !plan.may_fail(*value)
            && !plan.has_reduction(*value)
            && target.subscripts.iter().enumerate().all(is_fixed)
            && plan.loaded(*value).all(|access| access.buffer != target.buffer || access == target);
        suits.then(|| Self { kernel: kernel.clone(), window })
    }

    fn lies_near(&self, plan: &Plan, other: &Self) -> bool {
        let (own, others) = (&self.kernel.target, &other.kernel.target);
        let is_near = |(((position, a), (other, b)), &axis): ((&Side, &Side), &Index)| {
            let most = (1.0 - LEAST_SHARE) / 2.0 * plan.trips(axis) as f64;
            let is_short = |gap| plan.as_int(gap).is_some_and(|gap| gap.unsigned_abs() as f64 <= most);
            position == other && is_short(plan.sub(a.start, b.start)) && is_short(plan.sub(a.end, b.end))
        };
        let is_alike = |at: usize| {
            self.window.iter().any(|side| side.0 == at) || own.subscripts[at] == others.subscripts[at]
        };
        own.buffer == others.buffer
            && self.window.len() == other.window.len()
            && self.window.iter().zip(&other.window).zip(&self.kernel.axes).all(is_near)
            && (0..own.subscripts.len()).all(is_alike)
    }
}

pub fn merge_shifted(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        let (mut run, mut nodes) = (Vec::<Update>::new(), 0);
        for statement in std::mem::take(&mut block.statements) {
            let update = statement.as_kernel().and_then(|kernel| Update::of(plan, kernel));
            let size = update.as_ref().map_or(0, |it| plan.nodes(it.kernel.value).len());
            if run.first().zip(update.as_ref()).is_none_or(|(first, it)| !first.lies_near(plan, it))
                || nodes + size > MOST_NODES
            {
                block.append(merged(plan, &std::mem::take(&mut run)));
                nodes = 0;
            }
            nodes += size;
            match update {
                Some(update) => run.push(update),
                None => block.push(statement),
            }
        }
        block.append(merged(plan, &run));
    });
}

fn merged(plan: &Plan, run: &[Update]) -> Block {
    let apart = || Block::of(run.iter().map(|update| Statement::Kernel(update.kernel.clone())).collect());
    if run.len() < LEAST_KERNELS {
        return apart();
    }
    // On each axis, where the first window starts, the last starts, the first ends and the last ends.
    let edges = Vec::from_iter((0..run[0].window.len()).map(|axis| {
        let [starts, ends] = [|it: &Range<Expr>| it.start, |it: &Range<Expr>| it.end].map(|edge| {
            let mut all = Vec::from_iter(run.iter().map(|update| edge(&update.window[axis].1)));
            let origin = all[0];
            all.sort_by_key(|&it| plan.as_int(plan.sub(it, origin)));
            all
        });
        [starts[0], starts[run.len() - 1], ends[0], ends[run.len() - 1]]
    }));
    let meet = edges
        .iter()
        .fold(plan.bool(true), |all, edge| plan.binary(And, all, plan.binary(Lt, edge[1], edge[2])));
    let together = || {
        plan.site.set(run[0].kernel.site());
        plan.notes.add(
            run[0].kernel.site(),
            format!("{} updates of nearly the same elements share one pass", run.len()),
        );
        let mut block = Block::default();
        for cut in 0..=edges.len() {
            // The axes before the cut keep to where all meet, and those after it are whole.
            let pieces: &[_] = if cut < edges.len() { &[(0, 1), (2, 3)] } else { &[(1, 2)] };
            for &piece in pieces {
                let side = |(axis, edge): (usize, &[Expr; 4])| {
                    let (start, end) = if axis < cut {
                        (1, 2)
                    } else if axis == cut {
                        piece
                    } else {
                        (0, 3)
                    };
                    edge[start]..edge[end]
                };
                let sides = Vec::from_iter(edges.iter().enumerate().map(side));
                if sides.iter().all(|side| side.start != side.end) {
                    block.push(over(plan, run, &sides, cut));
                }
            }
        }
        block
    };
    either(plan, meet, together, apart)
}

/// All the updates of one box, which on its first `inside` axes lies in every window.
fn over(plan: &Plan, run: &[Update], sides: &[Range<Expr>], inside: usize) -> Kernel {
    let axes = Vec::from_iter(sides.iter().map(|side| plan.axis_over(plan.sub(side.end, side.start))));
    let point =
        Vec::from_iter(sides.iter().zip(&axes).map(|(side, &axis)| plan.add(side.start, plan.at(axis))));
    let mut target: Access = run[0].kernel.target.clone();
    run[0].window.iter().zip(&point).for_each(|(side, &at)| target.subscripts[side.0] = at);
    let mut kernel = Kernel { axes, value: plan.load(target.clone()), target, sites: Vec::new() };
    for Update { kernel: update, window } in run {
        let (mut is_inside, mut shifted) = (plan.bool(true), Vec::new());
        for (number, ((&axis, (_, side)), &at)) in update.axes.iter().zip(window).zip(&point).enumerate() {
            // Outside its window an update is computed for the nearest point, and then not used.
            let nearest = if number < inside {
                at
            } else {
                plan.least(plan.most(at, side.start), plan.offset(side.end, -1))
            };
            is_inside = plan.binary(
                And,
                is_inside,
                if number < inside { plan.bool(true) } else { plan.binary(Eq, nearest, at) },
            );
            shifted.push((axis, plan.sub(nearest, side.start)));
        }
        let [value, old] = [update.value, plan.load(update.target.clone())]
            .map(|it| plan.substitute(it, shifted.iter().copied()));
        kernel.value = plan.select(is_inside, plan.replace_one(value, old, kernel.value), kernel.value);
        kernel.absorb_sites(&update.sites);
    }
    kernel.without_unit_axes(plan)
}
