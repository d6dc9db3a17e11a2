//! Links objects into a library or an executable, with the system's C compiler and linker.

use super::Target;
use crate::diagnostics::Diagnostic;
use object::{Object, ObjectSymbol};
use rustc_hash::FxHashSet;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// How many of the linker's lines an error repeats.
const LINES_SHOWN: usize = 6;

pub struct Link<'a> {
    pub target: &'a Target,
    pub shared: bool,
    pub debug: bool,
    /// Each is a path, or a name as `-l` takes it.
    pub libraries: &'a [String],
}

impl Link<'_> {
    /// Links the program's objects with the runtime's, and gives the result's bytes.
    pub fn run(&self, objects: &[Vec<u8>], runtime: &[u8]) -> Result<Vec<u8>, Diagnostic> {
        let compiler = chosen_compiler().unwrap_or_else(|| vec![self.target.c_compiler().into()]);
        let name = compiler[0].display();
        let mut command = Command::new(&compiler[0]);
        command.args(&compiler[1..]);

        let scratch_error = |error| Diagnostic::unplaced(format!("cannot write the linker's files: {error}"));
        let folder = tempfile::tempdir().map_err(scratch_error)?;
        let output = folder.path().join("program");
        for (part, bytes) in objects.iter().map(Vec::as_slice).chain([runtime]).enumerate() {
            let input = folder.path().join(format!("part{part}.o"));
            fs::write(&input, bytes).map_err(scratch_error)?;
            command.arg(input);
        }
        command.arg("-o").arg(&output);

        let outcome =
            self.add_options(&mut command, objects).and_then(|()| command.output()).map_err(|error| {
                Diagnostic::unplaced(format!("cannot run the linker '{name}': {error}")).with_note(
                    "install a C compiler, or name one in the variable CC; -emit=obj needs none",
                    None,
                )
            })?;
        if !outcome.status.success() {
            let failure = Diagnostic::unplaced(format!("the linker '{name}' failed ({})", outcome.status));
            let said = String::from_utf8_lossy(&outcome.stderr);
            return Err(said.lines().take(LINES_SHOWN).fold(failure, |all, line| all.with_note(line, None)));
        }
        fs::read(&output).map_err(|error| Diagnostic::unplaced(format!("the linker left no output: {error}")))
    }

    fn add_options(&self, command: &mut Command, objects: &[Vec<u8>]) -> io::Result<()> {
        // The runtime comes whole, and most programs use a part of it.
        command.args(["-Wl,--gc-sections", "-Wl,--as-needed"]);
        command.args(self.shared.then_some(["-shared", "-Wl,--no-undefined"]).into_iter().flatten());
        command.args((!self.debug).then_some("-Wl,--strip-debug"));
        for library in self.libraries {
            if library.contains('/') || library.contains('.') && Path::new(library).is_file() {
                // The result must find the library again, from whatever folder it is run in.
                let path = std::path::absolute(library)?;
                command
                    .arg(&path)
                    .args(["-Xlinker", "-rpath", "-Xlinker"])
                    .arg(path.parent().unwrap_or(&path));
            } else {
                command.arg(format!("-l{}{library}", if library.contains(".so") { ":" } else { "" }));
            }
        }
        // The linker's time goes on the symbols of the libraries that it is shown, needed or not.
        if self.shared && self.libraries.is_empty() {
            let more = (needs_only_libc(objects) != Some(true)).then_some(["-lm", "-lgcc"]);
            command
                .args(["-fno-lto", "-nostdlib"])
                .args(more.into_iter().flatten())
                .args(["-lpthread", "-lc"]);
        } else {
            command.args(["-lm", "-pthread"]);
        }
        Ok(())
    }
}

fn needs_only_libc(objects: &[Vec<u8>]) -> Option<bool> {
    let (mut defined, mut wanted) = (FxHashSet::from_iter(["memcpy", "memmove", "memset"]), Vec::new());
    for bytes in objects {
        for symbol in object::File::parse(&bytes[..]).ok()?.symbols() {
            match symbol.is_undefined() {
                true => wanted.push(symbol.name().ok()?),
                false => _ = defined.insert(symbol.name().ok()?),
            }
        }
    }
    Some(wanted.iter().all(|name| name.starts_with("rt.") || defined.contains(name)))
}

/// The program and first arguments that `CC` names. As in `make`, it may hold several words.
fn chosen_compiler() -> Option<Vec<OsString>> {
    let chosen = env::var("CC").ok().filter(|chosen| !chosen.trim().is_empty())?;
    if Path::new(&chosen).is_file() {
        return Some(vec![chosen.into()]);
    }
    Some(chosen.split_whitespace().map(OsString::from).collect())
}
