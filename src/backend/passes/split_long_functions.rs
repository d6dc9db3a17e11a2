//! Moves the nests of a very long or deep function, and the pieces of a very long block, into functions of their own. LLVM's time grows
//! faster than a function's length or depth, and nests that are alike can then be compiled once.
//!
//! ```text
//! for i { b[i] = -a[i] }          nest.1(a, b)
//! for i { c[i] = -b[i] }    =>    nest.2(b, c)
//! ...                             ...
//! ```

use super::build::{functions, is_loop};
use super::capture::outline_nest;
use super::runtime::Runtime;
use crate::ir::{Block, Builder, Error, Module, Op, Value};
use rustc_hash::FxHashSet;

/// A function with no more loops than this is left whole.
const FUNCTION_LOOPS: usize = 64;
/// A nest with more loops than this stays where it is, and the nests inside it move instead.
const NEST_LOOPS: usize = 48;
/// Loops and branches nest no deeper than this in one function.
const MOST_DEPTH: usize = 24;
/// Straight code with more stores than the first is cut into pieces with as many as the second.
const MOST_STORES: usize = 192;
const PIECE_STORES: usize = 32;

pub fn split_long_functions(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for function in functions(module) {
        for piece in function.walk().into_iter().flat_map(Op::bodies).flat_map(long_pieces) {
            outline_nest(module, &mut runtime, function, enclose(module, &piece));
        }
        children(function).for_each(|op| _ = limit_depth(module, &mut runtime, function, op));
    }
    for function in functions(module).into_iter().filter(|&function| count_loops(function) > FUNCTION_LOOPS) {
        let mut pending: Vec<_> = children(function).collect();
        while let Some(op) = pending.pop() {
            if is_loop(op) && !gives_memref(op) && count_loops(op) <= NEST_LOOPS {
                outline_nest(module, &mut runtime, function, op);
            } else {
                pending.extend(children(op));
            }
        }
    }
    Ok(())
}

fn long_pieces(block: Block<'_>) -> Vec<Vec<Op<'_>>> {
    let is_store = |op: &Op| matches!(op.name(), "memref.store" | "vector.store");
    let is_straight = |op: &Op| {
        let is_plain =
            ["arith.", "math.", "vector.", "memref.load"].iter().any(|it| op.name().starts_with(it));
        is_store(op) || is_plain && op.region_count() == 0 && !gives_memref(*op)
    };
    let (mut ops, mut stores) = (block.ops(), 0);
    // These stay, and each piece gets copies.
    ops.retain(|op| op.name() != "arith.constant");
    let mut ends_piece = |op: &Op| {
        stores += usize::from(is_store(op));
        is_store(op) && stores % PIECE_STORES == 0
    };
    let long = ops
        .split(|op| !is_straight(op))
        .filter(|run| run.iter().filter(|op| is_store(op)).count() > MOST_STORES);
    long.flat_map(|run| Vec::from_iter(run.split_inclusive(&mut ends_piece).map(<[_]>::to_vec))).collect()
}

/// Makes one op of several that follow each other. Its results are the values that later ops use.
fn enclose<'m>(module: &'m Module, ops: &[Op<'m>]) -> Op<'m> {
    let at = Builder::before(module, ops[ops.len() - 1].next().expect("a terminator follows"))
        .located(ops[0].location());
    let inside = at.inside(at.new_block(&[]));
    let own = FxHashSet::from_iter(ops);
    let is_needed = |value: &Value<'m>| value.users().iter().any(|user| !own.contains(user));
    let results = Vec::from_iter(ops.iter().flat_map(|op| op.results()).filter(is_needed));
    let uses = Vec::from_iter(results.iter().map(|value| value.uses()));
    ops.iter().for_each(|&op| inside.take(op));
    inside.op("scf.yield").operands(results.iter().copied()).build();
    let whole =
        at.op("scf.execute_region").results(results.iter().map(|it| it.ty())).region(inside.block()).build();
    for (uses, new) in uses.into_iter().zip(whole.results()) {
        uses.into_iter()
            .filter(|(user, _)| !own.contains(user))
            .for_each(|(user, at)| user.set_operand(at, new));
    }
    whole
}

/// Cuts off what nests too deep, from the inside out, and gives the depth that is left of `op`.
fn limit_depth<'m>(module: &'m Module, runtime: &mut Runtime<'m>, function: Op<'m>, op: Op<'m>) -> usize {
    let depth =
        children(op).map(|child| 1 + limit_depth(module, runtime, function, child)).max().unwrap_or(0);
    if depth < MOST_DEPTH || gives_memref(op) {
        return depth;
    }
    outline_nest(module, runtime, function, op);
    0
}

fn gives_memref(op: Op) -> bool {
    op.result_types().into_iter().any(|ty| ty.is_memref())
}

fn children(op: Op<'_>) -> impl Iterator<Item = Op<'_>> {
    op.bodies().into_iter().flat_map(Block::ops)
}

fn count_loops(op: Op) -> usize {
    op.walk().into_iter().filter(|&op| is_loop(op)).count()
}
