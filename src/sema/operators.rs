//! Operators: the built-in ones, and the choice among a program's own definitions.

use super::builtin::Arguments;
use super::call::{Callable, Outcome};
use super::constant::Array;
use super::operand::Operand;
use super::{Analyzer, Checked, arithmetic, fail, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Type;
use crate::syntax::ast::{self, BinaryOp, UnaryOp, operator_name};

fn is_struct(operand: &Operand) -> bool {
    matches!(operand, Operand::Record(..))
        || matches!(operand, Operand::Typed(it) if matches!(it.ty, Type::Struct(_)))
}

impl<'a> Analyzer<'a> {
    pub fn unary(&mut self, op: UnaryOp, operand: Operand, span: Span) -> Checked<Operand> {
        match is_struct(&operand) {
            true => self.call_operator(&operator_name(op.symbol()), vec![operand], span)?.into_value(span),
            false => arithmetic::unary(op, operand, span),
        }
    }

    /// Any binary operator that evaluates both of its operands.
    pub fn binary(&mut self, op: BinaryOp, left: Operand, right: Operand, span: Span) -> Checked<Operand> {
        match (op, self.as_element(&left).zip(self.as_element(&right))) {
            (BinaryOp::Eq | BinaryOp::Ne, Some((a, b))) => {
                Ok(Operand::array(Array::bool((a == b) == (op == BinaryOp::Eq)), span))
            }
            // The library asks this of an argument that may have been left out.
            (BinaryOp::Eq | BinaryOp::Ne, _)
                if library::contains(span) && left.is_string() != right.is_string() =>
            {
                Ok(Operand::array(Array::bool(op == BinaryOp::Ne), span))
            }
            _ if is_struct(&left) || is_struct(&right) => {
                self.call_operator(&operator_name(op.symbol()), vec![left, right], span)?.into_value(span)
            }
            _ => arithmetic::binary(op, left, right, span),
        }
    }

    /// Calls the definition that fits the operands best.
    pub fn call_operator(&mut self, name: &str, operands: Vec<Operand>, span: Span) -> Checked<Outcome> {
        let mut definitions = self.globals_at(span).operators.get(name).cloned().unwrap_or_default();
        definitions.retain(|it| it.prototype.parameters.len() == operands.len());
        let mut fitting: Vec<_> =
            definitions.iter().filter_map(|&it| Some((self.fit(it, &operands)?, it))).collect();
        fitting.sort_by_key(|&(fit, _)| std::cmp::Reverse(fit));
        let (symbol, given) = (
            &name[ast::OPERATOR.len()..],
            Vec::from_iter(operands.iter().map(Operand::to_string)).join(" and "),
        );
        let listing = |message, listed: &[&ast::Function]| {
            let note = |error: Diagnostic, it: &&ast::Function| {
                error.with_note("one definition is here", it.prototype.span)
            };
            Err(listed.iter().fold(Diagnostic::at(span, message), note))
        };
        let function = match fitting[..] {
            [] if definitions.is_empty() => {
                return fail(
                    span,
                    format!("`{symbol}` is not defined for {given}; define it with `def {name}(…)`"),
                );
            }
            [] => return listing(format!("no definition of `{symbol}` takes {given}"), &definitions),
            [(best, first), (next, second), ..] if best == next => {
                return listing(
                    format!("two definitions of `{symbol}` fit {given} equally well"),
                    &[first, second],
                );
            }
            [(_, function), ..] => function,
        };
        let callee = self.function_value(Callable::Function(function), Vec::new(), span)?;
        self.apply(callee, Arguments { positional: operands, keywords: Vec::new() }, span)
    }

    /// How much a definition's annotations say that is true of the operands as they are. `None` if it refuses them.
    fn fit(&mut self, function: &'a ast::Function, operands: &[Operand]) -> Option<usize> {
        let parameters = &function.prototype.parameters;
        let (_, arguments) =
            self.in_signature(&[], |it| it.bind_arguments(parameters, operands.to_vec())).ok()?;
        let passed = parameters.iter().zip(operands).filter(|(parameter, _)| !parameter.is_const);
        let fits = passed.zip(arguments).map(|((parameter, operand), argument)| {
            let Some(annotation) = &parameter.annotation else { return 0 };
            let is_converted = operand.tensor_type().as_ref() != argument.ty.as_tensor();
            1 + usize::from(annotation.name.is_some()) + usize::from(!is_converted)
        });
        Some(fits.sum())
    }

    /// Refuses a definition that no expression could reach.
    pub fn check_operator(&mut self, prototype: &'a ast::Prototype) -> Checked<()> {
        let ast::Prototype { name: ast::Name { text, span }, parameters, .. } = prototype;
        let symbol = &text[ast::OPERATOR.len()..];
        let counts = match symbol.trim_start_matches('$') {
            "-" => 1..=2,
            "!" | "~" => 1..=1,
            _ => 2..=2,
        };
        let may_be_struct = |it: &ast::Parameter| {
            it.annotation.as_ref().is_none_or(|it| {
                it.name.as_ref().is_some_and(|name| self.globals.structs.contains_key(&*name.text))
            })
        };
        match symbol {
            _ if !counts.contains(&parameters.len()) => {
                fail(*span, format!("`{symbol}` cannot take {}", super::counted(parameters.len(), "operand")))
            }
            "&&" | "||" => fail(
                *span,
                format!("`{symbol}` cannot be defined, as it may skip an operand; define `${symbol}`"),
            ),
            _ if !symbol.starts_with('$') && !parameters.iter().any(may_be_struct) => fail(
                *span,
                format!(
                    "`{symbol}` can be defined only for a struct; for other operands, define `${symbol}`"
                ),
            ),
            _ => Ok(()),
        }
    }
}
