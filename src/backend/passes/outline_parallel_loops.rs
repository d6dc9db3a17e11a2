//! Turns each threaded loop into a function that threads call on ranges of its tasks.
//!
//! ```text
//! affine.parallel i in 0:n {       rt.parallel(@unpack, {a, x}, count)
//!   a[i] = x                 =>    unpack(captures, first, end): tasks(first, end, captures.a, captures.x)
//! } {toy.tasks = count}            tasks(first, end, a, x): for i in share(first):share(end) { a[i] = x }
//! ```
//!
//! The second function exists so that buffers are parameters, which can be marked `noalias`.
//! A loop of any other form is left alone, and later becomes a serial one.

use super::build::{forbid_inlining, functions, is_threaded, set_function_signature};
use super::capture::capture_operands;
use super::runtime::Runtime;
use crate::dialect::Function;
use crate::dialect::attributes;
use crate::ir::{AffineMap, AffineNode, Attribute, Block, Builder, Error, Module, Op, Type, Value};

pub fn outline_parallel_loops(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for function in functions(module) {
        let mut loops = function.walk();
        loops.retain(|&op| is_threaded(op) && !op.ancestors().any(is_threaded));
        for parallel in loops {
            outline(module, &mut runtime, function, parallel);
        }
    }
    Ok(())
}

/// Builds on `index` values, and folds constants so that a fixed loop passes nothing to its tasks.
fn compute<'m>(at: Builder<'m>, name: &'static str, a: Value<'m>, b: Value<'m>) -> Value<'m> {
    let known = a.as_constant().zip(b.as_constant()).and_then(|(a, b)| match name {
        "arith.subi" => a.checked_sub(b),
        "arith.maxsi" => Some(a.max(b)),
        "arith.minsi" => Some(a.min(b)),
        "arith.divsi" => a.checked_div(b),
        _ => a.checked_rem(b).filter(|_| name == "arith.remsi"),
    });
    known.map_or_else(|| at.op(name).operands([a, b]).value(a.ty()), |known| at.whole_number(a.ty(), known))
}

/// The start and the stop.
fn bounds<'m>(at: Builder<'m>, parallel: Op<'m>) -> [Value<'m>; 2] {
    let (mut operands, index) = (parallel.operands(), Type::index(at.module));
    if parallel.name() == "scf.parallel" {
        return [operands[0], operands[1]];
    }
    [("lowerBoundsMap", "affine.max"), ("upperBoundsMap", "affine.min")].map(|(name, extreme)| {
        let map = parallel.attribute(name).and_then(AffineMap::of).expect("a verified loop has its maps");
        let inputs = operands.drain(..map.inputs());
        match Vec::from_iter(map.results.iter().map(|result| result.node()))[..] {
            [AffineNode::Constant(bound)] => at.whole_number(index, bound),
            _ => at.op(extreme).operands(inputs).attribute("map", parallel.attribute(name)).value(index),
        }
    })
}

/// Moves the loop's body into a block that runs the tasks from its first argument to its second.
/// Also gives the number of tasks.
fn cut_into_tasks<'m>(module: &'m Module, parallel: Op<'m>) -> (Block<'m>, Value<'m>) {
    let (at, index) = (Builder::before(module, parallel), Type::index(module));
    let setting = |name, default| {
        let stated = parallel.attribute(name).and_then(Attribute::as_integer);
        at.whole_number(index, stated.map_or(default, |number| number.clamp(1, i32::MAX.into())))
    };
    let grain =
        match parallel.block().ops().into_iter().take_while(|&op| op != parallel).last().filter(|op| {
            op.name() == "arith.index_cast"
                && op.attribute(attributes::GRAIN).is_some()
                && op.result(0).ty() == index
        }) {
            Some(computed) => compute(at, "arith.maxsi", computed.result(0), at.whole_number(index, 1)),
            None => setting(attributes::GRAIN, 1),
        };
    let [start, stop] = bounds(at, parallel);
    let length = compute(at, "arith.subi", compute(at, "arith.maxsi", stop, start), start);
    let worthwhile = compute(at, "arith.divsi", length, grain);
    let count = compute(at, "arith.maxsi", worthwhile, at.whole_number(index, 1));
    let count = compute(at, "arith.minsi", count, setting(attributes::TASKS, i64::MAX));
    let [each, spare] = ["arith.divsi", "arith.remsi"].map(|name| compute(at, name, length, count));

    let entry = at.new_block(&[index; 2]);
    let at = at.inside(entry);
    let [first, end] = [0, 1].map(|position| {
        let [whole, extra] = [each, spare].map(|it| compute(at, "arith.muli", entry.argument(position), it));
        compute(
            at,
            "arith.addi",
            start,
            compute(at, "arith.addi", whole, compute(at, "arith.divsi", extra, count)),
        )
    });
    let mut ops = parallel.body(0).ops();
    ops.pop();
    at.count_up(first, end, |inside, iteration| {
        parallel.body(0).argument(0).replace_uses_with(iteration);
        ops.into_iter().for_each(|op| inside.take(op));
    });
    at.func_return(&[]);
    (entry, count)
}

fn outline<'m>(module: &'m Module, runtime: &mut Runtime<'m>, function: Op<'m>, parallel: Op<'m>) {
    let stem = function.symbol_name().unwrap_or_default();
    let tasks_name = runtime.fresh_symbol(&format!("{stem}.tasks"));
    let unpack_name = runtime.fresh_symbol(&format!("{stem}.unpack"));
    let at = Builder::before(module, parallel);

    let (body, count) = cut_into_tasks(module, parallel);
    let (tasks, captures) = build_tasks(runtime.top_level().located(parallel.location()), &tasks_name, body);
    Function(tasks).set_source_name(module, Function(function).source_name());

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
    let arguments = [at.address_of(&unpack_name), record, at.to_llvm(count), uneven];
    runtime.call(at, "rt.parallel", &arguments, None);
    module.erase(parallel);
}

/// Makes a function of the block. Also gives the values that the function must be passed.
fn build_tasks<'m>(top_level: Builder<'m>, name: &str, body: Block<'m>) -> (Op<'m>, Vec<Value<'m>>) {
    let (module, tasks) = (top_level.module, top_level.func_procedure(name, body));
    let first = body.first().expect("the block returns");
    let captures = capture_operands(Builder::before(module, first), tasks, &tasks.walk());
    set_function_signature(module, tasks, &Vec::from_iter(body.arguments().into_iter().map(Value::ty)), &[]);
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
