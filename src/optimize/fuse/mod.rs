//! Computes a temporary where it is read, instead of storing it.
//!
//! ```text
//! t[i, j] = a[j, i] * 2
//! r[i] = sum[j] t[i, j] + b[j]        =>      r[i] = sum[j] a[j, i] * 2 + b[j]
//! ```
//!
//! Producers are taken last to first, so by the time one is judged its consumers have been fused
//! with each other, and reads that have become the same are counted once.

mod reads;

use super::MOST_NODES;
use crate::loops::{Block, Buffer, Effects, Index, Kernel, Map, Plan, Statement};
use reads::{Reads, count_reads_in};
use std::collections::BTreeSet;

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
    let mut fuser = Fuser::new(plan, block, eagerness, most_nodes);
    for position in (0..fuser.statements.len()).rev() {
        fuser.consider(position);
    }
    block.locals.retain(|local| fuser.writers.contains_key(local) || fuser.readers.contains_key(local));
    block.statements = fuser.statements.into_iter().flatten().collect();
}

struct Fuser<'a> {
    plan: &'a Plan,
    eagerness: Eagerness,
    most_nodes: usize,
    locals: BTreeSet<Buffer>,
    statements: Vec<Option<Statement>>,
    effects: Vec<Effects>,
    /// Positions in `statements`.
    readers: Map<Buffer, BTreeSet<usize>>,
    writers: Map<Buffer, BTreeSet<usize>>,
    /// The statements that no error may be moved past.
    barriers: BTreeSet<usize>,
}

impl<'a> Fuser<'a> {
    fn new(plan: &'a Plan, block: &mut Block, eagerness: Eagerness, most_nodes: usize) -> Self {
        let effects: Vec<_> = block.statements.iter().map(|statement| plan.effects(statement)).collect();
        let (mut readers, mut writers) = (Map::<_, BTreeSet<_>>::default(), Map::<_, BTreeSet<_>>::default());
        for (position, effects) in effects.iter().enumerate() {
            effects.reads.iter().for_each(|&buffer| _ = readers.entry(buffer).or_default().insert(position));
            effects.writes.iter().for_each(|&buffer| _ = writers.entry(buffer).or_default().insert(position));
        }
        Self {
            plan,
            eagerness,
            most_nodes,
            locals: block.locals.iter().copied().collect(),
            statements: block.statements.drain(..).map(Some).collect(),
            barriers: (0..effects.len()).filter(|&position| effects[position].must_follow_errors()).collect(),
            effects,
            readers,
            writers,
        }
    }

    fn consider(&mut self, position: usize) {
        let Some(Statement::Kernel(producer)) = self.statements[position].clone() else { return };
        let buffer = producer.target.buffer;
        if !self.locals.contains(&buffer) {
            return;
        }
        let readers: Vec<_> = self.readers.get(&buffer).into_iter().flatten().copied().collect();
        if readers.last().is_none_or(|&last| last <= position) {
            if self.eagerness != Eagerness::Copies && !self.effects[position].may_fail {
                self.remove(position, buffer);
            }
            return;
        }
        if self.writers[&buffer].len() > 1 || readers[0] <= position || !producer.has_plain_target(self.plan)
        {
            return;
        }
        match self.obstacle(&producer, position, &readers) {
            None => {
                readers.iter().for_each(|&reader| self.inline(&producer, position, reader));
                self.readers.remove(&buffer);
                self.remove(position, buffer);
            }
            Some(reason) if self.eagerness == Eagerness::Cheap && !producer.axes.is_empty() => {
                self.plan.notes.add(producer.site(), format!("not fused into its consumer: {reason}"));
            }
            Some(_) => {}
        }
    }

    fn remove(&mut self, position: usize, target: Buffer) {
        self.statements[position] = None;
        let unlist = |lists: &mut Map<Buffer, BTreeSet<usize>>, buffer| {
            if lists.get_mut(&buffer).is_some_and(|list| list.remove(&position) && list.is_empty()) {
                lists.remove(&buffer);
            }
        };
        self.effects[position].reads.iter().for_each(|&input| unlist(&mut self.readers, input));
        unlist(&mut self.writers, target);
    }

