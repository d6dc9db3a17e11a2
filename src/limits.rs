//! The limits past which a program gets an error. All lie well above real use.

/// Bytes of source, over all of a program's files.
pub const SOURCE_BYTES: usize = 64 << 20;

/// Tokens in one file, which bound the memory of its syntax tree.
pub const TOKENS: usize = 10_000_000;

/// How deep brackets, blocks, prefix operators and structs may nest.
pub const NESTING: usize = 1000;

/// How deep brackets may nest in MLIR text, where one level of Toy may have become several.
pub const MLIR_NESTING: usize = 10 * NESTING;

/// Operators, subscripts and calls in one unbracketed run, such as a flat sum.
pub const CHAIN: usize = 100_000;

/// Axes of one tensor.
pub const RANK: usize = 32;

/// Elements of one tensor, counting an empty axis as 1. No size in bytes or stride can then overflow.
pub const ELEMENTS: usize = 1 << 48;

/// One size that is known only at run time. The optimiser relies on sums of a few not overflowing.
pub const RUN_TIME_SIZE: usize = 1 << 40;

/// Elements of a constant that the compiler works out itself.
pub const CONSTANT_ELEMENTS: usize = 1 << 22;

/// Fields of one struct, counted through the structs inside it.
pub const STRUCT_LEAVES: usize = 1 << 16;

/// Specialisations in one program.
pub const SPECIALISATIONS: usize = 50_000;

/// How many calls deep one function may keep getting new types or constants.
pub const SPECIALISATION_DEPTH: usize = 2000;

/// Operations and statements in a program, counted again for each specialisation.
pub const OPERATIONS: usize = 2_000_000;

/// Bytes of tensors that the unfinished calls of a recursion hold together.
pub const RECURSION_BYTES: usize = 2 << 30;

/// The most that one call counts toward that, so that a shallow recursion may hold any amount.
pub const CALL_BYTES: usize = RECURSION_BYTES / 128;

/// Compile errors that one run reports.
pub const ERRORS: usize = 20;

/// The most stack that compiling or running a program takes. Sema and the interpreter stop at half of it.
pub const STACK_BYTES: usize = 1 << 30;

/// Whether a tensor of these sizes is past [`ELEMENTS`].
pub fn has_too_many_elements(sizes: impl IntoIterator<Item = usize>) -> bool {
    sizes.into_iter().fold(1, |count: usize, size| count.saturating_mul(size.max(1))) > ELEMENTS
}
