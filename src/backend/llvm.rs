//! Owned LLVM contexts and modules, and what is done to a whole module.

use super::target::TargetMachine;
use crate::ir;
use llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::target::{LLVMDisposeTargetData, LLVMSetModuleDataLayout};
use llvm_sys::target_machine::*;
use llvm_sys::transforms::pass_builder::*;
use llvm_sys::{
    LLVMAttributeFunctionIndex, LLVMAttributeIndex, LLVMAttributeReturnIndex, LLVMLinkage, LLVMUnnamedAddr,
};
use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;
use std::sync::Once;

/// Text for C, which would not read past a NUL anyway.
pub fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', "")).unwrap_or_default()
}

/// # Safety
/// `message` must be a string from LLVM that the caller owns.
pub unsafe fn take_message(message: *mut c_char) -> String {
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

pub struct Context {
    raw: LLVMContextRef,
}

impl Context {
    pub fn new() -> Self {
        // SAFETY: it has no preconditions.
        Self { raw: unsafe { LLVMContextCreate() } }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: modules borrow this value, so none is left.
        unsafe { LLVMContextDispose(self.raw) }
    }
}

/// In every `unsafe` block below, the module and its context are live because `self` is.
pub struct Module<'c> {
    raw: LLVMModuleRef,
    context: &'c Context,
}

impl<'c> Module<'c> {
    pub fn translate(context: &'c Context, module: &ir::Module) -> Result<Self, ir::Error> {
        module.capture(|| {
            // SAFETY: both contexts are live, and the caller owns the result.
            let raw = unsafe { super::bridge::toycTranslateModule(module.op().raw(), context.raw) };
            (!raw.is_null()).then(|| Self { raw, context })
        })
    }

    /// Reads LLVM IR, as text or as bitcode.
    pub fn parse(context: &'c Context, text: &[u8]) -> Result<Self, String> {
        let (mut raw, mut error) = (null_mut(), null_mut());
        // SAFETY: the buffer is a copy, which the parser takes over.
        unsafe {
            let buffer = LLVMCreateMemoryBufferWithMemoryRangeCopy(
                text.as_ptr().cast(),
                text.len(),
                c"runtime".as_ptr(),
            );
            #[expect(deprecated, reason = "its replacement differs only in who frees the buffer")]
            let failed = llvm_sys::ir_reader::LLVMParseIRInContext(context.raw, buffer, &mut raw, &mut error);
            if failed != 0 {
                return Err(take_message(error));
            }
        }
        Ok(Self { raw, context })
    }

    pub fn raw(&self) -> LLVMModuleRef {
        self.raw
    }

    pub fn into_raw(self) -> LLVMModuleRef {
        std::mem::ManuallyDrop::new(self).raw
    }

    pub fn function(&self, name: &str) -> Option<LLVMValueRef> {
        // SAFETY: see the type.
        let function = unsafe { LLVMGetNamedFunctionWithLength(self.raw, name.as_ptr().cast(), name.len()) };
        (!function.is_null()).then_some(function)
    }

    /// The functions that have a body.
    fn functions(&self) -> impl Iterator<Item = LLVMValueRef> {
        // SAFETY: see the type.
        definitions(unsafe { LLVMGetFirstFunction(self.raw) }, LLVMGetNextFunction)
    }

    /// The functions and variables that this module defines.
    fn symbols(&self) -> impl Iterator<Item = LLVMValueRef> {
        // SAFETY: see the type.
        self.functions().chain(definitions(unsafe { LLVMGetFirstGlobal(self.raw) }, LLVMGetNextGlobal))
    }

    pub fn defined_names(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.symbols().map(|symbol| String::from_utf8_lossy(symbol_name(symbol)))
    }

    pub fn set_source_name(&mut self, name: &str) {
        // SAFETY: see the type. Both calls copy the text.
        unsafe {
            LLVMSetSourceFileName(self.raw, name.as_ptr().cast(), name.len());
            LLVMSetModuleIdentifier(self.raw, c"toy".as_ptr(), 3);
        }
    }

    pub fn set_target(&mut self, machine: &TargetMachine) {
        // SAFETY: see the type. The module copies the triple and the layout.
        unsafe {
            let triple = LLVMGetTargetMachineTriple(machine.raw());
            LLVMSetTarget(self.raw, triple);
            LLVMDisposeMessage(triple);
            let layout = LLVMCreateTargetDataLayout(machine.raw());
            LLVMSetModuleDataLayout(self.raw, layout);
            LLVMDisposeTargetData(layout);
        }
    }

