//! Reductions, running sums and matrix products.

use super::arrays::{self, Shared, allocate, same_length, typed};
use crate::model::number::{Number, Numeric, binary};
use crate::model::tensor::{with_array, with_element};
use crate::model::{Element, Elementwise, Fault, Reduction, Size, Tensor};
use ndarray::linalg::general_mat_mul;
use ndarray::{ArrayView2, ArrayViewD, ArrayViewMut2, Axis, Dimension, Zip};

/// How many terms of a float sum are added in a row before the total joins the pairwise tree.
const RUN_LENGTH: u64 = 8;

/// Reduces numbers of one element type as they arrive.
pub struct Accumulator {
    op: Reduction,
    element: Element,
    count: u64,
    value: Number,
    /// Where `value` was found, for `argmax` and `argmin`.
    position: u64,
    /// The totals of finished subtrees of a float sum, largest first.
    subtotals: Vec<Number>,
}

impl Accumulator {
    pub fn new(op: Reduction, element: Element) -> Self {
        let starts_at_one = matches!(op, Reduction::Prod | Reduction::All);
        let value = starts_at_one.widen().cast(element);
        Self { op, element, count: 0, value, position: 0, subtotals: Vec::new() }
    }

    #[inline]
    fn apply(&self, op: Elementwise, a: Number, b: Number) -> Number {
        binary(op, self.element, a, b).expect("no reduction divides integers")
    }

    #[inline]
    pub fn push(&mut self, number: Number) {
        use Reduction::*;
        match self.op {
            Max | Min | ArgMax | ArgMin if self.count == 0 => self.value = number,
            Sum | Mean => self.add(number),
            Prod => self.value = self.apply(Elementwise::Mul, self.value, number),
            Max | Any => self.value = self.apply(Elementwise::Maximum, self.value, number),
            Min | All => self.value = self.apply(Elementwise::Minimum, self.value, number),
            ArgMax | ArgMin => {
                let is_better = if self.op == ArgMax { number > self.value } else { number < self.value };
                if is_better || (number.is_nan() && !self.value.is_nan()) {
                    (self.value, self.position) = (number, self.count);
                }
            }
        }
        self.count += 1;
    }

    /// Subtotals merge as the digits of a binary counter carry, which makes the sum pairwise.
    #[inline]
    fn add(&mut self, number: Number) {
        if self.element.is_float() && self.count > 0 && self.count.is_multiple_of(RUN_LENGTH) {
            let mut subtotal = std::mem::replace(&mut self.value, Number::Float(0.0));
            for _ in 0..(self.count / RUN_LENGTH).trailing_zeros() {
                let earlier = self.subtotals.pop().expect("each carry has a subtotal");
                subtotal = self.apply(Elementwise::Add, earlier, subtotal);
            }
            self.subtotals.push(subtotal);
        }
        self.value = self.apply(Elementwise::Add, self.value, number);
    }

    pub fn finish(self) -> Result<Number, Fault> {
        if self.count == 0 && self.op.needs_elements() {
            return Err(Fault::NoElements(self.op));
        }
        let add = |total, &subtotal| self.apply(Elementwise::Add, subtotal, total);
        let value = self.subtotals.iter().rev().fold(self.value, add);
        Ok(match self.op {
            Reduction::Mean => self.apply(Elementwise::Div, value, Number::Float(self.count as f64)),
            Reduction::ArgMax | Reduction::ArgMin => Number::Int(self.position as i64),
            _ => value,
        })
    }
}

pub fn reduce(op: Reduction, tensor: &Tensor, axes: &[usize]) -> Result<Tensor, Fault> {
    if op.needs_elements() && axes.iter().any(|&axis| tensor.shape()[axis] == 0) {
        return Err(Fault::NoElements(op));
    }
    let kept: Vec<usize> = (0..tensor.shape().len()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<usize> = kept.iter().map(|&axis| tensor.shape()[axis]).collect();
    let kept_first = arrays::transpose(tensor.clone(), &[&kept, axes].concat());
    arrays::generate(op.result(tensor.kind()), &shape, |fault| fault, &mut |position| {
        let mut accumulator = Accumulator::new(op, tensor.kind());
        with_array!(&kept_first, array => {
            leading(array.view(), position).iter().for_each(|element| accumulator.push(element.widen()));
        });
        accumulator.finish()
    })
}

/// The part of an array at `position` along its first axes.
fn leading<'a, T>(array: ArrayViewD<'a, T>, position: &[usize]) -> ArrayViewD<'a, T> {
    position.iter().fold(array, |array, &index| array.index_axis_move(Axis(0), index))
}

pub fn cumsum(tensor: &Tensor, axis: usize) -> Result<Tensor, Fault> {
    let mut result = arrays::copy(tensor)?;
    with_array!(&mut result, array => array.accumulate_axis_inplace(Axis(axis), |earlier, sum| {
        let total = binary(Elementwise::Add, tensor.kind(), earlier.widen(), sum.widen());
        *sum = Numeric::narrow(total.expect("addition cannot fail"));
    }));
    Ok(result)
}

