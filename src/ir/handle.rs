//! Declares handles, which borrow their module and are compared and hashed by address.

/// Converts to one of melior's narrower types. The test comes first because a conversion that fails
/// prints the whole item into its error.
pub fn narrow<Wide, Narrow: TryFrom<Wide>>(item: Wide, is_of_kind: fn(&Wide) -> bool) -> Option<Narrow> {
    is_of_kind(&item).then(|| item.try_into().ok())?
}

/// A handle around one of melior's types.
macro_rules! melior_handle {
    ($name:ident, $inner:ty, $raw:ty) => {
        #[derive(Clone, Copy)]
        pub struct $name<'m>(pub(in crate::ir) $inner);

        impl<'m> $name<'m> {
            /// `raw` must belong to the module that the handle will borrow.
            #[allow(dead_code, reason = "some kinds never come from mlir-sys")]
            pub(in crate::ir) fn wrap(raw: $raw) -> Self {
                assert!(!raw.ptr.is_null(), concat!("MLIR gave no ", stringify!($name)));
                // SAFETY: it is not null, and the module keeps it.
                Self(unsafe { <$inner>::from_raw(raw) })
            }

            pub fn raw(self) -> $raw {
                self.0.to_raw()
            }
        }

        impl std::fmt::Display for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str(&$crate::ir::text::shown(self.0))
            }
        }

        impl std::fmt::Debug for $name<'_> {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }

        identified_by_address!($name);
    };
}

macro_rules! identified_by_address {
    ($name:ident) => {
        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.raw().ptr == other.raw().ptr
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.raw().ptr.hash(state);
            }
        }
    };
}
