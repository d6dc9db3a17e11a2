//! An entry function's type, and its leaves: what is left once structs are taken field by field.

use crate::model::{Element, TensorType, Type, shape};
use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub struct Signature {
    pub name: String,
    /// Without the `const` ones, which are compiled in.
    pub parameters: Vec<(String, Type)>,
    pub results: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum LeafType {
    Tensor(TensorType),
    String,
}

impl Signature {
    /// Each with its path, such as `layer.weights`.
    pub fn parameter_leaves(&self) -> Vec<(String, LeafType)> {
        let mut leaves = Vec::new();
        for (name, ty) in &self.parameters {
            collect_leaves(name.clone(), ty, &mut leaves);
        }
        leaves
    }

    /// A lone result is named `result`; several are `result0`, `result1` and so on.
    pub fn result_leaves(&self) -> Vec<(String, LeafType)> {
        let mut leaves = Vec::new();
        for (index, ty) in self.results.iter().enumerate() {
            let name = if self.results.len() == 1 { "result".to_owned() } else { format!("result{index}") };
            collect_leaves(name, ty, &mut leaves);
        }
        leaves
    }
}

fn collect_leaves(path: String, ty: &Type, leaves: &mut Vec<(String, LeafType)>) {
    match ty {
        Type::Tensor(tensor) => leaves.push((path, LeafType::Tensor(tensor.clone()))),
        Type::String => leaves.push((path, LeafType::String)),
        Type::Struct(record) => {
            for field in &record.fields {
                collect_leaves(format!("{path}.{}", field.name), &field.ty, leaves);
            }
        }
    }
}

impl LeafType {
    /// The element type, if this is a tensor of rank 0.
    pub fn scalar(&self) -> Option<Element> {
        match self {
            Self::Tensor(tensor) if tensor.shape.is_empty() => Some(tensor.element),
            _ => None,
        }
    }

    /// The type and number of a tensor's elements.
    pub fn contents(&self) -> Option<(Element, usize)> {
        match self {
            Self::Tensor(tensor) => Some((tensor.element, shape::count(&tensor.shape)?)),
            Self::String => None,
        }
    }
}

impl fmt::Display for LeafType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::String => Type::String.fmt(f),
        }
    }
}
