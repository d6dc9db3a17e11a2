//! From the `mlir-affine` stage to running code, or to a file.
//!
//! [`passes`] lower a module to the LLVM dialect, with calls into the runtime of mlir/runtime.
//! [`Codegen`] links that runtime in and hands the result to the JIT or to the system's linker.

pub mod bridge;
mod codegen;
mod engine;
mod entry;
mod glue;
mod header;
mod link;
mod llvm;
pub mod passes;
mod sites;
mod target;

pub use codegen::{Artifact, Codegen};
pub use engine::Engine;
pub use entry::{select_entry, stated_signature};
pub use sites::Site;
pub use target::Target;
