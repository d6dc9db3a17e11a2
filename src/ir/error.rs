//! MLIR's diagnostics, as values.

use super::{Location, text};
use crate::diagnostics::{Diagnostic, Sources};
use melior::Context;
use melior::diagnostic::DiagnosticSeverity;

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
pub(super) fn capture<T>(context: &Context, action: impl FnOnce() -> Option<T>) -> Result<T, Error> {
    let mut first = None;
    let handler = context.attach_diagnostic_handler(|diagnostic| {
        if first.is_none() && matches!(diagnostic.severity(), DiagnosticSeverity::Error) {
            let place = Location(diagnostic.location()).place();
            let place = place.map(|place| (place.file.to_owned(), place.line, place.column));
            first = Some(Error { message: text::shown(diagnostic), place });
        }
        true
    });
    let outcome = action();
    // melior does not tie the handler to what it borrows.
    context.detach_diagnostic_handler(handler);
    outcome.ok_or_else(|| {
        first.unwrap_or(Error { message: "MLIR failed and gave no reason".into(), place: None })
    })
}
