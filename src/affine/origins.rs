//! Numbers for what a function keeps of MLIR, so that the loop form needs nothing from it.

use crate::ir::{Location, Op};
use crate::loops::{Map, Site};

#[derive(Default)]
pub struct Origins<'m> {
    locations: Vec<Location<'m>>,
    numbers: Map<Location<'m>, Site>,
    /// The ops that `Callee::Opaque` stands for.
    pub opaque: Vec<Op<'m>>,
}

impl<'m> Origins<'m> {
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
