//! The built-ins that reduce or accumulate along axes.

use super::arithmetic::not_for_complex;
use super::operand::Operand;
use super::shaping::resolve_axis;
use super::tree::{Expr, ExprKind};
use super::{Checked, build, fail};
use crate::diagnostics::Span;
use crate::model::{Reduction, Size, shape};

/// The axes that `axis=` names, in increasing order.
fn named_axes(axis: &Operand, rank: usize) -> Checked<Vec<usize>> {
    let written = axis.constant_integers("an axis")?;
    // NumPy lets a scalar be reduced along a first or last axis that it does not have.
    if rank == 0 && matches!(written[..], [0 | -1]) {
        return Ok(Vec::new());
    }
    let mut axes =
        written.iter().map(|&each| resolve_axis(each, rank, axis.span())).collect::<Checked<Vec<_>>>()?;
    axes.sort_unstable();
    match axes.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => fail(axis.span(), format!("axis {} is named twice", pair[0])),
        None => Ok(axes),
    }
}

pub fn reduce(
    op: Reduction,
    operand: Operand,
    axis: Option<&Operand>,
    keepdims: Option<&Operand>,
    span: Span,
) -> Checked<Expr> {
    let ty = operand.tensor(&format!("`{}`", op.name()))?;
    let rank = ty.shape.len();
    let axes = axis.map_or_else(|| Ok((0..rank).collect()), |axis| named_axes(axis, rank))?;
    let kept_axes = match keepdims.map(|flag| (flag, flag.as_bool())) {
        Some((flag, None)) => {
            return fail(flag.span(), format!("`keepdims` must be a constant bool, not {flag}"));
        }
        Some((_, Some(true))) => axes.clone(),
        _ => Vec::new(),
    };
    if op.needs_elements() && ty.element.is_complex() {
        return fail(span, not_for_complex(&format!("`{}`", op.name())));
    }
    if op.needs_elements() && axes.iter().any(|&axis| ty.shape[axis] == Size::Known(0)) {
        return fail(span, format!("there are no elements to take the {} of in {ty}", op.name()));
    }
    let shape = shape::reduce(&ty.shape, &axes).expect("the axes were checked");
    let operand = Box::new(build::cast(operand.settle()?, op.operand(ty.element), span));
    let reduced = build::tensor(ExprKind::Reduce { op, operand, axes }, op.result(ty.element), shape, span)?;
    kept_axes.into_iter().try_fold(reduced, |reduced, axis| build::new_axis(reduced, axis, span))
}

/// With no axis, it runs through all elements in row-major order.
pub fn cumsum(operand: Operand, axis: Option<&Operand>, span: Span) -> Checked<Expr> {
    let ty = operand.tensor("`cumsum`")?;
    let rank = ty.shape.len();
    let operand = if rank == 0 || (rank > 1 && axis.is_none()) {
        super::shaping::flatten(operand.settle()?, span)?
    } else {
        operand.settle()?
    };
    let shape = build::tensor_type(&operand).shape.clone();
    let axis =
        axis.map_or(Ok(0), |axis| resolve_axis(axis.constant_integer("an axis")?, shape.len(), axis.span()))?;
    let operand = build::cast(operand, Reduction::Sum.operand(ty.element), span);
    build::rearranged(operand, shape, span, |operand| ExprKind::Cumsum { operand, axis })
}
