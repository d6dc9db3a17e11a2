//! Decides how each kernel runs: the order of its loops, its tiles, its vectors and its threads.
//!
//! Every choice depends on shapes and on the machine, never on the number of threads.

mod borders;
mod cache;
mod contraction;
mod filter;
mod hoist;
mod jam;
mod lanes;
mod layout;
mod nest;
mod parallel;
mod prefetch;
mod reduction;
mod rows;
mod scatter;
mod shift;
mod threads;
mod time;
mod transpose;
mod unroll;
mod vector_loop;
mod workload;

pub use borders::peel_borders;
pub use contraction::tile_contractions;
pub use filter::vectorise_filters;
pub use hoist::{hoist_buffers, hoist_kernels};
pub use jam::unroll_and_jam;
pub use lanes::vectorise_loops;
pub use layout::pack_operands;
pub use nest::{collapse_axes, expand_kernels, vectorise};
pub use parallel::find_parallel_loops;
pub use reduction::{sum_pairwise, vectorise_reductions};
pub use rows::fuse_rows;
pub use scatter::privatise_scatters;
pub use shift::shift_loops;
pub use threads::parallelise;
pub use time::tile_time;
pub use transpose::transpose;
pub use unroll::unroll_loops;
