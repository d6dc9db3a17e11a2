//! Lets the process end while daemon threads are inside toyc.
//!
//! An interpreter that is shutting down ends any other thread that asks for the GIL, which native frames
//! do not survive, and then the C library destroys LLVM's tables. So those threads are stopped first.

use crate::fork;
use pyo3::prelude::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A stream that blocks for ever must not keep the process alive.
const LONGEST_WAIT: Duration = Duration::from_secs(1);

/// The thread that is shutting the interpreter down.
static LAST_THREAD: OnceLock<ThreadId> = OnceLock::new();
static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static VISITS: AtomicUsize = AtomicUsize::new(0);

/// A stretch in which native code runs Python code. Shutting down waits for its end.
pub struct Visit(());

impl Visit {
    /// `None` if it is too late for `caller`, which must then [`stop`].
    pub fn begin(caller: impl FnOnce() -> ThreadId) -> Option<Self> {
        VISITS.fetch_add(1, SeqCst);
        let visit = Self(());
        (!HAS_BEGUN.load(SeqCst) || LAST_THREAD.get() == Some(&caller())).then_some(visit)
    }

    /// For a thread that holds the GIL.
    pub fn attached(py: Python) -> Self {
        Self::begin(|| thread::current().id()).unwrap_or_else(|| py.detach(|| stop()))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        VISITS.fetch_sub(1, SeqCst);
    }
}

/// Waits for the process to end.
pub fn stop() -> ! {
    loop {
        thread::park();
    }
}

pub fn is_last_thread() -> bool {
    LAST_THREAD.get().is_some_and(|&last| last == thread::current().id())
}

/// From now on, other threads stop where they would print or compile.
#[pyfunction]
pub fn before_exit(py: Python) {
    if LAST_THREAD.set(thread::current().id()).is_err() {
        return;
    }
    HAS_BEGUN.store(true, SeqCst);
    py.detach(|| {
        let start = Instant::now();
        while VISITS.load(SeqCst) > 0 && start.elapsed() < LONGEST_WAIT {
            thread::sleep(Duration::from_millis(1));
        }
        fork::close_compiler();
    });
}
