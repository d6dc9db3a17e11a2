//! Expressions: the walk over them, and the kinds that have no file of their own.

use super::constant::{Array, Constant, Kind, Number};
use super::names::suggestion;
use super::operand::Operand;
use super::tree::ExprKind;
use super::{Analyzer, Checked, build, fail, habits, library, shaping};
use crate::model::{Element, Type};
use crate::syntax::ast::{self, BinaryOp};
use num_complex::Complex64;

/// How many elements of a constant count as one operation when it is worked out.
const COMPUTED_PER_OPERATION: usize = 8;
/// Likewise when it is only named, which still copies or compares it.
const NAMED_PER_OPERATION: usize = 64;

impl<'a> Analyzer<'a> {
    pub fn expression(&mut self, expr: &'a ast::Expr) -> Checked<Operand> {
        self.deeper(expr.span, |analyzer| analyzer.operand(expr))
    }

    fn operand(&mut self, expr: &'a ast::Expr) -> Checked<Operand> {
        let span = expr.span;
        let whole = |number| Ok(Operand::array(Array::scalar(Kind::Whole, number), span));
        if !matches!(expr.kind, ast::ExprKind::Whole(_) | ast::ExprKind::Real(_)) {
            self.spend(span)?;
        }
        let result = match &expr.kind {
            &ast::ExprKind::Whole(Ok(exact)) => whole(Number::Exact(exact.into())),
            &ast::ExprKind::Whole(Err(nearest)) => whole(Number::Float(nearest)),
            &ast::ExprKind::Real(value) => Ok(Operand::array(Array::real(value), span)),
            &ast::ExprKind::Imaginary(value) => Ok(Operand::array(
                Array::scalar(Kind::Complex, Number::Complex(Complex64::new(0.0, value))),
                span,
            )),
            ast::ExprKind::String(text) => {
                Ok(Operand::Constant(Constant::String(text.as_str().into()), span))
            }
            ast::ExprKind::Name(name) => {
                return self.look_up(name, span).inspect(|value| {
                    self.charge(value, NAMED_PER_OPERATION);
                    self.note_size_use(value);
                });
            }
            ast::ExprKind::List(items) => shaping::stack(self.expressions(items)?, span),
            ast::ExprKind::Struct(fields) => Ok(Operand::Record(self.expressions(fields)?, span)),
            ast::ExprKind::RunTimeSize(_) => {
                fail(span, "`?` belongs in an annotation, as in `var x: f32<?> = …`")
            }
            ast::ExprKind::Unary(op, operand) => {
                self.expression(operand).and_then(|it| self.unary(*op, it, span))
            }
            ast::ExprKind::Binary(binary) => return self.operator_chain(binary),
            ast::ExprKind::Call(callee, arguments) => self.call(callee, arguments, span)?.into_value(span),
            ast::ExprKind::Subscript(operand, subscripts) => self.subscripted(operand, subscripts, span),
            ast::ExprKind::Field(operand, name) => {
                self.expression(operand).and_then(|it| self.field(it, name))
            }
            ast::ExprKind::If(..) => self.choice(expr),
            ast::ExprKind::Closure(closure) => self.closure(closure, span),
            ast::ExprKind::Fold { name, indices, body } => self.fold(name, indices, body),
        };
        result.inspect(|result| self.charge(result, COMPUTED_PER_OPERATION))
    }

    pub fn expressions(&mut self, exprs: &'a [ast::Expr]) -> Checked<Vec<Operand>> {
        exprs.iter().map(|expr| self.expression(expr)).collect()
    }

    /// Walks down the left operands in a loop, so that a long flat sum takes no stack.
    fn operator_chain(&mut self, last: &'a ast::Binary) -> Checked<Operand> {
        let mut chain = vec![last];
        let mut first = &last.left;
        while let ast::ExprKind::Binary(binary) = &first.kind {
            chain.push(binary);
            first = &binary.left;
        }
        let mut left = self.expression(first)?;
        for binary in chain.into_iter().rev() {
            self.spend(binary.op_span)?;
            left = match binary.op {
                BinaryOp::LogicalAnd | BinaryOp::LogicalOr => self.short_circuit(left, binary)?,
                op => self
                    .expression(&binary.right)
                    .and_then(|right| self.binary(op, left, right, binary.op_span))?,
            };
            self.charge(&left, COMPUTED_PER_OPERATION);
        }
        Ok(left)
    }

    fn short_circuit(&mut self, left: Operand, binary: &'a ast::Binary) -> Checked<Operand> {
        let (decisive, symbol) = (binary.op == BinaryOp::LogicalOr, binary.op.symbol());
        let condition = |side: Operand| match side.tensor_type() {
            Some(ty) if !ty.shape.is_empty() => fail(
                side.span(),
                format!("`{symbol}` takes scalar bools, not {side}; write `{}` for arrays", &symbol[1..]),
            ),
            _ => side.condition(),
        };
        let left = condition(left)?;
        if left.as_bool() == Some(decisive) {
            return Ok(left);
        }
        let right = condition(self.expression(&binary.right)?)?;
        if left.as_bool().is_some() {
            return Ok(right);
        }
        let (left, right) = (Box::new(left.settle()?), Box::new(right.settle()?));
        let decided = Box::new(build::boolean(decisive, binary.op_span));
        let kind =
            if decisive { ExprKind::If(left, decided, right) } else { ExprKind::If(left, right, decided) };
        Ok(Operand::Typed(build::scalar(kind, Element::Bool, binary.op_span)))
    }

    fn field(&mut self, operand: Operand, name: &ast::Name) -> Checked<Operand> {
        let operand = operand.settle()?;
        let hint = match &operand.ty {
            Type::Struct(record) if record.name == build::ANONYMOUS => {
                "; give the value its struct's name first, as in `Point p = {1, 2};`".into()
            }
            Type::Struct(record) if record.callable.is_none() => {
                let names = record.fields.iter().map(|field| field.name.as_str());
                if let Some(index) = names.clone().position(|field| field == name.text) {
                    return Ok(Operand::Typed(build::field(operand, index, name.span)));
                }
                suggestion(&name.text, names)
            }
            Type::Tensor(tensor) if tensor.element.is_complex() && library::contains(name.span) => {
                return Ok(Operand::Typed(build::complex_part(operand, usize::from(name.text == "im"))));
            }
            Type::Tensor(_) => {
                let is_function = self.given_function(&name.text, name.span).is_some();
                habits::spelling_of_field(&name.text, is_function).unwrap_or_default()
            }
            _ => String::new(),
        };
        fail(name.span, format!("{} has no field `{}`{hint}", operand.ty, name.text))
    }
}
