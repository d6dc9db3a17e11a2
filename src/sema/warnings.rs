//! Finds functions that change a parameter and then drop it, as if the caller could see the change.

use crate::diagnostics::{Diagnostic, Span};
use crate::syntax::ast::{Block, Expr, ExprKind, Item, Module, Statement, StatementKind};
use rustc_hash::FxHashMap;

pub fn warnings(module: &Module) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for item in &module.items {
        let Item::Function(function) = item else { continue };
        let names = function.prototype.parameters.iter().map(|parameter| &*parameter.name.text);
        let mut uses = Uses(names.clone().map(|name| (name, History::default())).collect());
        uses.block(&function.body, None);
        for name in names {
            if let Some(&History { first_change: Some((span, since)), last_read }) = uses.0.get(name)
                && last_read < since
            {
                let message = format!("`{name}` is changed, but then neither used nor returned");
                let note = format!(
                    "a function cannot change its caller's variables; return `{name}`, and assign the result"
                );
                warnings.push(Diagnostic::at(span, message).with_note(note, None));
            }
        }
    }
    warnings
}

#[derive(Default)]
struct History {
    /// The first assignment, and the position from which a read could see it.
    first_change: Option<(Span, u32)>,
    last_read: u32,
}

/// By parameter. One whose name is declared again is given up on.
struct Uses<'a>(FxHashMap<&'a str, History>);

fn root(mut target: &Expr) -> &Expr {
    while let ExprKind::Subscript(inner, _) | ExprKind::Field(inner, _) = &target.kind {
        target = inner;
    }
    target
}

impl Uses<'_> {
    /// `repeated_from` is where the outermost loop around the block starts.
    fn block(&mut self, block: &Block, repeated_from: Option<u32>) {
        block.statements.iter().for_each(|statement| self.statement(statement, repeated_from));
    }

    fn statement(&mut self, statement: &Statement, repeated_from: Option<u32>) {
        use StatementKind::*;
        let since = repeated_from.unwrap_or(statement.span.end);
        match &statement.kind {
            Assign(targets, values) => self.assignment(targets, values, since),
            Update { target, value, .. } => {
                self.assignment(std::slice::from_ref(target), std::slice::from_ref(value), since)
            }
            _ => {
                self.reads(statement.exprs(), &[]);
                statement.declared().iter().for_each(|(name, _)| _ = self.0.remove(&*name.text));
                let is_loop = matches!(statement.kind, While(..) | For { .. } | ForEach { .. });
                let repeated_from = repeated_from.or(is_loop.then_some(statement.span.start));
                statement.blocks().into_iter().for_each(|body| self.block(body, repeated_from));
            }
        }
    }

    fn assignment(&mut self, targets: &[Expr], values: &[Expr], since: u32) {
        let changed: Vec<_> = targets.iter().filter_map(|target| root(target).as_name()).collect();
        // What only goes back into the same variable is no use of it.
        let is_one = changed.iter().all(|name| *name == changed[0]);
        self.reads(targets.iter().chain(values), if is_one { &changed } else { &[] });
        for target in targets {
            if let Some(history) = root(target).as_name().and_then(|name| self.0.get_mut(name)) {
                history.first_change.get_or_insert((target.span, since));
            }
        }
    }

    fn reads<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>, except: &[&str]) {
        let mut waiting = Vec::from_iter(exprs);
        while let Some(expr) = waiting.pop() {
            if let Some(history) =
                expr.as_name().filter(|it| !except.contains(it)).and_then(|it| self.0.get_mut(it))
            {
                history.last_read = history.last_read.max(expr.span.start);
            }
            waiting.extend(expr.kind.children());
        }
    }
}
