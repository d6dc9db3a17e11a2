//! Walks over a typed tree.

use super::tree::{Block, Call, Expr, ExprKind, Function, Program, StatementKind, VariableId};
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
                Return(values) | Println(values) | Printf(values, _) => self.exprs(values),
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

/// The body of a function that lists an expression's operands, shared or mutable.
macro_rules! operands {
    ($kind:expr, $iter:ident, &$($mut:tt)?) => {{
        use ExprKind::*;
        match $kind {
            Constant(_) | String(_) | Variable(_) => Vec::new(),
            Elementwise(_, parts) | Concat { parts, .. } | Struct(parts) => parts.$iter().collect(),
            Call(call) => call.arguments.$iter().collect(),
            Cast(operand) | Field(operand, _) | Lengths { operand, .. } => vec![operand],
            Transpose { operand, .. } | NewAxis { operand, .. } => vec![operand],
            Reduce { operand, .. } | Cumsum { operand, .. } => vec![operand],
            Broadcast { operand, sizes } | Reshape { operand, sizes, .. } | Generate { body: operand, sizes, .. } => {
                [&$($mut)? **operand].into_iter().chain(sizes).collect()
            }
            Take { operand, index, .. } => vec![operand, &$($mut)? index.offset],
            Slice { operand, start, stop, .. } => {
                let bounds = start.$iter().chain(stop).map(|bound| &$($mut)? *bound.offset);
                [&$($mut)? **operand].into_iter().chain(bounds).collect()
            }
            MatMul(a, b) | SameLength(a, b) => vec![a, b],
            Mask { operand: a, mask: b, .. } | Let { value: a, body: b, .. } => vec![a, b],
            Fold { start: a, stop: b, body: c, .. } | If(a, b, c) => vec![a, b, c],
        }
    }};
}

impl Function {
    /// Places all of it at one span.
    pub fn move_to(&mut self, span: Span) {
        self.span = span;
        self.variables.iter_mut().for_each(|variable| variable.span = span);
        move_block(&mut self.body, span);
    }
}

fn move_block(block: &mut Block, span: Span) {
    for statement in block {
        statement.span = span;
        let (exprs, blocks) = statement.kind.parts_mut();
        exprs.into_iter().for_each(|expr| expr.move_to(span));
        blocks.into_iter().for_each(|block| move_block(block, span));
    }
}

impl StatementKind {
    /// The expressions and the blocks directly inside it.
    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Block>) {
        use StatementKind::*;
        match self {
            Let(_, value) | Print(value) | Exit(value) => (vec![value], vec![]),
            Assign { target: a, value: b, .. } | Assert(a, b) => (vec![a, b], vec![]),
            LetCall(_, Call { arguments: values, .. })
            | Return(values)
            | Println(values)
            | Printf(values, _) => (values.iter_mut().collect(), vec![]),
            If(condition, then, otherwise) => (vec![condition], vec![then, otherwise]),
            While(condition, body) => (vec![condition], vec![body]),
            For { start, stop, body, .. } => (vec![start, stop], vec![body]),
            Break | Continue => (vec![], vec![]),
        }
    }
}

impl Expr {
    /// The expressions directly inside this one.
    pub fn operands(&self) -> Vec<&Self> {
        operands!(&self.kind, iter, &)
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Self> {
        operands!(&mut self.kind, iter_mut, &mut)
    }

    pub fn move_to(&mut self, span: Span) {
        self.span = span;
        self.operands_mut().into_iter().for_each(|operand| operand.move_to(span));
    }

    pub fn substitute(&mut self, variable: VariableId, value: &Self) {
        match self.kind {
            ExprKind::Variable(id) if id == variable => *self = value.clone(),
            _ => self.operands_mut().into_iter().for_each(|operand| operand.substitute(variable, value)),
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
