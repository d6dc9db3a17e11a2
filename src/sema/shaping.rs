//! Stacking, and the built-ins that rearrange a tensor.

use super::constant::{Array, Kind, Number};
use super::operand::{Operand, to_size};
use super::tree::{Expr, ExprKind};
use super::{Checked, arithmetic, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::{Size, shape};

/// An axis as a count from the first.
pub fn resolve_axis(axis: i64, rank: usize, span: Span) -> Checked<usize> {
    let resolved = usize::try_from(if axis < 0 { axis + rank as i64 } else { axis });
    let message = || format!("there is no axis {axis} in a tensor of rank {rank}");
    resolved.ok().filter(|&axis| axis < rank).ok_or_else(|| Diagnostic::at(span, message()))
}

pub fn check_constant_shape(sizes: &[usize], span: Span) -> Checked<()> {
    build::check_shape(&shape::of(sizes), span)?;
    if sizes.iter().product::<usize>() > limits::CONSTANT_ELEMENTS {
        return fail(
            span,
            format!("this constant is over the limit of {} elements", limits::CONSTANT_ELEMENTS),
        );
    }
    Ok(())
}

/// `[a, b, c]`
pub fn stack(items: Vec<Operand>, span: Span) -> Checked<Operand> {
    let item_sizes = items.first().map_or(Ok(Vec::new()), |first| first.sizes("a `[…]` list"))?;
    for item in &items {
        if item.sizes("a `[…]` list")? != item_sizes {
            let message = format!("the items of a list must have one shape, but this is {item}");
            return Err(Diagnostic::at(item.span(), message)
                .with_note(format!("the first is {}", items[0]), items[0].span()));
        }
    }
    let sizes = [&[items.len()], item_sizes.as_slice()].concat();
    if let Some(arrays) = items.iter().map(Operand::as_array).collect::<Option<Vec<_>>>()
        && arrays.iter().all(|array| array.is_weak() == arrays[0].is_weak())
    {
        check_constant_shape(&sizes, span)?;
        let kind = arrays.iter().map(|array| array.kind).max().unwrap_or(Kind::Whole);
        let values = arrays.iter().flat_map(|array| array.values.iter().copied());
        return Ok(Operand::array(Array::new(kind, &sizes, values), span));
    }
    let element = arithmetic::common_element(&items);
    let parts = items.into_iter().map(|item| build::new_axis(item.into_element(element, span)?, 0, span));
    let kind = ExprKind::Concat { parts: parts.collect::<Checked<_>>()?, axis: 0 };
    build::tensor(kind, element, shape::of(&sizes), span).map(Operand::Typed)
}

pub fn concat(parts: Vec<Operand>, axis: Option<&Operand>, span: Span) -> Checked<Expr> {
    let shapes =
        parts.iter().map(|part| Ok(shape::of(&part.sizes("`concat`")?))).collect::<Checked<Vec<_>>>()?;
    if let Some(scalar) = shapes.iter().position(Vec::is_empty) {
        return fail(parts[scalar].span(), "`concat` cannot join a scalar; put it in brackets, as in `[x]`");
    }
    let axis = axis.map_or(Ok(0), |axis| {
        resolve_axis(axis.constant_integer("an axis")?, shapes[0].len(), axis.span())
    })?;
    if let Some(misfit) = shapes.iter().position(|other| shape::concat(&[&shapes[0], other], axis).is_none())
    {
        let (first, other) = (&parts[0], &parts[misfit]);
        return fail(
            span,
            format!("`concat` cannot join {first} and {other}: they may differ only along axis {axis}"),
        );
    }
    let Some(shape) = shape::concat(&shapes.iter().map(Vec::as_slice).collect::<Vec<_>>(), axis) else {
        return fail(span, "the size of this `concat` overflows");
    };
    let element = arithmetic::common_element(&parts);
    build::tensor(ExprKind::Concat { parts: arithmetic::unify(parts, span)?, axis }, element, shape, span)
}

pub fn shape_of(operand: &Operand, span: Span) -> Checked<Operand> {
    let sizes = operand.sizes("`shape`")?;
    let values = sizes.iter().map(|&size| Number::Exact(size as i128));
    Ok(Operand::array(Array::new(Kind::Whole, &[sizes.len()], values), span))
}

pub fn transpose(operand: Operand, order: Option<&Operand>, span: Span) -> Checked<Expr> {
    let own = shape::of(&operand.sizes("`transpose`")?);
    let axes = match order {
        None => shape::reversed_axes(own.len()),
        Some(order) => {
            let axes = order.constant_integers("an order of axes")?.into_iter();
            axes.map(|axis| resolve_axis(axis, own.len(), order.span())).collect::<Checked<_>>()?
        }
    };
    let Some(shape) = shape::transpose(&own, &axes) else {
        return fail(span, format!("the order {axes:?} must name each axis of {operand} once"));
    };
    build::rearranged(operand.settle()?, shape, span, |operand| ExprKind::Transpose { operand, axes })
}

/// `reshape(x, [2, -1])`
pub fn reshape(operand: Operand, wanted: &Operand, span: Span) -> Checked<Expr> {
    let count: usize = operand.sizes("`reshape`")?.iter().product();
    let written = wanted.constant_integers("a shape")?;
    let given = written.iter().filter(|&&size| size != -1).map(|&size| to_size(size, wanted.span()));
    let mut sizes = given.collect::<Checked<Vec<_>>>()?;
    build::check_shape(&shape::of(&sizes), wanted.span())?;
    if written.len() > sizes.len() + 1 {
        return fail(wanted.span(), "only one size may be -1");
    }
    if let Some(open) = written.iter().position(|&size| size == -1) {
        let Some(rest) = count.checked_div(sizes.iter().product()) else {
            return fail(wanted.span(), "a size of -1 cannot be worked out beside a size of 0");
        };
        sizes.insert(open, rest);
    }
    if sizes.iter().product::<usize>() != count {
        return fail(
            span,
            format!("cannot reshape {operand} to {written:?}: it has {}", super::counted(count, "element")),
        );
    }
    build::rearranged(operand.settle()?, shape::of(&sizes), span, ExprKind::Reshape)
}

/// The value of `var a<2, 3> = operand`.
pub fn reshape_or_fill(operand: Operand, shape: Vec<Size>, span: Span) -> Checked<Expr> {
    let own = shape::of(&operand.sizes("a declaration with a shape")?);
    build::check_shape(&shape, span)?;
    if !shape::reshapes_to(&own, &shape) {
        let [has, needs] = [&own, &shape].map(|shape| shape::count(shape).unwrap_or_default());
        let (has, target) = (super::counted(has, "element"), build::written_shape(&shape));
        return fail(span, format!("cannot reshape {operand} to {target}: it has {has}, not {needs}"));
    }
    build::rearranged(operand.settle()?, shape, span, ExprKind::Reshape)
}
