//! Bounds on integer expressions, found by putting each index's own bounds in its place.
//!
//! For `i` in `0..n` and `j` in `0..i`, the greatest `j - i` is `(i - 1) - i`, which is -1.

use super::{Access, Expr, Index, Node, Op, Plan};
use crate::model::{Element, Elementwise};
use std::collections::BTreeMap;

/// `low..=high`. Inside a loop that never runs, it may be empty.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval<T = i64> {
    pub low: T,
    pub high: T,
}

/// Has room for the result of any one operation on `i64`s.
pub(super) type Wide = Interval<i128>;

impl Interval {
    fn widened(self) -> Wide {
        Wide { low: self.low.into(), high: self.high.into() }
    }
}

/// A sum without wrapping.
#[derive(Clone, Default)]
struct Exact {
    /// The coefficient of each atom.
    terms: BTreeMap<Expr, i128>,
    constant: i128,
}

/// Keeps the search for a bound short when `minimum`s are nested.
const MOST_CHOICES: usize = 3;

impl Exact {
    fn add(&mut self, plan: &Plan, expr: Expr, factor: i128) -> Option<()> {
        let linear = plan.linear(expr);
        self.constant = self.constant.checked_add(factor.checked_mul(linear.constant.into())?)?;
        for (atom, times) in linear.terms {
            let coefficient = self.terms.entry(atom).or_default();
            *coefficient = coefficient.checked_add(factor.checked_mul(times.into())?)?;
        }
        self.terms.retain(|_, coefficient| *coefficient != 0);
        Some(())
    }

    fn of(plan: &Plan, expr: Expr, factor: i128) -> Self {
        let mut exact = Self::default();
        exact.add(plan, expr, factor).expect("one term of each atom cannot overflow");
        exact
    }
}

impl Plan {
    /// The values that an integer or bool expression can have.
    pub fn interval(&self, expr: Expr) -> Interval {
        let (least, greatest) = self.element(expr).limits().unwrap_or((i64::MIN, i64::MAX));
        let fits = |value| (least.into()..=greatest.into()).contains(&value);
        match self.exact_bounds(expr) {
            Some(Wide { low, high }) if fits(low) && fits(high) => {
                Interval { low: low as i64, high: high as i64 }
            }
            _ => Interval { low: least, high: greatest },
        }
    }

    /// Whether a sum has the value that it would have with unlimited digits.
    pub fn never_wraps(&self, expr: Expr) -> bool {
        let fits = |value| i64::try_from(value).is_ok();
        !matches!(self.node(expr), Node::Linear(_))
            || self.exact_bounds(expr).is_some_and(|Wide { low, high }| fits(low) && fits(high))
    }

    /// Whether `a + gap <= b` for certain.
    pub fn is_at_most(&self, a: Expr, gap: i64, b: Expr) -> bool {
        if self.element(a) != Element::I64 || !self.never_wraps(a) || !self.never_wraps(b) {
            return i128::from(self.interval(a).high) + i128::from(gap) <= self.interval(b).low.into();
        }
        let mut difference = Exact::of(self, a, 1);
        let most = difference.add(self, b, -1).and_then(|()| self.greatest(difference, MOST_CHOICES));
        most.is_some_and(|most| most.saturating_add(gap.into()) <= 0)
    }

    /// Whether an access is inside its buffer whatever conditions lead to it.
    pub fn is_in_bounds(&self, access: &Access) -> bool {
        access.subscripts.iter().zip(&self.buffer(access.buffer).shape).all(|(&subscript, &size)| {
            let Interval { low, high } = self.interval(subscript);
            let is_plain = !self.has_loads(subscript)
                && !self.may_fail(subscript)
                && self.free_indices(subscript).iter().all(|&index| self.index(index).lanes == 1);
            let is_below =
                || self.as_int(size).map_or_else(|| self.is_at_most(subscript, 1, size), |size| high < size);
            is_plain && 0 <= low && low <= high && is_below()
        })
    }

