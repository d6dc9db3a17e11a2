//! The LLVM dialect's debug information: scopes, types and variables.
//!
//! These come from mlir-sys, since melior has no debug attributes and does not export its distinct one.

use super::{Attribute, Location, Module, bridge};
use crate::diagnostics::Place;
use crate::model::Element;
use mlir_sys::*;
use std::ptr::null;

const DW_LANG_C99: u32 = 0x0c;
const DW_TAG_ARRAY_TYPE: u32 = 0x01;
const DW_TAG_POINTER_TYPE: u32 = 0x0f;
const DW_TAG_BASE_TYPE: u32 = 0x24;
const DW_OP_DEREF: u32 = 0x06;
const LOCAL_TO_UNIT: u64 = 4;
const DEFINITION: u64 = 8;
const OPTIMISED: u64 = 16;
const ARTIFICIAL: i64 = 64;
const NONE: MlirAttribute = MlirAttribute { ptr: null() };

/// A function, or a block within one.
#[derive(Clone, Copy)]
pub struct DebugScope<'m> {
    raw: Attribute<'m>,
    file: &'m str,
}

#[derive(Clone, Copy)]
pub struct DebugType<'m>(Attribute<'m>);

/// One compile unit. In every `unsafe` block below, the attributes are of the kinds that the call
/// casts them to, and belong to the borrowed module.
pub struct DebugUnit<'m> {
    module: &'m Module,
    directory: Attribute<'m>,
    unit: MlirAttribute,
    optimised: bool,
}

impl<'m> DebugUnit<'m> {
    /// Relative file names start from `directory`. Debuggers show the program as they would C.
    pub fn new(module: &'m Module, file: &str, directory: &str, optimised: bool) -> Self {
        let mut this =
            Self { module, directory: Attribute::string(module, directory), unit: NONE, optimised };
        // SAFETY: see the type.
        this.unit = unsafe {
            mlirLLVMDICompileUnitAttrGet(
                module.raw_context(),
                this.fresh_id(),
                DW_LANG_C99,
                this.file(file),
                this.text(concat!("toyc ", env!("CARGO_PKG_VERSION"))),
                optimised,
                MlirLLVMDIEmissionKind_MlirLLVMDIEmissionKindFull,
                MlirLLVMDINameTableKind_MlirLLVMDINameTableKindNone,
                NONE,
            )
        };
        this
    }

