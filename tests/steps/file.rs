//! One test's file, and what its name and its `RUN:` lines ask for.

use crate::run::Run;
use crate::{Step, TOGETHER};
use libtest_mimic::Failed;
use std::fs;
use std::path::{Path, PathBuf};

pub struct FileTest {
    pub folder: String,
    pub name: String,
    pub path: PathBuf,
    pub text: String,
}

impl FileTest {
    pub fn read(path: PathBuf) -> Self {
        let name = |path: &Path| path.file_name().unwrap().to_string_lossy().into_owned();
        let text = fs::read_to_string(&path).unwrap();
        Self { folder: name(path.parent().unwrap()), name: name(&path), text, path }
    }

    pub fn must_fire(&self) -> bool {
        !self.name.starts_with("not-")
    }

    pub fn runs(&self, command: &str) -> bool {
        self.run_lines().any(|line| line.starts_with(command))
    }

    fn run_lines(&self) -> impl Iterator<Item = &str> {
        self.text.lines().filter_map(|line| Some(line.split_once("RUN:")?.1.trim()))
    }

    pub fn run(&self, steps: &[Step]) -> Result<(), Failed> {
        let step = steps.iter().find(|step| step.name == self.folder);
        if step.is_none() && self.folder != TOGETHER {
            return Err(format!("there is no step `{}`", self.folder).into());
        }
        if step.is_some() && !self.runs("%form") && (self.must_fire() || !self.runs("%after")) {
            return Err("no line confirms what the step does".into());
        }
        if self.run_lines().next().is_none() {
            return Err("it has no RUN line".into());
        }
        let folder = tempfile::tempdir()?;
        let run = Run { test: self, step, steps, folder: folder.path() };
        self.run_lines()
            .try_for_each(|line| run.line(line).map_err(|why| format!("RUN: {line}\n{why}").into()))
    }
}
