//! Makes runaway recursion an error instead of a crash. Functions on no call cycle pay nothing.
//!
//! ```text
//! f(n):                       f(n, limit):
//!   f(n - 1)          =>        f(n - 1, rt.descend(limit))
//! main():                     main():
//!   f(9)                        f(9, rt.stack_limit())
//! ```
//!
//! A cycle whose calls hold buffers also passes down how many more bytes they may hold.

use super::buffer::Buffer;
use super::build::{add_parameter, functions, is_threaded, ops_named};
use super::runtime::Runtime;
use crate::dialect::CallGroups;
use crate::dialect::attributes::RECURSIVE;
use crate::ir::{Attribute, Builder, Error, Module, Op, Type, Value};
use crate::limits;
use rustc_hash::{FxHashMap, FxHashSet};

pub fn guard_recursion(module: &Module) -> Result<(), Error> {
    let functions = functions(module);
    let calls = CallGroups::of(functions.iter().copied());
    if !calls.groups.iter().any(|group| group.is_recursive) {
        return Ok(());
    }
    let int64 = Type::integer(module, 64);
    let mut runtime = Runtime::new(module);
    let mut held = FxHashMap::default();
    let mut holding_cycles = FxHashSet::default();
    for &function in &functions {
        let Some(own_cycle) = calls.cycle(function) else { continue };
        for (call, buffers) in held_at_calls(function) {
            if calls.cycle(call) == Some(own_cycle)
                && let Some(bytes) = bytes_of(module, call, &buffers)?
            {
                held.insert(call, bytes);
                holding_cycles.insert(own_cycle);
            }
        }
    }
    for function in functions {
        let own_cycle = calls.cycle(function);
        let own_limit = own_cycle.map(|_| {
            function.set_attribute(RECURSIVE, Attribute::unit(module));
            add_parameter(module, function, int64)
        });
        let holds = own_cycle.is_some_and(|cycle| holding_cycles.contains(&cycle));
        let own_room = holds.then(|| add_parameter(module, function, int64));
        for call in ops_named(function, "func.call") {
            let Some(cycle) = calls.cycle(call) else { continue };
            let at = Builder::before(module, call);
            let recurses = own_cycle == Some(cycle);
            // A parallel loop's body may run on another thread, whose stack lies elsewhere.
            let keeps_thread = !call.ancestors().any(is_threaded);
            let mut limit = match own_limit {
                Some(limit) if recurses && keeps_thread => limit,
                _ => runtime.call(at, "rt.stack_limit", &[], Some(int64)).result(0),
            };
            if recurses {
                let site = runtime.site(at);
                limit = runtime.call(at, "rt.descend", &[limit, site], Some(int64)).result(0);
            }
            let mut operands = [call.operands(), vec![limit]].concat();
            if holding_cycles.contains(&cycle) {
                let constant = |bytes: usize| at.whole_number(int64, bytes as i64);
                let mut room =
                    own_room.filter(|_| recurses).unwrap_or_else(|| constant(limits::RECURSION_BYTES));
                if let Some(&bytes) = held.get(&call) {
                    let site = runtime.site(at);
                    room = runtime.call(at, "rt.hold", &[room, bytes, site], Some(int64)).result(0);
                }
                operands.push(room);
            }
            call.set_operands(&operands);
        }
    }
    Ok(())
}

/// A memref that a function owns, and its run-time sizes.
type Owned<'m> = (Value<'m>, Vec<Value<'m>>);

/// Each call, with what the function has allocated or taken over before it, and not yet freed or given away.
fn held_at_calls(function: Op<'_>) -> Vec<(Op<'_>, Vec<Owned<'_>>)> {
    let (mut live, mut calls) = (Vec::<Owned>::new(), Vec::new());
    // By now, taking over is a cast from an address to a memref, and giving away is the opposite.
    let is_cast = |op: Op| {
        op.name() == "builtin.unrealized_conversion_cast" && op.operand_count() == 1 && op.result_count() == 1
    };
    for op in function.walk() {
        match op.name() {
            "memref.alloc" => live.push((op.result(0), op.operands())),
            "memref.reinterpret_cast"
                if op
                    .operand(0)
                    .defining_op()
                    .is_some_and(|taken| is_cast(taken) && !taken.operand(0).ty().is_memref())
                    && live.iter().all(|own| own.0 != op.operand(0))
                    && op.operand(0).ty() == op.result(0).ty() =>
            {
                live.push((op.operand(0), op.operands()[1..=op.result(0).ty().dynamic_sizes()].to_vec()));
            }
            name if name == "memref.dealloc" || is_cast(op) && !op.result(0).ty().is_memref() => {
                let view =
                    op.operand(0).defining_op().filter(|view| view.name() == "memref.reinterpret_cast");
                live.retain(|own| own.0 != view.unwrap_or(op).operand(0));
            }
            "func.call" => {
                let around: Vec<_> = [op]
                    .into_iter()
                    .chain(op.ancestors().take_while(|&outer| outer != function))
                    .map(Op::block)
                    .collect();
                live.retain(|own| around.contains(&own.0.block()));
                calls.push((op, live.clone()));
            }
            _ => {}
        }
    }
    calls
}

/// What these buffers count for at a call, if anything.
fn bytes_of<'m>(module: &'m Module, call: Op<'m>, buffers: &[Owned<'m>]) -> Result<Option<Value<'m>>, Error> {
    let (at, int64, mut fixed, mut others) =
        (Builder::before(module, call), Type::integer(module, 64), 0, Vec::new());
    for (memref, sizes) in buffers {
        match Buffer::of(memref.ty(), call)? {
            buffer if buffer.is_fixed() => fixed = (fixed + buffer.bytes).min(limits::CALL_BYTES),
            buffer => others.push(buffer.byte_count(at, sizes)),
        }
    }
    let add = |total, bytes| {
        let sum = at.op("arith.addi").operands([total, bytes]).value(int64);
        at.op("arith.minui").operands([sum, at.whole_number(int64, limits::CALL_BYTES as i64)]).value(int64)
    };
    Ok((fixed > 0 || !others.is_empty())
        .then(|| others.into_iter().fold(at.whole_number(int64, fixed as i64), add)))
}
