//! Regroups the terms of a reduction: into lanes for speed, and into a tree for accuracy.
//!
//! ```text
//! sum[k in 0:1000] x[k]    =>    across(sum[v in 0:62] x[16 v + lane]) + sum[k in 992:1000] x[k]
//! ```

use super::nest::join;
use super::piece;
use crate::loops::{Expr, Function, Index, Map, Node, Plan, Reduce};
use crate::model::Elementwise::{Add, And, Maximum, Minimum, Or};

/// No running total of floats takes more terms than twice this.
pub const PAIRWISE_TERMS: usize = 128;

pub fn vectorise_reductions(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |mut kernel, block| {
        kernel.value = with_vector_reductions(plan, kernel.value);
        if plan.lanes(kernel.value) == 1
            && let Some(vector) = vector_reduction(plan, kernel.value)
        {
            let lanes = plan.natural_lanes(&[vector]).min(plan.lanes(vector));
            let remark = format!("vectorised along its reduction: {lanes} x {}", plan.element(vector));
            kernel.sites.iter().for_each(|&site| plan.notes.add(site, &remark));
        }
        block.push(kernel);
    });
}

/// The first vector in a value whose lanes are combined into a scalar.
pub fn vector_reduction(plan: &Plan, value: Expr) -> Option<Expr> {
    plan.nodes(value).into_iter().find_map(|expr| match *plan.node(expr) {
        Node::Across(_, vector) => Some(vector),
        _ => None,
    })
}

/// Vectorises each scalar reduction along its own index or an inner one, where that is cheaper.
pub fn with_vector_reductions(plan: &Plan, root: Expr) -> Expr {
    let mut replacements = Map::default();
    plan.walk(&[root], |expr, node| match *node {
        Node::Reduce(reduce) if plan.lanes(expr) == 1 => {
            let reduce = collapse(plan, Reduce { init: with_vector_reductions(plan, reduce.init), ..reduce });
            let inner = plan.reduce(Reduce { body: with_vector_reductions(plan, reduce.body), ..reduce });
            let own = vectorized(plan, reduce).filter(|&own| plan.cost(own) < plan.cost(inner));
            replacements.insert(expr, own.unwrap_or(inner));
            vec![]
        }
        _ if plan.has_reduction(expr) => node.children(),
        _ => vec![],
    });
    if replacements.is_empty() { root } else { plan.replace(root, &mut replacements) }
}

pub fn collapse(plan: &Plan, outer: Reduce) -> Reduce {
    let joined = plan.continuation(&outer).and_then(|inner| {
        let (index, point) = join(plan, &[inner.body], outer.index, inner.index)?;
        Some(Reduce { index, body: plan.substitute(inner.body, point), ..outer })
    });
    joined.map_or(outer, |joined| collapse(plan, joined))
}

/// A total with some more of a reduction's terms. They are added up first if they may be, for accuracy.
pub fn add_part(plan: &Plan, reduce: Reduce, total: Expr, part: (Index, Expr)) -> Expr {
    if !reduce.regroups {
        return over(plan, reduce, total, part);
    }
    plan.binary(reduce.op, total, over(plan, reduce, plan.identity(reduce.op, plan.element(total)), part))
}

/// The same terms with the old index given a value in terms of a new one.
pub fn over(plan: &Plan, reduce: Reduce, init: Expr, (index, value): (Index, Expr)) -> Expr {
    let part = Reduce { index, init, body: plan.substitute(reduce.body, [(reduce.index, value)]), ..reduce };
    if plan.known_extent(index) == Some(1) {
        return plan.accumulate(&part, init, plan.substitute(part.body, [(index, plan.int(0))]));
    }
    plan.reduce(part)
}

fn vectorized(plan: &Plan, reduce: Reduce) -> Option<Expr> {
    let (trips, length) = (plan.trips(reduce.index), plan.extent(reduce.index));
    let lanes = plan.natural_lanes(&[reduce.body]).min(1 << trips.max(1).ilog2());
    let sets_bounds = plan.sets_bounds(reduce.body, reduce.index);
    if !reduce.regroups || lanes == 1 || sets_bounds || !plan.depends_on(reduce.body, reduce.index) {
        return None;
    }
    let most_totals = if plan.cost(reduce.body) <= 12.0 { 4 } else { 2 };
    let wide = lanes
        * [4, 2, 1]
            .into_iter()
            .find(|&totals| totals <= most_totals && trips >= 4 * totals * lanes)
            .unwrap_or(1);
    let identity = plan.identity(reduce.op, plan.element(reduce.body));
    let across = |total, vector, lanes| plan.binary(reduce.op, total, plan.across(reduce.op, vector, lanes));
    let steps = |start, count, width: usize, most: Option<usize>| {
        let step = most
            .map_or_else(|| plan.range(plan.int(0), count), |most| plan.bounded_axis(count, most / width));
        (step, plan.add(plan.advance(start, plan.at(step), width as i64), plan.lane(width)))
    };
    // Taking a term twice does not change these, so the last vector may overlap the others.
    if matches!(reduce.op, Maximum | Minimum | And | Or) && plan.known_extent(reduce.index).is_some() {
        let last = plan.add(plan.size(trips - wide), plan.lane(wide));
        let init = plan.substitute(reduce.body, [(reduce.index, last)]);
        let rest = steps(plan.int(0), plan.size((trips - 1) / wide), wide, None);
        return Some(across(reduce.init, over(plan, reduce, init, rest), wide));
    }
    let (mut total, mut done, mut left) = (reduce.init, plan.int(0), plan.index(reduce.index).capacity);
    let mut widths = vec![wide, lanes, 1];
    widths.dedup();
    for width in widths {
        let count = plan.divide(plan.sub(length, done), width as i64);
        let part = steps(done, count, width, left);
        if plan.known_extent(part.0) != Some(0) {
            total = match width {
                1 => over(plan, reduce, total, part),
                _ => across(total, over(plan, reduce, identity, part), width),
            };
        }
        (done, left) = (plan.advance(done, plan.most(count, plan.int(0)), width as i64), Some(width - 1));
    }
    Some(total)
}

/// Makes a long sum of floats a sum of sums, so that its error grows with the logarithm of its length.
pub fn sum_pairwise(plan: &Plan, function: &mut Function) {
    let mut change = |expr| match *plan.node(expr) {
        Node::Reduce(reduce) => pairwise(plan, reduce),
        _ => expr,
    };
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            statement.change_exprs(&mut |expr| match plan.has_reduction(expr) {
                true => plan.transform(expr, &mut Map::default(), &mut change),
                false => expr,
            });
        }
    });
}

fn pairwise(plan: &Plan, reduce: Reduce) -> Expr {
    let (element, most) = (plan.element(reduce.body), plan.index(reduce.index).capacity.unwrap_or(0));
    if reduce.op != Add || !reduce.regroups || !element.is_float() || most <= 2 * PAIRWISE_TERMS {
        return plan.reduce(reduce);
    }
    let length = plan.extent(reduce.index);
    let index = plan.bounded_axis(plan.pieces(length, PAIRWISE_TERMS), most.div_ceil(PAIRWISE_TERMS));
    let part = piece(plan, length, PAIRWISE_TERMS, plan.at(index));
    pairwise(plan, Reduce { index, body: over(plan, reduce, plan.identity(Add, element), part), ..reduce })
}
