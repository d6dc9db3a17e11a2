//! The vocabulary that every stage shares: element types, tensors, operations and their rules.

pub mod element;
pub mod extended;
pub mod format;
pub mod machine;
pub mod number;
pub mod ops;
pub mod plain;
pub mod shape;
pub mod stop;
pub mod tensor;
pub mod types;

pub use element::{Class, Element};
pub use extended::ExtendedTensor;
pub use format::{Conversion, Style};
pub use machine::Machine;
pub use ops::{Elementwise, Reduction};
pub use shape::Size;
pub use stop::{CALLED_HERE, Fault, Stop};
pub use tensor::{Tensor, Value};
pub use types::{Field, StructType, TensorType, Type};
