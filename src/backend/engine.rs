//! MLIR's ExecutionEngine, with its failures reported.

use super::bridge::{self, RawEngine, string_ref};
use super::llvm;
use super::target::TargetMachine;
use crate::diagnostics::Diagnostic;
use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use mlir_sys::MlirStringRef;
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::panic::{self, AssertUnwindSafe};
use std::ptr::{NonNull, null_mut};
use std::thread;

/// Owns generated code, which is freed when it is dropped.
pub struct Engine(NonNull<RawEngine>);

// SAFETY: an engine is tied to no thread, and keeps nothing of the MLIR context.
unsafe impl Send for Engine {}
// SAFETY: no method takes `&self`.
unsafe impl Sync for Engine {}

type Builder<'a> =
    dyn for<'c> Fn(&'c llvm::Context, &TargetMachine) -> Result<llvm::Module<'c>, Diagnostic> + 'a;

struct Building<'a> {
    build: &'a Builder<'a>,
    /// The engine owns it, and generates code with it afterwards.
    machine: ManuallyDrop<TargetMachine>,
    /// An error, or a panic, which must not unwind through C++.
    failure: Option<thread::Result<Diagnostic>>,
}

impl Engine {
    /// `build` makes the LLVM form of `module`, in the engine's own context.
    pub(super) fn new(
        module: &crate::ir::Module,
        machine: TargetMachine,
        notify_debugger: bool,
        build: &Builder,
    ) -> Result<Self, Diagnostic> {
        let mut building = Building { build, machine: ManuallyDrop::new(machine), failure: None };
        let mut message = String::new();
        // SAFETY: each callback gets the kind of data that it expects, and only during this call.
        let raw = unsafe {
            bridge::toycEngineCreate(
                module.op().raw(),
                building.machine.raw(),
                notify_debugger,
                build_module,
                (&raw mut building).cast(),
                keep_message,
                (&raw mut message).cast(),
            )
        };
        NonNull::new(raw).map(Self).ok_or_else(|| match building.failure {
            Some(own) => own.unwrap_or_else(|payload| panic::resume_unwind(payload)),
            None => failure(&message),
        })
    }

    /// Gives an undefined symbol its address. Each may be defined once, before the first lookup.
    pub fn define(&mut self, name: &str, address: *const c_void) {
        // SAFETY: the engine is live, and it copies the name.
        unsafe { bridge::toycEngineDefine(self.0.as_ptr(), string_ref(name), address) }
    }

    pub fn lookup(&mut self, name: &str) -> Result<*const c_void, Diagnostic> {
        let mut message = String::new();
        // SAFETY: the engine is live, and the callback gets the string that it expects.
        let address = unsafe {
            bridge::toycEngineLookup(
                self.0.as_ptr(),
                string_ref(name),
                keep_message,
                (&raw mut message).cast(),
            )
        };
        if address.is_null() { Err(failure(&message)) } else { Ok(address) }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: this value is the engine's only owner.
        unsafe { bridge::toycEngineDestroy(self.0.as_ptr()) }
    }
}

fn failure(message: &str) -> Diagnostic {
    Diagnostic::unplaced(format!("the JIT could not load the program: {message}"))
}

unsafe extern "C" fn build_module(context: LLVMContextRef, building: *mut c_void) -> LLVMModuleRef {
    // SAFETY: `Engine::new` passed a `Building`, and the engine keeps the context for the module.
    let (context, building) =
        unsafe { (llvm::Context::borrowed(context), &mut *building.cast::<Building>()) };
    let build = || (building.build)(&context, &building.machine).map(llvm::Module::into_raw);
    building.failure = Some(match panic::catch_unwind(AssertUnwindSafe(build)) {
        Ok(Ok(module)) => return module,
        Ok(Err(error)) => Ok(error),
        Err(payload) => Err(payload),
    });
    null_mut()
}

unsafe extern "C" fn keep_message(text: MlirStringRef, message: *mut c_void) {
    // SAFETY: the text is valid during this call, and the callers above passed a `String`.
    unsafe {
        let bytes = std::slice::from_raw_parts(text.data.cast(), text.length);
        *message.cast::<String>() = String::from_utf8_lossy(bytes).into_owned();
    }
}
