//! `i64` arithmetic in a canonical form, on which subscripts are compared and bounds are proved.

use super::{Access, Buffer, Expr, Index, Node, Op, Plan};
use crate::model::Elementwise;

const MOST_CHANNELS: i64 = 8;

/// `constant + Σ coefficient * atom`, wrapping. Atoms increase, and no coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    pub terms: Vec<(Expr, i64)>,
    pub constant: i64,
}

impl Linear {
    pub fn coefficient(&self, atom: Expr) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }
}

impl Plan {
    pub fn int(&self, constant: i64) -> Expr {
        self.intern(Node::Linear(Linear { terms: Vec::new(), constant }))
    }

    pub fn size(&self, size: usize) -> Expr {
        self.int(size as i64)
    }

    pub fn at(&self, index: Index) -> Expr {
        self.intern(Node::Index(index))
    }

    pub fn points(&self, indices: &[Index]) -> Vec<Expr> {
        indices.iter().map(|&index| self.at(index)).collect()
    }

    pub fn as_int(&self, expr: Expr) -> Option<i64> {
        match self.node(expr) {
            Node::Linear(linear) if linear.terms.is_empty() => Some(linear.constant),
            Node::Integer(_, value) => Some(*value),
            _ => None,
        }
    }

    pub fn linear(&self, expr: Expr) -> Linear {
        match self.node(expr) {
            Node::Linear(linear) => linear.clone(),
            _ => Linear { terms: vec![(expr, 1)], constant: 0 },
        }
    }

    /// `constant + Σ factor * part`.
    pub fn combination(&self, parts: impl IntoIterator<Item = (Expr, i64)>, mut constant: i64) -> Expr {
        let mut terms = Vec::new();
        for (part, factor) in parts {
            let linear = self.linear(part);
            constant = constant.wrapping_add(linear.constant.wrapping_mul(factor));
            terms.extend(linear.terms.iter().map(|&(atom, times)| (atom, times.wrapping_mul(factor))));
        }
        terms.sort_by_key(|term| term.0);
        terms.dedup_by(|next, kept| {
            let same = next.0 == kept.0;
            if same {
                kept.1 = kept.1.wrapping_add(next.1);
            }
            same
        });
        terms.retain(|term| term.1 != 0);
        match terms[..] {
            [(atom, 1)] if constant == 0 => atom,
            _ => self.intern(Node::Linear(Linear { terms, constant })),
        }
    }

    pub fn offset(&self, expr: Expr, by: i64) -> Expr {
        self.combination([(expr, 1)], by)
    }

    /// `base + factor * step`.
    pub fn advance(&self, base: Expr, step: Expr, factor: i64) -> Expr {
        self.combination([(base, 1), (step, factor)], 0)
    }

    pub fn scale(&self, expr: Expr, factor: i64) -> Expr {
        self.combination([(expr, factor)], 0)
    }

    /// Floor division by a positive constant.
    pub fn divide(&self, dividend: Expr, divisor: i64) -> Expr {
        self.divide_with_remainder(dividend, divisor).0
    }

    pub fn modulo(&self, dividend: Expr, divisor: i64) -> Expr {
        self.divide_with_remainder(dividend, divisor).1
    }

    /// How many pieces of this size cover `length`.
    pub fn pieces(&self, length: Expr, size: usize) -> Expr {
        let spare = size as i64 - 1;
        self.divide(self.offset(self.least(length, self.int(i64::MAX - spare)), spare), size as i64)
    }

    /// Undoes a reshape where it can: `(64 * i + j) // 64` is `i` if `j` is below 64.
    fn divide_with_remainder(&self, dividend: Expr, divisor: i64) -> (Expr, Expr) {
        if divisor == 1 {
            return (dividend, self.int(0));
        }
        let interval = self.interval(dividend);
        let lowest = interval.low.div_euclid(divisor);
        if lowest == interval.high.div_euclid(divisor) {
            return (self.int(lowest), self.advance(dividend, self.int(lowest), -divisor));
        }
        if let Some((inner, first)) = self.as_division(dividend, Elementwise::FloorDiv)
            && let Some(both) = first.checked_mul(divisor)
        {
            return (self.divide(inner, both), self.division(Elementwise::Mod, dividend, divisor));
        }
        if self.never_wraps(dividend) {
            let linear = self.linear(dividend);
            let mut units: Vec<_> = linear.terms.iter().map(|term| gcd(term.1, divisor)).collect();
            units.sort_unstable();
            for unit in units.into_iter().rev().filter(|&unit| unit > 1) {
                if let Some((coarse, fine)) = self.split_at_unit(&linear, unit) {
                    let (quotient, remainder) = self.divide_with_remainder(coarse, divisor / unit);
                    return (quotient, self.advance(fine, remainder, unit));
                }
            }
        }
        let [quotient, remainder] =
            [Elementwise::FloorDiv, Elementwise::Mod].map(|op| self.division(op, dividend, divisor));
        (quotient, remainder)
    }

