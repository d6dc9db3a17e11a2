//! Sends what compiled code prints to a Rust writer, in place of standard output.

use super::host::ffi::Output;
use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Mutex, PoisonError};
use std::{slice, thread};

/// A line that grows longer than this is passed on in parts.
const MOST_PENDING_BYTES: usize = 8 << 10;

struct Sink<'a> {
    writer: &'a mut dyn Write,
    pending: Vec<u8>,
    /// The first failure or panic, which cannot pass through C.
    outcome: thread::Result<io::Result<()>>,
}

impl Sink<'_> {
    fn pass_on(&mut self) {
        if self.is_open() && !self.pending.is_empty() {
            self.outcome = panic::catch_unwind(AssertUnwindSafe(|| self.writer.write_all(&self.pending)));
        }
        self.pending.clear();
    }

    fn is_open(&self) -> bool {
        matches!(self.outcome, Ok(Ok(())))
    }
}

/// Runs `action`, and gives `writer` each line that is printed to its output.
pub fn capture_output(writer: &mut dyn Write, action: impl FnOnce(Output)) -> io::Result<()> {
    let sink = Mutex::new(Sink { writer, pending: Vec::new(), outcome: Ok(Ok(())) });
    action(Output { write: Some(write), sink: (&raw const sink).cast_mut().cast() });
    let mut sink = sink.into_inner().unwrap_or_else(PoisonError::into_inner);
    sink.pass_on();
    sink.outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

unsafe extern "C" fn write(sink: *mut c_void, bytes: *const c_char, count: usize) -> bool {
    // SAFETY: the runtime passes back the sink that it was given, and `count` bytes.
    let (sink, bytes) = unsafe { (&*sink.cast::<Mutex<Sink>>(), slice::from_raw_parts(bytes.cast(), count)) };
    let mut sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
    sink.pending.extend(bytes);
    if bytes.contains(&b'\n') || sink.pending.len() > MOST_PENDING_BYTES {
        sink.pass_on();
    }
    sink.is_open()
}
