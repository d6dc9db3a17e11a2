//! Who calls whom, among the functions that a public one can reach.

use crate::dialect::Function;
use crate::ir::{Module, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct CallGraph<'m> {
    by_name: FxHashMap<&'m str, Function<'m>>,
    /// The functions that are called from outside the graph.
    pub roots: FxHashSet<Function<'m>>,
    /// A function follows all that it calls, apart from recursive ones.
    pub callees_first: Vec<Function<'m>>,
    /// Holds a function of every cycle.
    pub recursive: FxHashSet<Function<'m>>,
    /// How many ops call each function. A root counts as called once from outside.
    pub call_sites: FxHashMap<Function<'m>, usize>,
}

impl<'m> CallGraph<'m> {
    pub fn of(module: &'m Module) -> Self {
        Self::among(module, &Function::all(module).into_iter().collect())
    }

    /// The graph of some of the module's functions, which may be of the `func` dialect.
    pub fn among(module: &'m Module, members: &FxHashSet<Function<'m>>) -> Self {
        let (functions, others): (Vec<_>, Vec<_>) =
            module.body().ops().into_iter().map(Function).partition(|function| members.contains(function));
        let mut graph = Self {
            by_name: functions.iter().map(|&function| (function.name(), function)).collect(),
            roots: FxHashSet::default(),
            callees_first: Vec::new(),
            recursive: FxHashSet::default(),
            call_sites: FxHashMap::default(),
        };
        graph.roots =
            others.into_iter().flat_map(Function::calls).filter_map(|call| graph.callee(call)).collect();
        graph.roots.extend(functions.iter().filter(|function| function.is_public()));
        for function in functions {
            if graph.roots.contains(&function) {
                graph.visit(function, &mut FxHashSet::default());
            }
        }
        graph
    }

    /// The function that `op` calls, if it is a call of one in the graph.
    pub fn callee(&self, op: Op<'m>) -> Option<Function<'m>> {
        self.by_name.get(Function::called_by(op)?).copied()
    }

    pub fn erase_unreachable(&self, module: &'m Module) {
        for function in self.by_name.values().filter(|function| !self.call_sites.contains_key(function)) {
            module.erase(function.0);
        }
    }

    fn visit(&mut self, function: Function<'m>, callers: &mut FxHashSet<Function<'m>>) {
        if callers.contains(&function) {
            self.recursive.insert(function);
        }
        let sites = self.call_sites.entry(function).or_default();
        *sites += 1;
        if *sites > 1 {
            return;
        }
        callers.insert(function);
        for op in function.0.walk() {
            if let Some(callee) = self.callee(op) {
                self.visit(callee, callers);
            }
        }
        callers.remove(&function);
        self.callees_first.push(function);
    }
}
