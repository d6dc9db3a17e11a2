//! Going on after an error, so that one run reports several.
//!
//! A statement that fails is left out, and so is each that needs what it would have declared. The function then
//! fails too, and with it the statements that call it. None of those later failures is reported.

use super::sizes::size_name;
use super::statement::Flow;
use super::tree::Block;
use super::{Analyzer, Checked, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::syntax::ast::{Statement, StatementKind};

#[derive(Default)]
pub struct Errors {
    pub found: Vec<Diagnostic>,
    /// Whether the error on its way up only follows from one of those.
    is_consequence: bool,
    /// Whether a limit has been passed, so that going on would be slow and say nothing new.
    pub is_final: bool,
}

impl Errors {
    pub fn consequence<T>(&mut self, span: Span) -> Checked<T> {
        self.is_consequence = true;
        Err(Diagnostic::at(span, "this follows from an earlier error"))
    }

    pub fn add(&mut self, error: Diagnostic) {
        if self.found.len() < limits::ERRORS && self.found.iter().all(|other| other.span != error.span) {
            self.found.push(error);
        }
        self.is_final |= self.found.len() == limits::ERRORS;
    }
}

impl<'a> Analyzer<'a> {
    /// Ends the analysis at a limit. A statement that was left out may have been what would have stopped short of it.
    pub fn give_up(&mut self) {
        self.errors.is_final = true;
        self.errors.is_consequence = !self.errors.found.is_empty();
    }

    /// Keeps the error, if it is a new one.
    pub fn caught<T>(&mut self, outcome: Checked<T>) -> Option<T> {
        let error = match outcome {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        self.functions.failed = self.functions.failed.or(self.frame.function);
        if !std::mem::take(&mut self.errors.is_consequence) || self.errors.found.is_empty() {
            self.errors.add(self.functions.explain(error));
        }
        self.functions.failed = None;
        None
    }

    /// The value, unless there has been any error.
    pub fn verdict<T>(&mut self, outcome: Checked<T>) -> Result<T, Vec<Diagnostic>> {
        let value = self.caught(outcome).filter(|_| self.errors.found.is_empty());
        self.errors.found.sort_by_key(|error| error.span);
        value.ok_or_else(|| std::mem::take(&mut self.errors.found))
    }

    pub fn statement_or_none(&mut self, statement: &'a Statement, block: &mut Block) -> Checked<Flow> {
        if !self.needs_lost_name(statement) {
            let (loops, in_index_notation) = (self.frame.loops.len(), self.frame.in_index_notation);
            let outcome = self.deeper(statement.span, |analyzer| analyzer.statement(statement, block));
            let outcome = self.frame.origins.conclude(outcome);
            if outcome.is_ok() || self.errors.is_final || library::contains(statement.span) {
                return outcome;
            }
            self.caught(outcome);
            self.frame.loops.truncate(loops);
            self.frame.in_index_notation = in_index_notation;
        }
        self.frame.has_failed = true;
        for (name, annotation) in statement.declared() {
            let sizes = annotation.into_iter().flat_map(|it| it.exprs()).filter_map(size_name);
            self.frame.lost_names.extend(sizes.chain([&*name.text]));
        }
        // A branch that was left out may have ended the function, as far as some constant is concerned.
        let may_jump = matches!(statement.kind, StatementKind::Return(_)) || holds_jump(statement);
        Ok(if may_jump { Flow::Jumps } else { Flow::Continues })
    }

    fn needs_lost_name(&self, statement: &Statement) -> bool {
        let lost = &self.frame.lost_names;
        !lost.is_empty() && {
            let stated = statement.declared().into_iter().flat_map(|it| it.1).flat_map(|it| it.exprs());
            statement.exprs().into_iter().chain(stated).any(|expr| expr.mentions(&|name| lost.contains(name)))
        }
    }
}

fn holds_jump(statement: &Statement) -> bool {
    use StatementKind::*;
    let mut inner = statement.blocks().into_iter().flat_map(|block| &block.statements);
    inner.any(|it| matches!(it.kind, Return(_) | Break | Continue) || holds_jump(it))
}
