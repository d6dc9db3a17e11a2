//! Reduces a sliding window one axis at a time, so that neighbouring windows share the work.
//!
//! ```text
//!                                                 t[y, u] = max[i] p[y + i, u]
//! r[y, x] = max[i, j] p[y + i, x + j]      =>     r[y, x] = max[j] t[y, x + j]
//! ```

use crate::loops::{Block, Expr, Function, Index, Kernel, Node, Plan, Reduce};
use crate::model::Elementwise::{Maximum, Minimum};
use crate::transform::extract::extract;

/// The two passes must cost no more than this share of the one.
const MOST_COST: f64 = 0.8;
/// A maximum or minimum of floats must also pass NaNs on.
const FLOAT_EXTREME_COST: f64 = 3.0;
/// Storing a result of the first pass, and loading it again.
const STAGING_COST: f64 = 2.0;

struct Window {
    /// How many terms the first pass reduces, and how many the second.
    height: f64,
    width: f64,
    /// How far it slides from one result to the next.
    step: f64,
    /// Whether vectors must then skip elements.
    is_strided: bool,
}

pub fn separate_windows(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| separate_in(plan, kernel, block));
}

fn separate_in(plan: &Plan, mut kernel: Kernel, block: &mut Block) {
    for (expr, _) in plan.outer_reductions(kernel.value) {
        if let Some(second_pass) =
            kernel.axes.iter().rev().find_map(|&axis| separate(plan, &kernel, expr, axis, block))
        {
            plan.notes.add(kernel.site(), "a window is reduced one axis at a time");
            kernel.value = plan.replace_one(kernel.value, expr, second_pass);
        }
    }
    block.push(kernel);
}

/// Appends the first pass and gives the second, if the window slides along this axis and that pays.
fn separate(plan: &Plan, kernel: &Kernel, expr: Expr, axis: Index, block: &mut Block) -> Option<Expr> {
    let (reduce, window, term) = plan.reduction_nest(expr)?;
    let is_plain =
        |part: &Expr| !matches!(plan.node(*part), Node::If(..) | Node::Guard(..) | Node::Reduce(_));
    let is_fixed = |index: &Index| plan.known_extent(*index).is_some_and(|size| size > 0);
    // The first pass has the axes that the term uses, and so is empty whenever one of those is.
    let is_followed =
        |axis: &Index| is_fixed(axis) || plan.typical_trips(*axis).is_some() && plan.depends_on(term, *axis);
    if window.len() < 2
        || !window.iter().all(is_fixed)
        || !kernel.axes.iter().all(is_followed)
        || !plan.nodes(term).iter().all(is_plain)
    {
        return None;
    }
    let (_, access) = *plan.loads(term).first()?;
    let &subscript = access.subscripts.iter().find(|&&subscript| plan.depends_on(subscript, axis))?;
    let &offset = window.iter().find(|&&index| plan.slope(subscript, index) == Some(1))?;
    let step = usize::try_from(plan.slope(subscript, axis)?)
        .ok()
        .filter(|step| (1..=plan.trips(offset)).contains(step))?;
    let (length, width) = (plan.extent(axis), plan.trips(offset) as i64);
    plan.index(axis).capacity?.checked_mul(width as usize).filter(|&most| most < 1 << 56)?;
    let reach = plan.offset(plan.scale(length, step as i64), width - step as i64);
    let position = plan.range(plan.int(0), plan.least(reach, plan.scale(length, width)));
    let slid = plan.advance(plan.at(offset), plan.at(axis), step as i64);
    // The position's range is wider than the offset's, on which a simplified subscript may rest.
    let column = plan.substitute(term, [(axis, plan.int(0)), (offset, plan.at(position))]);
    let is_linear = |part: &Expr| {
        !plan.depends_on(*part, position) || plan.has_loads(*part) || plan.slope(*part, position).is_some()
    };
    let others: Vec<_> = window.iter().copied().filter(|&index| index != offset).collect();
    let shape = Window {
        height: plan.volume(&others),
        width: plan.trips(offset) as f64,
        step: step as f64,
        is_strided: step > 1 && plan.stride(access, offset) == Some(1),
    };
    if plan.substitute(column, [(position, slid)]) != term
        || !plan.nodes(column).iter().all(is_linear)
        || !pays(plan, reduce, term, shape)
    {
        return None;
    }
    let element = plan.element(term);
    let init = plan.exact_identity(reduce.op, element);
    let identity = plan.identity(reduce.op, element);
    let inner = others[1..]
        .iter()
        .rev()
        .fold(column, |body, &index| plan.reduce(Reduce { index, init: identity, body, ..reduce }));
    let first_pass = plan.reduce(Reduce { index: others[0], init, body: inner, ..reduce });
    let axes: Vec<_> = kernel.axes.iter().map(|&own| if own == axis { position } else { own }).collect();
    let (producer, load) = extract(plan, first_pass, &axes, block).ok()?;
    separate_in(plan, Kernel { sites: kernel.sites.clone(), ..producer }, block);
    Some(plan.reduce(Reduce { index: offset, body: plan.substitute(load, [(position, slid)]), ..reduce }))
}

fn pays(plan: &Plan, reduce: Reduce, term: Expr, Window { height, width, step, is_strided }: Window) -> bool {
    let combining = if matches!(reduce.op, Maximum | Minimum) && plan.element(term).is_float() {
        FLOAT_EXTREME_COST
    } else {
        1.0
    };
    let (each, shuffling) = (plan.cost(term), if is_strided { step } else { 0.0 });
    let reducing = |count: f64, each: f64| count * each + (count - 1.0) * combining;
    let apart = step * (reducing(height, each) + STAGING_COST) + reducing(width, 1.0 + shuffling);
    apart <= MOST_COST * reducing(height * width, each + shuffling)
}
