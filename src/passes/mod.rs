//! Transformations of the `toy` dialect, one in each file. Each takes time linear in the program.
//!
//! [`infer_shapes`] comes first, at every level. The others rely on what it has checked.

mod call_graph;
mod cse;
mod dead_code;
mod effects;
mod fold;
mod forward_variables;
mod infer_shapes;
mod inline;
mod sink_masks;

pub use cse::cse;
pub use dead_code::remove_dead_code;
pub use fold::fold;
pub use forward_variables::forward_variables;
pub use infer_shapes::infer_shapes;
pub use inline::{inline, inline_among};

#[cfg(test)]
mod tests;
pub use sink_masks::sink_masks;