    /// Whether an expression can be evaluated where the program would not: it cannot fail or load out of bounds.
    pub fn is_safe_anywhere(&self, expr: Expr) -> bool {
        !self.may_fail(expr) && self.loaded(expr).all(|access| self.is_in_bounds(access))
    }

    /// The least and greatest value as the `varying` indices run, in terms of the other indices.
    pub fn span(&self, expr: Expr, varying: &dyn Fn(Index) -> bool) -> Option<(Expr, Expr)> {
        let is_varying = |atom| self.has_loads(atom) || self.free_indices(atom).iter().copied().any(varying);
        let bound = |sign: i128| {
            let mut sum = Exact::of(self, expr, sign);
            while let Some(atom) = self.newest(&sum, is_varying) {
                let coefficient = sum.terms.remove(&atom)?;
                self.add_bound(&mut sum, atom, coefficient)?;
            }
            let narrow = |value: i128| i64::try_from(value * sign).ok();
            let terms: Option<Vec<_>> =
                sum.terms.iter().map(|(&atom, &times)| Some((atom, narrow(times)?))).collect();
            Some(self.combination(terms?, narrow(sum.constant)?)).filter(|&bound| self.never_wraps(bound))
        };
        self.never_wraps(expr).then(|| bound(-1).zip(bound(1)))?
    }

    /// The atom to replace next: no bound of another one brings it back.
    fn newest(&self, sum: &Exact, among: impl Fn(Expr) -> bool) -> Option<Expr> {
        let age = |&atom: &Expr| (self.free_indices(atom).last().copied(), atom);
        sum.terms.keys().copied().filter(|&atom| among(atom)).max_by_key(age)
    }

    /// Adds the most that `coefficient * atom` can be.
    fn add_bound(&self, sum: &mut Exact, atom: Expr, coefficient: i128) -> Option<()> {
        let bound = match *self.node(atom) {
            Node::Index(index) => {
                let info = self.index(index);
                if coefficient > 0 && !info.is_let {
                    sum.constant = sum.constant.checked_sub(coefficient)?;
                }
                if coefficient > 0 { info.stop } else { info.start }
            }
            _ if coefficient > 0 => self.int(self.interval(atom).high),
            _ => self.int(self.interval(atom).low),
        };
        sum.add(self, bound, coefficient)
    }

    fn greatest(&self, mut sum: Exact, choices: usize) -> Option<i128> {
        while let Some(atom) = self.newest(&sum, |_| true) {
            let coefficient = sum.terms.remove(&atom)?;
            let limiting = if coefficient > 0 { Elementwise::Minimum } else { Elementwise::Maximum };
            if let Some(sides) = self.operands_of(atom, limiting)
                && choices > 0
                && sides.iter().all(|&side| self.never_wraps(side))
            {
                let through = |&side: &Expr| {
                    let mut sum = sum.clone();
                    sum.add(self, side, coefficient)?;
                    self.greatest(sum, choices - 1)
                };
                return sides.iter().filter_map(through).min();
            }
            if let Some((dividend, times)) = self.undivided(atom, coefficient).filter(|_| choices > 0) {
                let mut undivided = sum.clone();
                undivided.add(self, dividend, times)?;
                self.add_bound(&mut sum, atom, coefficient)?;
                return [undivided, sum].into_iter().filter_map(|it| self.greatest(it, choices - 1)).min();
            }
            self.add_bound(&mut sum, atom, coefficient)?;
        }
        Some(sum.constant)
    }

    /// `8 * (n // 8)` is at most `n`. That keeps a strip inside a run-time size, where an interval would not.
    fn undivided(&self, atom: Expr, coefficient: i128) -> Option<(Expr, i128)> {
        let sides =
            self.operands_of(atom, Elementwise::FloorDiv).filter(|_| self.has_run_time_sizes.get())?;
        let divisor = i128::from(self.as_int(sides[1]).filter(|&divisor| divisor > 0)?);
        (coefficient > 0 && coefficient % divisor == 0 && self.never_wraps(sides[0]))
            .then_some((sides[0], coefficient / divisor))
    }

