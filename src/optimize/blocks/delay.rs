//! Puts off, until a block of iterations is over, the updates of elements that it never looks at.
//!
//! ```text
//! for k in first:last                        for k in first:last
//!   a[i > k, j > k] -= a[i, k] * a[k, j]  =>   the same, where i or j is below last
//!                                              p[i, k] = a[i, k];  q[k, j] = a[k, j]
//!                                            a[i >= last, j >= last] -= p[i, k] * q[k, j], for each k
//! ```

use super::Strip;
use crate::loops::{Block, Expr, Index, Kernel, Map, Reduce};
use crate::transform::split::Part;

impl Strip<'_> {
    pub(super) fn delay(&mut self, position: usize) -> Option<()> {
        let (plan, kernel) = (self.plan, self.body.statements[position].as_kernel()?);
        let &[_, _] = &kernel.axes[..] else { return None };
        let (_, term) = plan.as_update(kernel.value, plan.load(kernel.target.clone()), false)?;
        let reader = Block::from(Kernel { value: term, ..kernel.clone() });
        // An operand is saved even where the kernel has no points.
        if plan.has_reduction(term) || !plan.is_safe_anywhere(term) || plan.may_change_input(&reader, &reader)
        {
            return None;
        }
        let (mut now, far) = self.split(kernel)?;
        let (total, mut after) = (plan.load(far.target.clone()), Block::default());
        let (op, term) = plan.as_update(far.value, total, false)?;
        let step = plan.bounded_axis(plan.extent(self.index), self.size);
        let body = self.with_saved_operands(term, &far, step, &mut now, &mut after)?;
        let regroups = !plan.element(term).is_float();
        let update =
            Kernel { value: plan.reduce(Reduce { op, index: step, init: total, body, regroups }), ..far };

        let mut statements = self.body.statements.clone();
        statements.splice(position..=position, now.statements);
        let region = Block::from(Kernel { value: total, ..update.clone() });
        if plan.depends_on(total, self.index)
            || !plan.is_contraction(&update.axes, update.value)
            || plan.may_conflict(&region, &Block::of(statements.clone()))
            || self.body.locals.contains(&update.target.buffer)
        {
            return None;
        }
        self.body.statements = statements;
        after.push(update);
        self.after.append(after);
        Some(())
    }

    /// The parts of a kernel that later iterations of the block no longer reach, and the rest.
    fn split(&self, kernel: &Kernel) -> Option<(Block, Kernel)> {
        let plan = self.plan;
        let (mut near, mut far) = (Block::default(), kernel.clone());
        for &axis in &kernel.axes {
            let most = plan.index(axis).capacity.filter(|_| plan.is_sized(axis))?;
            match self.growth(axis)? {
                0 => continue,
                -1 => {}
                _ => return None,
            }
            let (left, remaining) =
                (plan.sub(self.last(), plan.at(self.index)), self.extent_at(axis, self.last()));
            let part = |count, first| Part::bounded(plan, first, count, most).of_kernel(plan, &far, axis);
            near.push(part(plan.least(left, plan.extent(axis)), plan.int(0)));
            far = part(remaining, left);
        }
        (!near.statements.is_empty()).then_some((near, far))
    }

    /// Has each iteration save its row and its column. Gives the term as it reads them back at `step`.
    fn with_saved_operands(
        &self,
        term: Expr,
        far: &Kernel,
        step: Index,
        now: &mut Block,
        after: &mut Block,
    ) -> Option<Expr> {
        let (plan, mut saved, mut is_outer_product) = (self.plan, Map::default(), true);
        plan.walk(&[term], |expr, node| {
            let axes: Vec<_> = far.axes.iter().copied().filter(|&axis| plan.depends_on(expr, axis)).collect();
            if axes.len() == far.axes.len() {
                is_outer_product &= plan.as_load(expr).is_none() && plan.has_loads(expr);
                return node.children();
            }
            if plan.has_loads(expr) || plan.depends_on(expr, self.index) {
                // A row's operand is stored along the steps, and a column's along the columns.
                let position = usize::from(axes.first() == far.axes.first());
                let saved_axes = [&axes[..position], &[step], &axes[position..]].concat();
                let mut target = after.declare_over(plan, plan.element(expr), &saved_axes);
                saved.insert(expr, plan.load(target.clone()));
                target.subscripts[position] = plan.sub(plan.at(self.index), self.first());
                now.push(Kernel { axes, target, value: expr, sites: far.sites.clone() });
            }
            vec![]
        });
        is_outer_product.then(|| plan.replace(term, &mut saved))
    }
}
