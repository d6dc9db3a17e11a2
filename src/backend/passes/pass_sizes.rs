//! Makes run-time sizes values of their own, so that a memref can become a bare pointer.
//!
//! ```text
//! f(a: memref<?x4xf32>) {           f(p: memref<?x4xf32>, n: index) {
//!   n = memref.dim a, 0      =>       a = memref.reinterpret_cast p to sizes [n, 4]
//! ```
//!
//! Sizes follow a function's other parameters, and its other results. From here on, whatever needs a
//! memref's sizes finds them in the view that it is given.

use super::buffer::{Buffer, run_time_sizes};
use super::build::{error_at, function_signature, functions, ops_named, set_function_signature};
use crate::dialect::attributes::ENTRY;
use crate::dialect::attributes::RESULT;
use crate::dialect::{self, Function, ToyOp, attributes};
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};
use crate::limits::RUN_TIME_SIZE;
use crate::model::Size;
use melior::dialect::arith::CmpiPredicate;

fn is_dynamic(value: &Value) -> bool {
    value.ty().is_memref() && value.ty().dynamic_sizes() > 0
}

pub fn pass_sizes(module: &Module) -> Result<(), Error> {
    let declared = module.symbols();
    for function in functions(module) {
        receive_sizes(module, function)?;
        for op in function.walk().into_iter().skip(1) {
            let at = Builder::before(module, op);
            match op.name() {
                "memref.alloc" | "memref.alloca" if is_dynamic(&op.result(0)) => {
                    let copy = at.copy(op);
                    op.result(0).replace_uses_with(copy.result(0));
                    show_sizes(at, copy.result(0), &op.operands(), op)?;
                    module.erase(op);
                }
                "memref.cast" if is_dynamic(&op.operand(0)) || is_dynamic(&op.result(0)) => cast(at, op)?,
                "memref.dim" => module.replace(op, &[dimension(at, op)?]),
                "func.call" => call(at, op, declared[Function::called_by(op).unwrap_or_default()])?,
                "func.return" => return_sizes(at, op, function)?,
                _ => {}
            }
        }
    }
    declared.into_values().filter(|&op| dialect::handover(op).is_some()).for_each(|op| module.erase(op));
    Ok(())
}

/// Puts a view in the place of a memref, for all that do more than free it.
fn show_sizes<'m>(at: Builder<'m>, memref: Value<'m>, sizes: &[Value<'m>], source: Op) -> Result<(), Error> {
    Buffer::of(memref.ty(), source)?;
    let (users, view) = (memref.users(), at.memref_view(memref, memref.ty(), sizes));
    for user in users.into_iter().filter(|user| user.name() != "memref.dealloc") {
        user.set_operands(&Vec::from_iter(
            user.operands().into_iter().map(|it| if it == memref { view } else { it }),
        ));
    }
    Ok(())
}

fn receive_sizes<'m>(module: &'m Module, function: Op<'m>) -> Result<(), Error> {
    let (body, index) = (function.body(0), Type::index(module));
    let at = Builder::at_entry(module, function).located(function.location());
    let (mut inputs, mut results) = function_signature(function);
    let counts =
        |types: &[Type]| types.iter().filter(|ty| ty.is_memref()).map(|ty| ty.dynamic_sizes()).sum::<usize>();
    if counts(&inputs) + counts(&results) == 0 {
        return Ok(());
    }
    for parameter in body.arguments().into_iter().filter(is_dynamic) {
        let sizes: Vec<_> = (0..parameter.ty().dynamic_sizes())
            .map(|_| body.add_argument(index, function.location()))
            .collect();
        if function.attribute(ENTRY).is_some() {
            sizes.iter().for_each(|&size| check_size(at, size));
        }
        show_sizes(at, parameter, &sizes, function)?;
    }
    inputs.extend(vec![index; counts(&inputs)]);
    results.extend(vec![index; counts(&results)]);
    set_function_signature(module, function, &inputs, &results);
    ["arg_attrs", "res_attrs"].into_iter().for_each(|name| function.remove_attribute(name));
    Ok(())
}

/// A caller in C can pass any number.
fn check_size<'m>(at: Builder<'m>, size: Value<'m>) {
    let is_wrong = at.arith_cmpi(CmpiPredicate::Ugt, size, at.whole_number(size.ty(), RUN_TIME_SIZE as i64));
    let failure = at.new_block(&[]);
    let inside = at.inside(failure);
    let format = "the size of an argument must be from 0 to 2^40, but this is %lld".into();
    inside.toy(&ToyOp::Fail { format }).operand(inside.to_llvm(size)).build();
    inside.scf_yield(&[]);
    at.op("scf.if").operand(is_wrong).region(failure).region(None).build();
}

/// An `index` for each axis.
fn all_sizes<'m>(at: Builder<'m>, memref: Value<'m>, user: Op) -> Result<Vec<Value<'m>>, Error> {
    let (buffer, mut dynamic) = (Buffer::of(memref.ty(), user)?, run_time_sizes(memref, user)?.into_iter());
    let constant = |size: usize| at.whole_number(Type::index(at.module), size as i64);
    Ok(buffer.shape.iter().filter_map(|size| size.known().map(constant).or_else(|| dynamic.next())).collect())
}

