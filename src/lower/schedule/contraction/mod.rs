//! Tiles a matrix product, or anything shaped like one, for the caches and the registers.
//!
//! A contraction has a row axis `m` and a column axis `n`, and no load in its term depends on both.
//! That covers `@`, index notation, convolutions, distances and hand-written nests.
//!
//! ```text
//! for each block of columns that fits the second-level cache
//!   packed[panel, k, lane] = whatever does not depend on m
//!   for each few rows
//!     for each panel
//!       totals in registers; for k { broadcast each row's operand; multiply-add whole vectors }
//!       tile[row, column] = totals
//!     target[m, n] = the rest of the kernel, reading tile
//! ```

mod tiler;

use super::nest::loops;
use super::reduction::{add_part, continuation};
use super::{piece, repeat};
use crate::lower::loops::{Access, Block, Buffer, Expr, Index, Kernel, Node, Order, Plan, Reduce, Set};
use tiler::Tiler;

const LEAST_ROWS: usize = 4;
const LEAST_TERMS: f64 = 8.0;

pub struct Contraction {
    /// The reduction's node, and what it holds.
    expr: Expr,
    reduce: Reduce,
    /// The indices of the reduction and of those that continue it.
    depth: Vec<Index>,
    term: Expr,
    pub rows: Index,
    pub columns: Index,
}

/// The loop that a contraction is in. What does not change with it is packed once, before it.
pub struct Around {
    pub index: Index,
    pub written: Set<Buffer>,
}

/// The shape of the tile that is kept in registers.
#[derive(Clone, Copy)]
struct Registers {
    rows: usize,
    vectors: usize,
    lanes: usize,
}

pub fn is_contraction(plan: &Plan, axes: &[Index], expr: Expr) -> bool {
    !orientations(plan, axes, expr).is_empty()
}

/// Each way to read a reduction as a contraction.
fn orientations(plan: &Plan, axes: &[Index], expr: Expr) -> Vec<Contraction> {
    let Node::Reduce(reduce) = *plan.node(expr) else { return Vec::new() };
    let chain: Vec<_> = std::iter::successors(Some(reduce), |outer| continuation(plan, outer)).collect();
    let (depth, term): (Vec<_>, _) =
        (chain.iter().map(|part| part.index).collect(), chain[chain.len() - 1].body);
    let is_rectangular = |&index: &Index| {
        plan.capacity(index).is_some()
            && !axes.iter().chain(&depth).any(|&other| plan.depends_on(plan.extent(index), other))
    };
    let is_plain = !plan.has_reduction(term)
        && !plan.may_fail(term)
        && !plan.nodes(term).into_iter().any(|part| matches!(plan.node(part), Node::If(..)));
    if !is_plain
        || !depth.iter().all(is_rectangular)
        || plan.volume(&depth) < LEAST_TERMS
        || plan.volume(axes) == 0.0
    {
        return Vec::new();
    }
    let (loads, lanes) = (plan.loads(term), plan.natural_lanes(&[term]));
    let is_read = |axis| loads.iter().any(|load| plan.depends_on(load.0, axis));
    let pairs = axes.iter().flat_map(|&rows| axes.iter().map(move |&columns| (rows, columns)));
    pairs
        .filter(|&(rows, columns)| {
            plan.trips(rows) >= LEAST_ROWS
                && plan.trips(columns) >= lanes
                && is_read(rows)
                && is_read(columns)
                && !loads.iter().any(|load| plan.depends_on(load.0, rows) && plan.depends_on(load.0, columns))
        })
        .map(|(rows, columns)| Contraction { expr, reduce, depth: depth.clone(), term, rows, columns })
        .collect()
}

impl Contraction {
    /// The cheapest way to read a kernel as a contraction.
    pub fn find(plan: &Plan, kernel: &Kernel) -> Option<Self> {
        Self::find_in(plan, kernel, None)
    }

    fn find_in(plan: &Plan, kernel: &Kernel, around: Option<&Around>) -> Option<Self> {
        let reductions = plan.outer_reductions(kernel.value).into_iter();
        let options = reductions.flat_map(|found| orientations(plan, &kernel.axes, found.0));
        let costs = options.map(|option| (option.cycles(plan, kernel, around), option));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1)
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

    /// The axes that can all be rows, since nothing that is packed depends on them.
    fn row_axes(&self, plan: &Plan, kernel: &Kernel) -> Vec<Index> {
        let packed = self.packed_operands(plan);
        let is_row = |&axis: &Index| !packed.iter().any(|&operand| plan.depends_on(operand, axis));
        let rows: Vec<_> = kernel.axes.iter().copied().filter(is_row).collect();
        if rows.iter().all(|&axis| plan.capacity(axis).is_some())
            && rows[1..].iter().all(|&axis| plan.known_extent(axis).is_some())
        {
            rows
        } else {
            vec![self.rows]
        }
    }

    /// As many totals as fit beside one vector of each column and the two that a step needs.
    fn registers(&self, plan: &Plan, rows: usize) -> Registers {
        let (available, lanes) = (plan.machine.vector_registers, plan.natural_lanes(&[self.term]));
        let vectors = (available / 8).clamp(1, plan.trips(self.columns).div_ceil(lanes));
        let most = (available.saturating_sub(vectors + 2) / vectors).clamp(1, 8);
        Registers { rows: rows.div_ceil(rows.div_ceil(most)), vectors, lanes }
    }

