//! A tensor compiler for the Toy array language.

mod backend;

mod diagnostics;

mod limits;

mod dialect;

mod emit;

mod ir;

mod lower;

mod model;

mod passes;

mod pipeline;

mod reference;

mod runtime;

mod sema;

mod syntax;
