//! A module's functions in the loop form, from when they are read until they are written back.

use super::read::{self, obstacle};
use super::write::{self, Style, Symbols, Writing};
use super::{Callees, Explanation, Origins};
use crate::dialect::attributes;
use crate::ir::{Module, Op};
use crate::loops::{Function, Plan, Set};
use crate::model::Machine;

pub struct Program<'m> {
    module: &'m Module,
    parts: Vec<Part<'m>>,
    explanation: Explanation,
}

struct Part<'m> {
    op: Op<'m>,
    plan: Plan,
    origins: Origins<'m>,
    function: Function,
}

/// Whether calls of a function and in it may be inlined. Only the reader can take what comes of that,
/// since a callee's symbols need not be symbols in its caller.
pub fn may_inline<'m>(callees: &Callees<'m>, function: Op<'m>) -> bool {
    // The reader knows casts only where a function starts, and where it calls.
    let is_cast = |op: &Op| matches!(op.name(), "memref.cast" | "memref.reinterpret_cast");
    is_own_code(function)
        && !function.walk().iter().any(is_cast)
        && function.attribute("no_inline").is_none()
        && !callees.reaches_foreign_code(function)
        && obstacle(callees, function).is_none()
}

fn is_own_code(op: Op) -> bool {
    op.name() == "func.func" && !op.blocks(0).is_empty() && op.attribute(attributes::OPERATION).is_none()
}

impl<'m> Program<'m> {
    /// A function that the form cannot hold stays as it is.
    pub fn read(module: &'m Module, callees: &Callees<'m>, machine: Machine) -> Self {
        let mut program = Self { module, parts: Vec::new(), explanation: Explanation::default() };
        for op in module.body().ops().into_iter().filter(|&op| is_own_code(op)) {
            if let Some((culprit, reason)) = obstacle(callees, op) {
                program
                    .explanation
                    .add_at(culprit.location(), format!("the function is not optimised: {reason}"));
                continue;
            }
            let (plan, mut origins) = (Plan::new(machine), Origins::default());
            let function = read::function(&plan, &mut origins, callees, op);
            program.parts.push(Part { op, plan, origins, function });
        }
        program
    }

    pub fn functions(&mut self) -> Vec<(&Plan, &mut Function)> {
        self.parts.iter_mut().map(|part| (&part.plan, &mut part.function)).collect()
    }

    pub fn print(&self) -> String {
        self.parts.iter().map(|part| part.plan.print(&part.function)).collect()
    }

    pub fn write(mut self) -> Explanation {
        let mut symbols = Symbols::new(self.module);
        for Part { op, plan, origins, function } in self.parts {
            let exit = op.body(0).terminator().map_or(op.location(), Op::location);
            let writing = Writing { plan: &plan, origins: &origins, style: Style::Optimised, exit };
            write::replace_body(writing, &mut symbols, op, &function);
            self.explanation.add(plan.notes, &origins);
        }
        erase_unused_symbols(self.module);
        self.explanation
    }
}

/// Erases the constants, failures and operations that nothing names any more.
fn erase_unused_symbols(module: &Module) {
    let named = |op| match Op::name(op) {
        "func.call" => op.attribute("callee")?.as_symbol(),
        "memref.get_global" => op.attribute("name")?.as_symbol(),
        _ => None,
    };
    let used: Set<_> = module.op().walk().into_iter().filter_map(named).collect();
    for op in module.body().ops() {
        let is_ours =
            ["constant", attributes::FAIL, attributes::OPERATION, attributes::GIVES, attributes::TAKES]
                .iter()
                .any(|key| op.attribute(key).is_some());
        if is_ours && op.symbol_name().is_some_and(|name| !used.contains(name)) {
            module.erase(op);
        }
    }
}
