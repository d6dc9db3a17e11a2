//! The processor and system that code is generated for.

use super::bridge::{self, string_ref};
use super::llvm::{c_text, take_message};
use crate::diagnostics::Diagnostic;
use crate::model::Machine;
use llvm_sys::target::*;
use llvm_sys::target_machine::*;
use std::sync::{Once, OnceLock};

/// Prefixes of the processor features that generated code can come to depend on. A virtual
/// machine hides many others, which must not stop `--cpu` from naming its own model.
const INSTRUCTION_SETS: [&str; 16] = [
    "avx", "sse", "ssse", "fma", "f16c", "bmi", "lzcnt", "popcnt", "movbe", "gfni", "xop", "tbm", "sve",
    "lse", "dotprod", "egpr",
];

/// A system and a processor to compile for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    triple: String,
    cpu: String,
    /// In LLVM's form, `+avx2,-avx512f`. Empty when the processor's name says it all.
    features: String,
    machine: Machine,
}

impl Target {
    /// This computer.
    pub fn host() -> Self {
        static HOST: OnceLock<Target> = OnceLock::new();
        let describe = || {
            // SAFETY: each call returns a message that the caller owns.
            let (triple, cpu, features) = unsafe {
                (
                    take_message(LLVMGetDefaultTargetTriple()),
                    take_message(LLVMGetHostCPUName()),
                    take_message(LLVMGetHostCPUFeatures()),
                )
            };
            let mut target = Self::describe(triple, cpu, features);
            let machine = &mut target.machine;
            machine.l1_bytes = cache_size(libc::_SC_LEVEL1_DCACHE_SIZE).unwrap_or(machine.l1_bytes);
            machine.l2_bytes = cache_size(libc::_SC_LEVEL2_CACHE_SIZE).unwrap_or(machine.l2_bytes);
            target
        };
        HOST.get_or_init(describe).clone()
    }

    /// What `--target` and `--cpu` name. The processor defaults to the host's where the
    /// architecture is the host's, and else to the architecture's baseline.
    pub(crate) fn new(triple: Option<&str>, cpu: Option<&str>) -> Result<Self, Diagnostic> {
        let host = Self::host();
        let triple = triple.map_or(Ok(host.triple.clone()), supported_triple)?;
        let is_native = architecture(&triple) == host.architecture();
        let baseline = if architecture(&triple) == "x86_64" { "x86-64" } else { "generic" };
        let cpu = match cpu {
            None | Some("native") if is_native => return Ok(Self { triple, ..host }),
            None => baseline,
            Some(cpu) => cpu,
        };
        let unknown = || {
            let examples = match architecture(&triple) {
                "x86_64" => "x86-64, x86-64-v3, x86-64-v4, znver3",
                _ => "generic, cortex-a72, neoverse-n1",
            };
            Diagnostic::unplaced(format!("unknown CPU '{cpu}' for {triple}; examples are {examples}"))
        };
        if !TargetMachine::new(&triple, baseline, "", 0).knows_cpu(cpu) {
            return Err(unknown());
        }
        if architecture(&triple) == "x86_64" && !TargetMachine::new(&triple, cpu, "", 0).has("64bit") {
            return Err(Diagnostic::unplaced(format!("the CPU '{cpu}' cannot run 64-bit code")));
        }
        Ok(Self::describe(triple, cpu.to_owned(), String::new()))
    }

    fn describe(triple: String, cpu: String, features: String) -> Self {
        let llvm = TargetMachine::new(&triple, &cpu, &features, 0);
        let (vector_bytes, vector_registers, l1_kib, l2_kib) = match architecture(&triple) {
            "aarch64" => (16, 32, 64, 1024),
            _ if llvm.has("avx512vl") => (64, 32, 32, 1024),
            _ if llvm.has("avx") => (32, 16, 32, 512),
            _ => (16, 16, 32, 256),
        };
        let machine = Machine {
            vector_bytes,
            vector_registers,
            has_fma: architecture(&triple) == "aarch64" || llvm.has("fma"),
            l1_bytes: l1_kib << 10,
            l2_bytes: l2_kib << 10,
        };
        Self { triple, cpu, features, machine }
    }

