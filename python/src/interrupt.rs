//! Lets Python's handler for Ctrl-C run, and raise, while Toy is running.

use crate::exit::Visit;
use pyo3::prelude::*;
use std::cell::Cell;

thread_local! {
    /// Python runs handlers on its main thread alone.
    static IS_MAIN: Cell<Option<bool>> = const { Cell::new(None) };
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// The thread that forks is the child's main one.
#[pyfunction]
pub fn become_main_thread() {
    IS_MAIN.set(Some(true));
}

/// Does `work`, which runs Toy on this thread. If a handler raises meanwhile, that is the outcome.
pub fn interruptible<T>(py: Python, work: impl FnOnce() -> PyResult<T>) -> PyResult<T> {
    if IS_MAIN.get().is_none() {
        let _visit = Visit::attached(py);
        let threading = py.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        IS_MAIN.set(Some(main.eq(threading.call_method0("get_ident")?)?));
    }
    match IS_MAIN.get() {
        Some(true) => {
            toyc::interruptible(run_handlers, work).map_err(|failure| RAISED.take().unwrap_or(failure))
        }
        _ => work(),
    }
}

fn run_handlers() -> bool {
    Python::attach(|py| py.check_signals()).map_err(|raised| RAISED.set(Some(raised))).is_err()
}
