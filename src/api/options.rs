//! How a program is compiled and run.

use super::Error;
use crate::pipeline::{self, MlirFlags, Target, TraceFilter};

/// The highest optimisation level.
const FULL_OPTIMISATION: u8 = 3;

/// How a [`Program`](super::Program) is compiled and run. The default optimises fully for this host.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The optimisation level, from 0 to 3.
    pub level: u8,
    /// Whether to add DWARF for functions, lines and variables.
    pub debug: bool,
    /// The triple of the system to compile for, if it is not this host.
    pub target: Option<String>,
    /// The processor to compile for, if it is not this host's.
    pub cpu: Option<String>,
    /// Libraries for `extern def`: paths, or names as the linker's `-l` takes them.
    pub link: Vec<String>,
    /// How many threads a call may use. By default `TOY_NUM_THREADS`, `OMP_NUM_THREADS`, or else the
    /// cores that the process may use.
    pub threads: Option<usize>,
    /// How MLIR is printed and traced.
    pub mlir: MlirFlags,
}

/// What only the command can ask of a compilation.
#[derive(Clone, Default)]
pub(crate) struct StepOptions {
    pub skipped: Vec<&'static str>,
    pub filter: TraceFilter,
    pub no_cache: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            level: FULL_OPTIMISATION,
            debug: false,
            target: None,
            cpu: None,
            link: Vec::new(),
            threads: None,
            mlir: MlirFlags::default(),
        }
    }
}

impl Options {
    pub(crate) fn for_pipeline(&self, steps: StepOptions) -> Result<pipeline::Options, Error> {
        if self.level > FULL_OPTIMISATION {
            return Err(Error::usage(format!(
                "there is no optimisation level {}; the highest is 3",
                self.level
            )));
        }
        let target = Target::new(self.target.as_deref(), self.cpu.as_deref())
            .map_err(|error| Error::usage(error.message))?;
        Ok(pipeline::Options {
            level: self.level,
            debug: self.debug,
            target,
            flags: self.mlir,
            filter: steps.filter,
            skipped: steps.skipped,
            in_place: Vec::new(),
        })
    }
}
