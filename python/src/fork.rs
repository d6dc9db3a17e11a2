//! Makes `os.fork` wait for threads that are compiling, whose locks no thread of the child could release.

use crate::exit;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::sync::{PoisonError, RwLock, RwLockWriteGuard};

/// Shared by the threads that compile. It is only ever waited for without the GIL.
static COMPILER: RwLock<()> = RwLock::new(());

thread_local! {
    static HELD_FOR_FORK: RefCell<Option<RwLockWriteGuard<'static, ()>>> = const { RefCell::new(None) };
}

/// No fork begins during `work`, which must not take the GIL.
pub fn postponed<T>(work: impl FnOnce() -> T) -> T {
    let _shared = (!exit::is_last_thread()).then(|| COMPILER.read().unwrap_or_else(PoisonError::into_inner));
    work()
}

/// Waits for the threads that are compiling, and lets only the last thread begin again.
pub fn close_compiler() {
    std::mem::forget(COMPILER.write());
}

#[pyfunction]
pub fn before_fork(py: Python) {
    if !exit::is_last_thread() {
        py.detach(|| HELD_FOR_FORK.set(Some(COMPILER.write().unwrap_or_else(PoisonError::into_inner))));
    }
}

#[pyfunction]
pub fn after_fork() {
    HELD_FOR_FORK.set(None);
}