    pub(crate) fn machine(&self) -> Machine {
        self.machine
    }

    /// The usual name of the C compiler that links for this system.
    pub(super) fn c_compiler(&self) -> String {
        if self.has_host_architecture() && self.triple.ends_with("-musl") == cfg!(target_env = "musl") {
            return "cc".into();
        }
        format!("{}-gcc", self.triple.replace("-unknown", ""))
    }

    pub(super) fn architecture(&self) -> &str {
        architecture(&self.triple)
    }

    pub(crate) fn has_host_architecture(&self) -> bool {
        self.architecture() == std::env::consts::ARCH
    }

    /// What each function must carry for LLVM's passes to see this target.
    pub(super) fn function_attributes(&self) -> Vec<(&'static str, String)> {
        let mut attributes = vec![("target-cpu", self.cpu.clone())];
        if !self.features.is_empty() {
            attributes.push(("target-features", self.features.clone()));
        }
        if self.architecture() == "x86_64" {
            // Left alone, LLVM prefers half the width on most AVX-512 processors.
            attributes.push(("prefer-vector-width", (self.machine.vector_bytes * 8).to_string()));
        }
        attributes
    }

    pub(crate) fn check_runs_here(&self) -> Result<(), Diagnostic> {
        let refuse = |reason: String| {
            Diagnostic::unplaced(reason)
                .with_note("it can still be compiled ahead of time, as with -emit=obj", None)
        };
        if !self.has_host_architecture() {
            return Err(refuse(format!("this machine cannot run code for {}", self.triple)));
        }
        let host = Self::host();
        if (&self.cpu, &self.features) == (&host.cpu, &host.features) {
            return Ok(());
        }
        let llvm = self.llvm(0);
        let absent = host.features.split(',').filter_map(|feature| feature.strip_prefix('-'));
        let mut needed = absent.filter(|name| INSTRUCTION_SETS.iter().any(|set| name.starts_with(set)));
        match needed.find(|name| llvm.has(name)) {
            Some(name) => {
                Err(refuse(format!("this machine cannot run code for {}: it lacks {name}", self.cpu)))
            }
            None => Ok(()),
        }
    }

    pub(super) fn llvm(&self, level: u8) -> TargetMachine {
        TargetMachine::new(&self.triple, &self.cpu, &self.features, level)
    }
}

fn architecture(triple: &str) -> &str {
    triple.split('-').next().unwrap_or(triple)
}

/// The triple in LLVM's spelling, if the runtime can work there.
fn supported_triple(given: &str) -> Result<String, Diagnostic> {
    let architecture = match architecture(given) {
        "x86_64" | "amd64" => Some("x86_64"),
        "aarch64" | "arm64" => Some("aarch64"),
        _ => None,
    };
    let is_known = |part| ["unknown", "pc", "none", "redhat", "suse", "linux", "gnu", "musl"].contains(&part);
    let library = if given.ends_with("-musl") { "musl" } else { "gnu" };
    match architecture {
        Some(architecture) if given.split('-').skip(1).all(is_known) => {
            Ok(format!("{architecture}-unknown-linux-{library}"))
        }
        _ => Err(Diagnostic::unplaced(format!(
            "unknown target '{given}'; the targets are x86_64 and aarch64, with -linux-gnu or -linux-musl"
        ))),
    }
}

fn cache_size(name: libc::c_int) -> Option<usize> {
    // SAFETY: `sysconf` accepts any name.
    usize::try_from(unsafe { libc::sysconf(name) }).ok().filter(|&bytes| bytes > 0)
}

/// LLVM's code generator for one target and level.
pub(super) struct TargetMachine(LLVMTargetMachineRef);

