//! Tensors in files: reading arguments and writing results.

mod archive;
mod argument;
mod elements;
mod npy;
mod results;
mod staged;

pub use argument::FileKey;
pub use results::{check_outputs, stage_results};
pub use staged::{Mode, Staged};

use std::io;
use std::path::Path;

/// A message that names the file at fault.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Error {
    fn reading(what: impl std::fmt::Display, cause: io::Error) -> Self {
        Self(format!("cannot read {what}: {cause}"))
    }

    fn writing(path: &Path, cause: io::Error) -> Self {
        Self(format!("cannot write {}: {cause}", path.display()))
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Npy,
    Npz,
    Safetensors,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
    }

    fn is_archive(path: &Path) -> bool {
        matches!(Self::of(path), Some(Self::Npz | Self::Safetensors))
    }
}
