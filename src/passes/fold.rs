//! Shortens chains of ops that only rearrange a value.
//!
//! ```text
//! transpose(transpose(a))       =>    a, or one transpose
//! reshape(reshape(a))           =>    a, or one reshape
//! reshape(constant)             =>    constant
//! struct(a, b).1                =>    b
//! ```
//!
//! The ops that this leaves unused are for `remove_dead_code`.

use crate::dialect::ToyOp;
use crate::ir::{Builder, Module, Op, Value};
use crate::model::{Size, shape};

pub fn fold(module: &Module) {
    for op in module.op().walk() {
        let folded = match ToyOp::decode_unless_constant(op) {
            Some(ToyOp::Transpose { .. }) => fold_transpose(module, op),
            Some(ToyOp::Reshape { .. }) if is_fixed(op) => fold_reshape(module, op),
            Some(ToyOp::Field(index)) => {
                made_by(op.operand(0), &ToyOp::Struct).map(|record| record.operand(index))
            }
            Some(ToyOp::Broadcast | ToyOp::Convert) => {
                Some(op.operand(0)).filter(|input| input.ty() == op.result(0).ty() && op.operand_count() == 1)
            }
            _ => None,
        };
        if let Some(value) = folded {
            module.replace(op, &[value]);
        }
    }
}

fn fold_transpose<'m>(module: &'m Module, op: Op<'m>) -> Option<Value<'m>> {
    let (mut input, mut axes) = (op.operand(0), permutation(op)?);
    if let Some(inner) = input.defining_op()
        && let Some(inner_axes) = permutation(inner)
    {
        input = inner.operand(0);
        axes = axes.iter().map(|&axis| inner_axes[axis]).collect();
    }
    if axes.is_sorted() {
        return Some(input);
    }
    (input != op.operand(0)).then(|| {
        Builder::before(module, op).toy(&ToyOp::transpose(axes)).operand(input).value(op.result(0).ty())
    })
}

fn fold_reshape<'m>(module: &'m Module, op: Op<'m>) -> Option<Value<'m>> {
    let target = op.result(0);
    if let Some(inner) =
        made_by(op.operand(0), &ToyOp::Reshape { open: None }).filter(|&inner| is_fixed(inner))
        && shape::reshapes_to(&shape_of(inner.operand(0)), &shape_of(target))
    {
        op.set_operand(0, inner.operand(0));
    }
    let input = op.operand(0);
    if input.ty() == target.ty() {
        return Some(input);
    }
    let reshaped = ToyOp::literal(input.defining_op()?)?.reshaped(target.ty())?;
    Some(Builder::before(module, op).toy_constant(reshaped))
}

fn is_fixed(reshape: Op) -> bool {
    [reshape.operand(0), reshape.result(0)].into_iter().all(|value| !shape_of(value).contains(&Size::Dynamic))
}

/// The axes of a transpose.
fn permutation(op: Op) -> Option<Vec<usize>> {
    let ToyOp::Transpose { axes } = ToyOp::decode_unless_constant(op)? else {
        return None;
    };
    Some(axes.unwrap_or_else(|| shape::reversed_axes(shape_of(op.result(0)).len())))
}

fn made_by<'m>(value: Value<'m>, kind: &ToyOp) -> Option<Op<'m>> {
    value.defining_op().filter(|op| op.name() == kind.name())
}

fn shape_of(value: Value) -> Vec<Size> {
    value.ty().shape().expect("shape inference leaves every tensor ranked")
}
