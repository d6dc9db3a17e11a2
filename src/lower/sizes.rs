//! Run-time sizes: the checks on them, and which ones those checks have shown to be equal.
//!
//! After `check m == n`, the rest of the block writes `n` for `m`. So each pair is checked once, and
//! the optimiser sees loops and buffers of one length.

use super::translate::Translator;
use super::view::View;
use crate::limits;
use crate::loops::{Check, Expr, Index, Interval, Node, SIZES, Statement};
use crate::model::Elementwise::*;
use crate::model::{Element, Fault, Size};

pub const LENGTHS_DIFFER: &str = "lengths %lld and %lld differ";
/// Sums of a few numbers below this cannot overflow.
const MODEST: u64 = 1 << 56;
/// A temporary with slices of fixed arrays for axes has their greatest lengths, up to this many elements.
const MOST_ROOM: f64 = (1 << 28) as f64;

/// Something that holds from a check to the end of its block.
#[derive(Clone, Copy, PartialEq)]
pub enum Fact {
    Holds(Expr),
    /// This size has another form.
    Equals(Expr),
    /// This length is that of a slice of a fixed array.
    HasRoom(Expr),
}

impl Translator<'_, '_> {
    pub(super) fn condition(&self, holds: Expr, message: &str, values: &[Expr]) -> Check {
        Check {
            holds,
            message: message.into(),
            values: values.to_vec(),
            is_assertion: false,
            site: self.site(),
        }
    }

    pub(super) fn check(&mut self, holds: Expr, message: &str, values: &[Expr]) {
        self.require(self.condition(holds, message, values));
    }

    pub(super) fn require(&mut self, check: Check) {
        if self.plan.is_needed(&check) && self.checked_conditions.insert(check.holds) {
            match self.plan.has_loads(check.holds) {
                true => _ = self.checked_conditions.remove(&check.holds),
                false => self.facts.push(Fact::Holds(check.holds)),
            }
            self.push(Statement::Check(check));
        }
    }

    /// Drops the facts after the first `count`, whose block has ended.
    pub(super) fn forget_facts(&mut self, count: usize) {
        for fact in self.facts.drain(count..) {
            match fact {
                Fact::Holds(condition) => _ = self.checked_conditions.remove(&condition),
                Fact::Equals(old) => _ = self.equals.remove(&old),
                Fact::HasRoom(length) => _ = self.slice_rooms.remove(&length),
            }
        }
    }

    fn learn(&mut self, old: Expr, new: Expr) {
        self.equals.insert(old, new);
        self.facts.push(Fact::Equals(old));
    }

    pub(super) fn learn_room(&mut self, length: Expr, most: usize) {
        if self.fixed_room(length).is_none() {
            self.slice_rooms.insert(length, most);
            self.facts.push(Fact::HasRoom(length));
        }
    }

    /// The one form of all the sizes that are known to equal this one.
    pub(super) fn canonical(&self, size: Expr) -> Expr {
        if self.equals.is_empty() {
            return size;
        }
        let plan = self.plan;
        let replaced =
            |&index: &Index| self.equals.get(&plan.at(index)).map(|&new| (index, self.canonical(new)));
        let size = plan.substitute(size, Vec::from_iter(plan.free_indices(size).iter().filter_map(replaced)));
        self.equals.get(&size).map_or(size, |&new| self.canonical(new))
    }

    pub(super) fn length(&self, axis: Index) -> Expr {
        self.canonical(self.plan.length(axis))
    }

    pub(super) fn lengths(&self, view: &View) -> Vec<Expr> {
        view.axes.iter().map(|&axis| self.length(axis)).collect()
    }

    /// The same elements, along axes whose lengths are canonical.
    pub(super) fn canonical_view(&self, view: &View) -> View {
        let plan = self.plan;
        if self.equals.is_empty() {
            return view.clone();
        }
        let changed = |&axis: &Index| {
            let length = self.length(axis);
            if length == plan.length(axis) { axis } else { plan.axis_over(length) }
        };
        view.along(plan, view.axes.iter().map(changed).collect())
    }

    /// An `i64` in a form that subscripts, bounds and sizes can use.
    pub(super) fn position(&mut self, value: Expr) -> Expr {
        let position = self.scopes.position(value);
        self.canonical(position)
    }

    /// Checks that two lengths are equal, and gives the one that stands for both from here on.
    pub(super) fn same_length(&mut self, a: Expr, b: Expr) -> Expr {
        let (plan, a, b) = (self.plan, self.canonical(a), self.canonical(b));
        if a == b {
            return a;
        }
        self.note_parameter_check(a, b);
        self.check(plan.binary(Eq, a, b), LENGTHS_DIFFER, &[a, b]);
        // The better one is the more exactly known, and then the older.
        let rank = |size: Expr| {
            let Interval { low, high } = plan.interval(size);
            (
                high.abs_diff(low).checked_ilog2().map(|bits| bits / 4),
                plan.free_indices(size).last().copied(),
                size,
            )
        };
        let (new, old) = if rank(a) < rank(b) { (a, b) } else { (b, a) };
        let is_circular = plan.free_indices(old).iter().any(|&index| plan.depends_on(new, index));
        if plan.as_int(old).is_none() && !is_circular && self.is_symbolic(old) {
            self.learn(old, new);
        }
        new
    }

