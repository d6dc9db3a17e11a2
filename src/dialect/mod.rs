//! The typed view of the `toy` dialect. Toy ops are built and decoded here.

pub mod attributes;
mod build;
mod call_groups;
mod decode;
mod function;
mod ops;
mod symbols;
mod types;

pub use call_groups::CallGroups;
pub use decode::declaration;
pub use function::{Function, handover};
pub use ops::{Bound, Literal, ToyOp};
pub use symbols::SymbolNames;
pub use types::{content, mlir_type, model_type, tensor_type, value_type};

#[cfg(test)]
mod tests;
