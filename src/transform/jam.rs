//! Unroll-and-jam: unrolls an axis, and makes one loop of the copies of the reduction inside it.
//!
//! ```text
//!                                      totals = sum[v] (a[i, v] ++ a[i + 1, v] ++ …) * (x[v] ++ x[v] ++ …)
//! y[i] = sum[k] a[i, k] * x[k]    =>   y[i + lane] = each row's part of totals, summed across
//! ```
//!
//! A reduction has one total, so the copies' vectors are joined into one long one.

use super::split::{Part, may_regroup};
use super::{Legal, refuse_if};
use crate::loops::{Expr, Index, Op, Plan, Reduce};
use crate::model::Elementwise::Mul;

pub struct Jam {
    value: Expr,
    /// The value's only reduction, and what that holds.
    expr: Expr,
    pub reduce: Reduce,
    axis: Index,
    /// How many terms of each row a step takes.
    width: usize,
}

impl Jam {
    /// For a value whose rows `axis` counts. A step takes so many vectors of each row.
    pub fn new(plan: &Plan, value: Expr, axis: Index, vectors: usize) -> Legal<Self> {
        const NOT_ONE: &str = "it does not have exactly one reduction";
        let [(expr, reduce)] = plan.outer_reductions(value)[..] else { return Err(NOT_ONE) };
        may_regroup(reduce)?;
        refuse_if(plan.may_fail(reduce.body), "its terms are checked")?;
        refuse_if(plan.has_reduction(reduce.body), NOT_ONE)?;
        refuse_if(plan.has_reduction(plan.replace_one(value, expr, reduce.init)), NOT_ONE)?;
        refuse_if(plan.depends_on(plan.extent(reduce.index), axis), "its rows differ in length")?;
        refuse_if(!plan.is_sized(reduce.index), "its length has no bound")?;
        Ok(Self { value, expr, reduce, axis, width: vectors * plan.natural_lanes(&[reduce.body]) })
    }

    /// The value for a power of two of rows. The last few terms are left to vectors across the rows.
    pub fn rows_from(&self, plan: &Plan, first: Expr, rows: usize) -> Expr {
        let (reduce, width) = (self.reduce, self.width);
        let length = plan.most(plan.extent(reduce.index), plan.int(0));
        let step = plan.bounded_axis(
            plan.divide(length, width as i64),
            plan.index(reduce.index).capacity.unwrap_or(usize::MAX) / width,
        );
        let terms = (reduce.index, plan.advance(plan.lane(width), plan.at(step), width as i64));
        let side_by_side = |part: Expr| {
            let of_row = |row| plan.substitute(part, [terms, (self.axis, plan.offset(first, row as i64))]);
            plan.apply(Op::Concatenate { lanes: width }, &(0..rows).map(of_row).collect::<Vec<_>>())
        };
        let body = match plan.operands_of(reduce.body, Mul) {
            Some(&[a, b]) => plan.mul(side_by_side(a), side_by_side(b)),
            _ => side_by_side(reduce.body),
        };
        let totals = plan.reduce(Reduce {
            index: step,
            init: plan.identity(reduce.op, plan.element(body)),
            body,
            ..reduce
        });
        let across = |row| {
            let part = plan.apply(Op::Part { first: row * width, lanes: width }, &[totals]);
            plan.across(reduce.op, part, width)
        };
        let sums = plan.apply(Op::Interleave { lanes: 1 }, &(0..rows).map(across).collect::<Vec<_>>());
        let done = plan.scale(plan.extent(step), width as i64);
        let rest = Part::bounded(plan, done, plan.modulo(length, width as i64), width - 1);
        let whole = rest.of_reduction(plan, reduce, plan.binary(reduce.op, reduce.init, sums));
        plan.replace_one(self.value, self.expr, whole)
    }
}
