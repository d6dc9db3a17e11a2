//! Computes, before a block of iterations, the terms of their reductions that are already settled.
//!
//! ```text
//!                                              p[t, j] = sum[k in 0:first] a[t, k] * x[k, j]
//! for t in first:last                    =>    for t in first:last
//!   x[t, j] -= sum[k in 0:t] a[t, k] * x[k, j]   x[t, j] -= p[t, j] + sum[k in first:t] …
//! ```

use super::Strip;
use crate::loops::{Access, Block, Expr, Kernel, Reduce};
use crate::transform::split::Part;

const MOST_ELEMENTS: f64 = (1 << 22) as f64;

impl Strip<'_> {
    pub(super) fn advance(&mut self, position: usize) {
        let Some(mut kernel) = self.body.statements[position].as_kernel().cloned() else { return };
        for (expr, reduce) in self.plan.outer_reductions(kernel.value) {
            if let Some(rest) = self.advance_terms(position, &kernel, reduce) {
                kernel.value = self.plan.replace_one(kernel.value, expr, rest);
            }
        }
        self.body.statements[position] = kernel.into();
    }

    /// Gives what is left of the reduction.
    fn advance_terms(&mut self, position: usize, kernel: &Kernel, reduce: Reduce) -> Option<Expr> {
        let plan = self.plan;
        self.growth(reduce.index).filter(|growth| (0..=1).contains(growth))?;
        let settled = self.extent_at(reduce.index, self.first());
        plan.is_at_most(plan.int(0), 0, settled).then_some(())?;
        let part = |first, count, total| Part::new(plan, first, count).of_reduction(plan, reduce, total);
        let identity = plan.identity(reduce.op, plan.element(reduce.body));
        let early = part(plan.int(0), settled, if reduce.regroups { identity } else { reduce.init });
        if !self.is_settled(position, Kernel { value: early, ..kernel.clone() }) {
            return None;
        }
        let known = self.for_all_iterations(kernel, early)?;
        let init = if reduce.regroups { plan.binary(reduce.op, reduce.init, known) } else { known };
        Some(part(settled, plan.sub(plan.extent(reduce.index), settled), init))
    }

    /// Whether nothing that the block does before this kernel changes what its value reads.
    fn is_settled(&self, position: usize, kernel: Kernel) -> bool {
        let (plan, reader) = (self.plan, Block::from(kernel));
        let later = plan.range(plan.offset(plan.at(self.index), 1), plan.index(self.index).stop);
        let reader_later = plan.substitute_block(&reader, [(self.index, plan.at(later))]);
        let earlier = Block::of(self.body.statements[..position].to_vec());
        !plan.may_change_input(&earlier, &reader)
            && !plan.may_change_input(&Block::of(self.body.statements.clone()), &reader_later)
    }

    /// Stores a kernel's value for every iteration and point, if that is a contraction. Gives its load.
    fn for_all_iterations(&mut self, kernel: &Kernel, value: Expr) -> Option<Expr> {
        let (plan, now) = (self.plan, self.plan.at(self.index));
        // The last block is short, so its window reaches back to keep a constant size, if there is sure to be room.
        let (window, step) = match plan.known_extent(self.whole.index) {
            Some(_) => (
                plan.least(self.first(), plan.offset(plan.index(self.whole.index).stop, -(self.size as i64))),
                plan.axis(self.size),
            ),
            None => (self.first(), plan.bounded_axis(plan.extent(self.index), self.size)),
        };
        let iteration = plan.add(window, plan.at(step));
        let (mut axes, mut point, mut subscripts) = (Vec::new(), vec![(self.index, iteration)], Vec::new());
        for &axis in kernel.axes.iter().filter(|&&axis| plan.depends_on(value, axis)) {
            // An axis that shrinks is taken to lose its first point in each iteration.
            let (longest, lost) = match self.growth(axis)? {
                -1 => (self.first(), 1),
                0 | 1 => (self.last(), 0),
                _ => return None,
            };
            let own = plan.range(plan.int(0), self.extent_at(axis, longest));
            point.push((axis, plan.advance(plan.at(own), plan.sub(iteration, self.first()), -lost)));
            subscripts.push(plan.advance(plan.at(axis), plan.sub(now, self.first()), lost));
            axes.push(own);
        }
        let value = plan.substitute(value, point);
        let &innermost = axes.last()?;
        let is_valid = plan.is_safe_anywhere(value)
            && axes.iter().all(|&axis| plan.is_sized(axis))
            && plan.volume(&axes) * self.size as f64 <= MOST_ELEMENTS
            && !plan.is_contraction(&axes, value)
            && plan.is_contraction(&[step, innermost], value);
        is_valid.then_some(())?;
        let lies_along = plan.loaded(value).any(|access| plan.stride(access, innermost) == Some(1));
        let position = if lies_along { 0 } else { axes.len() };
        axes.insert(position, step);
        subscripts.insert(position, plan.sub(now, window));
        let target = self.before.declare_over(plan, plan.element(value), &axes);
        let buffer = target.buffer;
        self.before.push(Kernel { axes, target, value, sites: kernel.sites.clone() });
        Some(plan.load(Access { buffer, subscripts }))
    }
}
