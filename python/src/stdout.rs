//! Sends what Toy prints to `sys.stdout`, so that it keeps its place among what Python prints.

use crate::exit::{self, Visit};
use pyo3::prelude::*;
use std::io::{self, Write};
use std::thread::{self, ThreadId};

pub struct Stdout {
    /// The interpreter prints for it from another thread.
    caller: ThreadId,
    /// The start of a character that a write has cut in two.
    pending: Vec<u8>,
    /// What stopped the program: the stream's exception, or a signal handler's.
    pub failure: Option<PyErr>,
}

impl Default for Stdout {
    fn default() -> Self {
        Self { caller: thread::current().id(), pending: Vec::new(), failure: None }
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.pending.extend(bytes);
        let whole = match str::from_utf8(&self.pending) {
            Err(error) if error.error_len().is_none() => error.valid_up_to(),
            _ => self.pending.len(),
        };
        let _visit = Visit::begin(|| self.caller).unwrap_or_else(|| exit::stop());
        let printed = Python::attach(|py| print(py, &String::from_utf8_lossy(&self.pending[..whole])));
        self.pending.drain(..whole);
        printed.map(|()| bytes.len()).map_err(|failure| {
            self.failure = Some(failure);
            io::Error::other("Python raised an exception")
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn print(py: Python, text: &str) -> PyResult<()> {
    let stream = py.import("sys")?.getattr("stdout")?;
    if !stream.is_none() {
        stream.call_method1("write", (text,))?;
    }
    py.check_signals()
}
