//! Transposes in registers, where a kernel reads along one axis and stores along another.
//!
//! ```text
//!                                     for each tile
//! r[i, j] = a[j, i] + b[i, j]    =>     t[i, j] = a[j, i], a square of vectors at a time
//!                                       r[i, j] = t[i, j] + b[i, j]
//! ```
//!
//! Both passes over a tile follow rows in memory. A result that the cache holds needs no `t`.

use super::prefetch;
use crate::loops::{
    Access, Block, Expr, Function, Index, Kernel, Map, Node, Op, Order, Plan, either, hold, padded,
};
use crate::model::Elementwise::Ge;
use crate::transform::reorder::{into_loops, with_innermost};
use crate::transform::split::Strips;

/// The work before a transposition is written out for each of a square's vectors.
const MOST_COST: f64 = 12.0;
const MOST_LANES: usize = 8;
/// Up to this stride, a plain vector load and a shuffle do as well.
const NEAR: u64 = 4;
/// Fewer elements than this are not worth the code.
const LEAST_POINTS: f64 = 256.0;
/// So many tiles fill the second-level cache.
const TILES_PER_CACHE: usize = 4;

struct Crossing<'a> {
    plan: &'a Plan,
    /// The axis along which the target lies, and the one along which the operands do.
    stored: Index,
    loaded: Index,
}

pub fn transpose(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        block.append(transposed(plan, &kernel).unwrap_or_else(|| kernel.into()));
    });
}

fn transposed(plan: &Plan, kernel: &Kernel) -> Option<Block> {
    let axis_of =
        |access: &Access| kernel.axes.iter().copied().find(|&it| plan.stride(access, it) == Some(1));
    let stored = axis_of(&kernel.target).filter(|_| plan.volume(&kernel.axes) >= LEAST_POINTS)?;
    let is_far =
        |access: &&Access| plan.typical_stride(access, stored).is_some_and(|it| it.unsigned_abs() > NEAR);
    let loaded = plan.loaded(kernel.value).filter(is_far).find_map(axis_of)?;
    let crossing = Crossing { plan, stored, loaded };
    let parts = crossing.parts(kernel.value);
    if parts.is_empty() {
        return None;
    }
    let lanes = plan.natural_lanes(&parts).min(MOST_LANES);
    let has_squares = plan.binary(Ge, plan.least(plan.extent(stored), plan.extent(loaded)), plan.size(lanes));
    let is_cached = plan.bytes(kernel.target.buffer) <= plan.machine.l2_bytes;
    let is_direct = is_cached && parts == [kernel.value] && !plan.reads(kernel.value, kernel.target.buffer);
    let fits_tiles = [stored, loaded].iter().all(|&axis| plan.whole_trips(axis) >= Some(lanes));
    if lanes == 1 || plan.as_int(has_squares) == Some(0) || !is_direct && !fits_tiles {
        return None;
    }
    let element = plan.element(parts[0]);
    plan.notes.add(kernel.site(), format!("vectorised: {lanes} x {lanes} {element} transposed in registers"));
    Some(with_innermost(kernel, &[loaded, stored], |inner| {
        let in_squares = || {
            if is_direct { crossing.squares(&inner, lanes) } else { crossing.tiles(&inner, &parts, lanes) }
        };
        either(plan, has_squares, in_squares, || into_loops(&inner))
    }))
}

