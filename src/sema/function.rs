//! Specialising a function or a closure for the arguments of a call.

use super::annotation::Slot;
use super::call::{Callable, Outcome};
use super::names::NOT_CONSTANT_HINT;
use super::operand::Operand;
use super::results::{Stated, agree, fill_returns};
use super::scopes::{Binding, Meaning, Scopes};
use super::specialisation::{Key, Origin};
use super::statement::Flow;
use super::tree::{Block, Call, Callee, Expr, Function, FunctionId, StatementKind, VariableId};
use super::{Analyzer, Argument, Checked, Frame, build, convert, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Type;
use crate::syntax::ast;
use std::sync::Arc;

/// A specialisation whose body has yet to be analysed.
pub struct Pending<'a> {
    id: FunctionId,
    key: Key,
    /// The parameters and size names, as the call has bound them.
    signature: Vec<Binding<'a>>,
    /// For each argument that is passed, where it got its run-time sizes if it has any.
    origins: Vec<Option<Span>>,
}

impl<'a> Analyzer<'a> {
    pub fn call_function(
        &mut self,
        number: u32,
        captures: Option<Expr>,
        values: Vec<Operand>,
        span: Span,
    ) -> Checked<Outcome> {
        let callable = self.callables.get(number).clone();
        // An annotation may ask for a captured variable's shape. Only the callee evaluates that.
        let stand_in = captures.as_ref().map(|whole| build::variable(VariableId(0), whole.ty.clone(), span));
        let captured = captured_bindings(&callable, stand_in.as_ref());
        let (key, mut arguments, signature) = self.in_signature(&captured, |analyzer| {
            let (key, arguments) = analyzer.bind_arguments(callable.parameters(), values)?;
            let mut signature = analyzer.frame.scopes.innermost_block().to_vec();
            // The results' annotations see the parameters in the types that they were converted to.
            let stand_ins = signature.iter_mut().filter_map(|binding| match &mut binding.meaning {
                Meaning::ReadOnly(stand_in) => Some(stand_in),
                _ => None,
            });
            stand_ins.zip(&arguments).for_each(|(stand_in, argument)| stand_in.ty = argument.ty.clone());
            Checked::Ok((key, arguments, signature))
        })?;
        let captures_type = captures.as_ref().map(|captures| Argument::Typed(captures.ty.clone()));
        let site = if library::contains(span) { self.frame.site } else { Some(span) };
        let site = site.filter(|_| library::contains(callable.span()));
        let key = Arc::new((number, captures_type.into_iter().chain(key).collect(), site));
        arguments.splice(..0, captures);

        let id = match self.functions.find(&key) {
            Some(id) if self.functions[id].has_failed => return self.errors.consequence(span),
            Some(id) => id,
            None => {
                let origins = arguments
                    .iter()
                    .map(|it| it.ty.is_dynamic().then(|| self.frame.origins.of(it)))
                    .collect();
                self.specialise(&callable, key, signature, origins, span)?
            }
        };
        if let Some(constant) = library::contains(span).then(|| self.functions.take_constant(id)).flatten() {
            return Ok(Outcome::Value(Operand::Constant(constant, span)));
        }
        self.functions.note_call(self.frame.function, id, self.frame.in_index_notation, span);
        let specialisation = &mut self.functions[id];
        if specialisation.function.is_none() {
            specialisation.early_call.get_or_insert(span);
        }
        let Some(results) = specialisation.results.clone() else {
            let message =
                format!("`{}` calls itself, so it must state the types of its results", callable.name());
            return Err(Diagnostic::at(span, message).with_note(
                "write them after its parameters, as in `-> i64` or `-> f32<N>`",
                callable.span(),
            ));
        };
        Ok(Outcome::of_call(Call { callee: Callee::Function(id), arguments }, results, span))
    }

