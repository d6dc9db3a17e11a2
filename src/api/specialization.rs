//! A function whose argument types are fixed: what can be compiled, shown and run.

use super::analysis::{self, Analysis, Request, Tree};
use super::bind::{self, Bound};
use super::cached::{self, Cached};
use super::out::{self, InPlace};
use super::stack::{no_stack, stage};
use super::{Argument, Error, Options, Out, StepOptions};
use crate::cache::Slot;
use crate::diagnostics::{Diagnostic, FileId, Sources, Span, counted};
use crate::model::{Stop, Value};
use crate::pipeline::{Artifact, Input, Job, Loadable, Stage, mlir_depth};
use crate::runtime::{self, CallOptions, Destination, Signature, foreign::Libraries, interrupt};
use crate::sema::{self, tree};
use crate::{reference, stack};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

/// What [`Specialization::emit`] can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The program's tree, with its names resolved, its types and its conversions.
    Tree,
    /// MLIR in the toy dialect.
    Mlir,
    /// MLIR of loops, buffers and vectors.
    MlirAffine,
    /// MLIR in the LLVM dialect.
    MlirLlvm,
    /// LLVM IR, after optimisation.
    Llvm,
    /// Assembly.
    Assembly,
    /// An object file that exports the C interface.
    Object,
    /// A shared library that exports the C interface.
    SharedLibrary,
    /// A program that runs the function.
    Executable,
    /// The declarations of the C interface.
    Header,
}

/// A function for one set of argument types and `const` values. It is compiled when first called.
pub struct Specialization {
    sources: Sources,
    code: Code,
    options: Options,
    steps: StepOptions,
    /// For each argument, whether it is compiled in. Empty if none is.
    is_const: Vec<bool>,
    in_place: InPlace,
    /// Where the code is kept for later processes.
    slot: Option<Slot>,
    /// Code from the slot, until it is loaded.
    found: Mutex<Option<Loadable>>,
    compiled: OnceLock<Result<runtime::Function, Error>>,
}

enum Code {
    Tree(Analysis),
    Mlir { file: FileId, entry: String },
}

impl Specialization {
    fn new(sources: Sources, code: Code, options: Options, steps: StepOptions) -> Self {
        let (is_const, in_place, slot, found, compiled) = Default::default();
        Self { sources, code, options, steps, is_const, in_place, slot, found, compiled }
    }

    /// Analyses the request, unless the cache has its code.
    pub(super) fn requested(request: Request, is_const: Vec<bool>, in_place: InPlace) -> Result<Self, Error> {
        let program = request.program.clone();
        let (sources, options, steps) =
            (program.sources.clone(), program.options.clone(), program.steps.clone());
        let given = Some((&request.arguments[..], &in_place));
        let slot = cached::slot(&sources, &request.entry, given, &options, &steps);
        let (analysis, found) = match slot.as_ref().and_then(Slot::load) {
            Some(Cached { code, span }) => {
                (Analysis::recalled(code.signature().clone(), span, request), Some(code))
            }
            None => (Analysis::new(request.analyze()?, Some(request)), None),
        };
        Ok(Self {
            is_const,
            in_place,
            slot,
            found: found.into(),
            ..Self::new(sources, Code::Tree(analysis), options, steps)
        })
    }

    pub(crate) fn from_tree(sources: Sources, tree: tree::Program, options: Options) -> Self {
        let code = Code::Tree(Analysis::new(analysis::shared(tree), None));
        Self::new(sources, code, options, StepOptions::default())
    }

    /// The text may be of any MLIR stage.
    pub(crate) fn from_mlir(
        name: &str,
        text: &str,
        entry: &str,
        options: Options,
        steps: StepOptions,
    ) -> Self {
        let mut sources = Sources::default();
        let code = Code::Mlir { file: sources.add(name, text), entry: entry.into() };
        let slot = cached::slot(&sources, entry, None, &options, &steps);
        let found = slot.as_ref().and_then(Slot::load).map(|Cached { code, .. }| code);
        Self { slot, found: found.into(), ..Self::new(sources, code, options, steps) }
    }

    /// Runs the compiled code on the calling thread. What it prints goes to standard output.
    ///
    /// The arguments are those of [`Function::call`](super::Function::call). The values given for
    /// `const` parameters are not looked at again.
    pub fn call(&self, arguments: &[Argument]) -> Result<Vec<Value>, Error> {
        self.run_compiled(arguments, None)?.map_err(|stop| self.stopped(stop))
    }

    /// Like [`Self::call`], but writes what the program prints to `printed`, a line at a time.
    pub fn call_capturing(
        &self,
        arguments: &[Argument],
        printed: &mut dyn Write,
    ) -> Result<Vec<Value>, Error> {
        self.run_compiled(arguments, Some(printed))?.map_err(|stop| self.stopped(stop))
    }

