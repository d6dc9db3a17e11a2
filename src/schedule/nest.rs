//! Turns a kernel into a loop nest whose innermost loop works on vectors.
//!
//! ```text
//!                                 for f in 0:N * M / 8
//! r[i, j] = a[i, j] + 1    =>       r[8 f + lane] = a[8 f + lane] + 1
//! ```
//!
//! Each axis is tried as the vector axis, and so are the kernel's reductions. The cheapest wins.

use super::reduction::{vector_reduction, with_vector_reductions};
use super::vector_loop::vector_nest;
use crate::loops::{Block, Expr, Function, Index, Kernel, Node, Order, Plan};

/// A smaller nest stays scalar.
const LEAST_VECTORISED_POINTS: f64 = 8.0;

pub fn collapse_axes(plan: &Plan, function: &mut Function) {
    function
        .replace_kernels(plan, |kernel, block| block.push(collapse(plan, kernel.without_unit_axes(plan))));
}

pub fn expand_kernels(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| block.append(scalar_nest(kernel)));
}

pub fn vectorise(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        block.append(vectorised(plan, &kernel).unwrap_or_else(|| kernel.into()));
    });
}

fn vectorised(plan: &Plan, kernel: &Kernel) -> Option<Block> {
    if plan.lanes(kernel.value) > 1 {
        return None;
    }
    let note = |remark: String| kernel.sites.iter().for_each(|&site| plan.notes.add(site, remark.clone()));
    let scalar = Kernel { value: with_vector_reductions(plan, kernel.value), ..kernel.clone() };
    if let Some((axis, lanes)) = best_axis(plan, kernel, plan.kernel_work(&scalar)) {
        note(format!("vectorised: {lanes} x {}", plan.element(kernel.value)));
        return Some(vector_nest(plan, kernel, axis, lanes, None));
    }
    let results = plan.volume(&kernel.axes);
    if vector_reduction(plan, scalar.value).is_none()
        && (results >= LEAST_VECTORISED_POINTS || plan.has_reduction(kernel.value))
    {
        note(format!("the part with {results} results is not vectorised: {}", scalar_reason(plan, kernel)));
    }
    None
}

fn scalar_reason(plan: &Plan, kernel: &Kernel) -> &'static str {
    if plan.outer_reductions(kernel.value).iter().any(|found| !found.1.regroups) {
        "a loop adds floats in the order written, while `sum` and `@` may regroup"
    } else if plan.kernel_work(kernel) < 16.0 * LEAST_VECTORISED_POINTS {
        "it has too few elements"
    } else {
        "its elements are too far apart in memory for vectors to pay"
    }
}

pub fn scalar_nest(mut kernel: Kernel) -> Block {
    let (axes, site) = (std::mem::take(&mut kernel.axes), kernel.site());
    Block::from(kernel).in_loops(&axes, Order::Independent, site)
}

/// Joins neighbouring axes that every access walks as one.
fn collapse(plan: &Plan, mut kernel: Kernel) -> Kernel {
    for position in (1..kernel.axes.len()).rev() {
        let (outer, inner) = (kernel.axes[position - 1], kernel.axes[position]);
        let accessed = [kernel.value, plan.load(kernel.target.clone())];
        if let Some((joined, point)) = join(plan, &accessed, outer, inner) {
            kernel = plan.substitute_kernel(&kernel, point);
            kernel.axes.insert(position - 1, joined);
        }
    }
    kernel
}

/// One index for two, and their values in terms of it, if they only ever step through memory together.
pub fn join(plan: &Plan, roots: &[Expr], outer: Index, inner: Index) -> Option<(Index, [(Index, Expr); 2])> {
    let size = plan.known_extent(inner).filter(|&size| size > 0)?;
    let capacity = plan.index(outer).capacity?.checked_mul(size).filter(|&count| count < 1 << 56)?;
    let mut is_joined = true;
    plan.walk(roots, |expr, node| match node {
        _ if !plan.depends_on(expr, outer) && !plan.depends_on(expr, inner) => vec![],
        Node::Load(access) => {
            let strides = plan.stride(access, outer).zip(plan.stride(access, inner));
            is_joined &= strides.is_some_and(|(outer, inner)| Some(outer) == inner.checked_mul(size as i64));
            vec![]
        }
        Node::Index(_) => {
            is_joined = false;
            vec![]
        }
        Node::Reduce(reduce) => {
            is_joined &= plan.known_extent(reduce.index).is_some();
            node.children()
        }
        _ => node.children(),
    });
    is_joined.then(|| {
        let joined = plan.bounded_axis(plan.scale(plan.extent(outer), size as i64), capacity);
        let at = plan.at(joined);
        (joined, [(outer, plan.divide(at, size as i64)), (inner, plan.modulo(at, size as i64))])
    })
}

/// The axis and the number of lanes that beat `work` by most.
fn best_axis(plan: &Plan, kernel: &Kernel, work: f64) -> Option<(Index, usize)> {
    if plan.volume(&kernel.axes) < LEAST_VECTORISED_POINTS && work < 16.0 * LEAST_VECTORISED_POINTS {
        return None;
    }
    let natural = plan.natural_lanes(&[kernel.value]);
    let option = |&axis: &Index| {
        let trips = plan.trips(axis);
        let lanes = natural.min(1 << trips.max(1).ilog2());
        let step = plan.scale(plan.at(plan.axis((trips / lanes).max(1))), lanes as i64);
        let vector = plan.substitute_kernel(kernel, [(axis, plan.add(step, plan.lane(lanes)))]);
        let is_valid = lanes > 1 && !plan.sets_bounds(kernel.value, axis);
        is_valid.then(|| (plan.kernel_work(&vector) * trips.div_ceil(lanes) as f64, axis, lanes))
    };
    let best = kernel.axes.iter().rev().filter_map(option).min_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|best| best.0 < work).map(|(_, axis, lanes)| (axis, lanes))
}
