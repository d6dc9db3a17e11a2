//! Assignment: to variables and their parts, to several targets, and with an operator.

use super::extended::is_sign_blind;
use super::operand::Operand;
use super::scopes::Meaning;
use super::tree::{Block, Expr, ExprKind, StatementKind};
use super::{Analyzer, Checked, arithmetic, build, convert, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Elementwise;
use crate::syntax::ast::{self, BinaryOp};

/// Whether a target has several index tensors in its last subscript.
fn is_scattered(target: &Expr) -> bool {
    matches!(target.kind, ExprKind::Let { .. })
}

impl<'a> Analyzer<'a> {
    fn store(
        &mut self,
        target: Expr,
        value: Expr,
        combine: Option<Elementwise>,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        if is_scattered(&target) {
            return self.scatter(target, value, combine, block);
        }
        block.push(build::statement(StatementKind::Assign { target, value, combine }, span));
        Ok(())
    }

    /// Analyses the left side of an assignment, and marks its variable as assigned.
    fn target(&mut self, written: &'a ast::Expr) -> Checked<Expr> {
        let mut root = written;
        while let ast::ExprKind::Subscript(inner, _) | ast::ExprKind::Field(inner, _) = &root.kind {
            root = inner;
        }
        let Some(name) = root.as_name() else {
            return fail(written.span, "only a variable, or a part of one, can be assigned");
        };
        let refusal = |what| Diagnostic::at(root.span, format!("cannot assign to `{name}`: it is {what}"));
        match self.frame.scopes.find(name).map(|binding| (&binding.meaning, binding.span)) {
            Some((Meaning::Variable(id, _), _)) => self.frame.variables[id.0].assigned = true,
            Some((Meaning::ReadOnly(_), span)) => {
                return Err(refusal("read-only").with_note("the loop sets it", span));
            }
            Some((Meaning::Size(_), span)) => return Err(refusal("a size").with_note("named here", span)),
            Some((Meaning::Constant(_), span)) => {
                return Err(refusal("a constant").with_note("declared here", span));
            }
            None => {
                let unknown = |error: Diagnostic| error.with_note("declare a new variable with `var`", None);
                self.look_up(name, root.span).map_err(unknown)?;
                return Err(refusal("not a variable"));
            }
        }
        let target = self.expression(written)?.settle()?;
        let is_selective = |part: &&Expr| matches!(part.kind, ExprKind::Mask { .. }) || is_scattered(part);
        let selection = build::spine(&target).skip(1).find(is_selective);
        match selection {
            Some(part) if is_scattered(part) => {
                fail(part.span, "several index tensors must be in the last subscript of an assignment")
            }
            Some(mask) => fail(
                mask.span,
                "a mask must be in the last subscript of an assignment, as in `a[mask, 0] = …`",
            ),
            None => Ok(target),
        }
    }

    pub fn assignment(
        &mut self,
        targets: &'a [ast::Expr],
        exprs: &'a [ast::Expr],
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let targets = targets.iter().map(|target| self.target(target)).collect::<Checked<Vec<_>>>()?;
        let values = self.right_side(exprs, targets.len(), span, block)?;
        let is_parallel = exprs.len() > 1;
        let mut stores = Block::new();
        for (target, value) in targets.into_iter().zip(values) {
            let mut value = self.assigned(value, &target.ty, span)?;
            if is_parallel && !matches!(value.kind, ExprKind::Constant(_)) {
                value = self.temporary(value, block);
            }
            self.store(target, value, None, span, &mut stores)?;
        }
        block.append(&mut stores);
        Ok(())
    }

    /// `target op= value`
    pub fn update(
        &mut self,
        target: &'a ast::Expr,
        (op, op_span): (BinaryOp, Span),
        value: &'a ast::Expr,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let mut target = self.target(target)?;
        let has_gather = is_scattered(&target) || self.pin_subscripts(&mut target, block);
        let value = self.expression(value)?;
        let result = self.binary(op, Operand::Typed(target.clone()), value.clone(), op_span)?;
        let result = self.assigned(result, &target.ty, op_span)?;
        let Some(operation) =
            arithmetic::operation(op).filter(|_| has_gather && value.tensor_type().is_some())
        else {
            return self.store(target, result, None, span, block);
        };
        // Duplicates must each take effect, so the store itself combines; `result` only checked the types.
        let element = arithmetic::common_element(&[Operand::Typed(target.clone()), value.clone()]);
        let (operation, element) =
            arithmetic::adapt(operation, element, op.symbol(), op_span)?.unwrap_or((operation, element));
        let stored = build::tensor_type(&target).element;
        let is_by_parts = matches!(operation, Elementwise::Add | Elementwise::Sub) && !stored.is_half();
        if (stored.is_extended() || element.is_extended())
            && !(is_by_parts || stored.is_integer() && is_sign_blind(operation))
        {
            return fail(
                op_span,
                format!("`{}=` through a gather is not available for {stored} and {value}", op.symbol()),
            );
        }
        let value = convert::assigned_shape(
            value.into_element(element, op_span)?,
            build::tensor_type(&target),
            op_span,
        )?;
        self.store(target, value, Some(operation), span, block)
    }

    /// Evaluates now, left to right, the subscripts that must not run twice. Tells if one is a gather.
    pub fn pin_subscripts(&mut self, target: &mut Expr, block: &mut Block) -> bool {
        let (operand, positions) = match &mut target.kind {
            ExprKind::Field(operand, _) | ExprKind::NewAxis { operand, .. } => (operand, [None, None]),
            ExprKind::Take { operand, index, .. } => (operand, [Some(index), None]),
            ExprKind::Slice { operand, start, stop, .. } => (operand, [start.as_mut(), stop.as_mut()]),
            ExprKind::Mask { operand, mask, .. } => {
                let has_gather = self.pin_subscripts(operand, block);
                if !build::is_simple(mask) {
                    **mask = self.temporary((**mask).clone(), block);
                }
                return has_gather;
            }
            _ => return false,
        };
        let mut has_gather = self.pin_subscripts(operand, block);
        for position in positions.into_iter().flatten() {
            has_gather |= !build::tensor_type(&position.offset).shape.is_empty();
            if !build::is_simple(&position.offset) {
                *position.offset = self.temporary((*position.offset).clone(), block);
            }
        }
        has_gather
    }
}
