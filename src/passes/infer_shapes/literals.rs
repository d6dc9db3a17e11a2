//! Rewrites literals into the one form that later stages see.

use crate::dialect::ToyOp;
use crate::ir::{Attribute, Builder, Type, Value};
use crate::model::shape;

/// More equal elements than this become a broadcast, so that nothing ever writes them all out.
const LARGEST_SPLAT: usize = 1024;

/// Builds a verified literal from tensor constants, strings and structs.
pub fn expand<'m>(builder: Builder<'m>, literal: Attribute<'m>) -> Value<'m> {
    if let Some(fields) = literal.as_array() {
        return builder
            .toy_struct(&fields.into_iter().map(|field| expand(builder, field)).collect::<Vec<_>>());
    }
    let Some(sizes) = literal.ty().shape() else {
        let text = literal.as_bytes().map(String::from_utf8_lossy).unwrap_or_default();
        return builder.toy(&ToyOp::String(text.into_owned())).value(Type::toy_string(builder.module));
    };
    match literal.as_splat() {
        Some(element) if shape::count(&sizes).is_none_or(|count| count > LARGEST_SPLAT) => {
            let scalar = builder.toy_constant(Attribute::splat(Type::tensor(element.ty(), &[]), element));
            builder.toy(&ToyOp::Broadcast).operand(scalar).value(literal.ty())
        }
        _ => builder.toy_constant(literal),
    }
}
