//! The ways in which a running program ends without results.

use super::Reduction;
use crate::diagnostics::{Diagnostic, Span};

/// The note on a run-time error for each call that led to it.
pub const CALLED_HERE: &str = "called from here";

#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Error(Diagnostic),
    /// The program called `exit`; the code is in `0..=255`.
    Exit(i32),
}

/// A run-time error that has no place in the source yet.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("index {index} is out of range for an axis of size {size}")]
    Index { index: i64, size: usize },
    #[error("slice bound {bound} is out of range for an axis of size {size}")]
    SliceBound { bound: i64, size: usize },
    #[error("lengths {0} and {1} differ")]
    LengthsDiffer(i64, i64),
    #[error("a size cannot be negative, but this is {0}")]
    NegativeSize(i64),
    #[error("a size of {0} is over the limit of 2^40 for one that is known only at run time")]
    HugeSize(i64),
    #[error("this shape is over the limit of 2^48 elements")]
    HugeShape,
    #[error("cannot reshape {0} elements to a shape that has {1}")]
    Reshape(usize, usize),
    #[error("cannot reshape {0} elements into parts of {1}")]
    ReshapeInParts(usize, usize),
    #[error("integer division by zero")]
    DivisionByZero,
    #[error("an integer cannot be raised to a negative power")]
    NegativePower,
    #[error("there are no elements to take the {} of", .0.name())]
    NoElements(Reduction),
    #[error("out of memory: cannot allocate {0} bytes")]
    OutOfMemory(usize),
    #[error("the recursion is too deep")]
    RecursionTooDeep,
    #[error("the program was interrupted")]
    Interrupted,
}

impl Fault {
    #[cold]
    pub fn at(self, span: Span) -> Box<Stop> {
        Box::new(Stop::Error(Diagnostic::at(span, self.to_string())))
    }
}
