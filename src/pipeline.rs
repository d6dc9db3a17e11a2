//! The one list of passes, in order, and the jobs that run them.
//!
//! ```text
//! typed tree -> mlir -> mlir-affine -> mlir-llvm -> LLVM IR -> JIT, object, library or executable
//! ```
//!
//! MLIR text can enter at any of the three MLIR stages. The verifier runs at the end of each.

mod input;
mod observer;
mod signature;
mod steps;

pub use crate::backend::{Artifact, Loadable, Target};
pub use input::mlir_depth;
pub use observer::{MlirFlags, TraceFilter};
pub use signature::entry_signature;
pub use steps::STEPS;

use crate::affine::{self, Callees, Explanation};
use crate::backend::{self, Codegen, passes as to_llvm};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::emit::emit;
use crate::ir::{self, Module};
use crate::runtime::{Place, Signature};
use crate::sema::tree::Program;
use crate::{lower, passes};
use observer::Observer;

#[derive(Clone, Debug, Hash)]
pub struct Options {
    /// From 0 to 3.
    pub level: u8,
    pub debug: bool,
    pub target: Target,
    pub flags: MlirFlags,
    pub filter: TraceFilter,
    /// The names of the optional [`STEPS`] that are left out.
    pub skipped: Vec<&'static str>,
    /// Parts of the entry's parameters, each with the part of its results in whose memory it arrives.
    pub in_place: Vec<(Place, Place)>,
}

impl Options {
    /// Whether compiling reports on itself as it goes.
    pub fn traces(&self) -> bool {
        let MlirFlags { print_ir_before_all, print_ir_after_all, timing, .. } = self.flags;
        let TraceFilter { before, after, only_changes } = &self.filter;
        print_ir_before_all || print_ir_after_all || timing || *only_changes || before.len() + after.len() > 0
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Toy,
    Affine,
    Llvm,
}

#[derive(Clone, Copy)]
pub enum Input<'a> {
    Program(&'a Program),
    /// The text of any stage.
    Mlir {
        file: FileId,
        entry: &'a str,
    },
}

/// One program to compile. Each method runs the passes afresh, as far as it needs.
pub struct Job<'a> {
    pub input: Input<'a>,
    pub sources: &'a Sources,
    pub options: &'a Options,
    /// What `--link` names.
    pub links: &'a [String],
}

impl Job<'_> {
    pub fn dump(&self, stage: Stage) -> Result<String, Diagnostic> {
        self.run(stage, |run| Ok(self.options.flags.print(&run.module)))
    }

    pub fn explain(&self) -> Result<String, Diagnostic> {
        self.run(Stage::Affine, |run| Ok(run.explanation.render(self.sources)))
    }

    /// The file's bytes, for the caller to write.
    pub fn build(&self, artifact: Artifact) -> Result<Vec<u8>, Diagnostic> {
        let build = || {
            let mut run = Run::start(self)?;
            if artifact == Artifact::Executable && stage_of(&run.module) < Stage::Llvm {
                run = run.advance(Stage::Affine)?;
                run.print_results()?;
            }
            run.advance(Stage::Llvm)?.generate(|codegen| codegen.build(artifact))
        };
        let bytes = if artifact == Artifact::Header { build() } else { self.warming_up(build) };
        bytes.map_err(|error| self.located(error))
    }

    pub fn jit(&self) -> Result<Loadable, Diagnostic> {
        self.warming_up(|| self.run(Stage::Llvm, |run| run.generate(|codegen| codegen.jit())))
    }

    fn warming_up<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.options.flags.disable_threading {
            true => work(),
            false => backend::while_llvm_warms_up(&self.options.target, self.options.level, work),
        }
    }

    fn run<T>(
        &self,
        goal: Stage,
        finish: impl FnOnce(Run) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        Run::start(self)
            .and_then(|run| run.advance(goal))
            .and_then(finish)
            .map_err(|error| self.located(error))
    }

    fn located(&self, error: Diagnostic) -> Diagnostic {
        match self.input {
            Input::Program(_) => error,
            Input::Mlir { file, .. } => input::locate(error, self.sources, file),
        }
    }
}

/// A job on its way through the passes.
struct Run<'a> {
    job: &'a Job<'a>,
    module: Module,
    observer: Observer,
    explanation: Explanation,
    is_optimised: bool,
    /// Whether the entry now prints its results instead of giving them.
    prints_results: bool,
}

