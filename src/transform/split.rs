//! Splits a loop, an axis or a reduction into parts: strip-mining, and splitting of its index set.
//!
//! ```text
//! for i in 0:100 { f(i) }    =>    for s in 0:13 { for i in 0:min(8, 100 - 8 s) { f(8 s + i) } }
//!                            or    for s in 0:12 { … 8 s … };  for i in 96:100 { f(i) }
//! sum[k in 0:1024] x[k]      =>    sum[s in 0:8] sum[k in 0:128] x[128 s + k]
//! ```
//!
//! The iterations keep their order, so only a reduction that gets several totals needs permission.

use super::{Legal, refuse_if};
use crate::loops::{Block, Expr, Index, IndexInfo, Kernel, Loop, Order, Plan, Reduce, repeat};

/// Some of the values of an index: a new index from 0, and the old one in terms of it.
#[derive(Clone, Copy)]
pub struct Part {
    pub index: Index,
    pub value: Expr,
}

impl Part {
    /// `count` values from `first`.
    pub fn new(plan: &Plan, first: Expr, count: Expr) -> Self {
        Self::from(plan, first, plan.range(plan.int(0), count))
    }

    /// The same, for a count that is known to be at most `capacity`.
    pub fn bounded(plan: &Plan, first: Expr, count: Expr, capacity: usize) -> Self {
        Self::from(plan, first, plan.bounded_axis(count, capacity))
    }

    fn from(plan: &Plan, first: Expr, index: Index) -> Self {
        Self { index, value: plan.add(first, plan.at(index)) }
    }

    /// The kernel on this part of one of its axes.
    pub fn of_kernel(self, plan: &Plan, kernel: &Kernel, axis: Index) -> Kernel {
        let position = kernel.axes.iter().position(|&it| it == axis).expect("it is one of the kernel's axes");
        let mut part = plan.substitute_kernel(kernel, [(axis, self.value)]);
        part.axes.insert(position, self.index);
        part.without_unit_axes(plan)
    }

    /// `total` with this part of a reduction's terms, taken one by one.
    pub fn of_reduction(self, plan: &Plan, reduce: Reduce, total: Expr) -> Expr {
        let body = plan.substitute(reduce.body, [(reduce.index, self.value)]);
        let part = Reduce { index: self.index, init: total, body, ..reduce };
        if plan.known_extent(self.index) == Some(1) {
            return plan.accumulate(&part, total, plan.substitute(body, [(self.index, plan.int(0))]));
        }
        plan.reduce(part)
    }

    /// This part of a reduction's terms, in a total of their own.
    pub fn subtotal(self, plan: &Plan, reduce: Reduce) -> Legal<Expr> {
        may_regroup(reduce)?;
        Ok(self.of_reduction(plan, reduce, plan.identity(reduce.op, plan.element(reduce.body))))
    }
}

pub fn may_regroup(reduce: Reduce) -> Legal {
    refuse_if(!reduce.regroups, "a loop adds floats in the order written, while `sum` and `@` may regroup")
}

/// `0..length` in strips of one size, of which the last may be short.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    plan: &'a Plan,
    length: Expr,
    pub size: usize,
}

impl<'a> Strips<'a> {
    pub fn new(plan: &'a Plan, length: Expr, size: usize) -> Self {
        Self { plan, length, size }
    }

    pub fn of(plan: &'a Plan, index: Index, size: usize) -> Self {
        Self::new(plan, plan.extent(index), size)
    }

    pub fn count(self) -> Expr {
        self.plan.pieces(self.length, self.size)
    }

    pub fn first(self, number: Expr) -> Expr {
        self.plan.scale(number, self.size as i64)
    }

    /// Where a strip starts if the last is not short, but overlaps its neighbour.
    pub fn first_if_whole(self, number: Expr) -> Expr {
        self.plan.least(self.first(number), self.plan.offset(self.length, -(self.size as i64)))
    }

    pub fn length(self, number: Expr) -> Expr {
        let Self { plan, length, size } = self;
        let is_even = size == 1 || plan.as_int(length).is_some_and(|length| length % size as i64 == 0);
        if is_even {
            plan.size(size)
        } else {
            plan.least(plan.size(size), plan.sub(length, self.first(number)))
        }
    }

    pub fn part(self, number: Expr) -> Part {
        Part::bounded(self.plan, self.first(number), self.length(number), self.size)
    }

    /// A loop over the strips' numbers.
    pub fn each(self, order: Order, body: impl FnOnce(Expr) -> Block) -> Block {
        repeat(self.plan, self.count(), order, body)
    }
}

/// Whole strips of one size, one after another.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    plan: &'a Plan,
    start: Expr,
    size: usize,
    /// Negative if the length is.
    pub count: Expr,
    /// The most strips that there can be, if an earlier run has left only a few.
    most: Option<usize>,
}

