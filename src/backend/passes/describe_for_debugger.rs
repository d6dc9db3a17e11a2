//! Attaches DWARF: a scope for each function and block, a line for each op, and the named variables.
//!
//! ```text
//! toy.debug_variable "a" = %a     =>     llvm.intr.dbg.declare #a = %a
//! ```
//!
//! Code that was inlined keeps its own lines, within its caller's scope.

use super::buffer::{Buffer, run_time_sizes};
use super::build::{function_signature, functions, ops_named};
use super::lower_prints::stated_element;
use crate::diagnostics::Place;
use crate::dialect::Function;
use crate::ir::{Attribute, Block, Builder, DebugScope, DebugUnit, Error, Location, Module, Op, Value};
use crate::model::{Element, Size};
use rustc_hash::FxHashSet;

const VARIABLE: &str = "toy.debug_variable";

pub fn drop_debug_variables(module: &Module) -> Result<(), Error> {
    ops_named(module.op(), VARIABLE).into_iter().for_each(|op| module.erase(op));
    Ok(())
}

pub fn describe_for_debugger(module: &Module, main_file: &str, optimised: bool) -> Result<(), Error> {
    let directory = std::env::current_dir().unwrap_or_default();
    let unit = DebugUnit::new(module, main_file, &directory.to_string_lossy(), optimised);
    for function in functions(module) {
        let Some(place) = function.location().place() else { continue };
        let result = match function_signature(function).1[..] {
            [only] => only.as_element().map(|element| unit.tensor(element, &[])),
            _ => None,
        };
        let scope = unit.function(Function(function).source_name(), place, result);
        function.set_location(unit.location(scope, place));
        let prologue = if optimised { FxHashSet::default() } else { prologue(module, function) };
        let mut describing =
            Describing { module, unit: &unit, function, scope, prologue, parameters: 0, blocks: 0 };
        function.blocks(0).into_iter().try_for_each(|block| describing.block(block, scope, place))?;
    }
    drop_debug_variables(module)
}

fn is_parameter(op: Op) -> bool {
    op.name() == VARIABLE && op.attribute("parameter").is_some()
}

/// The ops that put the parameters where a debugger looks for them. They get no line, so that a
/// breakpoint on the function comes after them.
fn prologue<'m>(module: &'m Module, function: Op<'m>) -> FxHashSet<Op<'m>> {
    let ops = function.body(0).ops();
    let declarations = ops.iter().copied().filter(|&op| is_parameter(op));
    let places: Vec<_> = declarations.chain([function]).map(|op| op.location().place()).collect();
    // LLVM demands a line for a call of a function that has lines. A loop that copies a parameter has none.
    let needs_line = |op: Op| {
        let callee = Function::called_by(op).and_then(|name| module.symbol(name));
        callee.is_some_and(|callee| callee.location().place().is_some())
    };
    let is_setup = |op: &Op| {
        let place = op.location().place();
        match op.name() {
            "arith.constant" => true,
            "func.return" => false,
            _ if op.walk().into_iter().any(needs_line) => false,
            "func.call" => place != function.location().place() && places.contains(&place),
            _ => place.is_none() || places.contains(&place),
        }
    };
    ops.into_iter().take_while(is_setup).flat_map(Op::walk).collect()
}

struct Describing<'m, 'u> {
    module: &'m Module,
    unit: &'u DebugUnit<'m>,
    function: Op<'m>,
    scope: DebugScope<'m>,
    prologue: FxHashSet<Op<'m>>,
    /// How many have been declared. A struct declares one for each field.
    parameters: u32,
    blocks: u32,
}

impl<'m> Describing<'m, '_> {
    /// MLIR merges blocks that start at one place, so each gets a column of its own. Debuggers do not use that.
    fn inner_scope(&mut self, outer: DebugScope<'m>, place: Place<'m>) -> DebugScope<'m> {
        self.blocks += 1;
        self.unit.block(outer, Place { column: self.blocks, ..place })
    }

    /// An op that has no place of its own is given the one before it, which at first is `place`.
    fn block(
        &mut self,
        block: Block<'m>,
        mut scope: DebugScope<'m>,
        mut place: Place<'m>,
    ) -> Result<(), Error> {
        let is_nested = block.parent() != self.function;
        let ops = block.ops();
        if is_nested && let Some(first) = ops.iter().find(|op| op.name() == VARIABLE) {
            scope = self.inner_scope(scope, first.location().place().unwrap_or(place));
        }
        let mut names = FxHashSet::default();
        for op in ops {
            place = op.location().place().unwrap_or(place);
            if op.name() == VARIABLE {
                let name = op.attribute("name").and_then(Attribute::as_str).unwrap_or_default();
                if !names.insert(name) {
                    // Blocks of the source that were merged into one may repeat a name.
                    scope = self.inner_scope(scope, place);
                    names = FxHashSet::from_iter([name]);
                }
                self.declare(op, name, scope, place)?;
                continue;
            }
            let has_line = !self.prologue.contains(&op);
            op.set_location(if has_line {
                self.unit.location(scope, place)
            } else {
                Location::unknown(self.module)
            });
            op.bodies().into_iter().try_for_each(|inner| self.block(inner, scope, place))?;
        }
        Ok(())
    }

    fn declare(
        &mut self,
        op: Op<'m>,
        name: &str,
        mut scope: DebugScope<'m>,
        place: Place<'m>,
    ) -> Result<(), Error> {
        let storage = op.operand(0);
        let buffer = Buffer::of(storage.ty(), op)?;
        let Some(element) = stated_element(op, buffer.element) else { return Ok(()) };
        let mut parameter = 0;
        if is_parameter(op) && op.parent() == Some(self.function) {
            self.parameters += 1;
            (parameter, scope) = (self.parameters, self.scope);
        }
        let at = Builder::before(self.module, op).located(self.unit.location(scope, place));
        let quietly = if parameter == 0 { at } else { at.located(Location::unknown(self.module)) };
        // A register would lose a value as soon as the code had no more use for it.
        let keep = |value: Value<'m>| {
            let slot = Builder::at_entry(self.module, self.function).stack_slot(value.ty(), None);
            quietly.llvm_store(value, slot);
            slot
        };
        let mut dynamic = run_time_sizes(storage, op)?.into_iter();
        let length = |(axis, size): (usize, &Size)| match size.known() {
            Some(size) => Some(Attribute::i64(self.module, size as i64)),
            None => dynamic.next().map(|size| {
                let variable = self.unit.length_variable(scope, &format!("__{name}_length{axis}"), place);
                at.op("llvm.intr.dbg.declare")
                    .operand(keep(quietly.to_llvm(size)))
                    .attribute("varInfo", variable)
                    .build();
                variable
            }),
        };
        let shown_as = op.attribute("element").and_then(Attribute::as_str);
        let element = shown_as
            .and_then(Element::from_name)
            .filter(|it| it.bytes() == element.bytes())
            .unwrap_or(element);
        let ty = match shown_as {
            Some("string") => self.unit.string(),
            _ => {
                self.unit.tensor(element, &Vec::from_iter(buffer.shape.iter().enumerate().filter_map(length)))
            }
        };
        let mut address = at.to_llvm(storage);
        let is_on_stack = storage.defining_op().is_some_and(|source| source.name() == "memref.alloca");
        if !is_on_stack {
            address = keep(address);
        }
        (at.op("llvm.intr.dbg.declare").operand(address))
            .attribute("varInfo", self.unit.variable(scope, name, place, parameter, ty))
            .attribute("locationExpr", (!is_on_stack).then(|| self.unit.behind_pointer()))
            .build();
        Ok(())
    }
}
