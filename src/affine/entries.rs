//! Gives a function from another tool the signature that an entry from Toy has.
//!
//! ```text
//! func.func @f(%a: memref<4xf32>, %n: index)     =>     {toy.type = (tensor<4xf32>, tensor<i64>) -> (),
//!                                                         toy.buffers = [0], toy.updates = [0]}
//! ```
//!
//! This comes before the optimiser, so that a store that it removes does not change the results.

use super::Callees;
use super::read::{element_of, sizes_of};
use crate::dialect::{Function, attributes};
use crate::ir::{Attribute, Module, Type, Value};

/// A function with a type that no caller could pass is left as it is, and refused if it is the entry.
pub fn describe_entries<'m>(module: &'m Module, callees: &Callees<'m>) {
    let as_tensor = |ty: Type<'m>| {
        let sizes = if ty.is_memref() { sizes_of(ty)? } else { Vec::new() };
        let element = element_of(if ty.is_memref() { ty.element_type() } else { ty })?;
        Some(Type::tensor(Type::of_element(module, element), &sizes))
    };
    let as_tensors = |types: &[Type<'m>]| types.iter().map(|&ty| as_tensor(ty)).collect::<Option<Vec<_>>>();
    for op in module.body().ops() {
        let function = Function(op);
        let is_defined = op.name() == "func.func" && !op.blocks(0).is_empty();
        if !is_defined || !function.is_public() || op.attribute(attributes::TYPE).is_some() {
            continue;
        }
        let (inputs, outputs) = (function.parameter_types(), function.result_types());
        let Some((parameters, results)) = as_tensors(&inputs).zip(as_tensors(&outputs)) else { continue };
        if outputs.iter().any(|ty| ty.is_memref()) || inputs.is_empty() && outputs.is_empty() {
            continue;
        }
        let positions = |is_wanted: &dyn Fn(Value<'m>) -> bool| {
            let numbered = function.body().arguments().into_iter().zip(0..);
            Attribute::i64_array(
                module,
                &Vec::from_iter(numbered.filter(|it| is_wanted(it.0)).map(|it| it.1)),
            )
        };
        op.set_attribute(attributes::TYPE, Attribute::of_type(Type::function(module, &parameters, &results)));
        op.set_attribute(attributes::BUFFERS, positions(&|parameter| parameter.ty().is_memref()));
        op.set_attribute(attributes::UPDATES, positions(&|parameter| callees.is_written(parameter)));
    }
}
