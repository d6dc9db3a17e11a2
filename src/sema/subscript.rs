//! Subscripts: indices, gathers, masks, slices and `newaxis`, one node of the tree for each.

use super::constant::{Array, Kind, Number};
use super::linear::Linear;
use super::operand::Operand;
use super::tree::{Expr, ExprKind, Position};
use super::{Analyzer, Checked, build, counted, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Size, Type, shape};
use crate::syntax::ast;
use ndarray::Axis;

/// A subscript whose parts have been analysed.
#[derive(Clone)]
enum Step {
    Ellipsis(Span),
    NewAxis(Span),
    Take(Operand),
    Mask(Expr),
    Slice { start: Option<Operand>, stop: Option<Operand>, step: i64, span: Span },
}

impl Step {
    fn whole(span: Span) -> Self {
        Self::Slice { start: None, stop: None, step: 1, span }
    }

    fn is_constant(&self) -> bool {
        match self {
            Self::NewAxis(_) | Self::Ellipsis(_) => true,
            Self::Mask(_) => false,
            Self::Take(index) => index.as_array().is_some(),
            Self::Slice { start, stop, .. } => {
                start.iter().chain(stop).all(|bound| bound.as_array().is_some())
            }
        }
    }

    /// How many axes of the operand this applies to.
    fn covers(&self) -> usize {
        match self {
            Self::NewAxis(_) | Self::Ellipsis(_) => 0,
            Self::Mask(mask) => build::tensor_type(mask).shape.len(),
            _ => 1,
        }
    }

    /// How many axes it leaves in their place. A mask is applied after all other steps, so it leaves its own.
    fn axes(&self) -> usize {
        match self {
            Self::Take(index) => index.tensor_type().map_or(0, |ty| ty.shape.len()),
            Self::Mask(_) => self.covers(),
            _ => 1,
        }
    }
}

impl<'a> Analyzer<'a> {
    pub fn subscripted(
        &mut self,
        operand: &'a ast::Expr,
        subscripts: &'a [ast::Subscript],
        span: Span,
    ) -> Checked<Operand> {
        let operand = self.expression(operand)?;
        let steps = subscripts.iter().map(|subscript| self.step(subscript)).collect::<Checked<Vec<_>>>()?;
        if let Some(sizes) = part_of_shape(&operand, &steps, span)? {
            return Ok(sizes);
        }
        match operand.tensor_type() {
            Some(ty) => self.apply_steps(operand, &ty.shape, steps, span),
            None => item(operand, &steps, span),
        }
    }

    fn step(&mut self, subscript: &'a ast::Subscript) -> Checked<Step> {
        match subscript {
            ast::Subscript::Index(index)
                if index.as_name() == Some("newaxis") && !self.is_declared("newaxis", index.span) =>
            {
                Ok(Step::NewAxis(index.span))
            }
            ast::Subscript::Index(index) => {
                let index = self.expression(index)?;
                let is_mask =
                    index.tensor_type().is_some_and(|ty| ty.element == Element::Bool && !ty.shape.is_empty());
                if is_mask { index.settle().map(Step::Mask) } else { Ok(Step::Take(index)) }
            }
            ast::Subscript::Ellipsis(span) => Ok(Step::Ellipsis(*span)),
            ast::Subscript::Slice { start, stop, step, span } => {
                let mut part =
                    |part: &'a Option<Box<_>>| part.as_deref().map(|part| self.expression(part)).transpose();
                let (start, stop) = (part(start)?, part(stop)?);
                let step = part(step)?.map_or(Ok(1), |step| step.constant_step())?;
                Ok(Step::Slice { start, stop, step, span: *span })
            }
        }
    }

