//! Stacking, and the built-ins that rearrange a tensor.

use super::build::Lets;
use super::constant::{Array, Constant, Kind, Number};
use super::operand::Operand;
use super::sizes::Wanted;
use super::tree::{Expr, ExprKind};
use super::{Analyzer, Checked, arithmetic, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::{Element, Size, shape};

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
    let mut item_shape =
        items.first().map_or(Ok(Vec::new()), |first| first.tensor("a `[…]` list").map(|ty| ty.shape))?;
    for item in &items {
        item_shape = shape::unify(&item_shape, &item.tensor("a `[…]` list")?.shape).ok_or_else(|| {
            let message = format!("the items of a list must have one shape, but this is {item}");
            Diagnostic::at(item.span(), message)
                .with_note(format!("the first is {}", items[0]), items[0].span())
        })?;
    }
    let shape = [&[Size::Known(items.len())], item_shape.as_slice()].concat();
    if let Some(arrays) = items.iter().map(Operand::as_array).collect::<Option<Vec<_>>>()
        && arrays.iter().all(|array| array.is_weak() == arrays[0].is_weak())
        && let Some(sizes) = shape::known(&shape)
    {
        check_constant_shape(&sizes, span)?;
        let kind = arrays.iter().map(|array| array.kind).max().unwrap_or(Kind::Whole);
        let values = arrays.iter().flat_map(|array| array.values.iter().copied());
        return Ok(Operand::array(Array::new(kind, &sizes, values), span));
    }
    let element = arithmetic::common_element(&items);
    let parts = items.into_iter().map(|item| build::new_axis(item.into_element(element, span)?, 0, span));
    let kind = ExprKind::Concat { parts: parts.collect::<Checked<_>>()?, axis: 0 };
    build::tensor(kind, element, shape, span).map(Operand::Typed)
}

pub fn concat(parts: Vec<Operand>, axis: Option<&Operand>, span: Span) -> Checked<Expr> {
    let shapes = parts.iter().map(|part| Ok(part.tensor("`concat`")?.shape)).collect::<Checked<Vec<_>>>()?;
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
        return fail(span, "the sizes of this `concat`'s parts differ, or overflow");
    };
    let element = arithmetic::common_element(&parts);
    build::tensor(ExprKind::Concat { parts: arithmetic::unify(parts, span)?, axis }, element, shape, span)
}

pub fn shape_of(operand: Operand, span: Span) -> Checked<Operand> {
    let rank = operand.tensor("`shape`")?.shape.len();
    lengths(operand, (0..rank).collect(), vec![rank], span)
}

/// `len(x)`
pub fn first_length(operand: Operand, span: Span) -> Checked<Operand> {
    if operand.tensor("`len`")?.shape.is_empty() {
        return fail(span, format!("`len` needs an axis, but this is {operand}"));
    }
    lengths(operand, vec![0], Vec::new(), span)
}

/// Some of a tensor's sizes in a list of this shape, which is weak if they are all constants.
pub fn lengths(operand: Operand, axes: Vec<usize>, list: Vec<usize>, span: Span) -> Checked<Operand> {
    let shape = operand.tensor("`shape`")?.shape;
    if let Some(sizes) = axes.iter().map(|&axis| shape[axis].known()).collect::<Option<Vec<_>>>() {
        let values = sizes.into_iter().map(|size| Number::Exact(size as i128));
        return Ok(Operand::array(Array::new(Kind::Whole, &list, values), span));
    }
    let kind = ExprKind::Lengths { operand: Box::new(operand.settle()?), axes };
    build::tensor(kind, Element::I64, shape::of(&list), span).map(Operand::Typed)
}

