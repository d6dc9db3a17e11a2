//! Where sizes became run-time ones, for the errors that come of needing a constant.

use rustc_hash::FxHashMap;

use super::Analyzer;
use super::names::NOT_CONSTANT_HINT;
use super::operand::{Operand, VAR_HINT};
use super::tree::{Expr, ExprKind, VariableId};
use crate::diagnostics::{Diagnostic, Span};

#[derive(Default)]
pub struct Origins {
    /// For each size name, and each variable that has a run-time size.
    of_variables: FxHashMap<VariableId, Span>,
    /// Of the size that the current statement has used last.
    latest: Option<Span>,
}

impl Origins {
    /// Follows the operands that have run-time sizes, back to the first expression that has one.
    pub fn of(&self, mut value: &Expr) -> Span {
        while let Some(operand) = value.operands().into_iter().find(|operand| operand.ty.is_dynamic()) {
            value = operand;
        }
        match value.kind {
            ExprKind::Variable(id) => self.of_variables.get(&id).copied().unwrap_or(value.span),
            _ => value.span,
        }
    }

    pub fn inherit(&mut self, variable: VariableId, value: &Expr) {
        if value.ty.is_dynamic() {
            self.set(variable, self.of(value));
        }
    }

    pub fn set(&mut self, variable: VariableId, origin: Span) {
        self.of_variables.insert(variable, origin);
    }

    /// Ends a statement. An error of its own that asks for a constant is told of the size that is none.
    pub fn conclude<T>(&mut self, outcome: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let Some(origin) = self.latest.take() else { return outcome };
        outcome.map_err(|mut error| {
            for note in &mut error.notes {
                if [NOT_CONSTANT_HINT, VAR_HINT].contains(&note.0.as_str()) {
                    *note = ("a size that it depends on becomes a run-time one here".into(), Some(origin));
                }
            }
            error
        })
    }
}

impl Analyzer<'_> {
    /// Remembers a size name, or a tensor whose shape may be asked for.
    pub fn note_size_use(&mut self, value: &Operand) {
        let origins = &mut self.frame.origins;
        origins.latest =
            value.as_variable().and_then(|id| origins.of_variables.get(&id).copied()).or(origins.latest);
    }
}
