//! Lists every expression and call in a typed tree.

use super::tree::{Block, Call, Expr, ExprKind, Program, StatementKind, VariableId};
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
        self.0.push(Node::Expr(expr));
        if let ExprKind::Call(call) = &expr.kind {
            self.0.push(Node::Call(call, expr.span));
        }
        self.exprs(expr.operands());
    }
}

impl Expr {
    /// The expressions directly inside this one.
    pub fn operands(&self) -> Vec<&Self> {
        use ExprKind::*;
        match &self.kind {
            Constant(_) | String(_) | Variable(_) => Vec::new(),
            Elementwise(_, parts) | Concat { parts, .. } | Struct(parts) => parts.iter().collect(),
            Call(call) => call.arguments.iter().collect(),
            Cast(operand) | Field(operand, _) | Lengths { operand, .. } => vec![operand],
            Transpose { operand, .. } | NewAxis { operand, .. } => vec![operand],
            Reduce { operand, .. } | Cumsum { operand, .. } => vec![operand],
            Broadcast { operand, sizes }
            | Reshape { operand, sizes, .. }
            | Generate { body: operand, sizes, .. } => [&**operand].into_iter().chain(sizes).collect(),
            Take { operand, index, .. } => vec![operand, &index.offset],
            Slice { operand, start, stop, .. } => {
                [&**operand].into_iter().chain(start.iter().chain(stop).map(|bound| &*bound.offset)).collect()
            }
            MatMul(a, b) | SameLength(a, b) => vec![a, b],
            Mask { operand: a, mask: b, .. } | Let { value: a, body: b, .. } => vec![a, b],
            Fold { start: a, stop: b, body: c, .. } | If(a, b, c) => vec![a, b, c],
        }
    }

    /// Whether it reads a variable that `is_wanted` accepts.
    pub fn reads(&self, is_wanted: &impl Fn(VariableId) -> bool) -> bool {
        match self.kind {
            ExprKind::Variable(id) => is_wanted(id),
            _ => self.operands().into_iter().any(|operand| operand.reads(is_wanted)),
        }
    }
}
