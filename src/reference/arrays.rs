//! Operations that build a whole new tensor. Each allocation can fail without ending the process.

use crate::limits;
use crate::model::number::{self, Number, Numeric};
use crate::model::tensor::{Scalar, with_array, with_element};
use crate::model::{Element, Elementwise, Fault, Size, Tensor};
use ndarray::{ArcArray, ArrayD, ArrayViewD, Axis, IxDyn, Slice, Zip};

pub type Shared<T> = ArcArray<T, IxDyn>;

pub fn filled<T: Scalar>(shape: &[usize], value: T) -> Result<ArrayD<T>, Fault> {
    let count = shape.iter().fold(1usize, |count, &size| count.saturating_mul(size));
    let out_of_memory = Fault::OutOfMemory(count.saturating_mul(size_of::<T>()));
    let mut elements = Vec::new();
    elements.try_reserve_exact(count).map_err(|_| out_of_memory)?;
    elements.resize(count, value);
    ArrayD::from_shape_vec(shape, elements).map_err(|_| out_of_memory)
}

pub fn allocate<T: Scalar>(shape: &[usize]) -> Result<ArrayD<T>, Fault> {
    filled(shape, T::default())
}

/// The array of a tensor whose element type sema has established.
pub fn typed<T: Scalar>(tensor: &Tensor) -> &Shared<T> {
    tensor.as_array().expect("operands have one element type")
}

/// The shape that operands broadcast to, each given by its static and its actual shape.
pub fn common_shape<'a>(
    operands: impl IntoIterator<Item = (&'a [Size], &'a [usize])>,
) -> Result<Vec<usize>, Fault> {
    // Innermost axis first; `None` while only static ones, which stretch, have been seen.
    let mut sizes: Vec<Option<usize>> = Vec::new();
    for (declared, actual) in operands {
        sizes.resize(sizes.len().max(actual.len()), None);
        for (common, (&declared, &actual)) in sizes.iter_mut().zip(declared.iter().zip(actual).rev()) {
            if declared != Size::Known(1) {
                same_length(*common.get_or_insert(actual), actual)?;
            }
        }
    }
    Ok(sizes.into_iter().rev().map(|size| size.unwrap_or(1)).collect())
}

/// Checks the lengths that were not known at compile time, of a value that is to fill a target.
pub fn check_fit(target: (&[Size], &[usize]), value: (&[Size], &[usize])) -> Result<(), Fault> {
    let common = common_shape([target, value])?;
    target.1.iter().zip(common).try_for_each(|(&size, common)| same_length(size, common))
}

fn checked_size(length: i64) -> Result<usize, Fault> {
    let size = usize::try_from(length).map_err(|_| Fault::NegativeSize(length))?;
    if size > limits::RUN_TIME_SIZE { Err(Fault::HugeSize(length)) } else { Ok(size) }
}

/// A shape with these lengths for its dynamic axes.
pub fn checked_shape(stated: &[Size], lengths: &[i64]) -> Result<Vec<usize>, Fault> {
    let mut lengths = lengths.iter();
    let mut next = || checked_size(*lengths.next().expect("each dynamic axis has a length"));
    let shape: Vec<_> =
        stated.iter().map(|size| size.known().map_or_else(&mut next, Ok)).collect::<Result<_, _>>()?;
    if limits::has_too_many_elements(shape.iter().copied()) { Err(Fault::HugeShape) } else { Ok(shape) }
}

pub fn same_length(a: usize, b: usize) -> Result<(), Fault> {
    if a == b { Ok(()) } else { Err(Fault::LengthsDiffer(a as i64, b as i64)) }
}

/// A row-major copy that shares nothing, stretched to `shape`.
pub fn broadcast(tensor: &Tensor, shape: &[usize]) -> Result<Tensor, Fault> {
    with_array!(tensor, array => Ok(map(array.view(), shape, |element| element)?.into()))
}

pub fn copy(tensor: &Tensor) -> Result<Tensor, Fault> {
    broadcast(tensor, tensor.shape())
}

fn map<T: Scalar, U: Scalar>(
    array: ArrayViewD<T>,
    shape: &[usize],
    convert: impl Fn(T) -> U,
) -> Result<ArrayD<U>, Fault> {
    let mut result = allocate(shape)?;
    result.zip_mut_with(&array, |result, &element| *result = convert(element));
    Ok(result)
}

pub fn cast(tensor: &Tensor, element: Element) -> Result<Tensor, Fault> {
    with_array!(tensor, array => with_element!(element, U => {
        Ok(map(array.view(), array.shape(), |element| U::narrow(element.widen()))?.into())
    }))
}

/// An `open` axis has the size 1 in `shape`, and takes what is left.
pub fn reshape(tensor: &Tensor, mut shape: Vec<usize>, open: Option<usize>) -> Result<Tensor, Fault> {
    if tensor.shape().is_empty() {
        return broadcast(tensor, &shape);
    }
    let [count, stated] = [tensor.shape(), &shape].map(|sizes| sizes.iter().product::<usize>());
    match open {
        Some(_) if stated == 0 || count % stated != 0 => return Err(Fault::ReshapeInParts(count, stated)),
        Some(axis) => shape[axis] = checked_size((count / stated) as i64)?,
        None if count != stated => return Err(Fault::Reshape(count, stated)),
        None => {}
    }
    let is_row_major = with_array!(tensor, array => array.is_standard_layout());
    let row_major = if is_row_major { tensor.clone() } else { copy(tensor)? };
    with_array!(row_major, array => {
        Ok(Scalar::wrap(array.into_shape_with_order(shape).expect("as many elements in both shapes")))
    })
}

