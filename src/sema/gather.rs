//! Subscripts with several index tensors. Reading one is index notation, and assigning to one is a loop nest.
//!
//! ```text
//! a[rows, :, columns]      =>      t[k, j] = a[rows[k], j, columns[k]]
//! ```

use super::build::{Lets, length_of};
use super::tree::{Block, Expr, ExprKind, Position, StatementKind};
use super::{Analyzer, Checked, build, fail};
use crate::diagnostics::Span;
use crate::model::{Elementwise, Size, shape};

/// One axis of the result: the index that runs along it, and its length.
#[derive(Clone)]
struct Axis {
    index: Expr,
    length: Expr,
}

impl Analyzer<'_> {
    /// `positions` has an axis of the operand for each index, in order. The result is a `Generate` under
    /// `Let`s, of which the first binds the operand.
    pub fn gather(
        &mut self,
        operand: Expr,
        mut positions: Vec<(usize, Position)>,
        span: Span,
    ) -> Checked<Expr> {
        let (own, base) =
            (build::tensor_type(&operand).shape.clone(), self.new_variable(None, operand.ty.clone(), span));
        let (mut body, mut lets) =
            (build::variable(base, operand.ty.clone(), span), Lets(vec![(base, operand)]));
        for (_, position) in &mut positions {
            *position.offset = self.once((*position.offset).clone(), &mut lets);
        }
        let indices = Vec::from_iter(positions.iter().map(|(_, position)| &*position.offset));
        let common = shape::broadcast_all(indices.iter().map(|it| build::shape_of(it)));
        let Some(common) = common else {
            let types = Vec::from_iter(indices.iter().map(|it| it.ty.to_string())).join(" and ");
            return fail(span, format!("the indices of this subscript do not broadcast: {types}"));
        };
        let common_length = |(axis, &size): (usize, &Size)| {
            let source = indices.iter().find_map(|it| {
                let shape = &build::tensor_type(it).shape;
                Some(length_of(
                    it,
                    (axis + shape.len()).checked_sub(common.len()).filter(|&own| shape[own] == size)?,
                ))
            });
            source.expect("each size is that of some index")
        };
        let kept: Vec<_> = (0..own.len()).filter(|&axis| positions.iter().all(|it| it.0 != axis)).collect();
        // As in NumPy, the indices' axes come first unless the indices stand side by side.
        let are_adjacent = positions.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let first = if are_adjacent { positions[0].0 } else { 0 };
        let mut lengths: Vec<_> = kept.iter().map(|&axis| length_of(&body, axis)).collect();
        lengths.splice(first..first, common.iter().enumerate().map(common_length));
        let (ids, mut axes): (_, Vec<_>) = lengths
            .iter()
            .cloned()
            .map(|length| {
                let (id, index) = self.unnamed_index(span);
                (id, Axis { index, length })
            })
            .unzip();
        let gathered: Vec<_> = axes.drain(first..first + common.len()).collect();
        let mut others = axes.into_iter();
        for axis in 0..own.len() {
            let position = match positions.iter().find(|it| it.0 == axis) {
                Some((_, Position { offset, from_end })) => Position {
                    offset: Box::new(self.element_at(offset, &gathered, &mut lets)?),
                    from_end: *from_end,
                },
                None => build::position(others.next().expect("the axis is kept").index),
            };
            body = build::take(body, 0, position, span)?;
        }
        let (shape, sizes) = build::split_lengths(lengths);
        Ok(lets.around(build::rearranged(body, shape, span, |body| ExprKind::Generate {
            indices: ids,
            sizes,
            body,
        })?))
    }

    /// One element of a tensor that broadcasts to these axes. The checks of its lengths go in `lets`.
    fn element_at(&mut self, tensor: &Expr, axes: &[Axis], lets: &mut Lets) -> Checked<Expr> {
        let (shape, span, mut element) = (&build::tensor_type(tensor).shape, tensor.span, tensor.clone());
        for (own, axis) in axes[axes.len() - shape.len()..].iter().enumerate() {
            let is_stretched = shape[own] == Size::Known(1);
            if !is_stretched
                && (shape[own] == Size::Dynamic || build::constant_scalar::<i64>(&axis.length).is_none())
            {
                self.once(build::same_length(axis.length.clone(), length_of(tensor, own), span), lets);
            }
            let index = if is_stretched { build::integer(0, span) } else { axis.index.clone() };
            element = build::take(element, 0, build::position(index), span)?;
        }
        Ok(element)
    }

    /// Assigns to what [`Self::gather`] gave, an element at a time and in order.
    pub fn scatter(
        &mut self,
        mut target: Expr,
        value: Expr,
        combine: Option<Elementwise>,
        block: &mut Block,
    ) -> Checked<()> {
        let (span, value, mut lets) = (target.span, self.temporary(value, block), Lets::default());
        while let ExprKind::Let { variable, value, body } = target.kind {
            lets.0.push((variable, *value));
            target = *body;
        }
        let shape = build::tensor_type(&target).shape.clone();
        let ExprKind::Generate { indices, mut sizes, mut body } = target.kind else {
            unreachable!("it is a gather")
        };
        let (base, mut place) = lets.0.remove(0);
        self.pin_subscripts(&mut place, block);
        sizes.iter_mut().chain([&mut *body]).for_each(|expr| expr.substitute(base, &place));
        let mut sizes = sizes.into_iter();
        let axis = |(&id, size): (_, &Size)| Axis {
            index: build::variable(id, build::integer(0, span).ty, span),
            length: size
                .known()
                .map(|it| build::integer(it as i64, span))
                .or_else(|| sizes.next())
                .expect("it has a size"),
        };
        let axes: Vec<_> = indices.iter().zip(&shape).map(axis).collect();
        let value = self.element_at(&value, &axes, &mut lets)?;
        block.extend(lets.statements(span));
        let nest = indices.into_iter().zip(axes).rfold(
            StatementKind::Assign { target: *body, value, combine },
            |inner, (index, axis)| {
                let body = vec![build::statement(inner, span)];
                StatementKind::For { index, start: build::integer(0, span), stop: axis.length, step: 1, body }
            },
        );
        block.push(build::statement(nest, span));
        Ok(())
    }
}
