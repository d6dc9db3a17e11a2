//! Sizes as expressions, and what is assumed of those that are known only at run time.
//!
//! Such a size is made of `Let`s. Whatever must be right, such as a temporary's shape, uses the
//! expression. Choices for speed use a typical value, which makes the size's largest buffer a large one.

use super::{Access, Block, Buffer, Expr, Index, IndexInfo, Interval, Node, Op, Plan, Statement};
use crate::limits;
use crate::model::Elementwise::{FloorDiv, Maximum, Minimum, Mod, Mul};

/// The elements of a typical buffer: enough for tiles, threads and prefetching to pay.
const TYPICAL_ELEMENTS: f64 = 1.2e6;
const LEAST_TYPICAL_SIZE: usize = 64;
const MOST_NESTED_SIZE: usize = 1100;
/// A length that is sure to be no more than this is planned for at its greatest.
const MOST_SHORT_LENGTH: usize = 1 << 16;
/// How far into bounds within bounds an estimate looks.
const MOST_DEPTH: usize = 12;

/// The values of a run-time size.
pub const SIZES: Interval = Interval { low: 0, high: limits::RUN_TIME_SIZE as i64 };

impl Plan {
    pub fn sizes(&self, sizes: &[usize]) -> Vec<Expr> {
        sizes.iter().map(|&size| self.size(size)).collect()
    }

    pub fn as_size(&self, size: Expr) -> Option<usize> {
        self.as_int(size).map(|size| size as usize)
    }

    /// An index for a size that is bound from outside, as a parameter's is.
    pub fn unknown_size(&self) -> Index {
        let (start, stop) = (self.int(SIZES.low), self.int(SIZES.high));
        self.add_index(IndexInfo { start, stop, capacity: None, lanes: 1, is_let: true, typical: None })
    }

    /// How many values an index takes.
    pub fn length(&self, index: Index) -> Expr {
        self.most(self.extent(index), self.int(0))
    }

    /// An index over `0..length`. An empty range may stop below 0, so it drops what only keeps a length from that.
    pub fn axis_over(&self, length: Expr) -> Index {
        let unclamped = |&(atom, times): &(Expr, i64)| {
            let (sides, rest) =
                (self.operands_of(atom, Maximum).filter(|_| times == 1)?, self.sub(length, atom));
            let is_floor = |side| self.is_at_most(self.add(side, rest), 0, self.int(0));
            let kept =
                [(sides[0], sides[1]), (sides[1], sides[0])].into_iter().find(|pair| is_floor(pair.1))?.0;
            Some(self.add(kept, rest)).filter(|&stop| self.interval(stop).low > -SIZES.high * 4)
        };
        match self.linear(length).terms.iter().find_map(unclamped) {
            Some(stop) => self.axis_over(stop),
            None => self.range(self.int(0), length),
        }
    }

    /// An index for each axis of a buffer.
    pub fn axes_of(&self, buffer: Buffer) -> Vec<Index> {
        self.buffer(buffer).shape.iter().map(|&size| self.axis_over(size)).collect()
    }

    pub fn is_fixed(&self, buffer: Buffer) -> bool {
        self.buffer(buffer).shape.iter().all(|&size| self.as_int(size).is_some())
    }

    /// The size of a temporary's axis that an index runs along. It is a constant if that wastes little.
    pub fn room(&self, index: Index) -> Expr {
        self.capacity(index).map_or_else(|| self.length(index), |most| self.size(most))
    }

    /// Whether an index runs no further than some buffer, so that a temporary may have an axis for it.
    pub fn is_sized(&self, index: Index) -> bool {
        self.capacity(index).is_some() || self.typical_trips(index).is_some()
    }

    /// Gives the `Let`s in a buffer's shape typical values, no greater than they have from other buffers.
    pub fn note_sizes(&self, shape: &[Expr]) {
        let is_long = |&&size: &&Expr| {
            self.interval(size).high > MOST_SHORT_LENGTH as i64 && self.as_int(size).is_none()
        };
        let (long, others): (Vec<&Expr>, Vec<&Expr>) = shape.iter().partition(is_long);
        let others: f64 = others.iter().map(|&&size| self.interval(size).high.max(1) as f64).product();
        let share = ((TYPICAL_ELEMENTS / others).powf(1.0 / long.len() as f64).round() as usize)
            .max(LEAST_TYPICAL_SIZE);
        for &index in long.into_iter().flat_map(|&size| self.free_indices(size)) {
            let info = self.index(index);
            if info.is_let {
                let most = info.typical.unwrap_or(self.interval(self.at(index)).high.max(1) as usize);
                self.indices.borrow_mut()[index.0 as usize].typical = Some(share.min(most));
                self.has_run_time_sizes.set(true);
            }
        }
    }

    /// Lowers the typical values of sizes that loops run over one inside another, as for all pairs of a list.
    pub fn note_nests(&self, block: &Block, around: &[Index]) {
        for statement in block.statements.iter().filter(|_| self.has_run_time_sizes.get()) {
            let Statement::For(inner) = statement else {
                statement.blocks().into_iter().for_each(|block| self.note_nests(block, around));
                continue;
            };
            let mut own = self.free_indices(self.extent(inner.index)).to_vec();
            own.retain(|&size| {
                self.index(size).typical.is_some() && self.trips(inner.index) > MOST_NESTED_SIZE
            });
            if !own.is_empty() && !around.is_empty() {
                for size in own.iter().chain(around) {
                    let typical = self.index(*size).typical.min(Some(MOST_NESTED_SIZE));
                    self.indices.borrow_mut()[size.0 as usize].typical = typical;
                }
            }
            self.note_nests(&inner.body, &[around, &own].concat());
        }
    }

