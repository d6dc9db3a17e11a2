//! Function values and calls.
//!
//! A function value is a struct of its captures, whose type says which function it is. So every
//! callee is known at compile time, and a function that takes one is specialised on it.

use super::annotation::{Pattern, Slot};
use super::builtin::{Arguments, Builtin};
use super::constant::Constant;
use super::operand::Operand;
use super::scopes::Meaning;
use super::tree::{Block, Call, Callee, Expr, ExprKind, Extern, StatementKind};
use super::{Analyzer, Checked, build, counted, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Type;
use crate::syntax::ast::{self, Name};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::Arc;

#[derive(Clone)]
pub enum Callable<'a> {
    Builtin(Builtin),
    Function(&'a ast::Function),
    Extern(&'a ast::Prototype),
    Closure(&'a ast::Closure, Span, Vec<Capture<'a>>),
}

/// A name that a closure takes along: a constant, or else the next field of its struct.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Capture<'a> {
    pub name: &'a str,
    pub span: Span,
    pub constant: Option<Constant>,
}

impl<'a> Callable<'a> {
    pub fn name(&self) -> &'a str {
        match self {
            Self::Builtin(builtin) => builtin.name(),
            Self::Function(ast::Function { prototype, .. }) | &Self::Extern(prototype) => {
                &prototype.name.text
            }
            Self::Closure(..) => "closure",
        }
    }

    pub fn span(&self) -> Span {
        match self {
            Self::Builtin(_) => Span::default(),
            Self::Function(ast::Function { prototype, .. }) | &Self::Extern(prototype) => prototype.span,
            Self::Closure(_, span, _) => *span,
        }
    }

    pub fn parameters(&self) -> &'a [ast::Parameter] {
        match self {
            Self::Builtin(_) => &[],
            Self::Function(ast::Function { prototype, .. }) | &Self::Extern(prototype) => {
                &prototype.parameters
            }
            Self::Closure(closure, ..) => &closure.parameters,
        }
    }

    pub fn results(&self) -> Option<&'a [ast::Annotation]> {
        match self {
            Self::Function(function) => function.prototype.results.as_deref(),
            _ => None,
        }
    }

    pub fn captures(&self) -> &[Capture<'a>] {
        match self {
            Self::Closure(_, _, captures) => captures,
            _ => &[],
        }
    }
}

/// Numbers the callables, so that a type can name one.
#[derive(Default)]
pub struct Callables<'a> {
    all: Vec<Callable<'a>>,
    numbers: FxHashMap<(&'a str, Span, Vec<Capture<'a>>), u32>,
    externs: FxHashMap<Span, Arc<Extern>>,
}

impl<'a> Callables<'a> {
    pub fn get(&self, number: u32) -> &Callable<'a> {
        &self.all[number as usize]
    }

    fn number(&mut self, callable: Callable<'a>) -> u32 {
        *self.numbers.entry((callable.name(), callable.span(), callable.captures().to_vec())).or_insert_with(
            || {
                self.all.push(callable);
                self.all.len() as u32 - 1
            },
        )
    }
}

/// What a call comes to. Only a value can stand inside an expression.
pub enum Outcome {
    Value(Operand),
    /// A call with no result, or with several.
    Call(Call, Vec<Type>),
    Effect(StatementKind),
    /// The callee's expression, which is needed only for its effects, and then the call.
    After(Expr, Box<Outcome>),
}

impl Outcome {
    pub fn of_call(call: Call, mut results: Vec<Type>, span: Span) -> Self {
        match results.len() {
            1 => {
                Self::Value(Operand::Typed(Expr { kind: ExprKind::Call(call), ty: results.remove(0), span }))
            }
            _ => Self::Call(call, results),
        }
    }

    pub fn into_value(self, span: Span) -> Checked<Operand> {
        match self {
            Self::Value(value) => Ok(value),
            Self::After(first, outcome) => {
                let both = vec![first, outcome.into_value(span)?.settle()?];
                Ok(Operand::Typed(build::field(build::sequence(build::ANONYMOUS, both, span)?, 1, span)))
            }
            Self::Call(_, results) if !results.is_empty() => {
                let count = results.len();
                fail(
                    span,
                    format!("this call gives {count} values where one is needed; write `var a, b = …;`"),
                )
            }
            _ => fail(span, "this call gives no value"),
        }
    }
}

