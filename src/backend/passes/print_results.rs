//! Gives an executable an entry that prints the results, as running the program from `toyc` does.
//!
//! ```text
//! main() -> a, b      =>      print.results(): a, b = main(); println(a); println(b)
//! ```

use super::build::function_signature;
use crate::backend::entry;
use crate::dialect::ToyOp;
use crate::dialect::attributes::ENTRY;
use crate::ir::{Attribute, Builder, Location, Module, Type, Value};
use crate::model::{Element, Style};
use crate::runtime::{LeafType, Signature};

/// The entry must have no parameters.
pub fn print_results(module: &Module, signature: &Signature) {
    let entry = entry::entry(module);
    let top_level = Builder::at_end(module, module.body(), Location::unknown(module));
    let body = top_level.new_block(&[]);
    let at = top_level.inside(body).located(entry.location());

    let leaves: Vec<_> = signature.result_leaves().into_iter().map(|(_, leaf)| leaf).collect();
    let types: Vec<_> = leaves.iter().map(|leaf| stored_type(module, leaf)).collect();
    let is_filled = |ty: &Type| ty.is_memref() && ty.dynamic_sizes() == 0;
    let buffers: Vec<_> = types.iter().filter(|ty| is_filled(ty)).map(|&ty| at.memref_alloc(ty)).collect();
    let call = at.func_call(entry.symbol_name().unwrap_or_default(), &buffers, &function_signature(entry).1);

    let (mut tensors, mut returned) = (buffers.iter().copied(), call.results().into_iter());
    for (leaf, ty) in leaves.iter().zip(types) {
        let value = if is_filled(&ty) { tensors.next() } else { returned.next() };
        let value = value.expect("each leaf has a value");
        let is_bit = value.ty().integer_bits() == Some(1);
        print_line(
            at,
            leaf,
            if is_bit { at.op("arith.extui").operand(value).value(ty) } else { at.recast(value, ty) },
        );
    }
    for buffer in buffers.into_iter().chain(call.results()).filter(|value| value.ty().is_memref()) {
        at.memref_dealloc(buffer);
    }
    at.func_return(&[]);
    top_level
        .func_procedure("print.results", body)
        .set_attribute(ENTRY, Attribute::string(module, &signature.name));
    entry.remove_attribute(ENTRY);
}

fn stored_type<'m>(module: &'m Module, leaf: &LeafType) -> Type<'m> {
    let LeafType::Tensor(tensor) = leaf else { return Type::integer(module, 64) };
    let element =
        Type::signless(module, if tensor.element == Element::Bool { Element::I8 } else { tensor.element });
    if tensor.shape.is_empty() { element } else { Type::memref(element, &tensor.shape) }
}

fn print_line<'m>(at: Builder<'m>, leaf: &LeafType, value: Value<'m>) {
    let print = match leaf {
        LeafType::String => ToyOp::PrintString,
        LeafType::Tensor(tensor) => {
            let style = if tensor.shape.is_empty() { Style::Bare } else { Style::Spaced };
            ToyOp::Print { style, element: Some(tensor.element) }
        }
    };
    at.toy(&print).operand(value).build();
    let newline = at.toy(&ToyOp::StringAddress("\n".into())).value(Type::integer(at.module, 64));
    at.toy(&ToyOp::PrintString).operand(newline).build();
}
