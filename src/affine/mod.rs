//! Between affine MLIR and the form in [`crate::loops`]: the optimiser's way in, and its way out.

mod callees;
mod entries;
mod expand;
mod explain;
mod origins;
mod program;
mod read;
pub mod write;

pub use callees::Callees;
pub use entries::describe_entries;
pub use explain::Explanation;
pub use origins::Origins;
pub use program::{Program, may_inline};

use crate::model::Elementwise::{self, *};

/// MLIR's op for each of the transcendental functions.
const LIBRARY_FUNCTIONS: [(Elementwise, &str); 9] = [
    (Exp, "math.exp"),
    (Log, "math.log"),
    (Log1p, "math.log1p"),
    (Sin, "math.sin"),
    (Cos, "math.cos"),
    (Tanh, "math.tanh"),
    (Erf, "math.erf"),
    (Atan2, "math.atan2"),
    (Pow, "math.powf"),
];
