//! The transposes of the operations that are linear in an operand. Forward, such an operation is its own derivative.

use super::algebra::*;
use super::writer::Writer;
use crate::model::{Elementwise, Reduction};
use crate::sema::build;
use crate::sema::tree::{Expr, ExprKind};

impl Writer<'_, '_> {
    /// What the adjoint `d` of `y = operation` adds to that of the operand at `position`.
    pub fn transposed(&mut self, operation: &Expr, position: usize, y: &Expr, d: Expr) -> Expr {
        let operands = operation.operands();
        let (x, span) = (operands[position], operation.span);
        let adjoint = match &operation.kind {
            ExprKind::Elementwise(op, operands) => self.partial(*op, operands, position, y, &d),
            ExprKind::Cast(_) => build::cast(d, element_of(x), span),
            ExprKind::Reshape { .. } if rank(x) > 0 => reshape(d, lengths(x)),
            ExprKind::Broadcast { .. } | ExprKind::Reshape { .. } => d,
            ExprKind::Transpose { axes, .. } => {
                let mut inverse = Vec::from_iter(0..axes.len());
                inverse.sort_by_key(|&axis| axes[axis]);
                transpose(d, inverse)
            }
            &ExprKind::Concat { axis, .. } => {
                let start = operands[..position]
                    .iter()
                    .fold(self.integer(0), |start, part| start + length(part, axis));
                slice(d, axis, start, length(x, axis))
            }
            &ExprKind::Cumsum { axis, .. } => {
                let (ty, operand) = (d.ty.clone(), Box::new(reversed(d, axis)));
                reversed(Expr { kind: ExprKind::Cumsum { operand, axis }, ty, span }, axis)
            }
            ExprKind::Reduce { op: Reduction::Sum, axes, .. } => stretched_like(with_axes(d, axes), x),
            ExprKind::Reduce { op: Reduction::Mean, axes, .. } => {
                let count =
                    build::cast(product(axes.iter().map(|&axis| length(x, axis)), span), element_of(x), span);
                stretched_like(with_axes(d / count, axes), x)
            }
            ExprKind::Reduce { axes, .. } => {
                let (is_extreme, count) = self.extremes(x, axes, y);
                only_where(is_extreme, with_axes(d / count, axes))
            }
            ExprKind::MatMul(a, b) => self.transposed_product([a, b], position, d),
            _ => unreachable!("it is an operation of the flat form"),
        };
        summed_to(adjoint, shape_of(x))
    }

    /// Which elements of `x` share the derivative of their greatest or least `y`, and how many do.
    pub fn extremes(&mut self, x: &Expr, axes: &[usize], y: &Expr) -> (Expr, Expr) {
        let is_equal = apply(Elementwise::Eq, [x.clone(), with_axes(y.clone(), axes)]);
        let is_extreme = apply(Elementwise::Or, [is_equal, apply(Elementwise::IsNan, [x.clone()])]);
        let ones = build::cast(is_extreme.clone(), element_of(x), x.span);
        (is_extreme, reduce(Reduction::Sum, ones, axes.to_vec()))
    }

    /// It may still have axes that the operand was broadcast along.
    pub fn transposed_product(&mut self, [a, b]: [&Expr; 2], position: usize, d: Expr) -> Expr {
        let (last, swapped) = (rank(&d), |x: Expr| {
            let mut axes = Vec::from_iter(0..rank(&x));
            axes[rank(&x) - 2..].reverse();
            transpose(x, axes)
        });
        // A factor that is not finite spoils a whole row or column. That counts only if some of it was used.
        let mut factor = |other: Expr, is_unseeded: Expr| self.zero_if(is_unseeded, other);
        let all_zero = |axis| new_axis(reduce(Reduction::All, is_zero(&d), vec![axis]), axis);
        match (rank(a), rank(b), position) {
            (_, 1, _) => {
                let d = new_axis(d, last);
                d.clone() * factor([b, a][position].clone(), is_zero(&d))
            }
            (1, _, _) => {
                let (d, other) =
                    (new_axis(d, last - 1), if position == 0 { b.clone() } else { new_axis(a.clone(), 1) });
                let terms = d.clone() * factor(other, is_zero(&d));
                if position == 0 { reduce(Reduction::Sum, terms, vec![last]) } else { terms }
            }
            (_, _, 0) => matmul(d.clone(), swapped(factor(b.clone(), all_zero(last - 2)))),
            (3.., 2, _) => {
                // The batch is more rows, and so needs no product for each item.
                let rows = product(lengths(&d).into_iter().take(last - 1), d.span);
                let tall =
                    reshape(factor(a.clone(), all_zero(last - 1)), vec![rows.clone(), length(a, last - 1)]);
                matmul(swapped(tall), reshape(d.clone(), vec![rows, length(&d, last - 1)]))
            }
            _ => matmul(swapped(factor(a.clone(), all_zero(last - 1))), d),
        }
    }
}
