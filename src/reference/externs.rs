//! Finds every C function that a program calls, so that a missing one is reported before it runs.

use crate::diagnostics::{Diagnostic, Span};
use crate::runtime::foreign::{self, Libraries};
use crate::sema::tree::{Block, Call, Callee, Expr, ExprKind, Extern, Program, StatementKind};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

/// The function behind each declaration, by the declaration's address.
pub type Externs<'a> = FxHashMap<*const Extern, foreign::Function<'a>>;

pub fn resolve<'a>(program: &Program, libraries: &'a Libraries) -> Result<Externs<'a>, Diagnostic> {
    let mut search = Search::default();
    program.functions.iter().for_each(|function| search.block(&function.body));
    let mut externs = Externs::default();
    for (declared, call) in search.found {
        if let Entry::Vacant(entry) = externs.entry(Arc::as_ptr(&declared)) {
            let function = libraries.function(&declared.name, &declared.parameters, declared.result);
            entry.insert(function.ok_or_else(|| Diagnostic::at(call, foreign::missing(&declared.name)))?);
        }
    }
    Ok(externs)
}

#[derive(Default)]
struct Search {
    /// Each with the place of a call.
    found: Vec<(Arc<Extern>, Span)>,
}

impl Search {
    fn block(&mut self, block: &Block) {
        use StatementKind::*;
        for statement in block {
            match &statement.kind {
                Let(_, value) | Print(value) | Exit(value) => self.expr(value),
                LetCall(_, call) => self.call(call, statement.span),
                Assign { target: a, value: b, .. } | Assert(a, b) => self.exprs([a, b]),
                If(condition, then, otherwise) => {
                    self.expr(condition);
                    self.block(then);
                    self.block(otherwise);
                }
                While(condition, body) => {
                    self.expr(condition);
                    self.block(body);
                }
                For { start, stop, body, .. } => {
                    self.exprs([start, stop]);
                    self.block(body);
                }
                Return(values) | Println(values) => self.exprs(values),
                Break | Continue => {}
            }
        }
    }

    fn call(&mut self, call: &Call, span: Span) {
        if let Callee::Extern(declared) = &call.callee {
            self.found.push((declared.clone(), span));
        }
        self.exprs(&call.arguments);
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &Expr) {
        use ExprKind::*;
        match &expr.kind {
            Constant(_) | String(_) | Variable(_) => {}
            Elementwise(_, parts) | Concat { parts, .. } | Struct(parts) => self.exprs(parts),
            Cast(operand) | Broadcast(operand) | Reshape(operand) | Field(operand, _) => self.expr(operand),
            Transpose { operand, .. } | NewAxis { operand, .. } => self.expr(operand),
            Reduce { operand, .. } | Cumsum { operand, .. } | Generate { body: operand, .. } => {
                self.expr(operand)
            }
            Take { operand, index, .. } => self.exprs([&**operand, &index.offset]),
            Slice { operand, start, stop, .. } => {
                self.expr(operand);
                self.exprs(start.iter().chain(stop).map(|bound| &*bound.offset));
            }
            MatMul(a, b) => self.exprs([&**a, b]),
            Fold { start: a, stop: b, body: c, .. } | If(a, b, c) => self.exprs([&**a, b, c]),
            Call(call) => self.call(call, expr.span),
        }
    }
}
