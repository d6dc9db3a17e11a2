//! Whether a group is worth forming, and how many rows make one of its tiles.

use super::{Group, SUMMED_ROWS};
use crate::loops::{Buffer, Index, Map};

/// A sum with fewer results than this is split for threads, if it is long.
const FEW_RESULTS: f64 = 16.0;
const LONG_WORK: f64 = 200_000.0;

impl Group<'_> {
    /// How many rows make a tile, if the group is worth forming.
    pub fn tile_rows(&self) -> Option<usize> {
        let (plan, machine, last) = (self.plan, self.plan.machine, &self.members[0]);
        let rows = plan.capacity(last.rows)?;
        let mut uses = Map::<Buffer, (f64, usize)>::default();
        let mut is_across = false;
        for member in &self.members {
            let mut own = Map::default();
            for access in member.accesses(plan) {
                own.extend(member.row_bytes(plan, access).map(|bytes| (access.buffer, bytes)));
                is_across |= plan.stride(access, member.rows) == Some(1)
                    && member.row_bytes(plan, access).is_some_and(|bytes| bytes > 8.0);
            }
            for (buffer, bytes) in own {
                let used = uses.entry(buffer).or_default();
                *used = (used.0.max(bytes), used.1 + 1);
            }
        }
        let shared: f64 = uses.values().filter(|used| used.1 > 1).map(|used| used.0).sum();
        if self.members.len() == 1 {
            return self.lone_sum_rows(rows);
        }
        let fitting = |cache: usize| ((cache as f64 / 2.0 / shared.max(1.0)) as usize).max(1);
        let halo = self.halo_rows();
        // Rows in a halo are computed twice, so such a tile is as high as the second-level cache allows.
        let with_halo = (2 * fitting(machine.l2_bytes)).clamp(4 * halo, 12 * halo);
        let mut size = fitting(machine.l1_bytes / 4).max(with_halo).max(if is_across { 64 } else { 1 });
        if self.members.iter().any(|member| member.sum.is_some()) {
            size = size.max(SUMMED_ROWS.min(fitting(machine.l2_bytes)));
        }
        if self.members.iter().any(|member| member.contraction(plan).is_some()) {
            let packed =
                self.members.iter().filter_map(|it| it.contraction(plan)).map(|it| it.packed_bytes(plan));
            let is_repacked = packed.fold(0.0, f64::max) > machine.l2_bytes as f64 / 2.0;
            // A multiple of every register tile's rows.
            size = if is_repacked { 192 } else { (fitting(machine.l2_bytes) / 24 * 24).clamp(24, 96) };
        } else if size >= 16 {
            size -= size % 16;
        } else if let Some(known) = plan.known_extent(last.rows) {
            size = (1..=size).rev().find(|size| known % size == 0).unwrap_or(1);
        }
        // Short pieces of long rows are slow to read, which only finding them in the cache again repays.
        let is_wasted = is_across && shared * size as f64 > machine.l2_bytes as f64 / 2.0;
        (shared * rows as f64 > machine.l1_bytes as f64 / 4.0 && rows >= 2 * size && !is_wasted)
            .then_some(size)
    }

    /// A sum on its own is regrouped if it runs down long rows, or has too few results for threads.
    fn lone_sum_rows(&self, rows: usize) -> Option<usize> {
        let (plan, member) = (self.plan, &self.members[0]);
        let (kernel, reduce) = (&member.kernel, member.sum?.1);
        let runs_down_rows = member.accesses(plan).any(|access| {
            let bytes = member.row_bytes(plan, access).unwrap_or(0.0);
            let is_long = |&axis: &Index| plan.stride(access, axis) == Some(1) && plan.trips(axis) >= 64;
            bytes * rows as f64 > plan.machine.l1_bytes as f64 * 4.0 && kernel.axes.iter().any(is_long)
        });
        if runs_down_rows && !plan.has_reduction(reduce.body) {
            return Some(SUMMED_ROWS);
        }
        let work = plan.kernel_work(kernel);
        let is_unshared = reduce.regroups
            && plan.volume(&kernel.axes) < FEW_RESULTS * plan.natural_lanes(&[reduce.body]) as f64;
        let size = rows.div_ceil(((work / LONG_WORK * 4.0) as usize).clamp(2, 256));
        (is_unshared && work > LONG_WORK).then(|| if size > 64 { size.next_multiple_of(64) } else { size })
    }
}
