//! Lists every expression and call in a typed tree.

use super::tree::{Block, Call, Expr, ExprKind, Program, StatementKind};
use crate::diagnostics::Span;

pub enum Node<'a> {
    Expr(&'a Expr),
    /// With any number of results.
    Call(&'a Call, Span),
}

impl Program {
    /// Function by function, each node before its operands.
    pub fn nodes(&self) -> Vec<Node<'_>> {
        let mut walk = Walk(Vec::new());
        self.functions.iter().for_each(|function| walk.block(&function.body));
        walk.0
    }
}

struct Walk<'a>(Vec<Node<'a>>);

impl<'a> Walk<'a> {
    fn block(&mut self, block: &'a Block) {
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

    fn call(&mut self, call: &'a Call, span: Span) {
        self.0.push(Node::Call(call, span));
        self.exprs(&call.arguments);
    }

    fn exprs(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        use ExprKind::*;
        self.0.push(Node::Expr(expr));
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
