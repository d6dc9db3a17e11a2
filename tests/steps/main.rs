//! File tests of the optimiser. Each folder beside this file is named after a step, but for `together`.
//!
//! A file is Toy or MLIR. Its `RUN:` lines are commands, which may end in `| FileCheck %s`:
//!
//! | command | does | and gives FileCheck |
//! |---|---|---|
//! | `%form` | optimises | the loop form after the folder's step, or after them all |
//! | `%after` | the same, for a step that must leave one part of a program but changes others | that form |
//! | `%explain` | optimises | what `--explain` says |
//! | `%llvm` | compiles | the LLVM IR |
//! | `%toyc` | runs the program, with made-up data for its tensors | all that it writes |
//! | `%same` | runs it so at `-O0` and at `-O3`, and compares the bits | |
//! | `%scratch N` | fails if the optimised program has a local of more than N elements | |
//!
//! More options may follow, and `not %toyc` expects an error. The processor is x86-64-v3.
//!
//! `%form` fails unless the step changes the form or, in a file named `not-*`, leaves it as it was.
//! If the step fires and is optional, each `%toyc --check` and `%same` is repeated without it.

mod data;
mod file;
mod machine;
mod run;

use file::FileTest;
use libtest_mimic::{Arguments, Failed, Trial};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const TOYC: &str = env!("CARGO_BIN_EXE_toyc");
/// The folder of the tests that are about no one step.
const TOGETHER: &str = "together";
/// The steps into the loop form and out of it, which always fire.
const READ: &str = "read-affine";
const WRITE: &str = "write-affine";

#[derive(Clone)]
struct Step {
    name: String,
    is_optional: bool,
}

fn listed_steps() -> Vec<Step> {
    let list = String::from_utf8(Command::new(TOYC).arg("--list-passes").output().unwrap().stdout).unwrap();
    let step = |line: &str| Step {
        name: line.split(' ').next().unwrap().into(),
        is_optional: !line.ends_with("(required)"),
    };
    list.lines().map(step).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn require_coverage(steps: &[Step], tests: &[FileTest]) -> Result<(), Failed> {
    let mut gaps = Vec::new();
    for step in steps {
        let has = |is_wanted: fn(&FileTest) -> bool| {
            tests.iter().any(|test| test.folder == step.name && is_wanted(test))
        };
        if !has(|test| test.must_fire() && (test.runs("%toyc --check") || test.runs("%same"))) {
            gaps.push(format!("`{}` has no test in which it fires and the result is checked", step.name));
        }
        if !has(|test| !test.must_fire()) && ![READ, WRITE].contains(&&*step.name) {
            gaps.push(format!("`{}` has no test in which it must not fire", step.name));
        }
    }
    if gaps.is_empty() { Ok(()) } else { Err(gaps.join("\n").into()) }
}

fn main() -> ExitCode {
    let steps = listed_steps();
    let folders = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/steps"));
    let files = folders.iter().filter(|path| path.is_dir()).flat_map(|folder| entries(folder));
    let tests: Vec<_> = files.map(FileTest::read).collect();
    let coverage = require_coverage(&steps, &tests);
    let mut trials = vec![Trial::test("every_step_has_tests_of_both_kinds", move || coverage)];
    for test in tests {
        let steps = steps.clone();
        trials.push(Trial::test(format!("{}/{}", test.folder, test.name), move || test.run(&steps)));
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
