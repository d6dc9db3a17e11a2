//! What the generator knows about a value.

use std::fmt::Display;
use toyc::Element::{self, *};

pub const ELEMENTS: [Element; 8] = [F64, F32, I64, I32, I16, I8, U8, Bool];
pub const FAVOURITES: [Element; 12] = [F64, F64, F64, F32, F32, F32, I64, I64, I32, I16, I8, U8];

/// How many elements of a tensor operation cost the reference as much as one scalar step.
pub const SCALAR_COST: usize = 8;

/// The largest magnitude in the data of a [`Kind::Whole`] parameter.
pub const WHOLE_DATA: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Any,
    /// Floats that are whole and at most this large, or not finite.
    Whole(u64),
    /// Floats between 0.5 and 2, only as parameters of the entry.
    Positive,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Want {
    pub element: Element,
    pub shape: Vec<usize>,
    pub kind: Kind,
}

impl Want {
    pub fn any(element: Element, shape: &[usize]) -> Self {
        Self { element, shape: shape.to_vec(), kind: Kind::Any }
    }

    pub fn shaped(&self, shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..*self }
    }

    pub fn of(&self, element: Element) -> Self {
        Self::any(element, &self.shape)
    }

    pub fn with_kind(&self, kind: Kind) -> Self {
        Self { kind, ..self.clone() }
    }

    /// With one axis replaced by any number of others.
    pub fn with_axis(&self, axis: usize, sizes: &[usize]) -> Self {
        self.shaped(&[&self.shape[..axis], sizes, &self.shape[axis + 1..]].concat())
    }

    pub fn with_new_axis(&self, axis: usize, size: usize) -> Self {
        self.shaped(&[&self.shape[..axis], &[size], &self.shape[axis..]].concat())
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Counts an empty axis as 1, since other operands may lack it.
    pub fn count(&self) -> usize {
        count(&self.shape)
    }

    pub fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    pub fn is_float(&self) -> bool {
        matches!(self.element, F32 | F64)
    }

    pub fn is_integer(&self) -> bool {
        !self.is_float() && self.element != Bool
    }

    /// Whether this value's elements, once cast, are of the wanted kind.
    pub fn serves(&self, wanted: Kind) -> bool {
        match (self.kind, wanted) {
            (_, Kind::Any) => true,
            (Kind::Whole(size), Kind::Whole(limit)) => size <= limit,
            _ => false,
        }
    }

    /// The kind of terms whose sum, in any order, is exact and of this kind.
    pub fn term_kind(&self, terms: usize) -> Option<Kind> {
        let limit = match (self.kind, self.element) {
            (Kind::Whole(limit), _) => limit,
            (_, F32 | F64) => 1 << 24,
            _ => return Some(Kind::Any),
        };
        Some(limit / terms.max(1) as u64).filter(|&limit| limit > 0).map(Kind::Whole)
    }
}

impl Kind {
    /// The kind of two factors whose product is of this kind.
    pub fn factor(self) -> Self {
        match self {
            Self::Whole(limit) => Self::Whole(limit.isqrt()),
            other => other,
        }
    }
}

/// The other element types that give `element` when they meet it.
pub fn promoted_to(element: Element) -> &'static [Element] {
    match element {
        Bool => &[],
        U8 | I8 => &[Bool],
        I16 => &[I8, U8, Bool],
        I32 | F32 => &[I16, I8, U8, Bool],
        I64 => &ELEMENTS[3..],
        F64 => &ELEMENTS[1..],
    }
}

pub fn count(shape: &[usize]) -> usize {
    shape.iter().map(|&size| size.max(1)).product()
}

pub fn join(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Subscripts that leave every axis before `axis` whole.
pub fn on_axis(axis: usize, subscript: impl Display) -> String {
    format!("[{}{subscript}]", ":, ".repeat(axis))
}
