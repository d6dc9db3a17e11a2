//! The eight element types and NumPy's promotion between them.

use std::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum Element {
    Bool,
    U8,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Element {
    pub(crate) const ALL: [Self; 8] =
        [Self::Bool, Self::U8, Self::I8, Self::I16, Self::I32, Self::I64, Self::F32, Self::F64];

    pub(crate) fn name(self) -> &'static str {
        ["bool", "u8", "i8", "i16", "i32", "i64", "f32", "f64"][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|element| element.name() == name)
    }

    pub(crate) fn bytes(self) -> usize {
        [1, 1, 1, 2, 4, 8, 4, 8][self as usize]
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    pub(crate) fn is_unsigned(self) -> bool {
        matches!(self, Self::Bool | Self::U8)
    }

    /// The least and greatest value of an integer type or of `bool`.
    pub(crate) fn limits(self) -> Option<(i64, i64)> {
        match self {
            Self::Bool => Some((0, 1)),
            Self::U8 => Some((0, 255)),
            Self::F32 | Self::F64 => None,
            _ => {
                let unused = 64 - 8 * self.bytes();
                Some((i64::MIN >> unused, i64::MAX >> unused))
            }
        }
    }

    /// The type in which NumPy 2 combines two typed operands.
    pub(crate) fn promote(self, other: Self) -> Self {
        match (self.min(other), self.max(other)) {
            (Self::U8, Self::I8) => Self::I16,
            (Self::I32 | Self::I64, Self::F32) => Self::F64,
            (_, wider) => wider,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}