fn cast<'m>(at: Builder<'m>, op: Op<'m>) -> Result<(), Error> {
    let (source, ty) = (op.operand(0), op.result(0).ty());
    let sizes = all_sizes(at, source, op)?.into_iter().zip(Buffer::of(ty, op)?.shape);
    let sizes: Vec<_> = sizes.filter(|pair| pair.1 == Size::Dynamic).map(|pair| pair.0).collect();
    at.module.replace(op, &[at.memref_view(source, ty, &sizes)]);
    Ok(())
}

fn dimension<'m>(at: Builder<'m>, op: Op<'m>) -> Result<Value<'m>, Error> {
    let sizes = all_sizes(at, op.operand(0), op)?;
    let size = op.operand(1).as_constant().and_then(|axis| sizes.get(axis as usize).copied());
    size.ok_or_else(|| error_at(op, "'memref.dim' needs the number of one of the axes, as a constant"))
}

fn sizes_of_all<'m>(values: Vec<Value<'m>>, user: Op) -> Result<Vec<Value<'m>>, Error> {
    let sizes = values.into_iter().filter(is_dynamic).map(|memref| run_time_sizes(memref, user));
    Ok(sizes.collect::<Result<Vec<_>, _>>()?.concat())
}

fn call<'m>(at: Builder<'m>, op: Op<'m>, callee: Op<'m>) -> Result<(), Error> {
    let (module, mut returned) = (at.module, Vec::new());
    let new = match dialect::handover(callee) {
        Some(attributes::GIVES) => {
            vec![at.op("llvm.ptrtoint").operand(at.to_llvm(op.operand(0))).value(op.result(0).ty())]
        }
        Some(_) => {
            returned.extend(op.operands().into_iter().skip(1));
            let pointer = at.op("llvm.inttoptr").operand(op.operand(0)).value(Type::llvm_pointer(module));
            vec![at.recast(pointer, op.result(0).ty())]
        }
        // A C function gets only the pointer.
        None if callee.blocks(0).is_empty()
            || ![op.operands(), op.results()].concat().iter().any(is_dynamic) =>
        {
            return Ok(());
        }
        None => {
            let operands = [op.operands(), sizes_of_all(op.operands(), op)?].concat();
            let count = op.results().into_iter().filter(is_dynamic).map(|it| it.ty().dynamic_sizes()).sum();
            let types = [op.result_types(), vec![Type::index(module); count]].concat();
            let mut results =
                at.func_call(callee.symbol_name().unwrap_or_default(), &operands, &types).results();
            returned = results.split_off(op.result_count());
            results
        }
    };
    for (old, new) in op.results().into_iter().zip(new) {
        old.replace_uses_with(new);
        if is_dynamic(&new) {
            show_sizes(at, new, &Vec::from_iter(returned.drain(..new.ty().dynamic_sizes())), op)?;
        }
    }
    module.erase(op);
    Ok(())
}

fn return_sizes<'m>(at: Builder<'m>, exit: Op<'m>, function: Op<'m>) -> Result<(), Error> {
    let (mut results, sizes) = (exit.operands(), sizes_of_all(exit.operands(), exit)?);
    if sizes.is_empty() {
        return Ok(());
    }
    if function.attribute(ENTRY).is_some() {
        let calls = ops_named(at.module.op(), "func.call");
        if calls.into_iter().any(|call| Function::called_by(call) == function.symbol_name()) {
            return Err(error_at(
                function,
                "an entry that returns a memref cannot be called by the program too",
            ));
        }
        for (number, result) in results.iter_mut().filter(|result| is_dynamic(result)).enumerate() {
            *result = in_hosts_memory(at, *result, number, exit)?;
        }
    }
    exit.set_operands(&[results, sizes].concat());
    Ok(())
}

/// The buffer itself if the function's own block allocates it, and else a copy.
fn in_hosts_memory<'m>(
    at: Builder<'m>,
    result: Value<'m>,
    number: usize,
    exit: Op<'m>,
) -> Result<Value<'m>, Error> {
    let number = Attribute::i64(at.module, number as i64);
    let mut makers = std::iter::successors(result.defining_op(), |view| {
        (view.name() == "memref.reinterpret_cast").then(|| view.operand(0).defining_op())?
    });
    if let Some(own) = makers.find(|op| {
        op.name() == "memref.alloc" && op.block() == exit.block() && op.attribute(RESULT).is_none()
    }) {
        own.set_attribute(RESULT, number);
        return Ok(result);
    }
    let sizes = run_time_sizes(result, exit)?;
    let copy =
        at.op("memref.alloc").operand_segments(&[&sizes, &[]]).attribute(RESULT, number).value(result.ty());
    at.op("memref.copy").operands([result, at.memref_view(copy, copy.ty(), &sizes)]).build();
    Ok(copy)
}
