//! The places at which compiled code can fail.

use crate::diagnostics::{Diagnostic, Place, Sources, Span};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Site {
    InSource(Span),
    /// `FILE:LINE:COLUMN` in a file that is not at hand, as when a dump is read back.
    Elsewhere(String),
    Unknown,
}

impl Site {
    pub fn new(place: Option<Place>, sources: &Sources) -> Self {
        let Some(Place { file, line, column }) = place else { return Self::Unknown };
        sources
            .span_at(file, line, column)
            .map_or_else(|| Self::Elsewhere(format!("{file}:{line}:{column}")), Self::InSource)
    }

    pub fn error(&self, message: &str) -> Diagnostic {
        match self {
            Self::InSource(span) => Diagnostic::at(*span, message),
            Self::Elsewhere(place) => Diagnostic::unplaced(format!("{message} (at {place})")),
            Self::Unknown => Diagnostic::unplaced(message),
        }
    }

    /// The rendered error before and after its message, for code that has no compiler to ask.
    pub fn frame(&self, sources: &Sources) -> (String, String) {
        let rendered = sources.render(&self.error("\0"));
        let (before, after) = rendered.trim_end().split_once('\0').unwrap_or_default();
        (before.to_owned(), after.to_owned())
    }
}
