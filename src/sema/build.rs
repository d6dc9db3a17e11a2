//! Builders for nodes of the typed tree. Those that can make a type grow check its limits.

use super::tree::{Expr, ExprKind, Position, Statement, StatementKind, VariableId};
use super::{Checked, fail};
use crate::diagnostics::Span;
use crate::limits;
use crate::model::tensor::Scalar;
use crate::model::{Element, Elementwise, Field, Size, StructType, Tensor, TensorType, Type};
use std::sync::Arc;

/// The name of the type of a `{ … }` that no annotation has given a name.
pub const ANONYMOUS: &str = "{…}";

/// The type of an expression that is known to be a tensor.
pub fn tensor_type(expr: &Expr) -> &TensorType {
    expr.ty.as_tensor().expect("the operand was checked to be a tensor")
}

pub fn shape_of(tensor: &Expr) -> &[Size] {
    &tensor_type(tensor).shape
}

pub fn rank(tensor: &Expr) -> usize {
    shape_of(tensor).len()
}

pub fn element_of(tensor: &Expr) -> Element {
    tensor_type(tensor).element
}

/// An expression, its first operand, the first operand of that, and so on.
pub fn spine(expr: &Expr) -> impl Iterator<Item = &Expr> {
    std::iter::successors(Some(expr), |part| part.operands().first().copied())
}

pub fn length_of(tensor: &Expr, axis: usize) -> Expr {
    match shape_of(tensor)[axis] {
        Size::Known(size) => integer(size as i64, tensor.span),
        Size::Dynamic => length(tensor.clone(), axis, tensor.span),
    }
}

pub fn size_of(length: &Expr) -> Size {
    constant_scalar::<i64>(length).map_or(Size::Dynamic, |size| Size::Known(size as usize))
}

/// The shape that has these lengths, and those of them that are known only at run time.
pub fn split_lengths(mut lengths: Vec<Expr>) -> (Vec<Size>, Vec<Expr>) {
    let shape = lengths.iter().map(size_of).collect();
    lengths.retain(|length| size_of(length) == Size::Dynamic);
    (shape, lengths)
}

pub fn check_shape(shape: &[Size], span: Span) -> Checked<()> {
    if shape.len() > limits::RANK {
        return fail(span, format!("a rank of {} is over the limit of {}", shape.len(), limits::RANK));
    }
    if limits::has_too_many_elements(shape.iter().filter_map(|size| size.known())) {
        let (shape, power) = (written_shape(shape), limits::ELEMENTS.ilog2());
        return fail(span, format!("the shape {shape} is over the limit of 2^{power} elements"));
    }
    Ok(())
}

pub fn written_shape(shape: &[Size]) -> String {
    format!("<{}>", shape.iter().map(Size::to_string).collect::<Vec<_>>().join(", "))
}

pub fn tensor(kind: ExprKind, element: Element, shape: Vec<Size>, span: Span) -> Checked<Expr> {
    check_shape(&shape, span)?;
    Ok(Expr { kind, ty: Type::Tensor(TensorType { element, shape }), span })
}

pub fn scalar(kind: ExprKind, element: Element, span: Span) -> Expr {
    Expr { kind, ty: Type::scalar(element), span }
}

pub fn constant(value: Tensor, span: Span) -> Expr {
    Expr { ty: Type::Tensor(value.ty()), kind: ExprKind::Constant(value), span }
}

pub fn constant_scalar<T: Scalar>(expr: &Expr) -> Option<T> {
    match &expr.kind {
        ExprKind::Constant(tensor) if tensor.shape().is_empty() => tensor.as_array()?.first().copied(),
        _ => None,
    }
}

pub fn integer(value: i64, span: Span) -> Expr {
    constant(Tensor::scalar(value), span)
}

pub fn boolean(value: bool, span: Span) -> Expr {
    constant(Tensor::scalar(value), span)
}

pub fn string(text: impl Into<Arc<str>>, span: Span) -> Expr {
    Expr { kind: ExprKind::String(text.into()), ty: Type::String, span }
}

