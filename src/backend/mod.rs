//! From the `mlir-affine` stage to running code, or to a file.
//!
//! [`passes`] lower a module to the LLVM dialect, with calls into the C of `runtime`.
//! [`Codegen`] has LLVM optimise it, and hands the result to the JIT or to the system's linker.

mod bridge;
mod codegen;
mod entry;
mod fatal;
mod glue;
mod header;
mod image;
mod link;
mod llvm;
mod loadable;
mod optimiser;
pub mod passes;
mod precompiled;
mod target;
mod warm_up;

pub use codegen::{Artifact, Codegen};
pub use entry::{select_entry, stated_signature};
pub use fatal::on_fatal_error;
pub use loadable::Loadable;
pub use target::Target;
pub use warm_up::while_llvm_warms_up;
