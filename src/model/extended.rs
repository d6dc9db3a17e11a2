//! Tensors of the extended element types, as hosts and files have them.
//!
//! Such a tensor enters and leaves a program as a struct with one field, whose name says the type, as `<u16>` does.
//! The field is a plain tensor of the same bytes, so a complex one has a last axis of 2. All that handles structs
//! thus handles these too.

use super::number::{Number, Numeric};
use super::tensor::{Scalar, with_array};
use super::{Element, Field, Size, StructType, Tensor, TensorType, Type, Value};
use half::{bf16, f16};
use ndarray::{Array, ArrayD, Dimension};
use num_complex::{Complex32, Complex64};
use std::sync::Arc;

mod sealed {
    pub trait Sealed: bytemuck::Pod {
        const NAME: &str;
        type Stored: super::Scalar + bytemuck::Pod;
    }
}
use sealed::Sealed;

/// A Rust type for one of the elements of an [`ExtendedTensor`].
pub trait ExtendedScalar: Sealed {}

macro_rules! extended_scalars {
    ($($name:literal $rust:ty as $stored:ty),*) => {$(
        impl Sealed for $rust {
            const NAME: &str = $name;
            type Stored = $stored;
        }

        impl ExtendedScalar for $rust {}
    )*};
}
extended_scalars!(
    "u16" u16 as i16, "u32" u32 as i32, "u64" u64 as i64, "f16" f16 as i16, "bf16" bf16 as i16,
    "c64" Complex32 as f32, "c128" Complex64 as f64
);

/// A tensor of `u16`, `u32`, `u64`, `f16`, `bf16`, `c64` or `c128`, which a [`Tensor`] cannot hold.
///
/// ```
/// use toyc::{ExtendedTensor, Program, ndarray::array};
///
/// let double = Program::compile("def double(x) { return x * 2; }")?.function("double")?;
/// let result = double.call(&[ExtendedTensor::from(array![1u16, 30_000]).into()])?.remove(0);
/// let doubled = result.as_extended().and_then(ExtendedTensor::into_array::<u16>);
/// assert_eq!(doubled, Some(array![2, 60_000].into_dyn()));
/// # Ok::<(), toyc::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct ExtendedTensor {
    pub(crate) element: Element,
    pub(crate) stored: Tensor,
}

impl<T: ExtendedScalar, D: Dimension> From<Array<T, D>> for ExtendedTensor {
    fn from(array: Array<T, D>) -> Self {
        let element = Element::from_name(T::NAME).expect("it is in the table");
        let shape = Vec::from_iter(array.shape().iter().copied().chain(element.is_complex().then_some(2)));
        let bits: Vec<T::Stored> = bytemuck::cast_vec(array.into_iter().collect());
        Self { element, stored: ArrayD::from_shape_vec(shape, bits).expect("the count is the same").into() }
    }
}

impl ExtendedTensor {
    /// Toy's name for the type of the elements, such as `c64`.
    pub fn element_name(&self) -> &'static str {
        self.element.name()
    }

    /// The length of each axis.
    pub fn shape(&self) -> &[usize] {
        let shape = self.stored.shape();
        &shape[..shape.len() - usize::from(self.element.is_complex())]
    }

    /// A copy of the array, if its elements are of type `T`.
    pub fn into_array<T: ExtendedScalar>(self) -> Option<ArrayD<T>> {
        let stored = self.stored.as_array::<T::Stored>().filter(|_| self.element_name() == T::NAME)?;
        let elements = bytemuck::cast_slice(stored.as_standard_layout().as_slice()?).to_vec();
        ArrayD::from_shape_vec(self.shape(), elements).ok()
    }

    /// Converts real numbers, of which an integer type must be able to hold each.
    pub(crate) fn of_numbers(numbers: &Tensor, element: Element) -> Self {
        let numbers: ArrayD<Number> = with_array!(numbers, array => array.map(|it| it.widen()));
        let (whole, real) = (numbers.mapv(i64::narrow), numbers.mapv(f64::narrow));
        match element {
            Element::U16 => whole.mapv(|it| it as u16).into(),
            Element::U32 => whole.mapv(|it| it as u32).into(),
            Element::U64 => whole.mapv(|it| it as u64).into(),
            Element::F16 => real.mapv(f16::from_f64).into(),
            Element::BF16 => real.mapv(bf16::from_f64).into(),
            Element::C64 => real.mapv(|it| Complex32::from(it as f32)).into(),
            _ => real.mapv(Complex64::from).into(),
        }
    }

    /// The same values as `f32`, if they are floats of 16 bits.
    pub(crate) fn widened(&self) -> Option<Tensor> {
        let widen: fn(u16) -> f32 = match self.element {
            Element::F16 => |bits| f16::from_bits(bits).into(),
            Element::BF16 => |bits| bf16::from_bits(bits).into(),
            _ => return None,
        };
        Some(self.stored.as_array::<i16>()?.map(|&bits| widen(bits as u16)).into())
    }

    pub(crate) fn ty(&self) -> TensorType {
        TensorType::new(self.element, self.shape())
    }
}

