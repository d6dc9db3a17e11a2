//! Multiplies a tile of rows by one panel of columns.
//!
//! ```text
//! totals in registers
//! for k { load the panel's vectors; broadcast each row's operand; multiply-add }
//! target[row, column] = the rest of the kernel, reading the totals
//! ```

use super::Contraction;
use super::tiler::Tiler;
use crate::loops::{Access, Block, Buffer, Expr, Index, Kernel, Map, Order, either, hold, only_if, repeat};
use crate::model::Elementwise::Le;
use crate::schedule::prefetch;

/// One part of the reduction.
pub(super) struct Stretch {
    pub depth: Vec<Index>,
    /// The reduction's outermost index, in terms of the first of `depth`.
    pub outermost: (Index, Expr),
    pub is_first: Expr,
    pub is_last: Expr,
    /// By tile and panel if they are kept for the next stretch; then by row and lane.
    pub totals: Buffer,
    pub is_kept: bool,
}

/// One block of columns.
pub(super) struct Columns {
    pub first: Expr,
    pub length: Expr,
    /// How many columns a panel that is not whole has.
    pub spare: Expr,
    pub panel: Index,
    pub lane: Index,
    /// Each operand, and how to read it in terms of `panel` and `lane`.
    pub operands: Vec<(Expr, Expr)>,
}

/// One tile of rows.
pub(super) struct Rows {
    pub axis: Index,
    /// The row that `axis` stands for.
    pub value: Expr,
    /// Its number within the task.
    pub tile: Expr,
    /// Each operand, and how to read it in terms of `axis`.
    pub operands: Vec<(Expr, Expr)>,
}

