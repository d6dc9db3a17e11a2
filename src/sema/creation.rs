//! The built-ins that make a tensor from its sizes.

use super::build::Lets;
use super::call::Outcome;
use super::constant::{Array, Kind, Number};
use super::operand::Operand;
use super::sizes::Wanted;
use super::tree::{Expr, ExprKind, VariableId};
use super::{Analyzer, Checked, arithmetic, build, fail};
use crate::diagnostics::Span;
use crate::model::Elementwise::{Add, Eq, FloorDiv, Maximum, Minimum, Mul, Sub};
use crate::model::{Class, Element, Type, shape};

impl Analyzer<'_> {
    pub fn full(
        &mut self,
        shape: Operand,
        value: Operand,
        element: Option<Element>,
        span: Span,
    ) -> Checked<Expr> {
        let mut lets = Lets::default();
        let wanted =
            self.listed_sizes(shape, &mut lets)?.into_iter().map(Wanted::of).collect::<Checked<_>>()?;
        let (shape, sizes) = Wanted::split(wanted);
        if !shape::broadcasts_to(&value.tensor("`full`")?.shape, &shape) {
            return fail(
                value.span(),
                format!("{value} cannot fill the shape {}", build::written_shape(&shape)),
            );
        }
        let value = match element {
            Some(element) => arithmetic::cast(value, element, span)?,
            None => value.settle()?,
        };
        let sizes: Vec<_> = sizes.into_iter().map(|size| self.once(size, &mut lets)).collect();
        Ok(lets.around(match sizes.is_empty() {
            true => build::broadcast(value, shape, span)?,
            false => build::rearranged(value, shape, span, |operand| ExprKind::Broadcast { operand, sizes })?,
        }))
    }

    pub fn unnamed_index(&mut self, span: Span) -> (VariableId, Expr) {
        let id = self.new_variable(None, Type::scalar(Element::I64), span);
        (id, build::variable(id, Type::scalar(Element::I64), span))
    }

    /// A size in a form that may be used several times inside `lets`.
    fn repeatable(&mut self, operand: Operand, lets: &mut Lets) -> Checked<Operand> {
        match operand {
            Operand::Typed(_) => Ok(Operand::Typed(self.once(operand.scalar_index("a size")?, lets))),
            _ => Ok(operand),
        }
    }

    /// `eye(n)` or `eye(rows, columns)`.
    pub fn eye(&mut self, given: Vec<Operand>, element: Option<Element>, span: Span) -> Checked<Expr> {
        let mut lets = Lets::default();
        let given: Vec<_> =
            given.into_iter().map(|size| self.repeatable(size, &mut lets)).collect::<Checked<_>>()?;
        let (shape, sizes) =
            Wanted::split(vec![Wanted::of(given[0].clone())?, Wanted::of(given[given.len() - 1].clone())?]);
        let ((row_id, row), (column_id, column)) = (self.unnamed_index(span), self.unnamed_index(span));
        let body = build::cast(build::on_integers(Eq, row, column), element.unwrap_or(Element::F64), span);
        let indices = vec![row_id, column_id];
        Ok(lets.around(build::rearranged(body, shape, span, |body| ExprKind::Generate {
            indices,
            sizes,
            body,
        })?))
    }

    /// `arange(stop)`, `arange(start, stop)` or `arange(start, stop, step)`.
    pub fn arange(&mut self, given: Vec<Operand>, element: Option<Element>, span: Span) -> Checked<Outcome> {
        let is_float = |it: &Operand| match it.as_array() {
            Some(array) => array.kind == Kind::Real,
            None => it.tensor_type().is_some_and(|ty| ty.element.is_float()),
        };
        if given.iter().any(is_float) && element.is_none_or(|it| it.class() >= Class::Float) {
            let whole = |value| vec![Operand::array(Array::whole(value), span)];
            let element = element.unwrap_or(arithmetic::common_element(&given));
            let mut arguments = match given.len() {
                1 => [whole(0), given, whole(1)].concat(),
                2 => [given, whole(1)].concat(),
                _ => given,
            };
            let count = constant_count(&arguments, span)?;
            arguments.extend([self.element_value(element, span)?].into_iter().chain(count));
            return self.call_library("_arange", arguments, span);
        }
        let (values, ends) = self.whole_range(given, span)?;
        match (element.filter(|&it| it.is_integer() && it != Element::I64), ends) {
            (Some(narrow), None) => {
                let arguments = vec![Operand::Typed(values), self.element_value(narrow, span)?];
                return self.call_library("_narrow_range", arguments, span);
            }
            (Some(narrow), Some(ends)) => _ = Operand::array(ends, span).into_element(narrow, span)?,
            (None, _) => {}
        }
        Ok(Outcome::Value(Operand::Typed(build::cast(values, element.unwrap_or(Element::I64), span))))
    }

    /// A range of `i64`, and its first and last values if they are constants.
    fn whole_range(&mut self, given: Vec<Operand>, span: Span) -> Checked<(Expr, Option<Array>)> {
        const ROLE: &str = "a bound of `arange`";
        let (mut lets, mut bounds) = (Lets::default(), vec![build::integer(0, span)]);
        for bound in given.iter().take(2) {
            bounds.push(self.once(bound.clone().range_bound(ROLE)?, &mut lets));
        }
        let [.., start, stop] = &bounds[..] else { unreachable!("there is at least a stop") };
        let step = given.get(2).map_or(Ok(1), Operand::constant_step)?;
        let (shape, sizes) = Wanted::split(vec![steps_between(start, stop, step, span)]);
        let (id, mut value) = self.unnamed_index(span);
        if step != 1 {
            value = build::on_integers(Mul, value, build::integer(step, span));
        }
        if build::constant_scalar(start) != Some(0i64) {
            value = build::on_integers(Add, value, start.clone());
        }
        let ends = build::constant_scalar::<i64>(start).zip(shape[0].known()).map(|(start, count)| {
            let nth = |position| Number::Exact(i128::from(start) + position as i128 * i128::from(step));
            Array::new(
                Kind::Whole,
                &[count.min(2)],
                [0, count.saturating_sub(1)].map(nth).into_iter().take(count),
            )
        });
        let values = build::rearranged(value, shape, span, |body| ExprKind::Generate {
            indices: vec![id],
            sizes,
            body,
        })?;
        Ok((lets.around(values), ends))
    }
}

