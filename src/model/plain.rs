//! The plain element types, as the public API names them. Callers match on these, so no variant may be added.

use std::fmt;

/// The type of a [`Tensor`](super::Tensor)'s elements. Toy's other types go in an [`ExtendedTensor`](super::ExtendedTensor).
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
    /// Its row in the whole table, which starts with these in the same order.
    pub(crate) const fn row(self) -> super::Element {
        super::Element::ALL[self as usize]
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.row().fmt(f)
    }
}
