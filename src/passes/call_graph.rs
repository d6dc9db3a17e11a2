//! Who calls whom, among the functions that a public one can reach.

use crate::dialect::{Function, ToyOp};
use crate::ir::{Module, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct CallGraph<'m> {
    by_name: FxHashMap<&'m str, Function<'m>>,
    /// A function follows all that it calls, apart from recursive ones.
    pub callees_first: Vec<Function<'m>>,
    /// Holds a function of every cycle.
    pub recursive: FxHashSet<Function<'m>>,
    /// How many ops call each function. A public one counts as called once from outside.
    pub call_sites: FxHashMap<Function<'m>, usize>,
}

impl<'m> CallGraph<'m> {
    pub fn of(module: &'m Module) -> Self {
        let functions = Function::all(module);
        let mut graph = Self {
            by_name: functions.iter().map(|&function| (function.name(), function)).collect(),
            callees_first: Vec::new(),
            recursive: FxHashSet::default(),
            call_sites: FxHashMap::default(),
        };
        for root in functions.into_iter().filter(|function| function.is_public()) {
            graph.visit(root, &mut FxHashSet::default());
        }
        graph
    }

    /// The function that `op` calls, if it is a call.
    pub fn callee(&self, op: Op<'m>) -> Option<Function<'m>> {
        ToyOp::callee(op).map(|name| self.by_name[name])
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