    /// Whether no loop's own index would be replaced if this were.
    fn is_symbolic(&self, size: Expr) -> bool {
        !matches!(*self.plan.node(size), Node::Index(index) if !self.plan.index(index).is_let)
    }

    /// An axis for two that must be equally long.
    pub(super) fn unify(&mut self, a: Index, b: Index) -> Index {
        let plan = self.plan;
        let length = self.same_length(plan.length(a), plan.length(b));
        [a, b].into_iter().find(|&axis| plan.length(axis) == length).unwrap_or_else(|| plan.axis_over(length))
    }

    /// A position that checks have just shown to lie in `known`, in a form on which sums cannot overflow.
    pub(super) fn bounded(&mut self, position: Expr, known: Interval) -> Expr {
        let (plan, own) = (self.plan, self.plan.interval(position));
        if [own.low, own.high].iter().all(|end| end.unsigned_abs() < MODEST) {
            return position;
        }
        // Bounding `k` for `k + 1` keeps the two related.
        let shift = Some(plan.linear(position).constant).filter(|it| it.unsigned_abs() < MODEST).unwrap_or(0);
        let rest = plan.offset(position, -shift);
        let narrowed =
            self.scopes.narrowed(rest, Interval { low: known.low - shift, high: known.high - shift });
        if self.is_symbolic(rest) {
            self.learn(rest, narrowed);
        }
        plan.offset(narrowed, shift)
    }

    /// Checks that an `i64` can be a size, and gives it as one.
    pub(super) fn size(&mut self, value: Expr) -> Expr {
        const HUGE: &str = "a size of %lld is over the limit of 2^40 for one that is known only at run time";
        let (plan, size) = (self.plan, self.position(value));
        self.check(
            plan.binary(Ge, size, plan.int(0)),
            "a size cannot be negative, but this is %lld",
            &[size],
        );
        self.check(plan.binary(Le, size, plan.int(SIZES.high)), HUGE, &[size]);
        // Nothing is made of a constant that has just failed.
        let size = plan.as_int(size).map_or(size, |size| plan.int(if size > SIZES.high { 0 } else { size }));
        plan.most(self.bounded(size, SIZES), plan.int(0))
    }

    /// The sizes of a new tensor, which takes its dynamic ones from `given`.
    pub(super) fn checked_shape(
        &mut self,
        stated: &[Size],
        given: impl IntoIterator<Item = Expr>,
    ) -> Vec<Expr> {
        let (plan, mut given) = (self.plan, given.into_iter());
        let mut size_of = |size: &Size| match *size {
            Size::Known(size) => plan.size(size),
            Size::Dynamic => self.size(given.next().expect("each dynamic axis has a size")),
        };
        let sizes: Vec<_> = stated.iter().map(&mut size_of).collect();
        self.check_count(&sizes);
        // Nothing is made of constants that have just failed.
        let is_huge = sizes
            .iter()
            .map(|&size| plan.as_size(size))
            .collect::<Option<Vec<_>>>()
            .is_some_and(limits::has_too_many_elements);
        sizes
            .iter()
            .zip(stated)
            .map(|(&size, &own)| if is_huge && own == Size::Dynamic { plan.int(0) } else { size })
            .collect()
    }

    pub(super) fn check_count(&mut self, sizes: &[Expr]) {
        let plan = self.plan;
        if sizes.iter().map(|&size| plan.interval(size).high.max(1) as f64).product::<f64>()
            <= limits::ELEMENTS as f64
        {
            return;
        }
        // A product of floats cannot wrap, and is exact well beyond the limit.
        let factors = sizes.iter().map(|&size| plan.cast(plan.most(size, plan.int(1)), Element::F64));
        let count = factors.reduce(|a, b| plan.mul(a, b)).expect("a scalar has one element");
        let fits = plan.binary(Le, count, plan.float(Element::F64, limits::ELEMENTS as f64));
        self.check(fits, &Fault::HugeShape.to_string(), &[]);
    }

    /// The shape of a temporary. Where slices of fixed arrays keep it small, it is constant, and so
    /// needs no allocation in a loop.
    pub(super) fn room(&self, axes: &[Index]) -> Vec<Expr> {
        let plan = self.plan;
        let lengths: Vec<_> = axes.iter().map(|&axis| plan.length(axis)).collect();
        let rooms: Option<Vec<_>> = lengths.iter().map(|&length| self.fixed_room(length)).collect();
        let is_small =
            |rooms: &Vec<usize>| rooms.iter().map(|&room| room as f64).product::<f64>() <= MOST_ROOM;
        rooms.filter(is_small).map_or(lengths, |rooms| plan.sizes(&rooms))
    }

    /// A constant length, or the most that a slice of a fixed array can have.
    pub(super) fn fixed_room(&self, length: Expr) -> Option<usize> {
        self.plan.as_size(length).or_else(|| self.slice_rooms.get(&length).copied())
    }
}