impl<'a> Analyzer<'a> {
    pub fn function_value(
        &mut self,
        callable: Callable<'a>,
        captured: Vec<(String, Expr)>,
        span: Span,
    ) -> Checked<Operand> {
        let name = callable.name();
        build::structure(name, captured, Some(self.callables.number(callable)), span).map(Operand::Typed)
    }

    pub fn closure(&mut self, closure: &'a ast::Closure, span: Span) -> Checked<Operand> {
        let (mut captures, mut captured) = (Vec::new(), Vec::new());
        let parts = closure.parts();
        self.operations += parts.len();
        self.spend(span)?;
        for name in BTreeSet::from_iter(parts.into_iter().filter_map(ast::Expr::as_name)) {
            let is_parameter = closure.parameters.iter().any(|parameter| parameter.name.text == name);
            let innermost = self.frame.scopes.find(name).filter(|_| !is_parameter);
            // A call skips names that are not functions, so a hidden function may be needed too.
            let is_other =
                |function: &&_| innermost.is_none_or(|innermost| !std::ptr::eq(innermost, *function));
            for binding in self.frame.scopes.find_function(name).filter(is_other).into_iter().chain(innermost)
            {
                let constant = match &binding.meaning {
                    Meaning::Constant(constant) => Some(constant.clone()),
                    meaning => {
                        captured.push((name.to_owned(), meaning.operand(span).settle()?));
                        None
                    }
                };
                captures.push(Capture { name, span: binding.span, constant });
            }
        }
        self.function_value(Callable::Closure(closure, span, captures), captured, span)
    }

    pub fn call(
        &mut self,
        callee: &'a ast::Expr,
        written: &'a [ast::Argument],
        span: Span,
    ) -> Checked<Outcome> {
        let callee = match callee.as_name() {
            Some(name) => self.look_up_function(name, callee.span)?,
            None => self.expression(callee)?,
        };
        let mut arguments = Arguments::default();
        for ast::Argument { keyword, value } in written {
            let value = self.expression(value)?;
            match keyword {
                Some(keyword) if arguments.keywords.iter().any(|(other, _)| other.text == keyword.text) => {
                    return fail(keyword.span, format!("the keyword `{}` is given twice", keyword.text));
                }
                Some(keyword) => arguments.keywords.push((keyword, value)),
                None if arguments.keywords.is_empty() => arguments.positional.push(value),
                None => {
                    return fail(
                        value.span(),
                        "an argument without a keyword cannot follow one with a keyword",
                    );
                }
            }
        }
        self.apply(callee, arguments, span)
    }

    pub fn apply(&mut self, callee: Operand, arguments: Arguments, span: Span) -> Checked<Outcome> {
        let Some(number) = callee.callable() else {
            return fail(callee.span(), format!("only a function can be called, not {callee}"));
        };
        let callee = callee.settle()?;
        let has_captures = matches!(&callee.ty, Type::Struct(record) if !record.fields.is_empty());
        let (captures, callee) = if has_captures { (Some(callee), None) } else { (None, Some(callee)) };
        let outcome = match self.callables.get(number).clone() {
            Callable::Builtin(builtin) => self.call_builtin(builtin, arguments, span)?,
            Callable::Extern(prototype) => {
                self.call_extern(prototype, positional(&Callable::Extern(prototype), arguments, span)?, span)?
            }
            other => self.call_function(number, captures, positional(&other, arguments, span)?, span)?,
        };
        Ok(match callee.filter(|callee| !build::is_simple(callee)) {
            Some(callee) => Outcome::After(callee, Box::new(outcome)),
            None => outcome,
        })
    }

