//! The names of the attributes that `toy` puts on functions and loops, those of other dialects included.

/// On a function: the name that the user gave it.
pub const NAME: &str = "toy.name";
/// On a public function: its signature in Toy's types.
pub const TYPE: &str = "toy.type";
/// On a function: the names of its parameters.
pub const PARAMETERS: &str = "toy.parameters";
/// On a declaration: the C function that it stands for.
pub const EXTERN: &str = "toy.extern";
/// On a parallel loop whose tasks differ in length.
pub const UNEVEN: &str = "toy.uneven";
