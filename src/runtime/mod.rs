//! What programs need while they run.

mod call;
mod capture;
pub mod float_mode;
pub mod foreign;
pub mod heap;
pub mod host;
pub mod interrupt;
pub mod pipe;
mod place;
mod results;
mod signature;
mod site;
pub mod standby;

pub use call::{CallOptions, Function, Leaf};
pub use place::Place;
pub use results::Destination;
pub use signature::{InPlace, LeafType, Signature};
pub use site::Site;
