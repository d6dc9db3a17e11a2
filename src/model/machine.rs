//! What the optimiser knows about the processor that the code is for.

/// The size of a cache line.
pub const LINE_BYTES: usize = 64;
/// How far the processor follows a run through memory before it must find the run again.
pub const PAGE_BYTES: usize = 4096;

/// The figures from which vector widths and tile sizes are derived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// Whether a fused multiply-add is one instruction.
    pub has_fma: bool,
    /// One core's first-level data cache.
    pub l1_bytes: usize,
    /// One core's second-level cache.
    pub l2_bytes: usize,
}
