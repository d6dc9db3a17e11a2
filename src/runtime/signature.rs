//! An entry function's type, and its leaves: what is left once structs are taken field by field.

use crate::model::{Element, TensorType, Type, shape};
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signature {
    pub name: String,
    /// Without the `const` ones, which are compiled in.
    pub parameters: Vec<(String, Type)>,
    pub results: Vec<Type>,
    /// For a function from another tool, which takes memrefs.
    pub in_place: Option<InPlace>,
}

/// Lists of parameters, by number.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InPlace {
    /// Those that are passed by address, whatever their rank.
    pub buffers: Vec<usize>,
    /// Those that are written. They are the last of the results too.
    pub updates: Vec<usize>,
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

    pub fn is_buffer(&self, parameter: usize) -> bool {
        self.in_place.as_ref().is_some_and(|it| it.buffers.contains(&parameter))
    }

    pub fn updates(&self) -> &[usize] {
        self.in_place.as_ref().map_or(&[], |it| &it.updates)
    }

    /// The element type of a parameter's leaf, if that is passed by value.
    pub fn by_value(&self, position: usize, leaf: &LeafType) -> Option<Element> {
        leaf.scalar().filter(|_| !self.is_buffer(position))
    }

    /// Without the updated parameters. A lone result is named `result`; several are `result0`, `result1` and so on.
    pub fn result_leaves(&self) -> Vec<(String, LeafType)> {
        let (mut leaves, results) = (Vec::new(), &self.results[..self.results.len() - self.updates().len()]);
        for (index, ty) in results.iter().enumerate() {
            let name = if results.len() == 1 { "result".to_owned() } else { format!("result{index}") };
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
