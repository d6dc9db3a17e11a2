//! Unique names for the specialisations of a function.

use rustc_hash::FxHashMap;

/// The names given so far, each with the last suffix that was tried on it.
#[derive(Default)]
pub struct SymbolNames(FxHashMap<String, usize>);

impl SymbolNames {
    /// `name` itself the first time, then `name.1`, `name.2` and so on.
    pub fn fresh(&mut self, name: &str) -> String {
        let mut candidate = name.to_owned();
        while self.0.contains_key(&candidate) {
            let suffix = self.0.entry(name.to_owned()).or_default();
            *suffix += 1;
            candidate = format!("{name}.{suffix}");
        }
        self.0.insert(candidate.clone(), 0);
        candidate
    }
}