pub fn transpose(tensor: Tensor, axes: &[usize]) -> Tensor {
    with_array!(tensor, array => Scalar::wrap(array.permuted_axes(axes)))
}

/// `stated` is what the result's type says of the joined axis.
pub fn concat(parts: &[Tensor], axis: usize, stated: Size) -> Result<Tensor, Fault> {
    let mut shape = parts[0].shape().to_vec();
    for part in parts {
        (0..shape.len())
            .filter(|&other| other != axis)
            .try_for_each(|other| same_length(shape[other], part.shape()[other]))?;
    }
    let total = parts.iter().map(|part| part.shape()[axis] as i64).sum();
    shape[axis] = stated.known().map_or_else(|| checked_size(total), Ok)?;
    with_element!(parts[0].kind(), T => {
        let mut result = allocate::<T>(&shape)?; let mut start = 0;
        for part in parts {
            let stop = start + part.shape()[axis];
            result.slice_axis_mut(Axis(axis), Slice::from(start..stop)).assign(typed::<T>(part));
            start = stop;
        }
        Ok(result.into())
    })
}

/// The operands broadcast to `shape`, and the result's elements are of type `result`.
pub fn elementwise(
    op: Elementwise,
    operands: &[Tensor],
    result: Element,
    shape: &[usize],
) -> Result<Tensor, Fault> {
    let last = operands.last().expect("an operation has operands");
    with_element!(last.kind(), T => match operands {
        [condition, a, b] => select::<T>(typed(condition), typed(a), typed(b), shape),
        _ if result == Element::Bool => arithmetic::<T, bool>(op, operands, shape),
        _ if op.reinterprets() => with_element!(result, U => reinterpreted::<T, U>(op, typed(last))),
        _ => arithmetic::<T, T>(op, operands, shape),
    })
}

fn reinterpreted<T: Numeric, U: Numeric>(op: Elementwise, operand: &Shared<T>) -> Result<Tensor, Fault> {
    Ok(map(operand.view(), operand.shape(), |x| U::narrow(number::unary(op, T::ELEMENT.row(), x.widen())))?
        .into())
}

fn arithmetic<T: Numeric, U: Numeric>(
    op: Elementwise,
    operands: &[Tensor],
    shape: &[usize],
) -> Result<Tensor, Fault> {
    let first = typed::<T>(&operands[0]);
    let Some(second) = operands.get(1) else {
        let apply = |x: T| U::narrow(number::unary(op, T::ELEMENT.row(), x.widen()));
        return Ok(map(first.view(), shape, apply)?.into());
    };
    let mut result = allocate::<U>(shape)?;
    let mut outcome = Ok(());
    Zip::from(&mut result).and_broadcast(first).and_broadcast(typed::<T>(second)).for_each(|result, a, b| {
        match number::binary(op, T::ELEMENT.row(), a.widen(), b.widen()) {
            Ok(number) => *result = U::narrow(number),
            Err(fault) => outcome = Err(fault),
        }
    });
    outcome.map(|()| result.into())
}

fn select<T: Scalar>(
    condition: &Shared<bool>,
    a: &Shared<T>,
    b: &Shared<T>,
    shape: &[usize],
) -> Result<Tensor, Fault> {
    let mut result = allocate(shape)?;
    Zip::from(&mut result)
        .and_broadcast(condition)
        .and_broadcast(a)
        .and_broadcast(b)
        .for_each(|result, &condition, &a, &b| *result = if condition { a } else { b });
    Ok(result.into())
}

/// A tensor of the numbers that `element_at` gives for each position, asked in row-major order.
pub fn generate<E>(
    element: Element,
    shape: &[usize],
    fail: impl FnOnce(Fault) -> E,
    element_at: &mut dyn FnMut(&[usize]) -> Result<Number, E>,
) -> Result<Tensor, E> {
    with_element!(element, T => {
        let mut result = allocate::<T>(shape).map_err(fail)?;
        let mut position = vec![0; shape.len()];
        for slot in &mut result {
            *slot = T::narrow(element_at(&position)?);
            advance(&mut position, shape);
        }
        Ok(result.into())
    })
}

/// Moves to the next position in row-major order.
fn advance(position: &mut [usize], shape: &[usize]) {
    for (index, &size) in position.iter_mut().zip(shape).rev() {
        *index += 1;
        if *index < size {
            return;
        }
        *index = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dynamic_length_of_one_does_not_stretch() {
        let row: (&[Size], &[usize]) = (&[Size::Known(3)], &[3]);
        assert_eq!(common_shape([(&[Size::Dynamic, Size::Known(1)][..], &[2, 1][..]), row]), Ok(vec![2, 3]));
        assert_eq!(common_shape([(&[Size::Dynamic][..], &[1][..]), row]), Err(Fault::LengthsDiffer(1, 3)));
    }

    #[test]
    fn a_failed_allocation_is_a_fault() {
        assert_eq!(allocate::<f64>(&[1 << 24, 1 << 24]), Err(Fault::OutOfMemory(1 << 51)));
    }

    #[test]
    fn reshaping_a_transpose_follows_its_logical_order() {
        let transposed = transpose(ndarray::array![[1, 2, 3], [4, 5, 6]].into(), &[1, 0]);
        assert_eq!(reshape(&transposed, vec![6], None), Ok(ndarray::array![1, 4, 2, 5, 3, 6].into()));
    }
}