    pub fn declare_extern(&mut self, prototype: &'a ast::Prototype) -> Checked<Arc<Extern>> {
        if let Some(declared) = self.callables.externs.get(&prototype.span) {
            return Ok(declared.clone());
        }
        let scalar = |annotation: Option<&'a ast::Annotation>, span| match annotation
            .map(|annotation| self.pattern(annotation))
            .transpose()?
        {
            Some(Pattern::Scalar(element)) => Ok(element),
            _ => fail(span, "an `extern def` takes and gives only scalars of stated types, as in `x: f64`"),
        };
        let parameters =
            prototype.parameters.iter().map(|each| scalar(each.annotation.as_ref(), each.name.span));
        let parameters = parameters.collect::<Checked<_>>()?;
        let result = match prototype.results.as_deref().unwrap_or_default() {
            [] => None,
            [result] => Some(scalar(Some(result), result.span)?),
            [_, second, ..] => return fail(second.span, "an `extern def` gives at most one result"),
        };
        let Name { text, span } = &prototype.name;
        let declared = Arc::new(Extern { name: text.clone(), span: *span, parameters, result });
        self.callables.externs.insert(prototype.span, declared.clone());
        Ok(declared)
    }

    fn call_extern(
        &mut self,
        prototype: &'a ast::Prototype,
        values: Vec<Operand>,
        span: Span,
    ) -> Checked<Outcome> {
        let declared = self.declare_extern(prototype)?;
        let slots = values
            .into_iter()
            .zip(&prototype.parameters)
            .map(|(value, parameter)| Slot::of(parameter, value));
        let arguments = self.conform_all(slots.collect())?;
        let results = declared.result.map(Type::scalar).into_iter().collect();
        Ok(Outcome::of_call(Call { callee: Callee::Extern(declared), arguments }, results, span))
    }

    /// The values of the right side of a statement: those of a list, or all the results of one call.
    pub fn values(&mut self, exprs: &'a [ast::Expr], block: &mut Block) -> Checked<Vec<Operand>> {
        match exprs {
            [ast::Expr { kind: ast::ExprKind::Call(callee, arguments), span, .. }] => {
                self.spend(*span)?;
                let outcome = self.call(callee, arguments, *span)?;
                Ok(self.perform(outcome, *span, block))
            }
            _ => self.expressions(exprs),
        }
    }

    /// Adds the statements that a call needs to `block`, and gives its results.
    pub fn perform(&mut self, outcome: Outcome, span: Span, block: &mut Block) -> Vec<Operand> {
        match outcome {
            Outcome::Value(value) => vec![value],
            Outcome::Effect(effect) => {
                block.push(build::statement(effect, span));
                Vec::new()
            }
            Outcome::After(first, outcome) => {
                self.temporary(first, block);
                self.perform(*outcome, span, block)
            }
            Outcome::Call(call, results) => {
                let ids: Vec<_> =
                    results.iter().map(|ty| self.new_variable(None, ty.clone(), span)).collect();
                block.push(build::statement(StatementKind::LetCall(ids.clone(), call), span));
                ids.into_iter()
                    .zip(results)
                    .map(|(id, ty)| Operand::Typed(build::variable(id, ty, span)))
                    .collect()
            }
        }
    }

    /// Evaluates `value` now, and gives an expression that reads it later.
    pub fn temporary(&mut self, value: Expr, block: &mut Block) -> Expr {
        let (ty, span) = (value.ty.clone(), value.span);
        let id = self.new_variable(None, ty.clone(), span);
        self.frame.origins.inherit(id, &value);
        block.push(build::statement(StatementKind::Let(id, value), span));
        build::variable(id, ty, span)
    }
}

/// The arguments of a function that is not built in: one for each parameter.
fn positional(callable: &Callable, arguments: Arguments, span: Span) -> Checked<Vec<Operand>> {
    if let Some((keyword, _)) = arguments.keywords.first() {
        return fail(keyword.span, "only built-in functions take keywords");
    }
    let (wanted, given) = (callable.parameters().len(), arguments.positional.len());
    if wanted != given {
        let message = format!("`{}` takes {}, not {given}", callable.name(), counted(wanted, "argument"));
        return Err(Diagnostic::at(span, message).with_note("it is defined here", callable.span()));
    }
    Ok(arguments.positional)
}
