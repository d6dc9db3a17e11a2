//! Output files that appear together and whole, or not at all.

use super::{Error, invalid};
use std::fs::{self, File, Permissions};
use std::io::{self, Cursor, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Paths that stand for a descriptor that is already open, which may well be on a regular file.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];

pub trait Sink: Write + Seek {}
impl<T: Write + Seek> Sink for T {}

/// What a new file may be used for, before the umask.
#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Data = 0o666,
    Executable = 0o777,
}

/// Contents that are written but not yet in place. Dropping this leaves every path as it was.
#[derive(Default)]
pub struct Staged {
    /// Devices and pipes, which cannot be replaced.
    streams: Vec<(PathBuf, Vec<u8>)>,
    files: Vec<(PathBuf, NamedTempFile)>,
}

impl Staged {
    pub fn add(
        &mut self,
        path: &Path,
        mode: Mode,
        write: impl FnOnce(&mut dyn Sink) -> io::Result<()>,
    ) -> Result<(), Error> {
        let is_descriptor = DESCRIPTORS.iter().any(|descriptor| path.starts_with(descriptor));
        let staging = match fs::metadata(path) {
            _ if path.as_os_str().as_encoded_bytes().ends_with(b"/") => {
                Err(io::ErrorKind::IsADirectory.into())
            }
            Ok(existing) if existing.is_dir() => Err(io::ErrorKind::IsADirectory.into()),
            Ok(existing) if is_descriptor || !existing.is_file() => {
                let mut bytes = Cursor::new(Vec::new());
                write(&mut bytes).map(|()| self.streams.push((path.to_owned(), bytes.into_inner())))
            }
            existing => self.add_file(path, mode, existing.ok().map(|file| file.permissions()), write),
        };
        staging.map_err(|cause| Error::writing(path, cause))
    }

    fn add_file(
        &mut self,
        path: &Path,
        mode: Mode,
        existing: Option<Permissions>,
        write: impl FnOnce(&mut dyn Sink) -> io::Result<()>,
    ) -> io::Result<()> {
        if existing.as_ref().is_some_and(Permissions::readonly) {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        // Replacing what a symbolic link points to keeps the link.
        let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
        if self.files.iter().any(|(other, _)| *other == path) {
            return Err(invalid("it is named as more than one output"));
        }
        let folder = fs::canonicalize(path.parent().unwrap_or(&path))?;
        let permissions = Permissions::from_mode(mode as u32);
        let mut file =
            tempfile::Builder::new().prefix(".toyc").permissions(permissions).tempfile_in(folder)?;
        write(file.as_file_mut())?;
        if let Some(permissions) = existing {
            if mode == Mode::Data {
                file.as_file().set_permissions(permissions)?;
            }
            // Some file systems report a full disk only now, while the old contents still exist.
            file.as_file().sync_data()?;
        }
        self.files.push((path, file));
        Ok(())
    }

    /// Writes to the streams first, as that is what can still fail.
    pub fn commit(self) -> Result<(), Error> {
        for (path, bytes) in self.streams {
            let stream = File::options().append(true).open(&path);
            stream
                .and_then(|mut stream| stream.write_all(&bytes))
                .map_err(|cause| Error::writing(&path, cause))?;
        }
        for (path, file) in self.files {
            file.persist(&path).map_err(|failure| Error::writing(&path, failure.error))?;
        }
        Ok(())
    }
}
