//! Carries out a `RUN:` line.

use crate::file::FileTest;
use crate::machine::{MACHINE, runnable_machine};
use crate::{Step, TOYC, WRITE, data};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// What a command wrote, or why the test fails.
type Outcome = Result<String, String>;

pub struct Run<'a> {
    pub test: &'a FileTest,
    /// The one that the test is about.
    pub step: Option<&'a Step>,
    pub steps: &'a [Step],
    /// For the files that the commands need.
    pub folder: &'a Path,
}

impl Run<'_> {
    pub fn line(&self, line: &str) -> Result<(), String> {
        let (command, check) = line.split_once(" | FileCheck %s").map_or((line, None), |(a, b)| (a, Some(b)));
        let words: Vec<_> = command.split_whitespace().collect();
        let output = match &words[..] {
            ["%form", options @ ..] if self.step.is_some() => self.judged_form(options)?,
            ["%form", options @ ..] => self.final_form(options)?,
            ["%after", options @ ..] if check.is_some() => self.around_step(options)?.1,
            ["%explain", options @ ..] => finish(self.optimiser().arg("--explain").args(options), 0)?,
            ["%llvm", options @ ..] => finish(self.compiler().arg("-emit=llvm").args(options), 0)?,
            ["%toyc", options @ ..] => self.program(options, 0)?,
            ["not", "%toyc", options @ ..] => self.program(options, 1)?,
            ["%same", options @ ..] => self.same_results(options)?,
            ["%scratch", most, options @ ..] => self.scratch_within(most.parse().unwrap(), options)?,
            _ => return Err("there is no such command".into()),
        };
        let Some(options) = check else { return Ok(()) };
        let input = self.folder.join("output");
        fs::write(&input, output).unwrap();
        let mut command = Command::new(file_check());
        command.arg(&self.test.path).arg("--input-file").arg(input).arg("--strict-whitespace");
        command.args(options.split_whitespace());
        finish(&mut command, 0).map(drop)
    }

    fn compiler(&self) -> Command {
        let mut command = Command::new(TOYC);
        command.arg(&self.test.path).args(MACHINE).arg("-opt");
        command
    }

    fn optimiser(&self) -> Command {
        let mut command = self.compiler();
        command.args(["-emit=mlir-affine", "-o"]).arg(self.folder.join("dump.mlir"));
        command
    }

    fn dumps(
        &self,
        shown: impl IntoIterator<Item = String>,
        options: &[&str],
    ) -> Result<Vec<String>, String> {
        let trace = finish(self.optimiser().args(shown).args(options), 0)?;
        let dumps =
            trace.split("// -----// IR Dump ").filter_map(|dump| Some(dump.split_once('\n')?.1.into()));
        Ok(dumps.collect())
    }

    fn around_step(&self, options: &[&str]) -> Result<(String, String), String> {
        let name = &self.step.ok_or("the test is about no one step")?.name;
        let shown = ["before", "after"].map(|when| format!("-mlir-print-ir-{when}={name}"));
        let dumps: Result<[_; 2], _> = self.dumps(shown, options)?.try_into();
        dumps.map(Into::into).map_err(|_| format!("`{name}` did not run exactly once"))
    }

    fn judged_form(&self, options: &[&str]) -> Outcome {
        let (before, after) = self.around_step(options)?;
        match (self.test.must_fire(), before != after) {
            (true, false) => Err(format!("the step did not fire on\n{before}")),
            (false, true) => Err(format!("the step fired on\n{before}and gave\n{after}")),
            _ => Ok(after),
        }
    }

    fn final_form(&self, options: &[&str]) -> Outcome {
        let on_the_form = self.steps.iter().filter(|step| step.name != WRITE);
        let shown = on_the_form.map(|step| format!("-mlir-print-ir-after={}", step.name));
        self.dumps(shown, options)?.pop().ok_or("no step ran".into())
    }

    fn scratch_within(&self, most: u128, options: &[&str]) -> Outcome {
        let form = self.final_form(options)?;
        let elements = |line: &str| -> Option<u128> {
            let (_, shape) = line.trim().strip_prefix("local ")?.strip_suffix(']')?.split_once('[')?;
            Some(shape.split_terminator(", ").map(|size| size.parse::<u128>().unwrap()).product())
        };
        match form.lines().find(|line| elements(line) > Some(most)) {
            Some(line) => Err(format!("`{}` is too large, in\n{form}", line.trim())),
            None => Ok(form),
        }
    }

    fn runner(&self, options: &[&str]) -> Command {
        let mut command = Command::new(TOYC);
        command.arg(&self.test.path).arg("--threads=3").args(runnable_machine());
        command.args(data::arguments(&self.test.text, self.folder)).args(options);
        command
    }

    /// The option that leaves out the step, if it fires and the program must be right without it.
    fn without_step(&self) -> Option<String> {
        let step = self.step.filter(|step| step.is_optional && self.test.must_fire())?;
        Some(format!("--skip-pass={}", step.name))
    }

    fn program(&self, options: &[&str], status: i32) -> Outcome {
        let mut command = self.runner(options);
        let output = finish(&mut command, status)?;
        if let Some(skip) = self.without_step().filter(|_| options.contains(&"--check")) {
            finish(command.arg(skip), status)?;
        }
        Ok(output)
    }

    /// For MLIR, which has no reference, and for programs that would keep the interpreter too long.
    fn same_results(&self, options: &[&str]) -> Outcome {
        let (mut plain, archive) = (None, self.folder.join("results.npz"));
        for variant in ["-O0".into(), "-O3".into()].into_iter().chain(self.without_step()) {
            let printed = finish(self.runner(options).arg(&variant).arg("--out").arg(&archive), 0)?;
            let results = (printed, data::arrays_in(&archive));
            if *plain.get_or_insert_with(|| results.clone()) != results {
                return Err(format!("the results with {variant} are not those with -O0"));
            }
        }
        Ok(String::new())
    }
}

/// All that a command writes, if it ends with this status.
fn finish(command: &mut Command, status: i32) -> Outcome {
    let output = command.output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if output.status.code() == Some(status) {
        return Ok(text);
    }
    Err(format!("{command:?}: {}\n{text}", output.status))
}

/// Debian has it in the first place, and conda-forge in the second.
fn file_check() -> PathBuf {
    let prefix = Path::new(env!("MLIR_SYS_220_PREFIX"));
    let places = ["bin/FileCheck", "libexec/llvm/FileCheck"].map(|place| prefix.join(place));
    places.into_iter().find(|path| path.exists()).unwrap_or("FileCheck".into())
}
