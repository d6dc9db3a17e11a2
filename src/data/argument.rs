//! What `--arg` names in a file: one tensor, or the fields of a struct.

use super::archive::Archive;
use super::{Error, Format, npy};
use crate::model::Value;
use crate::model::tensor::join_path;
use crate::sema::Accepts;
use std::fmt;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

/// How many of a file's keys an error lists.
const KEYS_SHOWN: usize = 5;

/// `FILE` or `FILE:KEY`.
#[derive(Debug, PartialEq)]
pub struct FileKey {
    path: PathBuf,
    /// Empty for the whole file.
    key: String,
}

impl FileKey {
    /// Gives `None` unless the text names a file of a known format.
    ///
    /// Both the path and the key may hold colons, so a reading whose file exists is preferred.
    pub fn parse(text: &str) -> Option<Self> {
        let whole = Format::of(Path::new(text)).map(|_| Self::whole(text));
        let splits = text
            .match_indices(':')
            .map(|(at, _)| Self { path: text[..at].into(), key: text[at + 1..].into() });
        let readings = whole.into_iter().chain(splits.filter(|split| Format::is_archive(&split.path)));
        readings.min_by_key(|reading| !reading.path.exists())
    }

    /// A file whose name says nothing else is read as `.npy`.
    pub fn whole(path: &str) -> Self {
        Self { path: path.into(), key: String::new() }
    }

    pub fn with_key(&self, key: String) -> Self {
        Self { path: self.path.clone(), key }
    }

    /// For a struct, the key is what the keys of its fields begin with.
    pub fn read(&self, wanted: &Accepts) -> Result<Value, Error> {
        let unreadable = |cause| Error::reading(self.path.display(), cause);
        if !Format::is_archive(&self.path) {
            let tensor = File::open(&self.path).and_then(|file| npy::read(&mut BufReader::new(file)));
            return tensor.map(|it| widened(it, wanted)).map_err(unreadable);
        }
        let archive = Archive::open(&self.path).map_err(unreadable)?;
        Reader { path: &self.path, keys: archive.keys(), archive }.value(&self.key, wanted)
    }

    /// Whether this is all of a file of named tensors.
    pub fn is_whole_archive(&self) -> bool {
        self.key.is_empty() && Format::is_archive(&self.path)
    }
}

impl fmt::Display for FileKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let colon = if self.key.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}", self.path.display(), self.key)
    }
}

/// Floats of 16 bits become `f32`, unless an annotation asks for their own type.
fn widened(tensor: Value, wanted: &Accepts) -> Value {
    let unasked = tensor.as_extended().filter(|it| wanted.element != Some(it.element));
    unasked.and_then(|it| it.widened()).map_or(tensor, Value::Tensor)
}

struct Reader<'a> {
    path: &'a Path,
    archive: Archive,
    /// In order.
    keys: Vec<String>,
}

impl Reader<'_> {
    fn value(&mut self, key: &str, wanted: &Accepts) -> Result<Value, Error> {
        if let Some(layout) = &wanted.layout {
            let fields = layout.fields.iter().map(|field| {
                let key = join_path(key, &field.key);
                Ok((field.name.clone(), self.value(&key, &field.accepts)?))
            });
            return fields.collect::<Result<_, _>>().map(Value::Struct);
        }
        match self.archive.read(key) {
            Some(Ok(tensor)) => Ok(widened(tensor, wanted)),
            Some(Err(cause)) => Err(Error::reading(format!("{}:{key}", self.path.display()), cause)),
            None => self.unstated_struct(key),
        }
    }

    /// Where no annotation says what the fields are, the keys that continue `prefix` do.
    fn unstated_struct(&mut self, prefix: &str) -> Result<Value, Error> {
        let start = if prefix.is_empty() { String::new() } else { format!("{prefix}.") };
        let mut names: Vec<String> = self
            .keys
            .iter()
            .filter_map(|key| Some(key.strip_prefix(&start)?.split('.').next()?.to_owned()))
            .collect();
        names.retain(|name| !name.is_empty());
        // Numbered parts, such as layers, go in the order of their numbers.
        names.sort_by_cached_key(|name| (name.parse::<u64>().ok(), name.clone()));
        names.dedup();
        if names.is_empty() || prefix.matches('.').count() >= crate::limits::NESTING {
            return Err(self.missing(prefix));
        }
        let fields = names
            .into_iter()
            .map(|name| Ok((name.clone(), self.value(&join_path(prefix, &name), &Accepts::default())?)));
        fields.collect::<Result<_, _>>().map(Value::Struct)
    }

    fn missing(&self, key: &str) -> Error {
        let file = self.path.display();
        if self.keys.is_empty() {
            return Error(format!("{file} holds no tensors"));
        }
        let mut nearest: Vec<&str> = self.keys.iter().map(String::as_str).collect();
        nearest.sort_by_cached_key(|other| strsim::osa_distance(key, other));
        let which = if nearest.len() > KEYS_SHOWN { "the nearest" } else { "its keys" };
        nearest.truncate(KEYS_SHOWN);
        Error(format!("{file} has no key '{key}'; {which} are {}", nearest.join(", ")))
    }
}
