//! Walks over a typed tree.

use super::tree::{
    Block, Call, Callee, Expr, ExprKind, Function, FunctionId, Program, StatementKind, VariableId,
};
use crate::diagnostics::Span;
use crate::model::Type;

pub enum Node<'a> {
    Statement(&'a StatementKind),
    Expr(&'a Expr),
    /// With any number of results.
    Call(&'a Call, Span),
}

/// Each node before those inside it.
pub fn nodes(block: &Block) -> Vec<Node<'_>> {
    fn statements<'a>(block: &'a Block, nodes: &mut Vec<Node<'a>>) {
        for statement in block {
            nodes.push(Node::Statement(&statement.kind));
            if let StatementKind::LetCall(_, call) = &statement.kind {
                nodes.push(Node::Call(call, statement.span));
            }
            let (exprs, blocks) = statement.kind.parts();
            exprs.into_iter().for_each(|expr| expression(expr, nodes));
            blocks.into_iter().for_each(|inner| statements(inner, nodes));
        }
    }

    fn expression<'a>(expr: &'a Expr, nodes: &mut Vec<Node<'a>>) {
        nodes.push(Node::Expr(expr));
        if let ExprKind::Call(call) = &expr.kind {
            nodes.push(Node::Call(call, expr.span));
        }
        expr.operands().into_iter().for_each(|operand| expression(operand, nodes));
    }

    let mut nodes = Vec::new();
    statements(block, &mut nodes);
    nodes
}

impl Program {
    pub fn nodes(&self) -> Vec<Node<'_>> {
        self.functions.iter().flat_map(Function::nodes).collect()
    }

    pub fn without_unreached(self) -> Self {
        let (mut numbers, mut order) = (vec![None; self.functions.len()], vec![self.entry]);
        numbers[self.entry.0] = Some(FunctionId(0));
        let (mut unvisited, mut functions) =
            (Vec::from_iter(self.functions.into_iter().map(Some)), Vec::new());
        while let Some(mut function) = order.get(functions.len()).and_then(|id| unvisited[id.0].take()) {
            change_calls(&mut function.body, &mut |call| {
                if let Callee::Function(id) = &mut call.callee {
                    *id = *numbers[id.0].get_or_insert_with(|| {
                        order.push(*id);
                        FunctionId(order.len() - 1)
                    });
                }
            });
            functions.push(function);
        }
        Self { functions, entry: FunctionId(0) }
    }
}

pub fn change_calls(block: &mut [super::tree::Statement], change: &mut impl FnMut(&mut Call)) {
    for statement in block {
        if let StatementKind::LetCall(_, call) = &mut statement.kind {
            change(call);
        }
        let (mut exprs, blocks) = statement.kind.parts_mut();
        while let Some(expr) = exprs.pop() {
            if let ExprKind::Call(call) = &mut expr.kind {
                change(call);
            }
            exprs.extend(expr.operands_mut());
        }
        blocks.into_iter().for_each(|inner| change_calls(inner, change));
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

/// Likewise for the expressions and the blocks directly inside a statement.
macro_rules! parts {
    ($kind:expr, $iter:ident) => {{
        use StatementKind::*;
        match $kind {
            Let(_, value) | Print(value) | Exit(value) => (vec![value], vec![]),
            Assign { target: a, value: b, .. } | Assert(a, b) => (vec![a, b], vec![]),
            LetCall(_, Call { arguments: values, .. })
            | Return(values)
            | Println(values)
            | Printf(values, _) => (values.$iter().collect(), vec![]),
            If(condition, then, otherwise) => (vec![condition], vec![then, otherwise]),
            While(condition, body) => (vec![condition], vec![body]),
            For { start, stop, body, .. } => (vec![start, stop], vec![body]),
            Break | Continue => (vec![], vec![]),
        }
    }};
}

impl Function {
    pub fn nodes(&self) -> Vec<Node<'_>> {
        nodes(&self.body)
    }

    pub fn callees(&self) -> Vec<FunctionId> {
        let callee = |node| {
            if let Node::Call(&Call { callee: Callee::Function(id), .. }, _) = node { Some(id) } else { None }
        };
        self.nodes().into_iter().filter_map(callee).collect()
    }

    pub fn parameter_types(&self) -> Vec<Type> {
        self.parameters.iter().map(|id| self.variables[id.0].ty.clone()).collect()
    }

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
    pub fn parts(&self) -> (Vec<&Expr>, Vec<&Block>) {
        parts!(self, iter)
    }

    pub fn parts_mut(&mut self) -> (Vec<&mut Expr>, Vec<&mut Block>) {
        parts!(self, iter_mut)
    }

    /// If it only names the results of a call: those variables, and the call.
    pub fn as_call(&self) -> Option<(&[VariableId], &Call)> {
        match self {
            Self::Let(variable, Expr { kind: ExprKind::Call(call), .. }) => {
                Some((std::slice::from_ref(variable), call))
            }
            Self::LetCall(variables, call) => Some((variables, call)),
            _ => None,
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
