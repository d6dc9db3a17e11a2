//! What the translation of a function finds out too late, such as that a loop resizes a variable.
//!
//! The function is translated again until nothing is new. Without run-time sizes, nothing ever is.

use crate::ir::{Op, Value};
use crate::loops::Map;

/// One tensor in a variable, counting through its structs.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Leaf<'m> {
    pub variable: Value<'m>,
    pub number: usize,
}

/// How an axis is resized: with no room to spare, or with some. Each can do what those before it do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resizing {
    Exactly,
    AtEnd,
    AtBothEnds,
}

/// An op demands that two run-time sizes of the parameters are equal, before anything else can be seen to happen.
#[derive(Clone, Copy)]
pub struct EqualSizes<'m> {
    /// Their numbers among the function's dimensions.
    pub dimensions: [usize; 2],
    pub op: Op<'m>,
}

#[derive(Default)]
pub struct Lessons<'m> {
    carried: Map<Op<'m>, Vec<Leaf<'m>>>,
    resizings: Map<(Leaf<'m>, usize), Resizing>,
    /// These are checked first, so that the parameters' buffers can share their sizes.
    pub equal_sizes: Vec<EqualSizes<'m>>,
    pub more_equal_sizes: Vec<EqualSizes<'m>>,
    /// Whether the translation so far rests on something false.
    is_stale: bool,
}

impl<'m> Lessons<'m> {
    /// Says that these loops and branches resize a leaf.
    pub fn carry(&mut self, leaf: Leaf<'m>, ops: &[Op<'m>]) {
        for &op in ops {
            let leaves = self.carried.entry(op).or_default();
            if !leaves.contains(&leaf) {
                leaves.push(leaf);
                self.is_stale = true;
            }
        }
    }

    pub fn carried_by(&self, op: Op<'m>) -> Vec<Leaf<'m>> {
        self.carried.get(&op).cloned().unwrap_or_default()
    }

    pub fn resize(&mut self, leaf: Leaf<'m>, axis: usize, resizing: Resizing) {
        if self.resizing(leaf, axis) < Some(resizing) {
            self.resizings.insert((leaf, axis), resizing);
            self.is_stale = true;
        }
    }

    pub fn resizing(&self, leaf: Leaf<'m>, axis: usize) -> Option<Resizing> {
        self.resizings.get(&(leaf, axis)).copied()
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// Ends one translation, and says whether another is needed.
    pub fn review(&mut self) -> bool {
        let more = std::mem::take(&mut self.more_equal_sizes);
        let is_new = !more.is_empty();
        if !self.is_stale {
            self.equal_sizes.extend(more);
        }
        std::mem::take(&mut self.is_stale) || is_new
    }
}
