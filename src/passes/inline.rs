//! Replaces calls by their callees' bodies, where the program does not grow much.
//!
//! ```text
//! func twice(x) { return x + x }
//! r = call twice(a)                     =>      r = a + a
//! ```
//!
//! A function that is called once always goes. Others are copied, callees first, while they are light
//! and a budget lasts. So a heavy function with many callers is compiled once, and a tower of
//! `f(f(x))` stays small. Inlined ops keep their own locations.

use super::call_graph::CallGraph;
use crate::dialect::{Function, ToyOp};
use crate::ir::{Builder, Module, Op};
use rustc_hash::FxHashMap;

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
    let graph = CallGraph::of(module);
    for &function in &graph.callees_first {
        if function.is_public() || graph.call_sites[&function] > 1 {
            absorb_single_callees(module, &graph, function);
        }
    }
    copy_light_callees(module, &CallGraph::of(module));
    CallGraph::of(module).erase_unreachable(module);
}

/// Works from the caller down, so that each op moves once.
fn absorb_single_callees<'m>(module: &'m Module, graph: &CallGraph<'m>, caller: Function<'m>) {
    let mut calls = caller.calls();
    while let Some(call) = calls.pop() {
        if let Some(callee) = graph.callee(call).filter(|callee| graph.call_sites[callee] == 1) {
            calls.extend(callee.calls());
            splice(module, callee, call);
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
            let limit = if is_in_loop(call) { LIGHT_IN_LOOP } else { LIGHT };
            let is_worthwhile = cost <= limit || cost * (graph.call_sites[&callee] - 1) <= MODEST_GROWTH;
            if is_worthwhile && cost <= budget {
                budget -= cost;
                splice(module, copy(module, callee), call);
            }
        }
        if graph.recursive.contains(&caller) {
            unroll_recursion(module, graph, caller);
        }
        weights.insert(caller, weight(caller.0));
    }
}

fn unroll_recursion<'m>(module: &'m Module, graph: &CallGraph<'m>, function: Function<'m>) {
    let original = copy(module, function);
    let cost = weight(original.0);
    for _ in 0..SELF_ROUNDS {
        let mut calls = function.calls();
        calls.retain(|&call| graph.callee(call) == Some(function));
        if cost <= LIGHT && cost * calls.len() <= LIGHT * 2 {
            calls.into_iter().for_each(|call| splice(module, copy(module, original), call));
        }
    }
    module.erase(original.0);
}

fn copy<'m>(module: &'m Module, function: Function<'m>) -> Function<'m> {
    Function(Builder::before(module, function.0).copy(function.0))
}

/// Moves the callee's body to where the call is, and erases both.
fn splice<'m>(module: &'m Module, callee: Function<'m>, call: Op<'m>) {
    for (parameter, argument) in callee.body().arguments().into_iter().zip(call.operands()) {
        parameter.replace_uses_with(argument);
    }
    let mut ops = callee.body().ops();
    let exit = ops.pop().expect("a function ends in a return");
    for op in ops {
        ToyOp::forget_parameter_number(op);
        op.move_before(call);
    }
    module.replace(call, &exit.operands());
    module.erase(callee.0);
}

fn is_in_loop(op: Op) -> bool {
    op.ancestors().any(|outer| {
        matches!(
            ToyOp::decode(outer),
            Some(ToyOp::Generate | ToyOp::Fold(_) | ToyOp::For { .. } | ToyOp::While)
        )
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
