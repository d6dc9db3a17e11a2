//! Attributes. Each `as_` method gives `None` for an attribute of another kind.

use super::handle::narrow;
use super::{Module, Type, text};
use crate::model::tensor::with_element;
use crate::model::{Element, Tensor, shape};
use melior::ir::TypeLike;
use melior::ir::attribute::{
    ArrayAttribute, AttributeLike, BoolAttribute, DenseElementsAttribute, DenseI32ArrayAttribute,
    DenseI64ArrayAttribute, FlatSymbolRefAttribute, FloatAttribute, IntegerAttribute, StringAttribute,
    TypeAttribute,
};
use mlir_sys::{mlirFlatSymbolRefAttrGetValue, mlirStringAttrGetValue};
use ndarray::ArrayD;

melior_handle!(Attribute, melior::ir::Attribute<'m>, mlir_sys::MlirAttribute);

impl<'m> Attribute<'m> {
    pub fn unit(module: &'m Module) -> Self {
        Self(melior::ir::Attribute::unit(module.context()))
    }

    pub fn bool(module: &'m Module, value: bool) -> Self {
        Self(BoolAttribute::new(module.context(), value).into())
    }

    /// An integer or an index. The value wraps to the type's width.
    pub fn integer(ty: Type<'m>, value: i64) -> Self {
        assert!(ty.is_index() || ty.integer_bits().is_some(), "{ty} is no integer type");
        Self(IntegerAttribute::new(ty.0, value).into())
    }

    pub fn i64(module: &'m Module, value: i64) -> Self {
        Self::integer(Type::integer(module, 64), value)
    }

    pub fn float(ty: Type<'m>, value: f64) -> Self {
        assert!(ty.is_float(), "{ty} is no float type");
        let context = ty.0.context();
        // SAFETY: `to_ref` points into `context`, which outlives its one use.
        Self(FloatAttribute::new(unsafe { context.to_ref() }, ty.0, value).into())
    }

    pub fn string(module: &'m Module, value: &str) -> Self {
        Self(StringAttribute::new(module.context(), value).into())
    }

    /// A reference to a symbol, written `@name`.
    pub fn symbol(module: &'m Module, name: &str) -> Self {
        Self(FlatSymbolRefAttribute::new(module.context(), name).into())
    }

    pub fn of_type(ty: Type<'m>) -> Self {
        Self(TypeAttribute::new(ty.0).into())
    }

    pub fn array(module: &'m Module, items: &[Self]) -> Self {
        let items: Vec<_> = items.iter().map(|item| item.0).collect();
        Self(ArrayAttribute::new(module.context(), &items).into())
    }

    pub fn i32_array(module: &'m Module, items: &[i32]) -> Self {
        Self(DenseI32ArrayAttribute::new(module.context(), items).into())
    }

    pub fn i64_array(module: &'m Module, items: &[i64]) -> Self {
        Self(DenseI64ArrayAttribute::new(module.context(), items).into())
    }

    /// Parses an attribute that has no constructor here, such as `#arith.fastmath<contract>`.
    /// MLIR's lexer reads on to a NUL, which melior does not add.
    pub fn parse(module: &'m Module, source: &std::ffi::CStr) -> Self {
        let parsed =
            source.to_str().ok().and_then(|source| melior::ir::Attribute::parse(module.context(), source));
        Self(parsed.expect("the attribute is well formed"))
    }

    /// Dense elements of the tensor's own type.
    pub fn tensor(module: &'m Module, tensor: &Tensor) -> Self {
        let element = Type::of_element(module, tensor.kind());
        Self::dense(Type::tensor(element, &shape::of(tensor.shape())), &tensor.to_bytes())
    }

    /// Dense elements of a tensor or vector type, from row-major bytes. An `i1` takes a byte.
    pub fn dense(ty: Type<'m>, bytes: &[u8]) -> Self {
        let element = ty.element_type().as_element().expect("the elements have a Toy type");
        let count = ty.shape().and_then(|sizes| shape::count(&sizes)).expect("the sizes are known");
        assert_eq!(bytes.len(), count * element.bytes(), "the bytes fill {ty}");
        Self(if element == Element::Bool && count > 0 {
            let flags: Vec<i32> = bytes.iter().map(|&byte| byte.into()).collect();
            DenseElementsAttribute::bool_values(ty.0, &flags).into()
        } else {
            DenseElementsAttribute::raw_buffer(ty.0, bytes).into()
        })
    }

    /// Dense elements of a tensor or vector type that all equal `element`.
    pub fn splat(ty: Type<'m>, element: Self) -> Self {
        assert!(ty.shape().is_some() && ty.element_type() == element.ty(), "{element} cannot fill {ty}");
        Self(DenseElementsAttribute::splat(ty.0, element.0).into())
    }

    /// The type of a number or of dense elements; otherwise `none`.
    pub fn ty(self) -> Type<'m> {
        Type(self.0.r#type())
    }

    /// A signless integer or an index, sign-extended.
    pub fn as_integer(self) -> Option<i64> {
        let integer: IntegerAttribute = narrow(self.0, AttributeLike::is_integer)?;
        let fits =
            self.ty().is_index() || self.ty().as_element().is_some_and(|element| element != Element::U8);
        fits.then(|| integer.value())
    }

    pub fn as_float(self) -> Option<f64> {
        narrow(self.0, AttributeLike::is_float).map(|float: FloatAttribute| float.value())
    }

    /// The bytes of a string. [`text`] says why melior does not read them.
    pub fn as_bytes(self) -> Option<&'m [u8]> {
        // SAFETY: only a string is asked for its bytes, which the context keeps.
        self.0.is_string().then(|| unsafe { text::bytes(mlirStringAttrGetValue(self.raw())) })
    }

    /// Also `None` for a string that is not UTF-8.
    pub fn as_str(self) -> Option<&'m str> {
        str::from_utf8(self.as_bytes()?).ok()
    }

    /// The name in a reference, read as [`Self::as_str`] reads a string.
    pub fn as_symbol(self) -> Option<&'m str> {
        // SAFETY: only a reference is asked for its name, which the context keeps.
        let name = || unsafe { text::bytes(mlirFlatSymbolRefAttrGetValue(self.raw())) };
        str::from_utf8(self.0.is_flat_symbol_ref().then(name)?).ok()
    }

    pub fn as_type(self) -> Option<Type<'m>> {
        narrow(self.0, AttributeLike::is_type).map(|attribute: TypeAttribute| Type(attribute.value()))
    }

    pub fn as_array(self) -> Option<Vec<Self>> {
        let array: ArrayAttribute = narrow(self.0, AttributeLike::is_array)?;
        (0..array.len()).map(|index| array.element(index).ok().map(Self)).collect()
    }

    /// The items of a dense array of `i32` or `i64`.
    pub fn as_integers(self) -> Option<Vec<i64>> {
        if let Some::<DenseI32ArrayAttribute>(array) = narrow(self.0, AttributeLike::is_dense_i32_array) {
            return (0..array.len()).map(|index| array.element(index).ok().map(i64::from)).collect();
        }
        let array: DenseI64ArrayAttribute = narrow(self.0, AttributeLike::is_dense_i64_array)?;
        (0..array.len()).map(|index| array.element(index).ok()).collect()
    }

    fn as_dense(self) -> Option<DenseElementsAttribute<'m>> {
        narrow(self.0, AttributeLike::is_dense_elements)
    }

    /// The one value of dense elements that are all alike.
    pub fn as_splat(self) -> Option<Self> {
        self.as_dense().filter(|dense| dense.is_splat()).map(|dense| Self(dense.splat_value()))
    }

    /// The same dense elements in a type that has as many of the same kind.
    pub fn reshaped(self, ty: Type<'m>) -> Option<Self> {
        let contents = |ty: Type<'m>| Some((ty.element_type(), shape::count(&ty.shape()?)?));
        let dense = self.as_dense()?;
        (contents(self.ty())? == contents(ty)?).then(|| Self(dense.reshape(ty.0).into()))
    }

    /// A copy of dense elements, with a splat written out in full.
    pub fn as_tensor(self) -> Option<Tensor> {
        let dense = self.as_dense()?;
        let element = self.ty().element_type().without_index().as_element()?;
        let sizes = shape::known(&self.ty().shape()?)?;
        let count = shape::count(&shape::of(&sizes))?;
        if element == Element::Bool {
            // MLIR packs these elements into bits.
            let flags = (0..count).flat_map(|index| dense.bool_element(index));
            return Some(ArrayD::from_shape_vec(sizes, flags.collect()).ok()?.into());
        }
        let stride = usize::from(!dense.is_splat());
        with_element!(element, T => {
            // SAFETY: the data holds `count` numbers of type `T`, or one for a splat.
            let numbers = unsafe {
                let data = dense.raw_data().cast::<T>();
                (0..count).map(|index| data.add(index * stride).read_unaligned()).collect()
            };
            Some(ArrayD::<T>::from_shape_vec(sizes, numbers).ok()?.into())
        })
    }
}
