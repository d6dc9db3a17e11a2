//! MLIR's diagnostics, as values.

use super::{Location, text};
use crate::diagnostics::{Diagnostic, Sources};
use mlir_sys::*;
use std::ffi::c_void;

/// The first error that MLIR reported while it parsed, verified or ran passes.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub message: String,
    /// The file, line and column.
    pub place: Option<(String, u32, u32)>,
}

impl Error {
    pub fn to_diagnostic(&self, sources: &Sources) -> Diagnostic {
        let span = self.place.as_ref().and_then(|(file, line, column)| sources.span_at(file, *line, *column));
        match (span, &self.place) {
            (None, Some((file, line, column))) => {
                Diagnostic::unplaced(format!("{} (at {file}:{line}:{column})", self.message))
            }
            _ => Diagnostic { span, ..Diagnostic::unplaced(&self.message) },
        }
    }
}

/// Runs `action`, which gives `None` when it fails, and keeps MLIR's diagnostics off the terminal.
pub(super) fn capture<T>(context: MlirContext, action: impl FnOnce() -> Option<T>) -> Result<T, Error> {
    let mut first: Option<Error> = None;
    // SAFETY: the context is live and has no threads; the handler is detached while `first` lives.
    let outcome = unsafe {
        let handler =
            mlirContextAttachDiagnosticHandler(context, Some(record), (&raw mut first).cast(), None);
        let outcome = action();
        mlirContextDetachDiagnosticHandler(context, handler);
        outcome
    };
    outcome.ok_or_else(|| {
        first.unwrap_or(Error { message: "MLIR failed and gave no reason".into(), place: None })
    })
}

unsafe extern "C" fn record(diagnostic: MlirDiagnostic, first: *mut c_void) -> MlirLogicalResult {
    // SAFETY: `first` is the variable in `capture`, and the diagnostic lasts for this call.
    unsafe {
        let first = &mut *first.cast::<Option<Error>>();
        if first.is_none()
            && mlirDiagnosticGetSeverity(diagnostic) == MlirDiagnosticSeverity_MlirDiagnosticError
        {
            let place = Location::wrap(mlirDiagnosticGetLocation(diagnostic)).place();
            *first = Some(Error {
                message: text::collect(|sink, data| mlirDiagnosticPrint(diagnostic, sink, data)),
                place: place.map(|place| (place.file.to_owned(), place.line, place.column)),
            });
        }
    }
    MlirLogicalResult { value: 1 }
}
