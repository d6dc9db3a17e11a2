//! The places at which compiled code can fail.

use crate::diagnostics::{Diagnostic, Place, Sources, Span};
use crate::model::CALLED_HERE;
use serde::{Deserialize, Serialize};

/// A place, if it is known, and then the calls that led there.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Site(Vec<Spot>);

#[derive(Clone, Debug, Serialize, Deserialize)]
enum Spot {
    InSource(Span),
    /// `FILE:LINE:COLUMN` in a file that is not at hand, as when a dump is read back.
    Elsewhere(String),
}

impl Spot {
    fn saying(&self, message: &str) -> Diagnostic {
        match self {
            Self::InSource(span) => Diagnostic::at(*span, message),
            Self::Elsewhere(place) => Diagnostic::unplaced(format!("{message} (at {place})")),
        }
    }
}

impl Site {
    pub fn new<'a>(places: impl IntoIterator<Item = Place<'a>>, sources: &Sources) -> Self {
        let spot = |Place { file, line, column }| {
            let elsewhere = || Spot::Elsewhere(format!("{file}:{line}:{column}"));
            sources.span_at(file, line, column).map_or_else(elsewhere, Spot::InSource)
        };
        Self(places.into_iter().map(spot).collect())
    }

    pub fn error(&self, message: &str) -> Diagnostic {
        let Some((own, calls)) = self.0.split_first() else { return Diagnostic::unplaced(message) };
        let notes = calls.iter().map(|call| call.saying(CALLED_HERE)).map(|note| (note.message, note.span));
        Diagnostic { notes: notes.collect(), ..own.saying(message) }
    }

    /// The rendered error before and after its message, for code that has no compiler to ask.
    pub fn frame(&self, sources: &Sources) -> (String, String) {
        let rendered = sources.render(&self.error("\0"));
        let (before, after) = rendered.trim_end().split_once('\0').unwrap_or_default();
        (before.to_owned(), after.to_owned())
    }
}
