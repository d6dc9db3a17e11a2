//! A scratch folder in which tests run `toyc` and the system's tools.

use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, fs};
use tempfile::TempDir;

pub struct Workshop(TempDir);

impl Workshop {
    /// A folder that holds these files, each a name and a text.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let workshop = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::write(workshop.path(name), text).unwrap();
        }
        workshop
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The words of `line` as a command in this folder. `toyc` is the one under test.
    pub fn command(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let program = match words.next().unwrap() {
            "toyc" => env!("CARGO_BIN_EXE_toyc").into(),
            local if local.starts_with("./") => self.path(local),
            tool if ["llvm-", "mlir-", "clang-"].iter().any(|family| tool.starts_with(family)) => {
                [env!("MLIR_SYS_220_PREFIX"), "bin", tool].iter().collect()
            }
            program => program.into(),
        };
        let mut command = Command::new(program);
        command.args(words).current_dir(self.0.path()).env("TOY_CACHE", "0");
        command.env_remove("TOY_NUM_THREADS").env_remove("OMP_NUM_THREADS");
        command
    }

    /// Standard output of a command that must succeed.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    /// Standard error of a command that must exit with 1.
    #[track_caller]
    pub fn refusal(&self, line: &str) -> String {
        let output = outcome(&mut self.command(line));
        assert_eq!(output.status.code(), Some(1), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn file_names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

#[track_caller]
pub fn outcome(command: &mut Command) -> Output {
    command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = outcome(command);
    let [printed, said] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{printed}{said}", output.status);
    printed
}

/// A campaign's setting, from the environment.
pub fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be '{text}'")))
}
