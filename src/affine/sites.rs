//! Numbers for source locations, so that the plan needs nothing from MLIR.

use crate::ir::Location;
use crate::loops::{Map, Site};

#[derive(Default)]
pub struct Sites<'m> {
    locations: Vec<Location<'m>>,
    numbers: Map<Location<'m>, Site>,
}

impl<'m> Sites<'m> {
    pub fn add(&mut self, location: Location<'m>) -> Site {
        *self.numbers.entry(location).or_insert_with(|| {
            self.locations.push(location);
            Site(self.locations.len() as u32 - 1)
        })
    }

    pub fn site(&self, location: Location<'m>) -> Site {
        self.numbers.get(&location).copied().unwrap_or_default()
    }

    pub fn location(&self, site: Site) -> Location<'m> {
        self.locations[site.0 as usize]
    }
}
