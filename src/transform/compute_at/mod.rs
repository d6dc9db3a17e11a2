//! Computes kernels inside the loop over a later kernel's rows, and keeps only the rows that are needed.
//!
//! ```text
//! m[i] = max[j] x[i, j]                   for i
//! e[i, j] = exp(x[i, j] - m[i])    =>       m = max[j] x[i, j];  e[j] = exp(x[i, j] - m)
//! y[i, j] = e[i, j] / …                     y[i, j] = e[j] / …
//! ```
//!
//! A group grows backwards from its last kernel. A producer whose neighbouring rows are read too
//! computes those as well: its halo. The loop then runs in [`tiles`], or [`slide`]s down the rows.

mod slide;
mod stage;
mod tiles;

use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Buffer, BufferInfo, Expr, Kernel, Map, Plan, Reach, Statement, Uses};
use crate::model::machine::LINE_BYTES;
pub use stage::Stage;
use stage::Sum;

/// A scratch row of this many cache lines is padded to a whole number of them.
const LEAST_ALIGNED_LINES: usize = 4;

/// A block whose statements keep their positions while some of them move into groups.
pub struct Scope<'a> {
    plan: &'a Plan,
    statements: Vec<Option<Statement>>,
    pub uses: Uses,
}

/// Kernels that can share one loop over rows.
pub struct Group<'a> {
    plan: &'a Plan,
    scope: &'a Scope<'a>,
    /// Last first.
    stages: Vec<Stage>,
}

/// A group's loop, and what it takes the place of.
pub struct Fused {
    block: Block,
    positions: Vec<usize>,
    private: Vec<Buffer>,
}

/// A buffer that only the group's loop uses, and that so needs to hold only a few rows.
#[derive(Clone, Copy)]
struct Private {
    /// The axis that its rows run along.
    dimension: usize,
    halo: Reach,
}

impl<'a> Scope<'a> {
    /// Offers each statement, last first, as the end of a group, and puts the loop that `fuse` gives there.
    pub fn fuse_each(plan: &'a Plan, block: &mut Block, fuse: impl Fn(&Scope, usize) -> Option<Fused>) {
        let uses = Uses::of(plan, block);
        let mut scope = Self { plan, statements: block.statements.drain(..).map(Some).collect(), uses };
        let mut pieces = Vec::new();
        for position in (0..scope.statements.len()).rev() {
            pieces.push(match fuse(&scope, position) {
                Some(Fused { block: piece, positions, private }) => {
                    block.locals.retain(|local| !private.contains(local));
                    positions.into_iter().for_each(|it| scope.statements[it] = None);
                    piece
                }
                None => Block::of(scope.statements[position].take().into_iter().collect()),
            });
        }
        pieces.into_iter().rev().for_each(|piece| block.append(piece));
    }

    /// The kernel at a position, unless a group has taken it.
    pub fn kernel(&self, position: usize) -> Option<&Kernel> {
        self.statements[position].as_ref()?.as_kernel()
    }
}

impl<'a> Group<'a> {
    pub fn ending_with(scope: &'a Scope<'a>, last: Stage) -> Self {
        Self { plan: scope.plan, scope, stages: vec![last] }
    }

    /// Last first.
    pub fn stages(&self) -> &[Stage] {
        &self.stages
    }

    pub fn last(&self) -> &Stage {
        &self.stages[0]
    }

    /// All stages but the last.
    pub fn producers(&self) -> &[Stage] {
        &self.stages[1..]
    }

    /// The most rows that a stage computes beyond a tile's own.
    pub fn halo_rows(&self) -> usize {
        self.stages.iter().map(|stage| stage.halo().spread()).max().unwrap_or(0)
    }

    fn length(&self) -> Expr {
        self.plan.extent(self.last().rows)
    }

