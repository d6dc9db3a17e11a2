//! A digest of all that an entry depends on.

use std::hash::{Hash, Hasher};

pub struct Key(blake3::Hash);

impl Key {
    /// `Hash` may differ between builds, so the build must be among the inputs.
    pub fn of(inputs: &impl Hash) -> Self {
        let mut digest = Digest(blake3::Hasher::new());
        inputs.hash(&mut digest);
        Self(digest.0.finalize())
    }

    pub fn name(&self) -> String {
        self.0.to_string()
    }

    /// It depends on the key too, so an entry under another's name fails the check.
    pub fn checksum(&self, contents: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.0.as_bytes(), contents).into()
    }
}

struct Digest(blake3::Hasher);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        u64::from_le_bytes(std::array::from_fn(|at| self.0.finalize().as_bytes()[at]))
    }
}
