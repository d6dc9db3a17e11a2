//! What a call can do, as far as its caller needs to know.

use super::read::restates_parameter;
use crate::dialect::{CallGroups, Function, attributes, handover};
use crate::ir::{Attribute, Module, Op, Value};
use crate::loops::{Map, Set};

pub struct Callees<'m> {
    symbols: Map<&'m str, Op<'m>>,
    /// The memref parameters that may be written.
    written: Set<Value<'m>>,
    /// The functions that may touch something other than their parameters.
    impure: Set<Op<'m>>,
    /// Those that may run code of which nothing is known, and which could keep a memref's address.
    foreign: Set<Op<'m>>,
    /// Those from which a cycle of calls can be reached.
    recursing: Set<Op<'m>>,
}

impl<'m> Callees<'m> {
    /// Also marks each function whose parameters may overlap.
    pub fn of(module: &'m Module) -> Self {
        let (written, impure, foreign, recursing) = Default::default();
        let mut callees = Self { symbols: module.symbols(), written, impure, foreign, recursing };
        let (mut calls, mut parameters) = (Vec::new(), Vec::new());
        let functions = Vec::from_iter(module.body().ops().into_iter().filter(|op| op.name() == "func.func"));
        for &function in &functions {
            let Some(&body) = function.blocks(0).first() else {
                callees.declare(function);
                continue;
            };
            parameters.extend(body.arguments().into_iter().filter(|parameter| parameter.ty().is_memref()));
            for op in function.walk() {
                if let Some(callee) = callees.called(op) {
                    calls.push((function, op, callee));
                } else if !callees.is_self_contained(op) {
                    callees.impure.insert(function);
                }
            }
        }
        while callees.spread(module, &calls, &parameters) {}
        for group in CallGroups::of(functions).groups {
            let mut calls = group.functions.iter().flat_map(|&function| Function(function).calls());
            if group.is_recursive || calls.any(|call| callees.may_recurse(call)) {
                callees.recursing.extend(group.functions);
            }
        }
        callees
    }

    fn declare(&mut self, declaration: Op<'m>) {
        if [attributes::FAIL, attributes::GIVES, attributes::TAKES]
            .iter()
            .all(|name| declaration.attribute(name).is_none())
        {
            self.impure.insert(declaration);
            self.foreign.extend(Some(declaration).filter(|op| op.attribute(attributes::EXTERN).is_none()));
        }
    }

