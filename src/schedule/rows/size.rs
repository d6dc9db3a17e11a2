//! Whether a group is worth forming, and how many rows make its tiles, its chunks and its bands.

use super::repacking;
use crate::loops::{Access, Buffer, Index, Map, Plan};
use crate::schedule::cache::{self, stays_in};
use crate::schedule::reduction::PAIRWISE_TERMS;
use crate::transform::compute_at::{Group, Stage};
use std::ops::RangeInclusive;

/// A tile without a halo is cut for one of this many parts of the first-level cache.
const FIRST_LEVEL_PARTS: usize = 4;
/// Rows in a halo are computed twice, so such a tile fills the second-level cache, within these many halos.
const HALOS_PER_TILE: RangeInclusive<usize> = 4..=12;
/// Such a tile takes this many times what is sure to stay in the cache.
const HALO_TILE_FILLS: usize = 2;
const LEAST_TILES: usize = 2;
/// The widest element. Rows that lie side by side in memory and touch more than this are columns.
const MOST_SCALAR_BYTES: f64 = 8.0;
/// A tile of columns is at least this wide, to read whole cache lines.
const LEAST_TILE_COLUMNS: usize = 64;
/// A higher tile is a multiple of this, so that vectors across its rows are whole.
const VECTOR_ROWS: usize = 16;
/// A multiple of every register tile's rows.
const CONTRACTION_ROWS_UNIT: usize = 24;
const MOST_CONTRACTION_ROWS: usize = 96;
/// Enough rows to repay packing again an operand that the cache does not keep.
const REPACKED_CONTRACTION_ROWS: usize = 192;

/// A sum over rows adds this many to its totals in one pass.
pub const SUMMED_ROWS: usize = 8;
/// A sum on its own is tiled if its rows are this long, and together this many times the first-level cache.
const LEAST_SUMMED_ROW_LENGTH: usize = 64;
const LEAST_SUMMED_CACHES: f64 = 4.0;
/// Or it is split for threads, if it has fewer vectors of results than this and more work than this.
const FEW_RESULTS: f64 = 16.0;
const LONG_WORK: f64 = 200_000.0;
const PART_WORK: f64 = 50_000.0;
const PARTS: RangeInclusive<usize> = 2..=256;
/// A longer part is a multiple of this, so that its vectors are whole.
const PART_ROWS_UNIT: usize = 64;

/// Each chunk of rows has totals of its own, which must be small beside what it reads.
const LEAST_CHUNK_ROWS: usize = 128;
/// Enough for the threads to share. There are more if accuracy needs it.
const USUAL_CHUNKS: usize = 64;

/// Shorter rows do not repay sliding, which sets up a loop for each.
const LEAST_SLIDING_ROW_BYTES: f64 = 1024.0;
const USUAL_BANDS: usize = 16;
/// A band has at least this many rows for each that it shares with the next.
const LEAST_ROWS_PER_SHARED: usize = 8;

/// How a group uses one buffer.
#[derive(Default)]
struct Traffic {
    row_bytes: f64,
    stages: usize,
}

/// How many rows make a tile, if the group is worth forming.
pub fn tile_rows(plan: &Plan, group: &Group) -> Option<usize> {
    let (machine, stages, rows) = (plan.machine, group.stages(), plan.trips(group.last().rows));
    plan.is_sized(group.last().rows).then_some(())?;
    if let [only] = stages {
        return lone_sum_rows(plan, only, rows);
    }
    let (shared, halo) = (shared_row_bytes(plan, group), group.halo_rows());
    let has_columns = stages.iter().any(|stage| {
        stage.accesses(plan).any(|access| {
            plan.stride(access, stage.rows) == Some(1)
                && row_bytes(plan, stage, access) > Some(MOST_SCALAR_BYTES)
        })
    });
    let fitting = |bytes| cache::fitting(shared.max(1.0), bytes).max(1);
    let (first_level, second_level) = (machine.l1_bytes / FIRST_LEVEL_PARTS, fitting(machine.l2_bytes));
    let with_halo =
        (HALO_TILE_FILLS * second_level).clamp(HALOS_PER_TILE.start() * halo, HALOS_PER_TILE.end() * halo);
    let mut size = fitting(first_level).max(with_halo);
    if has_columns {
        size = size.max(LEAST_TILE_COLUMNS);
    }
    if stages.iter().any(|stage| stage.sum.is_some()) {
        size = size.max(SUMMED_ROWS.min(second_level));
    }
    let packed = stages.iter().filter_map(|it| repacking(plan, it)).map(|it| it.packed_bytes(plan));
    size = match (packed.reduce(f64::max), plan.known_extent(group.last().rows)) {
        (Some(packed), _) if !stays_in(packed, machine.l2_bytes) => REPACKED_CONTRACTION_ROWS,
        (Some(_), _) => (second_level - second_level % CONTRACTION_ROWS_UNIT)
            .clamp(CONTRACTION_ROWS_UNIT, MOST_CONTRACTION_ROWS),
        _ if size >= VECTOR_ROWS => size - size % VECTOR_ROWS,
        (_, Some(known)) => (1..=size).rev().find(|size| known % size == 0).unwrap_or(1),
        (_, None) => size,
    };
    // Short pieces of long rows are slow to read, which only finding them in the cache again repays.
    let is_wasted = has_columns && !stays_in(shared * size as f64, machine.l2_bytes);
    (shared * rows as f64 > first_level as f64 && rows >= LEAST_TILES * size && !is_wasted).then_some(size)
}

