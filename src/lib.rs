//! A tensor compiler for the Toy array language.

mod diagnostics;

mod limits;

mod model;

mod sema;
