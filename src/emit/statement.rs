//! Single statements, and the small values that the emitter makes up for them.

use super::FunctionEmitter;
use super::control::Pending;
use crate::dialect::{self, ToyOp};
use crate::ir::{Type, Value};
use crate::model::tensor::{Scalar, with_element};
use crate::model::{self, Elementwise, Style, Tensor};
use crate::sema::tree::{Statement, StatementKind};

impl<'m> FunctionEmitter<'_, 'm> {
    /// A jump inside the statement only clears flags. The caller skips what follows.
    pub(super) fn statement(&mut self, statement: &'m Statement) {
        match &statement.kind {
            StatementKind::Let(id, expr) => {
                let value = self.value(expr);
                self.bind(*id, value, None);
            }
            StatementKind::LetCall(ids, call) => {
                for (&id, result) in ids.iter().zip(self.call(self.builder, call)) {
                    self.bind(id, result, None);
                }
            }
            StatementKind::Assign { target, value, combine } => {
                let value = self.value(value);
                let target = self.target(target);
                self.builder.toy(&ToyOp::Assign { combine: *combine }).operands([target, value]).build();
            }
            StatementKind::If(condition, when_true, when_false) => {
                self.branch(condition, [Pending::of(when_true), Pending::of(when_false)], false);
            }
            StatementKind::While(condition, body) => self.while_loop(condition, body),
            StatementKind::For { index, start, stop, step, body } => {
                self.for_loop(*index, [start, stop], *step, body)
            }
            StatementKind::Break => self.break_loop(),
            StatementKind::Continue => self.continue_loop(),
            StatementKind::Return(exprs) => self.return_early(exprs),
            StatementKind::Print(expr) => {
                let value = self.value(expr);
                self.print(value, Style::Spaced);
            }
            StatementKind::Println(exprs) => {
                for (position, value) in self.values(exprs).into_iter().enumerate() {
                    if position > 0 {
                        self.print(self.string(" "), Style::Spaced);
                    }
                    let is_scalar = value.ty().shape().is_some_and(|shape| shape.is_empty());
                    self.print(value, if is_scalar { Style::Bare } else { Style::Spaced });
                }
                self.print(self.string("\n"), Style::Spaced);
            }
            StatementKind::Printf(exprs, styles) => {
                self.values(exprs)
                    .into_iter()
                    .zip(styles)
                    .for_each(|(value, &style)| self.print(value, style));
            }
            StatementKind::Assert(condition, message) => {
                let operands = self.values([condition, message]);
                self.builder.toy(&ToyOp::Assert).operands(operands).build();
            }
            StatementKind::Exit(status) => {
                let status = self.value(status);
                self.builder.toy(&ToyOp::Exit).operand(status).build();
            }
        }
    }

    fn print(&self, value: Value<'m>, style: Style) {
        self.builder.toy(&ToyOp::Print { style, element: None }).operand(value).build();
    }

    fn string(&self, text: &str) -> Value<'m> {
        self.builder.toy(&ToyOp::String(text.to_owned())).value(Type::toy_string(self.builder.module))
    }

    pub(super) fn scalar<T: Scalar>(&self, value: T) -> Value<'m> {
        self.builder.toy(&ToyOp::Constant(Tensor::scalar(value))).value(self.scalar_type(T::ELEMENT.row()))
    }

    pub(super) fn binary(
        &self,
        op: Elementwise,
        operands: [Value<'m>; 2],
        result: model::Element,
    ) -> Value<'m> {
        self.builder.toy(&ToyOp::Elementwise(op)).operands(operands).value(self.scalar_type(result))
    }

    /// A value of this type that nothing will look at.
    pub(super) fn filler(&self, ty: &model::Type) -> Value<'m> {
        match ty {
            model::Type::String => self.string(""),
            model::Type::Struct(record) => self
                .builder
                .toy_struct(&record.fields.iter().map(|field| self.filler(&field.ty)).collect::<Vec<_>>()),
            model::Type::Tensor(tensor) => {
                let zero = with_element!(tensor.element, T => self.scalar(T::default()));
                if tensor.shape.is_empty() {
                    return zero;
                }
                let sizes: Vec<_> =
                    model::shape::dynamic_axes(&tensor.shape).map(|_| self.scalar(0i64)).collect();
                self.builder
                    .toy(&ToyOp::Broadcast)
                    .operand(zero)
                    .operands(sizes)
                    .value(dialect::mlir_type(self.builder.module, ty))
            }
        }
    }

    pub(super) fn unnamed_variable(&self, initial: Value<'m>) -> Value<'m> {
        let declaration = ToyOp::Var { name: String::new(), parameter: None };
        self.builder.toy(&declaration).operand(initial).value(Type::toy_var(initial.ty()))
    }

    pub(super) fn read(&self, variable: Value<'m>) -> Value<'m> {
        self.builder.toy(&ToyOp::Read).operand(variable).value(dialect::content(variable.ty()))
    }

    pub(super) fn assign(&self, variable: Value<'m>, value: Value<'m>) {
        self.builder.toy(&ToyOp::Assign { combine: None }).operands([variable, value]).build();
    }
}
