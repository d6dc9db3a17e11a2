//! Takes several reductions over one large tensor strip by strip, so that memory is read once.
//!
//! ```text
//!                                  for s { a[s] = sum(strip s of f(x)); b[s] = sum(strip s of g(x)) }
//! r = sum(f(x)) / sum(g(x))   =>   r = sum(a) / sum(b)
//! ```

use crate::loops::{Access, Block, Buffer, Expr, Function, Kernel, Map, Order, Plan, Reduce, Set, Site};
use crate::transform::split::{Part, Remainder, Strips};

/// A strip is this part of the first-level cache.
const STRIPS_PER_CACHE: usize = 2;
/// Each reduction has so many vectors of totals, to hide the wait for each addition.
const VECTORS: usize = 2;

pub fn join_reductions(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        // What this block computes may yet be fused with its reductions by rows.
        let locals: Set<_> = block.locals.iter().copied().collect();
        block.expand_kernels(plan, |mut kernel, block| {
            if kernel.axes.is_empty() && !plan.may_fail(kernel.value) {
                kernel.value = joined(plan, &kernel, &locals, block).unwrap_or(kernel.value);
            }
            block.push(kernel);
        });
    });
}

/// Appends the loop over the strips, and gives the kernel's value in terms of their subtotals.
fn joined(plan: &Plan, kernel: &Kernel, locals: &Set<Buffer>, block: &mut Block) -> Option<Expr> {
    let mut siblings = plan.outer_reductions(kernel.value);
    let &(_, first) = siblings.first()?;
    let is_large = |buffer: &Buffer| plan.bytes(*buffer) > plan.machine.l2_bytes && !locals.contains(buffer);
    let shared = plan.loaded(first.body).map(|access| access.buffer).find(is_large)?;
    let has_same_range = |own: &Reduce| {
        plan.index(own.index).start == plan.int(0) && plan.extent(own.index) == plan.extent(first.index)
    };
    siblings.retain(|(_, own)| own.regroups && has_same_range(own) && plan.reads(own.body, shared));
    let (_, depth, _) = plan.reduction_nest(siblings.get(1)?.0)?;
    let bytes = plan.volume(&depth) * plan.buffer(shared).element.bytes() as f64;
    let trips = plan.whole_trips(first.index).filter(|_| bytes > plan.machine.l2_bytes as f64)?;
    let size = ((plan.machine.l1_bytes / STRIPS_PER_CACHE) as f64 * trips as f64 / bytes).ceil() as usize;

    let strips = Strips::of(plan, first.index, size);
    let (number, mut body, mut totals) = (plan.axis_over(strips.count()), Block::default(), Map::default());
    let mut parts = Vec::new();
    for (expr, reduce) in siblings {
        let target = block.declare_over(plan, plan.element(expr), &[number]);
        let index = plan.add_index(plan.index(number));
        let term = plan.substitute(plan.load(target.clone()), [(number, plan.at(index))]);
        totals.insert(expr, plan.reduce(Reduce { index, body: term, ..reduce }));
        parts.push((target, reduce));
    }
    let part = strips.part(plan.at(number));
    if depth.len() == 1 && parts.iter().all(|part| !plan.has_reduction(part.1.body)) {
        side_by_side(plan, part, &parts, kernel.site(), &mut body);
    } else {
        for (target, reduce) in parts {
            let value = strips.part(plan.at(number)).subtotal(plan, reduce).ok()?;
            body.push(Kernel { target, value, ..kernel.clone() });
        }
    }
    plan.notes.add(kernel.site(), format!("{} reductions share one pass over memory", totals.len()));
    block.append(body.in_loops(&[number], Order::Independent, kernel.site()));
    Some(plan.replace(kernel.value, &mut totals))
}

/// One loop takes the terms of all, each into a row of totals that stays in vectors. So they share their loads too.
fn side_by_side(plan: &Plan, part: Part, reductions: &[(Access, Reduce)], site: Site, block: &mut Block) {
    let width = VECTORS * plan.natural_lanes(&Vec::from_iter(reductions.iter().map(|it| it.1.body)));
    let mut left = Remainder::of(plan, part.index);
    let (run, mut rows) = (left.take(width), Vec::new());
    let term = |reduce: &Reduce, at| {
        plan.substitute(reduce.body, [(reduce.index, plan.substitute(part.value, [(part.index, at)]))])
    };
    let at = |row: Buffer, lane| Access { buffer: row, subscripts: vec![plan.at(lane)] };
    for (_, reduce) in reductions {
        let (element, lane) = (plan.element(reduce.body), plan.axis(width));
        let row = block.declare(plan.temporary(element, vec![plan.size(width)]));
        block.push(Kernel {
            axes: vec![lane],
            target: at(row, lane),
            value: plan.identity(reduce.op, element),
            sites: vec![site],
        });
        rows.push(row);
    }
    block.append(run.each(Order::Serial, |first| {
        let lane = plan.axis(width);
        let step = |((_, reduce), &row): (&(_, Reduce), _)| {
            let total = plan.accumulate(
                reduce,
                plan.load(at(row, lane)),
                term(reduce, plan.add(first, plan.at(lane))),
            );
            Kernel::store(at(row, lane), total, site).into()
        };
        Block::of(reductions.iter().zip(&rows).map(step).collect()).in_loops(&[lane], Order::Written, site)
    }));
    for ((target, reduce), row) in reductions.iter().zip(rows) {
        let (lane, rest) = (plan.axis(width), plan.bounded_axis(left.length(), width - 1));
        let (init, body) = (plan.identity(reduce.op, plan.element(reduce.body)), plan.load(at(row, lane)));
        let init = plan.reduce(Reduce { index: lane, init, body, ..*reduce });
        let body = term(reduce, plan.add(left.start, plan.at(rest)));
        block.push(Kernel::store(
            target.clone(),
            plan.reduce(Reduce { index: rest, init, body, regroups: false, ..*reduce }),
            site,
        ));
    }
}
