//! Flattens index notation into nests whose only reductions are sums at the top, and products into loops.
//!
//! ```text
//! y[i] = log(sum[k](a[i, k]))      =>      t[i] = sum[k](a[i, k]); y[i] = log(t[i])
//! y[i] = max[k](a[i, k])           =>      t[i, k] = a[i, k]; y = max(t, axis=1)
//! ```
//!
//! The reverse then reads an inner result, which it would otherwise compute again for each term.

use super::super::algebra::*;
use super::super::nest::{Axis, Nest};
use super::Flattener;
use crate::model::{Elementwise, Reduction};
use crate::sema::tree::{Expr, ExprKind, VariableId};
use crate::sema::{Checked, build};

impl Flattener<'_, '_, '_> {
    /// Gives one operation on atoms.
    pub(super) fn notation(&mut self, whole: Expr) -> Checked<Expr> {
        let ty = whole.ty.clone();
        let (mut free, mut body) = Axis::of_generate(whole);
        let mut summed = Vec::new();
        loop {
            body = self.without_checks(body, &[&free[..], &summed].concat(), &[])?;
            match body.kind {
                ExprKind::Fold { op: Reduction::Sum, index, start, stop, body: term } => {
                    summed.push(Axis { index, start: *start, stop: *stop });
                    body = *term;
                }
                ExprKind::Fold { op: Reduction::Prod, .. } if free.is_empty() && summed.is_empty() => {
                    let (table, axes) = tabulated(Vec::new(), body);
                    return self.product(table, &axes);
                }
                ExprKind::Fold { op: op @ (Reduction::Max | Reduction::Min), .. }
                    if summed.is_empty() && !bounds_read(&body, &free) =>
                {
                    let (table, axes) = tabulated(free, body);
                    return Ok(reduce(op, self.atom(table)?, axes));
                }
                _ => break,
            }
        }
        // A reduction that is all of the body would only come back here.
        if !(summed.is_empty() && matches!(body.kind, ExprKind::Fold { .. })) {
            self.hoist(&mut body, &[&free[..], &summed].concat(), &mut Vec::new())?;
        }
        for axis in &mut free {
            axis.stop = self.atom(axis.stop.clone())?;
            axis.index = self.new_index(axis.index);
        }
        for axis in &mut summed {
            [&mut axis.start, &mut axis.stop].into_iter().for_each(|bound| self.rename(bound));
            axis.index = self.new_index(axis.index);
        }
        let (steps, value) = self.scope(|this| this.atom(body))?;
        let is_elementary = Nest::is_elementary(&steps, |id| self.varied.contains(&id));
        let nest = Nest { free, summed, steps, value };
        let operation = if is_elementary { nest.into_expr() } else { self.writer.as_loops(nest) };
        if operation.ty == ty {
            Ok(operation)
        } else {
            Ok(restated(self.bind_varied(operation), &ty.as_tensor().expect("it is a tensor").shape))
        }
    }

    /// Moves ahead the checks that the axes of an inner reduction are equally long.
    fn without_checks(&mut self, mut body: Expr, axes: &[Axis], locals: &[VariableId]) -> Checked<Expr> {
        while let ExprKind::Let { variable, value, body: inner } = &mut body.kind
            && matches!(value.kind, ExprKind::SameLength(..))
            && !axes.iter().any(|axis| axis.is_read_by(value))
            && !value.reads(&|id| locals.contains(&id))
        {
            let atoms = self.values(build::taken(value))?;
            self.name(*variable, atoms);
            body = build::taken(inner);
        }
        Ok(body)
    }

    /// Computes ahead, as tensors over the axes that they read, the reductions in a body and the tensors that it only reads.
    fn hoist(&mut self, part: &mut Expr, axes: &[Axis], locals: &mut Vec<VariableId>) -> Checked<()> {
        if self.path(part).is_some() || !self.is_varied(part) {
            return Ok(());
        }
        *part = self.without_checks(build::taken(part), axes, locals)?;
        let used = Vec::from_iter(axes.iter().filter(|axis| axis.is_read_by(part)).cloned());
        let is_costly = match &part.kind {
            ExprKind::Fold { .. } => true,
            ExprKind::Reduce { .. } | ExprKind::MatMul(..) => used.is_empty(),
            _ => {
                used.is_empty()
                    && !is_view(part)
                    && part.ty.as_tensor().is_some_and(|ty| !ty.shape.is_empty())
            }
        };
        // In a triangle, it would be computed where the original has no terms.
        let is_box = used.iter().all(|own| as_f64(&own.start) == Some(0.0))
            && !axes.iter().any(|axis| axes.iter().any(|other| axis.bounds(other)));
        if is_costly && is_box && !part.reads(&|id| locals.contains(&id)) {
            let indices = Vec::from_iter(used.iter().map(|axis| axis.read()));
            let table = self.atom(Axis::generate(used, build::taken(part)))?;
            // No variable of the source has such a number.
            let name = VariableId(usize::MAX - self.leaves.len());
            *part = element_at(build::variable(name, table.ty.clone(), table.span), indices);
            self.name(name, vec![table]);
            return Ok(());
        }
        match part.kind {
            ExprKind::If(..) | ExprKind::Generate { .. } | ExprKind::Fold { .. } => return Ok(()),
            ExprKind::Let { variable, .. } => locals.push(variable),
            _ => {}
        }
        part.operands_mut().into_iter().try_for_each(|operand| self.hoist(operand, axes, locals))
    }

    /// A loop needs no division, so its derivatives of every order are right where a factor is 0.
    pub(super) fn product(&mut self, factors: Expr, axes: &[usize]) -> Checked<Expr> {
        let mut factors = self.atom(factors)?;
        for &axis in axes.iter().rev() {
            let (index, mut others) = (self.writer.index(), lengths(&factors));
            let count = self.writer.bind(others.remove(axis));
            let so_far = self.new_home(zeros(element_of(&factors), others, factors.span) + 1);
            let body = self.writer.nested(|writer| {
                let operands = [so_far.clone(), take(factors, axis, index.clone())].map(|it| writer.bind(it));
                let next = writer.bind(apply(Elementwise::Mul, operands));
                writer.assign(so_far.clone(), next);
            });
            self.writer.count_up(root(&index), self.writer.integer(0), count, body);
            factors = self.bind_varied(so_far);
        }
        Ok(factors)
    }
}

fn bounds_read(fold: &Expr, axes: &[Axis]) -> bool {
    fold.operands()[..2].iter().any(|bound| axes.iter().any(|axis| axis.is_read_by(bound)))
}

/// The terms of a fold, and of those of its kind directly inside it, as the last axes of a tensor.
fn tabulated(mut axes: Vec<Axis>, mut body: Expr) -> (Expr, Vec<usize>) {
    let (first, ExprKind::Fold { op: outermost, .. }) = (axes.len(), &body.kind) else {
        unreachable!("it is a fold")
    };
    let outermost = *outermost;
    while matches!(body.kind, ExprKind::Fold { op, .. } if op == outermost) && !bounds_read(&body, &axes) {
        let ExprKind::Fold { index, start, stop, body: term, .. } = body.kind else {
            unreachable!("it is a fold")
        };
        let axis = Axis { index, start: build::integer(0, start.span), stop: *stop - *start.clone() };
        body = *term;
        body.substitute(index, &(axis.read() + *start));
        axes.push(axis);
    }
    let count = axes.len();
    (Axis::generate(axes, body), (first..count).collect())
}
