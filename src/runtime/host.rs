//! The runtime of compiled code, as it is linked into this process.

use super::interrupt;
use std::ffi::{CStr, c_void};

/// What runtime/host.h declares.
#[allow(dead_code, non_camel_case_types, clippy::upper_case_acronyms)]
pub(super) mod ffi {
    include!(concat!(env!("OUT_DIR"), "/host.rs"));
}

/// The name and address of each symbol that programs use and that the JIT would not find.
pub fn functions() -> impl Iterator<Item = (&'static str, *const c_void)> {
    // SAFETY: the list and its names are constants, and nothing is read past its end.
    let exports = (0..).map(|index| unsafe { *ffi::exports().add(index) });
    exports
        .take_while(|export| !export.name.is_null())
        // SAFETY: as above.
        .map(|export| (unsafe { CStr::from_ptr(export.name) }.to_str().unwrap_or_default(), export.address))
        .chain([("rt.watch_for_interrupts", interrupt::watch as _)])
}
