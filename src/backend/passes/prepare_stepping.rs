//! Arranges unoptimised code so that a debugger's `next` runs one line, once and at full speed.
//!
//! ```text
//! b = memref.alloc          line 4         print(a)              line 3
//! print(a)                  line 3   =>    b = memref.alloc      line 4
//! for i { b[i] = -a[i] }    line 4         nest(a, b)            line 4
//! ```
//!
//! A debugger would step through a line's loops one instruction at a time, but it steps over a call.

use super::build::{functions, is_loop, ops_named};
use super::capture::outline_nest;
use super::runtime::Runtime;
use crate::ir::{Builder, Error, Location, Module, Op, Type};
use rustc_hash::FxHashMap;

pub fn prepare_stepping(module: &Module) -> Result<(), Error> {
    let mut runtime = Runtime::new(module);
    for function in functions(module) {
        for nest in function.walk().into_iter().filter(|op| matches!(op.name(), "scf.for" | "scf.parallel")) {
            let has_moved = !function.contains(nest);
            if !has_moved && is_one_operation(nest) {
                // A function that has no location gets no debug information.
                outline_nest(module, &mut runtime, function, nest).set_location(Location::unknown(module));
            }
        }
        mark_loop_starts(module, function);
        delay_allocations(function);
    }
    Ok(())
}

/// Whether a loop holds nothing that the user wrote as a loop, or might want to stop in.
fn is_one_operation(nest: Op) -> bool {
    let line = |op: Op| op.location().place().map(|place| place.line);
    let is_plain =
        |op: Op| !matches!(op.name(), "toy.debug_variable" | "func.call") && line(op) == line(nest);
    nest.walk().into_iter().all(is_plain)
}

/// Gives each loop an instruction of its own line before its head. The jump back would otherwise
/// seem to land in the line above, and the loop's line would be shown twice.
fn mark_loop_starts<'m>(module: &'m Module, function: Op<'m>) {
    let byte = Type::integer(module, 8);
    let mut slot = None;
    for op in function.walk().into_iter().filter(|&op| is_loop(op)) {
        let slot = *slot.get_or_insert_with(|| Builder::at_entry(module, function).stack_slot(byte, None));
        let at = Builder::before(module, op);
        at.llvm_store(at.whole_number(byte, 0), slot);
    }
}

/// Moves each allocation down to the first op that uses it.
fn delay_allocations(function: Op) {
    let order: FxHashMap<Op, usize> = function.walk().into_iter().zip(0..).collect();
    for allocation in ops_named(function, "memref.alloc") {
        let users = allocation.result(0).users().into_iter();
        let beside =
            users.map(|user| [user].into_iter().chain(user.ancestors()).take_while(|&op| op != function));
        let first = beside.flatten().filter(|op| op.block() == allocation.block()).min_by_key(|op| order[op]);
        if let Some(first) = first {
            allocation.move_before(first);
        }
    }
}
