//! Runs each stage of the compiler on a stack of the size that its tree needs.

use super::{Error, ErrorKind};
use crate::runtime::float_mode;
use crate::stack;
use std::io;
use std::ops::Deref;

/// Stands for a tree that is not read yet. The limits on nesting and on chains keep any within this.
pub const UNKNOWN_DEPTH: usize = 6000;

/// Does the compiler's work on a tree of this depth, whatever the caller's stack and floating-point mode.
pub fn stage<T>(depth: usize, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    stack::for_depth(depth, || float_mode::standard(work)).map_err(no_stack)?
}

pub fn no_stack(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot allocate a stack for this program: {cause}"))
}

/// A tree that may be too deep to drop on its owner's stack.
pub struct Deep<T> {
    tree: Option<T>,
    depth: usize,
}

impl<T> Deep<T> {
    pub fn new(tree: T, depth: usize) -> Self {
        Self { tree: Some(tree), depth }
    }

    pub fn depth(&self) -> usize {
        self.depth
    }
}

impl<T> Deref for Deep<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.tree.as_ref().expect("only dropping takes the tree")
    }
}

impl<T> Drop for Deep<T> {
    fn drop(&mut self) {
        if stack::for_depth(self.depth, || self.tree = None).is_err() {
            std::mem::forget(self.tree.take());
        }
    }
}
