//! What callers pass to Toy functions.

use crate::model::tensor::{Scalar, with_array};
use crate::model::{Element, ExtendedTensor, Tensor, Value, extended, plain};
use crate::runtime::{Leaf, Place};
use ndarray::{Array, ArrayBase, ArrayView, Data, Dimension};
use std::borrow::Cow;

/// An argument of a Toy function. Most are made with `.into()`.
///
/// | from | Toy sees |
/// |---|---|
/// | an ndarray view, reference or array | a tensor, which is copied only if it is not contiguous and row-major |
/// | a Rust number or `bool` | a scalar of that type |
/// | `&str`, `String` | a string |
/// | a [`Value`], a [`Tensor`] or a reference to one, or an [`ExtendedTensor`] | that value |
///
/// A `const` parameter is given like any other, and the function is specialised for its value.
pub struct Argument<'a>(pub(crate) Kind<'a>);

pub(crate) enum Kind<'a> {
    Tensor(Box<dyn Elements + 'a>),
    /// Numbers with no type of their own: `i64` if they are whole, else `f64`.
    Weak(Tensor),
    String(Cow<'a, str>),
    Struct(Vec<(Cow<'a, str>, Argument<'a>)>),
    /// Enough to compile, but not to run.
    Type(Element, Vec<usize>),
    /// The contents of the [`Out`](super::Out) for this part of the results.
    Out(Element, Vec<usize>, Place),
    /// A tensor, and the axes along which it is compiled for every length.
    RunTime(Box<Argument<'a>>, Vec<usize>),
}

impl<'a> Argument<'a> {
    /// A whole number that takes the type its parameter states, as a literal in Toy does.
    ///
    /// A call refuses to make a float of one that `f64` cannot hold exactly.
    pub fn integer(value: i64) -> Self {
        Self(Kind::Weak(Tensor::scalar(value)))
    }

    /// A number that takes the float type its parameter states, as a literal in Toy does.
    pub fn float(value: f64) -> Self {
        Self(Kind::Weak(Tensor::scalar(value)))
    }

    /// Whole numbers that take the type their parameter states, as a tensor literal in Toy does.
    pub fn integers<D: Dimension>(values: Array<i64, D>) -> Self {
        Self(Kind::Weak(values.into()))
    }

    /// Numbers that take the float type their parameter states, as a tensor literal in Toy does.
    pub fn floats<D: Dimension>(values: Array<f64, D>) -> Self {
        Self(Kind::Weak(values.into()))
    }

    /// A tensor of bools that another language has stored as bytes. Any byte but 0 is true.
    pub fn bools<D: Dimension + 'a>(bytes: ArrayView<'a, u8, D>) -> Self {
        Self::tensor(BoolBytes(bytes))
    }

    /// A struct, from its fields in any order.
    pub fn fields<N: Into<Cow<'a, str>>>(fields: impl IntoIterator<Item = (N, Argument<'a>)>) -> Self {
        Self(Kind::Struct(fields.into_iter().map(|(name, value)| (name.into(), value)).collect()))
    }

    /// A tensor's type without its data, for code that is compiled but not called.
    pub fn of_type(element: plain::Element, shape: &[usize]) -> Self {
        Self(Kind::Type(element.row(), shape.to_vec()))
    }

    /// The same tensor, for code that serves every length of these axes, as if its parameter had a `?` for each.
    ///
    /// ```
    /// use toyc::{Argument, Element, Program};
    ///
    /// let total = Program::compile("def total(x) { return sum(x); }")?.function("total")?;
    /// let any_length = total.specialize(&[Argument::of_type(Element::F64, &[0]).with_run_time_axes(&[0])])?;
    /// let found = any_length.call(&[toyc::ndarray::array![1.0, 2.0].into()])?.remove(0);
    /// assert_eq!(found.into_array::<f64>(), Some(toyc::ndarray::arr0(3.0).into_dyn()));
    /// # Ok::<(), toyc::Error>(())
    /// ```
    #[must_use]
    pub fn with_run_time_axes(self, axes: &[usize]) -> Self {
        if axes.is_empty() { self } else { Self(Kind::RunTime(Box::new(self), axes.to_vec())) }
    }

    /// `None` unless it is a tensor.
    pub(super) fn rank(&self) -> Option<usize> {
        match &self.0 {
            Kind::Tensor(elements) => Some(elements.shape().len()),
            Kind::Weak(numbers) => Some(numbers.shape().len()),
            Kind::Type(_, shape) | Kind::Out(_, shape, _) => Some(shape.len()),
            Kind::RunTime(tensor, _) => tensor.rank(),
            Kind::String(_) | Kind::Struct(_) => {
                let (element, stored) = self.as_extended()?;
                stored.rank()?.checked_sub(usize::from(element.is_complex()))
            }
        }
    }

    /// Its element type and the plain tensor that stores it, if it is an extended one.
    pub(super) fn as_extended(&self) -> Option<(Element, &Self)> {
        let Kind::Struct(fields) = &self.0 else { return None };
        let [(name, stored)] = &fields[..] else { return None };
        Some((extended::named_element(name)?, stored))
    }

    fn tensor(elements: impl Elements + 'a) -> Self {
        Self(Kind::Tensor(Box::new(elements)))
    }
}

