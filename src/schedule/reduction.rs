//! Chooses how the terms of a reduction are regrouped: into lanes for speed, and into a tree for accuracy.

use crate::loops::{Expr, Function, Map, Node, Plan, Reduce};
use crate::model::Elementwise::Add;
use crate::transform::split::into_subtotals;
use crate::transform::{collapse, vectorise};

/// No running total of floats takes more terms than twice this.
pub const PAIRWISE_TERMS: usize = 128;
/// A sum of a run-time length gets the levels for this many times its typical one. Each costs a short sum time.
const SPARE_LENGTH: usize = 1 << 16;
/// Several vectors of totals hide the wait for each addition. A heavy term hides most of it by itself.
const MOST_TOTALS: usize = 4;
const MOST_HEAVY_TOTALS: usize = 2;
const MOST_LIGHT_COST: f64 = 12.0;
/// Each total takes at least this many terms, to repay combining it with the others.
const LEAST_STEPS: usize = 4;

pub fn vectorise_reductions(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |mut kernel, block| {
        let scalar = kernel.value;
        kernel.value = with_vector_reductions(plan, scalar);
        if plan.lanes(kernel.value) == 1
            && vector_reduction(plan, scalar).is_none()
            && let Some(vector) = vector_reduction(plan, kernel.value)
        {
            let lanes = plan.natural_lanes(&[vector]).min(plan.lanes(vector));
            let remark = format!("vectorised along its reduction: {lanes} x {}", plan.element(vector));
            plan.notes.add_to_each(&kernel.sites, &remark);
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
            let reduce = collapse::reduction(
                plan,
                Reduce { init: with_vector_reductions(plan, reduce.init), ..reduce },
            );
            let inner = plan.reduce(Reduce { body: with_vector_reductions(plan, reduce.body), ..reduce });
            let own = vectorised(plan, reduce).filter(|&own| plan.cost(own) < plan.cost(inner));
            replacements.insert(expr, own.unwrap_or(inner));
            vec![]
        }
        _ if plan.has_reduction(expr) => node.children(),
        _ => vec![],
    });
    if replacements.is_empty() { root } else { plan.replace(root, &mut replacements) }
}

fn vectorised(plan: &Plan, reduce: Reduce) -> Option<Expr> {
    let trips = plan.trips(reduce.index);
    let lanes =
        Some(plan.natural_lanes(&[reduce.body]).min(1 << trips.max(1).ilog2())).filter(|&it| it > 1)?;
    let most = if plan.cost(reduce.body) <= MOST_LIGHT_COST { MOST_TOTALS } else { MOST_HEAVY_TOTALS };
    let totals = 1 << (trips / (LEAST_STEPS * lanes)).clamp(1, most).ilog2();
    vectorise::reduction(plan, reduce, totals * lanes, lanes).ok()
}

/// Makes a long sum of floats a sum of sums, so that its error grows with the logarithm of its length.
pub fn sum_pairwise(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            statement
                .change_exprs(&mut |expr| plan.change_reductions(expr, |_, reduce| pairwise(plan, reduce)));
        }
    });
}

fn pairwise(plan: &Plan, reduce: Reduce) -> Option<Expr> {
    let most = plan
        .typical_trips(reduce.index)
        .map_or(plan.index(reduce.index).capacity?, |typical| typical * SPARE_LENGTH);
    (reduce.op == Add && plan.element(reduce.body).is_float()).then(|| in_levels(plan, reduce, most))?
}

/// For a sum of up to so many terms.
fn in_levels(plan: &Plan, reduce: Reduce, terms: usize) -> Option<Expr> {
    let outer = (terms > 2 * PAIRWISE_TERMS).then(|| into_subtotals(plan, reduce, PAIRWISE_TERMS).ok())??;
    Some(in_levels(plan, outer, terms.div_ceil(PAIRWISE_TERMS)).unwrap_or_else(|| plan.reduce(outer)))
}
