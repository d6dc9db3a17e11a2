//! Computes equal values once.
//!
//! ```text
//! s = transpose(a)                  s = transpose(a)
//! t = transpose(a)        =>        r = s * s
//! r = s * t
//! ```
//!
//! Reads of a variable are equal while no assignment can come between them. Ops with regions are
//! never compared.

use super::call_graph::CallGraph;
use super::effects::Effects;
use crate::dialect::{ToyOp, value_type};
use crate::ir::{Attribute, Block, Module, Op, Type, Value};
use rustc_hash::FxHashMap;

pub fn cse(module: &Module) {
    let graph = CallGraph::of(module);
    let mut sharer = Sharer { module, effects: Effects::of(&graph), known: FxHashMap::default(), epoch: 0 };
    for function in &graph.callees_first {
        sharer.visit(function.body());
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Computation<'m> {
    name: &'m str,
    operands: Vec<Value<'m>>,
    attributes: Vec<(&'m str, Attribute<'m>)>,
    results: Vec<Type<'m>>,
    /// Only for a read.
    epoch: Option<usize>,
    /// Only for a read of run-time sizes. Its value would stay alive while an inner block moves the variable, and so be a copy.
    parent: Option<Op<'m>>,
}

struct Sharer<'g, 'm> {
    module: &'m Module,
    effects: Effects<'g, 'm>,
    /// The computations that dominate the current op.
    known: FxHashMap<Computation<'m>, Op<'m>>,
    /// Advances wherever a variable may have changed.
    epoch: usize,
}

impl<'m> Sharer<'_, 'm> {
    fn visit(&mut self, block: Block<'m>) {
        let mut local = Vec::new();
        for op in block.ops() {
            let kind = ToyOp::decode_unless_constant(op);
            // The start of a loop's body also follows the body's own assignments.
            if matches!(kind, Some(ToyOp::Assign { .. } | ToyOp::For { .. } | ToyOp::While)) {
                self.epoch += 1;
            }
            op.bodies().into_iter().for_each(|body| self.visit(body));

            let is_variable = matches!(kind, Some(ToyOp::Var { .. }));
            if op.result_count() == 0 || op.region_count() > 0 || is_variable || self.effects.is_visible(op) {
                continue;
            }
            let computation = Computation {
                name: op.name(),
                operands: op.operands(),
                attributes: op.attributes(),
                results: op.result_types(),
                epoch: (kind == Some(ToyOp::Read)).then_some(self.epoch),
                parent: op
                    .parent()
                    .filter(|_| kind == Some(ToyOp::Read) && value_type(op.result(0)).is_dynamic()),
            };
            if let Some(earlier) = self.known.get(&computation) {
                self.module.replace(op, &earlier.results());
            } else {
                self.known.insert(computation.clone(), op);
                local.push(computation);
            }
        }
        for computation in local {
            self.known.remove(&computation);
        }
    }
}
