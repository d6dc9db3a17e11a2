//! Compile-time values: weak numbers, constant bools and strings.

use crate::model::number::{self, Numeric};
use crate::model::tensor::{with_array, with_element};
use crate::model::{Element, ExtendedTensor, Tensor, TensorType, Value};
use ndarray::{ArcArray, IxDyn};
use num_complex::Complex64;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// A value that is known at compile time.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// Weak numbers or bools, of any rank.
    Array(Array),
    /// A string.
    String(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Array {
    pub(super) kind: Kind,
    pub(super) values: ArcArray<Number, IxDyn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Kind {
    Bool,
    Whole,
    Real,
    Complex,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    /// A whole number whose magnitude is at most 2^64, or a bool as 0 or 1.
    Exact(i128),
    /// Any other number, whole ones past 64 bits included.
    Float(f64),
    Complex(Complex64),
}

impl Number {
    pub fn whole(value: i128) -> Self {
        // With 2^64 itself, the mask `2 ** 64 - 1` is exact.
        if value.unsigned_abs() <= 1 << 64 { Self::Exact(value) } else { Self::Float(value as f64) }
    }

    /// The real part.
    pub fn to_f64(self) -> f64 {
        self.to_complex().re
    }

    pub fn to_complex(self) -> Complex64 {
        match self {
            Self::Exact(value) => (value as f64).into(),
            Self::Float(value) => value.into(),
            Self::Complex(value) => value,
        }
    }

    pub fn to_i64(self) -> Option<i64> {
        match self {
            Self::Exact(value) => value.try_into().ok(),
            Self::Float(_) | Self::Complex(_) => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.to_complex() != Complex64::ZERO
    }

    pub fn fits(self, element: Element) -> bool {
        match (self, element.range()) {
            (Self::Complex(_), _) => element.is_complex(),
            (_, None) => true,
            (Self::Exact(value), Some((least, most))) => (least..=most).contains(&value),
            (Self::Float(_), Some(_)) => false,
        }
    }

    /// Specialisations are told apart by bits: a NaN equals itself, and 0.0 is not -0.0.
    fn identity(self) -> Result<i128, [u64; 2]> {
        match self {
            Self::Exact(value) => Ok(value),
            _ => Err([self.to_complex().re, self.to_complex().im].map(f64::to_bits)),
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exact(value) => write!(f, "{value}"),
            Self::Float(value) => f.write_str(&format!("{value:?}").to_lowercase()),
            Self::Complex(value) => write!(f, "{}{:+}j", value.re, value.im),
        }
    }
}

impl Array {
    pub(super) fn scalar(kind: Kind, value: Number) -> Self {
        Self { kind, values: ArcArray::from_elem(IxDyn(&[]), value) }
    }

    pub(super) fn whole(value: i128) -> Self {
        Self::scalar(Kind::Whole, Number::Exact(value))
    }

    pub(super) fn real(value: f64) -> Self {
        Self::scalar(Kind::Real, Number::Float(value))
    }

    pub(super) fn bool(value: bool) -> Self {
        Self::scalar(Kind::Bool, Number::Exact(value.into()))
    }

    /// From values in row-major order, as many as the shape holds.
    pub(super) fn new(kind: Kind, shape: &[usize], values: impl IntoIterator<Item = Number>) -> Self {
        let settle = |value: Number| match kind {
            Kind::Real => Number::Float(value.to_f64()),
            Kind::Complex => Number::Complex(value.to_complex()),
            _ => value,
        };
        let values = ArcArray::from_shape_vec(shape, values.into_iter().map(settle).collect());
        Self { kind, values: values.expect("there is a value for each element") }
    }

    pub(super) fn as_scalar(&self) -> Option<Number> {
        self.values.first().copied().filter(|_| self.values.ndim() == 0)
    }

    pub(super) fn is_weak(&self) -> bool {
        self.kind != Kind::Bool
    }

    /// The element type where nothing asks for another.
    pub(super) fn default_element(&self) -> Element {
        match self.kind {
            Kind::Bool => Element::Bool,
            Kind::Whole | Kind::Real => Element::F64,
            Kind::Complex => Element::C128,
        }
    }

    pub(super) fn fits(&self, element: Element) -> bool {
        self.values.iter().all(|value| value.fits(element))
    }

    /// An integer type needs the values whole and in range.
    pub(super) fn check_fit(&self, element: Element) -> Result<(), String> {
        let Some(misfit) = self.values.iter().find(|value| !value.fits(element)) else { return Ok(()) };
        Err(match self.kind {
            Kind::Real => format!("{element} needs a whole number, but {misfit} counts as a float"),
            _ => format!("{misfit} does not fit in {element}"),
        })
    }

    /// The values as a plain type. An integer wraps, and a complex number gives its real part.
    pub(super) fn to_tensor(&self, element: Element) -> Tensor {
        let plain = |value: Number| match value {
            Number::Exact(whole) if !element.is_float() => number::Number::Int(whole as i64),
            _ => number::Number::Float(value.to_f64()),
        };
        with_element!(element, T => self.values.mapv(|value| T::narrow(plain(value))).as_standard_layout().into_owned().into())
    }

    pub(super) fn imaginary_parts(&self) -> Self {
        Self {
            kind: Kind::Real,
            values: self.values.mapv(|value| Number::Float(value.to_complex().im)).into_shared(),
        }
    }
}

macro_rules! number_from {
    ($variant:ident: $($rust:ty),*) => {$(
        impl From<$rust> for Number {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
number_from!(Exact: bool, u8, i8, i16, i32, i64);
number_from!(Float: f32, f64);

impl Constant {
    /// Integers become whole weak numbers, and floats the other kind.
    pub fn from_tensor(tensor: &Tensor) -> Self {
        let kind = match tensor.kind() {
            Element::Bool => Kind::Bool,
            element if element.is_float() => Kind::Real,
            _ => Kind::Whole,
        };
        let shape = tensor.shape();
        Self::Array(
            with_array!(tensor, array => Array::new(kind, shape, array.iter().map(|&value| value.into()))),
        )
    }

    /// How many elements or bytes it has.
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Array(array) => array.values.len(),
            Self::String(text) => text.len(),
        }
    }

    pub(super) fn as_integer(&self) -> Option<i64> {
        match self {
            Self::Array(array) => array.as_scalar()?.to_i64(),
            Self::String(_) => None,
        }
    }

    /// With whole numbers as `i64` if they fit, and other real ones as `f64`.
    pub fn to_weak_value(&self) -> Value {
        match self {
            Self::String(text) => Value::String(text.to_string()),
            Self::Array(array) => match array.kind {
                Kind::Complex => ExtendedTensor::from(array.values.mapv(Number::to_complex)).into(),
                Kind::Whole if array.fits(Element::I64) => Value::Tensor(array.to_tensor(Element::I64)),
                _ => Value::Tensor(array.to_tensor(array.default_element())),
            },
        }
    }
}

/// Scalars and the start of a string as they are written; larger arrays by their shape alone.
impl fmt::Display for Constant {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const CHARACTERS_SHOWN: usize = 60;
        match self {
            Self::String(text) => match text.char_indices().nth(CHARACTERS_SHOWN) {
                Some((end, _)) => write!(f, "{:?}...", &text[..end]),
                None => write!(f, "{text:?}"),
            },
            Self::Array(array) => match array.as_scalar() {
                Some(value) if array.is_weak() => value.fmt(f),
                Some(value) => value.is_true().fmt(f),
                None => TensorType::new(array.default_element(), array.values.shape()).fmt(f),
            },
        }
    }
}
