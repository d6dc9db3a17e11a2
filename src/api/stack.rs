//! The compiler recurses as deep as programs nest, so it works on a thread with a large stack.

use super::{Error, ErrorKind};
use crate::limits;
use std::cell::Cell;
use std::ops::Deref;
use std::{panic, thread};

thread_local! {
    static HAS_LARGE_STACK: Cell<bool> = const { Cell::new(false) };
}

/// Does `work` on a thread with `limits::STACK_BYTES` of stack: this one, if it is such a thread.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    if HAS_LARGE_STACK.get() {
        return work();
    }
    thread::scope(|scope| {
        let builder = thread::Builder::new().name("toyc".into()).stack_size(limits::STACK_BYTES);
        let worker = builder.spawn_scoped(scope, || {
            HAS_LARGE_STACK.set(true);
            work()
        });
        let unstarted =
            |cause| Error::new(ErrorKind::Io, format!("cannot start the compiler's thread: {cause}"));
        worker.map_err(unstarted)?.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// A tree that may be too deep to drop on its owner's stack.
pub struct Deep<T: Send>(Option<T>);

impl<T: Send> Deep<T> {
    pub fn new(tree: T) -> Self {
        Self(Some(tree))
    }
}

impl<T: Send> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_ref().expect("only dropping takes the tree")
    }
}

impl<T: Send> Drop for Deep<T> {
    fn drop(&mut self) {
        let dropped = on_large_stack(|| {
            self.0 = None;
            Ok(())
        });
        if dropped.is_err() {
            std::mem::forget(self.0.take());
        }
    }
}