    /// The bounds that the last operation's result would have if it did not wrap.
    fn exact_bounds(&self, expr: Expr) -> Option<Wide> {
        *self.facts(expr).bounds.get_or_init(|| self.find_bounds(expr))
    }

    fn find_bounds(&self, expr: Expr) -> Option<Wide> {
        match self.node(expr) {
            Node::Linear(_) | Node::Index(_) => {
                let greatest = |sign| self.greatest(Exact::of(self, expr, sign), MOST_CHOICES);
                Some(Wide { low: greatest(-1)?.checked_neg()?, high: greatest(1)? })
            }
            Node::Integer(_, value) => Some(Interval { low: *value, high: *value }.widened()),
            Node::Lane(count) => Some(up_to(*count as i128 - 1)),
            Node::Load(access) => self.buffer(access.buffer).values.map(Interval::widened),
            Node::Guard(_, value) => self.wide(*value),
            Node::If(_, yes, no) => self.either(*yes, *no),
            Node::Apply(Op::Cast(to), operands) if *to != Element::Bool => self.wide(operands[0]),
            Node::Apply(Op::Map(Elementwise::Where), operands) => self.either(operands[1], operands[2]),
            Node::Apply(Op::Map(Elementwise::Abs), operands) => {
                self.wide(operands[0]).map(|Wide { low, high }| up_to(high.max(-low)))
            }
            Node::Reduce(reduce) if reduce.op == Elementwise::Add => {
                let count = up_to(i128::try_from(self.capacity(reduce.index)?).ok()?);
                let terms = combine(Elementwise::Mul, count, self.wide(reduce.body)?)?;
                combine(Elementwise::Add, self.wide(reduce.init)?, terms)
            }
            Node::Apply(Op::Map(op), operands) if operands.len() == 2 => {
                combine(*op, self.wide(operands[0])?, self.wide(operands[1])?)
            }
            _ => None,
        }
    }

    fn wide(&self, expr: Expr) -> Option<Wide> {
        self.element(expr).limits()?;
        Some(self.interval(expr).widened())
    }

    fn either(&self, a: Expr, b: Expr) -> Option<Wide> {
        let (a, b) = (self.wide(a)?, self.wide(b)?);
        Some(Wide { low: a.low.min(b.low), high: a.high.max(b.high) })
    }
}

fn up_to(high: i128) -> Wide {
    Wide { low: 0, high }
}

fn combine(op: Elementwise, a: Wide, b: Wide) -> Option<Wide> {
    let corners = |f: fn(i128, i128) -> i128| {
        let values = [f(a.low, b.low), f(a.low, b.high), f(a.high, b.low), f(a.high, b.high)];
        Some(Wide { low: values.into_iter().min()?, high: values.into_iter().max()? })
    };
    let is_within = |low, high| [b.low, b.high].iter().all(|end| (low..=high).contains(end));
    match op {
        Elementwise::Add => corners(|a, b| a + b),
        Elementwise::Sub => corners(|a, b| a - b),
        Elementwise::Mul => corners(|a, b| a * b),
        Elementwise::Minimum => corners(i128::min),
        Elementwise::Maximum => corners(i128::max),
        Elementwise::FloorDiv if is_within(1, i128::MAX) => corners(i128::div_euclid),
        Elementwise::Mod if is_within(1, i128::MAX) => Some(up_to(b.high - 1)),
        Elementwise::Shr if is_within(0, 63) => corners(|a, b| a >> b),
        Elementwise::And if b.low >= 0 => Some(up_to(b.high)),
        Elementwise::And if a.low >= 0 => Some(up_to(a.high)),
        _ => None,
    }
}
