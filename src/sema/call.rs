//! Function values and calls.
//!
//! A function value is a struct of its captures, whose type says which function it is. So every
//! callee is known at compile time, and a function that takes one is specialised on it.

use super::annotation::{Pattern, Slot};
use super::build::Lets;
use super::builtin::{Arguments, Builtin};
use super::constant::Constant;
use super::operand::Operand;
use super::scopes::Meaning;
use super::tree::{Block, Call, Callee, Expr, ExprKind, Extern, StatementKind};
use super::{Analyzer, Checked, build, fail, library, shaping};
use crate::diagnostics::Span;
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
    /// What `grad(f)` and its like give. Its fields are the library's function that does the work, and `f`.
    OfFirst,
    /// A function, which is its first field, with all its arguments but the first, and their keywords.
    Partial(Vec<Capture<'a>>, Vec<Option<&'a Name>>),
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
            Self::OfFirst => "derivative",
            Self::Partial(..) => "partial",
        }
    }

    pub fn span(&self) -> Span {
        match self {
            Self::Builtin(_) | Self::OfFirst | Self::Partial(..) => Span::default(),
            Self::Function(ast::Function { prototype, .. }) | &Self::Extern(prototype) => prototype.span,
            Self::Closure(_, span, _) => *span,
        }
    }

    pub fn parameters(&self) -> &'a [ast::Parameter] {
        match self {
            Self::Builtin(_) | Self::OfFirst | Self::Partial(..) => &[],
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
            Self::Closure(_, _, captures) | Self::Partial(captures, _) => captures,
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
    /// Values that are computed ahead of the call.
    After(Lets, Box<Outcome>),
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

    pub fn after(self, lets: Lets) -> Self {
        if lets.0.is_empty() { self } else { Self::After(lets, Box::new(self)) }
    }

    fn count(&self) -> usize {
        match self {
            Self::Value(_) => 1,
            Self::Call(_, results) => results.len(),
            Self::Effect(_) => 0,
            Self::After(_, outcome) => outcome.count(),
        }
    }

    pub fn into_value(self, span: Span) -> Checked<Operand> {
        match self {
            Self::Value(value) => Ok(value),
            Self::After(lets, outcome) => {
                Ok(Operand::Typed(lets.around(outcome.into_value(span)?.settle()?)))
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
            Some(name) if name.starts_with(ast::OPERATOR) => {
                let operands = written.iter().map(|it| self.expression(&it.value)).collect::<Checked<_>>()?;
                return self.call_operator(name, operands, callee.span);
            }
            Some(name) => self.look_up_function(name, callee.span)?,
            None => self.expression(callee)?,
        };
        let mut arguments = Arguments::default();
        let is_concat = callee
            .callable()
            .is_some_and(|it| matches!(self.callables.get(it), Callable::Builtin(Builtin::Concat)));
        let is_alone = written.iter().filter(|it| it.keyword.is_none()).count() == 1;
        for ast::Argument { keyword, value } in written {
            let value = match &value.kind {
                // The parts of `concat([a, b])` may differ in length, which a list's items may not.
                ast::ExprKind::List(items) if is_concat && is_alone && keyword.is_none() => {
                    let items = self.expressions(items)?;
                    if items.len() > 1
                        && items.iter().any(|it| it.tensor_type().is_some_and(|ty| !ty.shape.is_empty()))
                    {
                        arguments.positional = items;
                        continue;
                    }
                    shaping::stack(items, value.span)?
                }
                _ => self.expression(value)?,
            };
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

    pub fn apply(&mut self, callee: Operand, arguments: Arguments<'a>, span: Span) -> Checked<Outcome> {
        let Some(number) = callee.callable() else {
            return fail(callee.span(), format!("only a function can be called, not {callee}"));
        };
        let callee = callee.settle()?;
        let has_captures = matches!(&callee.ty, Type::Struct(record) if !record.fields.is_empty());
        let (callable, mut lets) = (self.callables.get(number).clone(), Lets::default());
        match callable {
            Callable::OfFirst => return self.apply_of_first(callee, arguments, span),
            Callable::Partial(rest, names) => return self.apply_partial(callee, rest, names, arguments),
            _ => {}
        }
        // The callee's own expression may have effects, which come first.
        let is_inline = has_captures && arguments.keywords.is_empty();
        let captures =
            Some(if is_inline { callee } else { self.once(callee, &mut lets) }).filter(|_| has_captures);
        let outcome = match callable {
            Callable::Builtin(builtin) => self.call_builtin(builtin, arguments, span)?,
            _ => {
                let values = self.in_order(&callable, arguments, &mut lets, span)?;
                match callable {
                    Callable::Extern(prototype) => self.call_extern(prototype, values, span)?,
                    _ => self.call_function(number, captures, values, span)?,
                }
            }
        };
        Ok(outcome.after(lets))
    }

    pub fn declare_extern(&mut self, prototype: &'a ast::Prototype) -> Checked<Arc<Extern>> {
        if let Some(declared) = self.callables.externs.get(&prototype.span) {
            return Ok(declared.clone());
        }
        let mut scalar = |annotation: Option<&'a ast::Annotation>, span| match annotation
            .map(|annotation| self.pattern(annotation))
            .transpose()?
        {
            Some(Pattern::Scalar(element)) if element.is_extended() => {
                fail(span, format!("an `extern def` cannot take or give {element}"))
            }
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

    /// The values of the right side of a statement. A call at the end of the list gives all its results.
    pub fn values(&mut self, exprs: &'a [ast::Expr], block: &mut Block) -> Checked<Vec<Operand>> {
        let [earlier @ .., ast::Expr { kind: ast::ExprKind::Call(callee, arguments), span, .. }] = exprs
        else {
            return self.expressions(exprs);
        };
        let (mut values, mut lets) = (self.expressions(earlier)?, Lets::default());
        self.spend(*span)?;
        let outcome = self.deeper(*span, |analyzer| analyzer.call(callee, arguments, *span))?;
        if !earlier.is_empty() && outcome.count() < 2 {
            values.push(outcome.into_value(*span)?);
            return Ok(values);
        }
        values = values.into_iter().map(|value| self.evaluated(value, &mut lets)).collect();
        block.extend(lets.statements(*span));
        values.extend(self.perform(outcome, *span, block));
        Ok(values)
    }

    /// Adds the statements that a call needs to `block`, and gives its results.
    pub fn perform(&mut self, outcome: Outcome, span: Span, block: &mut Block) -> Vec<Operand> {
        match outcome {
            Outcome::Value(value) => vec![value],
            Outcome::Effect(StatementKind::Assert(holds, _))
                if library::contains(span) && build::constant_scalar(&holds) == Some(true) =>
            {
                Vec::new()
            }
            Outcome::Effect(effect) => {
                block.push(build::statement(effect, span));
                Vec::new()
            }
            Outcome::After(lets, outcome) => {
                block.extend(lets.statements(span));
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
