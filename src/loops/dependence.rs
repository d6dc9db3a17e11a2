//! Whether two accesses can touch one element, and so whether the order of statements matters.

use super::linear::Linear;
use super::{Access, Accesses, Block, Expr, Index, Node, Order, Plan, Set, Statement};
use crate::model::Elementwise;

/// Keeps the analysis of a loop from growing with the square of its length.
const MOST_PAIRS: usize = 2000;

/// The least and the greatest distance of an access from some origin.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reach {
    pub low: i64,
    pub high: i64,
}

impl Reach {
    /// The origin alone.
    pub const NONE: Self = Self { low: 0, high: 0 };

    /// How many elements it covers besides one.
    pub fn spread(self) -> usize {
        self.high.saturating_sub(self.low) as usize
    }

    pub fn farthest(self) -> i64 {
        self.low.saturating_abs().max(self.high.saturating_abs())
    }

    /// The reach of an access that is made from every point within this one.
    pub fn plus(self, other: Self) -> Self {
        Self { low: self.low.saturating_add(other.low), high: self.high.saturating_add(other.high) }
    }

    /// The least reach that covers both.
    pub fn hull(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }
}

/// The least and the greatest value of a subscript.
#[derive(Clone, Copy)]
struct Span {
    low: Expr,
    high: Expr,
}

impl Accesses<'_> {
    fn are_too_many(&self) -> bool {
        self.stores.len() * (self.stores.len() + self.loads.len()) > MOST_PAIRS
    }
}

impl Plan {
    /// Whether the length of some reduction in an expression depends on an index.
    pub fn sets_bounds(&self, root: Expr, index: Index) -> bool {
        self.nodes(root).into_iter().any(|expr| {
            matches!(self.node(expr), Node::Reduce(inner) if self.depends_on(self.extent(inner.index), index))
        })
    }

    /// Whether every loop in a statement runs equally often in all lanes.
    pub fn has_uniform_bounds(&self, statement: &Statement) -> bool {
        let mut is_uniform = true;
        statement.walk(&mut |inner| {
            let bounds = self.bound_indices(inner).into_iter().map(|index| self.index(index));
            is_uniform &= bounds.flat_map(|info| [info.start, info.stop]).all(|bound| self.lanes(bound) == 1);
        });
        is_uniform
    }

    /// Whether a statement, or anything in it, mentions an index.
    pub fn mentions(&self, statement: &Statement, index: Index) -> bool {
        let mut found = false;
        statement.walk(&mut |inner| {
            let bounds =
                inner.binders().iter().flat_map(|&bound| [self.index(bound).start, self.index(bound).stop]);
            found |= bounds.chain(inner.exprs()).any(|expr| self.depends_on(expr, index));
        });
        found
    }

    /// Whether the two never touch one element as the `varying` indices run, each on its own.
    pub fn are_disjoint(&self, a: &Access, b: &Access, varying: &dyn Fn(Index) -> bool) -> bool {
        a.buffer != b.buffer
            || self
                .spans(a, b, varying)
                .any(|(a, b)| self.is_at_most(a.high, 1, b.low) || self.is_at_most(b.high, 1, a.low))
    }

    /// Whether the two may touch one element at different values of `index`.
    ///
    /// `inner` tells the indices that vary within one iteration.
    pub fn may_collide(&self, a: &Access, b: &Access, index: Index, inner: &dyn Fn(Index) -> bool) -> bool {
        let keeps_to_its_own_part = |spans: (Span, Span)| {
            let [a, b] = [spans.0, spans.1].map(|Span { low, high }| Span {
                low: self.uncut(low, -1, index),
                high: self.uncut(high, 1, index),
            });
            let Some(step) = self.slope(a.low, index).filter(|&step| step != 0 && step != i64::MIN) else {
                return false;
            };
            [a.high, b.low, b.high].iter().all(|&end| self.slope(end, index) == Some(step))
                && self.is_at_most(a.high, 1 - step.abs(), b.low)
                && self.is_at_most(b.high, 1 - step.abs(), a.low)
        };
        // As for `a[k, i]` and `a[i, k]`, which meet only where both have `i = k`.
        let meets_itself_alone = || {
            let own = self.only_meeting(a, b, index, inner);
            own.is_some() && own == self.only_meeting(b, a, index, inner)
        };
        !self.are_disjoint(a, b, &|other| other == index || inner(other))
            && !self.spans(a, b, &|other| other != index && inner(other)).any(keeps_to_its_own_part)
            && !meets_itself_alone()
    }

    /// An end of a strip, on the side of `sign`, as it would be if the last strip were not cut short by a `minimum`.
    fn uncut(&self, end: Expr, sign: i64, index: Index) -> Expr {
        if self.slope(end, index).is_some() {
            return end;
        }
        let widened = |&(atom, factor): &(Expr, i64)| {
            let sides = self
                .operands_of(atom, Elementwise::Minimum)
                .filter(|_| factor.signum() == sign && self.depends_on(atom, index));
            let sides = sides.unwrap_or_default().iter().copied().filter(|&side| self.never_wraps(side));
            (sides.max_by_key(|&side| self.slope(side, index)).unwrap_or(atom), factor)
        };
        let Linear { terms, constant } = self.linear(end);
        Some(self.combination(terms.iter().map(widened), constant))
            .filter(|&wide| self.never_wraps(wide))
            .unwrap_or(end)
    }

