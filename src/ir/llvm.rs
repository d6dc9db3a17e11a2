//! Types and attributes of the LLVM dialect.

use super::{Attribute, Module, Op, Type, bridge};
use melior::dialect::llvm::attributes::{Linkage, linkage};
use melior::dialect::llvm::r#type::{function, pointer, r#struct, void};
use melior::ir::Identifier;
use melior::ir::attribute::DictionaryAttribute;

impl<'m> Type<'m> {
    pub fn llvm_pointer(module: &'m Module) -> Self {
        Self(pointer(module.context(), 0))
    }

    /// melior's array, like the C API's, has a count of only 32 bits.
    pub fn llvm_array(element: Self, count: usize) -> Self {
        // SAFETY: the element type is live.
        Self::wrap(unsafe { bridge::toycLLVMArrayTypeGet(element.raw(), count as u64) })
    }

    pub fn llvm_struct(module: &'m Module, fields: &[Self]) -> Self {
        Self(r#struct(module.context(), &Self::all(fields), false))
    }

    pub fn llvm_function(module: &'m Module, inputs: &[Self], result: Option<Self>, variadic: bool) -> Self {
        let result = result.map_or_else(|| void(module.context()), |ty| ty.0);
        Self(function(result, &Self::all(inputs), variadic))
    }
}

impl<'m> Attribute<'m> {
    pub fn llvm_private_linkage(module: &'m Module) -> Self {
        Self(linkage(module.context(), Linkage::Private))
    }

    /// A dictionary in which each of `names` is a unit attribute, as a parameter's flags are written.
    pub fn flags(module: &'m Module, names: &[&str]) -> Self {
        let flag = |name: &&str| (Identifier::new(module.context(), name), Self::unit(module).0);
        Self(DictionaryAttribute::new(module.context(), &Vec::from_iter(names.iter().map(flag))).into())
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
