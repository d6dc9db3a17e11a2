//! Subscripts whose operands have been evaluated and checked: reading and storing through them.

use std::ops::Range;

use super::arrays::{self, typed};
use crate::model::number::{Number, Numeric, binary};
use crate::model::tensor::{Scalar, with_array};
use crate::model::{Elementwise, Fault, Tensor};
use ndarray::{ArrayBase, Axis, Dimension, IxDyn, RawData, Slice};

pub enum Subscript {
    Index { axis: usize, index: usize },
    Slice { axis: usize, first: usize, length: usize, step: isize },
    NewAxis { axis: usize },
    Gather { axis: usize, indices: arrays::Shared<i64> },
    Mask { axes: Range<usize>, positions: Vec<IxDyn> },
}

/// Checks an index, to which the size is added first if it counts from the end.
#[inline]
pub fn check_index(index: i64, from_end: bool, size: usize) -> Result<usize, Fault> {
    resolve(index, from_end, size).filter(|&index| index < size).ok_or(Fault::Index { index, size })
}

pub fn check_bound(bound: i64, from_end: bool, size: usize) -> Result<usize, Fault> {
    resolve(bound, from_end, size).filter(|&bound| bound <= size).ok_or(Fault::SliceBound { bound, size })
}

#[inline]
fn resolve(offset: i64, from_end: bool, size: usize) -> Option<usize> {
    let origin = if from_end { size } else { 0 };
    origin.checked_add_signed(offset as isize)
}

impl Subscript {
    /// The bounds lie in `0..=size`.
    pub fn slice(axis: usize, size: usize, start: Option<usize>, stop: Option<usize>, step: i64) -> Self {
        let (first, distance) = if step > 0 {
            let first = start.unwrap_or(0);
            (first, stop.unwrap_or(size).saturating_sub(first))
        } else {
            let above = start.map_or(size, |start| size.min(start + 1));
            (above.saturating_sub(1), above.saturating_sub(stop.map_or(0, |stop| stop + 1)))
        };
        let length = distance.div_ceil(step.unsigned_abs() as usize);
        // A step that is never taken may be too large to multiply by a stride.
        let step = if length > 1 { step as isize } else { 1 };
        Self::Slice { axis, first, length, step }
    }

    /// Turns the operand's shape into the result's.
    pub fn reshape(&self, shape: &mut Vec<usize>) {
        match *self {
            Self::Index { axis, .. } => drop(shape.remove(axis)),
            Self::Slice { axis, length, .. } => shape[axis] = length,
            Self::NewAxis { axis } => shape.insert(axis, 1),
            Self::Gather { axis, ref indices } => {
                shape.splice(axis..=axis, indices.shape().iter().copied());
            }
            Self::Mask { ref axes, ref positions } => drop(shape.splice(axes.clone(), [positions.len()])),
        }
    }

    /// Turns a position in the result into the position in the operand that it shows.
    fn trace_back(&self, position: &mut Vec<usize>) {
        match *self {
            Self::Index { axis, index } => position.insert(axis, index),
            Self::Slice { axis, first, step, .. } => {
                position[axis] = first.wrapping_add_signed(position[axis] as isize * step);
            }
            Self::NewAxis { axis } => drop(position.remove(axis)),
            Self::Gather { axis, ref indices } => {
                let axes = axis..axis + indices.ndim();
                let index = indices[&position[axes.clone()]] as usize;
                position.splice(axes, [index]);
            }
            Self::Mask { ref axes, ref positions } => {
                let chosen = positions[position[axes.start]].slice();
                position.splice(axes.start..=axes.start, chosen.iter().copied());
            }
        }
    }

    fn is_view(&self) -> bool {
        !matches!(self, Self::Gather { .. } | Self::Mask { .. })
    }

