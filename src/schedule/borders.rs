//! Takes the ends of a row apart from its middle, where clamps, wraps and tests of position vanish.
//!
//! ```text
//!                                             r[i] = a[i + 1], for i in 1:n - 1, in vectors
//! r[i] = a[minimum(i + 1, n - 1)]      =>     r[i] = a[minimum(i + 1, n - 1)], for the two ends
//! ```

use crate::loops::{Expr, Function, Index, Kernel, Node, Plan};
use crate::model::Elementwise::Lt;
use crate::transform::reorder::{into_loops, with_innermost};
use crate::transform::split::Part;

const MARGINS: [usize; 5] = [1, 2, 3, 4, 8];
const LEAST_LENGTH: usize = 48;

pub fn peel_borders(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        let Some((axis, margin)) = best_margin(plan, &kernel) else { return block.push(kernel) };
        let remark = format!("the {margin} at each end of a row are computed apart from the rest");
        plan.notes.add(kernel.site(), remark);
        block.append(with_innermost(&kernel, &[axis], |row| {
            let mut both = into_loops(&ends(plan, axis, margin).of_kernel(plan, &row, axis));
            both.push(middle(plan, axis, margin).of_kernel(plan, &row, axis));
            both
        }));
    });
}

/// A kernel's innermost axis, and the narrowest margin that leaves the least work in its middle.
fn best_margin(plan: &Plan, kernel: &Kernel) -> Option<(Index, usize)> {
    let axis = kernel.axes.last().copied().filter(|&axis| plan.whole_trips(axis) >= Some(LEAST_LENGTH))?;
    let whole = Some(position_work(plan, kernel.value, axis)).filter(|&work| work > 0)?;
    let with_work = |margin| {
        let Part { index, value } = middle(plan, axis, margin);
        (position_work(plan, plan.substitute(kernel.value, [(axis, value)]), index), margin)
    };
    let (work, margin) = MARGINS.into_iter().map(with_work).min()?;
    (work < whole).then_some((axis, margin))
}

fn middle(plan: &Plan, axis: Index, margin: usize) -> Part {
    Part::new(plan, plan.size(margin), plan.offset(plan.extent(axis), -2 * margin as i64))
}

/// Both ends share one loop.
fn ends(plan: &Plan, axis: Index, margin: usize) -> Part {
    let index = plan.range(plan.int(0), plan.least(plan.size(2 * margin), plan.extent(axis)));
    let (at, skipped) = (plan.at(index), plan.length(middle(plan, axis, margin).index));
    let is_start = plan.binary(Lt, at, plan.size(margin));
    Part { index, value: plan.select(is_start, at, plan.add(at, skipped)) }
}

/// How many operations on the position alone are more than sums.
fn position_work(plan: &Plan, value: Expr, axis: Index) -> usize {
    let is_on_position = |&expr: &Expr| {
        matches!(plan.node(expr), Node::Apply(..)) && plan.depends_on(expr, axis) && !plan.has_loads(expr)
    };
    plan.nodes(value).into_iter().filter(is_on_position).count()
}
