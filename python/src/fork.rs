//! Makes `os.fork` wait for threads that are compiling, whose locks no thread of the child could release.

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
    let _shared = COMPILER.read().unwrap_or_else(PoisonError::into_inner);
    work()
}

#[pyfunction]
pub fn before_fork(py: Python) {
    py.detach(|| HELD_FOR_FORK.set(Some(COMPILER.write().unwrap_or_else(PoisonError::into_inner))));
}

#[pyfunction]
pub fn after_fork() {
    HELD_FOR_FORK.set(None);
}
