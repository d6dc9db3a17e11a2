//! Tensors of any element type, and the values that programs take and give.

use super::TensorType;
use super::plain::Element;
use ndarray::{ArcArray, Array, ArrayD, Dimension, IxDyn};

/// An array of any element type. Cloning shares the data.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Tensor {
    Bool(ArcArray<bool, IxDyn>),
    U8(ArcArray<u8, IxDyn>),
    I8(ArcArray<i8, IxDyn>),
    I16(ArcArray<i16, IxDyn>),
    I32(ArcArray<i32, IxDyn>),
    I64(ArcArray<i64, IxDyn>),
    F32(ArcArray<f32, IxDyn>),
    F64(ArcArray<f64, IxDyn>),
}

/// Evaluates `$body` with `$array` bound to the tensor's array, whatever its element type.
macro_rules! with_array {
    ($tensor:expr, $array:pat => $body:expr) => {
        match $tensor {
            $crate::model::Tensor::Bool($array) => $body,
            $crate::model::Tensor::U8($array) => $body,
            $crate::model::Tensor::I8($array) => $body,
            $crate::model::Tensor::I16($array) => $body,
            $crate::model::Tensor::I32($array) => $body,
            $crate::model::Tensor::I64($array) => $body,
            $crate::model::Tensor::F32($array) => $body,
            $crate::model::Tensor::F64($array) => $body,
        }
    };
}
pub(crate) use with_array;

/// Evaluates `$body` with `$T` naming the Rust type of an [`Element`].
macro_rules! with_element {
    ($element:expr, $T:ident => $body:expr) => {
        $crate::model::tensor::with_element!(
            $element, $T => $body; Bool bool, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64
        )
    };
    ($element:expr, $T:ident => $body:expr; $($variant:ident $rust:ty),*) => {
        match $element {
            $($crate::model::Element::$variant => {
                type $T = $rust;
                $body
            })*
            extended => unreachable!("sema leaves no {extended}"),
        }
    };
}
pub(crate) use with_element;

/// Compiled code trusts [`Scalar::ELEMENT`] for the size of an array, so no other type may claim one.
mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is one of Toy's element types.
pub trait Scalar:
    sealed::Sealed + Copy + Default + PartialOrd + bytemuck::NoUninit + Send + Sync + 'static
{
    /// Toy's name for this type.
    const ELEMENT: Element;
    #[doc(hidden)]
    fn wrap(array: ArcArray<Self, IxDyn>) -> Tensor;
    #[doc(hidden)]
    fn unwrap(tensor: &Tensor) -> Option<&ArcArray<Self, IxDyn>>;
}

macro_rules! scalars {
    ($($variant:ident $rust:ty),*) => {$(
        impl sealed::Sealed for $rust {}

        impl Scalar for $rust {
            const ELEMENT: Element = Element::$variant;

            fn wrap(array: ArcArray<Self, IxDyn>) -> Tensor {
                Tensor::$variant(array)
            }

            fn unwrap(tensor: &Tensor) -> Option<&ArcArray<Self, IxDyn>> {
                match tensor {
                    Tensor::$variant(array) => Some(array),
                    _ => None,
                }
            }
        }
    )*};
}
scalars!(Bool bool, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64);

impl<T: Scalar, D: Dimension> From<Array<T, D>> for Tensor {
    fn from(array: Array<T, D>) -> Self {
        T::wrap(array.into_dyn().into_shared())
    }
}

impl Tensor {
    /// A tensor of rank 0.
    pub fn scalar<T: Scalar>(value: T) -> Self {
        ndarray::arr0(value).into()
    }

    /// The array, if its elements are of type `T`.
    pub fn as_array<T: Scalar>(&self) -> Option<&ArcArray<T, IxDyn>> {
        T::unwrap(self)
    }

    /// The type of the elements.
    pub fn element(&self) -> Element {
        fn of<T: Scalar>(_: &ArcArray<T, IxDyn>) -> Element {
            T::ELEMENT
        }
        with_array!(self, array => of(array))
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        with_array!(self, array => array.shape())
    }

    pub(crate) fn kind(&self) -> super::Element {
        self.element().row()
    }

    pub(crate) fn ty(&self) -> TensorType {
        TensorType::new(self.kind(), self.shape())
    }

    /// The elements in row-major order and this machine's byte order.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        with_array!(self, array => array.iter().flat_map(bytemuck::bytes_of).copied().collect())
    }
}

/// An argument or a result of a Toy function.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A tensor or a scalar.
    Tensor(Tensor),
    /// A string.
    String(String),
    /// A struct's fields with their names, in the order of its definition. It may also be what [`Self::as_extended`] opens.
    Struct(Vec<(String, Value)>),
}

impl Value {
    /// The tensor, unless this is a string or a struct.
    pub fn as_tensor(&self) -> Option<&Tensor> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }

    /// The array, if this is a tensor with elements of type `T`.
    pub fn into_array<T: Scalar>(self) -> Option<ArrayD<T>> {
        let array = self.as_tensor()?.as_array::<T>()?.clone();
        // With the other handle gone, the array is taken over rather than copied.
        drop(self);
        Some(array.into_owned())
    }

    /// A struct's field.
    pub fn field(&self, name: &str) -> Option<&Value> {
        let Self::Struct(fields) = self else { return None };
        fields.iter().find(|(field, _)| field == name).map(|(_, value)| value)
    }

    /// The tensors and strings inside, each with its path: `name`, then its fields, joined by dots.
    pub(crate) fn leaves(&self, name: &str) -> Vec<(String, &Value)> {
        match self {
            Self::Struct(fields) if self.as_extended().is_none() => {
                fields.iter().flat_map(|(field, value)| value.leaves(&join_path(name, field))).collect()
            }
            _ => vec![(name.to_owned(), self)],
        }
    }
}

/// Joins the parts of a path that are not empty with a dot.
pub(crate) fn join_path(outer: &str, inner: &str) -> String {
    let dot = if outer.is_empty() || inner.is_empty() { "" } else { "." };
    format!("{outer}{dot}{inner}")
}
