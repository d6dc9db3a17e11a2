//! Gives every value its shape, and checks every op against the rules in `model`.
//!
//! ```text
//! func f(x: tensor<*xf64>) -> tensor<*xf64>           func f(x: tensor<2xf64>) -> tensor<2xf64>
//! call f(tensor<2xf64>)                         =>    func f.1(x: tensor<3xf64>) -> tensor<3xf64>
//! call f(tensor<3xf64>)
//! ```
//!
//! A function is copied for each set of argument types that reaches it from the entry, and the
//! originals go. So do casts, and constant structs become structs of constants. This is the only check
//! between hand-written IR and the lowering, which trusts its input.

mod literals;
mod rules;
mod types;

use crate::diagnostics::{Diagnostic, Sources};
use crate::dialect::{Function, SymbolNames, ToyOp};
use crate::ir::{self, Block, Builder, Module, Op, Type};
use crate::limits;
use rustc_hash::{FxHashMap, FxHashSet};
use types::{Check, describe};

/// How many of the calls that led to an error are shown.
const CALLS_SHOWN: usize = 8;

/// The entry's parameters must state their shapes.
pub fn infer_shapes(module: &Module, entry: &str, sources: &Sources) -> Result<(), Diagnostic> {
    let originals = module.body().ops();
    let mut inference = Inference {
        module,
        sources,
        originals: Function::all(module).into_iter().map(|function| (function.name(), function)).collect(),
        names: SymbolNames::default(),
        specialisations: FxHashMap::default(),
        calls: Vec::new(),
        depths: FxHashMap::default(),
        recursive: FxHashSet::default(),
        rules: rules::Rules::new(module),
    };
    if let Some(&stranger) = originals.iter().find(|&&op| Function::from_op(op).is_none()) {
        return Err(
            inference.error(stranger, format!("'{}' cannot stand beside toy functions", stranger.name()))
        );
    }
    let Some(&original) = inference.originals.get(entry) else {
        return Err(Diagnostic::unplaced(format!("there is no function named '{entry}'")));
    };
    inference.specialise(original, original.parameter_types(), original.0)?.function.set_public(module, true);
    originals.into_iter().for_each(|op| module.erase(op));
    Ok(())
}

#[derive(Clone, Copy)]
struct Specialisation<'m> {
    function: Function<'m>,
    is_finished: bool,
}

struct Inference<'m> {
    module: &'m Module,
    sources: &'m Sources,
    originals: FxHashMap<&'m str, Function<'m>>,
    names: SymbolNames,
    specialisations: FxHashMap<(Function<'m>, Vec<Type<'m>>), Specialisation<'m>>,
    /// The calls that led to the current op, outermost first.
    calls: Vec<Op<'m>>,
    /// How many unfinished specialisations each function has.
    depths: FxHashMap<Function<'m>, usize>,
    /// The specialisations that were called before they were finished.
    recursive: FxHashSet<Function<'m>>,
    rules: rules::Rules<'m>,
}

impl<'m> Inference<'m> {
    /// Errors in the arguments point at `site`, which is the call or else the entry itself.
    fn specialise(
        &mut self,
        original: Function<'m>,
        arguments: Vec<Type<'m>>,
        site: Op<'m>,
    ) -> Result<Specialisation<'m>, Diagnostic> {
        let key = (original, arguments);
        if let Some(&known) = self.specialisations.get(&key) {
            return Ok(known);
        }
        self.check_arguments(original, &key.1).map_err(|message| self.error(site, message))?;

        let function = Function(Builder::before(self.module, original.0).copy(original.0));
        function.rename(self.module, &self.names.fresh(original.name()));
        function.set_public(self.module, false);
        for (parameter, &ty) in function.body().arguments().into_iter().zip(&key.1) {
            parameter.set_type(ty);
        }
        self.specialisations.insert(key.clone(), Specialisation { function, is_finished: false });

        *self.depths.entry(original).or_default() += 1;
        self.calls.push(site);
        self.block(function.body())?;
        self.calls.pop();
        *self.depths.entry(original).or_default() -= 1;

