//! Turns the compiler's failures into `toyc.Error`.

use crate::exit::Visit;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use std::panic::{self, AssertUnwindSafe};
use toyc::ErrorKind;

/// Does the compiler's work without the GIL. Even a panic becomes a `toyc.Error`.
pub fn detached<T: Send>(py: Python, work: impl FnOnce() -> Result<T, toyc::Error> + Send) -> PyResult<T> {
    match py.detach(|| panic::catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(|error| convert(py, &error).unwrap_or_else(|failure| failure)),
        Err(_) => Err(unplaced(py, "internal", "a bug in toyc stopped it; standard error says where")),
    }
}

pub fn argument(py: Python, message: &str) -> PyErr {
    unplaced(py, "argument", message)
}

pub fn usage(py: Python, message: &str) -> PyErr {
    unplaced(py, "usage", message)
}

fn unplaced(py: Python, kind: &str, message: &str) -> PyErr {
    let details = PyDict::new(py);
    exception("Error", &format!("error: {message}"), kind, message, &details)
        .unwrap_or_else(|failure| failure)
}

fn convert(py: Python, error: &toyc::Error) -> PyResult<PyErr> {
    let details = PyDict::new(py);
    if let Some(place) = error.location() {
        details.set_item("file", &place.file)?;
        details.set_item("line", place.line)?;
        details.set_item("column", place.column)?;
    }
    let (class, kind) = match error.kind() {
        ErrorKind::Compile => ("Error", "compile"),
        ErrorKind::Argument => ("Error", "argument"),
        ErrorKind::Run => ("Error", "run"),
        ErrorKind::Io => ("Error", "io"),
        ErrorKind::Exit(code) => {
            details.set_item("code", code)?;
            ("Exit", "exit")
        }
        _ => ("Error", "usage"),
    };
    exception(class, &error.to_string(), kind, error.message(), &details)
}

fn exception(
    class: &str,
    report: &str,
    kind: &str,
    message: &str,
    details: &Bound<PyDict>,
) -> PyResult<PyErr> {
    let _visit = Visit::attached(details.py());
    details.set_item("kind", kind)?;
    details.set_item("message", message)?;
    let exception = details.py().import("toyc._errors")?.call_method1(class, (report,))?;
    exception.getattr("__dict__")?.call_method1("update", (details,))?;
    Ok(PyErr::from_value(exception))
}
