//! Marks a program that may spend its time in scalar code, which LLVM's whole optimiser pays off on.
//!
//! ```text
//! module {                               module attributes {toy.scalar_work} {
//!   scf.while ... { no vectors }    =>     scf.while ... { no vectors }
//! ```

use super::build::{functions, is_loop};
use crate::dialect::attributes::{RECURSIVE, SCALAR_WORK};
use crate::ir::{Attribute, Error, Module, Op};

/// A nest that runs its innermost loops no more often than this costs little, however it is compiled.
const FEW_ITERATIONS: i64 = 1024;

pub fn mark_scalar_work(module: &Module) -> Result<(), Error> {
    let is_scalar = |function: Op| {
        let mut nests = function.walk().into_iter().filter(|&op| is_loop(op) && !op.ancestors().any(is_loop));
        function.attribute(RECURSIVE).is_some()
            || nests.any(|nest| !has_vectors(nest) && !is_short(nest) && !only_copies(nest))
    };
    if functions(module).into_iter().any(is_scalar) {
        module.op().set_attribute(SCALAR_WORK, Attribute::unit(module));
    }
    Ok(())
}

pub fn has_scalar_work(module: &Module) -> bool {
    module.op().attribute(SCALAR_WORK).is_some()
}

fn has_vectors(nest: Op) -> bool {
    nest.walk().into_iter().any(|op| op.name().starts_with("vector."))
}

/// Such a nest waits for memory, however it is compiled.
fn only_copies(nest: Op) -> bool {
    nest.walk().into_iter().all(|op| match op.name() {
        "memref.store" => op.operand(0).defining_op().is_some_and(|source| source.name() == "memref.load"),
        "memref.load" => op.result(0).users().iter().all(|user| user.name() == "memref.store"),
        "scf.for" => op.result_count() == 0,
        name => matches!(name, "scf.yield" | "memref.reinterpret_cast") || name.starts_with("arith."),
    })
}

fn is_short(nest: Op) -> bool {
    let mut loops = nest.walk().into_iter().filter(|&op| is_loop(op));
    let iterations = loops.try_fold(1i64, |product, op| product.checked_mul(trip_count(op)?));
    iterations.is_some_and(|count| count <= FEW_ITERATIONS)
}

fn trip_count(op: Op) -> Option<i64> {
    if op.name() != "scf.for" {
        return None;
    }
    let [start, end, step] = [0, 1, 2].map(|index| op.operand(index).as_constant());
    Some(end?.checked_sub(start?)?.checked_div(step?)?.max(1))
}
