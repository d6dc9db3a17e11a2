//! What each operation on an extended element type is, in terms of other types. Most are in `library/types.toy`.

use super::build::{self, element_of, tensor_type};
use super::constant::{Array, Kind, Number};
use super::operand::Operand;
use super::tree::{Expr, ExprKind};
use super::{Analyzer, Checked, arithmetic};
use crate::diagnostics::Span;
use crate::model::{Class, Element, Elementwise, Reduction, TensorType, Type};

/// Whether it gives the same bits for signed and unsigned integers.
pub fn is_sign_blind(op: Elementwise) -> bool {
    use Elementwise::*;
    matches!(op, Add | Sub | Mul | Neg | Square | And | Or | Xor | Invert | Shl | Eq | Ne | Where)
}

pub fn is_complex(expr: &Expr) -> bool {
    expr.ty.as_tensor().is_some_and(|ty| ty.element.is_complex())
}

fn with_element(ty: &Type, element: Element) -> Type {
    Type::Tensor(TensorType { element, shape: ty.as_tensor().map(|ty| ty.shape.clone()).unwrap_or_default() })
}

fn with_constant(op: Elementwise, value: Expr, constant: i128) -> Checked<Expr> {
    let span = value.span;
    arithmetic::elementwise(
        op,
        vec![Operand::Typed(value), Operand::array(Array::whole(constant), span)],
        "",
        span,
    )?
    .settle()
}

/// Inverting the sign bit turns the order of unsigned integers into that of signed ones, and back.
fn flipped(stored: Expr) -> Checked<Expr> {
    let (least, _) = element_of(&stored).range().expect("it is an integer");
    with_constant(Elementwise::Xor, stored, least)
}

/// The value of `u16` or `u32` bits, in a signed type twice as wide.
fn zero_extended(stored: Expr, from: Element) -> Checked<Expr> {
    let (span, (_, most)) = (stored.span, from.range().expect("it is an integer"));
    with_constant(Elementwise::And, build::cast(stored, from.promote(from.stored_as()), span), most)
}

/// The real operand that a complex one was promoted from, if any. It takes half the arithmetic.
fn unpromoted(operand: Expr) -> Expr {
    let (part, span) = (element_of(&operand).stored_as(), operand.span);
    match operand.kind {
        ExprKind::Cast(real) if !is_complex(&real) => build::cast(*real, part, span),
        ExprKind::Struct(mut parts)
            if build::constant_scalar(&parts[1]) == Some(0f32)
                || build::constant_scalar(&parts[1]) == Some(0f64) =>
        {
            parts.remove(0)
        }
        kind => Expr { kind, ..operand },
    }
}

