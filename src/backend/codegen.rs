//! The one way from the `mlir-llvm` stage to machine code: translate, add the glue, optimise.

use super::glue::{CALL_ENTRY, FREE, Glue};
use super::link::Link;
use super::passes::{self, EXTERN_PREFIX};
use super::precompiled::{CLEAN_UPS, Precompiled};
use super::target::TargetMachine;
use super::{Loadable, Target, entry, llvm, optimiser};
use crate::diagnostics::{Diagnostic, Sources};
use crate::ir::{Module, Op};
use crate::runtime::{Signature, Site, foreign};
use llvm_sys::target_machine::LLVMCodeGenFileType::{LLVMAssemblyFile, LLVMObjectFile};
use rustc_hash::FxHashSet;

/// What the runtime adds to a library's exports.
const ERROR_EXPORTS: [&str; 2] = ["toy_last_error", "toy_last_error_text"];

/// A file that can be built ahead of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Artifact {
    /// A library's LLVM IR, after optimisation.
    LlvmIr,
    /// A library's assembly.
    Assembly,
    /// An object file that exports the C interface.
    Object,
    /// A shared library that exports the C interface.
    SharedLibrary,
    /// A program that runs the entry.
    Executable,
    /// The C interface's declarations.
    Header,
}

/// Who calls the entry.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Caller {
    Jit,
    Library,
    Executable,
}

/// A module of the `mlir-llvm` stage, and all else that its code depends on.
pub struct Codegen<'a> {
    pub module: &'a Module,
    pub signature: &'a Signature,
    pub sources: &'a Sources,
    pub main_file: &'a str,
    pub target: &'a Target,
    pub level: u8,
    pub debug: bool,
    pub links: &'a [String],
    /// Whether a second thread may share the work.
    pub threading: bool,
}

