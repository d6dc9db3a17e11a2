//! Takes the ends of a row apart from its middle, where clamps, wraps and tests of position vanish.
//!
//! ```text
//!                                             r[i] = a[i + 1], for i in 1:n - 1, in vectors
//! r[i] = a[minimum(i + 1, n - 1)]      =>     r[i] = a[minimum(i + 1, n - 1)], for the two ends
//! ```

use super::nest::scalar_nest;
use super::replace_axis;
use crate::loops::{Expr, Function, Index, Kernel, Node, Order, Plan};
use crate::model::Elementwise::Lt;

const MARGINS: [usize; 5] = [1, 2, 3, 4, 8];
const LEAST_LENGTH: usize = 48;

pub fn peel_borders(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        let Some([middle, ends]) = split_row(plan, &kernel) else { return block.push(kernel) };
        let mut row = scalar_nest(ends);
        row.push(middle);
        block.append(row.in_loops(&kernel.axes[..kernel.axes.len() - 1], Order::Independent, kernel.site()));
    });
}

/// A kernel's innermost axis as two kernels of one axis: the middle, and both ends.
fn split_row(plan: &Plan, kernel: &Kernel) -> Option<[Kernel; 2]> {
    let &axis = kernel.axes.last()?;
    let length = plan.known_extent(axis).filter(|&length| length >= LEAST_LENGTH)?;
    let whole = position_work(plan, kernel.value, axis);
    if whole == 0 {
        return None;
    }
    let row = Kernel { axes: vec![axis], ..kernel.clone() };
    let middle = |margin: usize| {
        let own = plan.axis(length - 2 * margin);
        let middle = replace_axis(plan, &row, axis, (own, plan.offset(plan.at(own), margin as i64)));
        (position_work(plan, middle.value, own), margin, middle)
    };
    let (_, margin, middle) =
        MARGINS.into_iter().map(middle).min_by_key(|it| it.0).filter(|it| it.0 < whole)?;
    let own = plan.axis(2 * margin);
    let is_start = plan.binary(Lt, plan.at(own), plan.size(margin));
    let end = plan.select(is_start, plan.at(own), plan.offset(plan.at(own), (length - 2 * margin) as i64));
    plan.notes
        .add(kernel.site(), format!("the {margin} at each end of a row are computed apart from the rest"));
    Some([middle, replace_axis(plan, &row, axis, (own, end))])
}

/// How many operations on the position alone are more than sums.
fn position_work(plan: &Plan, value: Expr, axis: Index) -> usize {
    let is_on_position = |&expr: &Expr| {
        matches!(plan.node(expr), Node::Apply(..)) && plan.depends_on(expr, axis) && !plan.has_loads(expr)
    };
    plan.nodes(value).into_iter().filter(is_on_position).count()
}
