//! Builds expressions whose operands are known to fit, so that rules read like their mathematics.

use crate::diagnostics::Span;
use crate::model::number::{self, Number, Numeric};
use crate::model::{Element, Elementwise, Reduction, Size, TensorType, Type, shape};
use crate::sema::build;
pub use crate::sema::build::{
    element_of, length_of as length, rank, shape_of, size_of, spine, split_lengths,
};
use crate::sema::tree::{Block, Expr, ExprKind, Statement, StatementKind, VariableId};

pub fn is_float(value: &Expr) -> bool {
    value.ty.element().is_some_and(Element::is_float)
}

pub fn is_view(expr: &Expr) -> bool {
    matches!(
        expr.kind,
        ExprKind::Take { .. } | ExprKind::Slice { .. } | ExprKind::NewAxis { .. } | ExprKind::Mask { .. }
    )
}

/// The variable that a view or a field is a part of.
pub fn root(part: &Expr) -> VariableId {
    spine(part).find_map(as_variable).expect("it is a part of a variable")
}

pub fn as_variable(expr: &Expr) -> Option<VariableId> {
    if let ExprKind::Variable(id) = expr.kind { Some(id) } else { None }
}

/// The same view of another tensor.
pub fn rebased(view: &Expr, base: Expr) -> Expr {
    if !is_view(view) {
        return base;
    }
    let (mut copy, element) = (view.clone(), element_of(&base));
    *copy.operands_mut()[0] = rebased(view.operands()[0], base);
    typed(copy.kind, element, shape_of(view).to_vec(), view.span)
}

/// Whether a view may select one element several times.
pub fn has_gather(view: &Expr) -> bool {
    spine(view).any(|part| matches!(&part.kind, ExprKind::Take { index, .. } if rank(&index.offset) > 0))
}

pub fn typed(kind: ExprKind, element: Element, shape: Vec<Size>, span: Span) -> Expr {
    Expr { kind, ty: Type::Tensor(TensorType { element, shape }), span }
}

fn rearranged(operand: Expr, shape: Vec<Size>, kind: impl FnOnce(Box<Expr>) -> ExprKind) -> Expr {
    let (element, span) = (element_of(&operand), operand.span);
    typed(kind(Box::new(operand)), element, shape, span)
}

pub fn scalar(value: f64, element: Element, span: Span) -> Expr {
    build::constant(Number::Float(value).to_tensor(element), span)
}

/// A scalar with the element type of `like`.
pub fn number(value: f64, like: &Expr) -> Expr {
    scalar(value, element_of(like), like.span)
}

fn as_number(expr: &Expr) -> Option<Number> {
    match &expr.kind {
        ExprKind::Constant(tensor) if tensor.shape().is_empty() => Some(Number::of(tensor)),
        _ => None,
    }
}

pub fn as_f64(expr: &Expr) -> Option<f64> {
    as_number(expr).map(f64::narrow)
}

/// Two constants give a constant, so that fixed sizes stay fixed.
pub fn apply<const N: usize>(op: Elementwise, operands: [Expr; N]) -> Expr {
    let (elements, span) = (operands.each_ref().map(element_of), operands[0].span);
    let element = op.result(&elements).expect("the operands suit the operation");
    if let [Some(a), Some(b)] = operands.each_ref().map(as_number)[..]
        && let Ok(value) = number::binary(op, elements[0], a, b)
    {
        return build::constant(value.to_tensor(element), span);
    }
    let shape = shape::broadcast_all(operands.iter().map(shape_of));
    typed(ExprKind::Elementwise(op, operands.into()), element, shape.expect("the operands broadcast"), span)
}