    /// Passes what is known along each call once, and gives whether anything was new.
    fn spread(
        &mut self,
        module: &'m Module,
        calls: &[(Op<'m>, Op<'m>, Op<'m>)],
        parameters: &[Value<'m>],
    ) -> bool {
        let mut is_new = false;
        for &parameter in parameters.iter().rev() {
            is_new |= !self.written.contains(&parameter)
                && self.may_change(parameter)
                && self.written.insert(parameter);
        }
        for &(caller, call, callee) in calls.iter().rev() {
            is_new |= self.impure.contains(&callee) && self.impure.insert(caller);
            is_new |= self.foreign.contains(&callee) && self.foreign.insert(caller);
            if callee.attribute(attributes::MAY_ALIAS).is_none() && self.may_overlap(caller, call, callee) {
                callee.set_attribute(attributes::MAY_ALIAS, Attribute::unit(module));
                is_new = true;
            }
        }
        is_new
    }

    /// Whether a callee might see one of its parameters change under another name.
    fn may_overlap(&self, caller: Op<'m>, call: Op<'m>, callee: Op<'m>) -> bool {
        let memrefs: Vec<_> = call
            .operands()
            .into_iter()
            .map(without_cast)
            .enumerate()
            .filter(|it| it.1.ty().is_memref())
            .collect();
        let has_one_name = |memref: Value<'m>| match memref.defining_op() {
            Some(op) if op.name() == "memref.reinterpret_cast" => {
                restates_parameter(op) && caller.attribute(attributes::MAY_ALIAS).is_none()
            }
            Some(op) => {
                matches!(op.name(), "memref.alloc" | "memref.alloca")
                    || self.constant(op).is_some()
                    || self.calls_one_with(op, attributes::TAKES)
            }
            None => memref.block() == caller.body(0) && caller.attribute(attributes::MAY_ALIAS).is_none(),
        };
        let is_written_twin = |&(position, memref): &(usize, Value<'m>)| {
            self.may_write(call, position)
                && memrefs.iter().any(|other| other.0 != position && other.1 == memref)
        };
        let writes = self.impure.contains(&callee) || memrefs.iter().any(|it| self.may_write(call, it.0));
        !callee.blocks(0).is_empty()
            && (writes && !memrefs.iter().all(|it| has_one_name(it.1)) || memrefs.iter().any(is_written_twin))
    }

    /// The function or the declaration that `op` calls.
    pub fn called(&self, op: Op<'m>) -> Option<Op<'m>> {
        (op.name() == "func.call").then(|| self.symbols.get(op.attribute("callee")?.as_symbol()?).copied())?
    }

    /// Whether `op` is a call of a declaration that has `toy.gives` or `toy.takes`, with the type that this needs.
    pub fn calls_one_with(&self, op: Op<'m>, attribute: &str) -> bool {
        self.called(op).is_some_and(|callee| handover(callee) == Some(attribute))
    }

    /// The contents of the constant that `op` gives, if it is a `memref.get_global` of one.
    pub fn constant(&self, op: Op<'m>) -> Option<Attribute<'m>> {
        let global = (op.name() == "memref.get_global")
            .then(|| self.symbols.get(op.attribute("name")?.as_symbol()?))??;
        global.attribute("constant").and(global.attribute("initial_value"))
    }

    /// The format of the run-time error that `op` raises, and whether that is an assertion.
    pub fn failure(&self, op: Op<'m>) -> Option<(&'m str, bool)> {
        if op.name() == "toy.fail" {
            return Some((op.attribute("format")?.as_str()?, true));
        }
        let callee = self.called(op)?;
        let format = callee.attribute(attributes::FAIL)?.as_str()?;
        let fits =
            op.result_count() == 0 && op.operand_types().iter().all(|ty| ty.integer_bits() == Some(64));
        fits.then(|| (format, callee.attribute(attributes::GUARDS_VALUE).is_none()))
    }

    pub fn may_recurse(&self, op: Op<'m>) -> bool {
        self.called(op).is_some_and(|callee| self.recursing.contains(&callee))
    }

    /// Whether an op touches nothing but its operands and results.
    pub fn is_pure(&self, op: Op<'m>) -> bool {
        self.called(op).map_or_else(|| self.is_self_contained(op), |callee| !self.impure.contains(&callee))
    }

    fn is_self_contained(&self, op: Op<'m>) -> bool {
        match op.name().split_once('.').unwrap_or_default() {
            ("memref", "get_global") => self.constant(op).is_some(),
            ("affine" | "arith" | "math" | "memref" | "scf" | "ub", _) => true,
            ("func", "func" | "return") | ("toy", "fail" | "string_address") | ("llvm", "mlir.undef") => true,
            _ => false,
        }
    }

    pub fn reaches_foreign_code(&self, function: Op<'m>) -> bool {
        self.foreign.contains(&function)
    }

    pub fn is_written(&self, parameter: Value<'m>) -> bool {
        self.written.contains(&parameter)
    }

    fn may_change(&self, memref: Value<'m>) -> bool {
        memref.uses().into_iter().any(|(user, position)| self.may_write(user, position))
    }

    /// Whether an op may write to the memref that is one of its operands.
    pub fn may_write(&self, op: Op<'m>, operand: usize) -> bool {
        if let Some(callee) = self.called(op) {
            return match callee.blocks(0).first() {
                Some(body) => self.is_written(body.argument(operand)),
                None => self.foreign.contains(&callee) || callee.attribute(attributes::GIVES).is_some(),
            };
        }
        match op.name().split_once('.').unwrap_or_default() {
            ("affine", "load" | "vector_load" | "prefetch")
            | ("memref", "load" | "prefetch" | "dim")
            | ("vector", "load" | "maskedload" | "gather")
            | ("toy", "print" | "debug_variable") => false,
            ("memref", "copy") => operand == 1,
            ("memref", "reinterpret_cast" | "cast") | ("builtin", "unrealized_conversion_cast") => {
                op.results().into_iter().any(|view| !view.ty().is_memref() || self.may_change(view))
            }
            _ => true,
        }
    }
}

/// The memref of which this one only states more or less of the sizes.
pub fn without_cast(value: Value) -> Value {
    value
        .defining_op()
        .filter(|op| op.name() == "memref.cast")
        .map_or(value, |cast| without_cast(cast.operand(0)))
}