impl From<ExtendedTensor> for Value {
    fn from(tensor: ExtendedTensor) -> Self {
        Self::Struct(vec![(field_name(tensor.element), Self::Tensor(tensor.stored))])
    }
}

impl Value {
    pub(crate) fn tensor_type(&self) -> Option<TensorType> {
        self.as_tensor().map(Tensor::ty).or_else(|| self.as_extended().map(|it| it.ty()))
    }

    /// The tensor, if this is one whose element type is not among [`Tensor`]'s. They share their data.
    pub fn as_extended(&self) -> Option<ExtendedTensor> {
        let Self::Struct(fields) = self else { return None };
        let [(name, Self::Tensor(stored))] = &fields[..] else { return None };
        let element = named_element(name).filter(|it| it.stored_as() == stored.kind())?;
        (!element.is_complex() || stored.shape().last() == Some(&2))
            .then(|| ExtendedTensor { element, stored: stored.clone() })
    }
}

fn field_name(element: Element) -> String {
    format!("<{element}>")
}

/// The type that a field's name says.
pub fn named_element(field: &str) -> Option<Element> {
    Element::from_name(field.strip_prefix('<')?.strip_suffix('>')?).filter(|it| it.is_extended())
}

impl TensorType {
    /// That of the plain tensor with the same bytes.
    pub fn stored(&self) -> Self {
        let parts = self.element.is_complex().then_some(Size::Known(2));
        Self { element: self.element.stored_as(), shape: self.shape.iter().copied().chain(parts).collect() }
    }

    /// The opposite of [`Self::stored`].
    pub fn holding(&self, element: Element) -> Option<Self> {
        let shape = if element.is_complex() { self.shape.split_last()?.1 } else { &self.shape };
        Some(Self { element, shape: shape.to_vec() }).filter(|it| it.stored() == *self)
    }
}

impl Type {
    /// With another type for each extended tensor in it.
    pub fn map_extended(&self, change: &impl Fn(&TensorType) -> Self) -> Self {
        match self {
            Self::Tensor(tensor) if tensor.element.is_extended() => change(tensor),
            Self::Struct(record) if self.has_extended() => {
                let field = |it: &Field| Field { name: it.name.clone(), ty: it.ty.map_extended(change) };
                let fields = record.fields.iter().map(field).collect();
                Self::Struct(Arc::new(StructType {
                    name: record.name.clone(),
                    fields,
                    callable: record.callable,
                }))
            }
            _ => self.clone(),
        }
    }

    pub fn has_extended(&self) -> bool {
        match self {
            Self::Tensor(tensor) => tensor.element.is_extended(),
            Self::String => false,
            Self::Struct(record) => record.fields.iter().any(|field| field.ty.has_extended()),
        }
    }

    /// As it enters or leaves a program.
    pub fn for_host(&self) -> Self {
        self.map_extended(&|tensor| {
            let fields = vec![Field { name: field_name(tensor.element), ty: Self::Tensor(tensor.stored()) }];
            Self::structure(tensor.to_string(), fields)
        })
    }

    /// The tensor that this stands for, if [`Self::for_host`] made it of one.
    pub fn as_extended(&self) -> Option<TensorType> {
        let Self::Struct(record) = self else { return None };
        let [Field { name, ty }] = &record.fields[..] else { return None };
        ty.as_tensor()?.holding(named_element(name)?)
    }

    /// Whether [`Self::for_host`] made any part of it.
    pub fn holds_extended(&self) -> bool {
        let in_fields = |record: &StructType| record.fields.iter().any(|field| field.ty.holds_extended());
        self.as_extended().is_some() || matches!(self, Self::Struct(record) if in_fields(record))
    }
}
