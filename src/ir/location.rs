//! Source locations.

use super::{Module, text};
use crate::diagnostics::{Place, Sources, Span};
use mlir_sys::*;

handle!(Location, MlirLocation);
printed_by!(Location, mlirLocationPrint);

impl<'m> Location<'m> {
    pub fn unknown(module: &'m Module) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirLocationUnknownGet(module.raw_context()) })
    }

    pub fn at(module: &'m Module, place: Place) -> Self {
        let Place { file, line, column } = place;
        // SAFETY: the context is live, and the name is copied.
        Self::wrap(unsafe {
            mlirLocationFileLineColGet(module.raw_context(), text::lend(file), line, column)
        })
    }

    /// The file, line and column. Of a call site it is the callee's; of a fused location, the first.
    pub fn place(self) -> Option<Place<'m>> {
        // SAFETY: each accessor follows the test for its kind, and the context keeps the file's name.
        unsafe {
            if mlirLocationIsAFileLineColRange(self.0) {
                Some(Place {
                    file: text::borrow(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(self.0)))?,
                    line: mlirLocationFileLineColRangeGetStartLine(self.0) as u32,
                    column: mlirLocationFileLineColRangeGetStartColumn(self.0) as u32,
                })
            } else if mlirLocationIsACallSite(self.0) {
                Self::wrap(mlirLocationCallSiteGetCallee(self.0)).place()
            } else if mlirLocationIsAName(self.0) {
                Self::wrap(mlirLocationNameGetChildLoc(self.0)).place()
            } else if mlirLocationIsAFused(self.0) {
                let mut parts = vec![self.0; mlirLocationFusedGetNumLocations(self.0) as usize];
                mlirLocationFusedGetLocations(self.0, parts.as_mut_ptr());
                parts.into_iter().find_map(|part| Self::wrap(part).place())
            } else {
                None
            }
        }
    }

    /// `None` unless the location lies in one of the sources.
    pub fn span(self, sources: &Sources) -> Option<Span> {
        self.place().and_then(|place| sources.span_at(place.file, place.line, place.column))
    }
}
