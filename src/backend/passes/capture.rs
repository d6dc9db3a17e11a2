//! Cuts code loose from the values around it, so that it can move to a function of its own.

use crate::ir::{Builder, Op, Value};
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
