//! The limits past which a program gets an error. All lie well above real use.

/// Bytes of source, over all of a program's files.
pub const SOURCE_BYTES: usize = 64 << 20;

/// How deep brackets, blocks, prefix operators and structs may nest.
pub const NESTING: usize = 1000;

/// Operators, subscripts and calls in one unbracketed run, such as a flat sum.
pub const CHAIN: usize = 100_000;

/// Axes of one tensor.
pub const RANK: usize = 32;

/// Elements of one tensor, counting an empty axis as 1. No size in bytes or stride can then overflow.
pub const ELEMENTS: usize = 1 << 48;

/// Elements of a constant that the compiler works out itself.
pub const CONSTANT_ELEMENTS: usize = 1 << 22;

/// Fields of one struct, counted through the structs inside it.
pub const STRUCT_LEAVES: usize = 1 << 16;

/// Specialisations in one program.
pub const SPECIALISATIONS: usize = 100_000;

/// How many calls deep one function may keep getting new types or constants.
pub const SPECIALISATION_DEPTH: usize = 2000;

/// Operations and statements in a program, counted again for each specialisation.
pub const OPERATIONS: usize = 2_000_000;

/// Compile errors that one run reports.
pub const ERRORS: usize = 20;

/// The stack of the thread that compiles and runs programs. Only the pages in use take memory.
pub const STACK_BYTES: usize = 1 << 30;
