//! Builds a group's loop over tiles of rows.

use super::{Group, Member, Private};
use crate::loops::{Access, Block, Expr, Kernel, Map, Order, Reduce, Statement};
use crate::schedule::reduction::{PAIRWISE_TERMS, add_part};
use crate::schedule::{piece, repeat, replace_axis};

/// Each chunk of rows has totals of its own, which must be small beside what it reads.
const LEAST_CHUNK_ROWS: usize = 128;
/// Enough for the threads to share. There are more if accuracy needs it.
const USUAL_CHUNKS: usize = 64;

/// A member that sums over the rows.
struct Sum<'a> {
    member: &'a Member,
    expr: Expr,
    reduce: Reduce,
    /// Its totals so far.
    total: Access,
}

impl Sum<'_> {
    /// A kernel over the member's own axes.
    fn store(&self, target: Access, value: Expr) -> Kernel {
        Kernel { target, value, ..self.member.kernel.clone() }
    }
}

impl Group<'_> {
    pub fn build(&self, size: usize, private: &Private) -> Block {
        let plan = self.plan;
        self.note(&format!("computed in tiles of rows, {size} at a time"));
        let sums: Vec<_> = self.members.iter().rev().filter_map(|member| self.sum(member)).collect();
        let tiles = plan.pieces(self.length(), size);
        let tile = |number| self.tile(size, number, private, &sums);
        match &sums[..] {
            [] => repeat(plan, tiles, Order::Independent, tile),
            [sum] if !sum.reduce.regroups => {
                let mut block = Block::default();
                block.declare(sum.total.buffer);
                block.push(sum.store(sum.total.clone(), sum.reduce.init));
                block.append(repeat(plan, tiles, Order::Serial, tile));
                block.push(self.finish(sum, plan.load(sum.total.clone())));
                block
            }
            _ => self.in_chunks(size, &sums, tile),
        }
    }

    fn sum<'m>(&self, member: &'m Member) -> Option<Sum<'m>> {
        let (plan, axes, (expr, reduce)) = (self.plan, &member.kernel.axes, member.sum?);
        let buffer = plan.temporary(plan.element(expr), axes.iter().map(|&axis| plan.trips(axis)).collect());
        Some(Sum { member, expr, reduce, total: Access { buffer, subscripts: plan.points(axes) } })
    }

    /// The member's kernel, given the value of its sum.
    fn finish(&self, sum: &Sum, value: Expr) -> Kernel {
        let kernel = &sum.member.kernel;
        Kernel { value: self.plan.replace_one(kernel.value, sum.expr, value), ..kernel.clone() }
    }

    /// Sums each chunk of tiles on its own, and then the chunks. The shape alone fixes the chunks.
    fn in_chunks(&self, size: usize, sums: &[Sum], tile: impl Fn(Expr) -> Block) -> Block {
        let (plan, mut block) = (self.plan, Block::default());
        let (tiles, most_tiles) =
            (plan.pieces(self.length(), size), plan.trips(self.members[0].rows).div_ceil(size));
        let per_chunk =
            LEAST_CHUNK_ROWS.div_ceil(size).max(most_tiles.div_ceil(USUAL_CHUNKS)).min(PAIRWISE_TERMS);
        let (count, most) = (plan.pieces(tiles, per_chunk), most_tiles.div_ceil(per_chunk));
        let declare = |sum: &Sum| {
            let info = plan.buffer(sum.total.buffer);
            block.declare(plan.temporary(info.element, [&[most], &info.shape[..]].concat()))
        };
        let partials: Vec<_> = sums.iter().map(declare).collect();
        let partial = |position: usize, chunk| Access {
            buffer: partials[position],
            subscripts: [&[chunk], &sums[position].total.subscripts[..]].concat(),
        };
        block.append(repeat(plan, count, Order::Independent, |chunk| {
            let mut body = Block::default();
            for sum in sums {
                body.declare(sum.total.buffer);
                body.push(sum.store(sum.total.clone(), plan.identity(sum.reduce.op, plan.element(sum.expr))));
            }
            let own_tiles = plan.extent(piece(plan, tiles, per_chunk, chunk).0);
            body.append(repeat(plan, own_tiles, Order::Serial, |at| {
                tile(plan.advance(at, chunk, per_chunk as i64))
            }));
            for (position, sum) in sums.iter().enumerate() {
                body.push(sum.store(partial(position, chunk), plan.load(sum.total.clone())));
            }
            body
        }));
        for (position, sum) in sums.iter().enumerate() {
            let index = plan.bounded_axis(count, most);
            let body = plan.load(partial(position, plan.at(index)));
            block.push(self.finish(sum, plan.reduce(Reduce { index, body, ..sum.reduce })));
        }
        block
    }

    /// Every member on one tile of rows.
    fn tile(&self, size: usize, number: Expr, private: &Private, sums: &[Sum]) -> Block {
        let (plan, mut block) = (self.plan, Block::default());
        let first = plan.scale(number, size as i64);
        let mut shrunk = Map::default();
        for (&buffer, &(dimension, (low, high))) in private {
            let scratch = block.declare(self.scratch(buffer, dimension, size + (high - low) as usize));
            shrunk.insert(buffer, (scratch, dimension, low));
        }
        for member in self.members.iter().rev() {
            let (low, high) = member.halo;
            let (axis, _) = piece(plan, self.length(), size, number);
            let axis =
                plan.bounded_axis(plan.offset(plan.extent(axis), high - low), size + (high - low) as usize);
            let rows = (axis, plan.offset(plan.add(first, plan.at(axis)), low));
            let value = self.fetching_next_rows(member, size);
            let mut statement =
                Statement::from(match sums.iter().find(|it| it.member.position == member.position) {
                    None => replace_axis(plan, &Kernel { value, ..member.kernel.clone() }, member.rows, rows),
                    Some(sum) => {
                        let reduce = Reduce { body: value, ..sum.reduce };
                        sum.store(
                            sum.total.clone(),
                            add_part(plan, reduce, plan.load(sum.total.clone()), rows),
                        )
                    }
                });
            plan.redirect(&mut statement, &|access| {
                let &(buffer, dimension, low) = shrunk.get(&access.buffer)?;
                let mut subscripts = access.subscripts.clone();
                subscripts[dimension] = plan.offset(plan.sub(subscripts[dimension], first), -low);
                subscripts.truncate(plan.buffer(buffer).shape.len());
                Some(Access { buffer, subscripts })
            });
            block.push(statement);
        }
        block
    }
}
