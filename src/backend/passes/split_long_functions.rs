//! Moves the nests of a very long or deep function into functions of their own. LLVM's time grows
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

pub fn split_long_functions(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for function in functions(module) {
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
