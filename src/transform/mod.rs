//! The loop transformations, each written once with its legality.
//!
//! They know what is right, and nothing of what pays. The steps in `optimize` and `schedule` choose
//! which to apply, where, and with what sizes. One that would change the program's meaning refuses,
//! and gives its reason.

pub mod collapse;
pub mod compute_at;
pub mod distribute;
pub mod extract;
pub mod fuse_loops;
pub mod hoist;
pub mod inline;
pub mod jam;
pub mod pointwise;
pub mod privatise;
pub mod reorder;
pub mod scalarise;
pub mod side_by_side;
pub mod split;
pub mod time_tile;
pub mod totals;
pub mod unroll;
pub mod vectorise;

/// Why a transformation cannot be applied, in words that suit `--explain`.
pub type Refusal = &'static str;

pub type Legal<T = ()> = Result<T, Refusal>;

pub fn refuse_if(is_wrong: bool, reason: Refusal) -> Legal {
    if is_wrong { Err(reason) } else { Ok(()) }
}
