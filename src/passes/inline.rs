//! Replaces calls by their callees' bodies, where the program does not grow much.
//!
//! ```text
//! func twice(x) { return x + x }
//! r = call twice(a)                     =>      r = a + a
//! ```
//!
//! A function that is called once always goes. Others are copied, callees first, while they are light
//! and a budget lasts. So a heavy function with many callers is compiled once, and a tower of
//! `f(f(x))` stays small. Inlined ops keep their own locations, and add the call's.

use super::call_graph::CallGraph;
use crate::dialect::{Function, ToyOp};
use crate::ir::{Builder, Module, Op};
use rustc_hash::{FxHashMap, FxHashSet};

/// The [`weight`] up to which a function is inlined anywhere.
const LIGHT: usize = 60;
/// The same for a call in a loop, where a call would also rule out vectors.
const LIGHT_IN_LOOP: usize = 600;
/// A heavier function is inlined if all its extra copies together weigh no more than this.
const MODEST_GROWTH: usize = 200;
/// The program may grow by this much, plus a multiple of its own weight.
const BUDGET: usize = 4000;
const BUDGET_PER_WEIGHT: usize = 4;
/// How often a light recursive function is inlined into itself.
const SELF_ROUNDS: usize = 2;

pub fn inline(module: &Module) {
    inline_among(module, &Function::all(module).into_iter().collect());
}

/// Inlines the calls that these functions make of each other.
pub fn inline_among<'m>(module: &'m Module, functions: &FxHashSet<Function<'m>>) {
    let graph = CallGraph::among(module, functions);
    for &function in &graph.callees_first {
        if graph.roots.contains(&function) || graph.call_sites[&function] > 1 {
            absorb_single_callees(module, &graph, function);
        }
    }
    copy_light_callees(module, &CallGraph::among(module, functions));
    CallGraph::among(module, functions).erase_unreachable(module);
}

/// Works from the caller down, so that each op moves once.
fn absorb_single_callees<'m>(module: &'m Module, graph: &CallGraph<'m>, caller: Function<'m>) {
    let mut calls = caller.calls();
    while let Some(call) = calls.pop() {
        if let Some(callee) = graph.callee(call).filter(|callee| graph.call_sites[callee] == 1) {
            calls.extend(callee.calls());
            replace_call(module, callee, call);
        }
    }
}

fn copy_light_callees<'m>(module: &'m Module, graph: &CallGraph<'m>) {
    let mut budget = BUDGET + BUDGET_PER_WEIGHT * weight(module.op());
    let mut weights = FxHashMap::<Function, usize>::default();
    for &caller in &graph.callees_first {
        for call in caller.calls() {
            let Some(callee) = graph.callee(call).filter(|callee| !graph.recursive.contains(callee)) else {
                continue;
            };
            let cost = weights[&callee];
            let limit = if is_in_loop(call) || call.operands().into_iter().any(is_open_slice) {
                LIGHT_IN_LOOP
            } else {
                LIGHT
            };
            let is_worthwhile = cost <= limit || cost * (graph.call_sites[&callee] - 1) <= MODEST_GROWTH;
            if is_worthwhile && cost <= budget {
                budget -= cost;
                replace_call(module, copy(module, callee), call);
            }
        }
        if graph.recursive.contains(&caller) {
            unroll_recursion(module, graph, caller);
        }
        weights.insert(caller, weight(caller.0));
    }
}

fn replace_call<'m>(module: &'m Module, callee: Function<'m>, call: Op<'m>) {
    // The library's code lies at its call already.
    if callee.0.location() != call.location() {
        callee.0.walk().into_iter().for_each(|op| op.set_location(op.location().inlined_at(call.location())));
    }
    callee.replace_call(module, call);
}

fn unroll_recursion<'m>(module: &'m Module, graph: &CallGraph<'m>, function: Function<'m>) {
    let original = copy(module, function);
    let cost = weight(original.0);
    for _ in 0..SELF_ROUNDS {
        let mut calls = function.calls();
        calls.retain(|&call| graph.callee(call) == Some(function));
        if cost <= LIGHT && cost * calls.len() <= LIGHT * 2 {
            calls.into_iter().for_each(|call| copy(module, original).replace_call(module, call));
        }
    }
    module.erase(original.0);
}

fn copy<'m>(module: &'m Module, function: Function<'m>) -> Function<'m> {
    Function(Builder::before(module, function.0).copy(function.0))
}

/// Whether a value is a slice of a run-time length, of which a call would need a copy.
fn is_open_slice(value: crate::ir::Value) -> bool {
    let parts = std::iter::successors(value.defining_op(), |op| {
        (op.operand_count() > 0).then(|| op.operand(0).defining_op())?
    });
    let mut views =
        parts.take_while(|op| matches!(op.name(), "toy.slice" | "toy.take" | "toy.read" | "toy.broadcast"));
    value.ty().is_tensor() && value.ty().dynamic_sizes() > 0 && views.any(|op| op.name() == "toy.slice")
}

fn is_in_loop(op: Op) -> bool {
    op.ancestors().any(|outer| {
        outer
            .name()
            .split_once('.')
            .is_some_and(|(_, kind)| ["generate", "fold", "for", "while", "parallel"].contains(&kind))
    })
}

/// A rough measure of the time that an op and all inside it take to compile.
fn weight(op: Op) -> usize {
    let own_weight = |op: Op| match ToyOp::decode_unless_constant(op) {
        None | Some(ToyOp::Func | ToyOp::Return | ToyOp::Yield | ToyOp::Struct | ToyOp::Field(_)) => 0,
        Some(
            ToyOp::MatMul | ToyOp::Reduce { .. } | ToyOp::Cumsum { .. } | ToyOp::Generate | ToyOp::Fold(_),
        ) => 10,
        Some(ToyOp::For { .. } | ToyOp::While | ToyOp::Concat { .. } | ToyOp::Print { .. }) => 5,
        Some(ToyOp::Call { .. }) => 3,
        _ => 1,
    };
    // Constants count a little, or a function of nothing else could be copied without end.
    let ops = op.walk();
    ops.len() / 4 + ops.into_iter().map(own_weight).sum::<usize>()
}
