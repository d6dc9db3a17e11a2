//! The command's thread. Compiled code recurses on it, and a thread's stack cannot grow.

use crate::api::Error;
use crate::api::stack::no_stack;
use crate::{limits, stack};
use rustix::process::{Resource, getrlimit};

/// The stack takes one part in this many of a limited address space.
const SHARE: u64 = 8;
/// Enough to parse any text, which the REPL does on this stack.
const LEAST_BYTES: u64 = 32 << 20;

pub fn on_large_stack(work: impl FnOnce() -> Result<(), Error> + Send) -> Result<(), Error> {
    let limit = [Resource::As, Resource::Data].into_iter().filter_map(|it| getrlimit(it).current).min();
    let bytes = (limit.unwrap_or(u64::MAX) / SHARE).clamp(LEAST_BYTES, limits::STACK_BYTES as u64);
    stack::on_thread(bytes as usize, work).map_err(no_stack)?
}
