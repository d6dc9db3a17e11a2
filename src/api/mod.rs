//! The public API: a program, its functions, and their specialisations.

mod analysis;
pub(crate) mod argument;
mod bind;
mod cached;
mod error;
mod function;
mod options;
mod out;
pub(crate) mod program;
mod recent;
mod shapes;
mod specialization;
pub(crate) mod stack;
mod typing;

pub use argument::Argument;
pub(crate) use bind::fitted;
pub use error::{Error, ErrorKind, Location};
pub use function::Function;
pub use options::Options;
pub(crate) use options::StepOptions;
pub use out::Out;
pub use program::Program;
pub use specialization::{Output, Specialization};
