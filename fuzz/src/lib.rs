//! The compiler's front end, built from its own files but without MLIR, so that it is quick to instrument.

// Some of it serves only the later stages.
#![allow(dead_code)]

#[path = "../../src/diagnostics.rs"]
pub mod diagnostics;
#[path = "../../tests/integration/mutation/edits.rs"]
pub mod edits;
#[path = "../../src/limits.rs"]
pub mod limits;
#[path = "../../src/model/mod.rs"]
pub mod model;
#[path = "../../src/reference/mod.rs"]
pub mod reference;
#[path = "../../src/sema/mod.rs"]
pub mod sema;
#[path = "../../src/stack.rs"]
pub mod stack;
#[path = "../../src/syntax/mod.rs"]
pub mod syntax;

#[path = "../../src/runtime"]
pub mod runtime {
    pub mod foreign;
}
