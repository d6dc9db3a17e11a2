//! Divides a contraction's work before it is tiled.
//!
//! A symmetric product computes its upper half and mirrors it. A deep one with a small result is
//! summed in parts, whose number the shape alone fixes.

use super::blocking::{Blocking, Registers};
use super::stream::Stream;
use super::tiler::Tiler;
use super::{Around, Contraction};
use crate::loops::{
    Access, Block, Function, Index, Kernel, Order, Orientation, Plan, Reduce, Statement, either, repeat,
};
use crate::model::Elementwise::{Eq, Ge};
use crate::schedule::threads::is_wide;
use crate::transform::split::{Strips, may_regroup};

const LEAST_PART_TERMS: f64 = 512.0;
const LEAST_PARTS: usize = 4;
const MOST_PARTS: usize = 16;

pub fn tile_contractions(plan: &Plan, function: &mut Function) {
    tile_in(plan, &mut function.body, None, false);
}

/// `index` is that of the enclosing loop. `is_parallel` says that threads will share it or an outer one.
fn tile_in(plan: &Plan, block: &mut Block, index: Option<Index>, is_parallel: bool) {
    for statement in &mut block.statements {
        let own = statement.binders().first().copied();
        let is_wide = matches!(statement, Statement::For(inner) if is_wide(plan, inner));
        for inner in statement.blocks_mut() {
            tile_in(plan, inner, own, own.is_some() && (is_parallel || is_wide));
        }
    }
    let around = index.map(|index| Around { index, written: plan.block_effects(block).writes, is_parallel });
    block.expand_kernels(plan, |kernel, block| by_rows(plan, kernel, around.as_ref(), block));
}

/// Appends the kernel. If it is a contraction, its number of rows decides how, at run time if need be.
fn by_rows(plan: &Plan, kernel: Kernel, around: Option<&Around>, block: &mut Block) {
    let tiles = |kernel: Kernel| {
        let mut block = Block::default();
        tile(plan, kernel, around, &mut block);
        block
    };
    if let Some(stream) = Stream::of(plan, &kernel) {
        return block.append(either(
            plan,
            stream.has_few_rows(),
            || stream.loops(),
            || tiles(kernel.clone()),
        ));
    }
    // A single row would use each packed element once.
    let is_open = |&axis: &Index| plan.follows_run_time_size(axis);
    let contraction =
        kernel.axes.iter().any(is_open).then(|| Contraction::find_in(plan, &kernel, around)).flatten();
    let rows = contraction
        .filter(|it| it.packed_bytes(plan) > plan.machine.l1_bytes as f64 && !it.is_symmetric(plan, &kernel))
        .and_then(|it| kernel.axes.iter().copied().find(|axis| [it.rows, it.columns].contains(axis)));
    match rows.filter(is_open) {
        Some(rows) => {
            let alone = || plan.substitute_kernel(&kernel, [(rows, plan.int(0))]).into();
            block.append(either(plan, plan.binary(Eq, plan.extent(rows), plan.int(1)), alone, || {
                tiles(kernel.clone())
            }));
        }
        None => tile(plan, kernel, around, block),
    }
}

/// Appends the kernel, tiled if it is a contraction.
fn tile(plan: &Plan, kernel: Kernel, around: Option<&Around>, block: &mut Block) {
    let Some(mut contraction) = Contraction::find_in(plan, &kernel, around) else {
        return block.push(kernel);
    };
    let is_shared_out = around.is_some_and(|around| around.is_parallel);
    if !contraction.is_symmetric(plan, &kernel) {
        return tile_in_parts(plan, kernel, contraction, is_shared_out, block);
    }
    plan.notes.add(kernel.site(), "the product is symmetric, so half of it is computed and mirrored");
    let (row, column, expr) = (contraction.rows, contraction.columns, contraction.expr);
    let half = block.declare_over(plan, plan.element(expr), &kernel.axes);
    contraction.is_upper = true;
    let upper = Kernel { target: half.clone(), value: expr, ..kernel.clone() };
    tile_in_parts(plan, upper, contraction, is_shared_out, block);
    let mirrored = plan.substitute(plan.load(half.clone()), [(row, plan.at(column)), (column, plan.at(row))]);
    let total = plan.select(plan.binary(Ge, plan.at(column), plan.at(row)), plan.load(half), mirrored);
    block.push(Kernel { value: plan.replace_one(kernel.value, expr, total), ..kernel });
}

/// A small result has too few tiles for threads, so they take parts of a deep reduction instead.
fn tile_in_parts(plan: &Plan, kernel: Kernel, whole: Contraction, is_shared_out: bool, block: &mut Block) {
    let (reduce, element) = (whole.reduce, plan.element(whole.term));
    let parts = ((plan.volume(&whole.depth) / LEAST_PART_TERMS) as usize).min(plan.trips(reduce.index));
    let is_small = plan.volume(&kernel.axes) * element.bytes() as f64 <= plan.machine.l2_bytes as f64;
    if parts < LEAST_PARTS
        || !is_small
        || is_shared_out
        || may_regroup(reduce).is_err()
        || !kernel.fits_target(plan)
    {
        return block.append(tiled(plan, &kernel, whole, is_shared_out));
    }
    let size = plan.trips(reduce.index).div_ceil(MOST_PARTS.min(1 << parts.ilog2()));
    let index = plan.axis_over(plan.pieces(plan.room(reduce.index), size));
    let count =
        plan.known_extent(index).map_or(format!("of {size} terms"), |count| format!("{count} in all"));
    plan.notes.add(kernel.site(), format!("the reduction is taken in parts, {count}"));
    let partial = block.declare_over(plan, element, &[&[index], &kernel.axes[..]].concat());
    let strips = Strips::of(plan, reduce.index, size);
    block.append(repeat(plan, plan.extent(index), Order::Independent, |number| {
        let value = strips.part(number).of_reduction(plan, reduce, plan.identity(reduce.op, element));
        let subscripts = [&[number], &partial.subscripts[1..]].concat();
        let own = Kernel { target: Access { subscripts, ..partial }, value, ..kernel.clone() };
        match Contraction::read(plan, value, Orientation { rows: whole.rows, columns: whole.columns }) {
            Some(part) => tiled(plan, &own, Contraction { is_upper: whole.is_upper, ..part }, true),
            None => Block::of(vec![own.into()]),
        }
    }));
    let total = plan.reduce(Reduce { index, body: plan.load(partial), ..reduce });
    block.push(Kernel { value: plan.replace_one(kernel.value, whole.expr, total), ..kernel });
}

fn tiled(plan: &Plan, kernel: &Kernel, contraction: Contraction, is_shared_out: bool) -> Block {
    let blocking = Blocking::choose(plan, kernel, &contraction, is_shared_out);
    let Registers { rows, lanes, .. } = blocking.registers;
    let (width, element) = (blocking.registers.width(), plan.element(contraction.term));
    for &site in &kernel.sites {
        let columns = blocking.panels * width;
        let remark =
            format!("a contraction: {rows} x {width} tiles in registers, {columns} columns at a time");
        plan.notes.add(site, remark);
        plan.notes.add(site, format!("vectorised: {lanes} x {element}"));
    }
    Tiler { plan, kernel, contraction, blocking }.tasks()
}
