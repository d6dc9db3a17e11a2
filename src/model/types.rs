//! The types of Toy values. `Display` writes them in Toy's own notation.

use super::{Element, Size, shape};
use serde::{Deserialize, Serialize};
use std::{fmt, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Tensor(TensorType),
    String,
    Struct(Arc<StructType>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorType {
    pub element: Element,
    pub shape: Vec<Size>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StructType {
    pub name: String,
    pub fields: Vec<Field>,
    /// Set for a function value, whose fields are its captures. Only sema knows what it numbers.
    pub callable: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub ty: Type,
}

impl StructType {
    /// The name of one that a host has passed, and that no annotation has named.
    pub const UNNAMED: &str = "struct";
}

impl TensorType {
    pub fn new(element: Element, sizes: &[usize]) -> Self {
        Self { element, shape: shape::of(sizes) }
    }
}

impl Type {
    pub fn structure(name: impl Into<String>, fields: Vec<Field>) -> Self {
        Self::Struct(Arc::new(StructType { name: name.into(), fields, callable: None }))
    }

    pub fn scalar(element: Element) -> Self {
        Self::Tensor(TensorType::new(element, &[]))
    }

    /// Whether some size in it is known only at run time.
    pub fn is_dynamic(&self) -> bool {
        match self {
            Self::Tensor(tensor) => tensor.shape.contains(&Size::Dynamic),
            Self::String => false,
            Self::Struct(record) => record.fields.iter().any(|field| field.ty.is_dynamic()),
        }
    }

    /// The tensors and strings in it.
    pub fn leaves(&self) -> Vec<Self> {
        let Self::Struct(record) = self else { return vec![self.clone()] };
        record.fields.iter().flat_map(|field| field.ty.leaves()).collect()
    }

    /// Which of a struct's leaves belong to one field.
    pub fn leaves_of_field(&self, index: usize) -> std::ops::Range<usize> {
        let Self::Struct(record) = self else { unreachable!("only a struct has fields") };
        let count = |fields: &[Field]| fields.iter().map(|field| field.ty.leaves().len()).sum();
        count(&record.fields[..index])..count(&record.fields[..=index])
    }

    /// That of a tensor.
    pub fn element(&self) -> Option<Element> {
        self.as_tensor().map(|tensor| tensor.element)
    }

    pub fn as_tensor(&self) -> Option<&TensorType> {
        match self {
            Self::Tensor(tensor) => Some(tensor),
            _ => None,
        }
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.shape.is_empty() {
            return write!(f, "{}", self.element);
        }
        let sizes: Vec<_> = self.shape.iter().map(Size::to_string).collect();
        write!(f, "{}<{}>", self.element, sizes.join(", "))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tensor(tensor) => tensor.fmt(f),
            Self::String => f.write_str("string"),
            Self::Struct(record) => f.write_str(&record.name),
        }
    }
}
