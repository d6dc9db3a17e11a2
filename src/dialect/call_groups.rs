//! The functions of a module, in groups that reach each other by calls.

use super::Function;
use crate::ir::Op;
use petgraph::graph::DiGraph;
use rustc_hash::FxHashMap;

pub struct CallGroups<'m> {
    /// Each comes after those that it calls.
    pub groups: Vec<Group<'m>>,
    numbers: FxHashMap<&'m str, usize>,
}

pub struct Group<'m> {
    pub functions: Vec<Op<'m>>,
    pub is_recursive: bool,
}

impl<'m> CallGroups<'m> {
    pub fn of(functions: impl IntoIterator<Item = Op<'m>>) -> Self {
        let mut graph = DiGraph::<Op, ()>::new();
        let nodes: FxHashMap<_, _> =
            functions.into_iter().map(|it| (it.symbol_name(), graph.add_node(it))).collect();
        for caller in graph.node_indices() {
            for call in Function(graph[caller]).calls() {
                if let Some(&callee) = nodes.get(&Function::called_by(call)) {
                    graph.add_edge(caller, callee, ());
                }
            }
        }
        let groups = Vec::from_iter(petgraph::algo::kosaraju_scc(&graph).into_iter().map(|nodes| Group {
            is_recursive: nodes.len() > 1 || graph.contains_edge(nodes[0], nodes[0]),
            functions: nodes.into_iter().map(|node| graph[node]).collect(),
        }));
        let numbers = groups.iter().enumerate().flat_map(|(number, group)| {
            group.functions.iter().filter_map(move |function| Some((function.symbol_name()?, number)))
        });
        Self { numbers: numbers.collect(), groups }
    }

    /// The number of a function's group, or of that of the function which a call reaches.
    pub fn number(&self, op: Op) -> Option<usize> {
        self.numbers.get(Function::called_by(op).or(op.symbol_name())?).copied()
    }

    /// The same, if that group is recursive.
    pub fn cycle(&self, op: Op) -> Option<usize> {
        self.number(op).filter(|&number| self.groups[number].is_recursive)
    }
}
