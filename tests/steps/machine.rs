//! Tiles and vectors depend on the processor, so tests of the optimiser's choices are for one only.

/// It has 32-byte vectors, and caches of 32 and 512 KiB.
pub const MACHINE: [&str; 2] = ["--target=x86_64-linux-gnu", "--cpu=x86-64-v3"];

/// The options for a program that is to run. A host that cannot run that code gets its own.
pub fn runnable_machine() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return &MACHINE;
    }
    &[]
}
