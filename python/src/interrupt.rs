//! Lets Python's handler for Ctrl-C run, and raise, while Toy is running.

use pyo3::prelude::*;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Python runs handlers on this thread alone.
static MAIN_THREAD: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

unsafe extern "C" {
    safe fn PyThread_get_thread_ident() -> std::ffi::c_ulong;
}

#[pyfunction]
pub fn set_main_thread(ident: u64) {
    MAIN_THREAD.store(ident, Relaxed);
}

/// Does `work`, which runs Toy on this thread. If a handler raises meanwhile, that is the outcome.
pub fn interruptible<T>(work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    if PyThread_get_thread_ident() != MAIN_THREAD.load(Relaxed) {
        return work();
    }
    toyc::interruptible(run_handlers, work).map_err(|failure| RAISED.take().unwrap_or(failure))
}

fn run_handlers() -> bool {
    Python::attach(|py| py.check_signals()).map_err(|raised| RAISED.set(Some(raised))).is_err()
}
