//! What programs need while they run.

pub mod foreign;
