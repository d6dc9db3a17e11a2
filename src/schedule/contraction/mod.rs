//! Chooses the rows and the columns of a matrix product, or of anything shaped like one.
//!
//! A contraction has a row axis `m` and a column axis `n`, and no load in its term depends on both.
//! That covers `@`, index notation, convolutions, distances and hand-written nests.

mod blocking;
mod divide;
mod panel;
mod stream;
mod tiler;

use super::cache::stays_in;
use crate::loops::{Access, Buffer, Expr, Index, Kernel, Orientation, Plan, Reduce, Set};
use crate::model::Elementwise::{Add, Mul};
use blocking::Registers;
pub use divide::tile_contractions;

/// A smaller symmetric product gains less than mirroring costs.
const LEAST_SYMMETRIC_SIZE: usize = 64;
/// A row's operand is packed if its terms lie further apart than this.
const MOST_STRIDE_IN_PLACE: u64 = 4;
const MULTIPLY_ADDS_PER_CYCLE: f64 = 2.0;
/// A tile with fewer totals waits for each, and is no faster.
const LEAST_BUSY_TOTALS: usize = 10;
/// Moving one vector that is in the cache. Elements that lie apart take a cycle each.
const VECTOR_COPY_CYCLES: f64 = 2.0;

pub struct Contraction {
    /// The reduction's node, and what it holds.
    expr: Expr,
    reduce: Reduce,
    /// The indices of the reduction and of those that continue it.
    depth: Vec<Index>,
    term: Expr,
    rows: Index,
    columns: Index,
    /// Whether only the elements on and above the diagonal are needed.
    is_upper: bool,
}

/// The loop that a contraction is in. What does not change with it is packed once, before it.
pub struct Around {
    pub index: Index,
    pub written: Set<Buffer>,
    /// Whether threads will share out its iterations.
    pub is_parallel: bool,
}

impl Contraction {
    fn read(plan: &Plan, expr: Expr, Orientation { rows, columns }: Orientation) -> Option<Self> {
        let (reduce, depth, term) = plan.reduction_nest(expr)?;
        Some(Self { expr, reduce, depth, term, rows, columns, is_upper: false })
    }

    /// The cheapest way to read a kernel as a contraction.
    pub fn find(plan: &Plan, kernel: &Kernel) -> Option<Self> {
        Self::find_in(plan, kernel, None)
    }

    fn find_in(plan: &Plan, kernel: &Kernel, around: Option<&Around>) -> Option<Self> {
        let reductions = plan.outer_reductions(kernel.value).into_iter();
        let options = reductions.flat_map(|(expr, _)| {
            plan.orientations(&kernel.axes, expr).into_iter().filter_map(move |it| Self::read(plan, expr, it))
        });
        let costs = options.map(|option| (option.cycles(plan, kernel, around), option));
        costs.min_by(|(a, _), (b, _)| a.total_cmp(b)).map(|(_, best)| best)
    }

    /// The largest parts of the term that depend on `own` but not on `other`.
    fn operands(&self, plan: &Plan, own: &[Index], other: &[Index]) -> Vec<Expr> {
        let depends = |expr, axes: &[Index]| axes.iter().any(|&axis| plan.depends_on(expr, axis));
        let mut found = Vec::new();
        plan.walk(&[self.term], |expr, node| {
            if depends(expr, own) && !depends(expr, other) {
                found.push(expr);
            }
            if depends(expr, own) && depends(expr, other) { node.children() } else { vec![] }
        });
        found
    }

    fn packed_operands(&self, plan: &Plan) -> Vec<Expr> {
        self.operands(plan, &[self.columns], &[self.rows])
    }

    /// The size of all that is packed, for one value of the other axes.
    pub fn packed_bytes(&self, plan: &Plan) -> f64 {
        self.column_bytes(plan) * plan.trips(self.columns) as f64
    }

    fn column_bytes(&self, plan: &Plan) -> f64 {
        let bytes: usize =
            self.packed_operands(plan).iter().map(|&operand| plan.element(operand).bytes()).sum();
        plan.volume(&self.depth) * bytes as f64
    }

