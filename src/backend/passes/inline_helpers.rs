//! Replaces the calls that stand for what MLIR has no op for: run-time errors, and Toy's operations.
//!
//! ```text
//! call @fail.0(%i)                 =>      toy.fail "no index %lld" (%i)
//! %r = call @mod.i64(%a, %b)               %r = … the body of @mod.i64 …
//! ```

use super::build::{error_at, function_signature, ops_named};
use crate::dialect::{Function, ToyOp, attributes};
use crate::ir::{Attribute, Builder, Error, Module, Op, Type};
use rustc_hash::FxHashMap;

pub fn inline_helpers(module: &Module) -> Result<(), Error> {
    let is_failure = |op: Op| op.attribute(attributes::FAIL).is_some() && op.blocks(0).is_empty();
    let is_operation = |op: Op| {
        op.attribute(attributes::OPERATION).is_some()
            && op.blocks(0).len() == 1
            && Function(op).calls().is_empty()
    };
    let mut ops = module.body().ops();
    ops.retain(|&op| {
        op.name() == "func.func" && !Function(op).is_public() && (is_failure(op) || is_operation(op))
    });
    let helpers: FxHashMap<_, _> = ops.iter().map(|&op| (op.symbol_name(), op)).collect();
    if helpers.is_empty() {
        return Ok(());
    }
    for call in ops_named(module.op(), "func.call") {
        match helpers.get(&Function::called_by(call)) {
            Some(&helper) if is_failure(helper) => fail(module, helper, call)?,
            Some(&helper) => splice(module, helper, call),
            None => {}
        }
    }
    ops.into_iter().for_each(|helper| module.erase(helper));
    Ok(())
}

fn fail<'m>(module: &'m Module, declaration: Op<'m>, call: Op<'m>) -> Result<(), Error> {
    let (inputs, results) = function_signature(declaration);
    let fits = results.is_empty() && inputs.iter().all(|&ty| ty == Type::integer(module, 64));
    let Some(format) = declaration.attribute(attributes::FAIL).and_then(Attribute::as_str).filter(|_| fits)
    else {
        return Err(error_at(
            call,
            "a function with `toy.fail` needs a format, takes only i64 and returns nothing",
        ));
    };
    Builder::before(module, call)
        .toy(&ToyOp::Fail { format: format.into() })
        .operands(call.operands())
        .build();
    module.erase(call);
    Ok(())
}

/// The body takes the call's location, so that a debugger never sees the helper.
fn splice<'m>(module: &'m Module, helper: Op<'m>, call: Op<'m>) {
    let copy = Builder::before(module, helper).copy(helper);
    copy.walk().into_iter().for_each(|op| op.set_location(call.location()));
    Function(copy).replace_call(module, call);
}
