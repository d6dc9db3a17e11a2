//! Adds long sums of floats as trees where the optimiser has not run, so that they are as accurate.
//!
//! ```text
//! for i in 0:n { s += a[i] }      =>      for b in 0:n/128 { t = 0; for i in part b { t += a[i] }; s += t }
//! ```

use super::build::ops_named;
use crate::ir::{Attribute, Builder, Error, Module, Op, Value};

/// No running total takes more terms than twice this.
const TERMS: i64 = 128;
/// What a loop of unknown length is taken to have.
const ASSUMED_TERMS: i64 = TERMS.pow(3);

pub fn sum_pairwise(module: &Module) -> Result<(), Error> {
    for mut sum in ops_named(module.op(), "scf.for").into_iter().filter(|&op| is_regrouping_sum(op)) {
        let bounds = sum.operand(0).as_constant().zip(sum.operand(1).as_constant());
        let mut terms = bounds.map_or(ASSUMED_TERMS, |(start, stop)| stop.saturating_sub(start));
        while terms > 2 * TERMS {
            (sum, terms) = (into_subtotals(module, sum), terms / TERMS);
        }
    }
    Ok(())
}

fn is_regrouping_sum(op: Op) -> bool {
    let body = op.body(0);
    let is_plain = op.result_count() == 1
        && op.operand(0).ty().is_index()
        && op.result(0).ty().is_float()
        && op.operand(2).as_constant() == Some(1)
        && op.attribute("unsignedCmp").is_none();
    is_plain
        && matches!(body.argument(1).users()[..], [step]
            if step.name() == "arith.addf" && step.allows("reassoc") && step.result(0).users() == Vec::from_iter(body.terminator()))
}

/// Puts a loop over parts around the sum, and gives that.
fn into_subtotals<'m>(module: &'m Module, sum: Op<'m>) -> Op<'m> {
    let (at, [start, stop, one, initial]) =
        (Builder::before(module, sum), [0, 1, 2, 3].map(|it| sum.operand(it)));
    let compute = |at: Builder<'m>, name, a: Value<'m>, b| at.op(name).operands([a, b]).value(a.ty());
    let (index, float) = (start.ty(), initial.ty());
    let (zero, size) = (at.whole_number(index, 0), at.whole_number(index, TERMS));
    let length = compute(at, "arith.subi", compute(at, "arith.maxsi", stop, start), start);
    let parts = compute(
        at,
        "arith.divui",
        compute(at, "arith.addi", length, at.whole_number(index, TERMS - 1)),
        size,
    );
    let body = at.new_block(&[index, float]);
    let outer = at.op("scf.for").operands([zero, parts, one, initial]).results([float]).region(body).build();
    sum.result(0).replace_uses_with(outer.result(0));

    let at = at.inside(body);
    let first = compute(at, "arith.addi", start, compute(at, "arith.muli", body.argument(0), size));
    let count = compute(at, "arith.minsi", compute(at, "arith.subi", stop, first), size);
    let nothing = at.op("arith.constant").attribute("value", Attribute::float(float, -0.0)).value(float);
    sum.set_operands(&[first, compute(at, "arith.addi", first, count), one, nothing]);
    at.take(sum);
    at.op("scf.yield").operand(compute(at, "arith.addf", body.argument(1), sum.result(0))).build();
    outer
}
