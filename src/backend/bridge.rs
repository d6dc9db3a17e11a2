//! The functions of the C++ files in `mlir`. As C functions, they take mlir-sys's types.

use llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use llvm_sys::target_machine::LLVMTargetMachineRef;
use mlir_sys::{MlirOperation, MlirStringRef};
use std::ffi::c_void;

#[repr(C)]
pub struct RawImage {
    _opaque: [u8; 0],
}

pub type ResolveCallback = unsafe extern "C" fn(MlirStringRef, *mut c_void) -> *const c_void;
pub type TextCallback = unsafe extern "C" fn(MlirStringRef, *mut c_void);

unsafe extern "C" {
    pub fn toycUseInitArray(machine: LLVMTargetMachineRef);
    pub fn toycTargetKnowsCpu(machine: LLVMTargetMachineRef, cpu: MlirStringRef) -> bool;
    pub fn toycTargetHasFeature(machine: LLVMTargetMachineRef, name: MlirStringRef) -> bool;
    pub fn toycTouchUp(module: LLVMModuleRef, machine: LLVMTargetMachineRef);
    pub fn toycSplitOffHalf(module: LLVMModuleRef) -> llvm_sys::prelude::LLVMMemoryBufferRef;
    pub fn toycInsertPolls(
        module: LLVMModuleRef,
        entry: llvm_sys::prelude::LLVMValueRef,
        largest_hosts_buffer: f64,
    );
    /// In mlir/Registry.cpp.
    pub fn toycTranslateModule(module: MlirOperation, context: LLVMContextRef) -> LLVMModuleRef;
    pub fn toycImageLoad(
        object: MlirStringRef,
        entry_name: MlirStringRef,
        entry: *mut *const c_void,
        notify_debugger: bool,
        resolve: ResolveCallback,
        resolve_data: *mut c_void,
        on_error: TextCallback,
        error_data: *mut c_void,
    ) -> *mut RawImage;
    pub fn toycImageDestroy(image: *mut RawImage);
}

/// The result borrows `text`, though its type does not say so.
pub fn string_ref(text: &str) -> MlirStringRef {
    MlirStringRef { data: text.as_ptr().cast(), length: text.len() }
}