    /// Gives what the call is specialised on, and the arguments that are passed at run time.
    pub fn bind_arguments(
        &mut self,
        parameters: &'a [ast::Parameter],
        values: Vec<Operand>,
    ) -> Checked<(Vec<Argument>, Vec<Expr>)> {
        let (mut constants, mut slots) = (Vec::new(), Vec::new());
        for (parameter, value) in parameters.iter().zip(values) {
            let stays_constant = parameter.annotation.is_none() && library::contains(parameter.name.span);
            match value {
                Operand::Constant(constant, _) if parameter.is_const || stays_constant => {
                    self.declare(&parameter.name, Meaning::Constant(constant.clone()))?;
                    constants.push(Some(constant));
                }
                // A function is known at compile time whether or not its parameter says so.
                _ if parameter.is_const && value.callable().is_none() => {
                    let message =
                        format!("`const {}` needs a compile-time constant, not {value}", parameter.name.text);
                    return Err(Diagnostic::at(value.span(), message).with_note(NOT_CONSTANT_HINT, None));
                }
                _ => {
                    // Other annotations may ask for its shape. Only the callee evaluates that.
                    let ty = match parameter.annotation.as_ref().map(|it| self.pattern(it)).transpose()? {
                        Some(super::annotation::Pattern::Scalar(element)) => Type::scalar(element),
                        _ => convert::agreed_type(&[&value])?,
                    };
                    let stand_in = build::variable(VariableId(0), ty, value.span());
                    self.declare(&parameter.name, Meaning::ReadOnly(stand_in))?;
                    slots.push(Slot::of(parameter, value));
                    constants.push(None);
                }
            }
        }
        let arguments = self.conform_all(slots)?;
        let mut typed = arguments.iter().map(|argument| Argument::Typed(argument.ty.clone()));
        let key = constants
            .into_iter()
            .filter_map(|constant| constant.map(Argument::Constant).or_else(|| typed.next()));
        Ok((key.collect(), arguments))
    }

    fn specialise(
        &mut self,
        callable: &Callable<'a>,
        key: Key,
        signature: Vec<Binding<'a>>,
        origins: Vec<Option<Span>>,
        call: Span,
    ) -> Checked<FunctionId> {
        let origin = Origin { key: key.clone(), name: callable.name(), caller: self.frame.function, call };
        let id = self.functions.begin(origin, callable.span()).inspect_err(|_| self.give_up())?;
        let (results, are_certain) = match (callable.results(), callable) {
            (Some(annotations), _) => {
                let stated =
                    self.in_signature(&signature, |analyzer| analyzer.stated_results(annotations, &key.1));
                stated.inspect_err(|_| self.functions[id].has_failed = true)?
            }
            (None, Callable::Function(function)) if !function.returns_values => (Some(Vec::new()), false),
            (None, _) => (None, false),
        };
        self.functions[id].results = results;
        let pending = Pending { id, key, signature, origins };
        // The caller need not wait for such a body, so only a true cycle of unstated results fails.
        if are_certain {
            self.pending.push(pending);
        } else {
            self.define(pending)?;
        }
        Ok(id)
    }

    pub fn define(&mut self, pending: Pending<'a>) -> Checked<()> {
        let (id, site) = (pending.id, pending.key.2);
        let frame = Frame { function: Some(id), site, ..Frame::default() };
        let function = self.in_frame(frame, |analyzer| analyzer.function(pending));
        let mut function = function.inspect_err(|_| {
            self.functions.failed.get_or_insert(id);
            self.functions[id].has_failed = true;
        })?;
        site.into_iter().for_each(|site| function.move_to(site));
        self.functions[id].results = Some(function.results.clone());
        self.functions[id].function = Some(function);
        Ok(())
    }