impl Analyzer<'_> {
    fn library_value(
        &mut self,
        name: &str,
        operands: Vec<Expr>,
        more: Option<Operand>,
        span: Span,
    ) -> Checked<Expr> {
        let arguments = operands.into_iter().map(Operand::Typed).chain(more).collect();
        self.call_library(name, arguments, span)?.into_value(span)?.settle()
    }

    /// A call in place of an operation that does more to complex numbers than treat their parts alike.
    pub fn complex_operation(&mut self, expr: &mut Expr) -> Checked<Option<Expr>> {
        use Elementwise::*;
        let (span, gives_complex) = (expr.span, is_complex(expr));
        let takes_complex = expr.operands().first().is_some_and(|it| is_complex(it));
        let (name, more) = match &expr.kind {
            ExprKind::Cast(_) if gives_complex && !takes_complex => {
                ("from_real", Some(self.element_value(element_of(expr).stored_as(), span)?))
            }
            _ if !takes_complex => return Ok(None),
            ExprKind::Cast(_) if !gives_complex => ("to_bool", None),
            ExprKind::Elementwise(Add | Sub | Neg, _) => return Ok(None),
            ExprKind::Elementwise(op, _) => (op.name(), None),
            ExprKind::MatMul(..) => ("matmul", None),
            ExprKind::Reduce { op: Reduction::Prod, axes, .. } => {
                let listed = axes.iter().map(|&axis| Number::Exact(axis as i128));
                ("prod", Some(Operand::array(Array::new(Kind::Whole, &[axes.len()], listed), span)))
            }
            _ => return Ok(None),
        };
        let mut operands: Vec<_> = expr.operands_mut().into_iter().map(build::taken).collect();
        if ["mul", "div", "pow", "matmul"].contains(&name) {
            let last = unpromoted(operands.remove(1));
            let first = if is_complex(&last) && name != "pow" {
                unpromoted(operands.remove(0))
            } else {
                operands.remove(0)
            };
            operands = vec![first, last];
        }
        let value = self.library_value(&format!("_complex_{name}"), operands, more, span)?;
        build::broadcast(value, tensor_type(expr).shape.clone(), span).map(Some)
    }

    /// A cast between real types. `stored` holds the bits of a `from`, and the result those of a `to`.
    pub fn stored_cast(&mut self, stored: Expr, from: Element, to: Element) -> Checked<Expr> {
        let span = stored.span;
        let is_narrowed = from.is_integer() && to.is_integer() && to.bytes() <= from.bytes();
        let (value, plain) = match from {
            _ if from == to || is_narrowed => return Ok(build::cast(stored, to.stored_as(), span)),
            _ if from.is_half() => {
                (self.library_value(&format!("_from_{from}"), vec![stored], None, span)?, Element::F32)
            }
            Element::U64 if to.is_half() => {
                (self.library_value("_u64_for_half", vec![stored], None, span)?, Element::F64)
            }
            Element::U64 if to.class() == Class::Float => {
                let float = if to == Element::F32 { to } else { Element::F64 };
                let element = self.element_value(float, span)?;
                (self.library_value("_from_u64", vec![stored], Some(element), span)?, float)
            }
            Element::U16 | Element::U32 => (zero_extended(stored, from)?, Element::I64),
            _ => (stored, from.stored_as()),
        };
        match to {
            _ if to.is_half() => self.library_value(&format!("_to_{to}"), vec![value], None, span),
            _ if to.is_extended() && plain.is_float() => {
                let element = self.element_value(to.stored_as(), span)?;
                self.library_value("_to_unsigned", vec![value], Some(element), span)
            }
            _ => Ok(build::cast(value, to.stored_as(), span)),
        }
    }

    /// An operation whose operands, of the type `unsigned`, are stored as signed integers already.
    pub fn unsigned_operation(&mut self, mut expr: Expr, unsigned: Element) -> Checked<Expr> {
        use Elementwise::*;
        let span = expr.span;
        let flips_back = match &mut expr.kind {
            ExprKind::Elementwise(op, _) if is_sign_blind(*op) => return Ok(expr),
            ExprKind::Elementwise(Abs, operands) => return Ok(operands.remove(0)),
            ExprKind::Elementwise(op @ (Lt | Le | Gt | Ge | Minimum | Maximum), _) => !op.gives_bool(),
            ExprKind::Elementwise(op, operands) if unsigned == Element::U64 => {
                return self.library_value(
                    &format!("_u64_{}", op.name()),
                    std::mem::take(operands),
                    None,
                    span,
                );
            }
            ExprKind::Elementwise(op, operands) => {
                let wide: Vec<_> =
                    operands.drain(..).map(|it| zero_extended(it, unsigned)).collect::<Checked<_>>()?;
                let (ty, kind) =
                    (with_element(&expr.ty, element_of(&wide[0])), ExprKind::Elementwise(*op, wide));
                return Ok(build::cast(Expr { kind, ty, span }, unsigned.stored_as(), span));
            }
            ExprKind::Reduce { op: Reduction::ArgMax | Reduction::ArgMin, .. } => false,
            ExprKind::Reduce { op, .. } | ExprKind::Fold { op, .. } if op.needs_elements() => true,
            _ => return Ok(expr),
        };
        let bounds = if matches!(expr.kind, ExprKind::Fold { .. }) { 2 } else { 0 };
        for operand in expr.operands_mut().into_iter().skip(bounds) {
            *operand = flipped(build::taken(operand))?;
        }
        if flips_back { flipped(expr) } else { Ok(expr) }
    }
}
