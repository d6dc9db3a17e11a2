//! Removes ops that have no effect and whose results nothing uses, and functions that nothing calls.
//!
//! ```text
//! t = a * b
//! u = exp(t)        =>      print a
//! print a
//! ```

use super::call_graph::CallGraph;
use super::effects::Effects;
use crate::dialect::{self, ToyOp};
use crate::ir::{Block, Module};
use rustc_hash::FxHashMap;

/// How far out a change reaches: the depth of the block that declares the variable it changes.
type Depth = usize;
const WORLD: Depth = 0;
const NOTHING: Depth = Depth::MAX;

pub fn remove_dead_code(module: &Module) {
    let graph = CallGraph::of(module);
    let mut sweeper = Sweeper { module, effects: Effects::of(&graph), depths: FxHashMap::default() };
    for function in &graph.callees_first {
        sweeper.sweep(function.body(), WORLD + 1);
    }
    CallGraph::of(module).erase_unreachable(module);
}

struct Sweeper<'g, 'm> {
    module: &'m Module,
    effects: Effects<'g, 'm>,
    depths: FxHashMap<Block<'m>, Depth>,
}

impl<'m> Sweeper<'_, 'm> {
    /// Goes backwards, so that users go before what they use. Gives the block's furthest reach.
    fn sweep(&mut self, block: Block<'m>, depth: Depth) -> Depth {
        self.depths.insert(block, depth);
        let mut furthest = NOTHING;
        for op in block.ops().into_iter().rev().filter(|&op| Some(op) != block.terminator()) {
            let mut reach = match ToyOp::decode_unless_constant(op) {
                Some(ToyOp::Assign { .. }) => self.depths[&dialect::declaration(op.operand(0)).block()],
                _ if self.effects.is_visible(op) => WORLD,
                _ => NOTHING,
            };
            for body in op.bodies() {
                reach = reach.min(self.sweep(body, depth + 1));
            }
            if reach > depth && !op.results().iter().any(|result| result.is_used()) {
                self.module.erase(op);
            }
            furthest = furthest.min(reach);
        }
        furthest
    }
}
