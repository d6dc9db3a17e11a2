//! The work in one iteration of a loop, as a formula in run-time sizes and the indices of the loops around it.
//!
//! The estimate for typical sizes is scaled by how long each loop of the heaviest nest really is.

use crate::loops::{Block, Expr, Index, Loop, Node, Plan, Set, Statement};
use crate::model::Element::F64;
use crate::model::Elementwise::Mod;

/// An `f64` of at least 1. `None` if none of those has a bearing on it.
pub fn of_iteration(plan: &Plan, whole: &Loop) -> Option<Expr> {
    let nest = [vec![whole.index], heaviest_nest(plan, &whole.body).1].concat();
    let inner: Set<_> = plan.accesses(&whole.body).inner;
    let follows_size =
        |&index: &Index| plan.typical_trips(index).is_some() || plan.likely_trips(index) < plan.trips(index);
    let follows_outer_loop = |&index: &Index| {
        let is_outer = |it: &Index| *it != whole.index && !inner.contains(it);
        plan.capacity(index).is_some() && plan.free_indices(plan.extent(index)).iter().any(is_outer)
    };
    (nest.iter().any(follows_size) || nest[1..].iter().any(follows_outer_loop)).then_some(())?;
    let (mut scale, mut lengths, mut middles) = (plan.work(&whole.body) + 1.0, Vec::new(), Vec::new());
    for index in nest {
        // The middle iteration of each outer loop stands for them all.
        let [start, length] =
            [plan.index(index).start, plan.length(index)].map(|it| plan.substitute(it, middles.clone()));
        if plan.free_indices(length).iter().any(|index| inner.contains(index)) {
            continue;
        }
        if index != whole.index && plan.known_extent(index).is_none() {
            scale /= plan.likely_trips(index).max(1) as f64;
            // With no whole strip, the remainder does the work.
            lengths.push(plan.cast(plan.most(length, plan.int(1)), F64));
        }
        middles
            .push((index, plan.add(start, plan.divide(plan.most(plan.offset(length, -1), plan.int(0)), 2))));
    }
    let product = lengths.into_iter().reduce(|product, length| plan.mul(product, length));
    Some(product.map_or(plan.float(F64, scale), |it| {
        plan.add(plan.mul(it, plan.float(F64, scale)), plan.float(F64, 1.0))
    }))
}

/// Its work and its indices, outermost first.
type Nest = (f64, Vec<Index>);

fn heaviest(nests: impl Iterator<Item = Nest>) -> Nest {
    nests.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default()
}

/// Such a loop's length says nothing of the size that it is left over from.
fn is_remainder(plan: &Plan, index: Index) -> bool {
    let mut is_remainder = false;
    plan.walk(&[plan.extent(index)], |expr, node| {
        let is_strips =
            |&(atom, times): &(Expr, i64)| times < 0 && !matches!(plan.node(atom), Node::Index(_));
        is_remainder |=
            plan.operands_of(expr, Mod).is_some() || plan.linear(expr).terms.iter().any(is_strips);
        node.children()
    });
    is_remainder
}

fn heaviest_nest(plan: &Plan, block: &Block) -> Nest {
    heaviest(block.statements.iter().map(|statement| match statement {
        Statement::Kernel(kernel) => (plan.kernel_work(kernel), heaviest_reduction(plan, kernel.value)),
        Statement::For(inner) if is_remainder(plan, inner.index) => Nest::default(),
        Statement::For(inner) => {
            let work = plan.likely_trips(inner.index) as f64 * plan.work(&inner.body);
            (work, [vec![inner.index], heaviest_nest(plan, &inner.body).1].concat())
        }
        _ => heaviest(statement.blocks().into_iter().map(|inner| heaviest_nest(plan, inner))),
    }))
}

fn heaviest_reduction(plan: &Plan, value: Expr) -> Vec<Index> {
    let mut reductions = Vec::new();
    plan.walk(&[value], |expr, node| match *node {
        Node::Reduce(reduce) if is_remainder(plan, reduce.index) => vec![reduce.init],
        Node::Reduce(reduce) => {
            reductions.push((plan.likely_trips(reduce.index) as f64 * plan.cost(reduce.body), reduce));
            vec![reduce.init]
        }
        _ if plan.has_reduction(expr) => node.children(),
        _ => vec![],
    });
    let found = reductions.into_iter().max_by(|a, b| a.0.total_cmp(&b.0));
    found
        .map(|(_, reduce)| [vec![reduce.index], heaviest_reduction(plan, reduce.body)].concat())
        .unwrap_or_default()
}