    /// A row's operand is read where it is if it is a load that runs along the innermost index.
    fn is_read_in_place(&self, plan: &Plan, operand: Expr) -> bool {
        let innermost = self.depth[self.depth.len() - 1];
        plan.as_load(operand).is_some_and(|access| {
            let stride = plan.stride(access, innermost).map(i64::unsigned_abs);
            stride.is_some_and(|stride| {
                stride <= 4 || plan.buffer(access.buffer).bytes() <= plan.machine.l1_bytes
            })
        })
    }

    fn cycles(&self, plan: &Plan, kernel: &Kernel, around: Option<&Around>) -> f64 {
        let rows = plan.volume(&self.row_axes(plan, kernel));
        let (columns, depth) = (plan.trips(self.columns), plan.volume(&self.depth));
        let tile = self.registers(plan, rows as usize);
        let per_element = |access: Option<&Access>| {
            let is_contiguous = access.is_none_or(|access| plan.stride(access, self.columns) == Some(1));
            if is_contiguous { 2.0 / tile.lanes as f64 } else { 1.0 }
        };
        let tiles = (rows / tile.rows as f64).ceil() * columns.div_ceil(tile.vectors * tile.lanes) as f64;
        let multiplying = tiles * depth * (tile.rows * tile.vectors).max(10) as f64 / 2.0;
        let packed = self.packed_operands(plan);
        let packing: f64 =
            packed.iter().flat_map(|&it| plan.loads(it)).map(|load| per_element(Some(load.1))).sum();
        let is_packed_once = |around: &&Around| {
            let changes = |&operand: &Expr| {
                plan.depends_on(operand, around.index)
                    || around.written.iter().any(|&it| plan.reads(operand, it))
            };
            !packed.iter().any(changes) && 2.0 * self.packed_bytes(plan) <= plan.machine.l2_bytes as f64
        };
        let packing =
            packing / around.filter(is_packed_once).map_or(1, |it| plan.trips(it.index).max(1)) as f64;
        let storing = rows * per_element(Some(&kernel.target));
        let batches = plan.volume(&kernel.axes) / (rows * columns as f64);
        batches * (multiplying + (packing * depth + storing) * columns as f64)
    }
}

/// Appends the kernel, tiled if it is a contraction.
pub fn tile(plan: &Plan, kernel: Kernel, around: Option<&Around>, block: &mut Block) {
    let Some(contraction) = Contraction::find_in(plan, &kernel, around) else { return block.push(kernel) };
    let row_axes = contraction.row_axes(plan, &kernel);
    let registers = contraction.registers(plan, plan.volume(&row_axes) as usize);
    let panel_bytes = contraction.column_bytes(plan) * (registers.vectors * registers.lanes) as f64;
    let fitting = plan.machine.l2_bytes as f64 / 2.0 / panel_bytes;
    if fitting < 2.5 && plan.trips(contraction.reduce.index) > 1 && kernel.fits_target(plan) {
        return split_depth(plan, kernel, &contraction, fitting / 4.0, block);
    }
    let panels = plan.trips(contraction.columns).div_ceil(registers.vectors * registers.lanes);
    let panels = panels.div_ceil(panels.div_ceil((fitting.round() as usize).max(1)));
    let Registers { rows, vectors, lanes } = registers;
    for &site in &kernel.sites {
        let (width, element) = (vectors * lanes, plan.element(contraction.term));
        let remark = format!(
            "a contraction: {rows} x {width} tiles in registers, {} columns packed at a time",
            panels * width
        );
        plan.notes.add(site, remark);
        plan.notes.add(site, format!("vectorised: {lanes} x {element}"));
    }
    let is_batch = |axis: &Index| *axis != contraction.columns && !row_axes.contains(axis);
    let batch: Vec<_> = kernel.axes.iter().copied().filter(is_batch).collect();
    let tiler = Tiler { plan, kernel: &kernel, contraction, row_axes, registers, panels };
    block.append(loops(&batch, tiler.column_blocks(), kernel.site()));
}

/// Sums a reduction that is too deep for the cache a `share` of its terms at a time.
fn split_depth(plan: &Plan, kernel: Kernel, contraction: &Contraction, share: f64, block: &mut Block) {
    let reduce = contraction.reduce;
    let trips = plan.trips(reduce.index);
    let size = trips.div_ceil(trips.div_ceil(((trips as f64 * share) as usize).max(1)));
    let shape = kernel.axes.iter().map(|&axis| plan.trips(axis)).collect();
    let buffer = block.declare(plan.temporary(plan.element(contraction.term), shape));
    let partial = Access { buffer, subscripts: plan.points(&kernel.axes) };
    let total = plan.load(partial.clone());
    block.push(Kernel { target: partial.clone(), value: reduce.init, ..kernel.clone() });
    let length = plan.extent(reduce.index);
    block.append(repeat(plan, plan.pieces(length, size), Order::Serial, |number| {
        let (part, mut body) = (piece(plan, length, size, number), Block::default());
        let value = add_part(plan, reduce, total, part);
        tile(plan, Kernel { target: partial, value, ..kernel.clone() }, None, &mut body);
        body
    }));
    block.push(Kernel { value: plan.replace_one(kernel.value, contraction.expr, total), ..kernel });
}
