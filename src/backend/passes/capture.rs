//! Cuts code loose from the values around it, so that it can move to a function of its own.

use super::build::{forbid_inlining, set_function_signature};
use super::runtime::Runtime;
use crate::dialect::Function;
use crate::dialect::attributes::MAY_ALIAS;
use crate::ir::{Attribute, Builder, Module, Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// Makes `users`, which lie in `root`, take whatever comes from outside `root` from the new
/// function that `at` builds. Gives the values for the parameters that this adds to it.
pub fn capture_operands<'m>(at: Builder<'m>, root: Op<'m>, users: &[Op<'m>]) -> Vec<Value<'m>> {
    let mut capturing = Capturing { at, inner: FxHashMap::default(), captures: Vec::new() };
    let own_blocks: FxHashSet<_> = root.walk().into_iter().flat_map(Op::bodies).collect();
    for &op in users {
        for (index, operand) in op.operands().into_iter().enumerate() {
            if !own_blocks.contains(&operand.block()) {
                op.set_operand(index, capturing.import(operand));
            }
        }
    }
    capturing.captures
}

struct Capturing<'m> {
    at: Builder<'m>,
    inner: FxHashMap<Value<'m>, Value<'m>>,
    captures: Vec<Value<'m>>,
}

impl<'m> Capturing<'m> {
    /// Constants are rebuilt, so that they fold. So are views, so that one buffer is one parameter.
    fn import(&mut self, outer: Value<'m>) -> Value<'m> {
        if let Some(&inner) = self.inner.get(&outer) {
            return inner;
        }
        let rebuilt = [
            "arith.constant",
            "ub.poison",
            "vector.broadcast",
            "memref.get_global",
            "memref.reinterpret_cast",
        ];
        let inner = match outer.defining_op().filter(|op| rebuilt.contains(&op.name())) {
            Some(op) => {
                let operands: Vec<_> =
                    op.operands().into_iter().map(|operand| self.import(operand)).collect();
                let copy = self.at.copy(op);
                copy.set_operands(&operands);
                copy.set_location(self.at.location);
                copy.result(0)
            }
            None => {
                self.captures.push(outer);
                self.at.block().add_argument(outer.ty(), self.at.location)
            }
        };
        self.inner.insert(outer, inner);
        inner
    }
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
    Function(outlined).set_source_name(module, Function(function).source_name());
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
