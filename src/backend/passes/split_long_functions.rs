//! Moves the nests of a very long or deep function, and the pieces of a very long block, into functions of their own. LLVM's time grows
//! faster than a function's length or depth, and nests that are alike can then be compiled once.
//!
//! ```text
//! for i { b[i] = -a[i] }          nest.1(a, b)
//! for i { c[i] = -b[i] }    =>    nest.2(b, c)
//! ...                             ...
//! ```

use super::build::{forbid_inlining, functions, is_loop, set_function_signature, source_name};
use super::capture::capture_operands;
use super::runtime::Runtime;
use crate::dialect::attributes::{self, MAY_ALIAS};
use crate::ir::{Attribute, Block, Builder, Error, Module, Op, Value};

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
    let is_needed = |value: &Value<'m>| value.users().iter().any(|user| !ops.contains(user));
    let results = Vec::from_iter(ops.iter().flat_map(|op| op.results()).filter(is_needed));
    let uses = Vec::from_iter(results.iter().map(|value| value.uses()));
    ops.iter().for_each(|&op| inside.take(op));
    inside.op("scf.yield").operands(results.iter().copied()).build();
    let whole =
        at.op("scf.execute_region").results(results.iter().map(|it| it.ty())).region(inside.block()).build();
    for (uses, new) in uses.into_iter().zip(whole.results()) {
        uses.into_iter()
            .filter(|(user, _)| !ops.contains(user))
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

/// Replaces `nest`, which lies in `function`, with a call to the function that this gives.
pub fn outline_nest<'m>(
    module: &'m Module,
    runtime: &mut Runtime<'m>,
    function: Op<'m>,
    nest: Op<'m>,
) -> Op<'m> {
    let name = runtime.fresh_symbol(&format!("{}.nest", function.symbol_name().unwrap_or_default()));
    let top_level = runtime.top_level().located(nest.location());
    let body = top_level.new_block(&[]);
    let inside = top_level.inside(body);
    let captures = capture_operands(inside, nest, &nest.walk());
    let call = Builder::before(module, nest).func_call(&name, &captures, &nest.result_types());
    for (old, new) in nest.results().into_iter().zip(call.results()) {
        old.replace_uses_with(new);
    }
    inside.take(nest);
    inside.func_return(&nest.results());

    let outlined = top_level.func_procedure(&name, body);
    set_function_signature(module, outlined, &call.operand_types(), &call.result_types());
    forbid_inlining(module, outlined);
    outlined.set_attribute(attributes::NAME, Attribute::string(module, source_name(function)));
    if !captures
        .into_iter()
        .filter(|value| value.ty().is_memref())
        .all(|buffer| is_distinct(buffer, function))
    {
        outlined.set_attribute(MAY_ALIAS, Attribute::unit(module));
    }
    outlined
}

/// Whether a buffer has no other name. One that control flow has chosen may.
fn is_distinct<'m>(buffer: Value<'m>, function: Op<'m>) -> bool {
    match buffer.defining_op() {
        Some(op) => matches!(op.name(), "memref.alloc" | "memref.alloca"),
        None => buffer.block() == function.body(0) && function.attribute(MAY_ALIAS).is_none(),
    }
}
