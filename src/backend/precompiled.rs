//! The runtime of mlir/runtime as build.rs has compiled it, and what LLVM may assume about it.

use super::Target;
use super::llvm::Module;

/// Frees the memory that the runtime keeps between calls.
pub const UNLOAD: &str = "rt.destroy_resting_pools";
/// The one function that is inlined into programs, and so is not compiled in advance.
const DESCEND: (&str, &str) = ("rt.descend", include_str!("../../mlir/runtime/descend.ll"));

/// The runtime of libraries and executables, for one architecture.
pub struct Precompiled {
    /// For the linker.
    pub object: &'static [u8],
    /// For the files that must hold everything in one module.
    pub bitcode: &'static [u8],
}

macro_rules! built_for {
    ($triple:literal) => {
        Precompiled {
            object: include_bytes!(concat!(env!("OUT_DIR"), "/standalone-", $triple, ".o")),
            bitcode: include_bytes!(concat!(env!("OUT_DIR"), "/standalone-", $triple, ".bc")),
        }
    };
}

impl Precompiled {
    pub fn of(target: &Target) -> Self {
        match target.architecture() {
            "aarch64" => built_for!("aarch64-linux"),
            _ => built_for!("x86_64-linux"),
        }
    }
}

/// Tells the optimiser what it cannot see in the runtime's functions that `program` declares.
pub fn introduce(program: &mut Module) -> Result<(), String> {
    if let Some(name) = program.defined_names().find(|name| name.starts_with("rt.")) {
        return Err(format!("'{name}' belongs to the runtime"));
    }
    if program.function(DESCEND.0).is_some() {
        program.link(DESCEND.1.as_bytes())?;
    }
    for stop in ["rt.fail", "rt.exit"] {
        program.describe_function(stop, &[("cold", 0), ("noreturn", 0)]);
    }
    program.describe_result("rt.allocate", &[("noalias", 0), ("nonnull", 0), ("align", 64)]);
    Ok(())
}