pub fn transpose(operand: Operand, order: Option<&Operand>, span: Span) -> Checked<Expr> {
    let own = operand.tensor("`transpose`")?.shape;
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

/// Part of a list of sizes, with whole constants made weak again.
fn as_sizes(part: &Expr) -> Operand {
    match &part.kind {
        ExprKind::Constant(sizes) => {
            let Constant::Array(array) = Constant::from_tensor(sizes) else { unreachable!("it is a tensor") };
            let whole = |it: &Number| {
                Some(Number::Exact(it.to_f64() as i128)).filter(|own| own.to_f64() == it.to_f64())
            };
            let exact = array
                .values
                .iter()
                .map(whole)
                .collect::<Option<Vec<_>>>()
                .filter(|_| array.kind == Kind::Real);
            Operand::array(exact.map_or(array, |it| Array::new(Kind::Whole, sizes.shape(), it)), part.span)
        }
        _ => Operand::Typed(part.clone()),
    }
}

impl Analyzer<'_> {
    /// The items of a list of sizes, or the one size. Those that are constants are weak.
    pub fn listed_sizes(&mut self, list: Operand, lets: &mut Lets) -> Checked<Vec<Operand>> {
        let span = list.span();
        let whole = |size: i64| Operand::array(Array::whole(size.into()), span);
        let Operand::Typed(typed) = &list else {
            return Ok(list.constant_integers("a shape")?.into_iter().map(whole).collect());
        };
        let count = match list.tensor("a shape")?.shape[..] {
            [] => return Ok(vec![list]),
            [Size::Known(count)] if count <= limits::RANK => count,
            _ => {
                return fail(
                    span,
                    format!("a shape must be a flat list of at most {} sizes, not {list}", limits::RANK),
                );
            }
        };
        if let ExprKind::Concat { parts, .. } = &typed.kind {
            let mut items = Vec::new();
            for part in parts {
                let part = if let ExprKind::NewAxis { operand, .. } = &part.kind { operand } else { part };
                items.extend(self.listed_sizes(as_sizes(part), lets)?);
            }
            return Ok(items);
        }
        if let ExprKind::Lengths { operand, axes } = &typed.kind {
            let tensor = Operand::Typed(self.once((**operand).clone(), lets));
            return axes.iter().map(|&axis| lengths(tensor.clone(), vec![axis], Vec::new(), span)).collect();
        }
        let list = self.once(list.index("a size")?, lets);
        let item =
            |position| build::take(list.clone(), 0, build::position(build::integer(position, span)), span);
        (0..count as i64).map(|position| item(position).map(Operand::Typed)).collect()
    }

    /// `reshape(x, [2, -1])`
    pub fn reshape(&mut self, operand: Operand, wanted: Operand, span: Span) -> Checked<Expr> {
        let (own, list) = (operand.tensor("`reshape`")?, wanted.span());
        let (described, mut lets) = (operand.to_string(), Lets::default());
        let mut operand = operand.settle()?;
        let mut items = self.listed_sizes(wanted, &mut lets)?;
        // The operand still comes first.
        if !lets.0.is_empty() {
            let later = std::mem::take(&mut lets.0);
            operand = self.once(operand, &mut lets);
            lets.0.extend(later);
        }
        let is_open = |item: &Operand| item.as_array().and_then(Array::as_scalar) == Some(Number::Exact(-1));
        let (written, mut open) =
            (Vec::from_iter(items.iter().map(Operand::to_string)).join(", "), items.iter().position(is_open));
        if items.extract_if(.., |item| is_open(item)).count() > 1 {
            return fail(list, "only one size may be -1");
        }
        let (mut shape, sizes) = Wanted::split(items.into_iter().map(Wanted::of).collect::<Checked<_>>()?);
        build::check_shape(&shape, list)?;
        let count = shape::count(&own.shape);
        if let Some(axis) = open {
            if shape.contains(&Size::Known(0)) {
                return fail(list, "a size of -1 cannot be worked out beside a size of 0");
            }
            let rest = count.zip(shape::count(&shape)).map(|(count, others)| count / others);
            shape.insert(axis, rest.map_or(Size::Dynamic, Size::Known));
            open = open.filter(|_| rest.is_none());
        }
        if let Some((count, _)) = count.zip(shape::count(&shape)).filter(|(a, b)| a != b) {
            return fail(
                span,
                format!(
                    "cannot reshape {described} to [{written}]: it has {}",
                    super::counted(count, "element")
                ),
            );
        }
        // A scalar would fill any shape.
        if own.shape.is_empty() && shape.contains(&Size::Dynamic) {
            operand = build::new_axis(operand, 0, span)?;
        }
        Ok(lets.around(build::rearranged(operand, shape, span, |operand| ExprKind::Reshape {
            operand,
            sizes,
            open,
        })?))
    }
}

/// All the elements along one axis.
pub fn flatten(operand: Expr, span: Span) -> Checked<Expr> {
    let count = shape::count(&build::tensor_type(&operand).shape);
    let (size, open) = count.map_or((Size::Dynamic, Some(0)), |count| (Size::Known(count), None));
    build::rearranged(operand, vec![size], span, |operand| ExprKind::Reshape {
        operand,
        sizes: Vec::new(),
        open,
    })
}

/// The value of `var a<2, 3> = operand`.
pub fn reshape_or_fill(operand: Operand, wanted: Vec<Wanted>, span: Span) -> Checked<Expr> {
    let (own, (shape, sizes)) = (operand.tensor("a declaration with a shape")?.shape, Wanted::split(wanted));
    build::check_shape(&shape, span)?;
    if !shape::reshapes_to(&own, &shape) {
        let [has, needs] = [&own, &shape].map(|shape| shape::count(shape).unwrap_or_default());
        let (has, target) = (super::counted(has, "element"), build::written_shape(&shape));
        return fail(span, format!("cannot reshape {operand} to {target}: it has {has}, not {needs}"));
    }
    build::rearranged(operand.settle()?, shape, span, |operand| ExprKind::Reshape {
        operand,
        sizes,
        open: None,
    })
}
