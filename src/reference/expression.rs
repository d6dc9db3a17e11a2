//! Evaluates expressions.

use super::datum::{Datum, element_of};
use super::reduce::{self, Accumulator};
use super::subscript::{self, Subscript};
use super::{Interpreter, Outcome, arrays};
use crate::model::number::{self, Number, Numeric};
use crate::model::{Elementwise, Fault, Reduction, Size, Tensor};
use crate::sema::tree::{Expr, ExprKind, Position, VariableId};
use std::rc::Rc;

impl Interpreter<'_> {
    pub(super) fn evaluate(&mut self, expr: &Expr) -> Outcome<Datum> {
        match &expr.kind {
            ExprKind::Variable(variable) => Ok(self.variable(*variable).clone()),
            ExprKind::String(text) => Ok(Datum::String(text.clone())),
            ExprKind::If(condition, then, otherwise) => {
                let side = if self.condition(condition)? { then } else { otherwise };
                self.evaluate(side)
            }
            ExprKind::Call(call) => {
                self.call(call, expr.span)?;
                Ok(self.stack.pop().expect("the call has one result"))
            }
            ExprKind::Struct(fields) => {
                let fields = fields.iter().map(|field| self.evaluate(field)).collect::<Outcome<_>>()?;
                Ok(Datum::Struct(Rc::new(fields)))
            }
            ExprKind::Field(record, field) => match self.evaluate(record)? {
                Datum::Struct(fields) => Ok(fields[*field].clone()),
                _ => unreachable!("only a struct has fields"),
            },
            ExprKind::Let { variable, value, body } => {
                *self.variable(*variable) = self.evaluate(value)?;
                let result = self.evaluate(body)?;
                *self.variable(*variable) = Datum::Unset;
                Ok(result)
            }
            _ if sizes(expr).is_empty() => self.scalar(expr).map(Datum::Number),
            _ => self.array(expr),
        }
    }

    /// Evaluates a tensor of rank 0, where it can without building any array.
    pub(super) fn scalar(&mut self, expr: &Expr) -> Outcome<Number> {
        let datum = match &expr.kind {
            ExprKind::Constant(tensor) => return Ok(Number::of(tensor)),
            ExprKind::Elementwise(op, operands) => return self.scalar_operation(*op, operands, expr),
            ExprKind::Cast(operand) => return Ok(self.scalar(operand)?.cast(element_of(&expr.ty))),
            ExprKind::Take { .. } if leading_index(expr).is_some() => return self.element(expr),
            ExprKind::Fold { op, index, start, stop, body } => {
                return self.fold(*op, *index, [start, stop], body, expr);
            }
            ExprKind::Variable(variable) => self.variable(*variable).clone(),
            ExprKind::SameLength(a, b) => {
                let (a, b) = (self.integer(a)?, self.integer(b)?);
                return if a == b {
                    Ok(Number::Int(a))
                } else {
                    Err(Fault::LengthsDiffer(a, b).at(expr.span))
                };
            }
            ExprKind::If(..) | ExprKind::Call(_) | ExprKind::Field(..) | ExprKind::Let { .. } => {
                self.evaluate(expr)?
            }
            _ => self.array(expr)?,
        };
        match datum {
            Datum::Number(number) => Ok(number),
            _ => unreachable!("sema lets only scalars here"),
        }
    }

    pub(super) fn integer(&mut self, expr: &Expr) -> Outcome<i64> {
        self.scalar(expr).map(i64::narrow)
    }

    fn integers(&mut self, exprs: &[Expr]) -> Outcome<Vec<i64>> {
        exprs.iter().map(|expr| self.integer(expr)).collect()
    }

    pub(super) fn condition(&mut self, expr: &Expr) -> Outcome<bool> {
        self.scalar(expr).map(bool::narrow)
    }

    pub(super) fn tensor(&mut self, expr: &Expr) -> Outcome<Tensor> {
        Ok(self.evaluate(expr)?.into_tensor(element_of(&expr.ty)))
    }

    pub(super) fn tensors(&mut self, exprs: &[Expr]) -> Outcome<Vec<Tensor>> {
        exprs.iter().map(|expr| self.tensor(expr)).collect()
    }

    fn scalar_operation(&mut self, op: Elementwise, operands: &[Expr], expr: &Expr) -> Outcome<Number> {
        match operands {
            [operand] => Ok(number::unary(op, element_of(&operand.ty), self.scalar(operand)?)),
            [a, b] => number::binary(op, element_of(&a.ty), self.scalar(a)?, self.scalar(b)?)
                .map_err(|fault| fault.at(expr.span)),
            [condition, a, b] => {
                let (condition, a, b) = (self.condition(condition)?, self.scalar(a)?, self.scalar(b)?);
                Ok(if condition { a } else { b })
            }
            _ => unreachable!("an operation has one to three operands"),
        }
    }

    /// Reads `a[i, j, …]` without making a view for each subscript.
    fn element(&mut self, expr: &Expr) -> Outcome<Number> {
        let start = self.position.len();
        let Datum::Array(tensor) = self.evaluate(indexed_tensor(expr))? else {
            unreachable!("a scalar has no axis to subscript");
        };
        self.push_position(expr, tensor.shape())?;
        let number = subscript::element(&tensor, &self.position[start..]);
        self.position.truncate(start);
        Ok(number)
    }

    /// Evaluates and checks the indices that lead to `expr` from [`indexed_tensor`], which has this shape.
    pub(super) fn push_position(&mut self, expr: &Expr, shape: &[usize]) -> Outcome<()> {
        if let Some((operand, index)) = leading_index(expr) {
            self.push_position(operand, shape)?;
            let size = shape[shape.len() - sizes(operand).len()];
            let checked = subscript::check_index(self.integer(&index.offset)?, index.from_end, size);
            self.position.push(checked.map_err(|fault| fault.at(expr.span))?);
        }
        Ok(())
    }

    fn fold(
        &mut self,
        op: Reduction,
        index: VariableId,
        [start, stop]: [&Expr; 2],
        body: &Expr,
        expr: &Expr,
    ) -> Outcome<Number> {
        let mut accumulator = Accumulator::new(op, element_of(&expr.ty));
        for value in self.integer(start)?..self.integer(stop)? {
            self.poll()?;
            *self.variable(index) = Datum::Number(Number::Int(value));
            accumulator.push(self.scalar(body)?);
        }
        accumulator.finish().map_err(|fault| fault.at(expr.span))
    }

    /// Evaluates an operation on whole arrays. Kept apart so that scalar recursion needs little stack.
    #[inline(never)]
    fn array(&mut self, expr: &Expr) -> Outcome<Datum> {
        let element = element_of(&expr.ty);

        let result = match &expr.kind {
            ExprKind::Constant(tensor) => Ok(tensor.clone()),
            ExprKind::Elementwise(op, operands) => {
                let tensors = self.tensors(operands)?;
                arrays::common_shape(operands.iter().map(sizes).zip(tensors.iter().map(Tensor::shape)))
                    .and_then(|shape| arrays::elementwise(*op, &tensors, element, &shape))
            }
            ExprKind::Cast(operand) => arrays::cast(&self.tensor(operand)?, element),
            ExprKind::Broadcast { operand, sizes: given } => {
                let tensor = self.tensor(operand)?;
                let own = tensor
                    .shape()
                    .iter()
                    .rev()
                    .zip(sizes(expr).iter().rev())
                    .filter(|axis| *axis.1 == Size::Dynamic);
                let lengths = if given.is_empty() {
                    own.rev().map(|axis| *axis.0 as i64).collect()
                } else {
                    self.integers(given)?
                };
                arrays::checked_shape(sizes(expr), &lengths).and_then(|shape| {
                    arrays::check_fit((sizes(expr), &shape), (sizes(operand), tensor.shape()))?;
                    arrays::broadcast(&tensor, &shape)
                })
            }
            ExprKind::Reshape { operand, sizes: given, open } => {
                let (tensor, mut stated) = (self.tensor(operand)?, sizes(expr).to_vec());
                open.iter().for_each(|&axis| stated[axis] = Size::Known(1));
                arrays::checked_shape(&stated, &self.integers(given)?)
                    .and_then(|shape| arrays::reshape(&tensor, shape, *open))
            }
            ExprKind::Lengths { operand, axes } => {
                let tensor = self.tensor(operand)?;
                let lengths = ndarray::Array::from_iter(axes.iter().map(|&axis| tensor.shape()[axis] as i64));
                arrays::reshape(&lengths.into(), vec![axes.len(); sizes(expr).len()], None)
            }
            ExprKind::Transpose { operand, axes } => Ok(arrays::transpose(self.tensor(operand)?, axes)),
            ExprKind::NewAxis { operand, .. }
            | ExprKind::Take { operand, .. }
            | ExprKind::Slice { operand, .. }
            | ExprKind::Mask { operand, .. } => {
                let tensor = self.tensor(operand)?;
                self.subscript(expr, tensor.shape())?.read(&tensor)
            }
            ExprKind::Concat { parts, axis } => {
                arrays::concat(&self.tensors(parts)?, *axis, sizes(expr)[*axis])
            }
            ExprKind::Reduce { op, operand, axes } => reduce::reduce(*op, &self.tensor(operand)?, axes),
            ExprKind::Cumsum { operand, axis } => reduce::cumsum(&self.tensor(operand)?, *axis),
            ExprKind::MatMul(a, b) => {
                reduce::matmul((&self.tensor(a)?, sizes(a)), (&self.tensor(b)?, sizes(b)))
            }
            ExprKind::Generate { indices, sizes: given, body } => {
                let shape = arrays::checked_shape(sizes(expr), &self.integers(given)?)
                    .map_err(|fault| fault.at(expr.span))?;
                let mut element_at = |position: &[usize]| {
                    self.poll()?;
                    for (&index, &value) in indices.iter().zip(position) {
                        *self.variable(index) = Datum::Number(Number::Int(value as i64));
                    }
                    self.scalar(body)
                };
                Ok(arrays::generate(element, &shape, |fault| fault.at(expr.span), &mut element_at)?)
            }
            _ => unreachable!("not an operation on arrays"),
        };
        result.map(Datum::from).map_err(|fault| fault.at(expr.span))
    }

    /// Evaluates and checks the subscript that `expr` applies to an operand of shape `shape`.
    pub(super) fn subscript(&mut self, expr: &Expr, shape: &[usize]) -> Outcome<Subscript> {
        let located = |fault: Fault| fault.at(expr.span);
        match expr.kind {
            ExprKind::NewAxis { axis, .. } => Ok(Subscript::NewAxis { axis }),
            ExprKind::Take { axis, ref index, .. } => {
                let check =
                    |offset| subscript::check_index(offset, index.from_end, shape[axis]).map_err(located);
                if sizes(&index.offset).is_empty() {
                    return Ok(Subscript::Index { axis, index: check(self.integer(&index.offset)?)? });
                }
                let mut indices = arrays::typed::<i64>(&self.tensor(&index.offset)?).clone();
                for offset in &mut indices {
                    *offset = check(*offset)? as i64;
                }
                Ok(Subscript::Gather { axis, indices })
            }
            ExprKind::Slice { axis, ref start, ref stop, step, .. } => {
                let (start, stop) = (self.bound(start)?, self.bound(stop)?);
                let check =
                    |(bound, from_end)| subscript::check_bound(bound, from_end, shape[axis]).map_err(located);
                let (start, stop) = (start.map(check).transpose()?, stop.map(check).transpose()?);
                let slice = Subscript::slice(axis, shape[axis], start, stop, step);
                if let (Subscript::Slice { length, .. }, Size::Known(expected)) = (&slice, sizes(expr)[axis])
                {
                    arrays::same_length(*length, expected).map_err(located)?;
                }
                Ok(slice)
            }
            ExprKind::Mask { axis, ref mask, .. } => {
                let mask = self.tensor(mask)?;
                shape[axis..]
                    .iter()
                    .zip(mask.shape())
                    .try_for_each(|(&a, &b)| arrays::same_length(a, b))
                    .map_err(located)?;
                let chosen = arrays::typed::<bool>(&mask).indexed_iter().filter(|(_, is_set)| **is_set);
                Ok(Subscript::Mask {
                    axes: axis..axis + mask.shape().len(),
                    positions: chosen.map(|(at, _)| at).collect(),
                })
            }
            _ => unreachable!("not a subscript"),
        }
    }

    fn bound(&mut self, bound: &Option<Position>) -> Outcome<Option<(i64, bool)>> {
        bound.as_ref().map(|bound| Ok((self.integer(&bound.offset)?, bound.from_end))).transpose()
    }
}

/// The static shape of what sema has established to be a tensor.
#[inline]
pub fn sizes(expr: &Expr) -> &[Size] {
    &expr.ty.as_tensor().expect("sema lets only tensors here").shape
}

/// The parts of `operand[index]`, where the index is a scalar and the axis the first.
#[inline]
pub fn leading_index(expr: &Expr) -> Option<(&Expr, &Position)> {
    match &expr.kind {
        ExprKind::Take { operand, axis: 0, index } if sizes(&index.offset).is_empty() => {
            Some((operand, index))
        }
        _ => None,
    }
}

/// What is left of `expr` without its run of leading indices.
#[inline]
pub fn indexed_tensor(mut expr: &Expr) -> &Expr {
    while let Some((operand, ..)) = leading_index(expr) {
        expr = operand;
    }
    expr
}