    fn apply_steps(
        &mut self,
        mut operand: Operand,
        shape: &[Size],
        mut steps: Vec<Step>,
        span: Span,
    ) -> Checked<Operand> {
        let used = steps.iter().map(Step::covers).sum();
        if used > shape.len() {
            let (given, rank) = (counted(used, "subscript"), shape.len());
            return fail(span, format!("{given} cannot apply to {operand}, whose rank is {rank}"));
        }
        if let Some(position) = steps.iter().position(|step| matches!(step, Step::Ellipsis(_))) {
            steps.splice(position..=position, vec![Step::whole(span); shape.len() - used]);
        }
        if steps
            .iter()
            .filter(|step| matches!(step, Step::Take(_) | Step::Mask(_)) && step.axes() > 0)
            .count()
            > 1
        {
            return self.apply_gathers(operand, shape, steps, span);
        }
        if !steps.iter().all(Step::is_constant) {
            operand = Operand::Typed(operand.settle()?);
        }
        let mut sizes = shape.iter().copied();
        let (mut axis, mut masked) = (0, None);
        for step in steps {
            let axes = step.axes();
            let mut next_size = || sizes.next().expect("the subscripts were counted");
            operand = match step {
                Step::Ellipsis(span) => return fail(span, "only one subscript may be `...`"),
                Step::NewAxis(span) => new_axis(operand, axis, span)?,
                Step::Take(index) => {
                    let size = next_size();
                    self.note_range(&index, &operand, axis, size)?;
                    take(operand, axis, size, index)?
                }
                Step::Mask(mask) => {
                    (0..axes).for_each(|_| _ = next_size());
                    masked = Some((axis, mask));
                    operand
                }
                // `a[:] = b` keeps the lengths of `a`, so it must not look like `a = b`.
                Step::Slice { start: None, stop: None, step: 1, .. } if !is_resizable(&operand) => {
                    next_size();
                    operand
                }
                Step::Slice { start, stop, step, span } => {
                    let size = next_size();
                    let [start, stop] =
                        [start, stop].map(|given| given.map(|given| bound(given, size)).transpose());
                    slice(operand, axis, Range { start: start?, stop: stop?, step, size }, span)?
                }
            };
            axis += axes;
        }
        let Some((axis, mask)) = masked else { return Ok(operand) };
        let (operand, span) = (operand.settle()?, mask.span);
        let (own, covered) = (&build::tensor_type(&operand).shape, &build::tensor_type(&mask).shape);
        let Some(shape) = shape::mask(own, axis, covered) else {
            let sizes = build::written_shape(&own[axis..axis + covered.len()]);
            return fail(
                span,
                format!(
                    "a mask must have the shape of the axes that it covers, {sizes}, but this is {}",
                    mask.ty
                ),
            );
        };
        build::rearranged(operand, shape, span, |operand| ExprKind::Mask {
            operand,
            axis,
            mask: Box::new(mask),
        })
        .map(Operand::Typed)
    }

    /// Applies the slices, and then all the indices together.
    fn apply_gathers(
        &mut self,
        operand: Operand,
        shape: &[Size],
        mut steps: Vec<Step>,
        span: Span,
    ) -> Checked<Operand> {
        if steps.iter().any(|step| matches!(step, Step::Mask(_))) {
            return fail(
                span,
                "a mask cannot go with another tensor in one subscript; `nonzero` turns it into indices",
            );
        }
        let mut indices = Vec::new();
        for (axis, step) in steps.iter_mut().enumerate() {
            if let Step::Take(index) = step {
                indices.push((axis, index.clone()));
                *step = Step::whole(span);
            }
        }
        let sliced = self.apply_steps(operand, shape, steps, span)?.settle()?;
        let sizes = &build::tensor_type(&sliced).shape;
        let positions = indices.into_iter().map(|(axis, index)| Ok((axis, position(index, sizes[axis])?)));
        let positions = positions.collect::<Checked<_>>()?;
        self.gather(sliced, positions, span).map(Operand::Typed)
    }
}

fn is_resizable(operand: &Operand) -> bool {
    matches!(operand, Operand::Typed(Expr { kind: ExprKind::Variable(_) | ExprKind::Field(..), ty, .. }) if ty.is_dynamic())
}