    /// Adds the module that `text` holds. The two must not export the same symbol, or LLVM ends the process.
    pub fn link(&mut self, text: &[u8]) -> Result<(), String> {
        let other = Self::parse(self.context, text)?;
        // SAFETY: see the type. The linker takes over `other`, which shares this context.
        let failed = unsafe {
            LLVMSetTarget(other.raw, LLVMGetTarget(self.raw));
            LLVMSetDataLayout(other.raw, LLVMGetDataLayoutStr(self.raw));
            llvm_sys::linker::LLVMLinkModules2(self.raw, other.into_raw())
        };
        if failed == 0 { Ok(()) } else { Err("the runtime could not be linked in".into()) }
    }

    /// Gives every definition but `exports` internal linkage, so that what is unused goes away.
    pub fn hide_all_but(&mut self, exports: &[&str]) {
        for symbol in self.symbols() {
            let name = symbol_name(symbol);
            let is_kept =
                name.starts_with(b"llvm.") || exports.iter().any(|export| export.as_bytes() == name);
            // SAFETY: see the type.
            unsafe {
                if !is_kept && LLVMGetLinkage(symbol) != LLVMLinkage::LLVMPrivateLinkage {
                    LLVMSetLinkage(symbol, LLVMLinkage::LLVMInternalLinkage);
                }
            }
        }
    }

    /// Makes long-running code look whether it should stop. The host calls `entry`.
    pub fn insert_polls(&mut self, entry: &str, signature: &crate::runtime::Signature) {
        let entry = self.function(entry).expect("the entry is exported");
        let leaves = signature.parameter_leaves().into_iter().chain(signature.result_leaves());
        let bytes = leaves.filter_map(|(_, leaf)| {
            leaf.tensor().map(|ty| {
                ty.element.bytes() as f64
                    * crate::model::shape::count(&ty.shape).map_or(f64::INFINITY, |count| count as f64)
            })
        });
        // SAFETY: see the type.
        unsafe { super::bridge::toycInsertPolls(self.raw, entry, bytes.fold(0.0, f64::max)) }
    }

    /// Gives a function another name. If that is already declared, the two become one.
    pub fn rename(&mut self, old: &str, new: &str) {
        let Some(function) = self.function(old) else { return };
        // SAFETY: see the type. The deleted function has no use left.
        unsafe {
            match self.function(new) {
                None => LLVMSetValueName2(function, new.as_ptr().cast(), new.len()),
                Some(other) => {
                    LLVMReplaceAllUsesWith(function, other);
                    LLVMDeleteFunction(function);
                }
            }
        }
    }

    /// Adds attributes to a function, if the module has it.
    pub fn describe_function(&mut self, name: &str, attributes: &[(&str, u64)]) {
        self.describe(name, LLVMAttributeFunctionIndex, attributes);
    }

    /// Adds attributes to what a function returns, if the module has it.
    pub fn describe_result(&mut self, name: &str, attributes: &[(&str, u64)]) {
        self.describe(name, LLVMAttributeReturnIndex, attributes);
    }

    fn describe(&mut self, name: &str, part: LLVMAttributeIndex, attributes: &[(&str, u64)]) {
        let Some(function) = self.function(name) else { return };
        for &(key, value) in attributes {
            // SAFETY: see the type.
            unsafe { LLVMAddAttributeAtIndex(function, part, self.attribute(key, value)) }
        }
    }

    /// Adds `attributes` to every function, and the tables that debuggers and profilers unwind by.
    /// No function's address is compared, so equal functions may be merged.
    pub fn annotate_functions(&mut self, attributes: &[(&str, String)]) {
        const ASYNCHRONOUS: u64 = 2;
        // SAFETY: see the type. The context copies the text.
        unsafe {
            let context = LLVMGetModuleContext(self.raw);
            let named = attributes.iter().map(|(key, value)| {
                let (key_length, value_length) = (key.len() as u32, value.len() as u32);
                LLVMCreateStringAttribute(
                    context,
                    key.as_ptr().cast(),
                    key_length,
                    value.as_ptr().cast(),
                    value_length,
                )
            });
            let known = [self.attribute("uwtable", ASYNCHRONOUS), self.attribute("nounwind", 0)];
            let attributes: Vec<_> = named.chain(known).collect();
            for function in self.functions() {
                LLVMSetUnnamedAddress(function, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
                for &attribute in &attributes {
                    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute);
                }
            }
        }
    }

