//! Between affine MLIR and the form in [`crate::loops`].

mod expand;
mod explain;
mod sites;
pub mod write;

pub use explain::Explanation;
pub use sites::Sites;