impl Tiler<'_> {
    pub(super) fn panels(&self, rows: &Rows, columns: &Columns, stretch: &Stretch) -> Block {
        let (plan, width) = (self.plan, self.blocking.registers.width());
        let mut skipped = plan.int(0);
        if self.contraction.is_upper {
            let diagonal = plan.sub(plan.substitute(rows.value, [(rows.axis, plan.int(0))]), columns.first);
            skipped = plan.most(plan.divide(diagonal, width as i64), skipped);
        }
        let count = plan.sub(plan.pieces(columns.length, width), skipped);
        repeat(plan, count, Order::Serial, |number| {
            self.panel(plan.add(skipped, number), rows, columns, stretch)
        })
    }

    fn panel(&self, panel: Expr, rows: &Rows, columns: &Columns, stretch: &Stretch) -> Block {
        let (plan, blocking, init) = (self.plan, &self.blocking, self.contraction.reduce.init);
        let (width, mut block) = (blocking.registers.width(), Block::default());
        if !stretch.is_kept {
            block.declare(stretch.totals);
        }
        let slot = if stretch.is_kept { [rows.tile, panel] } else { [plan.int(0); 2] };
        let total = |row, lane| Access { buffer: stretch.totals, subscripts: [slot, [row, lane]].concat() };
        let is_whole = match plan.as_int(columns.spare) {
            Some(0) => plan.bool(true),
            _ => plan.binary(Le, plan.scale(plan.offset(panel, 1), width as i64), columns.length),
        };
        // A kernel written in terms of the whole contraction's axes, on this tile's part of them.
        let on_tile = |target: &dyn Fn(Access) -> Access, value: &dyn Fn(Expr) -> Expr| {
            let with_lanes = |count| {
                let lane = plan.bounded_axis(count, width);
                let column = plan.add(plan.advance(columns.first, panel, width as i64), plan.at(lane));
                let point =
                    [self.point(&blocking.row_axes, rows.value), self.point(&blocking.column_axes, column)];
                let own = total(plan.at(rows.axis), plan.at(lane));
                let store = self.store(&[], target(own.clone()), value(plan.load(own)));
                Block::from(Kernel {
                    axes: vec![rows.axis, lane],
                    ..plan.substitute_kernel(&store, point.concat())
                })
            };
            either(plan, is_whole, || with_lanes(plan.size(width)), || with_lanes(columns.spare))
        };
        let is_constant = plan.free_indices(init).is_empty();
        let is_stored = stretch.is_kept || !is_constant;
        if is_stored {
            let all = [plan.axis(blocking.registers.rows), plan.axis(width)];
            let filler = if is_constant { init } else { plan.integer(plan.element(init), 0) };
            let mut start = Block::from(self.store(&all, total(plan.at(all[0]), plan.at(all[1])), filler));
            if !is_constant {
                start.append(on_tile(&|own| own, &|_| init));
            }
            block.append(only_if(plan, stretch.is_first, start));
        }
        block.append(self.in_registers(panel, rows, columns, stretch, &total, is_stored));
        let rest = |total| {
            let Contraction { expr, columns, ref depth, .. } = self.contraction;
            let value = plan.replace_one(self.kernel.value, expr, total);
            prefetch::next_panels(plan, value, &self.kernel.target, columns, width, plan.volume(depth))
        };
        block.append(only_if(plan, stretch.is_last, on_tile(&|_| self.kernel.target.clone(), &rest)));
        block
    }

    /// Adds the stretch's terms to the totals, which hold a value already if `is_stored`.
    fn in_registers(
        &self,
        panel: Expr,
        rows: &Rows,
        columns: &Columns,
        stretch: &Stretch,
        total: &dyn Fn(Expr, Expr) -> Access,
        is_stored: bool,
    ) -> Block {
        let (plan, reduce, registers) = (self.plan, self.contraction.reduce, self.blocking.registers);
        let (mut before, mut step, mut after) = (Block::default(), Block::default(), Block::default());
        let (lanes, site) = (registers.lanes, self.kernel.site());
        let lane = |vector: usize| plan.offset(plan.lane(lanes), (vector * lanes) as i64);
        let read =
            |step: &mut Block, operands: &[(Expr, Expr)], point: &[(Index, Expr)]| -> Map<Expr, Expr> {
                let mut held =
                    |value| plan.load(hold(plan, step, plan.substitute(value, point.iter().copied()), lanes));
                operands.iter().map(|&(operand, value)| (operand, held(value))).collect()
            };
        let vectors: Vec<_> = (0..registers.vectors)
            .map(|vector| {
                read(&mut step, &columns.operands, &[(columns.panel, panel), (columns.lane, lane(vector))])
            })
            .collect();
        for row in 0..registers.rows {
            // Rows past the end repeat the last one. Their totals are never used.
            let existing = plan.least(plan.size(row), plan.offset(plan.extent(rows.axis), -1));
            let broadcast = read(&mut step, &rows.operands, &[(rows.axis, existing)]);
            for (vector, loaded) in vectors.iter().enumerate() {
                let place = total(plan.size(row), lane(vector));
                // Starting afresh is more accurate, and does not wait for the old totals to arrive.
                let is_added = is_stored && reduce.regroups;
                let start = match (is_stored, is_added) {
                    (false, _) => reduce.init,
                    (true, false) => plan.load(place.clone()),
                    (true, true) => plan.identity(reduce.op, plan.element(reduce.body)),
                };
                let register = hold(plan, &mut before, start, lanes);
                let own = plan.load(register.clone());
                let mut operands = broadcast.iter().chain(loaded).map(|(&old, &new)| (old, new)).collect();
                let term =
                    plan.substitute(plan.replace(self.contraction.term, &mut operands), [stretch.outermost]);
                step.push(Kernel::store(register, plan.accumulate(&reduce, own, term), site));
                let result =
                    if is_added { plan.binary(reduce.op, plan.load(place.clone()), own) } else { own };
                after.push(Kernel::store(place, result, site));
            }
        }
        before.append(step.in_loops(&stretch.depth, Order::Serial, site));
        before.append(after);
        before
    }
}
