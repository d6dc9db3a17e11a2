//! What the tool itself writes: results, files and reports.

use crate::api::{Error, ErrorKind};
use crate::data::{Mode, Staged};
use crate::model::Value;
use crate::reference::print;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::Path;

/// Gives `write` standard output, and flushes it. Only a terminal sees each line at once.
pub fn to_stdout<T>(write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<T>) -> Result<T, Error> {
    let stdout = io::stdout();
    let mut out =
        if stdout.is_terminal() { BufWriter::with_capacity(0, stdout) } else { BufWriter::new(stdout) };
    write(&mut out)
        .and_then(|outcome| out.flush().map(|()| outcome))
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot write to standard output: {cause}")))
}

pub fn print_bytes(bytes: &[u8]) -> Result<(), Error> {
    to_stdout(|out| out.write_all(bytes))
}

/// Writes lines to standard error. If that fails, there is nowhere left to say so.
pub fn report(text: &str) {
    io::stderr().write_all(format!("{}\n", text.trim_end()).as_bytes()).ok();
}

pub fn write_file(path: &Path, mode: Mode, bytes: &[u8]) -> Result<(), Error> {
    let mut staged = Staged::default();
    staged.add(path, mode, |sink| sink.write_all(bytes))?;
    Ok(staged.commit()?)
}

/// Prints each tensor and string as `println` would, a struct field by field.
pub fn print_results(results: &[Value]) -> Result<(), Error> {
    to_stdout(|out| {
        for (_, leaf) in results.iter().flat_map(|result| result.leaves("")) {
            match leaf {
                Value::Tensor(tensor) => print::print_item(out, tensor)?,
                Value::String(text) => out.write_all(text.as_bytes())?,
                Value::Struct(_) => {
                    print::print_extended_item(out, &leaf.as_extended().expect("it is a leaf"))?
                }
            }
            out.write_all(b"\n")?;
        }
        Ok(())
    })
}