/// A constant subscript of `shape(x)`, which leaves the constants among those sizes weak.
fn part_of_shape(list: &Operand, steps: &[Step], span: Span) -> Checked<Option<Operand>> {
    let Operand::Typed(Expr { kind: ExprKind::Lengths { operand, axes }, ty, .. }) = list else {
        return Ok(None);
    };
    let numbers = Operand::array(
        Array::new(Kind::Whole, &[axes.len()], axes.iter().map(|&it| Number::Exact(it as i128))),
        span,
    );
    let size = Size::Known(axes.len());
    let chosen = match steps {
        _ if *ty == Type::scalar(Element::I64) || !steps.iter().all(Step::is_constant) => return Ok(None),
        [step @ Step::Take(index)] if step.axes() <= 1 => take(numbers, 0, size, index.clone())?,
        [Step::Slice { start, stop, step, .. }] => {
            let [start, stop] =
                [start, stop].map(|given| given.clone().map(|given| bound(given, size)).transpose());
            slice(numbers, 0, Range { start: start?, stop: stop?, step: *step, size }, span)?
        }
        _ => return Ok(None),
    };
    let axes = chosen.integers("an axis")?.into_iter().map(|axis| axis as usize).collect();
    let list = chosen.as_array().map(|array| array.values.shape().to_vec()).unwrap_or_default();
    super::shaping::lengths(Operand::Typed((**operand).clone()), axes, list, span).map(Some)
}

/// `model.layers[2]`
fn item(operand: Operand, steps: &[Step], span: Span) -> Checked<Operand> {
    let operand = operand.settle()?;
    match (&operand.ty, steps) {
        (Type::Struct(record), [Step::Take(index)]) if build::is_sequence(record) => {
            let position = index.constant_integer("the index of a repeated field")?;
            let position = resolve_index(position, record.fields.len(), index.span())?;
            Ok(Operand::Typed(build::field(operand, position, span)))
        }
        (ty, _) => fail(span, format!("{ty} cannot take these subscripts")),
    }
}

/// A constant index as a count from the start.
fn resolve_index(index: i64, size: usize, span: Span) -> Checked<usize> {
    let resolved = usize::try_from(if index < 0 { index + size as i64 } else { index });
    let message = || format!("index {index} is out of range for an axis of size {size}");
    resolved.ok().filter(|&index| index < size).ok_or_else(|| Diagnostic::at(span, message()))
}

fn new_axis(operand: Operand, axis: usize, span: Span) -> Checked<Operand> {
    let Some(array) = operand.as_array() else {
        return build::new_axis(operand.settle()?, axis, span).map(Operand::Typed);
    };
    let values = array.values.clone().insert_axis(Axis(axis));
    build::check_shape(&shape::of(values.shape()), span)?;
    Ok(Operand::array(Array { kind: array.kind, values }, span))
}

fn take(operand: Operand, axis: usize, size: Size, index: Operand) -> Checked<Operand> {
    let span = index.span();
    let (Some(array), Some(indices), Size::Known(size)) = (operand.as_array(), index.as_array(), size) else {
        return build::take(operand.settle()?, axis, position(index, size)?, span).map(Operand::Typed);
    };
    let source = array.values.shape();
    let (positions, sizes) = (
        resolve_indices(&index, size)?,
        [&source[..axis], indices.values.shape(), &source[axis + 1..]].concat(),
    );
    super::shaping::check_constant_shape(&sizes, span)?;
    let selected = array.values.select(Axis(axis), &positions);
    Ok(Operand::array(Array::new(array.kind, &sizes, selected.iter().copied()), span))
}

fn resolve_indices(index: &Operand, size: usize) -> Checked<Vec<usize>> {
    index.integers("an index")?.into_iter().map(|each| resolve_index(each, size, index.span())).collect()
}

/// An index along an axis of this size.
fn position(index: Operand, size: Size) -> Checked<Position> {
    let (Some(indices), Size::Known(size)) = (index.as_array(), size) else {
        return run_time_position(index);
    };
    let positions =
        resolve_indices(&index, size)?.into_iter().map(|position| Number::Exact(position as i128));
    let resolved = Operand::array(Array::new(Kind::Whole, indices.values.shape(), positions), index.span());
    resolved.index("an index").map(build::position)
}