impl<'a> Run<'a> {
    fn start(job: &'a Job<'a>) -> Result<Self, Diagnostic> {
        let mut observer = Observer::new(job.options.flags, job.options.filter.clone());
        let sources = job.sources;
        let module = match job.input {
            Input::Program(program) => observer.time("emit", || emit(program, sources, job.options.debug)),
            Input::Mlir { file, .. } => observer.time("parse", || input::parse(sources, file))?,
        };
        Ok(Self {
            job,
            module,
            observer,
            explanation: Explanation::default(),
            is_optimised: false,
            prints_results: false,
        })
    }

    fn advance(mut self, goal: Stage) -> Result<Self, Diagnostic> {
        let start = stage_of(&self.module);
        if start > goal {
            return Err(Diagnostic::unplaced(
                "the input is already lowered past the stage that was asked for",
            ));
        }
        if start == Stage::Toy {
            self.verify()?;
            // Without optimisation, this stage's dump shows the program as written: still generic.
            if goal > Stage::Toy || self.job.options.level > 0 {
                self.transform_toy()?;
            }
            if goal > Stage::Toy {
                self.lower_to_affine()?;
            }
        }
        if start <= Stage::Affine && goal >= Stage::Affine && !self.is_optimised {
            self.optimise(start)?;
        }
        if goal == Stage::Llvm {
            backend::select_entry(&self.module, self.entry_name(), self.job.sources)?;
            if start < Stage::Llvm {
                self.lower_to_llvm()?;
            }
        }
        Ok(self)
    }

    fn transform_toy(&mut self) -> Result<(), Diagnostic> {
        self.infer_shapes()?;
        if self.job.options.level > 0 {
            self.infallible("forward-variables", passes::forward_variables)?;
            self.infallible("inline", passes::inline)?;
            self.infallible("fold", passes::fold)?;
            self.infallible("cse", passes::cse)?;
            self.infallible("sink-masks", passes::sink_masks)?;
            self.infallible("remove-dead-code", passes::remove_dead_code)?;
        }
        self.verify()
    }

    fn infer_shapes(&mut self) -> Result<(), Diagnostic> {
        let (entry, sources) = (self.entry_name(), self.job.sources);
        self.observer
            .pass("infer-shapes", &mut self.module, |module| passes::infer_shapes(module, entry, sources))
    }

    fn lower_to_affine(&mut self) -> Result<(), Diagnostic> {
        let Options { level, debug, ref target, .. } = *self.job.options;
        let in_place = match self.job.input {
            Input::Program(program) => signature::shared_leaves(program, &self.job.options.in_place),
            Input::Mlir { .. } => Vec::new(),
        };
        let options = lower::Options { level, debug, machine: target.machine(), in_place };
        let lower = |module: &mut Module| Ok::<_, Diagnostic>(lower::lower(module, &options));
        self.explanation = self.observer.pass("lower", &mut self.module, lower)?;
        // The optimiser reads all of it at once, and what that writes is verified.
        if level == 0 || cfg!(debug_assertions) { self.verify() } else { Ok(()) }
    }

    /// Takes affine MLIR to affine MLIR, wherever it came from.
    fn optimise(&mut self, input: Stage) -> Result<(), Diagnostic> {
        self.is_optimised = true;
        if input == Stage::Affine {
            if affine::has_views(&self.module) {
                self.stock("affine-fold-memref-alias-ops")?;
                self.stock("affine-expand-index-ops-as-affine")?;
                self.verify()?;
            }
            self.infallible("describe-entries", |module| {
                affine::describe_entries(module, &Callees::of(module))
            })?;
        }
        if self.job.options.level == 0 {
            return Ok(());
        }
        self.explanation =
            steps::optimise(&self.module, input == Stage::Affine, self.job.options, &mut self.observer);
        self.verify()
    }

    fn print_results(&mut self) -> Result<(), Diagnostic> {
        backend::select_entry(&self.module, self.entry_name(), self.job.sources)?;
        let signature = self.signature()?;
        self.prints_results = signature.parameters.is_empty() && !signature.results.is_empty();
        if self.prints_results {
            self.infallible("print-results", |module| to_llvm::print_results(module, &signature))?;
            self.verify()?;
        }
        Ok(())
    }

