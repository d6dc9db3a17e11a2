//! Keeps the host's floating-point mode, such as flush-to-zero, out of the constants that the compiler works out.

use std::ffi::c_int;
use std::ptr;

/// Room for C's `fenv_t`, which has at most 32 bytes on our targets.
#[repr(C)]
#[derive(Default)]
struct Environment([u64; 8]);

/// `FE_DFL_ENV`.
const STANDARD: *const Environment = ptr::without_provenance(usize::MAX);

unsafe extern "C" {
    fn fegetenv(saved: *mut Environment) -> c_int;
    fn fesetenv(wanted: *const Environment) -> c_int;
}

/// Does `work` in the mode that a process starts with.
pub fn standard<T>(work: impl FnOnce() -> T) -> T {
    let mut hosts = Environment::default();
    // SAFETY: there is room for the host's mode, and the standard one is what Rust assumes.
    unsafe {
        fegetenv(&raw mut hosts);
        fesetenv(STANDARD);
    }
    work()
}

impl Drop for Environment {
    fn drop(&mut self) {
        // SAFETY: `standard` has filled it.
        unsafe { fesetenv(self) };
    }
}
