//! The runtime of compiled code, as it is linked into this process.

use super::interrupt;
use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};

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

thread_local! {
    static NOTED_THREADS: Cell<c_int> = const { Cell::new(ffi::AS_THE_ENVIRONMENT_SAYS) };
}

/// Reads the environment now for this thread's next call. A host that holds its own lock on the
/// environment does this before it lets go, since `getenv` may crash while another thread sets a variable.
pub fn note_environment() {
    // SAFETY: it has no preconditions.
    NOTED_THREADS.set(unsafe { ffi::threads_in_environment() });
}

/// For [`ffi::Request::threads`].
pub(super) fn threads(requested: Option<usize>) -> c_int {
    let noted = NOTED_THREADS.replace(ffi::AS_THE_ENVIRONMENT_SAYS);
    requested.filter(|&count| count > 0).map_or(noted, |count| count.try_into().unwrap_or(c_int::MAX))
}
