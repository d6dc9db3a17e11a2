//! How much data a cache can be trusted to keep.

/// The rest is left to whatever else passes through.
const SHARE: f64 = 0.5;

pub fn stays_in(bytes: f64, cache: usize) -> bool {
    bytes <= SHARE * cache as f64
}

/// How many pieces of this size stay in a cache together.
pub fn fitting(bytes: f64, cache: usize) -> usize {
    (SHARE * cache as f64 / bytes) as usize
}