pub fn variable(id: VariableId, ty: Type, span: Span) -> Expr {
    Expr { kind: ExprKind::Variable(id), ty, span }
}

pub fn statement(kind: StatementKind, span: Span) -> Statement {
    Statement { kind, span }
}

/// Reads a variable that `Analyzer::new_flag` has made.
pub fn flag(id: VariableId, span: Span) -> Expr {
    variable(id, Type::scalar(Element::Bool), span)
}

pub fn set_flag(id: VariableId, value: bool, span: Span) -> Statement {
    statement(
        StatementKind::Assign { target: flag(id, span), value: boolean(value, span), combine: None },
        span,
    )
}

/// Takes an expression out of a tree, which must then be given another.
pub fn taken(place: &mut Expr) -> Expr {
    std::mem::replace(place, boolean(false, place.span))
}

pub fn cast(operand: Expr, element: Element, span: Span) -> Expr {
    let from = tensor_type(&operand);
    if from.element == element {
        return operand;
    }
    let ty = Type::Tensor(TensorType { element, shape: from.shape.clone() });
    Expr { kind: ExprKind::Cast(Box::new(operand)), ty, span }
}

/// Joins two plain float tensors of one type. Until it is represented, a complex tensor is a `Struct` only in its nodes.
pub fn complex(re: Expr, im: Expr) -> Expr {
    let (TensorType { element, shape }, span) = (tensor_type(&re).clone(), re.span);
    let ty = Type::Tensor(TensorType { element: element.promote(Element::C64), shape });
    Expr { kind: ExprKind::Struct(vec![re, im]), ty, span }
}

/// Part 0 is the real one.
pub fn complex_part(whole: Expr, part: usize) -> Expr {
    let (TensorType { element, shape }, span) = (tensor_type(&whole).clone(), whole.span);
    let ty = Type::Tensor(TensorType { element: element.stored_as(), shape });
    Expr { kind: ExprKind::Field(Box::new(whole), part), ty, span }
}

/// An operation on `i64` scalars.
pub fn on_integers(op: Elementwise, a: Expr, b: Expr) -> Expr {
    let (element, span) = (op.result(&[Element::I64; 2]).expect("it is defined on integers"), a.span);
    scalar(ExprKind::Elementwise(op, vec![a, b]), element, span)
}

/// A node that keeps its operand's element type and has another shape.
pub fn rearranged(
    operand: Expr,
    shape: Vec<Size>,
    span: Span,
    kind: impl FnOnce(Box<Expr>) -> ExprKind,
) -> Checked<Expr> {
    let element = tensor_type(&operand).element;
    tensor(kind(Box::new(operand)), element, shape, span)
}

/// Also states more or less of a shape. A dynamic axis keeps the operand's length.
pub fn broadcast(operand: Expr, shape: Vec<Size>, span: Span) -> Checked<Expr> {
    if tensor_type(&operand).shape == shape {
        return Ok(operand);
    }
    rearranged(operand, shape, span, |operand| ExprKind::Broadcast { operand, sizes: Vec::new() })
}

/// The length of one axis, as an `i64`.
pub fn length(operand: Expr, axis: usize, span: Span) -> Expr {
    scalar(ExprKind::Lengths { operand: Box::new(operand), axes: vec![axis] }, Element::I64, span)
}

pub fn same_length(a: Expr, b: Expr, span: Span) -> Expr {
    scalar(ExprKind::SameLength(Box::new(a), Box::new(b)), Element::I64, span)
}

/// Values that are computed once and in order, ahead of an expression that may read each several times.
#[derive(Default)]
pub struct Lets(pub Vec<(VariableId, Expr)>);

impl Lets {
    pub fn statements(self, span: Span) -> impl Iterator<Item = Statement> {
        self.0.into_iter().map(move |(id, value)| statement(StatementKind::Let(id, value), span))
    }

    pub fn around(self, body: Expr) -> Expr {
        self.0.into_iter().rfold(body, |body, (variable, value)| Expr {
            ty: body.ty.clone(),
            span: body.span,
            kind: ExprKind::Let { variable, value: Box::new(value), body: Box::new(body) },
        })
    }
}