    fn statement(&self, position: usize) -> &Statement {
        self.statements[position].as_ref().expect("a listed statement has not been removed")
    }

    /// Why the producer cannot, or should not, be fused into all of its readers.
    fn obstacle(&self, producer: &Kernel, position: usize, readers: &[usize]) -> Option<&'static str> {
        let (plan, value, buffer) = (self.plan, producer.value, producer.target.buffer);
        let is_view = plan.cost(value) <= 1.0
            && !plan.may_fail(value)
            && (plan.as_load(value).is_some() || !plan.has_loads(value));
        if self.eagerness == Eagerness::Copies
            && (!is_view || producer.axes.is_empty() || transposes(plan, producer))
        {
            return Some("optimisation is off");
        }
        let last = *readers.last()?;
        // A kernel loads before it stores, but a loop or a call need not.
        let end = if self.statement(last).as_kernel().is_some() { last } else { last + 1 };
        let is_between = |positions: &BTreeSet<usize>| positions.range(position + 1..end).next().is_some();
        if self.effects[position].reads.iter().filter_map(|input| self.writers.get(input)).any(is_between) {
            return Some("its input is assigned before it is used");
        }
        let is_used_whole = readers.iter().any(|&reader| self.effects[reader].whole.contains(&buffer));
        if is_used_whole && producer.copied_buffer(plan).is_none() {
            return Some("it is printed or passed to a function, which needs it stored");
        }
        if is_view {
            return None;
        }
        if plan.may_fail(value) && is_between(&self.barriers) {
            return Some("its error must come before the output or the loop in between");
        }
        self.drawback(producer, readers)
    }

    fn drawback(&self, producer: &Kernel, readers: &[usize]) -> Option<&'static str> {
        let (plan, value) = (self.plan, producer.value);
        let (mut reads, mut in_loop) = (Reads::default(), false);
        let own_nodes = plan.nodes(value).len();
        for &reader in readers {
            let (statement, places) = (self.statement(reader), reads.places);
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
            () if reads.is_strided && reads.elements == volume && plan.loads(value).len() > 2 => {
                Some("its loads would no longer be whole vectors")
            }
            () => None,
        }
    }

    fn inline(&mut self, producer: &Kernel, position: usize, reader: usize) {
        let (plan, buffer) = (self.plan, producer.target.buffer);
        let statement = self.statements[reader].as_mut().expect("a listed statement has not been removed");
        if let Some(source) = producer.copied_buffer(plan) {
            plan.rename(statement, buffer, source);
            if self.effects[reader].whole.contains(&buffer) {
                self.effects[reader].whole.insert(source);
            }
        } else {
            plan.transform_statement(statement, &mut |expr| {
                let read = plan.as_load(expr).filter(|access| access.buffer == buffer);
                let point = read.and_then(|access| producer.point_of(plan, &access.subscripts));
                point.map_or(expr, |point| plan.substitute(producer.value, point))
            });
        }
        if let Statement::Kernel(consumer) = statement {
            // The last real operation names the result, not the copy into a variable.
            let is_copy = consumer.sites.len() == 1 && plan.cost(consumer.value) <= plan.cost(producer.value);
            consumer.absorb_sites(&producer.sites);
            if is_copy && self.eagerness != Eagerness::Copies && plan.as_load(producer.value).is_none() {
                consumer.sites.rotate_left(1);
            }
        }
        for input in self.effects[position].reads.clone() {
            self.readers.entry(input).or_default().insert(reader);
            self.effects[reader].reads.insert(input);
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
        *bytes = (*bytes + footprint(load)).min(plan.buffer(access.buffer).bytes() as f64);
    }
    let read: f64 = footprints.values().sum();
    let stored = plan.buffer(producer.target.buffer).bytes() as f64;
    let is_expansion = 16.0 * read <= stored && stored > plan.machine.l2_bytes as f64;
    let limit = if is_expansion { MOST_RECOMPUTED_EXPANSION_COST } else { MOST_RECOMPUTED_COST };
    plan.cost(producer.value) <= limit && (producer.axes.is_empty() || read <= 1.25 * stored)
}
