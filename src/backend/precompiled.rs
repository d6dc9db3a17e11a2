//! The C of `runtime` as build.rs has compiled it, and what LLVM may assume about it.

use super::Target;
use super::llvm::Module;
use crate::diagnostics::Diagnostic;

/// Functions that programs call, each with the one that gives back what it keeps between calls.
pub const CLEAN_UPS: [(&str, &str); 2] =
    [("rt.parallel", "rt.end_idle_workers"), ("rt.allocate", "rt.free_idle_memory")];

/// The runtime for one architecture.
pub struct Precompiled {
    /// For the linker of a library or an executable.
    pub object: &'static [u8],
    /// For the files that must hold everything in one module.
    pub bitcode: &'static [u8],
    /// The checks on recursion, which are inlined into programs.
    pub recursion: &'static [u8],
}

macro_rules! built_for {
    ($architecture:literal) => {
        Precompiled {
            object: include_bytes!(concat!(env!("OUT_DIR"), "/standalone-", $architecture, ".o")),
            bitcode: include_bytes!(concat!(env!("OUT_DIR"), "/standalone-", $architecture, ".bc")),
            recursion: include_bytes!(concat!(env!("OUT_DIR"), "/recursion-", $architecture, ".bc")),
        }
    };
}

impl Precompiled {
    pub fn of(target: &Target) -> Result<Self, Diagnostic> {
        let runtime = match target.architecture() {
            "aarch64" => built_for!("aarch64"),
            _ => built_for!("x86_64"),
        };
        if runtime.object.is_empty() {
            let message = format!("this toyc was built without the C headers for {}", target.architecture());
            return Err(Diagnostic::unplaced(message)
                .with_note("run ./setup, or name their folder in TOY_CROSS_INCLUDE, and build again", None));
        }
        Ok(runtime)
    }

    /// Tells the optimiser what it cannot see in the runtime's functions that `program` declares.
    pub fn introduce(&self, program: &mut Module) -> Result<(), String> {
        if let Some(name) = program.defined_names().find(|name| name.starts_with("rt.")) {
            return Err(format!("'{name}' belongs to the runtime"));
        }
        if program.function("rt.descend").is_some() {
            program.link(self.recursion)?;
        }
        // Dumps call C's own, as the tutorial's do, and that follows the host's locale.
        if program.defined_names().all(|name| name != "printf") {
            program.rename("printf", "rt.print");
        }
        for stop in ["rt.fail", "rt.exit"] {
            program.describe_function(stop, &[("cold", 0), ("noreturn", 0)]);
        }
        program.describe_result("rt.allocate", &[("noalias", 0), ("nonnull", 0), ("align", 64)]);
        Ok(())
    }
}
