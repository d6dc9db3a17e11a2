//! Links an object into a library or an executable, with the system's C compiler.

use super::Target;
use crate::diagnostics::Diagnostic;
use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs, io};

/// How many of the linker's lines an error repeats.
const LINES_SHOWN: usize = 6;

pub struct Link<'a> {
    pub target: &'a Target,
    pub shared: bool,
    pub uses_threads: bool,
    pub debug: bool,
    /// Each is a path, or a name as `-l` takes it.
    pub libraries: &'a [String],
}

impl Link<'_> {
    /// Gives the linked file's bytes.
    pub fn run(&self, objects: &[Vec<u8>]) -> Result<Vec<u8>, Diagnostic> {
        let scratch_error = |error| Diagnostic::unplaced(format!("cannot write the linker's files: {error}"));
        let folder = tempfile::tempdir().map_err(scratch_error)?;
        let output = folder.path().join("program");
        let inputs: Vec<_> =
            (0..objects.len()).map(|part| folder.path().join(format!("part{part}.o"))).collect();
        inputs
            .iter()
            .zip(objects)
            .try_for_each(|(path, bytes)| fs::write(path, bytes))
            .map_err(scratch_error)?;

        let linker = self.linker();
        let name = linker[0].display();
        let mut command = Command::new(&linker[0]);
        command.args(&linker[1..]).args(&inputs).arg("-o").arg(&output).stdin(Stdio::null());
        let outcome = self.add_options(&mut command).and_then(|()| command.output()).map_err(|error| {
            Diagnostic::unplaced(format!("cannot run the linker '{name}': {error}"))
                .with_note("install a C compiler, or name one in the variable CC; -emit=obj needs none", None)
        })?;
        if !outcome.status.success() {
            let failure = Diagnostic::unplaced(format!("the linker '{name}' failed ({})", outcome.status));
            let said = String::from_utf8_lossy(&outcome.stderr);
            return Err(said
                .lines()
                .take(LINES_SHOWN)
                .fold(failure, |failure, line| failure.with_note(line, None)));
        }
        fs::read(&output)
            .map_err(|error| Diagnostic::unplaced(format!("the linker '{name}' left no output: {error}")))
    }

    /// The program and its first arguments. As in `make`, `CC` may hold several words.
    fn linker(&self) -> Vec<OsString> {
        let is_native = self.target.has_host_architecture();
        match env::var("CC") {
            Ok(chosen) if Path::new(&chosen).is_file() => vec![chosen.into()],
            Ok(chosen) if !chosen.trim().is_empty() => {
                chosen.split_whitespace().map(OsString::from).collect()
            }
            // Gold takes half the time of the default linker, which is a tenth of a kernel's build.
            _ if is_native && is_installed("ld.gold") => vec!["cc".into(), "-fuse-ld=gold".into()],
            _ if is_native => vec!["cc".into()],
            _ => vec![format!("{}-gcc", self.target.triple().replace("-unknown", "")).into()],
        }
    }

    fn add_options(&self, command: &mut Command) -> io::Result<()> {
        if self.shared {
            command.args(["-shared", "-Wl,--no-undefined"]);
        }
        if !self.debug {
            command.arg("-Wl,--strip-debug");
        }
        command.arg("-Wl,--as-needed");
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
        if self.uses_threads {
            command.args(["-l:libgomp.so.1", "-ldl"]);
        }
        command.args(["-lm", "-pthread"]);
        Ok(())
    }
}

fn is_installed(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}
