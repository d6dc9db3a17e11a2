//! The types of a function's results: as it states them, and as its `return` statements agree on them.

use super::annotation::{Pattern, Slot};
use super::operand::{Operand, describe};
use super::scopes::Binding;
use super::statement::Flow;
use super::tree::{Block, Expr, ExprKind, StatementKind};
use super::{Analyzer, Argument, Checked, build, convert, counted};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Type};
use crate::syntax::ast;

/// The stated results of the function being analysed, with the names that they can see.
pub struct Stated<'a> {
    pub annotations: &'a [ast::Annotation],
    pub signature: Vec<Binding<'a>>,
}

impl<'a> Analyzer<'a> {
    /// The types that annotations state, and whether they are certain.
    ///
    /// Where they leave something open, as `-> Point` may, a recursive call needs a guess: the type of a
    /// parameter of that struct or shape, or else `f64`. Returns improve on it, and the last checks it.
    pub fn stated_results(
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
                    let plain = self.fill_in(Some(annotation), Some(Element::F64), 0)?;
                    let shape = plain.as_ref().and_then(Type::as_tensor).map(|ty| &ty.shape).filter(|it| !it.is_empty());
                    let is_alike = |ty: &&Type| ty.as_tensor().is_some_and(|ty| Some(&ty.shape) == shape);
                    given.clone().find(is_alike).cloned().or(plain)
                }
            });
        }
        Ok((results.into_iter().collect(), are_certain))
    }

    /// Adds a `Return` whose values [`fill_returns`] puts in later.
    pub fn return_statement(
        &mut self,
        exprs: &'a [ast::Expr],
        span: Span,
        block: &mut Block,
    ) -> Checked<Flow> {
        let mut values = self.values(exprs, block)?;
        if let Some(Stated { annotations, signature }) = &self.frame.stated {
            if values.len() != annotations.len() {
                let message =
                    format!("this returns {}, not {}", counted(values.len(), "value"), annotations.len());
                return Err(Diagnostic::at(span, message)
                    .with_note("the results are stated here", annotations[0].span));
            }
            let (annotations, signature) = (*annotations, signature.clone());
            let typed = self
                .in_signature(&signature, |analyzer| analyzer.conform_results(&values, annotations, block))?;
            self.frame.conformed = typed.iter().map(|value| value.ty.clone()).collect();
            values = values.into_iter().zip(typed).map(with_weak_parts).collect();
        }
        self.improve_guess(&values);
        self.frame.returns.push((values, span));
        block.push(build::statement(StatementKind::Return(Vec::new()), span));
        Ok(Flow::Jumps)
    }

    fn conform_results(
        &mut self,
        values: &[Operand],
        annotations: &'a [ast::Annotation],
        block: &mut Block,
    ) -> Checked<Vec<Expr>> {
        let slots = |values: Vec<Operand>| {
            let slot = |(value, annotation)| Slot { value, annotation: Some(annotation), name: None };
            values.into_iter().zip(annotations).map(slot).collect()
        };
        let mut typed = self.conform_all(slots(values.to_vec()))?;
        if typed.iter().any(|value| value.ty.is_dynamic()) {
            typed = typed.into_iter().map(|value| self.temporary(value, block)).collect();
            self.tie_sizes(slots(typed.iter().cloned().map(Operand::Typed).collect()), block)?;
        }
        Ok(typed)
    }

    /// Takes a return's types as those of a recursive call, until one has relied on the guess.
    fn improve_guess(&mut self, values: &[Operand]) {
        let Some(own) = self.frame.function.map(|own| &mut self.functions[own]) else { return };
        let suits = |(value, ty): (&Operand, &Type)| matches!(convert::adopt(value.clone(), ty), Ok(Some(_)));
        let is_kept = own.results.as_ref().is_some_and(|guess| values.iter().zip(guess).all(suits));
        if own.early_call.is_none() && !is_kept && (self.frame.stated.is_some() || values.is_empty()) {
            own.results = Some(self.frame.conformed.clone());
        }
    }
}

/// A value that has been checked against its annotation, with the weak numbers that it was written
/// with. Where the annotation leaves the element type open, they may yet adopt another return's.
fn with_weak_parts((written, typed): (Operand, Expr)) -> Operand {
    match (written, typed) {
        (Operand::Record(fields, span), Expr { kind: ExprKind::Struct(parts), .. }) => {
            Operand::Record(fields.into_iter().zip(parts).map(with_weak_parts).collect(), span)
        }
        (written, _) if written.as_weak().is_some() => written,
        (_, typed) => Operand::Typed(typed),
    }
}

/// `stated`, but for the parts that some of these values have given a type.
fn refined(stated: &Type, values: &[&Operand]) -> Type {
    let typed = values.iter().find_map(|value| match value {
        Operand::Typed(expr) => Some(expr.ty.clone()),
        _ => None,
    });
    let (None, Type::Struct(record)) = (&typed, stated) else {
        return typed.unwrap_or_else(|| stated.clone());
    };
    let fields = record.fields.iter().enumerate().map(|(index, field)| Field {
        name: field.name.clone(),
        ty: refined(&field.ty, &convert::written_fields(values, index)),
    });
    Type::structure(record.name.clone(), fields.collect())
}

/// The types on which all returns agree, and each return's values in those types.
///
/// `stated` has the types that weak values take if no return gives another. It is empty if none are stated.
pub fn agree(returns: Vec<(Vec<Operand>, Span)>, stated: &[Type]) -> Checked<(Vec<Type>, Vec<Vec<Expr>>)> {
    let (count, first) = returns.first().map_or((0, Span::default()), |(values, span)| (values.len(), *span));
    if let Some((values, span)) = returns.iter().find(|(values, _)| values.len() != count) {
        let message =
            format!("this returns {}, but an earlier `return` gives {count}", counted(values.len(), "value"));
        return Err(Diagnostic::at(*span, message).with_note("the earlier one", first));
    }
    let column = |position: usize| returns.iter().map(|(values, _)| &values[position]).collect::<Vec<_>>();
    let agreed = |position| match stated.get(position) {
        Some(stated) => Ok(refined(stated, &column(position))),
        None => convert::agreed_type(&column(position)),
    };
    let types = (0..count).map(agreed).collect::<Checked<Vec<_>>>()?;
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
pub fn fill_returns(block: &mut Block, returns: &mut impl Iterator<Item = Vec<Expr>>) {
    for statement in block {
        match &mut statement.kind {
            StatementKind::Return(values) => *values = returns.next().expect("each return was recorded"),
            other => other.parts_mut().1.into_iter().for_each(|inner| fill_returns(inner, returns)),
        }
    }
}
