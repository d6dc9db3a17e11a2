//! Chooses the temporaries that are [inlined](crate::transform::inline) into their readers.
//!
//! Producers are taken last to first, so by the time one is judged its consumers have been fused
//! with each other, and reads that have become the same are counted once.

mod reads;

use super::MOST_NODES;
use crate::loops::{Block, Buffer, Index, Kernel, Map, Plan};
use crate::model::Element;
use crate::transform::inline::{Inliner, Producer};
use crate::transform::{Legal, Refusal, refuse_if};
use reads::{Reads, count_reads_in};

#[derive(Clone, Copy, PartialEq)]
pub enum Eagerness {
    /// Only takes out the copies that reading a variable makes.
    Copies,
    /// Fuses wherever no element is computed twice.
    Free,
    /// Also computes cheap elements again rather than store them.
    Cheap,
}

/// The most work that is repeated to save a load.
const MOST_RECOMPUTED_COST: f64 = 4.0;
/// The same for a tensor that is far larger than its inputs, such as all pairs' differences.
const MOST_RECOMPUTED_EXPANSION_COST: f64 = 12.0;
const LEAST_EXPANSION: f64 = 16.0;
/// A tensor of so many times the second-level cache lies in memory, where storing it costs more.
const MOST_CACHES: f64 = 32.0;
/// Computing a tensor again may read this much for each byte that loading it would.
const MOST_TRAFFIC_GROWTH: f64 = 1.25;
/// A mask is computed again only for so many reads of each element.
const MOST_MASK_READS: f64 = 4.0;
/// A reader that skips elements makes each of a producer's loads skip them too.
const MOST_STRIDED_LOADS: usize = 2;

/// Each fusion rebuilds its consumer, so in a long block short runs are fused first, and then joined.
const LONG_BLOCK: usize = 200;
const SHORT_RUN_NODES: usize = 24;

pub fn fuse_block(plan: &Plan, block: &mut Block, eagerness: Eagerness) {
    if block.statements.len() > LONG_BLOCK && eagerness == Eagerness::Free {
        fuse_up_to(plan, block, eagerness, SHORT_RUN_NODES);
    }
    fuse_up_to(plan, block, eagerness, MOST_NODES);
}

fn fuse_up_to(plan: &Plan, block: &mut Block, eagerness: Eagerness, most_nodes: usize) {
    let handovers =
        block.statements.iter().enumerate().filter_map(|(at, it)| Some((at, it.handed()?))).collect();
    let (fuser, count) = (Fuser { plan, eagerness, most_nodes, handovers }, block.statements.len());
    Inliner::on(plan, block, |inliner| {
        (0..count).rev().for_each(|position| fuser.consider(inliner, position))
    });
}

struct Fuser<'a> {
    plan: &'a Plan,
    eagerness: Eagerness,
    most_nodes: usize,
    /// The positions at which a buffer's memory is given away or taken over, in order.
    handovers: Vec<(usize, Buffer)>,
}

