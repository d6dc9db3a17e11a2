//! The built-ins that make a tensor from constants.

use super::constant::Array;
use super::operand::{Operand, to_size};
use super::tree::{Expr, ExprKind, VariableId};
use super::{Analyzer, Checked, arithmetic, build, fail};
use crate::diagnostics::Span;
use crate::model::{Element, Elementwise, Size, Type, shape};

pub fn uniform(shape: &Operand, value: i128, element: Option<Element>, span: Span) -> Checked<Expr> {
    full(shape, Operand::array(Array::whole(value), span), element, span)
}

pub fn full(shape: &Operand, value: Operand, element: Option<Element>, span: Span) -> Checked<Expr> {
    let sizes = shape.constant_integers("a shape")?.into_iter().map(|size| to_size(size, shape.span()));
    let shape = shape::of(&sizes.collect::<Checked<Vec<_>>>()?);
    if !shape::broadcasts_to(&shape::of(&value.sizes("`full`")?), &shape) {
        return fail(value.span(), format!("{value} cannot fill the shape {}", build::written_shape(&shape)));
    }
    let value = match element {
        Some(element) => arithmetic::cast(value, element, span)?,
        None => value.settle()?,
    };
    build::broadcast(value, shape, span)
}

impl Analyzer<'_> {
    fn unnamed_index(&mut self, span: Span) -> (VariableId, Expr) {
        let id = self.new_variable(None, Type::scalar(Element::I64), span);
        (id, build::variable(id, Type::scalar(Element::I64), span))
    }

    /// `eye(n)` or `eye(rows, columns)`.
    pub fn eye(&mut self, sizes: &[Operand], element: Option<Element>, span: Span) -> Checked<Expr> {
        let shape = shape::of(&[sizes[0].constant_size()?, sizes[sizes.len() - 1].constant_size()?]);
        let ((row_id, row), (column_id, column)) = (self.unnamed_index(span), self.unnamed_index(span));
        let on_diagonal = build::on_integers(Elementwise::Eq, row, column);
        let body = build::cast(on_diagonal, element.unwrap_or(Element::F64), span);
        build::rearranged(body, shape, span, |body| ExprKind::Generate {
            indices: vec![row_id, column_id],
            body,
        })
    }

    /// `arange(stop)`, `arange(start, stop)` or `arange(start, stop, step)`.
    pub fn arange(&mut self, bounds: &[Operand], element: Option<Element>, span: Span) -> Checked<Expr> {
        let bound = |position: usize| bounds[position].constant_integer("a bound of `arange`");
        let (start, stop) = if bounds.len() == 1 { (0, bound(0)?) } else { (bound(0)?, bound(1)?) };
        let step = bounds.get(2).map_or(Ok(1), Operand::constant_step)?;
        let distance = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        let shape = vec![Size::Known(distance.div_ceil(step.unsigned_abs()) as usize)];

        let (id, mut value) = self.unnamed_index(span);
        if step != 1 {
            value = build::on_integers(Elementwise::Mul, value, build::integer(step, span));
        }
        if start != 0 {
            value = build::on_integers(Elementwise::Add, value, build::integer(start, span));
        }
        let body = build::cast(value, element.unwrap_or(Element::I64), span);
        build::rearranged(body, shape, span, |body| ExprKind::Generate { indices: vec![id], body })
    }
}