pub fn new_axis(operand: Expr, axis: usize, span: Span) -> Checked<Expr> {
    let shape = crate::model::shape::new_axis(&tensor_type(&operand).shape, axis).expect("the axis exists");
    rearranged(operand, shape, span, |operand| ExprKind::NewAxis { operand, axis })
}

pub fn take(operand: Expr, axis: usize, index: Position, span: Span) -> Checked<Expr> {
    let shape =
        crate::model::shape::take(&tensor_type(&operand).shape, axis, &tensor_type(&index.offset).shape);
    rearranged(operand, shape.expect("the axis exists"), span, |operand| ExprKind::Take {
        operand,
        axis,
        index,
    })
}

pub fn position(offset: Expr) -> Position {
    Position { offset: Box::new(offset), from_end: false }
}

pub fn field(operand: Expr, index: usize, span: Span) -> Expr {
    let Type::Struct(record) = &operand.ty else { unreachable!("the operand was checked to be a struct") };
    let ty = record.fields[index].ty.clone();
    Expr { kind: ExprKind::Field(Box::new(operand), index), ty, span }
}

/// The tensors and strings in a value, which is read once for each.
pub fn leaves(whole: Expr) -> Vec<Expr> {
    let Type::Struct(record) = &whole.ty else { return vec![whole] };
    (0..record.fields.len()).flat_map(|index| leaves(field(whole.clone(), index, whole.span))).collect()
}

pub fn structure(
    name: &str,
    fields: Vec<(String, Expr)>,
    callable: Option<u32>,
    span: Span,
) -> Checked<Expr> {
    let describe = |(name, value): (String, Expr)| (Field { name, ty: value.ty.clone() }, value);
    let (fields, values) = fields.into_iter().map(describe).unzip();
    let ty = Type::Struct(Arc::new(StructType { name: name.to_owned(), fields, callable }));
    check_struct(&ty, span)?;
    Ok(Expr { kind: ExprKind::Struct(values), ty, span })
}

/// A struct whose fields are named 0, 1, ….
pub fn sequence(name: &str, values: Vec<Expr>, span: Span) -> Checked<Expr> {
    let fields = values.into_iter().enumerate().map(|(index, value)| (index.to_string(), value));
    structure(name, fields.collect(), None, span)
}

pub fn is_sequence(record: &StructType) -> bool {
    record.callable.is_none()
        && record
            .fields
            .first()
            .map_or(record.name == ANONYMOUS || record.name.ends_with(']'), |first| first.name == "0")
}

pub fn check_struct_size(depth: usize, fields: usize, span: Span) -> Checked<()> {
    if depth > limits::NESTING {
        return fail(span, format!("structs and closures nest deeper than the limit of {}", limits::NESTING));
    }
    if fields > limits::STRUCT_LEAVES {
        return fail(
            span,
            format!("this value holds more than the limit of {} fields", limits::STRUCT_LEAVES),
        );
    }
    Ok(())
}

pub fn check_struct(ty: &Type, span: Span) -> Checked<()> {
    fn visit(ty: &Type, depth: usize, fields: &mut usize, span: Span) -> Checked<()> {
        let Type::Struct(record) = ty else { return Ok(()) };
        *fields += record.fields.len();
        check_struct_size(depth, *fields, span)?;
        record.fields.iter().try_for_each(|field| visit(&field.ty, depth + 1, fields, span))
    }
    visit(ty, 0, &mut 0, span)
}

/// Whether an expression calls nothing and reads no subscript, so that evaluating it twice does no harm.
pub fn is_simple(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Constant(_) | ExprKind::String(_) | ExprKind::Variable(_) => true,
        ExprKind::Cast(operand) | ExprKind::Field(operand, _) | ExprKind::Lengths { operand, .. } => {
            is_simple(operand)
        }
        ExprKind::Elementwise(_, operands) | ExprKind::Struct(operands) => operands.iter().all(is_simple),
        _ => false,
    }
}
