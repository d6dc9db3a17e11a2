//! MLIR's IR as melior gives it, with the ownership that melior leaves to its user.
//!
//! A [`Module`] owns its MLIR context and everything made in it. Ops, values, blocks, types,
//! attributes and locations are melior's, in `Copy` handles that borrow the module, so `'m` is the only
//! lifetime. No handle dangles, as melior's do once their op is erased: an erased op is set aside until
//! the module drops, and stock passes, which do free ops, need the module exclusively.
//!
//! Each call of mlir-sys says what melior lacks or gets wrong there.

#[macro_use]
mod handle;

mod affine;
mod attribute;
mod block;
mod bridge;
mod builder;
mod debug;
mod error;
mod llvm;
mod location;
mod module;
mod op;
mod stock;
mod text;
mod types;
mod value;

pub use affine::{AffineExpr, AffineMap, AffineNode, AffineOperator, IntegerSet};
pub use attribute::Attribute;
pub use block::Block;
pub use builder::{Builder, NewOp};
pub use debug::{DebugScope, DebugUnit};
pub use error::Error;
pub use location::Location;
pub use module::{Module, PrintOptions};
pub use op::Op;
pub use stock::{CmpfPredicate, CmpiPredicate};
pub use types::Type;
pub use value::Value;