    pub fn function(&self, name: &str, place: Place<'m>, result: Option<DebugType<'m>>) -> DebugScope<'m> {
        let context = self.module.raw_context();
        let file = self.file(place.file);
        // SAFETY: see the type.
        let raw = Attribute::wrap(unsafe {
            let result = result.map_or_else(|| mlirLLVMDINullTypeAttrGet(context), |ty| ty.0.raw());
            mlirLLVMDISubprogramAttrGet(
                context,
                NONE,
                false,
                self.fresh_id(),
                self.unit,
                file,
                self.text(name),
                NONE,
                file,
                place.line,
                place.line,
                DEFINITION | LOCAL_TO_UNIT | if self.optimised { OPTIMISED } else { 0 },
                mlirLLVMDISubroutineTypeAttrGet(context, 0, 1, &result),
                0,
                null(),
                0,
                null(),
            )
        });
        DebugScope { raw, file: place.file }
    }

    pub fn block(&self, parent: DebugScope<'m>, place: Place<'m>) -> DebugScope<'m> {
        let (context, file) = (self.module.raw_context(), self.file(place.file));
        // SAFETY: see the type.
        let raw = unsafe {
            mlirLLVMDILexicalBlockAttrGet(context, parent.raw.raw(), file, place.line, place.column)
        };
        DebugScope { raw: Attribute::wrap(raw), file: place.file }
    }

    /// A location that lies in `scope`, even if it is in another file, as inlined code can be.
    pub fn location(&self, scope: DebugScope<'m>, place: Place) -> Location<'m> {
        let mut owner = scope.raw;
        if place.file != scope.file {
            let (context, file) = (self.module.raw_context(), self.file(place.file));
            // SAFETY: see the type.
            owner =
                Attribute::wrap(unsafe { mlirLLVMDILexicalBlockFileAttrGet(context, owner.raw(), file, 0) });
        }
        Location(melior::ir::Location::fused(
            self.module.context(),
            &[Location::at(self.module, place).0],
            owner.0,
        ))
    }

    /// `parameter` counts from 1, and is 0 for a local variable.
    pub fn variable(
        &self,
        scope: DebugScope<'m>,
        name: &str,
        place: Place,
        parameter: u32,
        ty: DebugType<'m>,
    ) -> Attribute<'m> {
        let (context, name, file) = (self.module.raw_context(), self.text(name), self.file(place.file));
        // SAFETY: see the type.
        Attribute::wrap(unsafe {
            mlirLLVMDILocalVariableAttrGet(
                context,
                scope.raw.raw(),
                name,
                file,
                place.line,
                parameter,
                0,
                ty.0.raw(),
                0,
            )
        })
    }

    /// A variable that the program does not name, for the run-time length of an array.
    pub fn length_variable(&self, scope: DebugScope<'m>, name: &str, place: Place) -> Attribute<'m> {
        let (context, name, file, ty) = (
            self.module.raw_context(),
            self.text(name),
            self.file(place.file),
            self.tensor(Element::I64, &[]),
        );
        // SAFETY: see the type.
        Attribute::wrap(unsafe {
            mlirLLVMDILocalVariableAttrGet(
                context,
                scope.raw.raw(),
                name,
                file,
                place.line,
                0,
                0,
                ty.0.raw(),
                ARTIFICIAL,
            )
        })
    }

    /// The expression for a variable that lies behind the pointer at its declared address.
    pub fn behind_pointer(&self) -> Attribute<'m> {
        let context = self.module.raw_context();
        // SAFETY: see the type.
        Attribute::wrap(unsafe {
            let step = mlirLLVMDIExpressionElemAttrGet(context, DW_OP_DEREF, 0, null());
            mlirLLVMDIExpressionAttrGet(context, 1, &step)
        })
    }

    /// A scalar, or an array. Each length is a number or a [`Self::length_variable`].
    pub fn tensor(&self, element: Element, shape: &[Attribute<'m>]) -> DebugType<'m> {
        let encoding = match element {
            Element::Bool => MlirLLVMTypeEncoding_MlirLLVMTypeEncodingBoolean,
            _ if element.is_unsigned() => MlirLLVMTypeEncoding_MlirLLVMTypeEncodingUnsigned,
            _ if element.is_float() => MlirLLVMTypeEncoding_MlirLLVMTypeEncodingFloatT,
            _ => MlirLLVMTypeEncoding_MlirLLVMTypeEncodingSigned,
        };
        let element_bits = 8 * element.bytes() as u64;
        // Only by this name does gdb tell it from the other float of 16 bits.
        let name = if element == Element::BF16 { "__bf16" } else { element.name() };
        let scalar = self.base_type(name, element_bits, encoding);
        if shape.is_empty() {
            return DebugType(Attribute::wrap(scalar));
        }
        let bits = shape
            .iter()
            .fold(element_bits, |bits, size| bits.saturating_mul(size.as_integer().unwrap_or(0) as u64));
        // SAFETY: see the type.
        DebugType(Attribute::wrap(unsafe {
            let axis = |size: &Attribute| bridge::toycDISubrangeGet(size.raw());
            let axes: Vec<_> = shape.iter().map(axis).collect();
            mlirLLVMDICompositeTypeAttrGet(
                self.module.raw_context(),
                NONE,
                false,
                DW_TAG_ARRAY_TYPE,
                NONE,
                NONE,
                0,
                NONE,
                scalar,
                0,
                bits,
                0,
                axes.len() as isize,
                axes.as_ptr(),
                NONE,
                NONE,
                NONE,
                NONE,
            )
        }))
    }

    /// C's `char *`.
    pub fn string(&self) -> DebugType<'m> {
        let character = self.base_type("char", 8, MlirLLVMTypeEncoding_MlirLLVMTypeEncodingSignedChar);
        let context = self.module.raw_context();
        // SAFETY: see the type.
        DebugType(Attribute::wrap(unsafe {
            mlirLLVMDIDerivedTypeAttrGet(context, DW_TAG_POINTER_TYPE, NONE, character, 64, 0, 0, -1, NONE)
        }))
    }

    fn base_type(&self, name: &str, bits: u64, encoding: MlirLLVMTypeEncoding) -> MlirAttribute {
        // SAFETY: see the type.
        unsafe {
            mlirLLVMDIBasicTypeAttrGet(
                self.module.raw_context(),
                DW_TAG_BASE_TYPE,
                self.text(name),
                bits,
                encoding,
            )
        }
    }

    fn file(&self, name: &str) -> MlirAttribute {
        // SAFETY: see the type.
        unsafe { mlirLLVMDIFileAttrGet(self.module.raw_context(), self.text(name), self.directory.raw()) }
    }

    fn text(&self, text: &str) -> MlirAttribute {
        Attribute::string(self.module, text).raw()
    }

    fn fresh_id(&self) -> MlirAttribute {
        // SAFETY: see the type.
        unsafe { mlirDisctinctAttrCreate(Attribute::unit(self.module).raw()) }
    }
}
