//! LLVM ends the process on IR that it cannot compile, such as another target's intrinsic.

use llvm_sys::error_handling::LLVMInstallFatalErrorHandler;
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

type Report = Box<dyn Fn(&str) -> u8 + Send + Sync>;

static REPORT: OnceLock<Report> = OnceLock::new();

/// From now on, the process ends with the status that `report` gives for LLVM's reason, and does not abort.
pub fn on_fatal_error(report: impl Fn(&str) -> u8 + Send + Sync + 'static) {
    if REPORT.set(Box::new(report)).is_ok() {
        // SAFETY: the handler has the type that LLVM expects, and never returns.
        unsafe { LLVMInstallFatalErrorHandler(Some(leave)) }
    }
}

extern "C" fn leave(reason: *const c_char) {
    // SAFETY: LLVM passes a C string. `_exit` runs no destructor on LLVM's broken state.
    unsafe {
        let reason = CStr::from_ptr(reason).to_string_lossy();
        libc::_exit(REPORT.get().map_or(1, |report| report(&reason).into()))
    }
}
