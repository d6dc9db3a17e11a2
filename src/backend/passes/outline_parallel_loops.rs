//! Turns each parallel loop into a function that threads call on ranges of its tasks.
//!
//! ```text
//! scf.parallel t in 0:n {          rt.parallel(@unpack, {a, x}, n)
//!   a[t] = x                 =>    unpack(captures, first, end): tasks(first, end, captures.a, captures.x)
//! }                                tasks(first, end, a, x): for t in first:end { a[t] = x }
//! ```
//!
//! The second function exists so that buffers are parameters, which can be marked `noalias`.
//! A loop of any other form is left alone, and later becomes a serial one.

use super::build::{constant_integer, forbid_inlining, functions, ops_named, source_name};
use super::capture::capture_operands;
use super::runtime::Runtime;
use crate::dialect::attributes;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};

pub fn outline_parallel_loops(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for function in functions(module) {
        let mut loops = ops_named(function, "scf.parallel");
        loops.retain(|&op| is_task_loop(op) && op.ancestors().all(|outer| outer.name() != "scf.parallel"));
        for parallel in loops {
            outline(module, &mut runtime, function, parallel);
        }
    }
    Ok(())
}

/// Whether the loop has one index, which counts from 0 in steps of 1, and no result.
fn is_task_loop(parallel: Op) -> bool {
    let constant = |index| constant_integer(parallel.operand(index));
    parallel.body(0).argument_count() == 1
        && parallel.result_count() == 0
        && (constant(0), constant(2)) == (Some(0), Some(1))
}

fn outline<'m>(module: &'m Module, runtime: &mut Runtime<'m>, function: Op<'m>, parallel: Op<'m>) {
    let stem = function.symbol_name().unwrap_or_default();
    let tasks_name = runtime.fresh_symbol(&format!("{stem}.tasks"));
    let unpack_name = runtime.fresh_symbol(&format!("{stem}.unpack"));
    let at = Builder::before(module, parallel);

    let (tasks, captures) =
        build_tasks(runtime.top_level().located(parallel.location()), &tasks_name, parallel);
    tasks.set_attribute(attributes::NAME, Attribute::string(module, source_name(function)));

    let fields: Vec<_> = captures.iter().map(|&capture| at.to_llvm(capture)).collect();
    let field_types: Vec<_> = fields.iter().map(|field| field.ty()).collect();
    let record_type = Type::llvm_struct(module, &field_types);
    let record = Builder::at_entry(module, function).stack_slot(record_type, None);
    for (index, &field) in fields.iter().enumerate() {
        at.llvm_store(field, at.llvm_field_address(record, record_type, index));
    }
    build_unpack(runtime.top_level(), &unpack_name, tasks, &field_types);

    let uneven =
        at.whole_number(Type::integer(module, 1), parallel.attribute(attributes::UNEVEN).is_some().into());
    let arguments = [at.address_of(&unpack_name), record, at.to_llvm(parallel.operand(1)), uneven];
    runtime.call(at, "rt.parallel", &arguments, None);
    module.erase(parallel);
}

/// Moves the loop's body into a new function. Also gives the values that the function must be passed.
fn build_tasks<'m>(top_level: Builder<'m>, name: &str, parallel: Op<'m>) -> (Op<'m>, Vec<Value<'m>>) {
    let (module, body) = (top_level.module, parallel.body(0));
    let entry = top_level.new_block(&[Type::index(module); 2]);
    let at = top_level.inside(entry);
    let captures = capture_operands(at, parallel, &parallel.walk()[1..]);
    at.count_up(entry.argument(0), entry.argument(1), |inside, task| {
        body.argument(0).replace_uses_with(task);
        body.ops().into_iter().filter(|op| op.name() != "scf.reduce").for_each(|op| inside.take(op));
    });
    at.func_return(&[]);
    let tasks = top_level.func_procedure(name, entry);
    // Inlined into its only caller, it would be optimised twice.
    forbid_inlining(module, tasks);
    (tasks, captures)
}

/// Builds the function that the runtime calls, which passes the record's fields on to `tasks`.
fn build_unpack<'m>(top_level: Builder<'m>, name: &str, tasks: Op<'m>, field_types: &[Type<'m>]) {
    let module = top_level.module;
    let int64 = Type::integer(module, 64);
    let inputs = [Type::llvm_pointer(module), int64, int64];
    let entry = top_level.new_block(&inputs);
    let at = top_level.inside(entry);
    let record_type = Type::llvm_struct(module, field_types);
    let fields = field_types
        .iter()
        .enumerate()
        .map(|(index, &ty)| at.llvm_load(at.llvm_field_address(entry.argument(0), record_type, index), ty));
    let values = [entry.argument(1), entry.argument(2)].into_iter().chain(fields);
    let parameters = tasks.body(0).arguments();
    let arguments: Vec<_> =
        values.zip(parameters).map(|(value, parameter)| at.recast(value, parameter.ty())).collect();
    at.func_call(tasks.symbol_name().unwrap_or_default(), &arguments, &[]);
    at.op("llvm.return").build();
    (top_level.op("llvm.func").region(entry))
        .attribute("sym_name", Attribute::string(module, name))
        .attribute("function_type", Attribute::of_type(Type::llvm_function(module, &inputs, None, false)))
        .attribute("linkage", Attribute::llvm_private_linkage(module))
        .build();
}
