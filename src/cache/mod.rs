//! Compiled code on disk, for later processes.
//!
//! The cache is only ever a short cut. Whatever goes wrong with it is a miss, and is not reported.

mod folder;
mod key;
#[cfg(test)]
mod tests;

use folder::Folder;
use key::Key;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::env;
use std::hash::Hash;
use std::path::PathBuf;

/// The place for one value.
pub struct Slot {
    folder: Folder,
    key: Key,
}

impl Slot {
    /// For what this build of toyc makes from `inputs`. `None` if the cache is turned off.
    pub fn for_inputs<T: Hash>(inputs: impl FnOnce() -> Option<T>) -> Option<Self> {
        let folder = Folder::new(location()?);
        Some(Self { folder, key: Key::of(&(buildid::build_id()?, inputs()?)) })
    }

    pub fn load<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = self.folder.read(&self.key.name())?;
        let (checksum, contents) = bytes.split_first_chunk()?;
        (*checksum == self.key.checksum(contents)).then(|| postcard::from_bytes(contents).ok())?
    }

    pub fn store(&self, value: &impl Serialize) {
        if let Ok(contents) = postcard::to_stdvec(value) {
            _ = self.folder.write(&self.key.name(), &[&self.key.checksum(&contents), &contents[..]].concat());
        }
    }
}

fn location() -> Option<PathBuf> {
    if env::var_os("TOY_CACHE").is_some_and(|setting| setting == "0") {
        return None;
    }
    match env::var_os("TOY_CACHE_DIR") {
        Some(chosen) if !chosen.is_empty() => std::path::absolute(chosen).ok(),
        _ => Some(dirs::cache_dir()?.join("toyc")),
    }
}
