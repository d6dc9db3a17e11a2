//! Which ops do something that can be seen from outside their function.
//!
//! A run-time error is no effect, since one in an unused value may be dropped; a check on a size that
//! an annotation states is one. A `while` loop and a
//! recursion are effects, since they may never end.

use super::call_graph::CallGraph;
use crate::dialect::{Function, ToyOp};
use crate::ir::Op;
use rustc_hash::FxHashSet;

pub struct Effects<'g, 'm> {
    graph: &'g CallGraph<'m>,
    pure: FxHashSet<Function<'m>>,
}

impl<'g, 'm> Effects<'g, 'm> {
    pub fn of(graph: &'g CallGraph<'m>) -> Self {
        let mut effects = Self { graph, pure: FxHashSet::default() };
        // A recursive call is met before its callee is known to be pure.
        for &function in &graph.callees_first {
            if !function.0.walk().into_iter().any(|op| effects.is_visible(op)) {
                effects.pure.insert(function);
            }
        }
        effects
    }

    /// Looks at the op alone, and not into its regions.
    pub fn is_visible(&self, op: Op<'m>) -> bool {
        match self.graph.callee(op) {
            Some(callee) => !self.pure.contains(&callee),
            None => matches!(
                ToyOp::decode_unless_constant(op),
                Some(
                    ToyOp::ExternCall { .. }
                        | ToyOp::While
                        | ToyOp::Print { .. }
                        | ToyOp::Assert
                        | ToyOp::SameLength
                        | ToyOp::Exit
                )
            ),
        }
    }
}
