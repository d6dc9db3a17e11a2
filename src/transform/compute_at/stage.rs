//! A kernel as a stage of a group: which of its indices counts the rows, and what it touches in one.

use crate::loops::{Access, Expr, Index, Kernel, Plan, Reach, Reduce};
use crate::transform::{Legal, collapse, refuse_if};

pub struct Stage {
    /// In its block.
    pub position: usize,
    pub kernel: Kernel,
    /// One of the kernel's axes, or else the index of `sum`.
    pub rows: Index,
    pub sum: Option<Sum>,
    /// How far before and after a tile's rows it computes, if a later stage uses its target.
    pub(super) demand: Option<Reach>,
}

/// A reduction over the rows. The rest of its kernel runs after the group's loop.
#[derive(Clone, Copy)]
pub struct Sum {
    pub(super) expr: Expr,
    pub reduce: Reduce,
}

impl Stage {
    pub fn along(position: usize, kernel: &Kernel, rows: Index) -> Self {
        Self { position, kernel: kernel.clone(), rows, sum: None, demand: None }
    }

    /// A reduction of fewer than `least_rows` terms is collapsed with those inside it.
    pub fn summing(plan: &Plan, position: usize, kernel: &Kernel, least_rows: usize) -> Legal<Self> {
        let [(expr, mut reduce)] = plan.outer_reductions(kernel.value)[..] else {
            return Err("it does not have exactly one reduction");
        };
        if plan.trips(reduce.index) < least_rows {
            reduce = collapse::reduction(plan, reduce);
        }
        let is_ragged = kernel.axes.iter().any(|&axis| plan.depends_on(plan.extent(reduce.index), axis));
        refuse_if(is_ragged, "its sums differ in length")?;
        refuse_if(!plan.is_sized(reduce.index), "its length has no bound")?;
        refuse_if(!kernel.fits_target(plan), "its totals may not fit its target")?;
        Ok(Self { sum: Some(Sum { expr, reduce }), ..Self::along(position, kernel, reduce.index) })
    }

    /// Whether a later stage uses its target.
    pub fn is_producer(&self) -> bool {
        self.demand.is_some()
    }

    pub fn halo(&self) -> Reach {
        self.demand.unwrap_or(Reach::NONE)
    }

    /// What it evaluates for each tile.
    pub fn value(&self) -> Expr {
        self.sum.map_or(self.kernel.value, |sum| sum.reduce.body)
    }

    pub(super) fn value_mut(&mut self) -> &mut Expr {
        self.sum.as_mut().map_or(&mut self.kernel.value, |sum| &mut sum.reduce.body)
    }

    /// The accesses that it makes for each tile, its store first.
    pub fn accesses<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Access> {
        let store = self.sum.is_none().then_some(&self.kernel.target);
        store.into_iter().chain(plan.loaded(self.value()))
    }

    /// The indices besides the row that vary within it.
    pub fn inner_indices(&self, plan: &Plan) -> Vec<Index> {
        plan.kernel_indices(&self.kernel).into_iter().filter(|&index| index != self.rows).collect()
    }

    /// How far from its own row it makes an access, along the rows of `writer`'s target.
    pub(super) fn reach(&self, plan: &Plan, access: &Access, writer: &Self) -> Option<Reach> {
        let (subscript, row) = (access.subscripts[writer.dimension(plan)?], plan.at(self.rows));
        let inner = self.inner_indices(plan);
        let keeps_pace = !plan.depends_on(plan.sub(subscript, row), self.rows);
        plan.reach(subscript, row, &|index| inner.contains(&index)).filter(|_| keeps_pace)
    }

    /// The axis of its target that its rows run along.
    pub(super) fn dimension(&self, plan: &Plan) -> Option<usize> {
        self.kernel.target.subscripts.iter().position(|&subscript| subscript == plan.at(self.rows))
    }
}