    /// About how many values an index takes, if that follows a run-time size and not a constant limit.
    pub fn typical_trips(&self, index: Index) -> Option<usize> {
        let most = self
            .index(index)
            .capacity
            .filter(|&most| most > MOST_SHORT_LENGTH && self.has_run_time_sizes.get())?;
        Some(self.typical_size(self.extent(index))?).filter(|&typical| typical < most)
    }

    /// Whether an index's length is made of a run-time size, as that of a strip of such an axis is too.
    pub fn follows_run_time_size(&self, index: Index) -> bool {
        self.free_indices(self.extent(index)).iter().any(|&part| self.index(part).typical.is_some())
    }

    /// Whether an expression depends on nothing but run-time sizes.
    pub fn is_made_of_sizes(&self, expr: Expr) -> bool {
        !self.has_loads(expr) && self.free_indices(expr).iter().all(|&it| self.index(it).typical.is_some())
    }

    /// The trips of an index that has a constant length, or else its [`Self::typical_trips`].
    pub fn whole_trips(&self, index: Index) -> Option<usize> {
        self.known_extent(index).or_else(|| self.typical_trips(index))
    }

    pub(super) fn typical_size(&self, size: Expr) -> Option<usize> {
        let high = self.typical_values(size, MOST_DEPTH)?.high;
        Some(if high < 1.0 { LEAST_TYPICAL_SIZE } else { high as usize })
    }

    /// The values of an expression if each run-time size is typical.
    fn typical_values(&self, expr: Expr, depth: usize) -> Option<Interval<f64>> {
        let inner = |part| self.typical_values(part, depth.checked_sub(1)?);
        let between = |a: f64, b: f64| Interval { low: a.min(b), high: a.max(b) };
        match self.node(expr) {
            Node::Linear(linear) => {
                let constant = linear.constant as f64;
                linear.terms.iter().try_fold(between(constant, constant), |sum, &(atom, times)| {
                    let term =
                        inner(atom).map(|it| between(it.low * times as f64, it.high * times as f64))?;
                    Some(between(sum.low + term.low, sum.high + term.high))
                })
            }
            &Node::Index(index) => match self.index(index) {
                IndexInfo { typical: Some(typical), .. } => Some(between(typical as f64, typical as f64)),
                IndexInfo { is_let: true, .. } => {
                    let Interval { low, high } = self.interval(expr);
                    (high.abs_diff(low) <= MOST_SHORT_LENGTH as u64).then(|| between(low as f64, high as f64))
                }
                IndexInfo { start, stop, .. } => {
                    let low = inner(start)?.low;
                    Some(between(low, low.max(inner(stop)?.high - 1.0)))
                }
            },
            Node::Apply(Op::Map(op), operands) if operands.len() == 2 => {
                match (op, inner(operands[0]), inner(operands[1])) {
                    (Minimum, Some(a), Some(b)) => Some(between(a.low.min(b.low), a.high.min(b.high))),
                    (Minimum, a, b) => a.or(b),
                    (Maximum, Some(a), Some(b)) => Some(between(a.low.max(b.low), a.high.max(b.high))),
                    (Mul, Some(a), Some(b)) => Some(between(a.low * b.low, a.high * b.high)),
                    (FloorDiv, Some(a), Some(b)) if b.low >= 1.0 => {
                        Some(between((a.low / b.high).floor(), (a.high / b.low).floor()))
                    }
                    (Mod, _, Some(b)) => Some(between(0.0, b.high - 1.0)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// A buffer's shape, with an estimate for each size that is no constant.
    pub fn typical_shape(&self, buffer: Buffer) -> impl Iterator<Item = usize> + Clone {
        self.buffer(buffer).shape.iter().map(|&size| {
            let most = self.interval(size).high.max(0) as usize;
            let is_constant = self.as_int(size).is_some() || most <= MOST_SHORT_LENGTH;
            if is_constant { most } else { self.typical_size(size).unwrap_or(LEAST_TYPICAL_SIZE) }
        })
    }

    /// How many elements a buffer has. It is an estimate unless the shape is fixed, as are its bytes.
    pub fn count(&self, buffer: Buffer) -> usize {
        self.typical_shape(buffer).fold(1, usize::saturating_mul)
    }

    pub fn bytes(&self, buffer: Buffer) -> usize {
        self.count(buffer).saturating_mul(self.buffer(buffer).element.bytes())
    }

    /// Like [`Self::stride`], but an estimate where rows have a run-time length.
    pub fn typical_stride(&self, access: &Access, index: Index) -> Option<i64> {
        self.stride(access, index).or_else(|| {
            let shape: Vec<_> = self.typical_shape(access.buffer).collect();
            (!self.is_fixed(access.buffer))
                .then(|| self.slope(self.flatten(&access.subscripts, &self.sizes(&shape)), index))?
        })
    }
}
