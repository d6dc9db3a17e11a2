//! Compile-time values: weak numbers, constant bools and strings.

use crate::model::tensor::{Scalar, with_array};
use crate::model::{Element, Tensor, TensorType, Value};
use ndarray::{ArcArray, IxDyn};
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
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Number {
    /// A whole number whose magnitude is at most 2^64, or a bool as 0 or 1.
    Exact(i128),
    /// Any other number, whole ones past 64 bits included.
    Float(f64),
}

impl Number {
    pub fn whole(value: i128) -> Self {
        // With 2^64 itself, the mask `2 ** 64 - 1` is exact.
        if value.unsigned_abs() <= 1 << 64 { Self::Exact(value) } else { Self::Float(value as f64) }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::Exact(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    pub fn to_i64(self) -> Option<i64> {
        match self {
            Self::Exact(value) => value.try_into().ok(),
            Self::Float(_) => None,
        }
    }

    pub fn is_true(self) -> bool {
        self.to_f64() != 0.0
    }

    pub fn fits(self, element: Element) -> bool {
        let within = |(least, most)| self.to_i64().is_some_and(|value| (least..=most).contains(&value));
        element.limits().is_none_or(within)
    }

    /// Specialisations are told apart by bits: a NaN equals itself, and 0.0 is not -0.0.
    fn identity(self) -> Result<i128, u64> {
        match self {
            Self::Exact(value) => Ok(value),
            Self::Float(value) => Err(value.to_bits()),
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
        let settle = |value: Number| if kind == Kind::Real { Number::Float(value.to_f64()) } else { value };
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
        if self.is_weak() { Element::F64 } else { Element::Bool }
    }

    pub(super) fn fits(&self, element: Element) -> bool {
        self.values.iter().all(|value| value.fits(element))
    }

    /// The values as `element`. An integer type needs them whole and in range.
    pub(super) fn to_tensor(&self, element: Element) -> Result<Tensor, String> {
        if let Some(misfit) = self.values.iter().find(|value| !value.fits(element)) {
            return Err(match self.kind {
                Kind::Real => format!("{element} needs a whole number, but {misfit} counts as a float"),
                _ => format!("{misfit} does not fit in {element}"),
            });
        }
        fn convert<T: Scalar>(array: &Array, each: impl Fn(Number) -> T) -> Tensor {
            let values = array.values.iter().copied().map(each).collect();
            T::wrap(ArcArray::from_shape_vec(array.values.shape(), values).expect("the shape is unchanged"))
        }
        let integer = |value: Number| value.to_i64().unwrap_or_default();
        Ok(match element {
            Element::Bool => convert(self, Number::is_true),
            Element::U8 => convert(self, |value| integer(value) as u8),
            Element::I8 => convert(self, |value| integer(value) as i8),
            Element::I16 => convert(self, |value| integer(value) as i16),
            Element::I32 => convert(self, |value| integer(value) as i32),
            Element::I64 => convert(self, integer),
            Element::F32 => convert(self, |value| value.to_f64() as f32),
            Element::F64 => convert(self, Number::to_f64),
        })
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
        let kind = match tensor.element() {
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

    /// With whole numbers as `i64` if they fit, and others as `f64`.
    pub fn to_weak_value(&self) -> Value {
        let whole = matches!(self, Self::Array(array) if array.kind == Kind::Whole).then_some(Element::I64);
        self.to_value(whole).or_else(|_| self.to_value(None)).expect("any number fits a float")
    }

    /// The value that a parameter with this element type receives. With none, numbers are `f64`.
    pub fn to_value(&self, element: Option<Element>) -> Result<Value, String> {
        match (self, element) {
            (Self::Array(array), _) => {
                array.to_tensor(element.unwrap_or(array.default_element())).map(Value::Tensor)
            }
            (Self::String(text), None) => Ok(Value::String(text.to_string())),
            (Self::String(_), Some(element)) => Err(format!("a string does not convert to {element}")),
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
