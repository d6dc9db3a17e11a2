//! MLIR's built-in types, and the three of the `toy` dialect.

use super::handle::narrow;
use super::{Module, bridge};
use crate::model::{Element, Size};
use melior::ir::r#type::{DimSize, FunctionType, IntegerType, MemRefType, RankedTensorType};
use melior::ir::{ShapedTypeLike, TypeLike};
use mlir_sys::{MlirType, mlirUnrankedTensorTypeGet};

melior_handle!(Type, melior::ir::Type<'m>, MlirType);

/// Any tensor, memref or vector type. melior has no type for a vector or an unranked tensor.
struct Shaped<'m>(Type<'m>);

impl<'m> TypeLike<'m> for Shaped<'m> {
    fn to_raw(&self) -> MlirType {
        self.0.raw()
    }
}

impl<'m> ShapedTypeLike<'m> for Shaped<'m> {}

/// How MLIR writes a size or a stride that an operand gives.
pub(super) const DYNAMIC: i64 = i64::MIN;

pub(super) fn mlir_size(size: &Size) -> i64 {
    size.known().map_or(DYNAMIC, |size| size as i64)
}

impl<'m> Type<'m> {
    pub(super) fn all(types: &[Self]) -> Vec<melior::ir::Type<'m>> {
        types.iter().map(|ty| ty.0).collect()
    }

    /// A signless integer.
    pub fn integer(module: &'m Module, bits: u32) -> Self {
        Self(IntegerType::new(module.context(), bits).into())
    }

    pub fn index(module: &'m Module) -> Self {
        Self(melior::ir::Type::index(module.context()))
    }

    /// The element type of a `toy` tensor: `bool` is `i1`, and `u8` is `ui8`.
    pub fn of_element(module: &'m Module, element: Element) -> Self {
        match element {
            Element::Bool => Self::integer(module, 1),
            Element::U8 => Self(IntegerType::unsigned(module.context(), 8).into()),
            Element::F32 => Self(melior::ir::Type::float32(module.context())),
            Element::F64 => Self(melior::ir::Type::float64(module.context())),
            _ => Self::integer(module, 8 * element.bytes() as u32),
        }
    }

    /// The type that `arith` computes in: as [`Self::of_element`], but `u8` is `i8`.
    pub fn signless(module: &'m Module, element: Element) -> Self {
        Self::of_element(module, if element == Element::U8 { Element::I8 } else { element })
    }

    pub fn tensor(element: Self, shape: &[Size]) -> Self {
        let sizes: Vec<_> = shape.iter().map(|size| mlir_size(size) as u64).collect();
        Self(RankedTensorType::new(&sizes, element.0, None).into())
    }

    /// melior has no unranked tensor.
    pub fn unranked_tensor(element: Self) -> Self {
        // SAFETY: the element type is live.
        Self::wrap(unsafe { mlirUnrankedTensorTypeGet(element.raw()) })
    }

    /// A row-major memref.
    pub fn memref(element: Self, shape: &[Size]) -> Self {
        Self(MemRefType::contiguous(element.0, &Vec::from_iter(shape.iter().map(mlir_size)), None).into())
    }

    /// A vector of one axis.
    pub fn vector(element: Self, lanes: usize) -> Self {
        Self(melior::ir::Type::vector(&[lanes as u64], element.0))
    }

    pub fn function(module: &'m Module, inputs: &[Self], results: &[Self]) -> Self {
        Self(FunctionType::new(module.context(), &Self::all(inputs), &Self::all(results)).into())
    }

    pub fn toy_string(module: &'m Module) -> Self {
        // SAFETY: the context is live, with the dialect loaded.
        Self::wrap(unsafe { bridge::toycStringTypeGet(module.raw_context()) })
    }

    pub fn toy_var(content: Self) -> Self {
        // SAFETY: the content's type is live.
        Self::wrap(unsafe { bridge::toycVarTypeGet(content.raw()) })
    }

    pub fn toy_struct(module: &'m Module, fields: &[Self]) -> Self {
        let fields: Vec<_> = fields.iter().map(|field| field.raw()).collect();
        // SAFETY: the count is the array's.
        Self::wrap(unsafe { bridge::toycStructTypeGet(module.raw_context(), fields.len(), fields.as_ptr()) })
    }

    /// `i64` for an `index`, and otherwise the type itself.
    pub fn without_index(self) -> Self {
        let context = self.0.context();
        // SAFETY: `to_ref` points into `context`, which outlives its one use.
        if self.is_index() { Self(IntegerType::new(unsafe { context.to_ref() }, 64).into()) } else { self }
    }

    pub fn is_index(self) -> bool {
        self.0.is_index()
    }

    pub fn is_float(self) -> bool {
        self.0.is_float()
    }

    pub fn is_tensor(self) -> bool {
        self.0.is_tensor()
    }

    pub fn is_memref(self) -> bool {
        self.0.is_mem_ref()
    }

    pub fn is_vector(self) -> bool {
        self.0.is_vector()
    }

    pub fn is_toy_string(self) -> bool {
        // SAFETY: the type is live.
        unsafe { bridge::toycTypeIsAString(self.raw()) }
    }

    fn as_integer(self) -> Option<IntegerType<'m>> {
        narrow(self.0, TypeLike::is_integer)
    }

    fn as_shaped(self) -> Option<Shaped<'m>> {
        self.0.is_shaped().then_some(Shaped(self))
    }

    /// The width of an integer type.
    pub fn integer_bits(self) -> Option<u32> {
        Some(self.as_integer()?.width())
    }

    /// The inverse of [`Self::of_element`].
    pub fn as_element(self) -> Option<Element> {
        let Some(integer) = self.as_integer() else {
            return if self.0.is_f32() {
                Some(Element::F32)
            } else {
                self.0.is_f64().then_some(Element::F64)
            };
        };
        match integer.width() {
            8 if integer.is_unsigned() => Some(Element::U8),
            _ if !integer.is_signless() => None,
            1 => Some(Element::Bool),
            8 => Some(Element::I8),
            16 => Some(Element::I16),
            32 => Some(Element::I32),
            64 => Some(Element::I64),
            _ => None,
        }
    }

    /// The element type of a tensor, memref or vector. Any other type is its own.
    pub fn element_type(self) -> Self {
        self.as_shaped().map_or(self, |shaped| Self(shaped.element()))
    }

    /// The shape of a ranked tensor, a memref or a vector.
    pub fn shape(self) -> Option<Vec<Size>> {
        let shaped = self.as_shaped().filter(Shaped::has_rank)?;
        let size = |axis| match shaped.dim_size(axis) {
            Ok(DimSize::Static(size)) => Size::Known(size as usize),
            _ => Size::Dynamic,
        };
        Some((0..shaped.rank()).map(size).collect())
    }

    /// How many of its sizes are known only at run time.
    pub fn dynamic_sizes(self) -> usize {
        self.shape().map_or(0, |shape| shape.iter().filter(|&&size| size == Size::Dynamic).count())
    }

    /// The inputs and results of a function type.
    pub fn signature(self) -> Option<(Vec<Self>, Vec<Self>)> {
        let function: FunctionType = narrow(self.0, TypeLike::is_function)?;
        let inputs = (0..function.input_count()).flat_map(|index| function.input(index));
        let results = (0..function.result_count()).flat_map(|index| function.result(index));
        Some((inputs.map(Self).collect(), results.map(Self).collect()))
    }

    /// The `T` of `!toy.var<T>`.
    pub fn toy_var_content(self) -> Option<Self> {
        // SAFETY: the type is live.
        let content = unsafe { bridge::toycVarTypeGetContent(self.raw()) };
        (!content.ptr.is_null()).then(|| Self::wrap(content))
    }

    pub fn toy_struct_fields(self) -> Option<Vec<Self>> {
        // SAFETY: only a struct has a count that is not negative, and each index is below it.
        unsafe {
            let count = bridge::toycStructTypeGetNumFields(self.raw());
            let field = |index| Self::wrap(bridge::toycStructTypeGetField(self.raw(), index));
            (count >= 0).then(|| (0..count).map(field).collect())
        }
    }
}
