//! Slides a pipeline down its rows one at a time, each stage keeping only its latest few.
//!
//! ```text
//! t[y, x] = f(p[y, x])                    for y, from two rows early
//! r[y, x] = t[y, x] + t[y + 2, x]   =>      t[(y + 2) % 3, x] = f(p[y + 2, x])
//!                                           r[y, x] = t[y % 3, x] + t[(y + 2) % 3, x], once it can
//! ```
//!
//! Unlike tiles, this computes rows twice only where one thread's band meets the next.

use super::{Group, Member, Private};
use crate::loops::{Access, Block, Kernel, Map, Order, Statement};
use crate::model::Elementwise::Ge;
use crate::schedule::{only_if, piece, repeat};

/// Shorter rows do not repay setting up a loop for each.
const LEAST_ROW_BYTES: f64 = 1024.0;
const USUAL_BANDS: usize = 16;
/// A band has at least this many rows for each that it shares with the next.
const LEAST_ROWS_PER_SHARED: usize = 8;
/// A longer window is still a loop, in which a remainder must be cheap.
const MOST_EXACT_ROWS: usize = 8;

impl Group<'_> {
    pub fn can_slide(&self) -> bool {
        let plan = self.plan;
        let has_long_rows = |member: &Member| {
            let target = &member.kernel.target;
            member.sum.is_none()
                && member.contraction(plan).is_none()
                && plan.stride(target, member.rows).is_some_and(|stride| stride > 1)
                && member.row_bytes(plan, target) >= Some(LEAST_ROW_BYTES)
        };
        self.halo_rows() > 0 && self.members.iter().all(has_long_rows)
    }

    pub fn slide(&self, private: &Private) -> Block {
        let (plan, early) = (self.plan, self.halo_rows());
        self.note("computed a row at a time, keeping only the rows still needed");
        let height =
            plan.trips(self.members[0].rows).div_ceil(USUAL_BANDS).max(LEAST_ROWS_PER_SHARED * early);
        repeat(plan, plan.pieces(self.length(), height), Order::Independent, |band| {
            let (mut block, mut rings) = (Block::default(), Map::default());
            for (&buffer, &(dimension, (low, high))) in private {
                let needed = (high - low + 1) as usize;
                let rows = if needed <= MOST_EXACT_ROWS { needed } else { needed.next_power_of_two() };
                rings.insert(
                    buffer,
                    (block.declare(self.scratch(buffer, dimension, rows)), dimension, low, rows),
                );
            }
            let first = plan.scale(band, height as i64);
            let own_rows = plan.extent(piece(plan, self.length(), height, band).0);
            block.append(repeat(plan, plan.offset(own_rows, early as i64), Order::Serial, |step| {
                let mut body = Block::default();
                for member in self.members.iter().rev() {
                    let (low, high) = member.halo;
                    let row = plan.offset(plan.add(first, step), high - early as i64);
                    // An index of its own tells the simplifier that the row exists.
                    let index = plan.axis(plan.trips(member.rows));
                    let kernel =
                        Kernel { value: self.fetching_next_rows(member, 1), ..member.kernel.clone() };
                    let mut statement =
                        Statement::from(plan.substitute_kernel(&kernel, [(member.rows, plan.at(index))]));
                    plan.redirect(&mut statement, &|access| {
                        let &(buffer, dimension, low, rows) = rings.get(&access.buffer)?;
                        let mut subscripts = access.subscripts.clone();
                        subscripts[dimension] =
                            plan.modulo(plan.offset(subscripts[dimension], -low), rows as i64);
                        Some(Access { buffer, subscripts })
                    });
                    let work = Block::of(vec![Statement::Let(index, row, member.kernel.site()), statement]);
                    body.append(only_if(
                        plan,
                        plan.binary(Ge, step, plan.int(early as i64 - (high - low))),
                        work,
                    ));
                }
                body
            }));
            block
        })
    }
}
