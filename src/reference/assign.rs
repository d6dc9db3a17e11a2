//! Assignment, which stores in place unless another value still shows the old elements.

use super::datum::{self, Datum, element_of};
use super::expression::{indexed_tensor, sizes};
use super::subscript::{self, Subscript};
use super::{Interpreter, Outcome, arrays};
use crate::diagnostics::Span;
use crate::model::tensor::with_array;
use crate::model::{Elementwise, Fault, Tensor};
use crate::sema::tree::{Expr, ExprKind};
use std::rc::Rc;

impl Interpreter<'_> {
    #[inline(never)]
    pub(super) fn assign(
        &mut self,
        target: &Expr,
        value: &Expr,
        combine: Option<Elementwise>,
        span: Span,
    ) -> Outcome<()> {
        let mut datum = self.evaluate(value)?;
        let located = |fault: Fault| fault.at(span);
        if is_slot(target) {
            if value.ty != target.ty {
                let tensor = datum.into_tensor(element_of(&value.ty));
                let mut shape = self.shape_of(target);
                for ((length, size), &own) in
                    shape.iter_mut().zip(sizes(target)).rev().zip(tensor.shape().iter().rev())
                {
                    *length = size.known().unwrap_or(own);
                }
                check_fit(target, &shape, value, &tensor).map_err(located)?;
                datum = arrays::broadcast(&tensor, &shape).map_err(located)?.into();
            }
            *self.slot(target) = datum;
            return Ok(());
        }
        match datum {
            Datum::Number(number)
                if combine.is_none() && sizes(target).is_empty() && is_slot(indexed_tensor(target)) =>
            {
                let start = self.position.len();
                let Datum::Array(whole) = self.slot(indexed_tensor(target)).clone() else {
                    unreachable!("a scalar has no axis to subscript")
                };
                self.push_position(target, whole.shape())?;
                drop(whole);
                let mut tensor = self.take_unshared(indexed_tensor(target), &mut datum).map_err(located)?;
                subscript::set_element(Rc::make_mut(&mut tensor), &self.position[start..], number);
                *self.slot(indexed_tensor(target)) = Datum::Array(tensor);
                self.position.truncate(start);
            }
            _ => {
                let (root, subscripts, shape) = self.subscripts(target)?;
                let mut tensor = self.take_unshared(root, &mut datum).map_err(located)?;
                let stored = datum.into_tensor(element_of(&value.ty));
                check_fit(target, &shape, value, &stored).map_err(located)?;
                subscript::store(Rc::make_mut(&mut tensor), &subscripts, &shape, &stored, combine)
                    .map_err(located)?;
                *self.slot(root) = Rc::unwrap_or_clone(tensor).into();
            }
        }
        Ok(())
    }

    /// Splits a target into its variable or field, its subscripts, and the shape that they select.
    fn subscripts<'e>(&mut self, target: &'e Expr) -> Outcome<(&'e Expr, Vec<Subscript>, Vec<usize>)> {
        match &target.kind {
            ExprKind::NewAxis { operand, .. }
            | ExprKind::Take { operand, .. }
            | ExprKind::Slice { operand, .. }
            | ExprKind::Mask { operand, .. } => {
                let (root, mut subscripts, mut shape) = self.subscripts(operand)?;
                let subscript = self.subscript(target, &shape)?;
                subscript.reshape(&mut shape);
                subscripts.push(subscript);
                Ok((root, subscripts, shape))
            }
            _ => Ok((target, Vec::new(), self.shape_of(target))),
        }
    }

    fn shape_of(&mut self, slot: &Expr) -> Vec<usize> {
        match self.slot(slot) {
            Datum::Array(tensor) => tensor.shape().to_vec(),
            _ => Vec::new(),
        }
    }

    fn slot(&mut self, target: &Expr) -> &mut Datum {
        match &target.kind {
            ExprKind::Variable(variable) => self.variable(*variable),
            ExprKind::Field(record, field) => match self.slot(record) {
                Datum::Struct(fields) => &mut Rc::make_mut(fields)[*field],
                _ => unreachable!("only a struct has fields"),
            },
            _ => unreachable!("not a variable or a field"),
        }
    }

    /// Takes the tensor out of a slot, such that neither `value` nor anything else shares its elements.
    fn take_unshared(&mut self, slot: &Expr, value: &mut Datum) -> Result<Rc<Tensor>, Fault> {
        let tensor = match std::mem::take(self.slot(slot)) {
            Datum::Array(tensor) => tensor,
            scalar => Rc::new(scalar.into_tensor(element_of(&slot.ty))),
        };
        let is_unshared =
            || Rc::strong_count(&tensor) == 1 && with_array!(&*tensor, array => array.is_unique());
        if !is_unshared()
            && let Some(buffer) = datum::addresses(&tensor)
        {
            self.stack[self.frame..]
                .iter_mut()
                .chain([value])
                .try_for_each(|other| other.detach_from(&buffer))?;
        }
        if is_unshared() { Ok(tensor) } else { arrays::copy(&tensor).map(Rc::new) }
    }
}

/// Whether a target is a whole variable or field.
fn is_slot(target: &Expr) -> bool {
    matches!(target.kind, ExprKind::Variable(_) | ExprKind::Field(..))
}

/// Checks the lengths that were not known at compile time.
fn check_fit(target: &Expr, shape: &[usize], value: &Expr, stored: &Tensor) -> Result<(), Fault> {
    arrays::check_fit((sizes(target), shape), (sizes(value), stored.shape()))
}
