//! A kernel as a member of a group: which of its indices counts the rows, and what it touches in one.

use super::SUMMED_ROWS;
use crate::loops::{Access, Expr, Index, Kernel, Plan, Reduce};
use crate::schedule::contraction::Contraction;
use crate::schedule::reduction::collapse;

pub struct Member {
    pub position: usize,
    pub kernel: Kernel,
    /// One of the kernel's axes, or else the index of `sum`.
    pub rows: Index,
    pub sum: Option<(Expr, Reduce)>,
    /// How far before and after a tile's rows it computes.
    pub halo: (i64, i64),
}

impl Member {
    pub fn new(position: usize, kernel: &Kernel, rows: Index) -> Self {
        Self { position, kernel: kernel.clone(), rows, sum: None, halo: (0, 0) }
    }

    pub fn summing(plan: &Plan, position: usize, kernel: &Kernel) -> Option<Self> {
        let [(expr, mut reduce)] = plan.outer_reductions(kernel.value)[..] else { return None };
        if plan.trips(reduce.index) < 2 * SUMMED_ROWS {
            reduce = collapse(plan, reduce);
        }
        let is_rectangular =
            kernel.axes.iter().all(|&axis| !plan.depends_on(plan.extent(reduce.index), axis));
        let is_long = plan.capacity(reduce.index).is_some_and(|most| most >= 2 * SUMMED_ROWS);
        (is_rectangular && is_long && kernel.fits_target(plan) && Contraction::find(plan, kernel).is_none())
            .then(|| Self { sum: Some((expr, reduce)), ..Self::new(position, kernel, reduce.index) })
    }

    /// What it evaluates for each tile.
    pub fn value(&self) -> Expr {
        self.sum.map_or(self.kernel.value, |sum| sum.1.body)
    }

    /// The accesses that it makes for each tile, its store first.
    pub fn accesses<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Access> {
        let store = self.sum.is_none().then_some(&self.kernel.target);
        store.into_iter().chain(plan.loads(self.value()).into_iter().map(|load| load.1))
    }

    /// The contraction that would pack the same operand again for each tile.
    pub fn contraction(&self, plan: &Plan) -> Option<Contraction> {
        let found = Contraction::find(plan, &self.kernel)?;
        let is_batch = |load: &(Expr, &Access)| plan.depends_on(load.0, self.rows);
        let reductions = plan.outer_reductions(self.kernel.value);
        (!reductions.iter().all(|it| plan.loads(it.1.body).iter().all(is_batch))).then_some(found)
    }

    pub fn may_join(&self, plan: &Plan, with_contractions: bool) -> bool {
        self.contraction(plan).is_none_or(|found| {
            // A large operand is better packed once, unless the result is larger still.
            let result = plan.volume(&self.kernel.axes) * plan.element(self.kernel.value).bytes() as f64;
            let packed = found.packed_bytes(plan);
            with_contractions && (2.0 * packed <= plan.machine.l2_bytes as f64 || 16.0 * packed <= result)
        })
    }

    /// The least and greatest distance from its own row at which it makes an access.
    pub fn reach(&self, plan: &Plan, access: &Access, dimension: usize) -> Option<(i64, i64)> {
        let distance = plan.sub(access.subscripts[dimension], plan.at(self.rows));
        let (low, high) = plan.span(distance, &|index| self.binds(plan, index))?;
        plan.as_int(low).zip(plan.as_int(high)).filter(|_| !plan.depends_on(distance, self.rows))
    }

    fn binds(&self, plan: &Plan, index: Index) -> bool {
        plan.bound_indices(&self.kernel.clone().into()).contains(&index) || self.rows == index
    }

    /// The axis of its target that its rows run along.
    pub fn dimension(&self, plan: &Plan) -> Option<usize> {
        self.kernel.target.subscripts.iter().position(|&subscript| subscript == plan.at(self.rows))
    }

    /// The bytes that an access touches for one row, if it moves with the rows.
    pub fn row_bytes(&self, plan: &Plan, access: &Access) -> Option<f64> {
        let load = plan.load(access.clone());
        let others =
            plan.free_indices(load).iter().copied().filter(|&it| it != self.rows && self.binds(plan, it));
        let most = plan.buffer(access.buffer).count() as f64 / plan.trips(self.rows).max(1) as f64;
        let elements = plan.volume(&others.collect::<Vec<_>>()).min(most.max(1.0));
        plan.depends_on(load, self.rows).then(|| elements * plan.element(load).bytes() as f64)
    }
}
