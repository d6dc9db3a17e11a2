//! Makes runaway recursion an error instead of a crash. Functions on no call cycle pay nothing.
//!
//! ```text
//! f(n):                       f(n, limit):
//!   f(n - 1)          =>        f(n - 1, rt.descend(limit))
//! main():                     main():
//!   f(9)                        f(9, rt.stack_limit())
//! ```

use super::build::{function_signature, functions, ops_named, set_function_signature};
use super::runtime::Runtime;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type};
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

/// Marks a function that may have many frames on the stack at once.
pub const RECURSIVE: &str = "toy.recursive";

pub fn guard_recursion(module: &Module) -> Result<(), Error> {
    let functions = functions(module);
    let cycles = cycles(&functions);
    if cycles.is_empty() {
        return Ok(());
    }
    let cycle_of = |name: Option<&str>| name.and_then(|name| cycles.get(name));
    let int64 = Type::integer(module, 64);
    let mut runtime = Runtime::new(module);
    for function in functions {
        let own_cycle = cycle_of(function.symbol_name());
        let own_limit = own_cycle.map(|_| {
            let (mut inputs, results) = function_signature(function);
            inputs.push(int64);
            set_function_signature(module, function, &inputs, &results);
            function.remove_attribute("arg_attrs");
            function.set_attribute(RECURSIVE, Attribute::unit(module));
            function.body(0).add_argument(int64, function.location())
        });
        for call in ops_named(function, "func.call") {
            let Some(cycle) = cycle_of(callee(call)) else { continue };
            let at = Builder::before(module, call);
            let recurses = own_cycle == Some(cycle);
            // A parallel loop's body may run on another thread, whose stack lies elsewhere.
            let keeps_thread = call.ancestors().all(|op| op.name() != "scf.parallel");
            let mut limit = match own_limit {
                Some(limit) if recurses && keeps_thread => limit,
                _ => runtime.call(at, "rt.stack_limit", &[], Some(int64)).result(0),
            };
            if recurses {
                let site = runtime.site(at);
                limit = runtime.call(at, "rt.descend", &[limit, site], Some(int64)).result(0);
            }
            call.set_operands(&[call.operands(), vec![limit]].concat());
        }
    }
    Ok(())
}

fn callee(call: Op<'_>) -> Option<&str> {
    call.attribute("callee")?.as_symbol()
}

/// For each function that can reach itself, a number that it shares with the others on its cycles.
fn cycles<'m>(functions: &[Op<'m>]) -> FxHashMap<&'m str, usize> {
    let mut graph = DiGraph::<&str, ()>::new();
    let names = functions.iter().filter_map(|function| function.symbol_name());
    let nodes: FxHashMap<_, _> = names.map(|name| (name, graph.add_node(name))).collect();
    for (&function, caller) in functions.iter().zip(graph.node_indices()) {
        for call in ops_named(function, "func.call") {
            if let Some(&callee) = callee(call).and_then(|name| nodes.get(name)) {
                graph.add_edge(caller, callee, ());
            }
        }
    }
    let mut groups = petgraph::algo::kosaraju_scc(&graph);
    groups.retain(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]));
    let members =
        groups.iter().enumerate().flat_map(|(number, group)| group.iter().map(move |&node| (node, number)));
    members.map(|(node, number)| (graph[node], number)).collect()
}
