//! Source locations.

use super::{Module, text};
use crate::diagnostics::{Place, Sources, Span};

melior_handle!(Location, melior::ir::Location<'m>, mlir_sys::MlirLocation);

impl<'m> Location<'m> {
    pub fn unknown(module: &'m Module) -> Self {
        Self(melior::ir::Location::unknown(module.context()))
    }

    pub fn at(module: &'m Module, place: Place) -> Self {
        let Place { file, line, column } = place;
        Self(melior::ir::Location::new(module.context(), file, line as usize, column as usize))
    }

    /// The file, line and column. Of a call site it is the callee's; of a fused location, the first.
    pub fn place(self) -> Option<Place<'m>> {
        let Self(location) = self;
        if location.is_file_line_col_range() {
            Some(Place {
                file: text::of_identifier(location.file_line_col_range_filename())?,
                line: location.file_line_col_range_start_line() as u32,
                column: location.file_line_col_range_start_column() as u32,
            })
        } else if location.is_call_site() {
            Self(location.call_site_callee()).place()
        } else if location.is_name() {
            Self(location.name_child_location()).place()
        } else if location.is_fused() {
            (0..location.fused_num_locations()).find_map(|part| Self(location.fused_location(part)).place())
        } else {
            None
        }
    }

    /// The location that an op has once the function that holds it is inlined at `call`.
    pub fn inlined_at(self, call: Self) -> Self {
        Self(melior::ir::Location::call_site(self.0, call.0))
    }

    /// Its place, and then those of the calls at which it was inlined, from the innermost out.
    pub fn chain(self) -> Vec<Place<'m>> {
        let (mut places, mut rest) = (Vec::new(), vec![self]);
        while let Some(Self(location)) = rest.pop() {
            match location.is_call_site() {
                true => rest.extend([location.call_site_caller(), location.call_site_callee()].map(Self)),
                false => places.extend(Self(location).place()),
            }
        }
        places
    }

    /// `None` unless the location lies in one of the sources.
    pub fn span(self, sources: &Sources) -> Option<Span> {
        self.place().and_then(|place| sources.span_at(place.file, place.line, place.column))
    }
}
