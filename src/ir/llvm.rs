//! Types and attributes of the LLVM dialect.

use super::types::raw_types;
use super::{Attribute, Module, Op, Type, bridge, text};
use mlir_sys::*;

impl<'m> Type<'m> {
    pub fn llvm_pointer(module: &'m Module) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirLLVMPointerTypeGet(module.raw_context(), 0) })
    }

    pub fn llvm_array(element: Self, count: usize) -> Self {
        // SAFETY: the element type is live.
        Self::wrap(unsafe { bridge::toycLLVMArrayTypeGet(element.raw(), count as u64) })
    }

    pub fn llvm_struct(module: &'m Module, fields: &[Self]) -> Self {
        let fields = raw_types(fields);
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirLLVMStructTypeLiteralGet(module.raw_context(), fields.len() as isize, fields.as_ptr(), false)
        })
    }

    pub fn llvm_function(module: &'m Module, inputs: &[Self], result: Option<Self>, variadic: bool) -> Self {
        let inputs = raw_types(inputs);
        // SAFETY: the context is live, and the count is the array's.
        Self::wrap(unsafe {
            let result = result.map_or_else(|| mlirLLVMVoidTypeGet(module.raw_context()), Self::raw);
            mlirLLVMFunctionTypeGet(result, inputs.len() as isize, inputs.as_ptr(), variadic)
        })
    }
}

impl<'m> Attribute<'m> {
    pub fn llvm_private_linkage(module: &'m Module) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe {
            mlirLLVMLinkageAttrGet(module.raw_context(), MlirLLVMLinkage_MlirLLVMLinkagePrivate)
        })
    }

    /// A dictionary in which each of `names` is a unit attribute, as a parameter's flags are written.
    pub fn flags(module: &'m Module, names: &[&str]) -> Self {
        let context = module.raw_context();
        // SAFETY: the context is live, the names are copied, and the count is the array's.
        Self::wrap(unsafe {
            let name = |name| mlirIdentifierGet(context, text::lend(name));
            let flags: Vec<_> = names
                .iter()
                .map(|flag| mlirNamedAttributeGet(name(flag), mlirUnitAttrGet(context)))
                .collect();
            mlirDictionaryAttrGet(context, flags.len() as isize, flags.as_ptr())
        })
    }
}

impl Op<'_> {
    /// Promises that an `llvm.getelementptr` moves forward and stays inside its buffer.
    pub fn mark_in_bounds(self) {
        assert_eq!(self.name(), "llvm.getelementptr");
        // SAFETY: the op is of the kind that the bridge casts it to.
        unsafe { bridge::toycMarkInBounds(self.raw()) }
    }
}
