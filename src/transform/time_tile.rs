//! Split tiling: takes a band of rows through several steps of a time loop before it starts the next.
//!
//! Each step needs its neighbours' rows from the step before, so a band narrows as it goes. The
//! widening gaps between the bands are filled afterwards. No row is computed twice, and the bands
//! of one phase are independent.
//!
//! ```text
//! step 3     1111      2222222      1111
//! step 2    111111      22222      111111          1: first phase
//! step 1   11111111      222      11111111         2: second phase
//! ```

use super::split::{Part, Strips, with_remainder};
use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Buffer, Expr, Index, Kernel, Loop, Order, Plan, Set, Statement, repeat};
use std::ops::Range;

const PHASES: i64 = 2;
/// The most steps after which swapped buffers may be back in their places.
const MOST_PERIOD: usize = 4;

/// A loop whose kernels read only the rows near their own, of the buffers that it changes.
pub struct Stencil<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    stages: Vec<Stage<'a>>,
    layers: usize,
    /// How many rows away the farthest read is.
    pub radius: usize,
    /// About how many rows there are, and the one after the last that is stored.
    pub rows: usize,
    end: Expr,
    /// How many steps bring every swapped buffer back to its place.
    period: usize,
}

/// A kernel that stores a fixed range of rows.
struct Stage<'a> {
    kernel: &'a Kernel,
    /// `None` if it stores one row.
    axis: Option<Index>,
    rows: Range<Expr>,
    uses: Vec<RowUse>,
    /// Kernels of one layer need none of each other's neighbouring rows.
    layer: usize,
}

/// An access to a buffer that the loop changes.
struct RowUse {
    buffer: Buffer,
    is_store: bool,
    /// In rows, from the one that the kernel stores.
    distance: usize,
}

impl RowUse {
    /// Whether the two depend on each other across rows.
    fn crosses(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && (self.is_store || other.is_store)
            && self.distance.max(other.distance) > 0
    }
}

impl<'a> Stage<'a> {
    fn of(plan: &Plan, kernel: &'a Kernel, written: &Set<Buffer>) -> Legal<Self> {
        const NOT_ROWS: &str = "a kernel does not store a fixed range of rows";
        let row = *kernel.target.subscripts.first().ok_or(NOT_ROWS)?;
        let is_along = |&axis: &Index| {
            plan.as_int(plan.sub(row, plan.at(axis))).is_some() && plan.whole_trips(axis).is_some()
        };
        let axis = kernel.axes.iter().copied().find(is_along);
        let (first, count) =
            axis.map_or((row, plan.int(1)), |axis| (plan.sub(row, plan.at(axis)), plan.length(axis)));
        refuse_if(!plan.is_made_of_sizes(first) || !plan.is_made_of_sizes(count), NOT_ROWS)?;
        let bound = plan.kernel_indices(kernel);
        let read = |access: &Access| {
            let reach = plan.reach(*access.subscripts.first()?, row, &|index| bound.contains(&index))?;
            Some(RowUse { buffer: access.buffer, is_store: false, distance: reach.farthest() as usize })
        };
        let loads = plan.loaded(kernel.value);
        let reads: Option<Vec<_>> =
            loads.filter(|access| written.contains(&access.buffer)).map(read).collect();
        let mut uses = reads.ok_or("a kernel reads rows at no fixed distance")?;
        let store = RowUse { buffer: kernel.target.buffer, is_store: true, distance: 0 };
        refuse_if(uses.iter().any(|it| it.crosses(&store)), "a kernel reads its own neighbouring rows")?;
        uses.push(store);
        Ok(Self { kernel, axis, rows: first..plan.add(first, count), uses, layer: 0 })
    }

    fn crosses(&self, other: &Self) -> bool {
        self.uses.iter().any(|own| other.uses.iter().any(|it| own.crosses(it)))
    }

    /// Its work on those of the wanted rows that it stores.
    fn restricted(&self, plan: &Plan, wanted: Range<Expr>) -> Statement {
        let Range { start: first, end } = self.rows;
        let start = plan.most(wanted.start, first);
        let length = plan.sub(plan.least(wanted.end, end), start);
        let part = Part::bounded(
            plan,
            plan.sub(start, first),
            length,
            plan.interval(plan.sub(end, first)).high as usize,
        );
        match self.axis {
            Some(axis) => part.of_kernel(plan, self.kernel, axis).into(),
            None => {
                let (body, site) = (self.kernel.clone().into(), self.kernel.site());
                Loop { index: part.index, body, order: Order::Serial, site }.into()
            }
        }
    }
}