impl TargetMachine {
    /// `triple` must be the host's, or come from [`supported_triple`].
    fn new(triple: &str, cpu: &str, features: &str, level: u8) -> Self {
        initialise_llvm();
        let level = match level {
            0 => LLVMCodeGenOptLevel::LLVMCodeGenLevelNone,
            1 => LLVMCodeGenOptLevel::LLVMCodeGenLevelLess,
            2 => LLVMCodeGenOptLevel::LLVMCodeGenLevelDefault,
            _ => LLVMCodeGenOptLevel::LLVMCodeGenLevelAggressive,
        };
        let (triple, cpu, features) = (c_text(triple), c_text(cpu), c_text(features));
        let (mut target, mut error) = (std::ptr::null_mut(), std::ptr::null_mut());
        // SAFETY: the strings outlive the calls, and `target` is used only if it was found.
        unsafe {
            let missing = LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut error);
            assert!(missing == 0, "toyc runs on x86-64 and AArch64 only");
            let machine = LLVMCreateTargetMachine(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                level,
                LLVMRelocMode::LLVMRelocPIC,
                LLVMCodeModel::LLVMCodeModelDefault,
            );
            bridge::toycUseInitArray(machine);
            Self(machine)
        }
    }

    fn knows_cpu(&self, cpu: &str) -> bool {
        // SAFETY: the machine is live, and the text outlives the call.
        unsafe { bridge::toycTargetKnowsCpu(self.0, string_ref(cpu)) }
    }

    fn has(&self, feature: &str) -> bool {
        // SAFETY: the machine is live, and the text outlives the call.
        unsafe { bridge::toycTargetHasFeature(self.0, string_ref(feature)) }
    }

    pub fn raw(&self) -> LLVMTargetMachineRef {
        self.0
    }
}

impl Drop for TargetMachine {
    fn drop(&mut self) {
        // SAFETY: this value is the machine's only owner.
        unsafe { LLVMDisposeTargetMachine(self.0) }
    }
}

fn initialise_llvm() {
    static INITIALISED: Once = Once::new();
    // SAFETY: these change LLVM's global state once, before anything reads it.
    INITIALISED.call_once(|| unsafe {
        LLVMInitializeX86TargetInfo();
        LLVMInitializeX86Target();
        LLVMInitializeX86TargetMC();
        LLVMInitializeX86AsmPrinter();
        LLVMInitializeAArch64TargetInfo();
        LLVMInitializeAArch64Target();
        LLVMInitializeAArch64TargetMC();
        LLVMInitializeAArch64AsmPrinter();
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn machine(triple: &str, cpu: Option<&str>) -> (usize, usize, bool) {
        let machine = Target::new(Some(triple), cpu).unwrap().machine();
        (machine.vector_bytes, machine.vector_registers, machine.has_fma)
    }

    fn refusal(triple: &str, cpu: Option<&str>) -> String {
        Target::new(Some(triple), cpu).unwrap_err().message
    }

    #[test]
    fn each_instruction_set_has_its_width() {
        assert_eq!(machine("x86_64-linux-gnu", Some("x86-64")), (16, 16, false));
        assert_eq!(machine("x86_64-pc-linux-gnu", Some("x86-64-v3")), (32, 16, true));
        assert_eq!(machine("x86_64", Some("x86-64-v4")), (64, 32, true));
        assert_eq!(machine("aarch64-unknown-linux-gnu", Some("neoverse-n1")), (16, 32, true));
    }

    #[test]
    fn unknown_names_are_refused() {
        assert!(refusal("vax-dec-ultrix", None).starts_with("unknown target 'vax-dec-ultrix'"));
        assert!(refusal("x86_64-pc-windows-msvc", None).starts_with("unknown target"));
        assert!(refusal("aarch64", Some("znver3")).starts_with("unknown CPU 'znver3'"));
        assert!(refusal("x86_64", Some("i686")).ends_with("cannot run 64-bit code"));
    }

    #[test]
    fn only_the_hosts_architecture_runs_here() {
        let runs = |triple| Target::new(Some(triple), None).unwrap().check_runs_here().is_ok();
        assert_eq!(runs("x86_64"), cfg!(target_arch = "x86_64"));
        assert_eq!(runs("aarch64"), cfg!(target_arch = "aarch64"));
    }
}
