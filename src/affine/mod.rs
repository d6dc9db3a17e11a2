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

use crate::ir::Module;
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

/// Whether there are views of memrefs, or questions about their shapes, for MLIR to fold into plain subscripts.
pub fn has_views(module: &Module) -> bool {
    const OPS: [&str; 6] = [
        "memref.subview",
        "memref.collapse_shape",
        "memref.expand_shape",
        "memref.dim",
        "affine.linearize_index",
        "affine.delinearize_index",
    ];
    module.op().walk().iter().any(|op| OPS.contains(&op.name()))
}
