//! A tensor compiler for the Toy array language.

mod diagnostics;

mod limits;

mod dialect;

mod ir;

mod model;

mod reference;

mod runtime;

mod sema;
