//! Builds a contraction's loops, and packs its operands.
//!
//! ```text
//! for each task: a block of columns and a chunk of rows
//!   for each stretch of the reduction
//!     packed[panel, k, lane] = whatever does not depend on the row
//!     for each slab of rows
//!       slab[row, k] = the other operands, unless they can be read where they are
//!       for each tile of rows, for each panel: multiply in registers
//! ```

use super::Contraction;
use super::blocking::Blocking;
use super::panel::{Columns, Rows, Stretch};
use crate::loops::{Access, Block, Expr, Index, Kernel, Map, Order, Plan, only_if, padded, repeat};
use crate::model::Elementwise::{Eq, Gt};
use crate::schedule::cache::stays_in;
use crate::schedule::prefetch;
use crate::transform::split::{Part, Strips};
use std::ops::Range;

/// An operand that lies across its rows is packed for this many tiles, to use whole cache lines.
const SLAB_TILES: usize = 8;
/// For fewer rows than this, a small operand is not worth packing.
const LEAST_PACKED_ROWS: f64 = 48.0;

pub(super) struct Tiler<'a> {
    pub plan: &'a Plan,
    pub kernel: &'a Kernel,
    pub contraction: Contraction,
    pub blocking: Blocking,
}

impl Tiler<'_> {
    /// The length of several axes walked as one.
    pub fn length(&self, axes: &[Index]) -> Expr {
        self.plan.scale(self.plan.extent(axes[0]), self.plan.volume(&axes[1..]) as i64)
    }

    /// The value of each of these axes, so far along them.
    pub fn point(&self, axes: &[Index], distance: Expr) -> Vec<(Index, Expr)> {
        let sizes: Vec<_> = axes.iter().map(|&axis| self.plan.trips(axis)).collect();
        axes.iter().copied().zip(self.plan.unflatten(distance, &sizes)).collect()
    }

    pub fn store(&self, axes: &[Index], target: Access, value: Expr) -> Kernel {
        Kernel { axes: axes.to_vec(), target, value, sites: vec![self.kernel.site()] }
    }

    pub fn tasks(&self) -> Block {
        let (plan, blocking) = (self.plan, &self.blocking);
        let chunks =
            Strips::new(plan, self.length(&blocking.row_axes), blocking.tiles * blocking.registers.rows);
        let width = blocking.panels * blocking.registers.width();
        let blocks = Strips::new(plan, self.length(&blocking.column_axes), width);
        let task = |chunk, block| {
            let columns = blocks.first(block)..plan.add(blocks.first(block), blocks.length(block));
            let (mut count, first) = (chunks.length(chunk), chunks.first(chunk));
            if self.contraction.is_upper {
                count = plan.least(count, plan.sub(columns.end, first));
            }
            let has_work =
                plan.binary(Gt, plan.least(count, plan.sub(columns.end, columns.start)), plan.int(0));
            only_if(plan, has_work, self.task(columns, first, count))
        };
        let tasks = if plan.capacity(blocking.column_axes[0]).is_some() {
            let across = (plan.volume(&blocking.column_axes) as usize).div_ceil(width) as i64;
            repeat(plan, plan.scale(chunks.count(), across), Order::Independent, |number| {
                task(plan.divide(number, across), plan.modulo(number, across))
            })
        } else {
            chunks
                .each(Order::Independent, |chunk| blocks.each(Order::Independent, |block| task(chunk, block)))
        };
        tasks.in_loops(&blocking.batch_axes, Order::Independent, self.kernel.site())
    }

    fn task(&self, columns: Range<Expr>, first_row: Expr, rows: Expr) -> Block {
        let (plan, blocking, contraction) = (self.plan, &self.blocking, &self.contraction);
        let (outermost, mut block) = (contraction.reduce.index, Block::default());
        let stretches = Strips::of(plan, outermost, blocking.stretch);
        let count = plan.most(stretches.count(), plan.int(1));
        let registers = blocking.registers;
        let is_kept = plan.as_int(count) != Some(1);
        let slots = if is_kept { [blocking.tiles, blocking.panels] } else { [1, 1] };
        let shape = plan.sizes(&[slots, [registers.rows, registers.width()]].concat());
        let totals = plan.temporary(plan.element(contraction.term), shape);
        if is_kept {
            block.declare(totals);
        }
        block.append(repeat(plan, count, Order::Serial, |number| {
            let Part { index, value } = stretches.part(number);
            let stretch = Stretch {
                depth: [&[index], &contraction.depth[1..]].concat(),
                outermost: (outermost, value),
                is_first: plan.binary(Eq, number, plan.int(0)),
                is_last: plan.binary(Eq, number, plan.offset(count, -1)),
                totals,
                is_kept,
            };
            let mut body = Block::default();
            let columns = self.pack_columns(columns, &stretch, &mut body);
            body.append(self.slabs(first_row, rows, &stretch, &columns));
            body
        }));
        block
    }

    fn pack_columns(&self, range: Range<Expr>, stretch: &Stretch, block: &mut Block) -> Columns {
        let (plan, blocking, width) = (self.plan, &self.blocking, self.blocking.registers.width());
        let spare = plan.modulo(self.length(&blocking.column_axes), width as i64);
        let (panel, lane) = (plan.axis(blocking.panels), plan.axis(width));
        let length = plan.sub(range.end, range.start);
        let mut columns = Columns { first: range.start, length, spare, panel, lane, operands: Vec::new() };
        for operand in self.contraction.packed_operands(plan) {
            let column = plan.add(plan.advance(range.start, plan.at(panel), width as i64), plan.at(lane));
            let value = plan.substitute(
                operand,
                [self.point(&blocking.column_axes, column), vec![stretch.outermost]].concat(),
            );
            let is_by_row = plan.loaded(value).all(|access| matches!(plan.stride(access, lane), Some(0 | 1)));
            let is_at_hand = is_by_row
                && plan.as_load(value).is_some()
                && plan.as_int(spare) == Some(0)
                && plan.volume(&blocking.row_axes) < LEAST_PACKED_ROWS
                && stays_in(self.contraction.packed_bytes(plan), plan.machine.l1_bytes);
            let read = if is_at_hand { value } else { self.pack(value, is_by_row, &columns, stretch, block) };
            columns.operands.push((operand, read));
        }
        columns
    }

    /// Copies an operand into whole panels, and then a short one padded with zeros. Gives its new load.
    fn pack(
        &self,
        value: Expr,
        is_by_row: bool,
        columns: &Columns,
        stretch: &Stretch,
        block: &mut Block,
    ) -> Expr {
        let (plan, &Columns { panel, lane, .. }, depth) = (self.plan, columns, &stretch.depth[..]);
        let place = block.declare_over(plan, plan.element(value), &[&[panel], depth, &[lane]].concat());
        let copy = self.store(&[], place.clone(), value);
        let whole =
            plan.bounded_axis(plan.divide(columns.length, plan.trips(lane) as i64), plan.trips(panel));
        // The operand is read in the order in which it lies.
        let order =
            if is_by_row { [depth, &[whole, lane]].concat() } else { [&[whole], depth, &[lane]].concat() };
        if plan.known_extent(whole) != Some(0) {
            let mut copy = copy.clone();
            if is_by_row {
                copy.value = prefetch::next_packed_rows(plan, value, depth[depth.len() - 1]);
            }
            block.push(Kernel { axes: order, ..plan.substitute_kernel(&copy, [(panel, plan.at(whole))]) });
        }
        if plan.as_int(columns.spare) != Some(0) {
            let (short, last) =
                (plan.bounded_axis(columns.spare, plan.trips(lane)), (panel, plan.extent(whole)));
            let zeros = Kernel { value: plan.integer(plan.element(value), 0), ..copy.clone() };
            let mut rest = Block::default();
            for (kernel, lanes) in [(zeros, lane), (copy, short)] {
                let kernel = plan.substitute_kernel(&kernel, [last, (lane, plan.at(lanes))]);
                rest.push(Kernel { axes: [depth, &[lanes]].concat(), ..kernel });
            }
            let has_rest = plan.binary(Gt, plan.modulo(columns.length, plan.trips(lane) as i64), plan.int(0));
            block.append(only_if(plan, has_rest, rest));
        }
        plan.load(place)
    }

    /// A task's `count` rows.
    fn slabs(&self, first: Expr, count: Expr, stretch: &Stretch, columns: &Columns) -> Block {
        let (plan, blocking, contraction) = (self.plan, &self.blocking, &self.contraction);
        let operands = contraction.operands(plan, &blocking.row_axes, &blocking.column_axes);
        let lies_across = |&operand: &Expr| {
            !contraction.is_read_in_place(plan, operand)
                && plan.loads(operand).iter().any(|&(load, access)| {
                    plan.stride(access, contraction.rows) == Some(1)
                        && contraction.depth.iter().any(|&index| plan.depends_on(load, index))
                })
        };
        let tiles = if operands.iter().any(lies_across) { SLAB_TILES.min(blocking.tiles) } else { 1 };
        let (tile_rows, slab_rows) = (blocking.registers.rows, tiles * blocking.registers.rows);
        // Threads take a kernel's only task apart here.
        let is_only = plan.as_int(first).and(plan.as_int(columns.first)).is_some() && !stretch.is_kept;
        let order = if is_only { Order::Independent } else { Order::Serial };
        let slabs = Strips::new(plan, count, slab_rows);
        slabs.each(order, |slab| {
            let (mut block, mut reads) = (Block::default(), Map::default());
            let Part { index: axis, value: row } = slabs.part(slab);
            let row = plan.add(first, row);
            for &operand in &operands {
                let value = plan.substitute(
                    operand,
                    [self.point(&blocking.row_axes, row), vec![stretch.outermost]].concat(),
                );
                let is_in_place = contraction.is_read_in_place(plan, operand);
                reads.insert(
                    operand,
                    if is_in_place { value } else { self.pack_rows(value, axis, stretch, &mut block) },
                );
            }
            let strips = Strips::of(plan, axis, tile_rows);
            let own_tiles = if tiles == 1 { plan.int(1) } else { strips.count() };
            block.append(repeat(plan, own_tiles, Order::Serial, |tile| {
                let Part { index: own, value: in_slab } = strips.part(tile);
                let moved = |expr| plan.substitute(expr, [(axis, in_slab)]);
                let rows = Rows {
                    axis: own,
                    value: moved(row),
                    tile: plan.advance(tile, slab, tiles as i64),
                    operands: reads.iter().map(|(&operand, &read)| (operand, moved(read))).collect(),
                };
                self.panels(&rows, columns, stretch)
            }));
            block
        })
    }

    fn pack_rows(&self, value: Expr, rows: Index, stretch: &Stretch, block: &mut Block) -> Expr {
        let plan = self.plan;
        let moving = stretch.depth.iter().copied().filter(|&index| plan.depends_on(value, index));
        let axes: Vec<_> = [rows].into_iter().chain(moving).collect();
        let mut shape: Vec<_> = axes.iter().map(|&axis| plan.room(axis)).collect();
        if let [_, length] = &mut shape[..] {
            *length = padded(plan, *length, plan.element(value));
        }
        let buffer = block.declare(plan.temporary(plan.element(value), shape));
        let place = Access { buffer, subscripts: plan.points(&axes) };
        block.push(self.store(&axes, place.clone(), value));
        plan.load(place)
    }
}
