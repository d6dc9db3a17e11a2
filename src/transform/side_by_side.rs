//! Takes the terms of several reductions in one loop, so that they share their loads.
//!
//! ```text
//!                                  for each strip s { for k { u[k % 8] += f(k); v[k % 8] += g(k) }
//! sum[k] f(k), sum[k] g(k)   =>                       a[s] = sum(u); b[s] = sum(v) }
//!                                  sum(a), sum(b)
//! ```
//!
//! Each reduction has a row of totals, which later steps keep in vectors.

use super::split::{Part, Remainder, Strips, may_regroup};
use super::{Legal, collapse};
use crate::loops::{Access, Block, Buffer, Expr, Index, Interval, Kernel, Order, Plan, Reduce, Site};
use crate::model::Element::{I32, I64};
use crate::model::Elementwise::Add;

/// Reductions over one box of points.
#[derive(Clone)]
pub struct Siblings {
    /// The axes of their kernels, and then what they reduce.
    pub indices: Vec<Index>,
    rank: usize,
    reductions: Vec<Reduce>,
    /// Each one's innermost term, in terms of `indices`.
    pub terms: Vec<Expr>,
}

/// Where a pass leaves the subtotals of one reduction.
pub struct Subtotals {
    buffer: Buffer,
    /// Those that it stores at each point of the kernel. The buffer may have room for more.
    stored: Vec<Index>,
}

impl Siblings {
    pub fn over(plan: &Plan, axes: &[Index], depth: &[Index]) -> Self {
        let indices = axes.iter().chain(depth).map(|&index| plan.renewed(index)).collect();
        Self { indices, rank: axes.len(), reductions: Vec::new(), terms: Vec::new() }
    }

    /// The innermost index.
    pub fn last(&self) -> Index {
        *self.indices.last().expect("a reduction has an index")
    }

    /// The term of a reduction in a kernel with these axes, if it has the same points.
    pub fn term_of(&self, plan: &Plan, axes: &[Index], expr: Expr) -> Option<(Reduce, Expr)> {
        let (reduce, depth, term) = plan.reduction_nest(expr)?;
        let (own, extents) =
            ([axes, &depth].concat(), |all: &[Index]| Vec::from_iter(all.iter().map(|&it| plan.extent(it))));
        let is_side = |&index: &Index| {
            plan.index(index).start == plan.int(0)
                && plan.whole_trips(index).is_some()
                && own.iter().all(|&other| !plan.depends_on(plan.extent(index), other))
        };
        (axes.len() == self.rank && own.iter().all(is_side) && extents(&own) == extents(&self.indices))
            .then(|| (reduce, plan.substitute(term, own.iter().copied().zip(plan.points(&self.indices)))))
    }

    pub fn add(&mut self, reduce: Reduce, term: Expr) -> Legal {
        may_regroup(reduce)?;
        self.reductions.push(reduce);
        self.terms.push(term);
        Ok(())
    }

    pub fn collapse(&mut self, plan: &Plan) {
        let mut depth = self.indices.split_off(self.rank);
        collapse::indices(plan, &mut depth, &mut self.terms);
        self.indices.extend(depth);
    }

    /// Sums of small integers, such as counts, take 32 bits within a strip of at most `size` terms.
    pub fn narrow(&mut self, plan: &Plan, size: usize) {
        for (term, reduce) in self.terms.iter_mut().zip(&self.reductions) {
            let fits = |known: Interval| {
                [known.low, known.high].iter().all(|end| end.unsigned_abs() < (1 << 31) / size as u64)
            };
            if reduce.op == Add && plan.element(*term) == I64 && fits(plan.interval(*term)) {
                *term = plan.cast(*term, I32);
            }
        }
    }

    /// Appends the loops over strips of `size` terms, with `width` totals.
    pub fn in_strips(
        &self,
        plan: &Plan,
        size: usize,
        width: usize,
        site: Site,
        block: &mut Block,
    ) -> Vec<Subtotals> {
        let (&last, outer) = self.indices.split_last().expect("a reduction has an index");
        let strips = Strips::of(plan, last, size);
        let number = (strips.count() != plan.int(1)).then(|| plan.axis_over(strips.count()));
        let around = [outer, number.as_slice()].concat();
        let targets =
            Vec::from_iter(self.terms.iter().map(|&it| block.declare_over(plan, plan.element(it), &around)));
        let body = self.one_strip(
            plan,
            strips.part(number.map_or(plan.int(0), |it| plan.at(it))),
            width,
            &targets,
            site,
        );
        block.append(body.in_loops(&around, Order::Independent, site));
        targets
            .iter()
            .map(|it| Subtotals { buffer: it.buffer, stored: around[self.rank..].to_vec() })
            .collect()
    }

    /// The value of one of the reductions, from its subtotals, at a point of its kernel.
    pub fn total(&self, plan: &Plan, own: usize, subtotals: &Subtotals, axes: &[Index]) -> Expr {
        let (reduce, buffer) = (self.reductions[own], subtotals.buffer);
        let depth = Vec::from_iter(subtotals.stored.iter().map(|&index| plan.renewed(index)));
        let subtotal = plan.load(Access { buffer, subscripts: plan.points(&[axes, &depth].concat()) });
        let (element, op) = (plan.element(reduce.body), reduce.op);
        let over =
            |body, &index| plan.reduce(Reduce { index, init: plan.identity(op, element), body, ..reduce });
        plan.binary(op, reduce.init, depth.iter().rev().fold(plan.cast(subtotal, element), over))
    }

    fn one_strip(&self, plan: &Plan, part: Part, width: usize, targets: &[Access], site: Site) -> Block {
        let (mut left, mut block) = (Remainder::of(plan, part.index), Block::default());
        let last = self.last();
        let term = |own: usize, at| {
            plan.substitute(self.terms[own], [(last, plan.substitute(part.value, [(part.index, at)]))])
        };
        let identity = |own: usize| plan.identity(self.reductions[own].op, plan.element(self.terms[own]));
        let rows = Vec::from_iter(
            self.terms.iter().map(|&it| plan.temporary(plan.element(it), vec![plan.size(width)])),
        );
        let at = |own: usize, lane| Access { buffer: rows[own], subscripts: vec![plan.at(lane)] };
        for own in 0..rows.len() {
            let lane = plan.axis(width);
            block.push(Kernel { axes: vec![lane], ..Kernel::store(at(own, lane), identity(own), site) });
        }
        block.append(left.take(width).each(Order::Serial, |first| {
            let lane = plan.axis(width);
            let step = |own: usize| {
                let (total, term) = (plan.load(at(own, lane)), term(own, plan.add(first, plan.at(lane))));
                Kernel::store(at(own, lane), plan.accumulate(&self.reductions[own], total, term), site).into()
            };
            Block::of((0..rows.len()).map(step).collect()).in_loops(&[lane], Order::Written, site)
        }));
        for (own, (&reduce, target)) in self.reductions.iter().zip(targets).enumerate() {
            let (lane, rest) = (plan.axis(width), plan.bounded_axis(left.length(), width - 1));
            let init = plan.reduce(Reduce {
                index: lane,
                init: identity(own),
                body: plan.load(at(own, lane)),
                ..reduce
            });
            let body = term(own, plan.add(left.start, plan.at(rest)));
            let value = plan.reduce(Reduce { index: rest, init, body, regroups: false, ..reduce });
            block.push(Kernel::store(target.clone(), value, site));
        }
        block.locals.extend(rows);
        block
    }
}