impl<'a> Stencil<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Legal<Self> {
        let statements = &whole.body.statements;
        let is_plain = statements.iter().all(|it| matches!(it, Statement::Kernel(_) | Statement::Swap(..)));
        refuse_if(!is_plain, "it holds more than kernels and swaps")?;
        let effects = plan.block_effects(&whole.body);
        refuse_if(effects.may_fail, "its elements are checked")?;
        let (mut stages, mut layer, mut follows_swap) = (Vec::<Stage>::new(), 0, false);
        for statement in statements {
            if let Some(kernel) = statement.as_kernel() {
                let next = Stage::of(plan, kernel, &effects.writes)?;
                layer += usize::from(
                    follows_swap || stages.iter().any(|it| it.layer == layer && it.crosses(&next)),
                );
                stages.push(Stage { layer, ..next });
            }
            follows_swap = matches!(statement, Statement::Swap(..));
        }
        let radius = stages.iter().flat_map(|stage| &stage.uses).map(|it| it.distance).max();
        let end = stages.iter().map(|it| it.rows.end).reduce(|a, b| plan.most(a, b));
        let (radius, end) = radius.zip(end).ok_or("it stores nothing")?;
        let rows = plan.trips(plan.axis_over(end));
        let period = period(&whole.body, &effects.writes).ok_or("its swaps take too long to come round")?;
        Ok(Self { plan, whole, stages, layers: layer + 1, radius, rows: rows.max(1), end, period })
    }

    /// Whether a band of this height lasts for so many steps, and leaves each buffer in its place.
    pub fn may_take(&self, height: usize, steps: usize) -> Legal {
        let needed = self.radius.saturating_mul(2 * self.layers).max(1).saturating_mul(steps);
        refuse_if(height < needed.saturating_add(self.radius), "a band would narrow to nothing")?;
        refuse_if(!steps.is_multiple_of(self.period), "a band would leave its buffers swapped")
    }

    pub fn in_bands(&self, height: usize, steps: usize) -> Legal<Block> {
        self.may_take(height, steps)?;
        let plan = self.plan;
        // Bands meet in the body's temporaries too, so all bands share them.
        let whole = Loop { body: Block::of(self.whole.body.statements.clone()), ..*self.whole };
        let (rounds, rest) = with_remainder(plan, &whole, steps)?;
        // There is a gap at each end, and so one more than there are bands.
        let bands = Strips::new(plan, plan.offset(self.end, height as i64), height);
        let mut block = rounds.each(Order::Serial, |first_step| {
            repeat(plan, plan.int(PHASES), Order::Serial, |phase| {
                bands.each(Order::Independent, |number| {
                    repeat(plan, plan.size(steps), Order::Serial, |step| {
                        let body = self.restricted(|layer| {
                            let layers_done = plan.advance(plan.size(layer), step, self.layers as i64);
                            let margin = plan.scale(layers_done, self.radius as i64);
                            band_rows(plan, phase, bands.first(number), height, margin)
                        });
                        plan.substitute_block(&body, [(whole.index, plan.add(first_step, step))])
                    })
                })
            })
        });
        block.locals.extend(&self.whole.body.locals);
        block.statements.extend(rest.map(Statement::from));
        Ok(block)
    }

    /// The body with each kernel cut down to the rows given for its layer.
    fn restricted(&self, rows: impl Fn(usize) -> Range<Expr>) -> Block {
        let mut stages = self.stages.iter();
        let cut = |statement: &Statement| match statement.as_kernel().and_then(|_| stages.next()) {
            Some(stage) => stage.restricted(self.plan, rows(stage.layer)),
            None => statement.clone(),
        };
        Block::of(self.whole.body.statements.iter().map(cut).collect())
    }
}

fn period(body: &Block, buffers: &Set<Buffer>) -> Option<usize> {
    let follow = |buffer: Buffer| {
        body.statements.iter().fold(buffer, |it, statement| match *statement {
            Statement::Swap(a, b) if it == a => b,
            Statement::Swap(a, b) if it == b => a,
            _ => it,
        })
    };
    (1..=MOST_PERIOD)
        .find(|&steps| buffers.iter().all(|&buffer| (0..steps).fold(buffer, |it, _| follow(it)) == buffer))
}

/// The band that starts at `edge` less its margins, or in the second phase the gap around `edge`.
///
/// The phase chooses by moving one side of a `maximum` or a `minimum` out of the way, which is affine.
fn band_rows(plan: &Plan, phase: Expr, edge: Expr, height: usize, margin: Expr) -> Range<Expr> {
    let (before, after) = (plan.sub(edge, margin), plan.add(edge, margin));
    let (height, widest_gap) = (height as i64, 2 * plan.interval(margin).high);
    let band_end = plan.combination([(before, 1), (phase, widest_gap)], height);
    let gap_end = plan.combination([(after, 1), (phase, -height)], height);
    plan.most(before, plan.advance(after, phase, -widest_gap))..plan.least(band_end, gap_end)
}