impl Fuser<'_> {
    fn consider(&self, inliner: &mut Inliner, position: usize) {
        if self.eagerness != Eagerness::Copies {
            inliner.remove_if_dead(position);
        }
        let Some(producer) = inliner.producer(position) else { return };
        if self.outlives_variable(position, &producer) {
            return;
        }
        match self.judge(inliner, &producer) {
            Ok(()) => inliner.inline(&producer, |consumer| self.merge_sites(&producer.kernel, consumer)),
            Err(reason) if self.eagerness == Eagerness::Cheap && !producer.kernel.axes.is_empty() => {
                self.plan.notes.add(producer.kernel.site(), format!("not fused into its consumer: {reason}"));
            }
            Err(_) => {}
        }
    }

    /// Whether a part of a growing variable would be read after that has moved on. All of it would then be copied.
    fn outlives_variable(&self, position: usize, producer: &Producer) -> bool {
        let (earlier, later) = self.handovers.split_at(self.handovers.partition_point(|it| it.0 < position));
        later.first().is_some_and(|next| producer.readers.iter().any(|&reader| reader > next.0))
            && earlier.iter().any(|&(_, buffer)| self.plan.reads(producer.kernel.value, buffer))
    }

    /// Why the producer cannot, or should not, be fused into all of its readers.
    fn judge(&self, inliner: &Inliner, producer: &Producer) -> Legal {
        let (plan, kernel @ &Kernel { value, .. }) = (self.plan, &producer.kernel);
        let is_view = plan.cost(value) <= 1.0
            && !plan.may_fail(value)
            && (plan.as_load(value).is_some() || !plan.has_loads(value));
        let is_copy = || is_view && !kernel.axes.is_empty() && !transposes(plan, kernel);
        refuse_if(self.eagerness == Eagerness::Copies && !is_copy(), "optimisation is off")?;
        inliner.may_inline(producer)?;
        if is_view { Ok(()) } else { self.drawback(inliner, kernel, &producer.readers).map_or(Ok(()), Err) }
    }

    fn drawback(&self, inliner: &Inliner, producer: &Kernel, readers: &[usize]) -> Option<Refusal> {
        let (plan, value) = (self.plan, producer.value);
        let (mut reads, mut in_loop) = (Reads::default(), false);
        let own_nodes = plan.nodes(value).len();
        for &reader in readers {
            let (statement, places) = (inliner.statement(reader), reads.places);
            in_loop |= !statement.blocks().is_empty();
            let nodes = count_reads_in(plan, statement, producer.target.buffer, 1.0, &mut reads);
            if nodes + own_nodes * (reads.places - places) > self.most_nodes {
                return Some("the fused loop would be too long");
            }
        }
        let (is_scalar, volume) = (producer.axes.is_empty(), plan.volume(&producer.axes));
        let suits_loops = is_scalar || !in_loop || reads.elements <= volume;
        if self.eagerness == Eagerness::Cheap && is_cheap(plan, producer) && suits_loops {
            return None;
        }
        if self.eagerness == Eagerness::Cheap
            && reads.elements <= MOST_MASK_READS * volume
            && is_cheap_mask(plan, inliner, producer, readers)
        {
            return None;
        }
        let is_nested = reads.in_reduction || reads.in_branch || reads.is_irregular;
        match () {
            () if in_loop => Some("it is used inside a loop or a branch"),
            () if reads.elements > volume && reads.places > 1 => Some("it is used in several places"),
            () if reads.elements > volume => Some("each of its elements is used many times"),
            () if plan.may_fail(value)
                && (reads.elements < volume || reads.in_branch || reads.in_subscript) =>
            {
                Some("all of its elements must be checked")
            }
            () if plan.has_reduction(value) && !is_scalar && (is_nested || reads.places > 1) => {
                Some("its reduction runs faster in loops of its own")
            }
            () if reads.is_strided
                && reads.elements == volume
                && plan.loads(value).len() > MOST_STRIDED_LOADS =>
            {
                Some("its loads would no longer be whole vectors")
            }
            () => None,
        }
    }

    fn merge_sites(&self, producer: &Kernel, consumer: &mut Kernel) {
        let plan = self.plan;
        // The last real operation names the result, not the copy into a variable.
        let is_copy = consumer.sites.len() == 1 && plan.cost(consumer.value) <= plan.cost(producer.value);
        consumer.absorb_sites(&producer.sites);
        if is_copy && self.eagerness != Eagerness::Copies && plan.as_load(producer.value).is_none() {
            consumer.sites.rotate_left(1);
        }
    }
}

fn transposes(plan: &Plan, view: &Kernel) -> bool {
    let Some(access) = plan.as_load(view.value) else { return false };
    let place =
        |&axis: &Index| access.subscripts.iter().position(|&subscript| plan.depends_on(subscript, axis));
    !view.axes.iter().filter_map(place).is_sorted()
}

/// Whether computing an element again is no slower than loading it.
fn is_cheap(plan: &Plan, producer: &Kernel) -> bool {
    if plan.may_fail(producer.value) || plan.has_reduction(producer.value) {
        return false;
    }
    let footprint = |load| {
        let moving: Vec<_> =
            producer.axes.iter().copied().filter(|&axis| plan.depends_on(load, axis)).collect();
        plan.volume(&moving) * plan.element(load).bytes() as f64
    };
    let mut footprints = Map::<Buffer, f64>::default();
    for (load, access) in plan.loads(producer.value) {
        let bytes = footprints.entry(access.buffer).or_default();
        *bytes = (*bytes + footprint(load)).min(plan.bytes(access.buffer) as f64);
    }
    let read: f64 = footprints.values().sum();
    let stored = plan.bytes(producer.target.buffer) as f64;
    let caches = stored / plan.machine.l2_bytes as f64;
    let is_expansion =
        LEAST_EXPANSION * read <= stored && caches > 1.0 || 2.0 * read <= stored && caches > MOST_CACHES;
    let limit = if is_expansion { MOST_RECOMPUTED_EXPANSION_COST } else { MOST_RECOMPUTED_COST };
    plan.cost(producer.value) <= limit && (producer.axes.is_empty() || read <= MOST_TRAFFIC_GROWTH * stored)
}

/// A mask is smaller than its inputs, but storing it gains nothing if all its readers but one load those anyway.
fn is_cheap_mask(plan: &Plan, inliner: &Inliner, producer: &Kernel, readers: &[usize]) -> bool {
    let value = producer.value;
    let lacks_inputs = |&&reader: &&usize| {
        let reads = plan.effects(inliner.statement(reader)).reads;
        plan.loaded(value).any(|access| !access.subscripts.is_empty() && !reads.contains(&access.buffer))
    };
    plan.element(value) == Element::Bool
        && !plan.may_fail(value)
        && !plan.has_reduction(value)
        && plan.cost(value) <= MOST_RECOMPUTED_COST
        && readers.iter().filter(lacks_inputs).count() <= 1
}
