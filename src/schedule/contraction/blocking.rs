//! The sizes of a contraction's tiles: in registers, in the caches, and for threads.

use super::{Contraction, MULTIPLY_ADDS_PER_CYCLE, VECTOR_COPY_CYCLES};
use crate::loops::{Access, Index, Kernel, Plan};
use crate::schedule::cache;

/// The number of threads is not known yet, so tasks are chosen to suit all of these.
const TEAMS: [usize; 3] = [2, 4, 16];
/// No more tasks are tried along the rows, or along the columns, than the caches need plus this.
const MOST_EXTRA_TASKS: usize = 16;
/// A product of fewer cycles than this stays on one thread.
const LEAST_SHARED_CYCLES: f64 = 50_000.0;

/// The wait for a piece of a row of the target, which nothing has asked for ahead.
const ROW_START_CYCLES: f64 = 60.0;
/// Copying one vector of an operand that is not in the cache.
const PACKING_CYCLES: usize = 12;
/// Threads never finish together, and less so when half of the tasks are empty. In rounds of tasks.
const IDLE_ROUNDS: f64 = 0.25;
const IDLE_ROUNDS_IF_UPPER: f64 = 1.0;

const MOST_TILE_ROWS: usize = 8;
/// The registers that a step needs beside the totals and the columns.
const STEP_REGISTERS: usize = 2;
/// A panel's share of the first-level cache, in eighths. Rows that must be packed are packed again for
/// each block, so blocks are then wide and shallow.
const PANEL_EIGHTHS: usize = 6;
const PANEL_EIGHTHS_IF_ROWS_PACKED: usize = 3;
/// If all the panels fit the second-level cache, so few stretches do not repay keeping totals.
const MOST_JOINED_STRETCHES: usize = 4;
/// The totals that a task keeps from one stretch to the next, in sizes of the second-level cache.
const KEPT_TOTALS_CACHES: usize = 4;

/// A task's size, in panels of columns and in tiles of rows.
#[derive(Clone, Copy)]
struct TaskSize {
    panels: usize,
    tiles: usize,
}

/// The shape of the tile that is kept in registers.
#[derive(Clone, Copy)]
pub struct Registers {
    pub rows: usize,
    pub vectors: usize,
    pub lanes: usize,
}

impl Registers {
    /// As many totals as fit beside one vector of each column and the two that a step needs.
    pub fn choose(plan: &Plan, contraction: &Contraction, rows: usize) -> Self {
        let (available, lanes) = (plan.machine.vector_registers, plan.natural_lanes(&[contraction.term]));
        let vectors = (available / MOST_TILE_ROWS).clamp(1, plan.trips(contraction.columns).div_ceil(lanes));
        let most = (available.saturating_sub(vectors + STEP_REGISTERS) / vectors).clamp(1, MOST_TILE_ROWS);
        Self { rows: rows.div_ceil(rows.div_ceil(most)), vectors, lanes }
    }

    /// The number of columns in a panel.
    pub fn width(self) -> usize {
        self.vectors * self.lanes
    }
}

pub struct Blocking {
    /// Each list is walked as one long axis.
    pub row_axes: Vec<Index>,
    pub column_axes: Vec<Index>,
    pub batch_axes: Vec<Index>,
    pub registers: Registers,
    /// How many values of the reduction's outermost index make a stretch.
    pub stretch: usize,
    /// A task's size, in panels of columns and in tiles of rows.
    pub panels: usize,
    pub tiles: usize,
}

impl Blocking {
    /// `is_shared_out` says that a loop around the kernel has the threads already.
    pub fn choose(plan: &Plan, kernel: &Kernel, contraction: &Contraction, is_shared_out: bool) -> Self {
        let row_axes = contraction.row_axes(plan, kernel);
        let registers = Registers::choose(plan, contraction, plan.volume(&row_axes) as usize);
        let column_axes = column_axes(plan, kernel, contraction, &row_axes, registers);
        let is_batch = |axis: &Index| !row_axes.contains(axis) && !column_axes.contains(axis);
        let mut blocking = Self {
            batch_axes: kernel.axes.iter().copied().filter(is_batch).collect(),
            stretch: plan.trips(contraction.reduce.index),
            panels: (plan.volume(&column_axes) as usize).div_ceil(registers.width()),
            tiles: (plan.volume(&row_axes) as usize).div_ceil(registers.rows),
            row_axes,
            column_axes,
            registers,
        };
        let most = blocking.fit_caches(plan, contraction);
        blocking.cut_into_tasks(plan, contraction, most, is_shared_out);
        blocking
    }

    fn reads_rows_in_place(&self, plan: &Plan, contraction: &Contraction) -> bool {
        let operands = contraction.operands(plan, &self.row_axes, &self.column_axes);
        operands.iter().all(|&operand| contraction.is_read_in_place(plan, operand))
    }