impl Codegen<'_> {
    pub fn jit(&self) -> Result<Loadable, Diagnostic> {
        self.target.check_runs_here()?;
        let (context, machine) = (llvm::Context::new(), self.target.llvm(self.level));
        let mut module = self.translate(&context, &machine, Caller::Jit)?;
        module.run_passes(&self.pipeline(), &machine);
        module.insert_polls(CALL_ENTRY, self.signature);
        Ok(Loadable {
            object: module.generate(&machine, LLVMObjectFile).map_err(Diagnostic::unplaced)?,
            signature: self.signature.clone(),
            sites: self.sites(),
            externs: self.externs().into_iter().map(|(name, op)| (name.into(), self.site_of(op))).collect(),
            has_debug_information: self.debug,
        })
    }

    pub fn build(&self, artifact: Artifact) -> Result<Vec<u8>, Diagnostic> {
        let context = llvm::Context::new();
        // One machine for all steps, as its tables take milliseconds to set up.
        let machine = self.target.llvm(self.level);
        let whole = || self.whole_library(&context, &machine);
        let generate = |kind| whole()?.generate(&machine, kind).map_err(Diagnostic::unplaced);
        let link = |caller| self.link(caller, self.translate(&context, &machine, caller)?, &machine);
        match artifact {
            Artifact::Header => Ok(super::header::header(self.signature, &self.c_name()?).into_bytes()),
            Artifact::LlvmIr => Ok(whole()?.text().into_bytes()),
            Artifact::Assembly => generate(LLVMAssemblyFile),
            Artifact::Object => generate(LLVMObjectFile),
            Artifact::SharedLibrary => link(Caller::Library),
            Artifact::Executable => link(Caller::Executable),
        }
    }

    /// An optimised library, with the parts of the runtime that it uses, as one module.
    fn whole_library<'c>(
        &self,
        context: &'c llvm::Context,
        machine: &TargetMachine,
    ) -> Result<llvm::Module<'c>, Diagnostic> {
        let mut module = self.translate(context, machine, Caller::Library)?;
        module.run_passes(&self.pipeline(), machine);
        bind_externs(&mut module, &self.extern_names());
        module.link(Precompiled::of(self.target)?.bitcode).map_err(Diagnostic::unplaced)?;
        module.hide_all_but(&[&self.c_name()?, ERROR_EXPORTS[0], ERROR_EXPORTS[1], FREE]);
        module.annotate_functions(&self.target.function_attributes());
        module.run_passes("globaldce", machine);
        Ok(module)
    }

    /// Objects for the linker. Two threads make one each, unless debug information ties them together.
    fn objects(&self, mut module: llvm::Module, machine: &TargetMachine) -> Result<Vec<Vec<u8>>, Diagnostic> {
        let (target, level) = (self.target, self.level);
        let (pipeline, externs) = (self.pipeline(), self.extern_names());
        let compile = |mut part: llvm::Module, machine: &TargetMachine| {
            part.run_passes(&pipeline, machine);
            bind_externs(&mut part, &externs);
            part.generate(machine, LLVMObjectFile)
        };
        let compile_half = |bitcode: &[u8]| {
            compile(llvm::Module::parse(&llvm::Context::new(), bitcode)?, &target.llvm(level))
        };
        let half = if self.threading && !self.debug { module.split_off_half() } else { None };
        std::thread::scope(|scope| {
            let start =
                |bitcode| std::thread::Builder::new().spawn_scoped(scope, move || compile_half(bitcode));
            let helper = half.as_deref().map(start).transpose();
            let helper =
                helper.map_err(|cause| Diagnostic::unplaced(format!("cannot start a thread: {cause}")))?;
            let own = compile(module, machine);
            let other = helper.map(|helper| helper.join().expect("generating code does not panic"));
            [own].into_iter().chain(other).collect::<Result<_, _>>().map_err(Diagnostic::unplaced)
        })
    }

    fn pipeline(&self) -> String {
        optimiser::pipeline(self.level, passes::has_scalar_work(self.module))
    }

    /// The program and its glue, ready to be optimised.
    fn translate<'c>(
        &self,
        context: &'c llvm::Context,
        machine: &TargetMachine,
        caller: Caller,
    ) -> Result<llvm::Module<'c>, Diagnostic> {
        self.check_is_supported()?;
        let mut module = llvm::Module::translate(context, self.module)
            .map_err(|error| error.to_diagnostic(self.sources))?;
        module.set_source_name(self.main_file);
        module.set_target(machine);
        Precompiled::of(self.target)?.introduce(&mut module).map_err(Diagnostic::unplaced)?;
        let export = self.add_glue(&module, caller)?;
        if caller != Caller::Jit {
            self.check_externs_are_foreign(&module)?;
        }
        module.hide_all_but(&[&export, FREE]);
        module.annotate_functions(&self.target.function_attributes());
        module.verify().map_err(Diagnostic::unplaced)?;
        // Loops that repeat, as in a model's layers, are optimised once. That would mix up their lines.
        let merges = self.level > 0 && !self.debug;
        module.run_passes(if merges { "globaldce,mergefunc" } else { "globaldce" }, machine);
        Ok(module)
    }

    /// Connects the entry to its caller, and gives the symbol that the caller needs.
    fn add_glue(&self, module: &llvm::Module, caller: Caller) -> Result<String, Diagnostic> {
        let entry = entry::entry(self.module);
        let located = |message: String| self.site_of(entry).error(&message);
        let function = module.function(entry.symbol_name().unwrap_or_default());
        if caller == Caller::Executable {
            if let Some((name, _)) = self.signature.parameters.first() {
                return Err(located(format!("an executable has no way to receive the parameter '{name}'"))
                    .with_note("make it a const parameter, or build a library with -emit=shared", None));
            }
            if !self.signature.results.is_empty() {
                return Err(located(
                    "to print its results, an executable needs an earlier stage as input".into(),
                ));
            }
        }
        let glue = Glue::new(module);
        let function = function.ok_or_else(|| located("the entry needs a name, in UTF-8".into()))?;
        glue.define_entry_call(function, self.signature).map_err(located)?;
        let (export, runner) = match caller {
            Caller::Jit => return Ok(CALL_ENTRY.into()),
            Caller::Library => (self.c_name()?, "rt.run_for_library"),
            Caller::Executable => ("main".into(), "rt.run_for_executable"),
        };
        let sites: Vec<_> = self.sites().iter().map(|site| site.frame(self.sources)).collect();
        glue.define_c_function(&export, self.signature, runner, &sites);
        if self.signature.allocates_results() {
            glue.define_free();
        }
        glue.run_at_unload(
            CLEAN_UPS.iter().filter(|(used, _)| self.calls(used)).map(|&(_, clean_up)| clean_up),
        );
        Ok(export)
    }

    /// No assembler is linked in, and the JIT would silently skip a constructor.
    fn check_is_supported(&self) -> Result<(), Diagnostic> {
        let unsupported = |op: Op| match op.name() {
            "llvm.mlir.global_ctors" | "llvm.mlir.global_dtors" => Some("a global constructor or destructor"),
            "llvm.inline_asm" => Some("inline assembly"),
            "builtin.module" => op.attribute("llvm.module_asm").map(|_| "inline assembly"),
            _ => None,
        };
        match self.module.op().walk().into_iter().find_map(|op| Some((op, unsupported(op)?))) {
            Some((op, what)) => Err(self.site_of(op).error(&format!("{what} is not supported"))),
            None => Ok(()),
        }
    }

    fn check_externs_are_foreign(&self, module: &llvm::Module) -> Result<(), Diagnostic> {
        let defined: FxHashSet<_> = module.defined_names().collect();
        match self.externs().into_iter().find(|&(name, _)| defined.contains(name)) {
            Some((name, declaration)) => {
                Err(self.site_of(declaration).error(&format!("the compiled code itself defines '{name}'")))
            }
            None => Ok(()),
        }
    }

    fn link(
        &self,
        caller: Caller,
        module: llvm::Module,
        machine: &TargetMachine,
    ) -> Result<Vec<u8>, Diagnostic> {
        let shared = caller == Caller::Library;
        let link = Link { target: self.target, shared, debug: self.debug, libraries: self.links };
        link.run(&self.objects(module, machine)?, Precompiled::of(self.target)?.object).map_err(|error| {
            // The linker's own words name no line of the program.
            let is_undefined = |name: &str| {
                let spellings = [
                    format!("reference to `{name}'"),
                    format!("reference to '{name}'"),
                    format!("symbol: {name}"),
                ];
                error.notes.iter().any(|(line, _)| spellings.iter().any(|spelling| line.ends_with(spelling)))
            };
            let undefined = self.externs().into_iter().find(|(name, _)| is_undefined(name));
            undefined.map_or(error, |(name, declaration)| self.missing(name, declaration))
        })
    }

    /// The name under which a library exports the entry.
    fn c_name(&self) -> Result<String, Diagnostic> {
        let name = &self.signature.name;
        let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_word
            || name == "free" && self.signature.allocates_results()
            || ERROR_EXPORTS.contains(&format!("toy_{name}").as_str())
        {
            let message = format!("'{name}' cannot be exported as toy_{name}; give it another name");
            return Err(self.site_of(entry::entry(self.module)).error(&message));
        }
        Ok(format!("toy_{name}"))
    }

    /// Whether the program uses this function of the runtime.
    fn calls(&self, name: &str) -> bool {
        self.module.symbol(name).is_some()
    }

    /// Each C function's name and declaration.
    fn externs(&self) -> Vec<(&str, Op<'_>)> {
        let ops = self.module.body().ops().into_iter();
        ops.filter_map(|op| Some((op.symbol_name()?.strip_prefix(EXTERN_PREFIX)?, op))).collect()
    }

    fn extern_names(&self) -> Vec<&str> {
        self.externs().into_iter().map(|(name, _)| name).collect()
    }

    fn missing(&self, name: &str, declaration: Op) -> Diagnostic {
        self.site_of(declaration).error(&foreign::missing(name))
    }

    fn site_of(&self, op: Op) -> Site {
        Site::new(op.location().place(), self.sources)
    }

    fn sites(&self) -> Vec<Site> {
        passes::sites(self.module).into_iter().map(|places| Site::new(places, self.sources)).collect()
    }
}

/// Gives C functions their own names. This follows the optimiser, which would assume things from them.
fn bind_externs(module: &mut llvm::Module, names: &[&str]) {
    for name in names {
        module.rename(&format!("{EXTERN_PREFIX}{name}"), name);
    }
}
