//! Gives each parameter of a function its argument: by position, by keyword or by default.

use super::build::Lets;
use super::builtin::Arguments;
use super::call::Callable;
use super::names::suggestion;
use super::operand::Operand;
use super::{Analyzer, Checked, counted, fail, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::syntax::ast::{self, Name};

impl<'a> Analyzer<'a> {
    /// One value for each parameter. Where that changes their order, they are evaluated in `lets` first.
    pub fn in_order(
        &mut self,
        callable: &Callable<'a>,
        Arguments { positional, keywords }: Arguments,
        lets: &mut Lets,
        span: Span,
    ) -> Checked<Vec<Operand>> {
        let (name, parameters, count) = (callable.name(), callable.parameters(), positional.len());
        let refusal =
            |span, message| Diagnostic::at(span, message).with_note("it is defined here", callable.span());
        let least = parameters.iter().filter(|it| it.default.is_none()).count();
        if count > parameters.len() || count < least && keywords.is_empty() {
            let range = if least < parameters.len() { format!("{least} to ") } else { String::new() };
            return Err(refusal(
                span,
                format!("`{name}` takes {range}{}, not {count}", counted(parameters.len(), "argument")),
            ));
        }
        let mut given: Vec<_> = positional.into_iter().enumerate().collect();
        for (Name { text, span }, value) in keywords {
            let names = parameters.iter().map(|it| &*it.name.text);
            match names.clone().position(|own| own == text) {
                None => {
                    return Err(refusal(
                        *span,
                        format!("`{name}` has no keyword `{text}`{}", suggestion(text, names)),
                    ));
                }
                Some(position) if position < count => return fail(*span, format!("`{text}` is given twice")),
                Some(position) => given.push((position, value)),
            }
        }
        let is_in_order = given.is_sorted_by_key(|it| it.0);
        let mut values = vec![None; parameters.len()];
        for (position, value) in given {
            values[position] = Some(if is_in_order { value } else { self.evaluated(value, lets) });
        }
        let complete = |(value, parameter): (Option<_>, &'a ast::Parameter)| match (value, &parameter.default)
        {
            (Some(value), _) => Ok(value),
            (None, Some(default)) => self.default_value(default, span),
            (None, None) => {
                Err(refusal(span, format!("`{name}` needs the argument `{}`", parameter.name.text)))
            }
        };
        values.into_iter().zip(parameters).map(complete).collect()
    }

    pub fn evaluated(&mut self, value: Operand, lets: &mut Lets) -> Operand {
        match value {
            Operand::Typed(expr) => Operand::Typed(self.once(expr, lets)),
            Operand::Record(fields, span) => {
                Operand::Record(fields.into_iter().map(|it| self.evaluated(it, lets)).collect(), span)
            }
            constant => constant,
        }
    }

    /// It sees only the file's items, and is evaluated for each call.
    fn default_value(&mut self, default: &'a ast::Expr, call: Span) -> Checked<Operand> {
        let mut value = self.in_signature(&[], |analyzer| analyzer.expression(default))?;
        match &mut value {
            _ if !library::contains(default.span) => {}
            Operand::Typed(expr) => expr.move_to(call),
            Operand::Constant(_, span) | Operand::Record(_, span) => *span = call,
        }
        Ok(value)
    }
}
