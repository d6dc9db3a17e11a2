//! The one way from the `mlir-llvm` stage to machine code: translate, add the runtime, optimise.

use super::glue::Glue;
use super::link::Link;
use super::passes::{self, EXTERN_PREFIX};
use super::target::TargetMachine;
use super::{Engine, Site, Target, entry, llvm};
use crate::diagnostics::{Diagnostic, Sources};
use crate::ir::{Module, Op};
use crate::runtime::foreign::{self, Libraries};
use crate::runtime::{Function, Signature, host};
use llvm_sys::target_machine::LLVMCodeGenFileType::{LLVMAssemblyFile, LLVMObjectFile};

const RUNTIME: &str = concat!(
    include_str!("../../mlir/runtime/calls.ll"),
    include_str!("../../mlir/runtime/memory.ll"),
    include_str!("../../mlir/runtime/stack.ll"),
    include_str!("../../mlir/runtime/threads.ll"),
);
const HOSTED: &str = include_str!("../../mlir/runtime/hosted.ll");
const STANDALONE: &str = include_str!("../../mlir/runtime/standalone.ll");
const UNLOAD: &str = "rt.destroy_resting_pools";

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
}

impl Codegen<'_> {
    pub fn jit(&self) -> Result<Function, Diagnostic> {
        self.target.check_runs_here()?;
        let libraries = Libraries::open(self.links)?;
        let machine = self.target.llvm(self.level);
        let mut engine = Engine::new(self.module, machine, self.debug, &|context, machine| {
            self.optimised(context, machine, Caller::Jit)
        })?;
        host::provide(&mut engine, self.calls("rt.parallel"))?;
        for (name, declaration) in self.externs() {
            let address = libraries.symbol(name).ok_or_else(|| self.missing(name, declaration))?;
            engine.define(&format!("{EXTERN_PREFIX}{name}"), std::ptr::with_exposed_provenance(address));
        }
        // SAFETY: the engine holds what `optimised` made from this signature and these sites.
        unsafe {
            Function::load(engine, libraries, self.signature.clone(), self.sites(), self.calls("rt.allocate"))
        }
    }

    pub fn build(&self, artifact: Artifact) -> Result<Vec<u8>, Diagnostic> {
        let context = llvm::Context::new();
        // One machine for both steps, as its tables take milliseconds to set up.
        let machine = self.target.llvm(self.level);
        let optimised = |caller| self.optimised(&context, &machine, caller);
        let generate =
            |caller, kind| optimised(caller)?.generate(&machine, kind).map_err(Diagnostic::unplaced);
        match artifact {
            Artifact::Header => Ok(super::header::header(self.signature, &self.c_name()?).into_bytes()),
            Artifact::LlvmIr => Ok(optimised(Caller::Library)?.text().into_bytes()),
            Artifact::Assembly => generate(Caller::Library, LLVMAssemblyFile),
            Artifact::Object => generate(Caller::Library, LLVMObjectFile),
            Artifact::SharedLibrary => self.link(&self.objects(optimised(Caller::Library)?, &machine)?, true),
            Artifact::Executable => {
                self.link(&self.objects(optimised(Caller::Executable)?, &machine)?, false)
            }
        }
    }

    /// Objects for the linker. Two threads make one each, unless debug information ties them together.
    fn objects(&self, mut module: llvm::Module, machine: &TargetMachine) -> Result<Vec<Vec<u8>>, Diagnostic> {
        let (target, level) = (self.target, self.level);
        let half = (!self.debug).then(|| module.split_off_half());
        let generate_half = |bitcode: Vec<u8>| {
            llvm::Module::parse(&llvm::Context::new(), &bitcode)?
                .generate(&target.llvm(level), LLVMObjectFile)
        };
        std::thread::scope(|scope| {
            let helper = half.map(|bitcode| scope.spawn(|| generate_half(bitcode)));
            let own = module.generate(machine, LLVMObjectFile);
            let other = helper.map(|helper| helper.join().expect("generating code does not panic"));
            [own].into_iter().chain(other).collect::<Result<_, _>>().map_err(Diagnostic::unplaced)
        })
    }

    fn optimised<'c>(
        &self,
        context: &'c llvm::Context,
        machine: &TargetMachine,
        caller: Caller,
    ) -> Result<llvm::Module<'c>, Diagnostic> {
        let mut module = llvm::Module::translate(context, self.module)
            .map_err(|error| error.to_diagnostic(self.sources))?;
        let runtime = [RUNTIME, if caller == Caller::Jit { HOSTED } else { STANDALONE }].concat();
        let mut runtime = llvm::Module::parse(context, runtime.as_bytes()).map_err(Diagnostic::unplaced)?;
        module.set_source_name(self.main_file);
        module.set_target(machine);
        runtime.set_target(machine);
        module.link(runtime).map_err(Diagnostic::unplaced)?;

        let exports = self.add_glue(&mut module, caller)?;
        module.hide_all_but(&exports);
        module.annotate_functions(&self.target.function_attributes());
        module.verify().map_err(Diagnostic::unplaced)?;
        // Loops that repeat, as in a model's layers, are optimised once. That would mix up their lines.
        let merge = if self.level > 0 && !self.debug { "mergefunc," } else { "" };
        module.run_passes(&format!("globaldce,{merge}default<O{}>", self.level), machine);
        if caller != Caller::Jit {
            // Only now, so that the optimiser assumes nothing from a C function's name.
            for (name, declaration) in self.externs() {
                let renamed = module.rename(&format!("{EXTERN_PREFIX}{name}"), name);
                renamed.map_err(|message| self.site_of(declaration).error(&message))?;
            }
        }
        Ok(module)
    }

    /// Connects the entry to its caller, and gives the symbols that the caller needs.
    fn add_glue(&self, module: &mut llvm::Module, caller: Caller) -> Result<Vec<String>, Diagnostic> {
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
            module.rename("main", "toy.main").map_err(located)?;
        }
        let glue = Glue::new(module);
        glue.define_entry_call(function.expect("translation keeps the entry"), self.signature)
            .map_err(located)?;
        let allocates = self.calls("rt.allocate");
        let exports = match caller {
            Caller::Jit => {
                return Ok(["rt.run"]
                    .into_iter()
                    .chain(allocates.then_some(UNLOAD))
                    .map(String::from)
                    .collect());
            }
            Caller::Library => {
                glue.define_c_function(&self.c_name()?, self.signature, "rt.run_for_library");
                vec![self.c_name()?, "toy_last_error".into(), "toy_last_error_text".into()]
            }
            Caller::Executable => {
                glue.define_c_function("main", self.signature, "rt.run_for_executable");
                vec!["main".into()]
            }
        };
        glue.define_sites(&Vec::from_iter(self.sites().iter().map(|site| site.frame(self.sources))));
        if allocates {
            glue.run_at_unload(UNLOAD);
        }
        Ok(exports)
    }

    fn link(&self, objects: &[Vec<u8>], shared: bool) -> Result<Vec<u8>, Diagnostic> {
        let uses_threads = self.calls("rt.parallel");
        let link =
            Link { target: self.target, shared, uses_threads, debug: self.debug, libraries: self.links };
        link.run(objects).map_err(|error| {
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
        if !is_word || matches!(name.as_str(), "last_error" | "last_error_text") {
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

    fn missing(&self, name: &str, declaration: Op) -> Diagnostic {
        self.site_of(declaration).error(&foreign::missing(name))
    }

    fn site_of(&self, op: Op) -> Site {
        Site::new(op.location().place(), self.sources)
    }

    fn sites(&self) -> Vec<Site> {
        passes::sites(self.module).into_iter().map(|place| Site::new(place, self.sources)).collect()
    }
}
