//! Expressions.

use super::FunctionEmitter;
use crate::dialect::{self, Bound, Literal, ToyOp};
use crate::ir::{Builder, Type, Value};
use crate::model::{Element, Size};
use crate::sema::tree::{Call, Callee, Expr, ExprKind, Position};

impl<'m> FunctionEmitter<'_, 'm> {
    pub(super) fn value(&mut self, expr: &Expr) -> Value<'m> {
        let place = self.place(expr);
        match place.ty().toy_var_content() {
            Some(content) => self.at(expr.span).toy(&ToyOp::Read).operand(place).value(content),
            None => place,
        }
    }

    pub(super) fn values<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Value<'m>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// Like [`Self::value`], but a part of a `toy.var` is left unread, so that `a[i, j]` reads one element.
    pub(super) fn place(&mut self, expr: &Expr) -> Value<'m> {
        match &expr.kind {
            ExprKind::Variable(id) => self.bindings[id],
            ExprKind::Constant(tensor) => self.apply(expr, ToyOp::Constant(tensor.clone()), []),
            ExprKind::String(text) => self.apply(expr, ToyOp::String(text.to_string()), []),
            ExprKind::Elementwise(op, operands) => self.apply(expr, ToyOp::Elementwise(*op), operands),
            ExprKind::Cast(operand) => self.apply(expr, ToyOp::Convert, [&**operand]),
            ExprKind::Broadcast { .. } => self.apply(expr, ToyOp::Broadcast, expr.operands()),
            ExprKind::Reshape { open, .. } => {
                self.apply(expr, ToyOp::Reshape { open: *open }, expr.operands())
            }
            ExprKind::Lengths { operand, axes } => self.lengths(expr, operand, axes),
            ExprKind::SameLength(..) => self.apply(expr, ToyOp::SameLength, expr.operands()),
            ExprKind::Mask { axis, .. } => self.apply(expr, ToyOp::Mask { axis: *axis }, expr.operands()),
            ExprKind::Let { variable, value, body } => {
                let value = self.value(value);
                self.bindings.insert(*variable, value);
                self.value(body)
            }
            ExprKind::Transpose { operand, axes } => {
                self.apply(expr, ToyOp::transpose(axes.clone()), [&**operand])
            }
            ExprKind::Field(operand, index) => self.narrow(expr, ToyOp::Field(*index), operand, []),
            ExprKind::NewAxis { operand, axis } => {
                self.narrow(expr, ToyOp::NewAxis { axis: *axis }, operand, [])
            }
            ExprKind::Take { operand, axis, index } => {
                self.narrow(expr, ToyOp::Take { axis: *axis, from_end: index.from_end }, operand, [index])
            }
            ExprKind::Slice { operand, axis, start, stop, step } => {
                let bound =
                    |given: &Option<Position>| given.as_ref().map(|at| Bound { from_end: at.from_end });
                let slice = ToyOp::Slice { axis: *axis, start: bound(start), stop: bound(stop), step: *step };
                self.narrow(expr, slice, operand, start.iter().chain(stop))
            }
            ExprKind::Concat { parts, axis } => self.apply(expr, ToyOp::Concat { axis: *axis }, parts),
            ExprKind::Reduce { op, operand, axes } => {
                self.apply(expr, ToyOp::Reduce { op: *op, axes: axes.clone() }, [&**operand])
            }
            ExprKind::Cumsum { operand, axis } => {
                self.apply(expr, ToyOp::Cumsum { axis: *axis }, [&**operand])
            }
            ExprKind::MatMul(left, right) => self.apply(expr, ToyOp::MatMul, [&**left, &**right]),
            ExprKind::Struct(fields) => match literals(fields) {
                Some(literals) => self.apply(expr, ToyOp::StructConstant(literals), []),
                None => self.apply(expr, ToyOp::Struct, fields),
            },
            ExprKind::Call(call) => self.call(self.at(expr.span), call)[0],
            ExprKind::Generate { indices, sizes, body } => {
                let sizes = self.values(sizes);
                let body = self.region(indices.len(), |this, arguments| {
                    this.bindings.extend(indices.iter().copied().zip(arguments.iter().copied()));
                    vec![this.value(body)]
                });
                self.at(expr.span)
                    .toy(&ToyOp::Generate)
                    .operands(sizes)
                    .region(body)
                    .value(self.program.ty(&expr.ty))
            }
            ExprKind::Fold { op, index, start, stop, body } => {
                let bounds = self.values([&**start, &**stop]);
                let body = self.region(1, |this, arguments| {
                    this.bindings.insert(*index, arguments[0]);
                    vec![this.value(body)]
                });
                let fold = self.at(expr.span).toy(&ToyOp::Fold(*op)).operands(bounds).region(body);
                fold.value(self.program.ty(&expr.ty))
            }
            ExprKind::If(..) => self.choice(expr),
        }
    }

    /// What an assignment stores to.
    pub(super) fn target(&mut self, expr: &Expr) -> Value<'m> {
        let ExprKind::Mask { operand, axis, mask } = &expr.kind else { return self.place(expr) };
        let operands = [self.place(operand), self.value(mask)];
        self.at(expr.span)
            .toy(&ToyOp::Mask { axis: *axis })
            .operands(operands)
            .value(Type::toy_var(self.program.ty(&expr.ty)))
    }

    fn lengths(&mut self, expr: &Expr, operand: &Expr, axes: &[usize]) -> Value<'m> {
        let (tensor, at, scalar) = (self.value(operand), self.at(expr.span), self.scalar_type(Element::I64));
        let lengths: Vec<_> =
            axes.iter().map(|&axis| at.toy(&ToyOp::Dim { axis }).operand(tensor).value(scalar)).collect();
        if self.program.ty(&expr.ty) == scalar {
            return lengths[0];
        }
        let item = Type::tensor(scalar.element_type(), &[Size::Known(1)]);
        let items: Vec<_> = lengths
            .into_iter()
            .map(|it| at.toy(&ToyOp::NewAxis { axis: 0 }).operand(it).value(item))
            .collect();
        at.toy(&ToyOp::Concat { axis: 0 }).operands(items).value(self.program.ty(&expr.ty))
    }

    pub(super) fn call(&mut self, builder: Builder<'m>, call: &Call) -> Vec<Value<'m>> {
        let arguments = self.values(&call.arguments);
        let (op, results) = match &call.callee {
            Callee::Function(id) => {
                let results = self.program.types(&self.program.program.functions[id.0].results);
                (ToyOp::Call { callee: self.program.symbol(*id) }, results)
            }
            Callee::Extern(function) => {
                let results = function.result.iter().map(|&element| self.scalar_type(element)).collect();
                (ToyOp::ExternCall { symbol: function.name.clone() }, results)
            }
        };
        builder.toy(&op).operands(arguments).results(results).build().results()
    }

    fn apply<'a>(
        &mut self,
        expr: &Expr,
        op: ToyOp,
        operands: impl IntoIterator<Item = &'a Expr>,
    ) -> Value<'m> {
        let operands = self.values(operands);
        let ty = match op {
            // These state their shape even in a generic function.
            ToyOp::Constant(_) | ToyOp::Reshape { .. } => dialect::mlir_type(self.builder.module, &expr.ty),
            _ => self.program.ty(&expr.ty),
        };
        self.at(expr.span).toy(&op).operands(operands).value(ty)
    }

    /// An expression cannot assign, so the subscripts may run before the variable is read.
    fn narrow<'a>(
        &mut self,
        expr: &Expr,
        op: ToyOp,
        whole: &Expr,
        positions: impl IntoIterator<Item = &'a Position>,
    ) -> Value<'m> {
        let whole = self.place(whole);
        let offsets = self.values(positions.into_iter().map(|position| &*position.offset));
        let part = self.program.ty(&expr.ty);
        let ty = if whole.ty().toy_var_content().is_some() { Type::toy_var(part) } else { part };
        self.at(expr.span).toy(&op).operand(whole).operands(offsets).value(ty)
    }
}

fn literals(fields: &[Expr]) -> Option<Vec<Literal>> {
    let literal = |field: &Expr| match &field.kind {
        ExprKind::Constant(tensor) => Some(Literal::Tensor(tensor.clone())),
        ExprKind::String(text) => Some(Literal::String(text.to_string())),
        ExprKind::Struct(inner) => literals(inner).map(Literal::Struct),
        _ => None,
    };
    fields.iter().map(literal).collect()
}
