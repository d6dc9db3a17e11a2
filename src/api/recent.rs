//! A function's table of specialisations, which forgets those that were used longest ago.

use super::Specialization;
use lru::LruCache;
use rustc_hash::FxBuildHasher;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MOST_KEPT: usize = 512;

type Table = LruCache<Vec<u8>, Arc<Specialization>, FxBuildHasher>;

/// A caller shares the specialisation that it is running, so that one is freed only once the call ends.
pub struct Recent(Mutex<Table>);

impl Default for Recent {
    /// A table that is bounded from the start would take room for all its entries.
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded_with_hasher(FxBuildHasher)))
    }
}

impl Recent {
    pub fn get(&self, key: &[u8]) -> Option<Arc<Specialization>> {
        self.table().get(key).cloned()
    }

    /// Gives `new`, unless another thread has added one for this key meanwhile.
    pub fn add(&self, key: Vec<u8>, new: Arc<Specialization>) -> Arc<Specialization> {
        let mut table = self.table();
        let kept = table.get_or_insert(key, || new.clone()).clone();
        let forgotten = (table.len() > MOST_KEPT).then(|| table.pop_lru());
        // Other callers need not wait while code is freed.
        drop(table);
        drop(forgotten);
        kept
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