impl Crossing<'_> {
    /// The largest parts of a value that are light, and read all their operands along `loaded`.
    fn parts(&self, value: Expr) -> Vec<Expr> {
        let (plan, mut parts) = (self.plan, Vec::new());
        plan.walk(&[value], |expr, node| {
            let loads: Vec<_> = plan.loaded(expr).collect();
            let strides =
                |access| plan.typical_stride(access, self.stored).zip(plan.stride(access, self.loaded));
            let crosses = |access| matches!(strides(access), Some((far, 1)) if far.unsigned_abs() > NEAR);
            if !loads.iter().any(|&access| crosses(access)) {
                return vec![];
            }
            let is_part = loads.iter().all(|&access| matches!(strides(access), Some((_, 0 | 1))))
                && !plan.may_fail(expr)
                && !plan.has_reduction(expr)
                && plan.cost(expr) <= MOST_COST;
            match node {
                _ if is_part => parts.push(expr),
                Node::Reduce(reduce) => return vec![reduce.init],
                _ => return node.unconditional_children(),
            }
            vec![]
        });
        parts
    }

    fn tiles(&self, kernel: &Kernel, parts: &[Expr], lanes: usize) -> Block {
        let plan = self.plan;
        let bytes: usize = parts.iter().map(|&part| plan.element(part).bytes()).sum();
        let side = (plan.machine.l2_bytes / TILES_PER_CACHE / bytes).isqrt();
        let size_of = |axis, side: usize| {
            let length = plan.trips(axis);
            length.div_ceil(length.div_ceil(side)).next_multiple_of(lanes).min(length)
        };
        let rows = size_of(self.loaded, side);
        let columns = size_of(self.stored, side * side / rows);
        plan.notes.add(kernel.site(), format!("tiled {rows} x {columns}, as it reads across rows"));
        let (down, across) = (Strips::of(plan, self.loaded, rows), Strips::of(plan, self.stored, columns));
        down.each(Order::Independent, |row| {
            across.each(Order::Independent, |column| {
                let (mut block, mut staged) = (Block::default(), Map::default());
                // A run-time length may be shorter than a tile.
                let within =
                    |axis, size| plan.bounded_axis(plan.least(plan.size(size), plan.extent(axis)), size);
                let own = Crossing {
                    plan,
                    stored: within(self.stored, columns),
                    loaded: within(self.loaded, rows),
                };
                let starts = [down.first_if_whole(row), across.first_if_whole(column)]
                    .map(|start| plan.most(start, plan.int(0)));
                let (outer, inner) = ([self.loaded, self.stored], [own.loaded, own.stored]);
                for &part in parts {
                    let shape = vec![plan.size(rows), padded(plan, plan.size(columns), plan.element(part))];
                    let buffer = block.declare(plan.temporary(plan.element(part), shape));
                    let point = [0, 1].map(|it| (outer[it], plan.add(starts[it], plan.at(inner[it]))));
                    let target = Access { buffer, subscripts: plan.points(&inner) };
                    let value = plan.substitute(part, point);
                    block.append(
                        own.squares(&Kernel { axes: inner.to_vec(), target, value, ..kernel.clone() }, lanes),
                    );
                    let subscripts = [0, 1].map(|it| plan.sub(plan.at(outer[it]), starts[it])).to_vec();
                    staged.insert(part, plan.load(Access { buffer, subscripts }));
                }
                let rest = Kernel { value: plan.replace(kernel.value, &mut staged), ..kernel.clone() };
                let rest = down.part(row).of_kernel(plan, &rest, self.loaded);
                block.push(across.part(column).of_kernel(plan, &rest, self.stored));
                block
            })
        })
    }

    /// Loads `lanes` vectors, exchanges ever longer runs between pairs of them, and stores them.
    fn squares(&self, kernel: &Kernel, lanes: usize) -> Block {
        let plan = self.plan;
        // The last square overlaps its neighbour, so they stay on one thread.
        let over = |axis, body: &dyn Fn(Expr) -> Block| {
            let strips = Strips::of(plan, axis, lanes);
            strips.each(Order::Serial, |number| body(strips.first_if_whole(number)))
        };
        over(self.stored, &|column| {
            over(self.loaded, &|row| {
                let mut block = Block::default();
                let at = |row, column| [(self.loaded, row), (self.stored, column)];
                let value = prefetch::next_square(plan, kernel.value, self.stored, lanes);
                let load = |step| at(plan.add(row, plan.lane(lanes)), plan.offset(column, step as i64));
                let mut vectors: Vec<_> = (0..lanes).map(|step| plan.substitute(value, load(step))).collect();
                for run in (0..lanes.ilog2()).map(|stage| 1 << stage) {
                    let held: Vec<_> =
                        vectors.iter().map(|&it| plan.load(hold(plan, &mut block, it, lanes))).collect();
                    let exchanged = |own: usize| {
                        let op = Op::Butterfly { run, is_second: own & run != 0 };
                        plan.apply(op, &[held[own & !run], held[own | run]])
                    };
                    vectors = (0..lanes).map(exchanged).collect();
                }
                for (step, value) in vectors.into_iter().enumerate() {
                    let point = at(plan.offset(row, step as i64), plan.add(column, plan.lane(lanes)));
                    block.push(plan.substitute_kernel(&Kernel { value, ..kernel.clone() }, point));
                }
                block
            })
        })
    }
}
