//! Reductions along axes, of all elements or of those that a mask selects.

use super::translate::Translator;
use super::view::{self, View};
use crate::ir::Op;
use crate::loops::{Expr, Index, Reduce};
use crate::model::Elementwise::{self, *};
use crate::model::{Element, Fault, Reduction};

/// The operation that a reduction repeats.
pub(super) fn step_of(reduction: Reduction) -> Elementwise {
    match reduction {
        Reduction::Sum | Reduction::Mean => Add,
        Reduction::Prod => Mul,
        Reduction::Max | Reduction::ArgMax => Maximum,
        Reduction::Min | Reduction::ArgMin => Minimum,
        Reduction::Any => Or,
        Reduction::All => And,
    }
}

/// The error of a reduction that needs at least one element.
fn empty_message(reduction: Reduction) -> Option<String> {
    reduction.needs_elements().then(|| Fault::NoElements(reduction).to_string())
}

impl<'m> Translator<'_, 'm> {
    pub(super) fn folded(&self, op: Elementwise, indices: &[Index], term: Expr) -> Expr {
        let init = self.plan.identity(op, self.plan.element(term));
        let around = |body, &index| self.plan.reduce(Reduce { op, index, init, body, regroups: true });
        indices.iter().rev().fold(term, around)
    }

    pub(super) fn check_not_empty(&mut self, reduction: Reduction, index: Index) {
        if let Some(message) = empty_message(reduction) {
            let range = self.plan.index(index);
            self.check(self.plan.binary(Lt, range.start, range.stop), &message, &[]);
        }
    }

    pub(super) fn reduce(&mut self, op: Op<'m>, reduction: Reduction, positions: &[usize]) -> View {
        let (plan, step) = (self.plan, step_of(reduction));
        if op.operand_count() > 1 {
            self.check_fit(&self.view(op, 0).axes, op.operand(1));
        }
        let input = self.view(op, 0).renewed(plan);
        let mask = if op.operand_count() > 1 {
            self.view(op, 1).broadcast(plan, &input.axes)
        } else {
            plan.bool(true)
        };
        let folded: Vec<_> = positions.iter().map(|&position| input.axes[position]).collect();
        let axes: Vec<_> = input.axes.iter().copied().filter(|axis| !folded.contains(axis)).collect();
        let element = plan.element(input.element);
        let mut total =
            self.folded(step, &folded, plan.select(mask, input.element, plan.identity(step, element)));
        folded.iter().for_each(|&axis| self.check_not_empty(reduction, axis));
        let (masked, plain): (Vec<Index>, Vec<Index>) =
            folded.iter().partition(|&&axis| plan.depends_on(mask, axis));
        if let Some(message) = empty_message(reduction) {
            let any = self.folded_apart(Or, &masked, mask);
            if axes.iter().any(|&axis| plan.depends_on(any, axis)) {
                total = plan.guard(self.condition(any, &message, &[]), total);
            } else if plan.as_int(any) != Some(1) {
                let any = self.define(&View::scalar(any));
                self.check(any.element, &message, &[]);
            }
        }
        let total = self.define(&View { axes, element: total });
        match reduction {
            Reduction::Mean => {
                let mut count = self.folded_apart(Add, &masked, plan.cast(mask, Element::I64));
                if plan.has_reduction(count) && total.axes.iter().all(|&axis| !plan.depends_on(count, axis)) {
                    count = self.define(&View::scalar(count)).element;
                }
                let count = plain.iter().fold(count, |count, &axis| plan.mul(count, plan.length(axis)));
                self.define(&View {
                    element: plan.binary(Div, total.element, plan.cast(count, element)),
                    ..total
                })
            }
            Reduction::ArgMax | Reduction::ArgMin => self.first_position(&input, mask, &folded, total),
            _ => total,
        }
    }

    /// Folds over new indices, as another reduction binds these.
    fn folded_apart(&self, op: Elementwise, indices: &[Index], term: Expr) -> Expr {
        let plan = self.plan;
        let own: Vec<_> = indices.iter().map(|&index| plan.renewed(index)).collect();
        self.folded(op, &own, plan.substitute(term, indices.iter().copied().zip(plan.points(&own))))
    }

    /// The least position that holds the extreme value or a NaN. As a second reduction it vectorises.
    fn first_position(&mut self, input: &View, mask: Expr, folded: &[Index], extreme: View) -> View {
        let (plan, element) = (self.plan, input.element);
        let mut is_found = plan.binary(Eq, element, extreme.element);
        if plan.element(element).is_float() {
            is_found = plan.binary(Or, is_found, plan.unary(IsNan, element));
        }
        let most: f64 = folded.iter().map(|&axis| view::capacity(plan, axis) as f64).product();
        let counter = if plan.element(element).bytes() < 8 && most < f64::from(i32::MAX) {
            Element::I32
        } else {
            Element::I64
        };
        let position = folded
            .iter()
            .fold(plan.int(0), |outer, &axis| plan.add(plan.mul(outer, plan.length(axis)), plan.at(axis)));
        let candidate = plan.select(
            plan.binary(And, mask, is_found),
            plan.cast(position, counter),
            plan.identity(Minimum, counter),
        );
        let first = self.define(&View {
            element: plan.cast(self.folded_apart(Minimum, folded, candidate), Element::I64),
            ..extreme
        });
        if plan.as_int(mask) == Some(1) {
            return first;
        }
        // Only the selected elements before it count.
        let is_before = plan.binary(And, mask, plan.binary(Lt, position, first.element));
        self.define(&View {
            element: self.folded_apart(Add, folded, plan.cast(is_before, Element::I64)),
            ..first
        })
    }
}
