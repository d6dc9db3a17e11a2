//! Finds what would keep a function from being read. The reader relies on there being none.

use super::types::{element_of, sizes_of};
use crate::affine::Callees;
use crate::dialect::attributes;
use crate::ir::{Op, Type};
use crate::limits::CONSTANT_ELEMENTS;
use crate::model::shape;

/// The first op that the form cannot hold, and why.
pub fn obstacle<'m>(callees: &Callees<'m>, function: Op<'m>) -> Option<(Op<'m>, String)> {
    if function.attribute(attributes::MAY_ALIAS).is_some() {
        return Some((function, "its memrefs may overlap".into()));
    }
    let ops = function.walk();
    let own = ops.iter().find_map(|&op| Some((op, unknown_type(op).or_else(|| unknown_form(callees, op))?)));
    own.or_else(|| {
        Some((
            may_use_kept_address(callees, &ops)?,
            "this call may use a memref that another was given".into(),
        ))
    })
}

fn unknown_type(op: Op) -> Option<String> {
    let arguments = op.bodies().into_iter().flat_map(|block| block.arguments());
    let is_known = |&ty: &Type| element_of(ty).is_some() || sizes_of(ty).is_some();
    let unknown = arguments.chain(op.results()).map(|value| value.ty()).find(|ty| !is_known(ty))?;
    Some(format!("it has a value of type {unknown}"))
}

fn unknown_form<'m>(callees: &Callees<'m>, op: Op<'m>) -> Option<String> {
    let name = op.name();
    let has_memref = |types: Vec<Type>| types.iter().any(|ty| ty.is_memref());
    let is_step = |operand| op.operand(operand).as_constant().is_some_and(|step| step > 0);
    let is_known = match name {
        "memref.alloc" | "memref.alloca" => true,
        "memref.get_global" => callees.constant(op).is_some_and(|contents| {
            let count = contents.ty().shape().and_then(|sizes| shape::count(&sizes));
            count.is_some_and(|count| count <= CONSTANT_ELEMENTS || contents.as_splat().is_none())
                && contents.as_tensor().is_some()
        }),
        _ if has_memref(op.result_types())
            || (0..op.region_count()).any(|region| op.blocks(region).len() > 1) =>
        {
            false
        }
        "memref.dealloc" => op.operand(0).defining_op().is_some_and(|source| source.name() == "memref.alloc"),
        "func.return" | "scf.while" => !has_memref(op.operand_types()),
        "scf.for" => is_step(2) && op.attribute("unsignedCmp").is_none(),
        "scf.parallel" => {
            op.result_count() == 0 && (op.operand_count() / 3 * 2..op.operand_count()).all(is_step)
        }
        "affine.parallel" => super::control::reductions(op).is_some(),
        "func.func" | "affine.for" | "affine.if" | "scf.if" | "scf.reduce" => true,
        "affine.dma_start" | "affine.dma_wait" | "memref.extract_aligned_pointer_as_index" => false,
        "affine.yield" | "scf.yield" | "scf.condition" => true,
        _ if op.region_count() > 0 || op.block().terminator() == Some(op) => false,
        // A constant is never written, whatever an op could do to another memref.
        _ => op.operands().into_iter().enumerate().all(|(position, operand)| {
            let is_constant =
                operand.defining_op().is_some_and(|source| source.name() == "memref.get_global");
            !is_constant || !callees.may_write(op, position)
        }),
    };
    (!is_known).then(|| format!("the optimiser does not know this form of '{name}'"))
}

/// C may keep an address from one call to the next, which the second call's operands would not show.
fn may_use_kept_address<'m>(callees: &Callees<'m>, ops: &[Op<'m>]) -> Option<Op<'m>> {
    let is_foreign =
        |&op: &Op<'m>| callees.called(op).is_some_and(|callee| callees.reaches_foreign_code(callee));
    let mut calls = ops.iter().copied().filter(is_foreign);
    let given: crate::loops::Set<_> =
        calls.clone().flat_map(Op::operands).filter(|it| it.ty().is_memref()).collect();
    calls.find(|call| given.iter().any(|memref| !call.operands().contains(memref)))
}
