//! A tensor compiler for the Toy array language.

mod diagnostics;

mod model;

mod sema;