    /// Whether exchanging the row and the column leaves each term as it is, to the bit.
    fn is_symmetric(&self, plan: &Plan, kernel: &Kernel) -> bool {
        let exchange = [(self.rows, plan.at(self.columns)), (self.columns, plan.at(self.rows))];
        let commutes = [Mul, Add].into_iter().find_map(|op| plan.operands_of(self.term, op));
        plan.whole_trips(self.rows) >= Some(LEAST_SYMMETRIC_SIZE)
            && plan.extent(self.rows) == plan.extent(self.columns)
            && plan.volume(&self.depth) >= LEAST_SYMMETRIC_SIZE as f64
            && kernel.fits_target(plan)
            && plan.free_indices(self.reduce.init).is_empty()
            && commutes.is_some_and(|sides| plan.substitute(sides[0], exchange) == sides[1])
    }

    /// The axes that can be taken as one with `own`, since none of these operands depends on them.
    fn axes_like(&self, plan: &Plan, kernel: &Kernel, own: Index, others: &[Expr]) -> Vec<Index> {
        let is_alike = |&axis: &Index| !others.iter().any(|&operand| plan.depends_on(operand, axis));
        let axes: Vec<_> = kernel.axes.iter().copied().filter(is_alike).collect();
        let can_join = !self.is_upper
            && axes.contains(&own)
            && plan.is_sized(axes[0])
            && axes[1..].iter().all(|&axis| plan.known_extent(axis).is_some());
        if can_join { axes } else { vec![own] }
    }

    fn row_axes(&self, plan: &Plan, kernel: &Kernel) -> Vec<Index> {
        self.axes_like(plan, kernel, self.rows, &self.packed_operands(plan))
    }

    /// A row's operand is read where it is if it is a load that runs along the innermost index.
    fn is_read_in_place(&self, plan: &Plan, operand: Expr) -> bool {
        let innermost = self.depth[self.depth.len() - 1];
        plan.as_load(operand).is_some_and(|access| {
            let stride = plan.stride(access, innermost).map(i64::unsigned_abs);
            stride.is_some_and(|stride| {
                stride <= MOST_STRIDE_IN_PLACE || plan.bytes(access.buffer) <= plan.machine.l1_bytes
            })
        })
    }

    fn cycles(&self, plan: &Plan, kernel: &Kernel, around: Option<&Around>) -> f64 {
        let rows = plan.volume(&self.row_axes(plan, kernel));
        let (columns, depth) = (plan.trips(self.columns), plan.volume(&self.depth));
        let tile = Registers::choose(plan, self, rows as usize);
        let per_element = |access: &Access| {
            if plan.stride(access, self.columns) == Some(1) {
                VECTOR_COPY_CYCLES / tile.lanes as f64
            } else {
                1.0
            }
        };
        let tiles = (rows / tile.rows as f64).ceil() * columns.div_ceil(tile.width()) as f64;
        let multiplying = tiles * depth * (tile.rows * tile.vectors).max(LEAST_BUSY_TOTALS) as f64
            / MULTIPLY_ADDS_PER_CYCLE;
        let packed = self.packed_operands(plan);
        let packing: f64 =
            packed.iter().flat_map(|&it| plan.loads(it)).map(|(_, access)| per_element(access)).sum();
        let is_packed_once = |around: &&Around| {
            let changes = |&operand: &Expr| {
                plan.depends_on(operand, around.index)
                    || around.written.iter().any(|&it| plan.reads(operand, it))
            };
            !packed.iter().any(changes) && stays_in(self.packed_bytes(plan), plan.machine.l2_bytes)
        };
        let packing =
            packing / around.filter(is_packed_once).map_or(1, |it| plan.trips(it.index).max(1)) as f64;
        let storing = rows * per_element(&kernel.target);
        let batches = plan.volume(&kernel.axes) / (rows * columns as f64);
        batches * (multiplying + (packing * depth + storing) * columns as f64)
    }
}
