//! Sends what compiled code prints to a Rust writer, in place of standard output.

use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice, thread};

/// C's `cookie_io_functions_t`, for a stream that only writes.
#[repr(C)]
struct Callbacks {
    read: *const c_void,
    write: unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> isize,
    seek: *const c_void,
    close: *const c_void,
}

unsafe extern "C" {
    fn fopencookie(cookie: *mut c_void, mode: *const c_char, callbacks: Callbacks) -> *mut libc::FILE;
}

struct Sink<'a> {
    writer: &'a mut dyn Write,
    /// The first failure or panic, which cannot pass through C.
    outcome: thread::Result<io::Result<()>>,
}

/// Runs `action` with a C stream, and gives `writer` each line that is written to that.
pub fn capture_output(writer: &mut dyn Write, action: impl FnOnce(*mut c_void)) -> io::Result<()> {
    let mut sink = Sink { writer, outcome: Ok(Ok(())) };
    let callbacks = Callbacks { read: ptr::null(), write, seek: ptr::null(), close: ptr::null() };
    // SAFETY: only the stream uses `sink` until it is closed, and nothing uses the stream afterwards.
    unsafe {
        let stream = fopencookie((&raw mut sink).cast(), c"w".as_ptr(), callbacks);
        if stream.is_null() {
            return Err(io::Error::last_os_error());
        }
        libc::setvbuf(stream, ptr::null_mut(), libc::_IOLBF, 0);
        action(stream.cast());
        libc::fclose(stream);
    }
    sink.outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

/// Taking no bytes makes `printf` fail, which stops the program.
unsafe extern "C" fn write(sink: *mut c_void, bytes: *const c_char, count: usize) -> isize {
    // SAFETY: the stream passes back the sink that it was opened with, and `count` bytes.
    let (sink, bytes) = unsafe { (&mut *sink.cast::<Sink>(), slice::from_raw_parts(bytes.cast(), count)) };
    if matches!(sink.outcome, Ok(Ok(()))) {
        sink.outcome = panic::catch_unwind(AssertUnwindSafe(|| sink.writer.write_all(bytes)));
    }
    if matches!(sink.outcome, Ok(Ok(()))) { count as isize } else { 0 }
}
