//! `--format` and `--format-check`. A file with an error stays as it is, and the others are still done.

use super::{FAILURE, output, read_input};
use crate::api::{Error, ErrorKind};
use crate::data::Mode;
use crate::diagnostics::{Diagnostic, Sources, Span};
use crate::syntax;
use std::path::{Path, PathBuf};

pub struct Formatted<'a> {
    /// `None` for standard input.
    path: Option<&'a Path>,
    sources: Sources,
    old: String,
    new: String,
}

pub fn each(paths: &[PathBuf], action: fn(Formatted) -> Result<(), Error>) -> Result<(), Error> {
    let errors = paths.iter().filter_map(|path| formatted(path).and_then(action).err());
    match errors.inspect(|error| output::report(&error.to_string())).count() {
        0 => Ok(()),
        _ => Err(Error::new(ErrorKind::Exit(FAILURE.into()), "")),
    }
}

fn formatted(path: &Path) -> Result<Formatted<'_>, Error> {
    let (path, mut sources) = (Some(path).filter(|&it| it != Path::new("-")), Sources::default());
    let (name, old) = read_input(path)?;
    let file = sources.add(name, &old);
    let new = syntax::format(&sources, file).map_err(|errors| Error::compile(&sources, &errors))?;
    Ok(Formatted { path, sources, old, new })
}

pub fn rewrite(Formatted { path, old, new, .. }: Formatted) -> Result<(), Error> {
    match path {
        None => output::print_bytes(new.as_bytes()),
        Some(_) if old == new => Ok(()),
        Some(path) => output::write_file(path, Mode::Data, new.as_bytes()),
    }
}

pub fn check(Formatted { sources, old, new, .. }: Formatted) -> Result<(), Error> {
    if old == new {
        return Ok(());
    }
    let same: usize =
        old.chars().zip(new.chars()).take_while(|(a, b)| a == b).map(|(it, _)| it.len_utf8()).sum();
    let change = match old[same..].chars().next() {
        Some('\u{feff}') => "drop the byte order mark",
        Some('\r') => "end lines with LF, not CRLF",
        _ => "change the layout, first here",
    };
    Err(Error::compile(
        &sources,
        &[Diagnostic::at(Span::at(same as u32), format!("--format would {change}"))],
    ))
}
