//! Attributes. Each `as_` method gives `None` for an attribute of another kind.

use super::{AffineExpr, Module, Type, text};
use crate::model::tensor::with_element;
use crate::model::{Element, Tensor, shape};
use mlir_sys::*;
use ndarray::ArrayD;

handle!(Attribute, MlirAttribute);
printed_by!(Attribute, mlirAttributePrint);

impl<'m> Attribute<'m> {
    pub fn unit(module: &'m Module) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirUnitAttrGet(module.raw_context()) })
    }

    pub fn bool(module: &'m Module, value: bool) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirBoolAttrGet(module.raw_context(), value.into()) })
    }

    /// An integer or an index. The value wraps to the type's width.
    pub fn integer(ty: Type<'m>, value: i64) -> Self {
        assert!(ty.is_index() || ty.integer_bits().is_some(), "{ty} is no integer type");
        // SAFETY: the type is an integer's.
        Self::wrap(unsafe { mlirIntegerAttrGet(ty.raw(), value) })
    }

    pub fn i64(module: &'m Module, value: i64) -> Self {
        Self::integer(Type::integer(module, 64), value)
    }

    pub fn float(ty: Type<'m>, value: f64) -> Self {
        assert!(ty.is_float(), "{ty} is no float type");
        // SAFETY: the type is a float's.
        Self::wrap(unsafe { mlirFloatAttrDoubleGet(mlirTypeGetContext(ty.raw()), ty.raw(), value) })
    }

    pub fn string(module: &'m Module, value: &str) -> Self {
        // SAFETY: the context is live, and the text is copied.
        Self::wrap(unsafe { mlirStringAttrGet(module.raw_context(), text::lend(value)) })
    }

    /// A reference to a symbol, written `@name`.
    pub fn symbol(module: &'m Module, name: &str) -> Self {
        // SAFETY: the context is live, and the text is copied.
        Self::wrap(unsafe { mlirFlatSymbolRefAttrGet(module.raw_context(), text::lend(name)) })
    }

    pub fn of_type(ty: Type<'m>) -> Self {
        // SAFETY: the type is live.
        Self::wrap(unsafe { mlirTypeAttrGet(ty.raw()) })
    }

    pub fn array(module: &'m Module, items: &[Self]) -> Self {
        let items: Vec<_> = items.iter().map(|item| item.0).collect();
        // SAFETY: the count is the array's.
        Self::wrap(unsafe { mlirArrayAttrGet(module.raw_context(), items.len() as isize, items.as_ptr()) })
    }