    fn lower_to_llvm(&mut self) -> Result<(), Diagnostic> {
        let Options { level, debug, .. } = *self.job.options;
        self.pass("inline-helpers", to_llvm::inline_helpers)?;
        self.pass("pass-sizes", to_llvm::pass_sizes)?;
        self.pass("name-symbols", to_llvm::name_symbols)?;
        self.pass("guard-recursion", to_llvm::guard_recursion)?;
        self.pass("lower-stops", to_llvm::lower_stops)?;
        self.pass("outline-parallel-loops", to_llvm::outline_parallel_loops)?;
        self.stock("lower-affine")?;
        if level == 0 {
            self.pass("sum-pairwise", to_llvm::sum_pairwise)?;
        }
        self.pass("place-buffers", to_llvm::place_buffers)?;
        if level > 0 {
            self.pass("mark-scalar-work", to_llvm::mark_scalar_work)?;
            self.pass("split-long-functions", to_llvm::split_long_functions)?;
        } else if debug {
            self.pass("prepare-stepping", to_llvm::prepare_stepping)?;
        }
        if debug {
            let file = self.main_file();
            self.pass("describe-for-debugger", |module| {
                to_llvm::describe_for_debugger(module, file, level > 0)
            })?;
        } else {
            self.pass("drop-debug-variables", to_llvm::drop_debug_variables)?;
        }
        self.pass("lower-prints", to_llvm::lower_prints)?;
        self.pass("call-libm", to_llvm::call_libm)?;
        self.pass("lower-memrefs", to_llvm::lower_memrefs)?;
        self.stock("convert-scf-to-cf")?;
        self.stock("convert-to-llvm")?;
        self.verify()
    }

    fn generate<T>(mut self, finish: impl FnOnce(Codegen) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        let Job { sources, options, links, .. } = *self.job;
        let codegen = Codegen {
            module: &self.module,
            signature: &self.signature()?,
            sources,
            main_file: self.main_file(),
            target: &options.target,
            level: options.level,
            debug: options.debug,
            links,
            threading: !options.flags.disable_threading,
        };
        self.observer.time("generate-code", || finish(codegen))
    }

    /// A typed tree knows the names of struct fields, which MLIR's types do not keep.
    fn signature(&self) -> Result<Signature, Diagnostic> {
        let Input::Program(program) = self.job.input else { return backend::stated_signature(&self.module) };
        let mut signature = entry_signature(program);
        if self.prints_results {
            signature.results.clear();
        }
        Ok(signature)
    }

    fn entry_name(&self) -> &'a str {
        match self.job.input {
            Input::Program(program) => &program.functions[program.entry.0].name,
            Input::Mlir { entry, .. } => entry,
        }
    }

    fn main_file(&self) -> &'a str {
        match self.job.input {
            Input::Program(program) => self.job.sources.place(program.functions[program.entry.0].span).file,
            Input::Mlir { file, .. } => self.job.sources.name(file),
        }
    }

    fn pass(
        &mut self,
        name: &'static str,
        pass: impl FnOnce(&Module) -> Result<(), ir::Error>,
    ) -> Result<(), Diagnostic> {
        let outcome = self.observer.pass(name, &mut self.module, |module| pass(module));
        outcome.map_err(|error| error.to_diagnostic(self.job.sources))
    }

    fn infallible(&mut self, name: &'static str, pass: impl FnOnce(&Module)) -> Result<(), Diagnostic> {
        self.observer.pass(name, &mut self.module, |module| {
            pass(module);
            Ok(())
        })
    }

    /// Runs a pass that mlir/Registry.cpp registers.
    fn stock(&mut self, name: &'static str) -> Result<(), Diagnostic> {
        let outcome = self.observer.pass(name, &mut self.module, |module| module.run_passes(name));
        outcome.map_err(|error| error.to_diagnostic(self.job.sources))
    }

    fn verify(&mut self) -> Result<(), Diagnostic> {
        self.observer
            .time("verify", || self.module.verify())
            .map_err(|error| error.to_diagnostic(self.job.sources))
    }
}

/// The earliest stage that any function of the module belongs to.
fn stage_of(module: &Module) -> Stage {
    let stages = module.body().ops().into_iter().filter_map(|op| match op.name() {
        "toy.func" => Some(Stage::Toy),
        "func.func" => Some(Stage::Affine),
        "llvm.func" => Some(Stage::Llvm),
        _ => None,
    });
    stages.min().unwrap_or(Stage::Toy)
}

#[cfg(test)]
mod tests;
