//! What `api` asks of sema: a literal's value, and the whole program.

use super::builtin::Arguments;
use super::call::{Callable, Outcome};
use super::globals::Globals;
use super::names::suggestion;
use super::operand::Operand;
use super::resolve::resolve;
use super::tree::{Block, Callee, Expr, ExprKind, Function, FunctionId, Program, StatementKind, VariableId};
use super::{Analyzer, Argument, Checked, Constant, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Type;
use crate::syntax::ast;
use rustc_hash::FxHashSet;

/// The value of a constant expression that stands alone, such as `[1, 2.5]`, `2 ** 10` or `"text"`.
pub fn literal(expr: &ast::Expr) -> Result<Constant, String> {
    match Analyzer::new(Globals::default()).expression(expr).map_err(|error| error.message)? {
        Operand::Constant(constant, _) => Ok(constant),
        other => Err(format!("expected a constant, found {other}")),
    }
}

/// What becomes of the entry's results.
#[derive(Clone, Copy, PartialEq)]
pub enum Results {
    Returned,
    Printed,
}

/// Specialises `entry` for one argument for each of its parameters, with all that it calls.
///
/// The program's entry takes the `Typed` arguments, in order and with exactly those types.
pub fn analyze(
    module: &ast::Module,
    entry: &str,
    arguments: &[Argument],
    results: Results,
) -> Result<Program, Vec<Diagnostic>> {
    let mut analyzer = Analyzer::new(Globals::of(module)?);
    analyzer.check_items(module)?;
    let outcome =
        analyzer.entry(module, entry).and_then(|function| analyzer.program(function, arguments, results));
    let outcome = analyzer.caught(outcome);
    analyzer.check_names(module);
    let entry = outcome.filter(|_| analyzer.errors.found.is_empty());
    let entry = entry.map_or_else(|| Ok(None), |entry| analyzer.conclude(entry).map(Some));
    let entry = analyzer.verdict(entry)?.expect("only an error leaves no entry");
    Ok(analyzer.into_program(entry))
}

impl<'a> Analyzer<'a> {
    pub fn entry(&self, module: &ast::Module, name: &str) -> Checked<&'a ast::Function> {
        match self.globals.function(name) {
            Some(Callable::Function(function)) => Ok(function),
            Some(other) => {
                fail(other.span(), format!("`{name}` is an `extern def`, which cannot be the entry"))
            }
            None => {
                let functions = self.globals.names().filter(|name| self.globals.function(name).is_some());
                fail(
                    module.span,
                    format!("there is no function `{name}` to run{}", suggestion(name, functions)),
                )
            }
        }
    }

    /// Checks what can be checked of an item that nothing may use.
    fn check_item(&mut self, item: &'a ast::Item) -> Checked<()> {
        match item {
            ast::Item::Const(constant) => self.look_up(&constant.name.text, constant.name.span).map(drop),
            ast::Item::Extern(prototype) if prototype.overload.is_some() => {
                fail(prototype.span, "an operator cannot be `extern`")
            }
            ast::Item::Extern(prototype) => self.declare_extern(prototype).map(drop),
            ast::Item::Struct(definition) => self.in_signature(&[], |analyzer| {
                analyzer.declare_marked_sizes(definition.fields.iter().map(|field| &field.annotation))?;
                definition.fields.iter().try_for_each(|field| {
                    analyzer.field_info(field, &mut vec![&definition.name.text], &mut 0).map(drop)
                })
            }),
            ast::Item::Function(ast::Function { prototype, .. }) => {
                if prototype.overload.is_some() {
                    self.check_operator(prototype)?;
                } else {
                    self.check_rule(&prototype.name.text, prototype.name.span)?;
                }
                let annotations =
                    prototype.parameters.iter().filter_map(|parameter| parameter.annotation.as_ref());
                annotations
                    .chain(prototype.results.iter().flatten())
                    .try_for_each(|each| self.open_pattern(each).map(drop))
            }
            ast::Item::Import(..) => Ok(()),
        }
    }

    pub fn check_items(&mut self, module: &'a ast::Module) -> Result<(), Vec<Diagnostic>> {
        for item in &module.items {
            let outcome = if self.errors.is_final { Ok(()) } else { self.check_item(item) };
            self.caught(outcome);
        }
        self.verdict(Ok(()))
    }

    /// Analyses an entry, with all that it calls.
    pub fn program(
        &mut self,
        function: &'a ast::Function,
        arguments: &[Argument],
        results: Results,
    ) -> Checked<FunctionId> {
        let entry = self.call_entry(function, arguments, results);
        let entry = self.caught(entry);
        self.finish()?;
        entry.map_or_else(|| self.errors.consequence(function.prototype.span), Ok)
    }

    /// Looks for unknown names in the functions that analysis has not been through.
    fn check_names(&mut self, module: &'a ast::Module) {
        let failed = FxHashSet::from_iter(self.functions.failures().map(|it| self.callables.get(it).span()));
        let is_unchecked = |it: &ast::Function| {
            !self.functions.is_called(it.prototype.span) || failed.contains(&it.prototype.span)
        };
        if !self.errors.is_final
            && module.items.iter().any(|item| matches!(item, ast::Item::Function(it) if is_unchecked(it)))
        {
            resolve(module, is_unchecked).errors.into_iter().for_each(|error| self.errors.add(error));
        }
    }

    /// The steps that follow analysis. Gives the program's new entry.
    pub fn conclude(&mut self, entry: FunctionId) -> Checked<FunctionId> {
        let entry = self.represent(entry)?;
        self.derive(entry).map(|()| entry)
    }

    /// Analyses the bodies that calls have left waiting, then checks what needs them all.
    pub fn finish(&mut self) -> Checked<()> {
        while let Some(pending) = self.pending.pop().filter(|_| !self.errors.is_final) {
            let outcome = self.define(pending);
            self.caught(outcome);
        }
        if !self.errors.found.is_empty() {
            return self.errors.consequence(Span::default());
        }
        self.functions.check_quiet_calls()
    }

    /// Analyses a call of the entry. If it has to convert an argument, that call becomes the entry.
    fn call_entry(
        &mut self,
        function: &'a ast::Function,
        given: &[Argument],
        fate: Results,
    ) -> Checked<FunctionId> {
        let ast::Prototype { name, parameters: declared, span, .. } = &function.prototype;
        if given.len() != declared.len() {
            let wanted = super::counted(declared.len(), "argument");
            return fail(*span, format!("`{}` takes {wanted}, not {}", name.text, given.len()));
        }
        self.frame = super::Frame { receives_arguments: true, ..Default::default() };
        let (mut arguments, mut parameters) = (Arguments::default(), Vec::new());
        for (argument, ast::Parameter { name, .. }) in given.iter().zip(declared) {
            arguments.positional.push(match argument {
                Argument::Constant(constant) => Operand::Constant(constant.clone(), name.span),
                Argument::Typed(ty) => {
                    check_limits(ty, name.span)?;
                    let id = self.new_variable(Some(&name.text), ty.clone(), name.span);
                    parameters.push(id);
                    Operand::Typed(build::variable(id, ty.clone(), name.span))
                }
            });
        }
        let callee = self.function_value(Callable::Function(function), Vec::new(), *span)?;
        let outcome = self.apply(callee, arguments, *span)?;
        let direct = direct_callee(&outcome, &parameters).filter(|_| fate == Results::Returned);

        let mut body = Block::new();
        let mut values = self
            .perform(outcome, *span, &mut body)
            .into_iter()
            .map(Operand::settle)
            .collect::<Checked<Vec<_>>>()?;
        // An editor takes any function for an entry.
        if self.observations.is_none() && values.iter().any(|value| holds_function(&value.ty)) {
            return fail(*span, format!("`{}` returns a function, so it cannot be the entry", name.text));
        }
        for value in values.extract_if(.., |_| fate == Results::Printed) {
            let leaves = build::leaves(self.temporary(value, &mut body));
            body.extend(
                leaves.into_iter().map(|leaf| build::statement(StatementKind::Println(vec![leaf]), *span)),
            );
        }
        let results = values.iter().map(|value| value.ty.clone()).collect();
        body.push(build::statement(StatementKind::Return(values), *span));
        let variables = std::mem::take(&mut self.frame.variables);
        let wrapper = Function { name: name.text.clone(), span: *span, parameters, results, variables, body };
        Ok(direct.unwrap_or_else(|| self.functions.add(wrapper)))
    }
}

/// The function that a call reaches, if it passes exactly these variables as they are.
fn direct_callee(outcome: &Outcome, variables: &[VariableId]) -> Option<FunctionId> {
    let (Outcome::Call(call, _) | Outcome::Value(Operand::Typed(Expr { kind: ExprKind::Call(call), .. }))) =
        outcome
    else {
        return None;
    };
    let is_plain = |argument: &Expr| matches!(argument.kind, ExprKind::Variable(_));
    match call.callee {
        Callee::Function(id)
            if call.arguments.len() == variables.len() && call.arguments.iter().all(is_plain) =>
        {
            Some(id)
        }
        _ => None,
    }
}

fn check_limits(ty: &Type, span: Span) -> Checked<()> {
    match ty {
        Type::Tensor(tensor) => build::check_shape(&tensor.shape, span),
        Type::Struct(record) => record.fields.iter().try_for_each(|field| check_limits(&field.ty, span)),
        Type::String => Ok(()),
    }
}

fn holds_function(ty: &Type) -> bool {
    matches!(ty, Type::Struct(record) if record.callable.is_some() || record.fields.iter().any(|field| holds_function(&field.ty)))
}