/// The length of a range of floats, if its start, stop and step are constants.
fn constant_count(range: &[Operand], span: Span) -> Checked<Option<Operand>> {
    let values: Option<Vec<_>> = range.iter().map(|it| Some(it.as_array()?.as_scalar()?.to_f64())).collect();
    let Some(&[start, stop, step]) = values.as_deref() else { return Ok(None) };
    match ((stop - start) / step).ceil() {
        count if count.is_finite() => Ok(Some(Operand::array(Array::whole(count.max(0.0) as i128), span))),
        _ => fail(span, "`arange` needs finite bounds, and a step other than 0"),
    }
}

fn steps_between(start: &Expr, stop: &Expr, step: i64, span: Span) -> Wanted {
    if let Some((start, stop)) = build::constant_scalar::<i64>(start).zip(build::constant_scalar::<i64>(stop))
    {
        let distance = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        return Wanted::Constant(distance.div_ceil(step.unsigned_abs()) as usize);
    }
    let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
    // A distance that overflows comes out negative. It stays so, and is refused.
    let distance =
        build::on_integers(Sub, build::on_integers(Maximum, high.clone(), low.clone()), low.clone());
    if step.unsigned_abs() == 1 {
        return Wanted::Computed(distance);
    }
    let backwards = build::on_integers(
        FloorDiv,
        distance.clone(),
        build::integer(step.wrapping_abs().wrapping_neg(), span),
    );
    Wanted::Computed(build::on_integers(
        Minimum,
        build::on_integers(Sub, build::integer(0, span), backwards),
        distance,
    ))
}
