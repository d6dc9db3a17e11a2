//! Operators and elementwise built-ins: promotion, weak numbers and broadcasting.

use super::constant::{Array, Constant, Kind, Number};
use super::operand::Operand;
use super::tree::{Expr, ExprKind};
use super::{Checked, build, evaluate, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::ops::Domain;
use crate::model::{Class, Element, Elementwise, Size, shape};
use crate::syntax::ast::{BinaryOp, UnaryOp};

/// The element type of tensors that stand beside each other.
pub fn common_element(operands: &[Operand]) -> Element {
    let typed = operands.iter().filter(|operand| operand.as_weak().is_none());
    let typed = typed.filter_map(Operand::tensor_type).map(|ty| ty.element).reduce(Element::promote);
    let weak = operands.iter().filter_map(Operand::as_weak).map(|array| array.kind).max();
    match (typed, weak) {
        (Some(element), Some(Kind::Complex)) if element.class() >= Class::Float => {
            element.promote(Element::C64)
        }
        (_, Some(Kind::Complex)) => Element::C128,
        (None, _) => Element::F64,
        (Some(element), Some(Kind::Real)) if element.class() < Class::Float => Element::F64,
        (Some(Element::Bool), Some(_)) => Element::I64,
        (Some(element), _) => element,
    }
}

/// Tensors that stand beside each other, converted to one element type.
pub fn unify(operands: Vec<Operand>, span: Span) -> Checked<Vec<Expr>> {
    let element = common_element(&operands);
    operands.into_iter().map(|operand| operand.into_element(element, span)).collect()
}

/// The table's operation for an operator, if it has one.
pub fn operation(op: BinaryOp) -> Option<Elementwise> {
    Some(match op {
        BinaryOp::LogicalOr | BinaryOp::LogicalAnd | BinaryOp::MatMul => return None,
        BinaryOp::Eq => Elementwise::Eq,
        BinaryOp::Ne => Elementwise::Ne,
        BinaryOp::Lt => Elementwise::Lt,
        BinaryOp::Le => Elementwise::Le,
        BinaryOp::Gt => Elementwise::Gt,
        BinaryOp::Ge => Elementwise::Ge,
        BinaryOp::Or => Elementwise::Or,
        BinaryOp::Xor => Elementwise::Xor,
        BinaryOp::And => Elementwise::And,
        BinaryOp::Shl => Elementwise::Shl,
        BinaryOp::Shr => Elementwise::Shr,
        BinaryOp::Add => Elementwise::Add,
        BinaryOp::Sub => Elementwise::Sub,
        BinaryOp::Mul => Elementwise::Mul,
        BinaryOp::Div => Elementwise::Div,
        BinaryOp::FloorDiv => Elementwise::FloorDiv,
        BinaryOp::Mod => Elementwise::Mod,
        BinaryOp::Pow => Elementwise::Pow,
    })
}

pub fn unary(op: UnaryOp, operand: Operand, span: Span) -> Checked<Operand> {
    let written = format!("`{}`", op.symbol());
    let is_bool = operand.tensor(&written)?.element == Element::Bool;
    match op {
        UnaryOp::Neg => elementwise(Elementwise::Neg, vec![operand], &written, span),
        UnaryOp::Not if !is_bool => {
            elementwise(Elementwise::Eq, vec![operand, Operand::array(Array::whole(0), span)], &written, span)
        }
        UnaryOp::Not | UnaryOp::Invert => elementwise(Elementwise::Invert, vec![operand], &written, span),
    }
}

/// Any binary operator that evaluates both of its operands.
pub fn binary(op: BinaryOp, left: Operand, right: Operand, span: Span) -> Checked<Operand> {
    match (op, &left, &right) {
        (
            BinaryOp::Eq | BinaryOp::Ne,
            Operand::Constant(Constant::String(a), _),
            Operand::Constant(Constant::String(b), _),
        ) => Ok(Operand::array(Array::bool((a == b) == (op == BinaryOp::Eq)), span)),
        (BinaryOp::Eq | BinaryOp::Ne, ..) if left.is_string() && right.is_string() => {
            Err(Diagnostic::at(span, "only constant strings can be compared")
                .with_note("a parameter is one if it is declared as in `const name`", None))
        }
        _ => match operation(op) {
            Some(operation) => elementwise(operation, vec![left, right], &format!("`{}`", op.symbol()), span),
            None => matmul(left, right, span),
        },
    }
}

fn broadcast_shape(operands: &[Operand], written: &str, span: Span) -> Checked<Vec<Size>> {
    let mut common = Vec::new();
    for operand in operands {
        common = shape::broadcast(&common, &operand.tensor(written)?.shape).ok_or_else(|| {
            let operands: Vec<_> = operands.iter().map(Operand::to_string).collect();
            Diagnostic::at(
                span,
                format!("the operands of {written} do not broadcast: {}", operands.join(" and ")),
            )
        })?;
    }
    build::check_shape(&common, span)?;
    Ok(common)
}

/// The sizes of a result that is small enough to work out now, at `cost` steps an element.
fn foldable(shape: &[Size], cost: usize) -> Option<Vec<usize>> {
    let steps = shape::count(shape)?.checked_mul(cost.max(1))?;
    shape::known(shape).filter(|_| steps <= limits::CONSTANT_ELEMENTS)
}

/// Applies a row of the table. `written` is how messages name it.
pub fn elementwise(
    op: Elementwise,
    mut operands: Vec<Operand>,
    written: &str,
    span: Span,
) -> Checked<Operand> {
    let shape = broadcast_shape(&operands, written, span)?;
    if let Some(arrays) = operands.iter().map(Operand::as_array).collect::<Option<Vec<_>>>()
        && let Some(sizes) = foldable(&shape, 1)
        && let Some(array) =
            evaluate::elementwise(op, &arrays, &sizes).map_err(|why| Diagnostic::at(span, why))?
    {
        return Ok(Operand::array(array, span));
    }

    let mut converted = Vec::new();
    if op == Elementwise::Where {
        converted.push(build::cast(operands.remove(0).settle()?, Element::Bool, span));
    }
    let mut element = common_element(&operands);
    if op.gives_bool() && element.is_integer() {
        element = widen_comparison(&mut operands, element);
    }
    let Some((mut op, element)) = adapt(op, element, written, span)? else {
        return operands.remove(0).settle().map(Operand::Typed);
    };
    let is_two = |array: &Array| array.as_scalar().is_some_and(|value| value.to_f64() == 2.0);
    if op == Elementwise::Pow && operands[1].as_weak().is_some_and(is_two) {
        op = Elementwise::Square;
        operands.pop();
    }
    for operand in operands {
        converted.push(operand.into_element(element, span)?);
    }
    let elements: Vec<_> = converted.iter().map(|operand| build::tensor_type(operand).element).collect();
    let result = op.result(&elements).expect("the operands were converted into the domain");
    build::tensor(ExprKind::Elementwise(op, converted), result, shape, span).map(Operand::Typed)
}

/// The operation and the element type that compute `op` on `element`, as NumPy chooses them.
/// `None` if `op` leaves such values as they are.
pub fn adapt(
    op: Elementwise,
    element: Element,
    written: &str,
    span: Span,
) -> Checked<Option<(Elementwise, Element)>> {
    use Elementwise::*;
    Ok(Some(match (op, op.domain()) {
        _ if element.is_complex() && !op.takes_complex() => return fail(span, not_for_complex(written)),
        _ if element.is_half() && op != Where => return adapt(op, element.computed(), written, span),
        (_, domain) if domain.contains(element) => (op, element),
        _ if op.keeps_integers() || op == Abs => return Ok(None),
        (_, Domain::Floats) => (op, Element::F64),
        _ if element.is_float() => {
            return fail(span, format!("{written} needs integers or bools, not {element}"));
        }
        (Add, _) => (Or, element),
        (Mul, _) => (And, element),
        (Sub, _) => return fail(span, "bools cannot be subtracted; use `^`, or cast them"),
        (Neg, _) => return fail(span, "a bool cannot be negated with `-`; use `!`, or cast it"),
        _ => (op, Element::I8),
    }))
}

pub fn not_for_complex(written: &str) -> String {
    format!("{written} is not defined for complex numbers; take `abs`, `real` or `imag` of them first")
}

/// The type in which integers compare exactly with whole numbers outside their own range.
fn widen_comparison(operands: &mut [Operand], element: Element) -> Element {
    let all_fit = |element| operands.iter().filter_map(Operand::as_weak).all(|array| array.fits(element));
    if let Some(wide_enough) = [element, Element::I64].into_iter().find(|&element| all_fit(element)) {
        return wide_enough;
    }
    // A number past every `i64` could round onto one in `f64`, but an infinity cannot.
    for operand in operands {
        if let Operand::Constant(Constant::Array(array), _) = operand {
            let beyond = |value: Number| Number::Float(f64::INFINITY * value.to_f64());
            array.values.mapv_inplace(|value| if value.fits(Element::I64) { value } else { beyond(value) });
        }
    }
    Element::F64
}

pub fn clip(mut operands: Vec<Operand>, span: Span) -> Checked<Operand> {
    broadcast_shape(&operands, "`clip`", span)?;
    if operands.iter().any(|operand| operand.as_weak().is_none()) {
        let element = common_element(&operands).computed();
        operands = operands
            .into_iter()
            .map(|it| it.into_element(element, span).map(Operand::Typed))
            .collect::<Checked<_>>()?;
    }
    let most = operands.remove(2);
    let raised = elementwise(Elementwise::Maximum, operands, "`clip`", span)?;
    elementwise(Elementwise::Minimum, vec![raised, most], "`clip`", span)
}

fn matmul(left: Operand, right: Operand, span: Span) -> Checked<Operand> {
    let (a, b) = (left.tensor("`@`")?.shape, right.tensor("`@`")?.shape);
    let Some(shape) = shape::matmul(&a, &b) else {
        let why = match (a.last(), b.get(b.len().saturating_sub(2))) {
            (Some(columns), Some(&rows)) if columns.unify(rows).is_none() => {
                format!("the inner sizes {columns} and {rows} differ")
            }
            (Some(_), Some(_)) => "the leading axes do not broadcast".into(),
            _ => "a scalar has no axis to sum over; use `*`".into(),
        };
        return fail(span, format!("`@` cannot multiply {left} by {right}: {why}"));
    };
    build::check_shape(&shape, span)?;
    if let (Some(left), Some(right)) = (left.as_weak(), right.as_weak())
        && let Some(sizes) = foldable(&shape, left.values.shape()[a.len() - 1])
    {
        let product = evaluate::matmul(left, right, &sizes).map_err(|why| Diagnostic::at(span, why))?;
        return Ok(Operand::array(product, span));
    }
    let operands = [left, right];
    let element = common_element(&operands).computed();
    let [left, right] = operands.map(|operand| operand.into_element(element, span).map(Box::new));
    build::tensor(ExprKind::MatMul(left?, right?), element, shape, span).map(Operand::Typed)
}

/// `f32(x)` and its kin.
pub fn cast(operand: Operand, element: Element, span: Span) -> Checked<Expr> {
    if operand.tensor(&format!("a cast to {element}"))?.element.is_complex()
        && !element.is_complex()
        && element != Element::Bool
    {
        return fail(span, not_for_complex(&format!("a cast to {element}")));
    }
    // A weak number is checked against an integer type, but a list of floats is data to truncate.
    let goes_through_f64 = |array: &Array| match element {
        Element::Bool => !array.fits(element),
        _ => element.is_integer() && array.kind == Kind::Real && array.values.ndim() > 0,
    };
    match operand.as_weak() {
        Some(array) if goes_through_f64(array) => Ok(build::cast(operand.settle()?, element, span)),
        Some(array) if array.kind == Kind::Real => operand
            .into_element(element, span)
            .map_err(|error| error.with_note(format!("to truncate it, write `{element}(f64(…))`"), None)),
        _ => operand.into_element(element, span),
    }
}