    /// Shortens the stretch until a panel suits the first-level cache. Gives a task's greatest size.
    fn fit_caches(&mut self, plan: &Plan, contraction: &Contraction) -> TaskSize {
        let (machine, width) = (plan.machine, self.registers.width());
        let panel_bytes = contraction.column_bytes(plan) * width as f64;
        let fitting = |panel_bytes: f64| cache::fitting(panel_bytes, machine.l2_bytes);
        let eighths = if self.reads_rows_in_place(plan, contraction) {
            PANEL_EIGHTHS
        } else {
            PANEL_EIGHTHS_IF_ROWS_PACKED
        };
        let stretches = (panel_bytes / (machine.l1_bytes * eighths / 8) as f64).ceil() as usize;
        if self.panels <= fitting(panel_bytes) && stretches <= MOST_JOINED_STRETCHES || stretches <= 1 {
            return TaskSize { panels: fitting(panel_bytes).max(1), tiles: self.tiles };
        }
        let whole = self.stretch;
        self.stretch = whole.div_ceil(stretches);
        let panels = fitting(panel_bytes * self.stretch as f64 / whole as f64).clamp(1, self.panels);
        let tile_bytes = panels * width * self.registers.rows * plan.element(contraction.term).bytes();
        TaskSize { panels, tiles: (KEPT_TOTALS_CACHES * machine.l2_bytes / tile_bytes).max(1) }
    }

    /// More tasks share out better, but each packs its own columns and reads its own rows.
    fn cut_into_tasks(
        &mut self,
        plan: &Plan,
        contraction: &Contraction,
        most: TaskSize,
        is_shared_out: bool,
    ) {
        let Registers { rows, vectors, lanes } = self.registers;
        let is_in_place = self.reads_rows_in_place(plan, contraction);
        let row_cycles = rows as f64 / lanes as f64
            * if is_in_place { VECTOR_COPY_CYCLES } else { PACKING_CYCLES as f64 }
            + rows as f64 * ROW_START_CYCLES / plan.volume(&contraction.depth);
        let cycles_per_term = |TaskSize { panels, tiles }| {
            let multiplying = (panels * rows * vectors) as f64 / MULTIPLY_ADDS_PER_CYCLE;
            tiles as f64 * (multiplying + row_cycles) + (PACKING_CYCLES * panels * vectors) as f64
        };
        let (whole, batches) =
            (TaskSize { panels: self.panels, tiles: self.tiles }, plan.volume(&self.batch_axes));
        let is_small =
            cycles_per_term(whole) * plan.volume(&contraction.depth) * batches < LEAST_SHARED_CYCLES;
        let teams = if is_shared_out || is_small { &[1][..] } else { &TEAMS };
        let time = |&size: &TaskSize| {
            let tasks =
                batches * whole.panels.div_ceil(size.panels) as f64 * whole.tiles.div_ceil(size.tiles) as f64;
            let idle = if contraction.is_upper { IDLE_ROUNDS_IF_UPPER } else { IDLE_ROUNDS };
            let rounds = |&team: &usize| (tasks / team as f64).ceil() + if team > 1 { idle } else { 0.0 };
            teams.iter().map(rounds).sum::<f64>() * cycles_per_term(size)
        };
        let sizes = |whole: usize, most: usize| {
            (whole.div_ceil(most)..=whole).take(MOST_EXTRA_TASKS).map(move |count| whole.div_ceil(count))
        };
        let options = sizes(whole.panels, most.panels)
            .flat_map(|panels| sizes(whole.tiles, most.tiles).map(move |tiles| TaskSize { panels, tiles }));
        TaskSize { panels: self.panels, tiles: self.tiles } =
            options.min_by(|a, b| time(a).total_cmp(&time(b))).unwrap_or(whole);
    }
}

/// Other axes count as columns only if no panel would straddle two of their values.
fn column_axes(
    plan: &Plan,
    kernel: &Kernel,
    contraction: &Contraction,
    row_axes: &[Index],
    registers: Registers,
) -> Vec<Index> {
    let own = contraction.columns;
    let mut axes = contraction.axes_like(plan, kernel, own, &contraction.operands(plan, row_axes, &[own]));
    // Only the packed operands are told which column they are in.
    let packed = contraction.packed_operands(plan).into_iter();
    let stand_in = |operand| plan.load(Access::scalar(plan.register(plan.element(operand), 1)));
    let rest =
        plan.replace(contraction.term, &mut packed.map(|operand| (operand, stand_in(operand))).collect());
    axes.retain(|&axis| !row_axes.contains(&axis) && !plan.depends_on(rest, axis));
    let is_even = plan.known_extent(own).is_some_and(|size| size % registers.width() == 0);
    if is_even && axes.last() == Some(&own) { axes } else { vec![own] }
}
