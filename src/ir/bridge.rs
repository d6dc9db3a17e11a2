//! The functions that `mlir/*.cpp` add to MLIR's C API. They take mlir-sys's types, as all C functions must.

use mlir_sys::{MlirAttribute, MlirContext, MlirModule, MlirOperation, MlirStringRef, MlirType};

unsafe extern "C" {
    pub fn toycLoadDialects(context: MlirContext);
    pub fn toycRegisterPasses();
    pub fn toycParseModule(context: MlirContext, text: MlirStringRef, name: MlirStringRef) -> MlirModule;

    pub fn toycStringTypeGet(context: MlirContext) -> MlirType;
    pub fn toycTypeIsAString(ty: MlirType) -> bool;
    pub fn toycVarTypeGet(content: MlirType) -> MlirType;
    /// Null for any other type.
    pub fn toycVarTypeGetContent(ty: MlirType) -> MlirType;
    pub fn toycStructTypeGet(context: MlirContext, count: usize, fields: *const MlirType) -> MlirType;
    /// Negative for any other type.
    pub fn toycStructTypeGetNumFields(ty: MlirType) -> isize;
    pub fn toycStructTypeGetField(ty: MlirType, index: isize) -> MlirType;

    pub fn toycLLVMArrayTypeGet(element: MlirType, count: u64) -> MlirType;
    pub fn toycMarkInBounds(address: MlirOperation);
    pub fn toycDISubrangeGet(count: MlirAttribute) -> MlirAttribute;
}
