//! Sees a tensor in another shape, without dividing by a run-time size for each element.

use super::tensors::{MOST_VIEW_NODES, type_of};
use super::translate::Translator;
use super::view::View;
use crate::ir::Op;
use crate::limits;
use crate::loops::{Expr, Interval, Plan};
use crate::model::Elementwise::*;
use crate::model::Size;

fn product(plan: &Plan, sizes: &[Expr]) -> Expr {
    sizes.iter().fold(plan.int(1), |count, &size| plan.mul(count, size))
}

/// The products of two shapes, without the run-time factors that they share.
fn cancelled(plan: &Plan, a: &[Expr], b: &[Expr]) -> [Expr; 2] {
    let factors = |sizes: &[Expr]| {
        let split = |&size: &Expr| match plan.linear(size) {
            linear if linear.terms.len() == 1 && linear.constant == 0 => {
                vec![linear.terms[0].0, plan.int(linear.terms[0].1)]
            }
            _ => vec![size],
        };
        Vec::from_iter(sizes.iter().flat_map(split))
    };
    let (mut a, mut b) = (factors(a), factors(b));
    a.retain(|factor| {
        plan.as_int(*factor).is_some()
            || b.iter().position(|other| other == factor).map(|at| b.remove(at)).is_none()
    });
    [a, b].map(|factors| product(plan, &factors))
}

impl<'m> Translator<'_, 'm> {
    pub(super) fn reshape(&mut self, op: Op<'m>, open: Option<usize>) -> View {
        let (plan, mut stated) = (self.plan, type_of(op.result(0)).shape);
        open.iter().for_each(|&axis| stated[axis] = Size::Known(1));
        let mut sizes = self.checked_shape(&stated, self.scalars(op, 1));
        let input = self.view(op, 0);
        let own = self.lengths(&input);
        // A broadcast may have more elements than any buffer.
        self.check_count(&own);
        let (counts, [left, right]) =
            ([&own, &sizes].map(|sizes| product(plan, sizes)), cancelled(plan, &own, &sizes));
        match open {
            // A scalar fills any shape.
            _ if own.is_empty() => {}
            Some(axis) => {
                let part = plan.most(right, plan.int(1));
                let divides = plan.binary(Eq, plan.binary(Mod, left, part), plan.int(0));
                let holds = plan.binary(And, plan.binary(Ne, counts[1], plan.int(0)), divides);
                self.check(holds, "cannot reshape %lld elements into parts of %lld", &counts);
                sizes[axis] = self.size(plan.binary(FloorDiv, left, part));
            }
            None if left == right => {}
            None => self.check(
                plan.binary(Eq, counts[0], counts[1]),
                "cannot reshape %lld elements to a shape that has %lld",
                &counts,
            ),
        }
        let axes: Vec<_> = sizes.iter().map(|&size| plan.axis_over(size)).collect();
        let view = View { element: self.element_in_shape(&input, &sizes, &plan.points(&axes)), axes };
        if plan.nodes(view.element).len() > MOST_VIEW_NODES { self.define(&view) } else { view }
    }

    /// The element that is at `point` when the input has these sizes.
    fn element_in_shape(&mut self, input: &View, sizes: &[Expr], point: &[Expr]) -> Expr {
        let (plan, own) = (self.plan, self.lengths(input));
        // The axes that both shapes start or end with stay as they are.
        let is_shared = |pair: &(&Expr, &Expr)| pair.0 == pair.1;
        let first = own.iter().zip(sizes).take_while(is_shared).count();
        let kept = own[first..].iter().rev().zip(sizes[first..].iter().rev()).take_while(is_shared).count();
        let (old, new) = (first..own.len() - kept, first..sizes.len() - kept);
        let position = plan.flatten(&point[new.clone()], &sizes[new.clone()]);
        let around = |inner: &[Expr]| [&point[..first], inner, &point[new.end..]].concat();
        let rows = old.clone().map(|axis| plan.as_size(own[axis]).or((axis == first).then_some(0)));
        if let Some(rows) = rows.collect::<Option<Vec<_>>>() {
            return input.at(plan, &around(&plan.unflatten(position, &rows)));
        }
        let count = self
            .bounded(product(plan, &own[old.clone()]), Interval { low: 0, high: limits::ELEMENTS as i64 });
        let shape = [&own[..first], &[count], &own[old.end..]].concat();
        let flat = View::of(plan, self.local(plan.describe(plan.element(input.element), shape)));
        let points = plan.points(&input.axes);
        let place =
            [&points[..first], &[plan.flatten(&points[old.clone()], &own[old.clone()])], &points[old.end..]]
                .concat();
        self.store(&View { axes: input.axes.clone(), element: flat.at(plan, &place) }, input);
        flat.at(plan, &around(&[position]))
    }
}
