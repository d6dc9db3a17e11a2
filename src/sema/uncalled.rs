//! Checks the names in a function that nothing calls.
//!
//! Its types are unknown, and so is the value of any condition that might be a constant. What such a
//! condition could leave out of every specialisation need not make sense, and is not looked at.

use super::scopes::{Binding, Meaning};
use super::tree::VariableId;
use super::{Analyzer, Checked, Constant, Frame};
use crate::model::Type;
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, Name, Statement, StatementKind};

/// Whether what follows a statement is compiled for certain.
type GoesOn = bool;

impl<'a> Analyzer<'a> {
    pub fn check_uncalled(&mut self, function: &'a ast::Function) -> Checked<()> {
        self.in_frame(Frame::default(), |analyzer| {
            let parameters = &function.prototype.parameters;
            for parameter in parameters {
                analyzer.declare_unknown(&parameter.name, parameter.is_const)?;
            }
            analyzer.declare_sizes(parameters.iter().map(|parameter| &parameter.annotation))?;
            analyzer.names_in_statements(&function.body.statements).map(drop)
        })
    }

    /// Only whether a name is a constant matters here, so its type and value are made up.
    fn declare_unknown(&mut self, name: &'a Name, is_const: bool) -> Checked<()> {
        self.declare(
            name,
            if is_const { some_constant() } else { Meaning::Variable(VariableId(0), Type::String) },
        )
    }

    fn declare_sizes(
        &mut self,
        annotations: impl Iterator<Item = &'a Option<ast::Annotation>>,
    ) -> Checked<()> {
        for size in annotations.flatten().filter_map(|annotation| annotation.sizes.as_ref()).flatten() {
            if let Some(name) = self.new_size_name(size) {
                self.frame.scopes.declare(Binding { name, span: size.span, meaning: some_constant() })?;
            }
        }
        Ok(())
    }

    fn names_in_statements(&mut self, statements: &'a [Statement]) -> Checked<GoesOn> {
        for statement in statements {
            if !self.names_in_statement(statement)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn names_in_block(&mut self, block: &'a ast::Block) -> Checked<GoesOn> {
        self.in_block(|analyzer| analyzer.names_in_statements(&block.statements))
    }

    fn names_in_statement(&mut self, statement: &'a Statement) -> Checked<GoesOn> {
        use StatementKind::*;
        match &statement.kind {
            Var(declared, values) => {
                self.names_in(values)?;
                self.declare_sizes(declared.iter().map(|each| &each.annotation))?;
                declared.iter().try_for_each(|each| self.declare_unknown(&each.name, false))?;
            }
            Reshape { name, sizes, value } => {
                self.names_in(sizes.iter().chain([value]))?;
                self.declare_unknown(name, false)?;
            }
            Define { declared, indices, body } => {
                self.names_under_indices(indices, body)?;
                self.declare_sizes(std::iter::once(&declared.annotation))?;
                self.declare_unknown(&declared.name, false)?;
            }
            Const(constant) => {
                self.names_in([&constant.value])?;
                self.declare_unknown(&constant.name, true)?;
            }
            Assign(targets, values) => self.names_in(targets.iter().chain(values))?,
            Update { target, value, .. } => self.names_in([target, value])?,
            Expr(expr) => self.names_in([expr])?,
            If(branches, otherwise) => {
                let mut goes_on = false;
                for (condition, body) in branches {
                    self.names_in([condition])?;
                    if !self.varies(condition) {
                        return Ok(goes_on);
                    }
                    goes_on |= self.names_in_block(body)?;
                }
                return Ok(otherwise.as_ref().map_or(Ok(true), |body| self.names_in_block(body))? || goes_on);
            }
            While(condition, body) => {
                self.names_in([condition])?;
                if self.varies(condition) {
                    self.names_in_block(body)?;
                }
            }
            For { index, start, stop, step, body } => {
                self.names_in([start, stop].into_iter().chain(step))?;
                self.in_block(|analyzer| {
                    analyzer.declare_index(index).and_then(|_| analyzer.names_in_block(body))
                })?;
            }
            // There may be no items, or the body may return.
            ForEach { items, .. } => return self.names_in([items]).map(|()| false),
            Block(block) => return self.names_in_block(block),
            Return(values) => return self.names_in(values).map(|()| false),
            Break | Continue => return Ok(false),
        }
        Ok(true)
    }

    fn names_under_indices(&mut self, indices: &'a [ast::Index], body: &'a Expr) -> Checked<()> {
        self.in_block(|analyzer| {
            for ast::Index { name, range } in indices {
                analyzer.names_in(range.iter().flat_map(|(start, stop)| [start, stop]))?;
                analyzer.declare_index(name)?;
            }
            analyzer.names_in([body])
        })
    }

    fn names_in(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Checked<()> {
        let mut waiting = Vec::from_iter(exprs);
        waiting.reverse();
        while let Some(expr) = waiting.pop() {
            let mut parts = expr.kind.children();
            match &expr.kind {
                ExprKind::Name(name) if name.starts_with(ast::OPERATOR) => {}
                ExprKind::Name(name) if name != "newaxis" => drop(self.look_up(name, expr.span)?),
                ExprKind::Call(callee, _) => {
                    if let Some(name) = callee.as_name().filter(|name| self.frame.scopes.find(name).is_none())
                        && !name.starts_with(ast::OPERATOR)
                    {
                        self.look_up_function(name, callee.span)?;
                    }
                }
                ExprKind::Binary(binary)
                    if matches!(binary.op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr) =>
                {
                    parts.truncate(1);
                }
                ExprKind::If(..) => parts.truncate(1),
                ExprKind::Closure(_) => continue,
                ExprKind::Fold { indices, body, .. } => {
                    self.names_under_indices(indices, body)?;
                    continue;
                }
                _ => {}
            }
            waiting.extend(parts.into_iter().rev());
        }
        Ok(())
    }

    /// Whether an expression is certainly no constant.
    fn varies(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Name(name) => self
                .frame
                .scopes
                .find(name)
                .is_some_and(|found| !matches!(found.meaning, Meaning::Constant(_))),
            ExprKind::Unary(_, whole) | ExprKind::Subscript(whole, _) | ExprKind::Field(whole, _) => {
                self.varies(whole)
            }
            ExprKind::Binary(binary) => {
                let may_skip_right = matches!(binary.op, BinaryOp::LogicalAnd | BinaryOp::LogicalOr);
                self.varies(&binary.left) || (!may_skip_right && self.varies(&binary.right))
            }
            _ => false,
        }
    }
}

fn some_constant() -> Meaning {
    Meaning::Constant(Constant::String("".into()))
}
