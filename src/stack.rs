//! Stack for the compiler and the interpreter, which recurse as deep as programs nest.
//!
//! A stage starts with room for the deepest walk of its tree. Where recursion follows the program's
//! calls, and so has no such bound, [`deeper`] adds segments as they are needed.

use crate::limits;
use corosensei::stack::DefaultStack;
use std::cell::Cell;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, panic, thread};

/// What LLVM, and any program within [`limits::NESTING`], may need.
const LEAST_ROOM: usize = 8 << 20;
/// What any stage takes for one level of a tree, even in an unoptimised build.
const LEVEL_BYTES: usize = 4 << 10;
const WAKING_INTERVAL: Duration = Duration::from_millis(20);

/// A stack of ours that is in use.
#[derive(Clone, Copy)]
struct Segment {
    top: usize,
    bytes: usize,
    /// What the running stage may take between two calls of [`deeper`].
    room: usize,
    /// What the segments before this one hold.
    earlier_bytes: usize,
}

thread_local! {
    static CURRENT: Cell<Option<Segment>> = const { Cell::new(None) };
    /// The segment left last, and its size. A loop of calls at a segment's end would otherwise map one each time.
    static SPARE: Cell<Option<(DefaultStack, usize)>> = const { Cell::new(None) };
}

/// Does `work` with room to walk a tree of this depth.
pub fn for_depth<T>(depth: usize, work: impl FnOnce() -> T) -> io::Result<T> {
    let room = room_for(depth);
    match current() {
        Some(segment) if segment.bytes - segment.used() >= room => {
            Ok(within(Segment { room, ..segment }, work))
        }
        _ => on_new_segment(room, work),
    }
}

/// Does `work` with as much room as its stage began with.
#[inline]
pub fn deeper<T>(work: impl FnOnce() -> T) -> io::Result<T> {
    match current() {
        Some(segment) if segment.bytes - segment.used() >= segment.room => Ok(work()),
        segment => on_new_segment(segment.map_or(LEAST_ROOM, |segment| segment.room), work),
    }
}

/// How much of our stacks this thread is using.
#[inline]
pub fn bytes_used() -> usize {
    current().map_or(0, |segment| segment.earlier_bytes + segment.used())
}

/// Like [`for_depth`], for work that calls the host back: its code may insist on a thread's own stack.
/// This thread calls `meanwhile` every so often.
pub fn on_thread_for_depth<T: Send>(
    depth: usize,
    work: impl FnOnce() -> T + Send,
    meanwhile: impl FnMut(),
) -> io::Result<T> {
    beside_thread(2 * room_for(depth), work, meanwhile)
}

/// Does `work` on a new thread with this much stack.
pub fn on_thread<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> io::Result<T> {
    beside_thread(bytes, work, || ())
}

fn beside_thread<T: Send>(
    bytes: usize,
    work: impl FnOnce() -> T + Send,
    mut meanwhile: impl FnMut(),
) -> io::Result<T> {
    let (running, ended) = mpsc::channel::<()>();
    let start = move || {
        let _running = running;
        within(Segment { top: here(), bytes, room: bytes / 2, earlier_bytes: 0 }, work)
    };
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().name("toyc".into()).stack_size(bytes).spawn_scoped(scope, start)?;
        while ended.recv_timeout(WAKING_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            meanwhile();
        }
        Ok(worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

fn room_for(depth: usize) -> usize {
    depth.saturating_mul(LEVEL_BYTES).min(limits::STACK_BYTES / 2 - LEAST_ROOM) + LEAST_ROOM
}

#[cold]
fn on_new_segment<T>(room: usize, work: impl FnOnce() -> T) -> io::Result<T> {
    let (bytes, earlier_bytes) = (2 * room, bytes_used());
    // The host's own thread-local values may outlive the spare, and drop a tree.
    let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|&(_, size)| size == bytes);
    let mut stack = spare.map_or_else(|| DefaultStack::new(bytes), |(stack, _)| Ok(stack))?;
    let start = || within(Segment { top: here(), bytes, room, earlier_bytes }, work);
    let result = corosensei::on_stack(&mut stack, start);
    _ = SPARE.try_with(|spare| spare.set(current().map(|_| (stack, bytes))));
    Ok(result)
}

fn within<T>(segment: Segment, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Segment>);

    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _outer = Restore(CURRENT.replace(Some(segment)));
    work()
}

/// A host that we have called back may have moved to a stack of its own.
#[inline]
fn current() -> Option<Segment> {
    CURRENT.get().filter(|segment| segment.used() < segment.bytes)
}

impl Segment {
    #[inline]
    fn used(self) -> usize {
        self.top.abs_diff(here())
    }
}

#[inline(always)]
fn here() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::hint::black_box;

    /// Gives the stack in use at the deepest call.
    fn descend(levels: usize) -> usize {
        let frame = black_box([0u8; 64 << 10]);
        let used = if levels == 0 { bytes_used() } else { deeper(|| descend(levels - 1)).unwrap() };
        used + usize::from(black_box(&frame)[0])
    }

    #[test]
    fn a_recursion_outgrows_its_first_segment_and_leaves_none_behind() {
        assert!(for_depth(0, || descend(1000)).unwrap() > 1000 * (64 << 10));
        assert_eq!(bytes_used(), 0);
        assert!(SPARE.take().is_none());
    }

    #[test]
    fn a_panic_leaves_the_segment() {
        assert!(panic::catch_unwind(|| for_depth(0, || panic::resume_unwind(Box::new(())))).is_err());
        assert!(CURRENT.get().is_none());
    }
}
