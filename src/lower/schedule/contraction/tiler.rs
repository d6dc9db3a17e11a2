//! Builds a contraction's loops, once its axes and the sizes of its tiles are chosen.

use super::{Contraction, Registers};
use crate::lower::loops::{Access, Block, Buffer, Expr, Index, Kernel, Loop, Map, Order, Plan};
use crate::lower::schedule::{piece, repeat};

/// With this many rows, threads share one packed block. With fewer, each packs blocks of its own.
const MANY_ROWS: usize = 192;

pub(super) struct Tiler<'a> {
    pub plan: &'a Plan,
    pub kernel: &'a Kernel,
    pub contraction: Contraction,
    pub row_axes: Vec<Index>,
    pub registers: Registers,
    /// How many panels are packed at a time.
    pub panels: usize,
}

/// One block of columns.
struct Columns {
    axis: Index,
    /// The column that `axis` stands for.
    value: Expr,
    /// Each packed operand with its buffer.
    packed: Vec<(Expr, Buffer)>,
}

impl Tiler<'_> {
    fn width(&self) -> usize {
        self.registers.vectors * self.registers.lanes
    }

    fn row_sizes(&self) -> Vec<usize> {
        self.row_axes.iter().map(|&axis| self.plan.trips(axis)).collect()
    }

    fn row_count(&self) -> Expr {
        let inner: usize = self.row_sizes()[1..].iter().product();
        self.plan.scale(self.plan.extent(self.row_axes[0]), inner as i64)
    }

    /// The values of the row axes in a row.
    fn row_point(&self, row: Expr) -> Vec<(Index, Expr)> {
        self.row_axes.iter().copied().zip(self.plan.unflatten(row, &self.row_sizes())).collect()
    }

    fn store(&self, axes: Vec<Index>, buffer: Buffer, subscripts: Vec<Expr>, value: Expr) -> Kernel {
        Kernel { axes, target: Access { buffer, subscripts }, value, sites: vec![self.kernel.site()] }
    }

    /// A buffer with an axis for each of the reduction's indices, between two more.
    fn deep_buffer(&self, operand: Expr, outer: usize, inner: Option<usize>) -> Buffer {
        let depth = self.contraction.depth.iter().map(|&index| self.plan.trips(index));
        let shape = [outer].into_iter().chain(depth).chain(inner).collect();
        self.plan.temporary(self.plan.element(operand), shape)
    }

    pub fn column_blocks(&self) -> Block {
        let plan = self.plan;
        let (length, size) = (plan.extent(self.contraction.columns), self.panels * self.width());
        let has_many_rows = plan.volume(&self.row_axes) >= MANY_ROWS as f64;
        let order = if has_many_rows { Order::Serial } else { Order::Independent };
        repeat(plan, plan.pieces(length, size), order, |number| {
            let (axis, value) = piece(plan, length, size, number);
            let (mut columns, mut block) = (Columns { axis, value, packed: Vec::new() }, Block::default());
            for operand in self.contraction.packed_operands(plan) {
                let buffer = self.pack_columns(operand, &columns, &mut block);
                columns.packed.push((operand, buffer));
            }
            let tiles = plan.pieces(self.row_count(), self.registers.rows);
            block.append(repeat(plan, tiles, Order::Independent, |number| self.row_tile(number, &columns)));
            block
        })
    }

    /// Whole panels, then a short one, which repeats its last column so that no lane is undefined.
    fn pack_columns(&self, operand: Expr, columns: &Columns, block: &mut Block) -> Buffer {
        let (plan, width, depth) = (self.plan, self.width(), &self.contraction.depth);
        let buffer = block.declare(self.deep_buffer(operand, self.panels, Some(width)));
        let length = plan.extent(columns.axis);
        let whole = plan.divide(length, width as i64);
        let is_even =
            plan.as_int(plan.modulo(plan.extent(self.contraction.columns), width as i64)) == Some(0);
        let short = if is_even { plan.int(0) } else { plan.sub(plan.pieces(length, width), whole) };
        for (first, count, most) in
            [(plan.int(0), whole, None), (whole, short, Some(plan.offset(length, -1)))]
        {
            let (number, lane) =
                (plan.bounded_axis(count, most.map_or(self.panels, |_| 1)), plan.axis(width));
            let panel = plan.add(first, plan.at(number));
            let column = plan.advance(plan.at(lane), panel, width as i64);
            let column = most.map_or(column, |most| plan.least(column, most));
            let column = plan.substitute(columns.value, [(columns.axis, column)]);
            let value = plan.substitute(operand, [(self.contraction.columns, column)]);
            let subscripts = [&[panel], &plan.points(depth)[..], &[plan.at(lane)]].concat();
            // The operand is read in the order in which it lies.
            let is_by_row = plan.loads(value).iter().all(|load| plan.stride(load.1, lane) == Some(1));
            let axes = if is_by_row {
                [depth, &[number, lane][..]].concat()
            } else {
                [&[number], &depth[..], &[lane]].concat()
            };
            if plan.known_extent(number) != Some(0) {
                block.push(self.store(axes, buffer, subscripts, value));
            }
        }
        buffer
    }

    fn row_tile(&self, number: Expr, columns: &Columns) -> Block {
        let (plan, contraction, mut block) = (self.plan, &self.contraction, Block::default());
        let (axis, row) = piece(plan, self.row_count(), self.registers.rows, number);
        // Rows past the end repeat the last one. Their totals are never stored.
        let rows: Vec<_> = (0..self.registers.rows)
            .map(|offset| plan.least(plan.size(offset), plan.offset(plan.extent(axis), -1)))
            .collect();
        let mut operands = vec![Map::default(); rows.len()];
        for operand in contraction.operands(plan, &self.row_axes, &[contraction.columns]) {
            let mut value = plan.substitute(operand, self.row_point(row));
            if !contraction.is_read_in_place(plan, operand) {
                let buffer = block.declare(self.deep_buffer(operand, rows.len(), None));
                let axes = [&[axis], &contraction.depth[..]].concat();
                block.push(self.store(axes.clone(), buffer, plan.points(&axes), value));
                value = plan.load(Access { buffer, subscripts: plan.points(&axes) });
            }
            for (operands, &row) in operands.iter_mut().zip(&rows) {
                operands.insert(operand, plan.substitute(value, [(axis, row)]));
            }
        }
        let point = [self.row_point(row), vec![(contraction.columns, columns.value)]].concat();
        let shape = vec![rows.len(), self.panels * self.width()];
        let tile = block.declare(plan.temporary(plan.element(contraction.term), shape));
        let (axes, init) = (vec![axis, columns.axis], contraction.reduce.init);
        let is_constant = plan.free_indices(init).is_empty();
        if !is_constant {
            let whole = vec![plan.axis(rows.len()), plan.axis(self.panels * self.width())];
            if axes.iter().zip(&whole).any(|(&used, &all)| plan.extent(used) != plan.extent(all)) {
                block.push(self.store(
                    whole.clone(),
                    tile,
                    plan.points(&whole),
                    plan.integer(plan.element(init), 0),
                ));
            }
            block.push(self.store(
                axes.clone(),
                tile,
                plan.points(&axes),
                plan.substitute(init, point.clone()),
            ));
        }
        let panels = plan.pieces(plan.extent(columns.axis), self.width());
        let init = is_constant.then_some(init);
        block.append(repeat(plan, panels, Order::Serial, |panel| {
            self.in_registers(panel, columns, &operands, tile, init)
        }));

        let total = plan.load(Access { buffer: tile, subscripts: plan.points(&axes) });
        let value =
            plan.substitute(plan.replace_one(self.kernel.value, contraction.expr, total), point.clone());
        let subscripts =
            self.kernel.target.subscripts.iter().map(|&it| plan.substitute(it, point.clone())).collect();
        block.push(self.store(axes, self.kernel.target.buffer, subscripts, value));
        block
    }

    /// One panel times a few rows. The totals start from `init`, or else from what `tile` holds.
    fn in_registers(
        &self,
        panel: Expr,
        columns: &Columns,
        rows: &[Map<Expr, Expr>],
        tile: Buffer,
        init: Option<Expr>,
    ) -> Block {
        let (plan, contraction) = (self.plan, &self.contraction);
        let Registers { vectors, lanes, .. } = self.registers;
        let set = |block: &mut Block, target: &Access, value| {
            block.push(Kernel::store(target.clone(), value, self.kernel.site()))
        };
        let hold = |block: &mut Block, value, lanes| {
            let register = Access::scalar(block.declare(plan.register(plan.element(value), lanes)));
            set(block, &register, value);
            register
        };
        let lane = |vector: usize| plan.offset(plan.lane(lanes), (vector * lanes) as i64);
        let (mut before, mut step, mut after) = (Block::default(), Block::default(), Block::default());
        let mut column_operands = Vec::new();
        for vector in 0..vectors {
            let subscripts = [&[panel], &plan.points(&contraction.depth)[..], &[lane(vector)]].concat();
            let held = columns.packed.iter().map(|&(operand, buffer)| {
                let value = plan.load(Access { buffer, subscripts: subscripts.clone() });
                (operand, plan.load(hold(&mut step, value, lanes)))
            });
            column_operands.push(held.collect::<Vec<_>>());
        }
        for (row, operands) in rows.iter().enumerate() {
            let held: Vec<_> =
                operands.iter().map(|(&it, &value)| (it, plan.load(hold(&mut step, value, lanes)))).collect();
            for (vector, column) in column_operands.iter().enumerate() {
                let subscripts = vec![plan.size(row), plan.advance(lane(vector), panel, self.width() as i64)];
                let place = Access { buffer: tile, subscripts };
                let total = hold(&mut before, init.unwrap_or_else(|| plan.load(place.clone())), lanes);
                let term = plan.replace(contraction.term, &mut held.iter().chain(column).copied().collect());
                set(&mut step, &total, plan.accumulate(&contraction.reduce, plan.load(total.clone()), term));
                set(&mut after, &place, plan.load(total));
            }
        }
        let site = self.kernel.site();
        let around = |body, &index| Block::of(vec![Loop { index, body, order: Order::Serial, site }.into()]);
        before.append(contraction.depth.iter().rev().fold(step, around));
        before.append(after);
        before
    }
}
