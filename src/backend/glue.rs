//! The LLVM functions and tables that join one program to the runtime.
//!
//! ```text
//! toy_main(a, n, out)  ->  rt.run_for_library  ->  rt.call_entry([a, &n, out])  ->  the entry
//! ```

use super::llvm::{Module, c_text};
use crate::model::Element;
use crate::runtime::{LeafType, Signature};
use llvm_sys::core::*;
use llvm_sys::prelude::*;
use llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, LLVMUnnamedAddr};
use std::ffi::c_char;

/// Releases a result that has a run-time size.
pub const FREE: &str = "toy_free";

/// Calls the entry on an array with one pointer for each leaf, and after it one for each of its run-time sizes.
pub const CALL_ENTRY: &str = "rt.call_entry";

const UNNAMED: *const c_char = c"".as_ptr();

/// In every `unsafe` block below, all values and types belong to the borrowed module.
pub struct Glue<'m, 'c> {
    module: &'m Module<'c>,
    context: LLVMContextRef,
    builder: LLVMBuilderRef,
    pointer: LLVMTypeRef,
    int32: LLVMTypeRef,
    int64: LLVMTypeRef,
}

impl<'m, 'c> Glue<'m, 'c> {
    pub fn new(module: &'m Module<'c>) -> Self {
        // SAFETY: see the type.
        unsafe {
            let context = LLVMGetModuleContext(module.raw());
            Self {
                module,
                context,
                builder: LLVMCreateBuilderInContext(context),
                pointer: LLVMPointerTypeInContext(context, 0),
                int32: LLVMInt32TypeInContext(context),
                int64: LLVMInt64TypeInContext(context),
            }
        }
    }

    /// Defines [`CALL_ENTRY`].
    pub fn define_entry_call(&self, entry: LLVMValueRef, signature: &Signature) -> Result<(), String> {
        let caller = self.declare(CALL_ENTRY, &mut [], &mut [self.pointer]);
        self.begin(caller);
        // SAFETY: see the type. The call is built only if its arguments fit the entry.
        unsafe {
            let mut addresses = (0..).map(|index| {
                LLVMBuildLoad2(self.builder, self.pointer, self.slot(LLVMGetParam(caller, 0), index), UNNAMED)
            });
            let mut next_address = || addresses.next().expect("the numbers do not run out");
            let (mut arguments, mut sizes, mut size_places) = (Vec::new(), Vec::new(), Vec::new());
            // Toy passes a bool as a byte, and other tools as a bit.
            let passed = |element| match element {
                Element::Bool if signature.in_place.is_some() => LLVMInt1TypeInContext(self.context),
                _ => self.element(element),
            };
            for (position, (_, leaf)) in signature.parameter_leaves().iter().enumerate() {
                let address = next_address();
                sizes.extend(
                    (0..leaf.run_time_axes().len())
                        .map(|_| LLVMBuildLoad2(self.builder, self.int64, next_address(), UNNAMED)),
                );
                arguments.push(match signature.by_value(position, leaf) {
                    Some(element) => {
                        let value = LLVMBuildLoad2(self.builder, self.element(element), address, UNNAMED);
                        LLVMBuildTruncOrBitCast(self.builder, value, passed(element), UNNAMED)
                    }
                    None if *leaf == LeafType::String => {
                        LLVMBuildPtrToInt(self.builder, address, self.int64, UNNAMED)
                    }
                    None => address,
                });
            }
            let (mut returned_types, mut destinations) = (Vec::new(), Vec::new());
            for (_, leaf) in &signature.result_leaves() {
                let (address, count) = (next_address(), leaf.run_time_axes().len());
                size_places.extend((0..count).map(|_| next_address()));
                match leaf.scalar() {
                    None if count > 0 => returned_types.push(self.pointer),
                    Some(element) => returned_types.push(passed(element)),
                    None if *leaf == LeafType::String => returned_types.push(self.int64),
                    None => {
                        arguments.push(address);
                        continue;
                    }
                }
                destinations.push(address);
            }
            // `pass_sizes` puts the sizes last.
            arguments.extend(sizes);
            returned_types.extend(vec![self.int64; size_places.len()]);
            destinations.extend(size_places);
            // `guard_recursion` gives an entry on a call cycle the first of these, and the second if it holds buffers.
            let guards = (LLVMCountParams(entry) as usize).saturating_sub(arguments.len());
            if guards > 0 {
                arguments
                    .push(self.call(self.declare("rt.stack_limit", &mut [self.int64], &mut []), &mut []));
            }
            if guards > 1 {
                arguments.push(LLVMConstInt(self.int64, crate::limits::RECURSION_BYTES as u64, 0));
            }
            let mut argument_types: Vec<_> = arguments.iter().map(|&argument| LLVMTypeOf(argument)).collect();
            let expected = self.function_type(self.packed(&mut returned_types), &mut argument_types);
            if LLVMGlobalGetValueType(entry) != expected {
                return Err(format!("the type of '{}' does not match its `toy.type`", signature.name));
            }

            // Inlining it would only have it optimised twice.
            LLVMAddAttributeAtIndex(entry, LLVMAttributeFunctionIndex, self.module.attribute("noinline", 0));
            let returned = self.call(entry, &mut arguments);
            for (index, &destination) in destinations.iter().enumerate() {
                let value = match destinations.len() {
                    1 => returned,
                    _ => LLVMBuildExtractValue(self.builder, returned, index as u32, UNNAMED),
                };
                LLVMBuildStore(self.builder, value, destination);
            }
            LLVMBuildRetVoid(self.builder);
        }
        Ok(())
    }

