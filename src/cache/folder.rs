//! The files of the cache: private to the user, replaced in one step, and bounded in size.
//!
//! Files whose names begin with the same digit form a group, with a sixteenth of the bounds. So a
//! write need look at only a few files to make room, and processes share no index or lock.

use rustix::process::{Resource, geteuid, getrlimit};
use std::cmp::Reverse;
use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

pub const GROUP_BYTES: u64 = 16 << 20;
pub const GROUP_FILES: usize = 256;

/// With a name's form, it tells our files from others that the folder may hold.
const EXTENSION: &str = ".toyc";
const NAME_DIGITS: usize = 2 * blake3::OUT_LEN;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.check_is_private().ok()?;
        // Without the second flag, opening a named pipe would wait for a writer.
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = File::options().read(true).custom_flags(flags).open(self.path_of(name)).ok()?;
        file.metadata().ok().filter(|it| it.is_file() && is_private(it) && it.len() <= GROUP_BYTES)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        // This marks the use, if the folder can be written.
        _ = file.set_modified(SystemTime::now());
        Some(bytes)
    }

    /// Nothing is synchronised to the disk, since a torn file fails its check.
    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        // A write past the process's limit on files would end it with a signal.
        let most_bytes = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX).min(GROUP_BYTES);
        if bytes.len() as u64 > most_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        self.check_is_private()?;
        self.make_room(&name[..1], bytes.len() as u64)?;
        // It is named like an entry, so one that a killed process leaves is removed in its turn.
        let mut unfinished =
            tempfile::Builder::new().prefix(&format!("{name}.")).suffix(EXTENSION).tempfile_in(&self.0)?;
        unfinished.write_all(bytes)?;
        unfinished.persist(self.path_of(name))?;
        Ok(())
    }

    /// Removes the files of a group that were used longest ago, until one more of this size fits.
    fn make_room(&self, group: &str, bytes: u64) -> io::Result<()> {
        let in_group = |name: &str| name.starts_with(group) && is_ours(name);
        let mut files: Vec<_> = fs::read_dir(&self.0)?
            .filter_map(|file| file.ok().filter(|file| file.file_name().to_str().is_some_and(in_group)))
            .filter_map(|file| Some((file.metadata().ok()?, file.path())))
            .collect();
        files.sort_by_key(|(metadata, _)| Reverse(metadata.modified().ok()));
        let mut total = bytes;
        for (newer, (metadata, path)) in files.iter().enumerate() {
            total = total.saturating_add(metadata.len());
            if total > GROUP_BYTES || newer + 1 >= GROUP_FILES {
                // Another process may have removed it first.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    fn check_is_private(&self) -> io::Result<()> {
        is_private(&fs::metadata(&self.0)?).then_some(()).ok_or(io::ErrorKind::PermissionDenied.into())
    }

    fn path_of(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}{EXTENSION}"))
    }
}

/// Entries are run as code, so nobody else may have had a hand in one.
fn is_private(metadata: &Metadata) -> bool {
    metadata.uid() == geteuid().as_raw() && metadata.mode() & WRITABLE_BY_OTHERS == 0
}

fn is_ours(name: &str) -> bool {
    name.ends_with(EXTENSION) && name.bytes().take_while(u8::is_ascii_hexdigit).count() == NAME_DIGITS
}