macro_rules! operators {
    ($($op:ident $method:ident),*) => {$(
        impl std::ops::$op for Expr {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                apply(Elementwise::$op, [self, other])
            }
        }

        impl std::ops::$op<i64> for Expr {
            type Output = Self;

            fn $method(self, other: i64) -> Self {
                let constant = build::constant(Number::Int(other).to_tensor(element_of(&self)), self.span);
                apply(Elementwise::$op, [self, constant])
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl std::ops::Neg for Expr {
    type Output = Self;

    fn neg(self) -> Self {
        apply(Elementwise::Neg, [self])
    }
}

pub fn is_zero(value: &Expr) -> Expr {
    apply(Elementwise::Eq, [value.clone(), number(0.0, value)])
}

pub fn choose(condition: Expr, when_true: Expr, when_false: Expr) -> Expr {
    apply(Elementwise::Where, [condition, when_true, when_false])
}

pub fn zero_where(condition: Expr, value: Expr) -> Expr {
    choose(condition, number(0.0, &value), value)
}

pub fn only_where(condition: Expr, value: Expr) -> Expr {
    let zero = number(0.0, &value);
    choose(condition, value, zero)
}

pub fn at_least_zero(value: Expr) -> Expr {
    apply(Elementwise::Maximum, [number(0.0, &value), value])
}

pub fn lengths(tensor: &Expr) -> Vec<Expr> {
    (0..rank(tensor)).map(|axis| length(tensor, axis)).collect()
}

pub fn product(lengths: impl IntoIterator<Item = Expr>, span: Span) -> Expr {
    lengths.into_iter().reduce(|a, b| a * b).unwrap_or_else(|| build::integer(1, span))
}

/// `length` gives each dynamic axis its length.
pub fn broadcast(value: Expr, shape: &[Size], length: impl FnMut(usize) -> Expr) -> Expr {
    let sizes = shape::dynamic_axes(shape).map(length).collect();
    rearranged(value, shape.to_vec(), |operand| ExprKind::Broadcast { operand, sizes })
}

pub fn broadcast_like(value: Expr, model: &Expr) -> Expr {
    broadcast(value, shape_of(model), |axis| length(model, axis))
}

pub fn stretched_like(value: Expr, model: &Expr) -> Expr {
    if shape_of(&value) == shape_of(model) { value } else { broadcast_like(value, model) }
}

/// The same elements, with a type that says more or less about their lengths.
pub fn restated(value: Expr, shape: &[Size]) -> Expr {
    let span = value.span;
    build::broadcast(value, shape.to_vec(), span).expect("another tensor has that shape")
}

pub fn zeros(element: Element, lengths: Vec<Expr>, span: Span) -> Expr {
    let (shape, sizes) = split_lengths(lengths);
    rearranged(scalar(0.0, element, span), shape, |operand| ExprKind::Broadcast { operand, sizes })
}

/// A string stays as it is.
pub fn zeros_like(model: &Expr) -> Expr {
    if model.ty == Type::String { model.clone() } else { stretched_like(number(0.0, model), model) }
}

/// Some value of a type, whose run-time lengths are 0.
pub fn filler(ty: &Type, span: Span) -> Expr {
    let leaf = |ty: Type| match ty.as_tensor() {
        Some(ty) if ty.shape.is_empty() => scalar(0.0, ty.element, span),
        Some(ty) => broadcast(scalar(0.0, ty.element, span), &ty.shape, |_| build::integer(0, span)),
        None => build::string("", span),
    };
    assemble(ty, &mut ty.leaves().into_iter().map(leaf), span)
}

/// A value of this type, made of the next leaves.
pub fn assemble(ty: &Type, leaves: &mut impl Iterator<Item = Expr>, span: Span) -> Expr {
    let Type::Struct(record) = ty else { return leaves.next().expect("there is one for each leaf") };
    let fields = record.fields.iter().map(|field| assemble(&field.ty, leaves, span)).collect();
    Expr { kind: ExprKind::Struct(fields), ty: ty.clone(), span }
}

/// The opposite of [`assemble`].
pub fn disassemble(value: &Expr) -> Vec<Expr> {
    match &value.kind {
        ExprKind::Struct(fields) => fields.iter().flat_map(disassemble).collect(),
        _ => vec![value.clone()],
    }
}

pub fn reshape(value: Expr, lengths: Vec<Expr>) -> Expr {
    let (shape, sizes) = split_lengths(lengths);
    rearranged(value, shape, |operand| ExprKind::Reshape { operand, sizes, open: None })
}

/// `value` is evaluated more than once.
pub fn flat(value: &Expr) -> Expr {
    reshape(value.clone(), vec![product(lengths(value), value.span)])
}

pub fn new_axis(value: Expr, axis: usize) -> Expr {
    let shape = shape::new_axis(shape_of(&value), axis).expect("the axis exists");
    rearranged(value, shape, |operand| ExprKind::NewAxis { operand, axis })
}

/// With an axis of 1 in the place of each that a reduction has removed.
pub fn with_axes(value: Expr, axes: &[usize]) -> Expr {
    axes.iter().copied().fold(value, new_axis)
}

pub fn take(value: Expr, axis: usize, index: Expr) -> Expr {
    let shape = shape::take(shape_of(&value), axis, shape_of(&index)).expect("the axis exists");
    rearranged(value, shape, |operand| ExprKind::Take { operand, axis, index: build::position(index) })
}

pub fn element_at(tensor: Expr, indices: impl IntoIterator<Item = Expr>) -> Expr {
    indices.into_iter().fold(tensor, |part, index| take(part, 0, index))
}

pub fn slice(value: Expr, axis: usize, start: Expr, count: Expr) -> Expr {
    let shape = shape::take(shape_of(&value), axis, &[size_of(&count)]).expect("the axis exists");
    let [start, stop] = [start.clone(), start + count].map(|bound| Some(build::position(bound)));
    rearranged(value, shape, |operand| ExprKind::Slice { operand, axis, start, stop, step: 1 })
}

pub fn reversed(value: Expr, axis: usize) -> Expr {
    let shape = shape_of(&value).to_vec();
    rearranged(value, shape, |operand| ExprKind::Slice { operand, axis, start: None, stop: None, step: -1 })
}

pub fn transpose(value: Expr, axes: Vec<usize>) -> Expr {
    let shape = shape::transpose(shape_of(&value), &axes).expect("it is an order of the axes");
    rearranged(value, shape, |operand| ExprKind::Transpose { operand, axes })
}

pub fn reduce(op: Reduction, value: Expr, axes: Vec<usize>) -> Expr {
    if axes.is_empty() {
        return value;
    }
    let shape = shape::reduce(shape_of(&value), &axes).expect("the axes exist");
    rearranged(value, shape, |operand| ExprKind::Reduce { op, operand, axes })
}

pub fn matmul(a: Expr, b: Expr) -> Expr {
    let shape = shape::matmul(shape_of(&a), shape_of(&b)).expect("the operands fit");
    rearranged(a, shape, |a| ExprKind::MatMul(a, Box::new(b)))
}

/// The opposite of broadcasting from `shape`.
pub fn summed_to(value: Expr, shape: &[Size]) -> Expr {
    let (own, one) = (shape_of(&value), Size::Known(1));
    let added = own.len() - shape.len();
    let stretched =
        Vec::from_iter((0..shape.len()).filter(|&axis| shape[axis] == one && own[added + axis] != one));
    let axes = (0..added).chain(stretched.iter().map(|axis| added + axis)).collect();
    restated(with_axes(reduce(Reduction::Sum, value, axes), &stretched), shape)
}

/// What a `Let` defines.
pub fn defined(statement: &Statement) -> Option<(VariableId, &Expr)> {
    if let StatementKind::Let(id, value) = &statement.kind { Some((*id, value)) } else { None }
}

pub fn substitute(block: &mut Block, variable: VariableId, value: &Expr) {
    for statement in block {
        let (exprs, blocks) = statement.kind.parts_mut();
        exprs.into_iter().for_each(|expr| expr.substitute(variable, value));
        blocks.into_iter().for_each(|inner| substitute(inner, variable, value));
    }
}