    /// Applies a subscript that [`Self::is_view`], without copying.
    fn view<S: RawData>(&self, array: ArrayBase<S, IxDyn>) -> ArrayBase<S, IxDyn> {
        match *self {
            Self::Index { axis, index } => array.index_axis_move(Axis(axis), index),
            Self::Slice { axis, length: 0, .. } => array.slice_axis_move(Axis(axis), Slice::from(0..0)),
            Self::Slice { axis, first, length, step } => {
                let last = first.wrapping_add_signed((length - 1) as isize * step);
                array
                    .slice_axis_move(Axis(axis), Slice::from(first.min(last)..=first.max(last)).step_by(step))
            }
            Self::NewAxis { axis } => array.insert_axis(Axis(axis)),
            Self::Gather { .. } | Self::Mask { .. } => unreachable!("it is not a view"),
        }
    }

    pub fn read(&self, tensor: &Tensor) -> Result<Tensor, Fault> {
        if self.is_view() {
            return Ok(with_array!(tensor, array => Scalar::wrap(self.view(array.clone()))));
        }
        let mut shape = tensor.shape().to_vec();
        self.reshape(&mut shape);
        let mut source = Vec::new();
        arrays::generate(tensor.kind(), &shape, |fault| fault, &mut |position| {
            position.clone_into(&mut source);
            self.trace_back(&mut source);
            Ok(element(tensor, &source))
        })
    }
}

#[inline]
pub fn element(tensor: &Tensor, position: &[usize]) -> Number {
    with_array!(tensor, array => array[position].widen())
}

#[inline]
pub fn set_element(tensor: &mut Tensor, position: &[usize], number: Number) {
    with_array!(tensor, array => array[position] = Numeric::narrow(number));
}

/// Stores `value` in the part of `target` that `subscripts` select, which has shape `shape`.
pub fn store(
    target: &mut Tensor,
    subscripts: &[Subscript],
    shape: &[usize],
    value: &Tensor,
    combine: Option<Elementwise>,
) -> Result<(), Fault> {
    if combine.is_none() && subscripts.iter().all(Subscript::is_view) {
        with_array!(target, array => {
            let mut part = subscripts.iter().fold(array.view_mut(), |part, subscript| subscript.view(part));
            part.assign(typed(value));
        });
        return Ok(());
    }
    let working_type = value.kind();
    let value = arrays::broadcast(value, shape)?;
    let mut destination = Vec::new();
    for position in ndarray::indices(shape) {
        position.slice().clone_into(&mut destination);
        subscripts.iter().rev().for_each(|subscript| subscript.trace_back(&mut destination));
        let mut number = element(&value, position.slice());
        if let Some(op) = combine {
            number = binary(op, working_type, element(target, &destination).cast(working_type), number)?;
        }
        set_element(target, &destination, number);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::array;

    #[test]
    fn backward_slices_follow_numpy() {
        let digits = array![0, 1, 2, 3, 4].into();
        let slice = |start, stop, step| Subscript::slice(0, 5, start, stop, step).read(&digits).unwrap();
        assert_eq!(slice(Some(5), None, -2), array![4, 2, 0].into());
        assert_eq!(slice(Some(3), Some(0), -1), array![3, 2, 1].into());
        assert_eq!(slice(None, None, i64::MIN), array![4].into());
        assert_eq!(slice(Some(1), Some(3), -1).shape(), [0]);
    }

    #[test]
    fn duplicates_of_a_gather_overwrite_or_combine() {
        let indices = array![1i64, 1, 0].into_dyn().into_shared();
        let subscripts = [Subscript::Gather { axis: 0, indices }, Subscript::Index { axis: 1, index: 1 }];
        let mut table = array![[0, 0], [0, 0]].into();
        store(&mut table, &subscripts, &[3], &array![1, 2, 3].into(), None).unwrap();
        assert_eq!(table, array![[0, 3], [0, 2]].into());
        store(&mut table, &subscripts, &[3], &Tensor::scalar(10i64), Some(Elementwise::Add)).unwrap();
        assert_eq!(table, array![[0, 13], [0, 22]].into());
    }
}
