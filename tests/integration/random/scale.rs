//! How large a random program's data is.

use crate::workshop::setting;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Empty tensors, ones and vector remainders.
    Small,
    /// Several vectors and register tiles.
    Medium,
    /// Cache tiles and threads.
    Large,
}

impl Scale {
    pub fn of_campaign() -> Self {
        match setting("TOY_RANDOM_SIZE", "small".to_owned()).as_str() {
            "small" => Self::Small,
            "medium" => Self::Medium,
            "large" => Self::Large,
            other => panic!("TOY_RANDOM_SIZE cannot be '{other}'"),
        }
    }

    pub fn sizes(self) -> &'static [usize] {
        match self {
            Self::Small => &[2, 1, 3, 3, 4, 5, 5, 7, 8, 9, 13, 17, 0],
            Self::Medium => &[2, 3, 7, 16, 19, 31, 32, 33, 48, 67, 101, 1031],
            Self::Large => &[3, 17, 64, 97, 128, 131, 200, 257, 389, 521, 1024, 4099, 70_001, 300_007],
        }
    }

    /// The elements that one operation may compute, over all the times that it runs.
    pub fn work(self) -> usize {
        match self {
            Self::Small => 3000,
            Self::Medium => 50_000,
            Self::Large => 1_200_000,
        }
    }
}
