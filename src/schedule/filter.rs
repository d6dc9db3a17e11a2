//! Vectorises the loop that packs the elements which a mask selects. It has no branch left to mispredict.
//!
//! ```text
//! for i {                                   for v { t[n + lane] = permute(x[8 v + lane], table[bits of m])
//!   if m[i] { out[r] = x[i] }       =>              n += count[bits of m] }
//!   r += i64(m[i]) }                        out[r + j] = t[j] for j in 0:n;  r += n
//! ```
//!
//! A vector is stored whole, past the elements that count. So it goes to a scratch buffer, and not to
//! memory that may be another thread's.

use crate::loops::{
    Access, Block, Buffer, BufferInfo, Expr, Function, Index, Interval, Kernel, Loop, Op, Order, Plan,
    Statement, Storage, hold,
};
use crate::model::{Element, Tensor};
use crate::transform::split::{Remainder, Strips};
use ndarray::{Array1, Array2};

/// The tables have a row for each mask of so many lanes.
const MOST_LANES: usize = 8;
/// The scratch buffer takes the elements of so many iterations.
const STRIP: usize = 512;
const LEAST_TRIPS: usize = 32;

struct Filter<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    mask: Expr,
    /// Stores an element at `position`, which is what `next` holds.
    store: &'a Kernel,
    position: Index,
    next: Buffer,
}

pub fn vectorise_filters(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| Some(Filter::of(plan, whole)?.vectorised()));
}

impl<'a> Filter<'a> {
    fn of(plan: &'a Plan, whole: &'a Loop) -> Option<Self> {
        let [
            Statement::Let(position, count, _),
            Statement::If { condition: mask, yes, no, .. },
            Statement::Kernel(step),
        ] = &whole.body.statements[..]
        else {
            return None;
        };
        let ([Statement::Kernel(store)], [], next) =
            (&yes.statements[..], &no.statements[..], step.target.buffer)
        else {
            return None;
        };
        let is_plain = |expr| {
            plan.is_safe_anywhere(expr)
                && !plan.has_reduction(expr)
                && !plan.depends_on(expr, *position)
                && plan.lanes(expr) == 1
                && [next, store.target.buffer].iter().all(|&written| !plan.reads(expr, written))
        };
        let (last, outer) = store.target.subscripts.split_last()?;
        let is_filter = plan.buffer(next).is_register()
            && *count == plan.value_of(next)
            && step.value == plan.add(plan.at(*position), plan.cast(*mask, Element::I64))
            && whole.body.locals.is_empty()
            && yes.locals.is_empty()
            && store.axes.is_empty()
            && *last == plan.at(*position)
            && outer.iter().all(|&subscript| is_plain(subscript) && !plan.depends_on(subscript, whole.index))
            && is_plain(*mask)
            && is_plain(store.value)
            && plan.depends_on(*mask, whole.index);
        let is_worthwhile =
            plan.trips(whole.index) >= LEAST_TRIPS && plan.element(store.value) != Element::Bool;
        (is_filter && is_worthwhile && plan.never_wraps(plan.extent(whole.index))).then_some(Self {
            plan,
            whole,
            mask: *mask,
            store,
            position: *position,
            next,
        })
    }

    fn vectorised(&self) -> Block {
        let (plan, site) = (self.plan, self.whole.site);
        let lanes = plan.natural_lanes(&[self.store.value]).clamp(2, MOST_LANES);
        plan.site.set(site);
        plan.notes.add(site, format!("vectorised: the selected elements are packed {lanes} at a time"));
        let strips = Strips::of(plan, self.whole.index, STRIP);
        strips.each(Order::Serial, |strip| {
            let (mut block, part) = (Block::default(), strips.part(strip));
            let scratch =
                block.declare(plan.temporary(plan.element(self.store.value), plan.sizes(&[STRIP + lanes])));
            let count = hold(plan, &mut block, plan.int(0), 1);
            let (mut left, first) = (
                Remainder::of(plan, part.index),
                plan.add(plan.index(self.whole.index).start, strips.first(strip)),
            );
            block.append(
                left.take(lanes)
                    .each(Order::Serial, |at| self.pack(plan.add(first, at), lanes, scratch, &count)),
            );
            let rest = plan.bounded_axis(left.length(), lanes - 1);
            let at = plan.add(plan.add(first, left.start), plan.at(rest));
            block.append(self.pack(at, 1, scratch, &count).in_loops(&[rest], Order::Serial, site));

            let (length, start) =
                (self.bind(&mut block, plan.load(count), STRIP), plan.renewed(self.position));
            block.push(Statement::Let(start, plan.value_of(self.next), site));
            let axis = plan.range(plan.int(0), length);
            let target = plan
                .substitute_kernel(self.store, [(self.position, plan.add(plan.at(start), plan.at(axis)))])
                .target;
            let value = plan.load(Access { buffer: scratch, subscripts: vec![plan.at(axis)] });
            block.push(Kernel { axes: vec![axis], target, value, sites: vec![site] });
            block.push(Kernel::store(Access::scalar(self.next), plan.add(plan.at(start), length), site));
            block
        })
    }

    fn bind(&self, block: &mut Block, value: Expr, most: usize) -> Expr {
        let plan = self.plan;
        let index = plan.symbol_within(value, Interval { low: 0, high: most as i64 });
        block.push(Statement::Let(index, value, self.whole.site));
        plan.at(index)
    }

    /// Appends to the scratch buffer what the mask selects of so many iterations from `first`.
    fn pack(&self, first: Expr, lanes: usize, scratch: Buffer, count: &Access) -> Block {
        let (plan, site, mut block) = (self.plan, self.whole.site, Block::default());
        let [mask, mut value] = [self.mask, self.store.value]
            .map(|it| plan.substitute(it, [(self.whole.index, plan.add(first, plan.lane(lanes)))]));
        let (filled, mut added) = (self.bind(&mut block, plan.load(count.clone()), STRIP), mask);
        if lanes > 1 {
            let mask = plan.apply(Op::Part { first: 0, lanes }, &[mask]);
            let bits = self.bind(&mut block, plan.apply(Op::MaskBits, &[mask]), (1 << lanes) - 1);
            let look_up = |table: Tensor, subscripts| {
                let info = plan.describe(table.kind(), plan.sizes(table.shape()));
                plan.load(Access {
                    buffer: plan.add_buffer(BufferInfo { storage: Storage::Global(table), ..info }),
                    subscripts,
                })
            };
            let nth_set = |(bits, nth): (usize, usize)| {
                (0..lanes as u8).filter(|lane| bits >> lane & 1 == 1).nth(nth).unwrap_or(0)
            };
            let sources = look_up(
                Array2::from_shape_fn((1 << lanes, lanes), nth_set).into(),
                vec![bits, plan.lane(lanes)],
            );
            value = plan.apply(Op::Permute, &[value, plan.cast(sources, Element::I32)]);
            added =
                look_up(Array1::from_shape_fn(1 << lanes, |bits| bits.count_ones() as u8).into(), vec![bits]);
        }
        block.push(Kernel::store(
            Access { buffer: scratch, subscripts: vec![plan.add(filled, plan.lane(lanes))] },
            value,
            site,
        ));
        block.push(Kernel::store(count.clone(), plan.add(filled, plan.cast(added, Element::I64)), site));
        block
    }
}