    /// Defines the C function `name`, which packs its parameters and returns what `runner` does.
    /// `sites` holds, for each place that can fail, the text before and after its message.
    pub fn define_c_function(
        &self,
        name: &str,
        signature: &Signature,
        runner: &str,
        sites: &[(String, String)],
    ) {
        let mut types = Vec::new();
        for (position, (_, leaf)) in signature.parameter_leaves().iter().enumerate() {
            types.push(
                signature.by_value(position, leaf).map_or(self.pointer, |element| self.element(element)),
            );
            types.extend(vec![self.int64; leaf.run_time_axes().len()]);
        }
        for (_, leaf) in signature.result_leaves() {
            types.extend(vec![self.pointer; 1 + leaf.run_time_axes().len()]);
        }
        // SAFETY: see the type.
        unsafe {
            // An executable's `main` takes the name from the program's.
            if let Some(namesake) = self.module.function(name) {
                let name = format!("toy.{name}");
                LLVMSetValueName2(namesake, name.as_ptr().cast(), name.len());
            }
            let function = self.declare(name, &mut [self.int32], &mut types);
            self.begin(function);
            let leaves =
                LLVMBuildAlloca(self.builder, LLVMArrayType2(self.pointer, types.len() as u64), UNNAMED);
            for (index, &ty) in types.iter().enumerate() {
                let mut address = LLVMGetParam(function, index as u32);
                if ty != self.pointer {
                    let value = address;
                    address = LLVMBuildAlloca(self.builder, ty, UNNAMED);
                    LLVMBuildStore(self.builder, value, address);
                }
                LLVMBuildStore(self.builder, address, self.slot(leaves, index));
            }
            let entry = self.module.function(CALL_ENTRY).expect("the entry's caller is defined first");
            let runner = self.declare(runner, &mut [self.int32], &mut [self.pointer; 3]);
            LLVMBuildRet(self.builder, self.call(runner, &mut [entry, leaves, self.site_table(sites)]));
        }
    }

    /// Defines [`FREE`]. It is weak, so that the objects and libraries of one program can all have it.
    pub fn define_free(&self) {
        let [free, body] =
            [FREE, "rt.free_result"].map(|name| self.declare(name, &mut [], &mut [self.pointer]));
        self.begin(free);
        // SAFETY: see the type.
        unsafe {
            LLVMSetLinkage(free, LLVMLinkage::LLVMWeakAnyLinkage);
            self.call(body, &mut [LLVMGetParam(free, 0)]);
            LLVMBuildRetVoid(self.builder);
        }
    }

    fn site_table(&self, sites: &[(String, String)]) -> LLVMValueRef {
        let pair =
            |(before, after): &(String, String)| self.record(&mut [self.text(before), self.text(after)]);
        let mut pairs: Vec<_> = sites.iter().map(pair).collect();
        let pair_type = self.packed(&mut [self.pointer; 2]);
        // SAFETY: see the type.
        self.constant(unsafe { LLVMConstArray2(pair_type, pairs.as_mut_ptr(), pairs.len() as u64) })
    }