    /// Puts a stage in front of the others if that is right, and if it `pays` with the halo that it needs.
    pub fn admit(&mut self, mut stage: Stage, pays: impl FnOnce(&Self, &Stage) -> bool) -> Legal {
        let (plan, uses) = (self.plan, &self.scope.uses);
        let conflicts = |position: usize| uses.at(position).conflicts_with(uses.at(stage.position));
        let is_in_order = |stage: &Stage| stage.sum.is_some_and(|sum| !sum.reduce.regroups);
        refuse_if(is_in_order(self.last()) || is_in_order(&stage), "a sum must take its rows in order")?;
        let mut passed = (stage.position + 1..self.last().position).filter(|&it| {
            self.scope.statements[it].is_some() && self.stages.iter().all(|own| own.position != it)
        });
        refuse_if(passed.any(conflicts), "it must come before a statement in between")?;
        let is_needed_early = stage.sum.is_some() && self.stages.iter().any(|it| conflicts(it.position));
        refuse_if(is_needed_early, "its sum is stored only after the whole loop")?;
        stage.demand = self.demand_on(&stage)?;
        let is_aligned = stage.halo() == Reach::NONE && plan.extent(stage.rows) == self.length();
        if !is_aligned {
            self.may_recompute(&stage)?;
        }
        for later in self.stages.iter().filter(|later| later.sum.is_none()) {
            let mut shared =
                stage.accesses(plan).filter(|access| access.buffer == later.kernel.target.buffer);
            let is_overtaken =
                shared.any(|it| !is_aligned || stage.reach(plan, it, later) != Some(Reach::NONE));
            refuse_if(is_overtaken, "a later kernel would overwrite rows before it reads them")?;
        }
        refuse_if(!pays(self, &stage), "it gains nothing")?;
        self.stages.push(stage);
        Ok(())
    }

    /// The rows of a candidate's target that the stages use, around a tile's own.
    fn demand_on(&self, writer: &Stage) -> Legal<Option<Reach>> {
        let (plan, mut demand) = (self.plan, None::<Reach>);
        for stage in &self.stages {
            for access in stage.accesses(plan).filter(|access| access.buffer == writer.kernel.target.buffer) {
                let own =
                    stage.reach(plan, access, writer).ok_or("its rows are read at no fixed distance")?;
                let reach = stage.halo().plus(own);
                let is_aligned = reach == Reach::NONE && plan.extent(writer.rows) == self.length();
                refuse_if(!is_aligned && !plan.is_in_bounds(access), "the rows that are read may not exist")?;
                demand = Some(demand.map_or(reach, |others| others.hull(reach)));
            }
        }
        Ok(demand)
    }

    /// Whether a candidate may compute some of its rows twice, and others never.
    fn may_recompute(&self, stage: &Stage) -> Legal {
        let (plan, buffer) = (self.plan, stage.kernel.target.buffer);
        let (effects, halo) = (self.scope.uses.at(stage.position), stage.demand.ok_or("it has other rows")?);
        refuse_if(effects.may_fail, "its elements are checked")?;
        let is_own = !effects.reads.contains(&buffer)
            && self.is_inside(buffer, Some(stage.position))
            && self.stages.iter().all(|other| other.kernel.target.buffer != buffer);
        refuse_if(!is_own, "its target does not belong to it and the loop alone")?;
        // A window that is cut short at the edges has a halo that reaches past them.
        let exists = halo.low >= 0 && plan.is_at_most(self.length(), halo.high, plan.extent(stage.rows));
        refuse_if(!exists, "the rows that are read may not exist")
    }

    /// Whether a buffer is a local that nothing uses outside the loop.
    fn is_inside(&self, buffer: Buffer, candidate: Option<usize>) -> bool {
        let (plan, uses) = (self.plan, &self.scope.uses);
        let uses_after = |stage: &Stage| {
            stage.sum.is_some_and(|Sum { expr, reduce }| {
                stage.kernel.target.buffer == buffer
                    || plan.reads(plan.replace_one(stage.kernel.value, expr, reduce.init), buffer)
            })
        };
        let is_stage =
            |at| Some(at) == candidate || self.stages.iter().any(|it| it.position == at && !uses_after(it));
        uses.is_local(buffer) && uses.users(buffer).all(is_stage)
    }