/// A sum on its own is regrouped if it runs down long rows, or has too few results for threads.
fn lone_sum_rows(plan: &Plan, stage: &Stage, rows: usize) -> Option<usize> {
    let (kernel, reduce) = (&stage.kernel, stage.sum?.reduce);
    let runs_down_rows = stage.accesses(plan).any(|access| {
        let bytes = row_bytes(plan, stage, access).unwrap_or(0.0) * rows as f64;
        let is_long = |&axis: &Index| {
            plan.stride(access, axis) == Some(1) && plan.trips(axis) >= LEAST_SUMMED_ROW_LENGTH
        };
        bytes > LEAST_SUMMED_CACHES * plan.machine.l1_bytes as f64 && kernel.axes.iter().any(is_long)
    });
    if runs_down_rows && !plan.has_reduction(reduce.body) {
        return Some(SUMMED_ROWS);
    }
    let work = plan.kernel_work(kernel);
    let is_unshared = reduce.regroups
        && plan.volume(&kernel.axes) < FEW_RESULTS * plan.natural_lanes(&[reduce.body]) as f64;
    let size = rows.div_ceil(((work / PART_WORK) as usize).clamp(*PARTS.start(), *PARTS.end()));
    let size = if size > PART_ROWS_UNIT { size.next_multiple_of(PART_ROWS_UNIT) } else { size };
    (is_unshared && work > LONG_WORK).then_some(size)
}

/// The shape alone fixes the chunks, so no sum depends on the number of threads.
pub fn tiles_per_chunk(plan: &Plan, group: &Group, tile_rows: usize) -> usize {
    let tiles = plan.trips(group.last().rows).div_ceil(tile_rows);
    LEAST_CHUNK_ROWS.div_ceil(tile_rows).max(tiles.div_ceil(USUAL_CHUNKS)).min(PAIRWISE_TERMS)
}

/// How many rows make a band, if sliding suits the group better than tiles.
pub fn band_rows(plan: &Plan, group: &Group) -> Option<usize> {
    let has_long_rows = |stage: &Stage| {
        let target = &stage.kernel.target;
        stage.sum.is_none()
            && repacking(plan, stage).is_none()
            && plan.typical_stride(target, stage.rows) > Some(1)
            && row_bytes(plan, stage, target) >= Some(LEAST_SLIDING_ROW_BYTES)
    };
    let (halo, usual) = (group.halo_rows(), plan.trips(group.last().rows).div_ceil(USUAL_BANDS));
    (halo > 0 && group.stages().iter().all(has_long_rows)).then(|| usual.max(LEAST_ROWS_PER_SHARED * halo))
}

/// The bytes in one row of each buffer that several stages use.
fn shared_row_bytes(plan: &Plan, group: &Group) -> f64 {
    let mut traffic = Map::<Buffer, Traffic>::default();
    for stage in group.stages() {
        let own: Map<_, _> =
            stage.accesses(plan).filter_map(|it| Some((it.buffer, row_bytes(plan, stage, it)?))).collect();
        for (buffer, bytes) in own {
            let used = traffic.entry(buffer).or_default();
            *used = Traffic { row_bytes: used.row_bytes.max(bytes), stages: used.stages + 1 };
        }
    }
    traffic.values().filter(|used| used.stages > 1).map(|used| used.row_bytes).sum()
}

/// The bytes that an access touches for one row, if it moves with the rows.
fn row_bytes(plan: &Plan, stage: &Stage, access: &Access) -> Option<f64> {
    let load = Some(plan.load(access.clone())).filter(|&load| plan.depends_on(load, stage.rows))?;
    let inner = stage.inner_indices(plan);
    let moving: Vec<_> = plan.free_indices(load).iter().copied().filter(|it| inner.contains(it)).collect();
    let most = plan.count(access.buffer) as f64 / plan.trips(stage.rows).max(1) as f64;
    Some(plan.volume(&moving).min(most.max(1.0)) * plan.element(load).bytes() as f64)
}
