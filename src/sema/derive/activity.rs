//! Finds the variables of a flat function that have derivatives, and refuses what cannot pass one on.

use super::algebra::root;
use super::callees::Kind;
use super::writer::Writer;
use crate::diagnostics::Span;
use crate::model::{Elementwise, Type};
use crate::sema::tree::{Block, Call, Expr, ExprKind, StatementKind, VariableId};
use crate::sema::{Checked, fail};

pub fn holds_float(ty: &Type) -> bool {
    ty.leaves().iter().any(|leaf| leaf.element().is_some_and(|it| it.is_float()))
}

impl Writer<'_, '_> {
    /// A variable that changes is active everywhere or nowhere.
    pub fn find_activity(&mut self, sources: Vec<VariableId>, block: &Block) -> Checked<()> {
        self.active.extend(sources);
        let mut known = 0;
        while known < self.active.len() {
            known = self.active.len();
            self.activate_block(block)?;
        }
        Ok(())
    }

    fn activate_block(&mut self, block: &Block) -> Checked<()> {
        for statement in block {
            let defined = match &statement.kind {
                StatementKind::Let(variable, value) if self.activate(value)? => vec![*variable],
                StatementKind::Assign { target, value, .. } if self.activate(value)? => vec![root(target)],
                StatementKind::LetCall(variables, call)
                    if !variables.is_empty() && self.activate_call(call, statement.span)? =>
                {
                    variables.clone()
                }
                _ => Vec::new(),
            };
            self.active.extend(defined.into_iter().filter(|id| holds_float(&self.variables[id.0].ty)));
            statement.kind.parts().1.into_iter().try_for_each(|inner| self.activate_block(inner))?;
        }
        Ok(())
    }

    /// Whether an expression is active. The variables that it binds are noted on the way.
    fn activate(&mut self, expr: &Expr) -> Checked<bool> {
        use Elementwise::{Ceil, Floor, FloorDiv, Round};
        Ok(match &expr.kind {
            ExprKind::Variable(id) => self.active.contains(id),
            ExprKind::Call(call)
                if holds_float(&expr.ty) || matches!(self.kind_of(call), Kind::Narrowing) =>
            {
                self.activate_call(call, expr.span)?
            }
            ExprKind::Let { variable, value, body } => {
                if self.activate(value)? {
                    self.active.insert(*variable);
                }
                self.activate(body)?
            }
            ExprKind::Elementwise(Floor | Ceil | Round | FloorDiv, _) => false,
            _ => holds_float(&expr.ty) && self.activate_any(expr.operands())?,
        })
    }

    fn activate_any<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Checked<bool> {
        exprs.into_iter().try_fold(false, |found, expr| Ok(self.activate(expr)? || found))
    }

    fn activate_call(&mut self, call: &Call, span: Span) -> Checked<bool> {
        let kind = self.kind_of(call);
        if matches!(kind, Kind::Constant) || !self.activate_any(&call.arguments)? {
            return Ok(false);
        }
        match kind {
            Kind::Extern(function) => {
                let name = &function.name;
                fail(
                    span,
                    format!(
                        "the C function `{name}` has no derivative; call it in a function that has a `def jvp`, or on `stop_gradient(…)`"
                    ),
                )
            }
            Kind::Narrowing => {
                fail(span, "a derivative cannot pass through a 16-bit float; keep the value in f32")
            }
            Kind::Endless => fail(
                span,
                "the order of this derivative depends on a run-time recursion; count it with a `const` parameter",
            ),
            _ => Ok(true),
        }
    }
}