    pub fn i32_array(module: &'m Module, items: &[i32]) -> Self {
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirDenseI32ArrayGet(module.raw_context(), items.len() as isize, items.as_ptr())
        })
    }

    pub fn i64_array(module: &'m Module, items: &[i64]) -> Self {
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirDenseI64ArrayGet(module.raw_context(), items.len() as isize, items.as_ptr())
        })
    }

    pub fn affine_map(
        module: &'m Module,
        dimensions: usize,
        symbols: usize,
        results: &[AffineExpr<'m>],
    ) -> Self {
        let mut results: Vec<_> = results.iter().map(|result| result.raw()).collect();
        // SAFETY: the count is the array's.
        Self::wrap(unsafe {
            mlirAffineMapAttrGet(mlirAffineMapGet(
                module.raw_context(),
                dimensions as isize,
                symbols as isize,
                results.len() as isize,
                results.as_mut_ptr(),
            ))
        })
    }

    /// Parses an attribute that has no constructor here, such as `#arith.fastmath<contract>`.
    pub fn parse(module: &'m Module, source: &std::ffi::CStr) -> Self {
        let source = MlirStringRef { data: source.as_ptr(), length: source.count_bytes() };
        // SAFETY: the context is live, and the text ends in the NUL that MLIR's lexer looks for.
        Self::wrap(unsafe { mlirAttributeParseGet(module.raw_context(), source) })
    }

    /// Dense elements of the tensor's own type.
    pub fn tensor(module: &'m Module, tensor: &Tensor) -> Self {
        let element = Type::of_element(module, tensor.element());
        Self::dense(Type::tensor(element, &shape::of(tensor.shape())), &tensor.to_bytes())
    }

    /// Dense elements of a tensor or vector type, from row-major bytes. An `i1` takes a byte.
    pub fn dense(ty: Type<'m>, bytes: &[u8]) -> Self {
        let element = ty.element_type().as_element().expect("the elements have a Toy type");
        let count = ty.shape().and_then(|sizes| shape::count(&sizes)).expect("the sizes are known");
        assert_eq!(bytes.len(), count * element.bytes(), "the bytes fill {ty}");
        // SAFETY: the data has the type's size, and is copied.
        Self::wrap(unsafe {
            if element == Element::Bool && count > 0 {
                let flags: Vec<i32> = bytes.iter().map(|&byte| byte.into()).collect();
                mlirDenseElementsAttrBoolGet(ty.raw(), count as isize, flags.as_ptr())
            } else {
                mlirDenseElementsAttrRawBufferGet(ty.raw(), bytes.len(), bytes.as_ptr().cast())
            }
        })
    }

    /// Dense elements of a tensor or vector type that all equal `element`.
    pub fn splat(ty: Type<'m>, element: Self) -> Self {
        assert!(ty.shape().is_some() && ty.element_type() == element.ty(), "{element} cannot fill {ty}");
        // SAFETY: the type is shaped, and the element is of its kind.
        Self::wrap(unsafe { mlirDenseElementsAttrSplatGet(ty.raw(), element.0) })
    }

    /// The type of a number or of dense elements; otherwise `none`.
    pub fn ty(self) -> Type<'m> {
        // SAFETY: the attribute is live.
        Type::wrap(unsafe { mlirAttributeGetType(self.0) })
    }

    /// A signless integer or an index, sign-extended.
    pub fn as_integer(self) -> Option<i64> {
        let fits =
            self.ty().is_index() || self.ty().as_element().is_some_and(|element| element != Element::U8);
        // SAFETY: only a signless integer of at most 64 bits is asked for its value.
        unsafe { (fits && mlirAttributeIsAInteger(self.0)).then(|| mlirIntegerAttrGetValueInt(self.0)) }
    }

    /// The bytes of a string.
    pub fn as_bytes(self) -> Option<&'m [u8]> {
        // SAFETY: only a string is asked for its bytes, which the context keeps.
        unsafe { mlirAttributeIsAString(self.0).then(|| text::bytes(mlirStringAttrGetValue(self.0))) }
    }

    /// Also `None` for a string that is not UTF-8.
    pub fn as_str(self) -> Option<&'m str> {
        std::str::from_utf8(self.as_bytes()?).ok()
    }

    pub fn as_symbol(self) -> Option<&'m str> {
        // SAFETY: only a reference is asked for its name, which the context keeps.
        unsafe {
            mlirAttributeIsAFlatSymbolRef(self.0)
                .then(|| text::borrow(mlirFlatSymbolRefAttrGetValue(self.0)))?
        }
    }

    pub fn as_type(self) -> Option<Type<'m>> {
        // SAFETY: only a type attribute is asked for its type.
        unsafe { mlirAttributeIsAType(self.0).then(|| Type::wrap(mlirTypeAttrGetValue(self.0))) }
    }

    pub fn as_array(self) -> Option<Vec<Self>> {
        // SAFETY: only an array is asked for its items, each in range.
        unsafe {
            let item = |index| Self::wrap(mlirArrayAttrGetElement(self.0, index));
            mlirAttributeIsAArray(self.0)
                .then(|| (0..mlirArrayAttrGetNumElements(self.0)).map(item).collect())
        }
    }

    /// The items of a dense array of `i32` or `i64`.
    pub fn as_integers(self) -> Option<Vec<i64>> {
        // SAFETY: only an array of the matching kind is asked for its items, each in range.
        unsafe {
            let indices = || 0..mlirDenseArrayGetNumElements(self.0);
            if mlirAttributeIsADenseI32Array(self.0) {
                return Some(
                    indices().map(|index| mlirDenseI32ArrayGetElement(self.0, index).into()).collect(),
                );
            }
            mlirAttributeIsADenseI64Array(self.0)
                .then(|| indices().map(|index| mlirDenseI64ArrayGetElement(self.0, index)).collect())
        }
    }

    /// The one value of dense elements that are all alike.
    pub fn as_splat(self) -> Option<Self> {
        // SAFETY: only dense elements are asked whether they are a splat, and only a splat for its value.
        unsafe {
            (mlirAttributeIsADenseElements(self.0) && mlirDenseElementsAttrIsSplat(self.0))
                .then(|| Self::wrap(mlirDenseElementsAttrGetSplatValue(self.0)))
        }
    }

    /// The same dense elements in a type that has as many of the same kind.
    pub fn reshaped(self, ty: Type<'m>) -> Option<Self> {
        let contents = |ty: Type<'m>| Some((ty.element_type(), shape::count(&ty.shape()?)?));
        let fits = contents(self.ty())? == contents(ty)?;
        // SAFETY: only dense elements are reshaped, and only to a type that they fill.
        unsafe {
            (fits && mlirAttributeIsADenseElements(self.0))
                .then(|| Self::wrap(mlirDenseElementsAttrReshapeGet(self.0, ty.raw())))
        }
    }

    /// A copy of dense elements, with a splat written out in full.
    pub fn as_tensor(self) -> Option<Tensor> {
        // SAFETY: the attribute is live.
        if !unsafe { mlirAttributeIsADenseElements(self.0) } {
            return None;
        }
        let element = self.ty().element_type().as_element()?;
        let sizes = shape::known(&self.ty().shape()?)?;
        let count = shape::count(&shape::of(&sizes))?;
        if element == Element::Bool {
            // SAFETY: each index is in range. MLIR packs these elements into bits.
            let flags =
                (0..count as isize).map(|index| unsafe { mlirDenseElementsAttrGetBoolValue(self.0, index) });
            return Some(ArrayD::from_shape_vec(sizes, flags.collect()).ok()?.into());
        }
        let stride = usize::from(self.as_splat().is_none());
        with_element!(element, T => {
            // SAFETY: the data holds `count` numbers of type `T`, or one for a splat.
            let numbers = unsafe {
                let data = mlirDenseElementsAttrGetRawData(self.0).cast::<T>();
                (0..count).map(|index| data.add(index * stride).read_unaligned()).collect()
            };
            Some(ArrayD::<T>::from_shape_vec(sizes, numbers).ok()?.into())
        })
    }
}