    /// The one value of `index` at which `moving` can touch an element that `still` ever does, if there is one.
    pub fn only_meeting(
        &self,
        moving: &Access,
        still: &Access,
        index: Index,
        inner: &dyn Fn(Index) -> bool,
    ) -> Option<Expr> {
        self.spans(moving, still, &|other| other != index && inner(other)).find_map(|(moving, still)| {
            let are_points = moving.low == moving.high && still.low == still.high;
            let passes = self.slope(moving.low, index) == Some(1) && self.slope(still.low, index) == Some(0);
            let meeting = || self.add(self.at(index), self.sub(still.low, moving.low));
            (are_points && passes).then(meeting).filter(|&meeting| self.never_wraps(meeting))
        })
    }

    /// For each axis where both are known, the spans of the two subscripts.
    fn spans(
        &self,
        a: &Access,
        b: &Access,
        varying: &dyn Fn(Index) -> bool,
    ) -> impl Iterator<Item = (Span, Span)> {
        let pairs = a.subscripts.iter().zip(&b.subscripts);
        let span = move |subscript| self.span(subscript, varying).map(|(low, high)| Span { low, high });
        pairs.filter_map(move |(&a, &b)| span(a).zip(span(b)))
    }

    /// How far a subscript lies from `origin` as the `varying` indices run, if that has constant bounds.
    pub fn reach(&self, subscript: Expr, origin: Expr, varying: &dyn Fn(Index) -> bool) -> Option<Reach> {
        let (low, high) = self.span(self.sub(subscript, origin), varying)?;
        Some(Reach { low: self.as_int(low)?, high: self.as_int(high)? })
    }

    /// Whether all that a block does is load and store elements, which the next two then compare.
    pub fn can_reorder(&self, block: &Block) -> bool {
        let (effects, accesses) = (self.block_effects(block), self.accesses(block));
        !effects.is_visible && !effects.may_fail && effects.whole.is_empty() && !accesses.are_too_many()
    }

    /// Whether one block may store an element that the other loads.
    pub fn may_change_input(&self, writer: &Block, reader: &Block) -> bool {
        let (writer, reader) = (self.accesses(writer), self.accesses(reader));
        self.may_meet(&writer, &reader.loads, &reader.inner)
    }

    /// Whether the order of two blocks may matter.
    pub fn may_conflict(&self, a: &Block, b: &Block) -> bool {
        let (a, b) = (self.accesses(a), self.accesses(b));
        self.may_meet(&a, &b.loads, &b.inner)
            || self.may_meet(&a, &b.stores, &b.inner)
            || self.may_meet(&b, &a.loads, &a.inner)
    }

    fn may_meet(&self, writer: &Accesses, others: &[&Access], inner: &Set<Index>) -> bool {
        let varying = |index| writer.inner.contains(&index) || inner.contains(&index);
        writer
            .stores
            .iter()
            .any(|store| others.iter().any(|other| !self.are_disjoint(store, other, &varying)))
    }

    /// Whether one statement may store an element that another uses at a different value of `index`.
    pub fn may_cross(&self, writer: &Accesses, other: &Accesses, index: Index) -> bool {
        let inner = |it| writer.inner.contains(&it) || other.inner.contains(&it);
        writer.stores.iter().any(|store| other.all().any(|used| self.may_collide(store, used, index, &inner)))
    }

    /// Why a loop's iterations must run in order, if they must.
    pub fn carried_dependence(&self, index: Index, body: &Block) -> Option<&'static str> {
        self.carried_dependence_given(Order::Written, index, body)
    }

    /// The same, taking the word of a loop that is declared parallel as far as that holds.
    pub fn carried_dependence_given(&self, order: Order, index: Index, body: &Block) -> Option<&'static str> {
        let (effects, mut accesses) = (self.block_effects(body), self.accesses(body));
        if effects.is_visible {
            return Some("it prints, exits or calls C");
        }
        if effects.whole.iter().any(|it| effects.writes.contains(it) && !accesses.private.contains(it)) {
            return Some("a tensor that it changes is also used whole");
        }
        accesses.loads.retain(|load| effects.writes.contains(&load.buffer));
        if accesses.stores.iter().any(|store| store.subscripts.is_empty()) {
            return Some("a variable is carried from one iteration to the next");
        }
        if order == Order::Declared && accesses.loads.is_empty() {
            return None;
        }
        if accesses.are_too_many() {
            return Some("it has too many stores to analyse");
        }
        let is_carried = self.may_cross(&accesses, &accesses, index);
        is_carried.then_some("an iteration may use an element that another one stores")
    }
}
