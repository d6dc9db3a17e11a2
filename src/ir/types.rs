//! MLIR's built-in types, and the three of the `toy` dialect.

use super::{Module, bridge};
use crate::model::{Element, Size};
use mlir_sys::*;

handle!(Type, MlirType);
printed_by!(Type, mlirTypePrint);

/// How MLIR writes a dynamic size.
const DYNAMIC: i64 = i64::MIN;
const NO_ATTRIBUTE: MlirAttribute = MlirAttribute { ptr: std::ptr::null() };

pub(super) fn raw_types(types: &[Type]) -> Vec<MlirType> {
    types.iter().map(|ty| ty.raw()).collect()
}

fn raw_sizes(shape: &[Size]) -> Vec<i64> {
    shape.iter().map(|size| size.known().map_or(DYNAMIC, |size| size as i64)).collect()
}

impl<'m> Type<'m> {
    /// A signless integer.
    pub fn integer(module: &'m Module, bits: u32) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirIntegerTypeGet(module.raw_context(), bits) })
    }

    pub fn index(module: &'m Module) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirIndexTypeGet(module.raw_context()) })
    }

    /// The element type of a `toy` tensor: `bool` is `i1`, and `u8` is `ui8`.
    pub fn of_element(module: &'m Module, element: Element) -> Self {
        let context = module.raw_context();
        // SAFETY: the context is live.
        Self::wrap(unsafe {
            match element {
                Element::Bool => mlirIntegerTypeGet(context, 1),
                Element::U8 => mlirIntegerTypeUnsignedGet(context, 8),
                Element::F32 => mlirF32TypeGet(context),
                Element::F64 => mlirF64TypeGet(context),
                _ => mlirIntegerTypeGet(context, 8 * element.bytes() as u32),
            }
        })
    }

    /// The type that `arith` computes in: as [`Self::of_element`], but `u8` is `i8`.
    pub fn signless(module: &'m Module, element: Element) -> Self {
        Self::of_element(module, if element == Element::U8 { Element::I8 } else { element })
    }

