//! Finds what would keep a function from being read. The reader relies on there being none.

use super::types::{element_of, sizes_of};
use crate::affine::Callees;
use crate::affine::callees::without_cast;
use crate::dialect::attributes;
use crate::ir::{Attribute, Op, Type, Value};
use crate::limits::CONSTANT_ELEMENTS;
use crate::loops::Set;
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
    // The verifier lets an affine loop have any step.
    let is_positive = |step: Attribute| step.as_integer().is_some_and(|step| step > 0);
    let is_known = match name {
        "memref.alloc" | "memref.alloca" => true,
        "memref.dim" => op
            .operand(1)
            .as_constant()
            .zip(op.operand(0).ty().shape())
            .is_some_and(|(axis, sizes)| (0..sizes.len() as i64).contains(&axis)),
        "memref.reinterpret_cast" => restates_parameter(op),
        "memref.cast" => {
            op.result(0).users().iter().all(|user| matches!(user.name(), "func.call" | "func.return"))
        }
        _ if callees.calls_one_with(op, attributes::TAKES) => true,
        _ if callees.calls_one_with(op, attributes::GIVES) => {
            is_owned(callees, op.operand(0)) && op.operand(0).block() == op.block()
        }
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
        "memref.dealloc" => is_owned(callees, op.operand(0)),
        "func.return" => returns_own_memrefs(op),
        "scf.while" => !has_memref(op.operand_types()),
        "scf.for" => is_step(2) && op.attribute("unsignedCmp").is_none(),
        "scf.parallel" => {
            op.result_count() == 0 && (op.operand_count() / 3 * 2..op.operand_count()).all(is_step)
        }
        "affine.for" => op.attribute("step").is_some_and(is_positive),
        "affine.parallel" => {
            let steps = op.attribute("steps").and_then(Attribute::as_array).unwrap_or_default();
            steps.into_iter().all(is_positive) && super::control::reductions(op).is_some()
        }
        "func.func" | "affine.if" | "scf.if" | "scf.reduce" => true,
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

fn is_owned<'m>(callees: &Callees<'m>, memref: Value<'m>) -> bool {
    memref
        .defining_op()
        .is_some_and(|op| op.name() == "memref.alloc" || callees.calls_one_with(op, attributes::TAKES))
}

/// Whether a view is all that uses a parameter's elements, and differs from it only in taking sizes from other parameters.
pub fn restates_parameter(view: Op) -> bool {
    let is_parameter =
        |value: Value| value.defining_op().is_none() && value.block().parent().name() == "func.func";
    let is_dimension = |size: &Value| {
        size.defining_op().is_some_and(|op| op.name() == "memref.dim" && is_parameter(op.operand(0)))
    };
    let (source, ty) = (view.operand(0), view.result(0).ty());
    is_parameter(source)
        && source.block() == view.block()
        && source.ty() == ty
        && source.users().iter().all(|&user| user == view || user.name() == "memref.dim")
        && view.operands().iter().skip(1).take(ty.dynamic_sizes()).filter(|it| is_dimension(it)).count()
            == ty.dynamic_sizes()
}

/// Whether the memrefs that are returned differ, and each is a parameter or is allocated in the function's own block.
fn returns_own_memrefs(exit: Op) -> bool {
    let mut seen = Set::default();
    exit.operands().into_iter().filter(|value| value.ty().is_memref()).map(without_cast).all(|memref| {
        let is_own = memref
            .defining_op()
            .is_none_or(|op| matches!(op.name(), "memref.alloc" | "memref.reinterpret_cast"));
        is_own && memref.ty().shape().is_some_and(|sizes| !sizes.is_empty()) && seen.insert(memref)
    })
}

/// C may keep an address from one call to the next, which the second call's operands would not show.
fn may_use_kept_address<'m>(callees: &Callees<'m>, ops: &[Op<'m>]) -> Option<Op<'m>> {
    let is_foreign =
        |&op: &Op<'m>| callees.called(op).is_some_and(|callee| callees.reaches_foreign_code(callee));
    let mut calls = ops.iter().copied().filter(is_foreign);
    let given: Set<_> = calls.clone().flat_map(Op::operands).filter(|it| it.ty().is_memref()).collect();
    calls.find(|call| given.iter().any(|memref| !call.operands().contains(memref)))
}
