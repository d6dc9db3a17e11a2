//! Runs a group on one tile of rows after another. Each tile computes its own halos.
//!
//! A stage that sums over the rows keeps a total for each chunk of tiles, so that chunks are independent.

use super::{Fused, Group, Private, Stage, Sum};
use crate::loops::{Access, Block, Buffer, Expr, Kernel, Map, Order, Plan, Reduce, repeat};
use crate::transform::split::{Part, Strips};

/// A stage that sums over the rows, and where its totals so far are.
struct Totals<'a> {
    stage: &'a Stage,
    sum: Sum,
    place: Access,
}

impl Totals<'_> {
    /// A kernel over the stage's own axes.
    fn store(&self, target: Access, value: Expr) -> Kernel {
        Kernel { target, value, ..self.stage.kernel.clone() }
    }

    fn start(&self, value: Expr, block: &mut Block) {
        block.declare(self.place.buffer);
        block.push(self.store(self.place.clone(), value));
    }

    /// The rows are added up first if they may be, for accuracy.
    fn add(&self, plan: &Plan, rows: Part) -> Kernel {
        let (reduce, total) = (self.sum.reduce, plan.load(self.place.clone()));
        let value = match rows.subtotal(plan, reduce) {
            Ok(subtotal) => plan.binary(reduce.op, total, subtotal),
            Err(_) => rows.of_reduction(plan, reduce, total),
        };
        self.store(self.place.clone(), value)
    }

    /// The stage's kernel, given the value of its sum.
    fn finish(&self, plan: &Plan, value: Expr) -> Kernel {
        let kernel = &self.stage.kernel;
        Kernel { value: plan.replace_one(kernel.value, self.sum.expr, value), ..kernel.clone() }
    }
}

impl Group<'_> {
    pub fn in_tiles(&self, rows: usize, tiles_per_chunk: usize) -> Fused {
        let (plan, tiles) = (self.plan, Strips::new(self.plan, self.length(), rows));
        self.fuse(|private| {
            let totals = |stage| {
                let &Stage { sum, ref kernel, .. } = stage;
                sum.map(|sum| Totals {
                    stage,
                    sum,
                    place: plan.temporary_over(plan.element(sum.expr), &kernel.axes),
                })
            };
            let sums: Vec<_> = self.stages.iter().rev().filter_map(totals).collect();
            let tile = |number| self.tile(tiles, number, private, &sums);
            match &sums[..] {
                [] => tiles.each(Order::Independent, tile),
                [only] if !only.sum.reduce.regroups => {
                    let mut block = Block::default();
                    only.start(only.sum.reduce.init, &mut block);
                    block.append(tiles.each(Order::Serial, tile));
                    block.push(only.finish(plan, plan.load(only.place.clone())));
                    block
                }
                _ => self.in_chunks(tiles, tiles_per_chunk, &sums, tile),
            }
        })
    }

    /// Sums each chunk of tiles on its own, and then the chunks.
    fn in_chunks(&self, tiles: Strips, size: usize, sums: &[Totals], tile: impl Fn(Expr) -> Block) -> Block {
        let (plan, mut block) = (self.plan, Block::default());
        let chunks = Strips::new(plan, tiles.count(), size);
        let most =
            plan.index(self.last().rows).capacity.unwrap_or(usize::MAX).div_ceil(tiles.size).div_ceil(size);
        let count = plan.pieces(plan.pieces(plan.room(self.last().rows), tiles.size), size);
        let declare = |totals: &Totals| {
            let info = plan.buffer(totals.place.buffer);
            block.declare(plan.temporary(info.element, [&[count], &info.shape[..]].concat()))
        };
        let partials: Vec<_> = sums.iter().map(declare).collect();
        let partial = |totals: &Totals, buffer, chunk| Access {
            buffer,
            subscripts: [&[chunk], &totals.place.subscripts[..]].concat(),
        };
        block.append(chunks.each(Order::Independent, |chunk| {
            let mut body = Block::default();
            for totals in sums {
                totals.start(plan.identity(totals.sum.reduce.op, plan.element(totals.sum.expr)), &mut body);
            }
            body.append(repeat(plan, chunks.length(chunk), Order::Serial, |at| {
                tile(plan.add(chunks.first(chunk), at))
            }));
            for (totals, &buffer) in sums.iter().zip(&partials) {
                body.push(totals.store(partial(totals, buffer, chunk), plan.load(totals.place.clone())));
            }
            body
        }));
        for (totals, &buffer) in sums.iter().zip(&partials) {
            let index = plan.bounded_axis(chunks.count(), most);
            let body = plan.load(partial(totals, buffer, plan.at(index)));
            block.push(totals.finish(plan, plan.reduce(Reduce { index, body, ..totals.sum.reduce })));
        }
        block
    }

    /// Every stage on one tile of rows.
    fn tile(&self, tiles: Strips, number: Expr, private: &Map<Buffer, Private>, sums: &[Totals]) -> Block {
        let (plan, first) = (self.plan, tiles.first(number));
        let (mut block, fold) =
            self.fold_storage(private, |halo| tiles.size + halo.spread(), |row, _| plan.sub(row, first));
        for stage in self.stages.iter().rev() {
            let (halo, extra) = (stage.halo(), stage.halo().spread());
            let count = plan.offset(tiles.length(number), extra as i64);
            let rows = Part::bounded(plan, plan.offset(first, halo.low), count, tiles.size + extra);
            block.push(fold(match sums.iter().find(|it| it.stage.position == stage.position) {
                Some(totals) => totals.add(plan, rows),
                None => rows.of_kernel(plan, &stage.kernel, stage.rows),
            }));
        }
        block
    }
}
