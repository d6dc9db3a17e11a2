//! Specialising a function or a closure for the arguments of a call, and typing its results.

use super::annotation::{Pattern, Slot};
use super::call::{Callable, Outcome};
use super::names::{Binding, Meaning, NOT_CONSTANT_HINT, Scopes};
use super::operand::{Operand, describe};
use super::specialisation::{Key, Origin};
use super::statement::Flow;
use super::tree::{Block, Call, Callee, Expr, Function, FunctionId, StatementKind, VariableId};
use super::{Analyzer, Argument, Checked, Frame, build, convert, counted};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Type};
use crate::syntax::ast;
use std::sync::Arc;

/// A specialisation whose body has yet to be analysed.
pub struct Pending<'a> {
    id: FunctionId,
    key: Key,
    /// The parameters and size names, as the call has bound them.
    signature: Vec<Binding<'a>>,
}

/// The stated results of the function being analysed, with the names that they can see.
pub struct Stated<'a> {
    annotations: &'a [ast::Annotation],
    signature: Vec<Binding<'a>>,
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
        let captured_constants = callable.captures().iter().filter_map(|capture| {
            Some(Binding {
                name: capture.name,
                span: capture.span,
                meaning: Meaning::Constant(capture.constant.clone()?),
            })
        });
        let (key, mut arguments, signature) =
            self.in_signature(&captured_constants.collect::<Vec<_>>(), |analyzer| {
                let (key, arguments) = analyzer.bind_arguments(callable.parameters(), values)?;
                Checked::Ok((key, arguments, analyzer.frame.scopes.innermost_block().to_vec()))
            })?;
        let captures_type = captures.as_ref().map(|captures| Argument::Typed(captures.ty.clone()));
        let key = Arc::new((number, captures_type.into_iter().chain(key).collect()));
        arguments.splice(..0, captures);

        let id = match self.functions.find(&key) {
            Some(id) => id,
            None => self.specialise(&callable, key, signature, span)?,
        };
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
    fn bind_arguments(
        &mut self,
        parameters: &'a [ast::Parameter],
        values: Vec<Operand>,
    ) -> Checked<(Vec<Argument>, Vec<Expr>)> {
        let (mut constants, mut slots) = (Vec::new(), Vec::new());
        for (parameter, value) in parameters.iter().zip(values) {
            match value {
                Operand::Constant(constant, _) if parameter.is_const => {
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
                    // Other annotations may ask for its shape. A size is a constant, so none reads it.
                    let stand_in =
                        build::variable(VariableId(0), convert::agreed_type(&[&value])?, value.span());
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
        call: Span,
    ) -> Checked<FunctionId> {
        let origin = Origin { key: key.clone(), name: callable.name(), caller: self.frame.function, call };
        let id = self.functions.begin(origin, callable.span())?;
        let (results, are_certain) = match (callable.results(), callable) {
            (Some(annotations), _) => {
                self.in_signature(&signature, |analyzer| analyzer.stated_results(annotations, &key.1))?
            }
            (None, Callable::Function(function)) if !function.returns_values => (Some(Vec::new()), false),
            (None, _) => (None, false),
        };
        self.functions[id].results = results;
        let pending = Pending { id, key, signature };
        // The caller need not wait for such a body, so only a true cycle of unstated results fails.
        if are_certain {
            self.pending.push(pending);
        } else {
            self.define(pending)?;
        }
        Ok(id)
    }

    /// The types that annotations state, and whether they are certain.
    ///
    /// Where they leave something open, as `-> Point` may, a recursive call needs a guess: the type of
    /// a parameter, or else `f64`. The first `return` improves on it, and the last checks it.
    fn stated_results(
        &mut self,
        annotations: &'a [ast::Annotation],
        arguments: &[Argument],
    ) -> Checked<(Option<Vec<Type>>, bool)> {
        let given = arguments.iter().filter_map(|argument| match argument {
            Argument::Typed(ty) => Some(ty),
            Argument::Constant(_) => None,
        });
        let (mut results, mut are_certain) = (Vec::new(), true);
        for annotation in annotations {
            let stated = self.stated_type(annotation)?;
            are_certain &= stated.is_some();
            results.push(match (stated, self.pattern(annotation)?) {
                (Some(ty), _) => Some(ty),
                (None, Pattern::Struct(definition)) => {
                    let is_alike = |ty: &&Type| matches!(ty, Type::Struct(record) if record.name == definition.name.text);
                    given.clone().find(is_alike).cloned().or(self.fill_in(Some(annotation), Some(Element::F64), 0)?)
                }
                (None, _) => {
                    let first = given.clone().filter_map(Type::as_tensor).find(|ty| !ty.shape.is_empty());
                    self.fill_in(Some(annotation), Some(first.map_or(Element::F64, |ty| ty.element)), 0)?
                }
            });
        }
        Ok((results.into_iter().collect(), are_certain))
    }

    pub fn define(&mut self, pending: Pending<'a>) -> Checked<()> {
        let id = pending.id;
        let frame = Frame { function: Some(id), ..Frame::default() };
        let function = self.in_frame(frame, |analyzer| analyzer.function(pending));
        let function = function.inspect_err(|_| {
            self.functions.failed.get_or_insert(id);
        })?;
        self.functions[id].results = Some(function.results.clone());
        self.functions[id].function = Some(function);
        Ok(())
    }

    fn function(&mut self, Pending { id, key, signature }: Pending<'a>) -> Checked<Function> {
        let callable = self.callables.get(key.0).clone();
        let (name, span) = (callable.name(), callable.span());
        self.frame.stated =
            callable.results().map(|annotations| Stated { annotations, signature: signature.clone() });
        let parameters = self.declare_parameters(&callable, &key.1, signature)?;
        let mut body = Block::new();
        let (flow, end) = match callable {
            Callable::Function(function) => {
                (self.statements(&function.body.statements, &mut body)?, function.body.end)
            }
            Callable::Closure(closure, ..) => (
                self.return_statement(std::slice::from_ref(&closure.body), closure.body.span, &mut body)?,
                span,
            ),
            Callable::Builtin(_) | Callable::Extern(_) => unreachable!("it has no body"),
        };

        let returns = std::mem::take(&mut self.frame.returns);
        let expected = &self.functions[id];
        let (results, returns) = match (&expected.results, returns.is_empty()) {
            (Some(stated), true) => (stated.clone(), Vec::new()),
            _ => agree(returns)?,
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
        fill_returns(&mut body, &mut returns.into_iter());
        if flow == Flow::Diverges && !results.is_empty() {
            let never_used = results.iter().map(|ty| build::placeholder(ty, end)).collect();
            body.push(build::statement(StatementKind::Return(never_used), end));
        }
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
        let (mut parameters, mut captured) = (Vec::new(), Vec::new());
        if let [Argument::Typed(ty @ Type::Struct(record))] = captures {
            let span = callable.span();
            let id = self.new_variable(None, ty.clone(), span);
            parameters.push(id);
            captured.extend(
                (0..record.fields.len())
                    .map(|index| build::field(build::variable(id, ty.clone(), span), index, span)),
            );
        }
        let mut captured = captured.into_iter().map(Meaning::ReadOnly);
        self.frame.scopes = Scopes::inside(callable.captures().iter().filter_map(|capture| {
            let meaning = capture.constant.clone().map(Meaning::Constant).or_else(|| captured.next())?;
            Some(Binding { name: capture.name, span: capture.span, meaning })
        }));
        let mut constants =
            signature.into_iter().filter(|binding| matches!(binding.meaning, Meaning::Constant(_)));
        constants.try_for_each(|constant| self.frame.scopes.declare(constant))?;
        for (parameter, argument) in callable.parameters().iter().zip(arguments) {
            if let Argument::Typed(ty) = argument {
                parameters.push(self.declare_variable(&parameter.name, ty.clone())?);
            }
        }
        Ok(parameters)
    }

    /// Adds a `Return` whose values [`fill_returns`] puts in later.
    pub fn return_statement(
        &mut self,
        exprs: &'a [ast::Expr],
        span: Span,
        block: &mut Block,
    ) -> Checked<Flow> {
        let values = self.values(exprs, block)?.into_iter().map(|value| value.fixed("returned"));
        let mut values: Vec<_> = values.collect::<Checked<_>>()?;
        if let Some(Stated { annotations, signature }) = &self.frame.stated {
            if values.len() != annotations.len() {
                let message =
                    format!("this returns {}, not {}", counted(values.len(), "value"), annotations.len());
                return Err(Diagnostic::at(span, message)
                    .with_note("the results are stated here", annotations[0].span));
            }
            let slots = values.into_iter().zip(*annotations);
            let slots = slots
                .map(|(value, annotation)| Slot { value, annotation: Some(annotation), name: None })
                .collect();
            let typed = self.in_signature(&signature.clone(), |analyzer| analyzer.conform_all(slots))?;
            if let Some(own) = self.frame.function.filter(|&own| self.functions[own].early_call.is_none()) {
                self.functions[own].results = Some(typed.iter().map(|value| value.ty.clone()).collect());
            }
            values = typed.into_iter().map(Operand::Typed).collect();
        }
        self.frame.returns.push((values, span));
        block.push(build::statement(StatementKind::Return(Vec::new()), span));
        Ok(Flow::Jumps)
    }
}

/// The types on which all returns agree, and each return's values in those types.
fn agree(returns: Vec<(Vec<Operand>, Span)>) -> Checked<(Vec<Type>, Vec<Vec<Expr>>)> {
    let (count, first) = returns.first().map_or((0, Span::default()), |(values, span)| (values.len(), *span));
    if let Some((values, span)) = returns.iter().find(|(values, _)| values.len() != count) {
        let message =
            format!("this returns {}, but an earlier `return` gives {count}", counted(values.len(), "value"));
        return Err(Diagnostic::at(*span, message).with_note("the earlier one", first));
    }
    let column = |position: usize| returns.iter().map(|(values, _)| &values[position]).collect::<Vec<_>>();
    let types =
        (0..count).map(|position| convert::agreed_type(&column(position))).collect::<Checked<Vec<_>>>()?;
    let typed_at = |position: usize| {
        column(position).into_iter().find(|value| value.as_weak().is_none()).map(Operand::span)
    };
    let sources: Vec<_> = (0..count).map(|position| typed_at(position).unwrap_or(first)).collect();
    let adopt = |(value, (ty, &source)): (Operand, (&Type, &Span))| {
        let (given, span) = (value.to_string(), value.span());
        convert::adopt(value, ty)?.ok_or_else(|| {
            Diagnostic::at(span, format!("this returns {given}, but another `return` gives {}", describe(ty)))
                .with_note("the other one", source)
        })
    };
    let typed = returns
        .into_iter()
        .map(|(values, _)| values.into_iter().zip(types.iter().zip(&sources)).map(adopt).collect());
    let typed = typed.collect::<Checked<_>>()?;
    Ok((types, typed))
}

/// Gives each `Return` its values, in the order in which they were analysed.
fn fill_returns(block: &mut Block, returns: &mut impl Iterator<Item = Vec<Expr>>) {
    for statement in block {
        match &mut statement.kind {
            StatementKind::Return(values) => *values = returns.next().expect("each return was recorded"),
            StatementKind::If(_, then, otherwise) => {
                fill_returns(then, returns);
                fill_returns(otherwise, returns);
            }
            StatementKind::While(_, body) | StatementKind::For { body, .. } => fill_returns(body, returns),
            _ => {}
        }
    }
}
