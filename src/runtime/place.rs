//! Names a part of a function's parameters or results.

use crate::model::Type;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// Which parameter or result.
    pub number: usize,
    /// The way into a struct.
    pub fields: Vec<String>,
}

impl Place {
    /// How many leaves come before the part, and its type.
    pub fn find_in<'t>(&self, types: impl IntoIterator<Item = &'t Type>) -> Option<(usize, &'t Type)> {
        let mut types = types.into_iter();
        let mut before: usize = types.by_ref().take(self.number).map(leaf_count).sum();
        let mut ty = types.next()?;
        for name in &self.fields {
            let Type::Struct(record) = ty else { return None };
            let position = record.fields.iter().position(|field| field.name == *name)?;
            before += record.fields[..position].iter().map(|field| leaf_count(&field.ty)).sum::<usize>();
            ty = &record.fields[position].ty;
        }
        Some((before, ty))
    }
}

fn leaf_count(ty: &Type) -> usize {
    match ty {
        Type::Struct(record) => record.fields.iter().map(|field| leaf_count(&field.ty)).sum(),
        _ => 1,
    }
}

/// As a part of the results.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if !self.fields.is_empty() {
            write!(f, "field '{}' of ", self.fields.join("."))?;
        }
        write!(f, "result {}", self.number)
    }
}