/// A tensor of any element type, rank, layout and owner.
pub(crate) trait Elements: Send + Sync {
    fn element(&self) -> Element;
    fn shape(&self) -> &[usize];
    /// The elements where they lie, if they are contiguous and row-major.
    fn leaf(&self) -> Option<Leaf<'_>>;
    /// A tensor of which [`Self::leaf`] is never `None`.
    fn to_tensor(&self) -> Tensor;
}

impl<T: Scalar, S: Data<Elem = T> + Send + Sync, D: Dimension> Elements for ArrayBase<S, D> {
    fn element(&self) -> Element {
        T::ELEMENT.row()
    }

    fn shape(&self) -> &[usize] {
        ArrayBase::shape(self)
    }

    fn leaf(&self) -> Option<Leaf<'_>> {
        Some(Leaf::of(self.as_slice()?, ArrayBase::shape(self)))
    }

    fn to_tensor(&self) -> Tensor {
        self.as_standard_layout().into_owned().into()
    }
}

impl Elements for Tensor {
    fn element(&self) -> Element {
        self.kind()
    }

    fn shape(&self) -> &[usize] {
        Tensor::shape(self)
    }

    fn leaf(&self) -> Option<Leaf<'_>> {
        with_array!(self, array => array.leaf())
    }

    fn to_tensor(&self) -> Tensor {
        if self.leaf().is_some() { self.clone() } else { with_array!(self, array => array.to_tensor()) }
    }
}

/// Compiled code reads any byte but 0 as true, but a Rust `bool` must be 0 or 1.
struct BoolBytes<'a, D>(ArrayView<'a, u8, D>);

impl<D: Dimension> Elements for BoolBytes<'_, D> {
    fn element(&self) -> Element {
        Element::Bool
    }

    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    fn leaf(&self) -> Option<Leaf<'_>> {
        Some(Leaf::bools(self.0.as_slice()?, self.0.shape()))
    }

    fn to_tensor(&self) -> Tensor {
        self.0.as_standard_layout().mapv(|byte| byte != 0).into()
    }
}

impl<T: Scalar> From<T> for Argument<'_> {
    fn from(scalar: T) -> Self {
        Self::tensor(ndarray::arr0(scalar))
    }
}

impl<'a, T: Scalar, D: Dimension + 'a> From<ArrayView<'a, T, D>> for Argument<'a> {
    fn from(view: ArrayView<'a, T, D>) -> Self {
        Self::tensor(view)
    }
}

impl<'a, T: Scalar, S: Data<Elem = T>, D: Dimension> From<&'a ArrayBase<S, D>> for Argument<'a> {
    fn from(array: &'a ArrayBase<S, D>) -> Self {
        Self::tensor(array.view())
    }
}

impl<T: Scalar, D: Dimension> From<Array<T, D>> for Argument<'_> {
    fn from(array: Array<T, D>) -> Self {
        Tensor::from(array).into()
    }
}

impl From<Tensor> for Argument<'_> {
    fn from(tensor: Tensor) -> Self {
        Self::tensor(tensor)
    }
}

impl From<ExtendedTensor> for Argument<'_> {
    fn from(tensor: ExtendedTensor) -> Self {
        Value::from(tensor).into()
    }
}

impl From<&Tensor> for Argument<'_> {
    fn from(tensor: &Tensor) -> Self {
        tensor.clone().into()
    }
}

impl<'a> From<&'a str> for Argument<'a> {
    fn from(text: &'a str) -> Self {
        Self(Kind::String(text.into()))
    }
}

impl From<String> for Argument<'_> {
    fn from(text: String) -> Self {
        Self(Kind::String(text.into()))
    }
}

impl From<Value> for Argument<'_> {
    fn from(value: Value) -> Self {
        match value {
            Value::Tensor(tensor) => tensor.into(),
            Value::String(text) => text.into(),
            Value::Struct(fields) => {
                Self::fields(fields.into_iter().map(|(name, value)| (name, value.into())))
            }
        }
    }
}

impl From<&Value> for Argument<'_> {
    fn from(value: &Value) -> Self {
        value.clone().into()
    }
}