impl Run<'_> {
    pub fn first(self, number: Expr) -> Expr {
        self.plan.advance(self.start, number, self.size as i64)
    }

    /// A loop over the strips, whose body is given the start of each.
    pub fn each(self, order: Order, body: impl FnOnce(Expr) -> Block) -> Block {
        let (plan, site) = (self.plan, self.plan.site.get());
        match self.most.filter(|_| plan.as_int(self.count).is_none()) {
            Some(most) => {
                let index = plan.bounded_axis(self.count, most);
                body(self.first(plan.at(index))).in_loops(&[index], order, site)
            }
            None => repeat(plan, self.count, order, |number| body(self.first(number))),
        }
    }
}

/// The values of an index that are still to be dealt out, in runs of ever smaller strips.
pub struct Remainder<'a> {
    plan: &'a Plan,
    pub start: Expr,
    stop: Expr,
    most: Option<usize>,
}

impl<'a> Remainder<'a> {
    pub fn of(plan: &'a Plan, index: Index) -> Self {
        Self { plan, start: plan.index(index).start, stop: plan.index(index).stop, most: None }
    }

    pub fn length(&self) -> Expr {
        self.plan.sub(self.stop, self.start)
    }

    /// As many whole strips as there is room for.
    pub fn take(&mut self, size: usize) -> Run<'a> {
        let plan = self.plan;
        let most = self.most.replace(size - 1).map(|most| most / size);
        let run = Run { plan, start: self.start, size, count: plan.divide(self.length(), size as i64), most };
        // A negative length stays negative, so no later run has any strips either.
        self.start = run.first(plan.most(run.count, plan.int(0)));
        run
    }
}

/// A loop's whole strips, and the loop over the iterations that are then left, if any can be.
pub fn with_remainder<'a>(plan: &'a Plan, whole: &Loop, size: usize) -> Legal<(Run<'a>, Option<Loop>)> {
    may_count(plan, whole.index)?;
    let mut left = Remainder::of(plan, whole.index);
    let run = left.take(size);
    let info = plan.index(plan.range(left.start, left.stop));
    let index =
        plan.add_index(IndexInfo { capacity: Some(info.capacity.unwrap_or(size).min(size - 1)), ..info });
    let rest = (plan.known_extent(index) != Some(0)).then(|| Loop {
        index,
        body: plan.substitute_block(&whole.body, [(whole.index, plan.at(index))]),
        ..*whole
    });
    Ok((Run { count: plan.most(run.count, plan.int(0)), ..run }, rest))
}

/// The index that counts a loop's strips, and the loop over one of them.
pub fn strip_mine(plan: &Plan, whole: &Loop, size: usize) -> Legal<(Index, Loop)> {
    may_count(plan, whole.index)?;
    let (range, strips) = (plan.index(whole.index), Strips::of(plan, whole.index, size));
    let number = plan.range(plan.int(0), strips.count());
    let first = plan.add(range.start, strips.first(plan.at(number)));
    let index = plan.range(first, plan.least(plan.offset(first, size as i64), range.stop));
    let body = plan.substitute_block(&whole.body, [(whole.index, plan.at(index))]);
    Ok((number, Loop { index, body, ..*whole }))
}

/// A loop cut at one of its iterations.
pub struct Around {
    pub before: Loop,
    pub at: Block,
    pub after: Loop,
}

pub fn around(plan: &Plan, whole: &Loop, pivot: Expr) -> Legal<Around> {
    let range = plan.index(whole.index);
    let is_inside = plan.is_at_most(range.start, 0, pivot) && plan.is_at_most(pivot, 1, range.stop);
    refuse_if(!is_inside, "the loop may not reach that iteration")?;
    let body_at = |value| plan.substitute_block(&whole.body, [(whole.index, value)]);
    let part = |start, stop| {
        let index = plan.range(start, stop);
        Loop { index, body: body_at(plan.at(index)), ..*whole }
    };
    let (before, after) = (part(range.start, pivot), part(plan.offset(pivot, 1), range.stop));
    Ok(Around { before, at: body_at(pivot), after })
}

pub(super) fn may_count(plan: &Plan, index: Index) -> Legal {
    refuse_if(!plan.never_wraps(plan.extent(index)), "its number of iterations may overflow")
}

/// A reduction over strips, whose term is the subtotal of one.
pub fn into_subtotals(plan: &Plan, reduce: Reduce, size: usize) -> Legal<Reduce> {
    may_regroup(reduce)?;
    let most = plan.index(reduce.index).capacity.ok_or("its length has no bound")?;
    let strips = Strips::of(plan, reduce.index, size);
    let index = plan.bounded_axis(strips.count(), most.div_ceil(size));
    Ok(Reduce { index, body: strips.part(plan.at(index)).subtotal(plan, reduce)?, ..reduce })
}