/// Each operand comes with its static shape, which says what may broadcast.
pub fn matmul(a: (&Tensor, &[Size]), b: (&Tensor, &[Size])) -> Result<Tensor, Fault> {
    let batch = arrays::common_shape([a, b].map(|(tensor, declared)| {
        let rank = declared.len().saturating_sub(2);
        (&declared[..rank], &tensor.shape()[..rank])
    }))?;
    let (a, b) = (a.0, b.0);
    let is_matrix = |tensor: &Tensor| tensor.shape().len() > 1;
    match a.kind() {
        Element::F32 if is_matrix(a) && is_matrix(b) => {
            batched::<f32>(typed(a), typed(b), &batch, |a, b, mut c| {
                general_mat_mul(1.0, &a, &b, 0.0, &mut c)
            })
        }
        Element::F64 if is_matrix(a) && is_matrix(b) => {
            batched::<f64>(typed(a), typed(b), &batch, |a, b, mut c| {
                general_mat_mul(1.0, &a, &b, 0.0, &mut c)
            })
        }
        element => with_element!(element, T => batched::<T>(typed(a), typed(b), &batch, dot_products)),
    }
}

fn batched<T: Numeric>(
    a: &Shared<T>,
    b: &Shared<T>,
    batch: &[usize],
    multiply: fn(ArrayView2<T>, ArrayView2<T>, ArrayViewMut2<T>),
) -> Result<Tensor, Fault> {
    let (&inner, rows) = a.shape()[a.ndim().saturating_sub(2)..].split_last().expect("no scalar operand");
    let (&other, columns) = b.shape()[b.ndim().saturating_sub(2)..].split_first().expect("no scalar operand");
    same_length(inner, other)?;
    let mut result = allocate::<T>(&[batch, rows, columns].concat())?;
    if !result.is_empty() {
        let (rows, columns): (usize, usize) = (rows.iter().product(), columns.iter().product());
        let b = if b.ndim() == 1 { b.view().insert_axis(Axis(1)) } else { b.view() };
        let a = a.broadcast([batch, &[rows, inner]].concat()).expect("the batch is common");
        let b = b.broadcast([batch, &[inner, columns]].concat()).expect("the batch is common");
        let products = result.as_slice_mut().expect("a new array is contiguous").chunks_mut(rows * columns);
        for (position, product) in ndarray::indices(batch).into_iter().zip(products) {
            let [a, b] = [a.view(), b.view()]
                .map(|operand| leading(operand, position.slice()).into_dimensionality().expect("a matrix"));
            multiply(a, b, ArrayViewMut2::from_shape((rows, columns), product).expect("a whole matrix"));
        }
    }
    Ok(result.into())
}

/// Serves bools too: narrowing turns a sum of them into "or".
fn dot_products<T: Numeric>(a: ArrayView2<T>, b: ArrayView2<T>, mut product: ArrayViewMut2<T>) {
    for ((row, column), slot) in product.indexed_iter_mut() {
        let mut sum = Accumulator::new(Reduction::Sum, T::ELEMENT.row());
        Zip::from(a.row(row)).and(b.column(column)).for_each(|a, b| {
            sum.push(sum.apply(Elementwise::Mul, a.widen(), b.widen()));
        });
        *slot = T::narrow(sum.finish().expect("a sum always has a value"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::shape;
    use ndarray::{Array1, array};

    #[test]
    fn a_long_f32_sum_stays_accurate() {
        let tenths = Array1::from_elem(1_000_003, 0.1f32).into();
        let sum = f64::narrow(Number::of(&reduce(Reduction::Sum, &tenths, &[0]).unwrap()));
        approx::assert_relative_eq!(sum, 100_000.3, max_relative = 1e-6);
    }

    #[test]
    fn argmax_gives_the_first_maximum_or_nan() {
        let rows = array![[1.0, 5.0, 5.0], [9.0, f64::NAN, f64::NAN]].into();
        assert_eq!(reduce(Reduction::ArgMax, &rows, &[1]), Ok(array![1i64, 1].into()));
        assert_eq!(reduce(Reduction::ArgMin, &rows, &[0, 1]), Ok(Tensor::scalar(4i64)));
    }

    #[test]
    fn products_broadcast_batches_and_drop_vector_axes() {
        let batch = array![[[1u8, 2], [3, 4]], [[100, 100], [0, 1]]].into();
        let vector = array![1u8, 2].into();
        let (batch, vector) = ((&batch, &shape::of(&[2, 2, 2])[..]), (&vector, &shape::of(&[2])[..]));
        assert_eq!(matmul(batch, vector), Ok(array![[5u8, 11], [44, 2]].into()));
        assert_eq!(matmul(vector, batch), Ok(array![[7u8, 10], [100, 102]].into()));
    }
}