    /// One of the attributes that LLVM knows by name.
    pub fn attribute(&self, name: &str, value: u64) -> LLVMAttributeRef {
        // SAFETY: see the type.
        unsafe {
            let kind = LLVMGetEnumAttributeKindForName(name.as_ptr().cast(), name.len());
            LLVMCreateEnumAttribute(LLVMGetModuleContext(self.raw), kind, value)
        }
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        // SAFETY: see the type. The verifier always gives a message.
        unsafe {
            let failed =
                LLVMVerifyModule(self.raw, LLVMVerifierFailureAction::LLVMReturnStatusAction, &mut message);
            let message = take_message(message);
            if failed == 0 { Ok(()) } else { Err(message) }
        }
    }

    /// Runs a pipeline in `opt`'s notation. It neither vectorises nor unrolls: the schedule has decided.
    pub fn run_passes(&mut self, passes: &str, machine: &TargetMachine) {
        disable_vectorisers();
        // SAFETY: see the type. The options live until after the run.
        let error = unsafe {
            let options = LLVMCreatePassBuilderOptions();
            LLVMPassBuilderOptionsSetLoopInterleaving(options, 0);
            LLVMPassBuilderOptionsSetLoopUnrolling(options, 0);
            let error = LLVMRunPasses(self.raw, c_text(passes).as_ptr(), machine.raw(), options);
            LLVMDisposePassBuilderOptions(options);
            error
        };
        assert!(error.is_null(), "LLVM does not know the pipeline {passes}");
    }

    pub fn text(&self) -> String {
        // SAFETY: see the type.
        unsafe { take_message(LLVMPrintModuleToString(self.raw)) }
    }

    /// Takes out about half of the work and gives it as bitcode, if it is worth a thread.
    pub fn split_off_half(&mut self) -> Option<Vec<u8>> {
        // SAFETY: see the type. The buffer is new.
        unsafe {
            let buffer = super::bridge::toycSplitOffHalf(self.raw);
            (!buffer.is_null()).then(|| take_bytes(buffer))
        }
    }

    pub fn generate(self, machine: &TargetMachine, kind: LLVMCodeGenFileType) -> Result<Vec<u8>, String> {
        let (mut error, mut buffer) = (null_mut(), null_mut());
        // SAFETY: see the type. The buffer is copied before it is freed.
        unsafe {
            super::bridge::toycTouchUp(self.raw, machine.raw());
            if LLVMTargetMachineEmitToMemoryBuffer(machine.raw(), self.raw, kind, &mut error, &mut buffer)
                != 0
            {
                return Err(take_message(error));
            }
            Ok(take_bytes(buffer))
        }
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: this value is the module's only owner.
        unsafe { LLVMDisposeModule(self.raw) }
    }
}

/// LLVM's parser turns both vectorisers on when it meets `default<O2>` or `default<O3>`, whatever the
/// pass builder's options say. The passes' own switches, which are global, have the last word.
fn disable_vectorisers() {
    static DISABLE: Once = Once::new();
    let words = [c"toyc", c"-vectorize-loops=false", c"-vectorize-slp=false"].map(CStr::as_ptr);
    // SAFETY: the count is the array's, and `Once` holds back every pipeline until the switches are set.
    DISABLE.call_once(|| unsafe {
        llvm_sys::support::LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), c"".as_ptr());
    });
}

/// Walks one of a live module's lists of symbols, and leaves out those that it only declares.
fn definitions(
    first: LLVMValueRef,
    next: unsafe extern "C" fn(LLVMValueRef) -> LLVMValueRef,
) -> impl Iterator<Item = LLVMValueRef> {
    let present = |symbol: LLVMValueRef| (!symbol.is_null()).then_some(symbol);
    // SAFETY: each symbol belongs to the list.
    std::iter::successors(present(first), move |&symbol| present(unsafe { next(symbol) }))
        .filter(|&symbol| unsafe { LLVMIsDeclaration(symbol) } == 0)
}

fn symbol_name<'m>(symbol: LLVMValueRef) -> &'m [u8] {
    let mut length = 0;
    // SAFETY: the callers in this file hold the module, and drop the name before changing it.
    unsafe {
        let name = LLVMGetValueName2(symbol, &mut length);
        if length == 0 { &[] } else { std::slice::from_raw_parts(name.cast(), length) }
    }
}

/// # Safety
/// Nothing else may own the buffer.
unsafe fn take_bytes(buffer: LLVMMemoryBufferRef) -> Vec<u8> {
    // SAFETY: the buffer is live, and is copied before it is freed.
    unsafe {
        let bytes =
            std::slice::from_raw_parts(LLVMGetBufferStart(buffer).cast(), LLVMGetBufferSize(buffer)).to_vec();
        LLVMDisposeMemoryBuffer(buffer);
        bytes
    }
}
