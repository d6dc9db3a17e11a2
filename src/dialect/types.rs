//! Conversions between MLIR's types and the model's.

use crate::ir::{Module, Type};
use crate::model::{self, Field, StructType, TensorType};

pub fn mlir_type<'m>(module: &'m Module, ty: &model::Type) -> Type<'m> {
    match ty {
        model::Type::Tensor(tensor) => Type::tensor(Type::of_element(module, tensor.element), &tensor.shape),
        model::Type::String => Type::toy_string(module),
        model::Type::Struct(record) => {
            let fields: Vec<_> = record.fields.iter().map(|field| mlir_type(module, &field.ty)).collect();
            Type::toy_struct(module, &fields)
        }
    }
}

/// The `T` of `!toy.var<T>`. Any other type is its own content.
pub fn content(ty: Type) -> Type {
    ty.toy_var_content().unwrap_or(ty)
}

/// The type of a ranked tensor, or of a variable that holds one.
pub fn tensor_type(ty: Type) -> Option<TensorType> {
    let ty = Some(content(ty)).filter(|ty| ty.is_tensor())?;
    Some(TensorType { element: ty.element_type().as_element()?, shape: ty.shape()? })
}

/// The type of a value, or of a variable's content. `None` if any part of it is unranked.
///
/// MLIR keeps no names, so a struct's fields are named by their numbers.
pub fn model_type(ty: Type) -> Option<model::Type> {
    let ty = content(ty);
    if ty.is_toy_string() {
        return Some(model::Type::String);
    }
    let Some(fields) = ty.toy_struct_fields() else {
        return tensor_type(ty).map(model::Type::Tensor);
    };
    let field = |(index, ty): (usize, Type)| Some(Field { name: index.to_string(), ty: model_type(ty)? });
    let fields = fields.into_iter().enumerate().map(field).collect::<Option<_>>()?;
    Some(model::Type::structure(StructType::UNNAMED, fields))
}

/// The [`model_type`] of a value in a module whose shapes have been inferred.
pub fn value_type(value: crate::ir::Value) -> model::Type {
    model_type(value.ty()).expect("shape inference leaves every type ranked")
}