        let exit = function.body().terminator().expect("a function ends in a return");
        // A recursive call has relied on the stated results.
        if self.recursive.contains(&function) && exit.operand_types() != function.result_types() {
            return Err(self.error(
                exit,
                format!(
                    "'{}' is recursive, so it must return just the types that it states",
                    original.name()
                ),
            ));
        }
        function.set_results(self.module, &exit.operand_types());
        let finished = Specialisation { function, is_finished: true };
        self.specialisations.insert(key, finished);
        Ok(finished)
    }

    fn check_arguments(&mut self, function: Function<'m>, arguments: &[Type<'m>]) -> Check {
        let name = function.name();
        let depth = self.depths.get(&function).copied().unwrap_or_default();
        if self.specialisations.len() >= limits::SPECIALISATIONS || depth >= limits::SPECIALISATION_DEPTH {
            return Err(format!("'{name}' needs too many specialisations"));
        }
        let parameters = function.parameter_types();
        if arguments.len() != parameters.len() {
            return Err(format!(
                "'{name}' takes {} arguments, but is given {}",
                parameters.len(),
                arguments.len()
            ));
        }
        for ((&argument, stated), parameter) in
            arguments.iter().zip(parameters).zip(function.parameter_names())
        {
            self.rules.check_limits(argument)?;
            if !types::is_ranked(argument) {
                return Err(format!("the shape of '{parameter}', a parameter of '{name}', is not known"));
            }
            if !types::agrees(argument, stated) {
                let (stated, argument) = (describe(stated), describe(argument));
                return Err(format!("'{name}' takes {stated} for '{parameter}', but is given {argument}"));
            }
        }
        Ok(())
    }

    fn block(&mut self, block: Block<'m>) -> Result<(), Diagnostic> {
        block.ops().into_iter().try_for_each(|op| self.op(op))
    }

    fn op(&mut self, op: Op<'m>) -> Result<(), Diagnostic> {
        if let Some(literal) = ToyOp::literal(op) {
            let value = literals::expand(Builder::before(self.module, op), literal);
            self.rules.check_limits(value.ty()).map_err(|message| self.error(op, message))?;
            self.module.replace(op, &[value]);
            return Ok(());
        }
        let Some(kind) = ToyOp::decode(op) else {
            let problem = match op.name().starts_with("toy.") {
                true => "has an attribute that names no operation, axis or text",
                false => "cannot stand in a toy function",
            };
            return Err(self.error(op, format!("'{}' {problem}", op.name())));
        };
        op.bodies().into_iter().try_for_each(|body| self.block(body))?;
        let results = match &kind {
            ToyOp::Call { callee } => Ok(self.call(op, callee)?),
            _ => self.rules.results(op, &kind),
        };
        results.and_then(|types| self.set_results(op, &types)).map_err(|message| self.error(op, message))?;
        if kind == ToyOp::Cast {
            self.module.replace(op, &[op.operand(0)]);
        }
        Ok(())
    }

    fn call(&mut self, call: Op<'m>, name: &str) -> Result<Vec<Type<'m>>, Diagnostic> {
        let Some(&original) = self.originals.get(name) else {
            return Err(self.error(call, format!("there is no function named '{name}'")));
        };
        let Specialisation { function, is_finished } =
            self.specialise(original, call.operand_types(), call)?;
        let results = function.result_types();
        if !is_finished
            && !results.iter().all(|&ty| self.rules.check_limits(ty).is_ok() && types::is_ranked(ty))
        {
            return Err(
                self.error(call, format!("'{name}' is recursive, so it must state its results' shapes"))
            );
        }
        self.recursive.extend(Some(function).filter(|_| !is_finished));
        ToyOp::set_callee(self.module, call, function.name());
        Ok(results)
    }

    fn set_results(&mut self, op: Op<'m>, inferred: &[Type<'m>]) -> Check {
        if inferred.len() != op.result_count() {
            return Err(format!(
                "'{}' has {} results, but gives {}",
                op.name(),
                op.result_count(),
                inferred.len()
            ));
        }
        for (result, &ty) in op.results().into_iter().zip(inferred) {
            self.rules.check_limits(ty)?;
            if !types::agrees(ty, result.ty()) {
                let (ty, stated) = (describe(ty), describe(result.ty()));
                return Err(format!("'{}' gives {ty}, but its type says {stated}", op.name()));
            }
            result.set_type(ty);
        }
        Ok(())
    }

    fn error(&self, op: Op<'m>, message: String) -> Diagnostic {
        let place = op.location().place().map(|place| (place.file.to_owned(), place.line, place.column));
        let mut error = ir::Error { message, place }.to_diagnostic(self.sources);
        for &call in self.calls.iter().rev().take(CALLS_SHOWN) {
            if let Some(callee) = ToyOp::callee(call) {
                let arguments = types::describe_all(&call.operand_types(), ", ");
                error = error.with_note(
                    format!("in the call {callee}({arguments})"),
                    call.location().span(self.sources),
                );
            }
        }
        error
    }
}
