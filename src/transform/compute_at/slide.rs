//! A sliding window: runs a group a row at a time, each stage keeping only its latest few.
//!
//! ```text
//! t[y, x] = f(p[y, x])                    for y, from two rows early
//! r[y, x] = t[y, x] + t[y + 2, x]   =>      t[(y + 2) % 3, x] = f(p[y + 2, x])
//!                                           r[y, x] = t[y % 3, x] + t[(y + 2) % 3, x], once it can
//! ```
//!
//! Unlike tiles, this computes rows twice only where one thread's band meets the next.

use super::{Fused, Group};
use crate::loops::{Block, Order, Reach, Statement, only_if, repeat};
use crate::model::Elementwise::Ge;
use crate::transform::split::Strips;
use crate::transform::{Legal, refuse_if};

/// A longer window is still a loop, in which a remainder must be cheap.
const MOST_EXACT_ROWS: usize = 8;

impl Group<'_> {
    /// In independent bands of this height.
    pub fn sliding(&self, height: usize) -> Legal<Fused> {
        refuse_if(self.stages.iter().any(|stage| stage.sum.is_some()), "a stage sums over the rows")?;
        let (plan, early) = (self.plan, self.halo_rows() as i64);
        let bands = Strips::new(plan, self.length(), height);
        let ring_rows = |halo: Reach| match halo.spread() + 1 {
            needed @ ..=MOST_EXACT_ROWS => needed,
            needed => needed.next_power_of_two(),
        };
        Ok(self.fuse(|private| {
            bands.each(Order::Independent, |band| {
                let (mut block, fold) =
                    self.fold_storage(private, ring_rows, |row, rows| plan.modulo(row, rows as i64));
                block.append(repeat(plan, plan.offset(bands.length(band), early), Order::Serial, |step| {
                    let mut body = Block::default();
                    for stage in self.stages.iter().rev() {
                        let (halo, kernel) = (stage.halo(), &stage.kernel);
                        let row = plan.offset(plan.add(bands.first(band), step), halo.high - early);
                        // An index of its own tells the simplifier that the row exists.
                        let index = plan.range(plan.int(0), plan.room(stage.rows));
                        let store = fold(plan.substitute_kernel(kernel, [(stage.rows, plan.at(index))]));
                        let work = Block::of(vec![Statement::Let(index, row, kernel.site()), store]);
                        let has_started = plan.binary(Ge, step, plan.int(early - halo.spread() as i64));
                        body.append(only_if(plan, has_started, work));
                    }
                    body
                }));
                block
            })
        }))
    }
}