/// An index that only the running program can check.
fn run_time_position(index: Operand) -> Checked<Position> {
    let constants = if index.as_array().is_some() { index.integers("an index")? } else { Vec::new() };
    let from_end = constants.iter().any(|&value| value < 0);
    if from_end && constants.iter().any(|&value| value >= 0) {
        return fail(
            index.span(),
            "on an axis whose length is known only at run time, a gather cannot mix signs",
        );
    }
    Ok(Position { offset: Box::new(index.index("an index")?), from_end })
}

fn bound(bound: Operand, size: Size) -> Checked<Position> {
    let span = bound.span();
    if bound.as_array().is_none() {
        return bound.scalar_index("a slice bound").map(build::position);
    }
    let value = bound.constant_integer("a slice bound")?;
    let Size::Known(size) = size else {
        return Ok(Position { offset: Box::new(build::integer(value, span)), from_end: value < 0 });
    };
    let resolved = if value < 0 { value + size as i64 } else { value };
    if !(0..=size as i64).contains(&resolved) {
        return fail(span, format!("slice bound {value} is out of range for an axis of size {size}"));
    }
    Ok(build::position(build::integer(resolved, span)))
}

struct Range {
    start: Option<Position>,
    stop: Option<Position>,
    step: i64,
    /// Of the axis.
    size: Size,
}

impl Range {
    /// The first element's position and the length, if the bounds and the axis's size are constants.
    fn constant_extent(&self) -> Option<(i64, usize)> {
        let size = self.size.known()? as i64;
        let value = |bound: &Option<Position>, missing| match bound {
            Some(bound) => {
                build::constant_scalar::<i64>(&bound.offset).filter(|value| (0..=size).contains(value))
            }
            None => Some(missing),
        };
        if self.step > 0 {
            let start = value(&self.start, 0)?;
            return Some((start, self.count(value(&self.stop, size)? - start)));
        }
        // Going backwards, NumPy moves a bound that equals the size onto the last element.
        let start = value(&self.start, size)?.min(size - 1);
        Some((start, self.count(start - value(&self.stop, -1)?.min(size - 1))))
    }

    fn count(&self, distance: i64) -> usize {
        (distance.max(0) as u64).div_ceil(self.step.unsigned_abs()) as usize
    }

    fn length(&self) -> Size {
        if let Some((_, length)) = self.constant_extent() {
            return Size::Known(length);
        }
        let (low, high) = if self.step > 0 { (&self.start, &self.stop) } else { (&self.stop, &self.start) };
        let mut distance = Linear::default();
        match high {
            Some(high) => distance.add_position(high, 1),
            None => distance.add_size(self.size),
        }
        low.iter().for_each(|low| distance.add_position(low, -1));
        if self.step < 0 {
            // Missing bounds lie one place lower than they do going forwards.
            distance.add_constant(i64::from(low.is_none()) - i64::from(high.is_none()), 1);
        }
        let may_be_moved = self.step < 0 && self.size == Size::Dynamic;
        let distance = distance.as_constant().filter(|_| !may_be_moved);
        distance.map_or(Size::Dynamic, |distance| Size::Known(self.count(distance)))
    }
}

fn slice(operand: Operand, axis: usize, range: Range, span: Span) -> Checked<Operand> {
    if let (Some(array), Some((first, length))) = (operand.as_array(), range.constant_extent()) {
        let positions: Vec<_> =
            (0..length as i64).map(|count| (first + count * range.step) as usize).collect();
        let values = array.values.select(Axis(axis), &positions).into_shared();
        return Ok(Operand::array(Array { kind: array.kind, values }, span));
    }
    let operand = operand.settle()?;
    let shape =
        shape::take(&build::tensor_type(&operand).shape, axis, &[range.length()]).expect("the axis exists");
    let Range { start, stop, step, .. } = range;
    build::rearranged(operand, shape, span, |operand| ExprKind::Slice { operand, axis, start, stop, step })
        .map(Operand::Typed)
}
