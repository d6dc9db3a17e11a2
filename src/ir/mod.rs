//! A safe layer over MLIR's C API.
//!
//! A [`Module`] owns its MLIR context and everything made in it. Ops, values, blocks, types,
//! attributes and locations are `Copy` handles that borrow the module, so `'m` is the only lifetime.
//! No handle dangles: an erased op is set aside until the module drops, and stock passes, which do
//! free ops, need the module exclusively.

/// Declares a handle that is compared and hashed by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $raw:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<'m>($raw, std::marker::PhantomData<&'m $crate::ir::Module>);

        impl $name<'_> {
            /// `raw` must not be null, and must belong to the module that the handle will borrow.
            pub(in crate::ir) fn wrap(raw: $raw) -> Self {
                assert!(!raw.ptr.is_null(), concat!("MLIR gave no ", stringify!($name)));
                Self(raw, std::marker::PhantomData)
            }

            pub fn raw(self) -> $raw {
                self.0
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.ptr.hash(state);
            }
        }
    };
}

/// Implements `Display` and `Debug` for a handle with MLIR's printer.
macro_rules! printed_by {
    ($name:ident, $print:ident) => {
        impl std::fmt::Display for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                // SAFETY: the handle is live, and `collect` gives a callback that matches its data.
                f.write_str(&$crate::ir::text::collect(|sink, data| unsafe { $print(self.0, sink, data) }))
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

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
mod text;
mod types;
mod value;

pub use affine::AffineExpr;
pub use attribute::Attribute;
pub use block::Block;
pub use builder::{Builder, NewOp};
pub use debug::{DebugScope, DebugUnit};
pub use error::Error;
pub use location::Location;
pub use module::{Module, PrintOptions};
pub use op::Op;
pub use types::Type;
pub use value::Value;