    /// Writes a sum as `unit * coarse + fine`, with `fine` in `0..unit`.
    fn split_at_unit(&self, linear: &Linear, unit: i64) -> Option<(Expr, Expr)> {
        let (coarse, fine): (Vec<_>, Vec<_>) = linear.terms.iter().partition(|term| term.1 % unit == 0);
        let fine = self.combination(fine, linear.constant);
        let interval = self.interval(fine);
        let carry = interval.low.div_euclid(unit);
        (carry == interval.high.div_euclid(unit)).then(|| {
            let coarse = self.combination(coarse.iter().map(|&(atom, times)| (atom, times / unit)), carry);
            (coarse, self.advance(fine, self.int(carry), -unit))
        })
    }

    fn division(&self, op: Elementwise, dividend: Expr, divisor: i64) -> Expr {
        self.intern(Node::Apply(Op::Map(op), vec![dividend, self.int(divisor)]))
    }

    /// The operands, if this is `op` with a positive constant on its right.
    pub fn as_division(&self, expr: Expr, op: Elementwise) -> Option<(Expr, i64)> {
        let &[dividend, divisor] = self.operands_of(expr, op)? else { return None };
        Some((dividend, self.as_int(divisor).filter(|&divisor| divisor > 0)?))
    }

    /// The position of a point in row-major order.
    pub fn flatten(&self, point: &[Expr], shape: &[Expr]) -> Expr {
        let nested = point.iter().zip(shape);
        let flat = nested.fold(self.int(0), |outer, (&inner, &size)| match self.as_int(size) {
            Some(size) => self.advance(inner, outer, size.max(1)),
            None => self.advance(inner, self.mul(outer, size), 1),
        });
        self.without_reshapes(flat)
    }

    /// With remainders written as `x - n * (x // n)`, the quotients of a reshape cancel.
    fn without_reshapes(&self, flat: Expr) -> Expr {
        let Linear { terms, constant } = self.linear(flat);
        let joined = terms.iter().map(|&(atom, times)| match self.as_division(atom, Elementwise::Mod) {
            Some((x, n)) => (self.advance(x, self.divide(x, n), -n), times),
            None => (atom, times),
        });
        let joined = self.combination(joined, constant);
        let divisions = |sum| {
            let atoms = self.linear(sum).terms;
            atoms.iter().filter(|term| matches!(self.node(term.0), Node::Apply(..))).count()
        };
        if divisions(joined) < divisions(flat) { self.without_reshapes(joined) } else { flat }
    }

    /// The point at a position in row-major order.
    pub fn unflatten(&self, mut position: Expr, shape: &[usize]) -> Vec<Expr> {
        let mut point = vec![position; shape.len()];
        for axis in (1..shape.len()).rev() {
            (position, point[axis]) = self.divide_with_remainder(position, shape[axis].max(1) as i64);
        }
        if let Some(first) = point.first_mut() {
            *first = position;
        }
        point
    }

    /// The element at an address, if the buffer's rows have a fixed size.
    pub fn element_at(&self, buffer: Buffer, address: Expr) -> Option<Access> {
        let sizes = self
            .buffer(buffer)
            .shape
            .iter()
            .enumerate()
            .map(|(axis, &size)| self.as_size(size).or((axis == 0).then_some(0)));
        Some(Access { buffer, subscripts: self.unflatten(address, &sizes.collect::<Option<Vec<_>>>()?) })
    }

    /// How many elements into its buffer an access lies.
    pub fn address(&self, access: &Access) -> Expr {
        self.flatten(&access.subscripts, &self.buffer(access.buffer).shape)
    }

    /// How much `expr` grows with each step of `index`, if that is constant.
    pub fn slope(&self, expr: Expr, index: Index) -> Option<i64> {
        let (linear, own) = (self.linear(expr), self.at(index));
        let elsewhere = linear.terms.iter().any(|&(atom, _)| atom != own && self.depends_on(atom, index));
        (!elsewhere).then(|| linear.coefficient(own))
    }

    /// A vector as its first lane and the step to each next one, if that is constant.
    pub fn as_ramp(&self, vector: Expr) -> Option<(Expr, i64)> {
        let lane = self.lane(self.lanes(vector));
        let step = self.linear(vector).coefficient(lane);
        let first = self.combination([(vector, 1), (lane, step.wrapping_neg())], 0);
        (self.lanes(first) == 1).then_some((first, step))
    }

    /// Whether a ramp takes the same element from each of a run of small groups that tile the buffer.
    pub fn is_channel(&self, buffer: Buffer, first: Expr, step: i64) -> bool {
        (2..=MOST_CHANNELS).contains(&step)
            && self
                .buffer(buffer)
                .shape
                .iter()
                .filter_map(|&size| self.as_size(size))
                .product::<usize>()
                .is_multiple_of(step as usize)
            && self.linear(first).terms.iter().all(|term| term.1 % step == 0)
    }

    /// How many elements an access moves with each step of `index`, if that is constant.
    pub fn stride(&self, access: &Access, index: Index) -> Option<i64> {
        self.slope(self.address(access), index)
    }
}

pub fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a.wrapping_abs() } else { gcd(b, a.wrapping_rem(b)) }
}