    /// Gives each stage a value that means the same, but may ask for memory ahead.
    pub fn change_values(&mut self, change: impl Fn(&Self, &Stage) -> Expr) {
        let values: Vec<_> = self.stages.iter().map(|stage| change(self, stage)).collect();
        self.stages.iter_mut().zip(values).for_each(|(stage, value)| *stage.value_mut() = value);
    }

    /// Runs `build` with the buffers that are private to the loop.
    fn fuse(&self, build: impl FnOnce(&Map<Buffer, Private>) -> Block) -> Fused {
        let (uses, mut private) = (&self.scope.uses, Map::default());
        // The first writer decides, having been checked against every later use.
        for stage in self.producers().iter().filter(|stage| stage.sum.is_none()) {
            let buffer = stage.kernel.target.buffer;
            if let Some(dimension) = stage.dimension(self.plan)
                && !uses.at(stage.position).reads.contains(&buffer)
                && uses.users(buffer).next() == Some(stage.position)
                && self.is_inside(buffer, None)
            {
                private.insert(buffer, Private { dimension, halo: stage.halo() });
            }
        }
        self.plan.site.set(self.last().kernel.site());
        let positions = self.stages.iter().map(|stage| stage.position).collect();
        Fused { block: build(&private), positions, private: private.into_keys().collect() }
    }

    /// A block that declares a buffer of so many `rows` for each private one, and what sends a kernel to them.
    ///
    /// `place` is given a row, counted from the start of its halo, and the number of rows that are kept.
    fn fold_storage(
        &self,
        private: &Map<Buffer, Private>,
        rows: impl Fn(Reach) -> usize,
        place: impl Fn(Expr, usize) -> Expr,
    ) -> (Block, impl Fn(Kernel) -> Statement) {
        let mut block = Block::default();
        let declare = |(&whole, it): (&Buffer, &Private)| {
            (whole, block.declare(self.scratch(whole, it.dimension, rows(it.halo))))
        };
        let (plan, scratch): (_, Map<_, _>) = (self.plan, private.iter().map(declare).collect());
        let fold = move |kernel| {
            let mut statement = Statement::from(kernel);
            plan.redirect(&mut statement, &|access| {
                let (&buffer, Private { dimension, halo }) =
                    (scratch.get(&access.buffer)?, private[&access.buffer]);
                let mut subscripts = access.subscripts.clone();
                subscripts[dimension] = place(plan.offset(subscripts[dimension], -halo.low), rows(halo));
                subscripts.truncate(plan.buffer(buffer).shape.len());
                Some(Access { buffer, subscripts })
            });
            statement
        };
        (block, fold)
    }

    /// A buffer for so many rows of a private one.
    fn scratch(&self, whole: Buffer, dimension: usize, rows: usize) -> Buffer {
        let info = self.plan.buffer(whole);
        let (mut shape, line) = (info.shape.clone(), LINE_BYTES / info.element.bytes());
        shape[dimension] = self.plan.size(rows);
        // Rows then start on cache lines, so that vectors do not straddle them.
        if let [_, .., length] = &mut shape[dimension..]
            && self.plan.as_size(*length).is_none_or(|length| length >= LEAST_ALIGNED_LINES * line)
        {
            *length = self.plan.scale(self.plan.pieces(*length, line), line as i64);
        }
        // A subscript that is checked as the program runs may still differ between lanes.
        let mut accesses = self.stages.iter().flat_map(|stage| stage.accesses(self.plan));
        if shape.iter().all(|&size| size == self.plan.int(1))
            && accesses.all(|it| it.buffer != whole || self.plan.is_in_bounds(it))
        {
            shape.clear();
        }
        self.plan.add_buffer(BufferInfo {
            site: info.site,
            values: info.values,
            ..self.plan.describe(info.element, shape)
        })
    }
}
