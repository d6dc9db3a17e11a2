//! The one error type of the public API.

use crate::diagnostics::{Diagnostic, Sources};
use crate::model::Stop;

/// Why something failed. It displays as the command line reports it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{report}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    location: Option<Location>,
    report: String,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The program is wrong, or is wrong for arguments of these types.
    Compile,
    /// An argument is missing, or does not fit its parameter.
    Argument,
    /// The request is wrong in another way: it names an unknown processor, say.
    Usage,
    /// The program failed while running, as on an index out of range.
    Run,
    /// The program called `exit` with this code.
    Exit(i32),
    /// A file could not be read or written, or its contents are not what was needed.
    Io,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's name, as it was given.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// Counted from 1, in characters.
    pub column: u32,
}

impl Error {
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The first error's message, without its place and source line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Where the first error points.
    pub fn location(&self) -> Option<&Location> {
        self.location.as_ref()
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::located(kind, &Sources::default(), &[Diagnostic::unplaced(message)])
    }

    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub(crate) fn argument(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Argument, message)
    }

    pub(crate) fn compile(sources: &Sources, diagnostics: &[Diagnostic]) -> Self {
        Self::located(ErrorKind::Compile, sources, diagnostics)
    }

    pub(crate) fn located(kind: ErrorKind, sources: &Sources, diagnostics: &[Diagnostic]) -> Self {
        let report: String = diagnostics.iter().map(|diagnostic| sources.render(diagnostic)).collect();
        let first = diagnostics.first();
        let place = first.and_then(|first| first.span).map(|span| sources.place(span));
        Self {
            kind,
            message: first.map(|first| first.message.clone()).unwrap_or_default(),
            location: place.map(|place| Location {
                file: place.file.into(),
                line: place.line,
                column: place.column,
            }),
            report: report.trim_end().into(),
        }
    }

    pub(crate) fn stopped(sources: &Sources, stop: Stop) -> Self {
        match stop {
            Stop::Error(diagnostic) => Self::located(ErrorKind::Run, sources, &[diagnostic]),
            Stop::Exit(code) => Self::new(ErrorKind::Exit(code), format!("the program called exit({code})")),
        }
    }

    /// Adds a line that helps to explain the error.
    pub(crate) fn with_note(mut self, note: &str) -> Self {
        self.report += &format!("\nnote: {note}");
        self
    }
}

impl From<crate::data::Error> for Error {
    fn from(error: crate::data::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}
