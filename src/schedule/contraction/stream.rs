//! Multiplies a few rows by a matrix that is too large for the cache, reading that once and in order.
//!
//! ```text
//! for each part of the matrix's rows                                         threads share these
//!   for each group of 8 rows k …: partial[part, i, j] += a[i, k] * b[k, j] + … + a[i, k + 7] * b[k + 7, j]
//! r[i, j] = sum of partial[:, i, j]
//! ```
//!
//! Packing the matrix would cost more than the few uses of each element repay.

use crate::loops::{Access, Block, Expr, Index, Kernel, Order, Plan, Reduce};
use crate::transform::split::{Remainder, Strips};

/// With more rows, arithmetic is the limit and not memory.
pub const MOST_ROWS: usize = 8;
/// The matrix's rows that are read side by side.
const GROUP: usize = 8;
/// A part has at least so many groups, so that its totals are small beside it.
const LEAST_PART_GROUPS: usize = 8;
const PART_BYTES: usize = 256 << 10;
/// Shorter rows are read well enough by vectors that keep their totals in registers.
const LEAST_ROW_BYTES: usize = 1 << 10;
/// Longer ones are cut, so that their totals stay in the cache.
const MOST_ROW_BYTES: usize = 16 << 10;
/// Enough for a product whose factor is widened first.
const MOST_TERM_COST: f64 = 8.0;

pub struct Stream<'a> {
    plan: &'a Plan,
    kernel: &'a Kernel,
    expr: Expr,
    reduce: Reduce,
    /// The axis along the matrix's rows. It depends on no other.
    columns: Index,
    rows: Vec<Index>,
}

impl<'a> Stream<'a> {
    pub fn of(plan: &'a Plan, kernel: &'a Kernel) -> Option<Self> {
        let ([(expr, reduce)], (&columns, rows)) =
            (&plan.outer_reductions(kernel.value)[..], kernel.axes.split_last()?)
        else {
            return None;
        };
        let (term, bytes) = (reduce.body, plan.element(reduce.body).bytes());
        let mut along = plan.loads(term);
        along.retain(|&(load, _)| plan.depends_on(load, columns) && plan.depends_on(load, reduce.index));
        let is_matrix = |&(load, access): &(Expr, &Access)| {
            plan.stride(access, columns) == Some(1) && rows.iter().all(|&row| !plan.depends_on(load, row))
        };
        let (length, terms) = (plan.whole_trips(columns)? * bytes, plan.whole_trips(reduce.index)?);
        let is_rectangular = kernel
            .axes
            .iter()
            .all(|&axis| !plan.depends_on(plan.extent(reduce.index), axis) && plan.is_sized(axis));
        let suits = reduce.regroups
            && plan.index(reduce.index).start == plan.int(0)
            && is_rectangular
            && !plan.has_reduction(term)
            && !plan.may_fail(term)
            && plan.cost(term) <= MOST_TERM_COST
            && !along.is_empty()
            && along.iter().all(is_matrix)
            && plan.depends_on(term, reduce.index)
            && length >= LEAST_ROW_BYTES
            && terms >= GROUP * LEAST_PART_GROUPS
            && length.saturating_mul(terms) > plan.machine.l2_bytes;
        suits.then(|| Self { plan, kernel, expr: *expr, reduce: *reduce, columns, rows: rows.to_vec() })
    }

    /// Whether there are few enough rows, which may be known only at run time.
    pub fn has_few_rows(&self) -> Expr {
        let (plan, most) = (self.plan, MOST_ROWS as i64);
        if self.rows.iter().any(|&row| plan.whole_trips(row).is_none()) {
            return plan.bool(false);
        }
        let count = self.rows.iter().fold(plan.int(1), |count, &row| {
            plan.mul(count, plan.least(plan.length(row), plan.int(most + 1)))
        });
        plan.binary(crate::model::Elementwise::Le, count, plan.int(most))
    }

    pub fn loops(&self) -> Block {
        let Self { plan, kernel, reduce, columns, .. } = *self;
        let (element, mut block) = (plan.element(reduce.body), Block::default());
        plan.notes.add(
            kernel.site(),
            format!("for up to {MOST_ROWS} rows, the other operand is read once as it lies"),
        );
        let width =
            plan.trips(columns).div_ceil((plan.trips(columns) * element.bytes()).div_ceil(MOST_ROW_BYTES));
        let width =
            if plan.known_extent(columns).is_some() { width } else { MOST_ROW_BYTES / element.bytes() };
        let groups = (PART_BYTES / (GROUP * width * element.bytes())).max(LEAST_PART_GROUPS);
        let (parts, blocks) =
            (Strips::of(plan, reduce.index, groups * GROUP), Strips::of(plan, columns, width));
        let rows: Vec<_> =
            self.rows.iter().map(|&row| plan.bounded_axis(plan.extent(row), MOST_ROWS)).collect();
        let part = plan.axis_over(parts.count());
        let partial = block.declare_over(plan, element, &[&[part], &rows[..], &[columns]].concat());
        let on_few_rows = |kernel: Kernel| {
            let axes = [&rows[..], &[columns]].concat();
            Kernel {
                axes,
                ..plan.substitute_kernel(&kernel, self.rows.iter().copied().zip(plan.points(&rows)))
            }
        };
        block.append(parts.each(Order::Independent, |number| {
            blocks.each(Order::Independent, |strip| {
                let target = Access { subscripts: [&[number], &partial.subscripts[1..]].concat(), ..partial };
                let store = |value| {
                    let whole = on_few_rows(Kernel { target: target.clone(), value, ..kernel.clone() });
                    Block::from(blocks.part(strip).of_kernel(plan, &whole, columns))
                };
                let (mut body, mut left) =
                    (store(plan.identity(reduce.op, element)), Remainder::of(plan, parts.part(number).index));
                for size in [GROUP, 1] {
                    body.append(left.take(size).each(Order::Serial, |first| {
                        let term = |offset| {
                            plan.substitute(
                                reduce.body,
                                [(reduce.index, plan.offset(plan.add(parts.first(number), first), offset))],
                            )
                        };
                        store((0..size as i64).fold(plan.load(target.clone()), |total, offset| {
                            plan.accumulate(&reduce, total, term(offset))
                        }))
                    }));
                }
                body
            })
        }));
        let total = plan.reduce(Reduce { index: part, body: plan.load(partial), regroups: false, ..reduce });
        block.push(on_few_rows(Kernel {
            value: plan.replace_one(kernel.value, self.expr, total),
            ..kernel.clone()
        }));
        block
    }
}
