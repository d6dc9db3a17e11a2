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

    /// Whether a call allocates some result, as it does each that has a run-time size.
    pub fn allocates_results(&self) -> bool {
        self.result_leaves().iter().any(|(_, leaf)| !leaf.run_time_axes().is_empty())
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

    pub fn tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            Self::String => None,
        }
    }

    pub fn run_time_axes(&self) -> Vec<usize> {
        self.tensor().map_or(Vec::new(), |tensor| shape::dynamic_axes(&tensor.shape).collect())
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