    /// Has functions of the runtime run when the library is unloaded or the program ends.
    pub fn run_at_unload<'a>(&self, functions: impl Iterator<Item = &'a str>) {
        // SAFETY: see the type.
        unsafe {
            let (default_priority, null) = (LLVMConstInt(self.int32, 65535, 0), LLVMConstNull(self.pointer));
            let entry =
                |name| self.record(&mut [default_priority, self.declare(name, &mut [], &mut []), null]);
            let mut entries: Vec<_> = functions.map(entry).collect();
            let Some(&first) = entries.first() else { return };
            let list = LLVMConstArray2(LLVMTypeOf(first), entries.as_mut_ptr(), entries.len() as u64);
            let global = LLVMAddGlobal(self.module.raw(), LLVMTypeOf(list), c"llvm.global_dtors".as_ptr());
            LLVMSetLinkage(global, LLVMLinkage::LLVMAppendingLinkage);
            LLVMSetInitializer(global, list);
        }
    }

    /// The function of this name, which is added if the module lacks it.
    fn declare(
        &self,
        name: &str,
        results: &mut [LLVMTypeRef],
        parameters: &mut [LLVMTypeRef],
    ) -> LLVMValueRef {
        let ty = self.function_type(self.packed(results), parameters);
        // SAFETY: see the type.
        let add = || unsafe { LLVMAddFunction(self.module.raw(), c_text(name).as_ptr(), ty) };
        self.module.function(name).unwrap_or_else(add)
    }

    fn begin(&self, function: LLVMValueRef) {
        // SAFETY: see the type.
        unsafe {
            LLVMPositionBuilderAtEnd(
                self.builder,
                LLVMAppendBasicBlockInContext(self.context, function, UNNAMED),
            )
        }
    }

    fn call(&self, function: LLVMValueRef, arguments: &mut [LLVMValueRef]) -> LLVMValueRef {
        let count = arguments.len() as u32;
        // SAFETY: see the type.
        unsafe {
            LLVMBuildCall2(
                self.builder,
                LLVMGlobalGetValueType(function),
                function,
                arguments.as_mut_ptr(),
                count,
                UNNAMED,
            )
        }
    }

    /// The address of one pointer in an array of them.
    fn slot(&self, array: LLVMValueRef, index: usize) -> LLVMValueRef {
        // SAFETY: see the type.
        unsafe {
            let mut index = LLVMConstInt(self.int64, index as u64, 0);
            LLVMBuildInBoundsGEP2(self.builder, self.pointer, array, &mut index, 1, UNNAMED)
        }
    }

    fn element(&self, element: Element) -> LLVMTypeRef {
        // SAFETY: see the type.
        unsafe {
            match element {
                Element::F32 => LLVMFloatTypeInContext(self.context),
                Element::F64 => LLVMDoubleTypeInContext(self.context),
                _ => LLVMIntTypeInContext(self.context, element.bytes() as u32 * 8),
            }
        }
    }

    /// The type in which a function returns values of `types`.
    fn packed(&self, types: &mut [LLVMTypeRef]) -> LLVMTypeRef {
        // SAFETY: see the type.
        unsafe {
            match types {
                [] => LLVMVoidTypeInContext(self.context),
                [only] => *only,
                _ => LLVMStructTypeInContext(self.context, types.as_mut_ptr(), types.len() as u32, 0),
            }
        }
    }

    fn function_type(&self, result: LLVMTypeRef, parameters: &mut [LLVMTypeRef]) -> LLVMTypeRef {
        // SAFETY: see the type.
        unsafe { LLVMFunctionType(result, parameters.as_mut_ptr(), parameters.len() as u32, 0) }
    }

    fn record(&self, fields: &mut [LLVMValueRef]) -> LLVMValueRef {
        // SAFETY: see the type.
        unsafe { LLVMConstStructInContext(self.context, fields.as_mut_ptr(), fields.len() as u32, 0) }
    }

    fn text(&self, text: &str) -> LLVMValueRef {
        // SAFETY: see the type. LLVM copies the text and adds the NUL.
        self.constant(unsafe { LLVMConstStringInContext2(self.context, text.as_ptr().cast(), text.len(), 0) })
    }

    /// The address of a new read-only variable.
    fn constant(&self, value: LLVMValueRef) -> LLVMValueRef {
        // SAFETY: see the type.
        unsafe {
            let global = LLVMAddGlobal(self.module.raw(), LLVMTypeOf(value), c"toy.site".as_ptr());
            LLVMSetInitializer(global, value);
            LLVMSetGlobalConstant(global, 1);
            LLVMSetLinkage(global, LLVMLinkage::LLVMPrivateLinkage);
            LLVMSetUnnamedAddress(global, LLVMUnnamedAddr::LLVMGlobalUnnamedAddr);
            global
        }
    }
}

impl Drop for Glue<'_, '_> {
    fn drop(&mut self) {
        // SAFETY: this value is the builder's only owner.
        unsafe { LLVMDisposeBuilder(self.builder) }
    }
}