    /// As [`Function::call_into`](super::Function::call_into). What the program prints goes to `printed`,
    /// or else to standard output.
    pub fn call_into<'a>(
        &self,
        arguments: &[Argument],
        outs: impl IntoIterator<Item = Out<'a>>,
        printed: Option<&mut dyn Write>,
    ) -> Result<Vec<Value>, Error> {
        let outs = Vec::from_iter(outs);
        if outs.is_empty() {
            return self.run_compiled(arguments, printed)?.map_err(|stop| self.stopped(stop));
        }
        self.check_in_place(arguments)?;
        out::with_destinations(self.signature()?, arguments, outs, |arguments, destinations| {
            self.run_into(arguments, destinations, printed)?.map_err(|stop| self.stopped(stop))
        })
    }

    /// How many results a call gives.
    pub fn result_count(&self) -> Result<usize, Error> {
        Ok(self.signature()?.results.len())
    }

    /// Runs on the reference interpreter, which is slow and uses no MLIR, printing to `printed`.
    pub fn interpret(
        &self,
        arguments: &[Argument],
        printed: &mut (dyn Write + Send),
    ) -> Result<Vec<Value>, Error> {
        self.run_reference(arguments, printed)?.map_err(|stop| self.stopped(stop))
    }

    /// Compiles now, so that the first call need not.
    pub fn compile(&self) -> Result<(), Error> {
        self.compiled().map(drop)
    }

    /// The contents of a file: text, but for objects, libraries and executables.
    pub fn emit(&self, output: Output) -> Result<Vec<u8>, Error> {
        let dump = |stage| self.job(|job| job.dump(stage)).map(String::into_bytes);
        let build = |artifact| self.job(|job| job.build(artifact));
        match output {
            Output::Tree => {
                let tree = self.tree()?;
                stage(tree.depth(), || Ok(sema::dump(&tree, &self.sources).into_bytes()))
            }
            Output::Mlir => dump(Stage::Toy),
            Output::MlirAffine => dump(Stage::Affine),
            Output::MlirLlvm => dump(Stage::Llvm),
            Output::Llvm => build(Artifact::LlvmIr),
            Output::Assembly => build(Artifact::Assembly),
            Output::Object => build(Artifact::Object),
            Output::SharedLibrary => build(Artifact::SharedLibrary),
            Output::Executable => {
                self.job_on(Analysis::tree_for_executable, |job| job.build(Artifact::Executable))
            }
            Output::Header => build(Artifact::Header),
        }
    }

    /// Reports each source line's fusion, vectors, tiles, threads and allocations.
    pub fn explain(&self) -> Result<String, Error> {
        self.job(|job| job.explain())
    }

    /// Of MLIR text, only compiling it can tell.
    pub(crate) fn signature(&self) -> Result<&Signature, Error> {
        match &self.code {
            Code::Tree(analysis) => Ok(&analysis.signature),
            Code::Mlir { .. } => Ok(self.compiled()?.signature()),
        }
    }

    pub(crate) fn tree(&self) -> Result<Tree, Error> {
        match &self.code {
            Code::Tree(analysis) => analysis.tree(),
            Code::Mlir { .. } => {
                Err(Error::usage("the tree and the reference interpreter need Toy source, not MLIR"))
            }
        }
    }

    /// The outer error is a failure to start.
    pub(crate) fn run_compiled(
        &self,
        arguments: &[Argument],
        capture: Option<&mut dyn Write>,
    ) -> Result<Result<Vec<Value>, Stop>, Error> {
        if !self.in_place.is_empty() {
            self.check_in_place(arguments)?;
        }
        self.run_into(arguments, &[], capture)
    }

    /// Code that updates an argument where it lies looks for it nowhere else, and other code would trip over it.
    fn check_in_place(&self, arguments: &[Argument]) -> Result<(), Error> {
        match out::in_place(self.passed(arguments)) == self.in_place {
            true => Ok(()),
            false => {
                Err(Error::argument("the function was compiled for other arguments to be its `out` arrays"))
            }
        }
    }

    fn run_into(
        &self,
        arguments: &[Argument],
        destinations: &[Option<Destination>],
        capture: Option<&mut dyn Write>,
    ) -> Result<Result<Vec<Value>, Stop>, Error> {
        let function = self.compiled()?;
        let bound = self.bind(function.signature(), arguments)?;
        let leaves: Vec<_> = bound.iter().map(Bound::leaf).collect();
        let capture = capture.map(|output| output as &mut dyn Write);
        let ending =
            function.call(&leaves, CallOptions { threads: self.options.threads, capture, destinations });
        Ok(ending.map_err(|stop| self.placed(stop)))
    }

    /// The outer error is a failure to start.
    pub(crate) fn run_reference(
        &self,
        arguments: &[Argument],
        printed: &mut (dyn Write + Send),
    ) -> Result<Result<Vec<Value>, Stop>, Error> {
        let (tree, signature) = (self.tree()?, self.signature()?);
        let mut leaves = self.bind(signature, arguments)?.into_iter();
        let values = signature.parameters.iter().map(|(_, ty)| bind::assemble(ty, &mut leaves)).collect();
        let libraries =
            Libraries::open(&self.options.link).map_err(|error| Error::compile(&self.sources, &[error]))?;
        let is_stopped = AtomicBool::new(false);
        let run = || reference::run(&tree, values, &libraries, printed, &is_stopped);
        let meanwhile = || is_stopped.store(is_stopped.load(Relaxed) || interrupt::is_wanted(), Relaxed);
        stack::on_thread_for_depth(tree.depth(), run, meanwhile).map_err(no_stack)
    }

    /// An error from no one operation, such as a result that cannot be allocated, is the entry's.
    fn placed(&self, stop: Stop) -> Stop {
        match (stop, &self.code) {
            (Stop::Error(error), Code::Tree(analysis)) if error.span.is_none() => {
                Stop::Error(Diagnostic { span: Some(analysis.span), ..error })
            }
            (stop, _) => stop,
        }
    }

    pub(crate) fn stopped(&self, stop: Stop) -> Error {
        Error::stopped(&self.sources, stop)
    }

    fn bind<'a>(&self, signature: &Signature, arguments: &'a [Argument]) -> Result<Vec<Bound<'a>>, Error> {
        check_count(&signature.name, self.is_const.len().max(signature.parameters.len()), arguments)?;
        bind::bind(&signature.parameters, self.passed(arguments))
    }

    /// The arguments that are not compiled in.
    fn passed<'a, 'data>(
        &self,
        arguments: &'a [Argument<'data>],
    ) -> impl Iterator<Item = &'a Argument<'data>> {
        let is_passed = |&(position, _): &(usize, _)| self.is_const.get(position) != Some(&true);
        arguments.iter().enumerate().filter(is_passed).map(|(_, argument)| argument)
    }

    fn compiled(&self) -> Result<&runtime::Function, Error> {
        self.compiled.get_or_init(|| self.load()).as_ref().map_err(Error::clone)
    }

    fn load(&self) -> Result<runtime::Function, Error> {
        let found = self.found.lock().unwrap_or_else(PoisonError::into_inner).take();
        let code = found.map_or_else(|| self.generate(), Ok)?;
        stage(0, || Ok(code.load(&self.options.link)))?.map_err(|error| {
            let start_of_mlir = matches!(self.code, Code::Mlir { .. }).then(Span::default);
            Error::compile(&self.sources, &[Diagnostic { span: error.span.or(start_of_mlir), ..error }])
        })
    }

    /// Runs the compiler, and keeps nothing of its work but the code.
    fn generate(&self) -> Result<Loadable, Error> {
        let mut cached = Cached { code: self.job(|job| job.jit())?, span: Span::default() };
        if let Code::Tree(analysis) = &self.code {
            cached.span = analysis.span;
            analysis.release_tree();
        }
        if let Some(slot) = &self.slot {
            // Its types nest as deep as the program's structs do.
            _ = stack::for_depth(0, || slot.store(&cached));
        }
        Ok(cached.code)
    }

    fn job<T>(&self, work: impl FnOnce(&Job) -> Result<T, Diagnostic>) -> Result<T, Error> {
        self.job_on(Analysis::tree, work)
    }

    fn job_on<T>(
        &self,
        tree_of: fn(&Analysis) -> Result<Tree, Error>,
        work: impl FnOnce(&Job) -> Result<T, Diagnostic>,
    ) -> Result<T, Error> {
        let tree;
        let (input, depth) = match &self.code {
            Code::Tree(analysis) => {
                tree = tree_of(analysis)?;
                (Input::Program(&tree), tree.depth())
            }
            Code::Mlir { file, entry } => {
                (Input::Mlir { file: *file, entry }, mlir_depth(self.sources.text(*file)))
            }
        };
        stage(depth, || {
            let options = self.options.for_pipeline(self.steps.clone())?;
            let options = &crate::pipeline::Options { in_place: self.in_place.clone(), ..options };
            let job = Job { input, sources: &self.sources, options, links: &self.options.link };
            work(&job).map_err(|error| Error::compile(&self.sources, &[error]))
        })
    }
}

impl std::fmt::Debug for Specialization {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Specialization").field("options", &self.options).finish_non_exhaustive()
    }
}

pub(super) fn check_count(function: &str, expected: usize, arguments: &[Argument]) -> Result<(), Error> {
    match arguments.len() {
        given if given == expected => Ok(()),
        given => {
            Err(Error::argument(format!("'{function}' takes {}, not {given}", counted(expected, "argument"))))
        }
    }
}