    pub fn tensor(element: Self, shape: &[Size]) -> Self {
        let sizes = raw_sizes(shape);
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirRankedTensorTypeGet(sizes.len() as isize, sizes.as_ptr(), element.0, NO_ATTRIBUTE)
        })
    }

    pub fn unranked_tensor(element: Self) -> Self {
        // SAFETY: the element type is live.
        Self::wrap(unsafe { mlirUnrankedTensorTypeGet(element.0) })
    }

    /// A row-major memref.
    pub fn memref(element: Self, shape: &[Size]) -> Self {
        let sizes = raw_sizes(shape);
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirMemRefTypeContiguousGet(element.0, sizes.len() as isize, sizes.as_ptr(), NO_ATTRIBUTE)
        })
    }

    /// A vector of one axis.
    pub fn vector(element: Self, lanes: usize) -> Self {
        // SAFETY: one size is given for one axis.
        Self::wrap(unsafe { mlirVectorTypeGet(1, &(lanes as i64), element.0) })
    }

    pub fn function(module: &'m Module, inputs: &[Self], results: &[Self]) -> Self {
        let (inputs, results) = (raw_types(inputs), raw_types(results));
        // SAFETY: the counts are the arrays'.
        Self::wrap(unsafe {
            mlirFunctionTypeGet(
                module.raw_context(),
                inputs.len() as isize,
                inputs.as_ptr(),
                results.len() as isize,
                results.as_ptr(),
            )
        })
    }

    pub fn toy_string(module: &'m Module) -> Self {
        // SAFETY: the context is live, with the dialect loaded.
        Self::wrap(unsafe { bridge::toycStringTypeGet(module.raw_context()) })
    }

    pub fn toy_var(content: Self) -> Self {
        // SAFETY: the content's type is live.
        Self::wrap(unsafe { bridge::toycVarTypeGet(content.0) })
    }

    pub fn toy_struct(module: &'m Module, fields: &[Self]) -> Self {
        let fields = raw_types(fields);
        // SAFETY: the count is the array's.
        Self::wrap(unsafe { bridge::toycStructTypeGet(module.raw_context(), fields.len(), fields.as_ptr()) })
    }

    pub fn is_index(self) -> bool {
        // SAFETY: the type is live.
        unsafe { mlirTypeIsAIndex(self.0) }
    }

    pub fn is_float(self) -> bool {
        // SAFETY: the type is live.
        unsafe { mlirTypeIsAFloat(self.0) }
    }

    pub fn is_tensor(self) -> bool {
        // SAFETY: the type is live.
        unsafe { mlirTypeIsATensor(self.0) }
    }

    pub fn is_memref(self) -> bool {
        // SAFETY: the type is live.
        unsafe { mlirTypeIsAMemRef(self.0) }
    }

    pub fn is_vector(self) -> bool {
        // SAFETY: the type is live.
        unsafe { mlirTypeIsAVector(self.0) }
    }

    pub fn is_toy_string(self) -> bool {
        // SAFETY: the type is live.
        unsafe { bridge::toycTypeIsAString(self.0) }
    }

    /// The width of an integer type.
    pub fn integer_bits(self) -> Option<u32> {
        // SAFETY: only an integer type is asked for its width.
        unsafe { mlirTypeIsAInteger(self.0).then(|| mlirIntegerTypeGetWidth(self.0)) }
    }

    /// The inverse of [`Self::of_element`].
    pub fn as_element(self) -> Option<Element> {
        // SAFETY: only an integer type is asked for its sign.
        unsafe {
            match self.integer_bits() {
                None if mlirTypeIsAF32(self.0) => Some(Element::F32),
                None if mlirTypeIsAF64(self.0) => Some(Element::F64),
                Some(8) if mlirIntegerTypeIsUnsigned(self.0) => Some(Element::U8),
                Some(_) if !mlirIntegerTypeIsSignless(self.0) => None,
                Some(1) => Some(Element::Bool),
                Some(8) => Some(Element::I8),
                Some(16) => Some(Element::I16),
                Some(32) => Some(Element::I32),
                Some(64) => Some(Element::I64),
                _ => None,
            }
        }
    }

    /// The element type of a tensor, memref or vector. Any other type is its own.
    pub fn element_type(self) -> Self {
        // SAFETY: only a shaped type is asked for its elements.
        unsafe {
            if mlirTypeIsAShaped(self.0) { Self::wrap(mlirShapedTypeGetElementType(self.0)) } else { self }
        }
    }

    /// The shape of a ranked tensor, a memref or a vector.
    pub fn shape(self) -> Option<Vec<Size>> {
        let size = |raw| usize::try_from(raw).map_or(Size::Dynamic, Size::Known);
        // SAFETY: only a ranked type is asked for its sizes, each in range.
        unsafe {
            (mlirTypeIsAShaped(self.0) && mlirShapedTypeHasRank(self.0)).then(|| {
                let axes = 0..mlirShapedTypeGetRank(self.0) as isize;
                axes.map(|axis| size(mlirShapedTypeGetDimSize(self.0, axis))).collect()
            })
        }
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(Vec<Self>, Vec<Self>)> {
        // SAFETY: only a function type is asked for its parts, each in range.
        unsafe {
            mlirTypeIsAFunction(self.0).then(|| {
                let inputs = 0..mlirFunctionTypeGetNumInputs(self.0);
                let results = 0..mlirFunctionTypeGetNumResults(self.0);
                (
                    inputs.map(|index| Self::wrap(mlirFunctionTypeGetInput(self.0, index))).collect(),
                    results.map(|index| Self::wrap(mlirFunctionTypeGetResult(self.0, index))).collect(),
                )
            })
        }
    }

    /// The `T` of `!toy.var<T>`.
    pub fn toy_var_content(self) -> Option<Self> {
        // SAFETY: the type is live.
        let content = unsafe { bridge::toycVarTypeGetContent(self.0) };
        (!content.ptr.is_null()).then(|| Self::wrap(content))
    }

    pub fn toy_struct_fields(self) -> Option<Vec<Self>> {
        // SAFETY: only a struct has a count that is not negative, and each index is below it.
        unsafe {
            let count = bridge::toycStructTypeGetNumFields(self.0);
            let field = |index| Self::wrap(bridge::toycStructTypeGetField(self.0, index));
            (count >= 0).then(|| (0..count).map(field).collect())
        }
    }
}
