//! A tensor compiler for the Toy array language.
//!
//! Parse a [`Program`], take a [`Function`] from it, and call that on ndarray arrays or views. The
//! first call with each set of types compiles machine code; later ones reuse it.
//!
//! ```
//! use toyc::ndarray::array;
//!
//! let program = toyc::Program::compile("def norms(rows) { return sqrt(sum(rows ** 2, axis=1)); }")?;
//! let rows = array![[3.0, 4.0], [5.0, 12.0]];
//! let norms = program.function("norms")?.call(&[rows.view().into()])?.remove(0);
//! assert_eq!(norms.into_array::<f64>(), Some(array![5.0, 13.0].into_dyn()));
//! # Ok::<(), toyc::Error>(())
//! ```

mod affine;
mod api;
mod backend;
mod cache;
#[doc(hidden)]
pub mod cli;
mod data;
mod diagnostics;
mod dialect;
mod emit;
mod ir;
mod limits;
mod loops;
mod lower;
mod lsp;
mod model;
mod optimize;
mod passes;
mod pipeline;
mod reference;
mod runtime;
mod schedule;
mod sema;
mod stack;
mod syntax;
mod transform;

pub use api::{
    Argument, Error, ErrorKind, Function, Location, Options, Out, Output, Program, Specialization,
};
pub use model::extended::ExtendedScalar;
pub use model::plain::Element;
pub use model::tensor::Scalar;
pub use model::{ExtendedTensor, Tensor, Value};
pub use ndarray;
pub use pipeline::MlirFlags;
/// For the Python package alone.
#[doc(hidden)]
pub use runtime::{host::note_environment, interrupt::interruptible};
pub use {half, num_complex};

/// Makes the manual's Rust example a doc test.
#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
mod manual {}