    fn function(&mut self, Pending { id, key, signature, origins }: Pending<'a>) -> Checked<Function> {
        let callable = self.callables.get(key.0).clone();
        let (name, span) = (callable.name(), callable.span());
        let parameters = self.declare_parameters(&callable, &key.1, signature)?;
        let mut body = Block::new();
        for (&parameter, origin) in parameters.iter().zip(origins) {
            origin.into_iter().for_each(|origin| self.frame.origins.set(parameter, origin));
        }
        let slots = callable
            .parameters()
            .iter()
            .map(|it| Ok(Slot::of(it, self.look_up(&it.name.text, it.name.span)?)));
        let slots = slots.collect::<Checked<_>>()?;
        self.tie_sizes(slots, &mut body)?;
        let signature = self.frame.scopes.innermost_block().to_vec();
        self.frame.stated = callable.results().map(|annotations| Stated { annotations, signature });
        let (flow, end) = match callable {
            Callable::Function(function) => {
                (self.statements(&function.body.statements, &mut body)?, function.body.end)
            }
            Callable::Closure(closure, ..) => {
                let flow =
                    self.return_statement(std::slice::from_ref(&closure.body), closure.body.span, &mut body);
                (self.frame.origins.conclude(flow)?, span)
            }
            _ => unreachable!("it has no body"),
        };

        if self.frame.has_failed {
            return self.errors.consequence(span);
        }
        let returns = std::mem::take(&mut self.frame.returns);
        if let ([(values, _)], [_], true) = (&returns[..], &body[..], library::contains(span))
            && let [Operand::Constant(constant, _)] = &values[..]
            && matches!(body[0].kind, StatementKind::Return(_))
        {
            self.functions[id].constant = Some(constant.clone());
        }
        let expected = &self.functions[id];
        let (results, returns) = match (&expected.results, returns.is_empty()) {
            (Some(stated), true) => (stated.clone(), Vec::new()),
            (Some(guess), _) if expected.early_call.is_some() => agree(returns, guess)?,
            _ => agree(returns, &self.frame.conformed)?,
        };
        if let Some(call) = expected.early_call.filter(|_| expected.results.as_ref() != Some(&results)) {
            let message =
                format!("`{name}` calls itself, so its stated results must settle every type and size");
            return Err(
                Diagnostic::at(call, message).with_note("annotate them, and their fields, in full", span)
            );
        }
        if flow == Flow::Continues && (!results.is_empty() || callable.results().is_some()) {
            let error = Diagnostic::at(end, format!("`{name}` can reach its end without returning a value"));
            return Err(error.with_note("in this function", span));
        }
        if let Callable::Function(function) = callable {
            self.observe(function.prototype.name.span, || super::survey::results(&results));
        }
        fill_returns(&mut body, &mut returns.into_iter());
        Ok(Function {
            name: name.into(),
            span,
            parameters,
            results,
            variables: std::mem::take(&mut self.frame.variables),
            body,
        })
    }

    fn declare_parameters(
        &mut self,
        callable: &Callable<'a>,
        arguments: &[Argument],
        signature: Vec<Binding<'a>>,
    ) -> Checked<Vec<VariableId>> {
        let (captures, arguments) = arguments.split_at(arguments.len() - callable.parameters().len());
        let mut parameters = Vec::new();
        let whole = captures.first().and_then(|captures| {
            let (Argument::Typed(ty), span) = (captures, callable.span()) else { return None };
            parameters.push(self.new_variable(None, ty.clone(), span));
            Some(build::variable(parameters[0], ty.clone(), span))
        });
        self.frame.scopes = Scopes::inside(captured_bindings(callable, whole.as_ref()));
        let mut constants =
            signature.into_iter().filter(|binding| matches!(binding.meaning, Meaning::Constant(_)));
        constants.try_for_each(|binding| {
            if let Meaning::Constant(constant) = &binding.meaning {
                self.observe(binding.span, || format!(" = {constant}"));
            }
            self.frame.scopes.declare(binding)
        })?;
        for (parameter, argument) in callable.parameters().iter().zip(arguments) {
            if let Argument::Typed(ty) = argument {
                parameters.push(self.declare_variable(&parameter.name, ty.clone())?);
            }
        }
        Ok(parameters)
    }
}

/// The names that a closure has taken along. Those that are not constants are the fields of `whole`.
fn captured_bindings<'a>(callable: &Callable<'a>, whole: Option<&Expr>) -> Vec<Binding<'a>> {
    let mut fields = (0..).map_while(|index| Some(build::field(whole?.clone(), index, callable.span())));
    let bindings = callable.captures().iter().filter_map(|capture| {
        let constant = capture.constant.clone().map(Meaning::Constant);
        let meaning = constant.or_else(|| fields.next().map(Meaning::ReadOnly))?;
        Some(Binding { name: capture.name, span: capture.span, meaning })
    });
    bindings.collect()
}
