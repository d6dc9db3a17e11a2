//! What the command-line tool does when its reader goes away, as in `toyc long.toy | head`.

use std::ffi::c_int;

/// While this lives, a write to a closed pipe ends the process at once, with status 0.
pub struct QuietExit(libc::sighandler_t);

impl QuietExit {
    pub fn on_closed_pipe() -> Self {
        // SAFETY: the handler has the type that `signal` expects, and calls only what a handler may.
        Self(unsafe { libc::signal(libc::SIGPIPE, leave as *const () as libc::sighandler_t) })
    }
}

impl Drop for QuietExit {
    fn drop(&mut self) {
        // SAFETY: this puts back the handler that was there before.
        unsafe { libc::signal(libc::SIGPIPE, self.0) };
    }
}

extern "C" fn leave(_signal: c_int) {
    // SAFETY: `_exit` is safe to call from a signal handler.
    unsafe { libc::_exit(0) }
}
