//! Links objects into a library or an executable, with the system's C compiler and linker.

use super::Target;
use crate::diagnostics::Diagnostic;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::{env, fs, io};

/// How many of the linker's lines an error repeats.
const LINES_SHOWN: usize = 6;
/// It takes half the time of the default linker.
const GOLD: &str = "ld.gold";

pub struct Link<'a> {
    pub target: &'a Target,
    pub shared: bool,
    pub uses_threads: bool,
    pub debug: bool,
    /// Each is a path, or a name as `-l` takes it.
    pub libraries: &'a [String],
}

impl Link<'_> {
    /// Links the objects that `compile` makes, and gives the result's bytes.
    pub fn run(
        &self,
        compile: impl FnOnce() -> Result<Vec<Vec<u8>>, Diagnostic>,
    ) -> Result<Vec<u8>, Diagnostic> {
        let question = self.can_link_directly().then(SystemFolders::ask).flatten();
        let objects = compile();
        let system = question.and_then(SystemFolders::read);

        let scratch_error = |error| Diagnostic::unplaced(format!("cannot write the linker's files: {error}"));
        let folder = tempfile::tempdir().map_err(scratch_error)?;
        let output = folder.path().join("program");
        let mut inputs = Vec::new();
        for (part, bytes) in objects?.into_iter().enumerate() {
            inputs.push(folder.path().join(format!("part{part}.o")));
            fs::write(&inputs[part], bytes).map_err(scratch_error)?;
        }
        if system.and_then(|system| self.link_directly(&system, &inputs, &output)).is_none() {
            self.link_with_compiler(&inputs, &output)?;
        }
        fs::read(&output).map_err(|error| Diagnostic::unplaced(format!("the linker left no output: {error}")))
    }

    fn linker_options(&self) -> impl Iterator<Item = &'static str> {
        // The runtime comes whole, and most programs use a part of it.
        ["--gc-sections", "--as-needed"]
            .into_iter()
            .chain(self.shared.then_some("--no-undefined"))
            .chain((!self.debug).then_some("--strip-debug"))
    }

    fn can_link_directly(&self) -> bool {
        self.shared && self.libraries.is_empty() && chosen_compiler().is_none() && self.can_use_gold()
    }

    fn can_use_gold(&self) -> bool {
        let path = env::var_os("PATH").unwrap_or_default();
        self.target.has_host_architecture()
            && env::split_paths(&path).any(|folder| folder.join(GOLD).is_file())
    }

    /// Gives the linker only the files that a usual library needs. The C compiler has it search and
    /// read many more, which is a fifth of a kernel's build. `None` if these were not enough.
    fn link_directly(&self, system: &SystemFolders, inputs: &[PathBuf], output: &Path) -> Option<()> {
        let mut command = Command::new(GOLD);
        command.args(["-shared", "-nostdlib", "--build-id", "--eh-frame-hdr", "--hash-style=gnu"]);
        command.args(["-z", "relro"]).args(self.linker_options()).arg("-o").arg(output);
        command.args(system.find(&["crti.o", "crtbeginS.o"])?).args(inputs);
        if self.uses_threads {
            command.args(system.find(&["libgomp.so.1"])?);
        }
        command.args(system.find(&["libm.so.6", "libc.so", "crtendS.o", "crtn.o"])?);
        command.output().ok()?.status.success().then_some(())
    }

    fn link_with_compiler(&self, inputs: &[PathBuf], output: &Path) -> Result<(), Diagnostic> {
        let compiler = chosen_compiler().unwrap_or_else(|| self.default_compiler());
        let name = compiler[0].display();
        let mut command = Command::new(&compiler[0]);
        command.args(&compiler[1..]).args(inputs).arg("-o").arg(output);
        let outcome = self.add_options(&mut command).and_then(|()| command.output()).map_err(|error| {
            Diagnostic::unplaced(format!("cannot run the linker '{name}': {error}"))
                .with_note("install a C compiler, or name one in the variable CC; -emit=obj needs none", None)
        })?;
        if outcome.status.success() {
            return Ok(());
        }
        let failure = Diagnostic::unplaced(format!("the linker '{name}' failed ({})", outcome.status));
        let said = String::from_utf8_lossy(&outcome.stderr);
        Err(said.lines().take(LINES_SHOWN).fold(failure, |failure, line| failure.with_note(line, None)))
    }

    /// The program and its first arguments.
    fn default_compiler(&self) -> Vec<OsString> {
        if self.can_use_gold() {
            vec!["cc".into(), "-fuse-ld=gold".into()]
        } else if self.target.has_host_architecture() {
            vec!["cc".into()]
        } else {
            vec![format!("{}-gcc", self.target.triple().replace("-unknown", "")).into()]
        }
    }

    fn add_options(&self, command: &mut Command) -> io::Result<()> {
        command.args(self.shared.then_some("-shared"));
        command.args(self.linker_options().map(|option| format!("-Wl,{option}")));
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

/// The program and first arguments that `CC` names. As in `make`, it may hold several words.
fn chosen_compiler() -> Option<Vec<OsString>> {
    let chosen = env::var("CC").ok().filter(|chosen| !chosen.trim().is_empty())?;
    if Path::new(&chosen).is_file() {
        return Some(vec![chosen.into()]);
    }
    Some(chosen.split_whitespace().map(OsString::from).collect())
}

/// Where the C compiler looks for libraries and start-up files.
struct SystemFolders(Vec<PathBuf>);

impl SystemFolders {
    /// The compiler answers while the program is being compiled.
    fn ask() -> Option<Child> {
        let mut command = Command::new("cc");
        command.arg("-print-search-dirs").env("LC_ALL", "C");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()
    }

    fn read(compiler: Child) -> Option<Self> {
        let answer = String::from_utf8(compiler.wait_with_output().ok()?.stdout).ok()?;
        let list = answer.lines().find_map(|line| line.strip_prefix("libraries: ="))?;
        Some(Self(env::split_paths(list).collect()))
    }

    fn find(&self, names: &[&str]) -> Option<Vec<PathBuf>> {
        let find = |name| self.0.iter().map(|folder| folder.join(name)).find(|path| path.is_file());
        names.iter().map(find).collect()
    }
}
