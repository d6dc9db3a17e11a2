//! Reduces several rows of a matrix-vector product side by side.
//!
//! ```text
//!                                      totals = sum[v] (a[i, v] ++ a[i + 1, v] ++ …) * (x[v] ++ x[v] ++ …)
//! y[i] = sum[k] a[i, k] * x[k]    =>   y[i + lane] = each row's part of totals, summed across
//! ```
//!
//! The rows share each load of the vector, and memory serves several streams faster than one.

use super::reduction::over;
use super::vector_loop::vector_nest;
use crate::loops::{Expr, Function, Index, Op, Plan, Reduce};
use crate::model::Elementwise::Mul;

const MOST_TERM_COST: f64 = 8.0;
/// Shorter rows, which lie one after another, are better read as one stream.
const LEAST_VECTORS: usize = 48;
/// Eight totals hide the wait for each addition, and fit every machine's registers.
const MOST_ROWS: usize = 4;
const VECTORS_PER_ROW: usize = 2;

pub struct Jam {
    expr: Expr,
    reduce: Reduce,
    axis: Index,
    /// How many rows go side by side.
    rows: usize,
    /// How many terms of each row a step takes.
    width: usize,
}

pub fn unroll_and_jam(plan: &Plan, function: &mut Function) {
    function.replace_kernels(plan, |kernel, block| {
        let Some(jam) = kernel.axes.last().and_then(|&axis| Jam::find(plan, kernel.value, axis)) else {
            return block.push(kernel);
        };
        let remark = format!("vectorised along its reduction, {} rows side by side", jam.rows);
        kernel.sites.iter().for_each(|&site| plan.notes.add(site, &remark));
        block.append(vector_nest(plan, &kernel, jam.axis, jam.rows, Some(&jam)));
    });
}

impl Jam {
    /// The value's only reduction, if it runs along rows that `axis` counts.
    fn find(plan: &Plan, value: Expr, axis: Index) -> Option<Self> {
        let [(expr, reduce)] = plan.outer_reductions(value)[..] else { return None };
        let (loads, lanes) = (plan.loads(reduce.body), plan.natural_lanes(&[reduce.body]));
        let moving = || loads.iter().filter(|load| plan.depends_on(load.0, reduce.index));
        let is_far = |stride: i64| stride.unsigned_abs() > lanes as u64;
        let is_product = reduce.regroups
            && !plan.may_fail(reduce.body)
            && plan.cost(reduce.body) <= MOST_TERM_COST
            && !plan.has_reduction(plan.replace_one(value, expr, reduce.init))
            && !plan.has_reduction(reduce.body)
            && !plan.depends_on(plan.extent(reduce.index), axis)
            && plan.capacity(reduce.index) >= Some(LEAST_VECTORS * lanes)
            && moving().any(|load| !plan.depends_on(load.0, axis))
            && moving().any(|load| plan.stride(load.1, axis).is_some_and(is_far))
            && moving().all(|load| plan.stride(load.1, reduce.index) == Some(1));
        let (rows, width) = (lanes.min(MOST_ROWS), VECTORS_PER_ROW * lanes);
        (is_product && rows > 1 && plan.trips(axis) >= rows).then_some(Self {
            expr,
            reduce,
            axis,
            rows,
            width,
        })
    }

    /// The value for `rows` rows from `first`, a power of two. The last few terms are left to vectors across the rows.
    pub fn rewrite(&self, plan: &Plan, value: Expr, first: Expr, rows: usize) -> Expr {
        let (reduce, width) = (self.reduce, self.width);
        let length = plan.most(plan.extent(reduce.index), plan.int(0));
        let step = plan.bounded_axis(plan.divide(length, width as i64), plan.trips(reduce.index) / width);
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
        let rest = plan.bounded_axis(plan.modulo(length, width as i64), width - 1);
        let position = plan.advance(plan.at(rest), plan.extent(step), width as i64);
        let whole = over(plan, reduce, plan.binary(reduce.op, reduce.init, sums), (rest, position));
        plan.replace_one(value, self.expr, whole)
    }
}
