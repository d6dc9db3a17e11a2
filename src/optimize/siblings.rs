//! Chooses the reductions that share a pass over memory, because they read the same large tensors.
//!
//! Those along rows are taken [side by side](crate::transform::side_by_side), and a temporary that only they read, such as
//! a mask, is no longer stored. Those down the columns of a matrix each get a kernel, which `fuse-rows` then joins.

use super::MOST_NODES;
use crate::loops::{
    Access, Block, Buffer, Expr, Function, Index, Kernel, Map, Plan, Reduce, Set, Statement, Uses,
};
use crate::transform::extract::extract;
use crate::transform::side_by_side::{Siblings, Subtotals};
use std::cmp::Reverse;

/// A strip is this part of the first-level cache.
const STRIPS_PER_CACHE: usize = 2;
/// Each reduction has so many vectors of totals, to hide the wait for each addition.
const VECTORS: usize = 2;
const MOST_SIBLINGS: usize = 8;
/// A shorter row does not repay adding up its totals.
const LEAST_ROW: usize = 128;
/// How many statements after the first reduction are looked at.
const WINDOW: usize = 16;
/// A buffer that was stored within so many statements is fresh.
const FRESH: usize = 3;

pub fn join_reductions(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        block.expand_kernels(plan, |kernel, block| part_column_sums(plan, kernel, block));
        if block.statements.iter().any(|it| !reductions(plan, it).1.is_empty()) {
            join_in(plan, block);
        }
    });
}

fn is_large(plan: &Plan, buffer: Buffer) -> bool {
    plan.bytes(buffer) > plan.machine.l2_bytes
}

fn part_column_sums(plan: &Plan, mut kernel: Kernel, block: &mut Block) {
    let runs_down_rows = |reduce: &Reduce, access: &Access| {
        is_large(plan, access.buffer)
            && access.subscripts.first() == Some(&plan.at(reduce.index))
            && kernel.axes.last().is_some_and(|&axis| matches!(plan.stride(access, axis), Some(0 | 1)))
    };
    let mut sums = plan.outer_reductions(kernel.value);
    sums.retain(|&(expr, reduce)| {
        !plan.is_contraction(&kernel.axes, expr)
            && plan.is_safe_anywhere(expr)
            && plan.loaded(reduce.body).any(|access| runs_down_rows(&reduce, access))
    });
    for &(expr, _) in sums.iter().filter(|_| sums.len() > 1) {
        if let Ok((own, load)) = extract(plan, expr, &kernel.axes, block) {
            block.push(own);
            kernel.value = plan.replace_one(kernel.value, expr, load);
        }
    }
    block.push(kernel);
}

/// A kernel's axes and its reductions.
fn reductions<'a>(plan: &Plan, statement: &'a Statement) -> (&'a [Index], Vec<Expr>) {
    let kernel = statement.as_kernel().filter(|it| !plan.may_fail(it.value));
    (
        statement.binders(),
        kernel.into_iter().flat_map(|it| plan.outer_reductions(it.value)).map(|it| it.0).collect(),
    )
}

/// Reductions that can all be computed where the first one is.
struct Group {
    siblings: Siblings,
    /// Each one's position in the block, and its expression there.
    members: Vec<(usize, Expr)>,
    /// The positions of the kernels that are computed in their terms.
    inlined: Vec<usize>,
}

fn join_in(plan: &Plan, block: &mut Block) {
    let (uses, mut statements) = (Uses::of(plan, block), std::mem::take(&mut block.statements));
    let (mut before, mut gone) = (Map::<usize, Block>::default(), Set::default());
    // What the passes that are already built read. Their statements no longer show it.
    let mut needed = Set::default();
    for position in 0..statements.len() {
        for first in reductions(plan, &statements[position]).1 {
            let Some(Group { mut siblings, members, inlined }) =
                group(plan, &uses, &statements, &needed, position, first)
            else {
                continue;
            };
            let site = statements[position].site().expect("it is a kernel");
            plan.site.set(site);
            plan.notes.add(site, format!("{} reductions share one pass over memory", members.len()));
            needed.extend(siblings.terms.iter().flat_map(|&term| plan.loaded(term)).map(|it| it.buffer));
            let subtotals = build(plan, &mut siblings, before.entry(position).or_default());
            // A reduction may start from another's value. The outer one is replaced first, while it can still be found.
            let mut members = Vec::from_iter(members.into_iter().enumerate());
            members.sort_by_cached_key(|&(_, (_, old))| Reverse(plan.nodes(old).len()));
            for (own, (at, old)) in members {
                let new = siblings.total(plan, own, &subtotals[own], statements[at].binders());
                statements[at].change_exprs(&mut |expr| plan.replace_one(expr, old, new));
            }
            gone.extend(inlined);
        }
    }
    block.locals.retain(|&local| !uses.writers(local).iter().any(|it| gone.contains(it)));
    for (position, statement) in statements.into_iter().enumerate().filter(|it| !gone.contains(&it.0)) {
        block.append(before.remove(&position).unwrap_or_default());
        block.push(statement);
    }
}

/// Appends the pass.
fn build(plan: &Plan, siblings: &mut Siblings, block: &mut Block) -> Vec<Subtotals> {
    let (last, bytes) = (siblings.last(), plan.machine.l1_bytes / STRIPS_PER_CACHE);
    // A small operand that is read again for each row is first put in the order of the vectors.
    let loads: Set<_> = siblings.terms.iter().flat_map(|&term| plan.loads(term)).collect();
    for (load, access) in loads {
        if !matches!(plan.stride(access, last), Some(0 | 1))
            && plan.free_indices(load) == [last]
            && siblings.indices.len() > 1
            && plan.is_in_bounds(access)
            && let Ok((copy, packed)) = extract(plan, load, &[last], block)
        {
            block.push(copy);
            siblings.terms.iter_mut().for_each(|term| *term = plan.replace_one(*term, load, packed));
        }
    }
    let mut narrow = siblings.clone();
    narrow.narrow(plan, bytes);
    if plan.natural_lanes(&narrow.terms) > plan.natural_lanes(&siblings.terms) {
        *siblings = narrow;
    }
    let lanes = plan.natural_lanes(&siblings.terms);
    siblings.in_strips(
        plan,
        bytes / plan.machine.vector_bytes * lanes,
        VECTORS * lanes,
        plan.site.get(),
        block,
    )
}

fn group(
    plan: &Plan,
    uses: &Uses,
    statements: &[Statement],
    needed: &Set<Buffer>,
    position: usize,
    first: Expr,
) -> Option<Group> {
    let (_, depth, term) = plan.reduction_nest(first)?;
    let axes = statements[position].binders();
    let points = plan.volume(axes) * plan.volume(&depth);
    (points * plan.element(term).bytes().max(size_of::<f64>()) as f64 > plan.machine.l2_bytes as f64)
        .then_some(())?;
    let mut group =
        Group { siblings: Siblings::over(plan, axes, &depth), members: Vec::new(), inlined: Vec::new() };
    let mut inputs: Set<_> = plan.loaded(term).map(|access| access.buffer).collect();
    let is_plain = |&at: &usize| statements[at].as_kernel().is_some() && !uses.at(at).may_fail;
    for at in (position..statements.len()).take(WINDOW).take_while(is_plain) {
        let (axes, found) = reductions(plan, &statements[at]);
        for expr in found {
            let Some((reduce, term)) = group.siblings.term_of(plan, axes, expr) else { continue };
            let reads = Vec::from_iter(plan.loaded(term).map(|access| access.buffer));
            if !plan.has_reduction(term)
                && !plan.is_contraction(axes, expr)
                && reads.iter().any(|it| inputs.contains(it) && plan.count(*it) as f64 >= points)
                && reads.iter().all(|&it| uses.writers(it).range(position..at).next().is_none())
                && group.members.len() < MOST_SIBLINGS
                && group.siblings.add(reduce, term).is_ok()
            {
                inputs.extend(reads);
                group.members.push((at, expr));
            }
        }
    }
    (group.members.len() > 1 && group.members[0].0 == position).then_some(())?;
    while group.inline_one(plan, uses, statements, needed).is_some() {}
    group.siblings.collapse(plan);
    group.pays(plan, uses, statements).then_some(group)
}

impl Group {
    fn pays(&self, plan: &Plan, uses: &Uses, statements: &[Statement]) -> bool {
        let (position, last) = (self.members[0].0, self.siblings.last());
        let loads = Vec::from_iter(self.siblings.terms.iter().flat_map(|&term| plan.loaded(term)));
        let large = Vec::from_iter(loads.into_iter().filter(|it| is_large(plan, it.buffer)));
        // What this block has just computed may yet be fused with its reductions by rows.
        let is_fresh = |buffer| {
            uses.writers(buffer)
                .range(position.saturating_sub(FRESH)..position)
                .any(|&it| statements[it].as_kernel().is_some())
        };
        let saves_memory =
            large.iter().any(|it| !is_fresh(it.buffer)) || large.is_empty() && !self.inlined.is_empty();
        // A row stays in the cache from one kernel to the next anyway.
        let saves_work = statements[position].binders().is_empty()
            || !self.inlined.is_empty()
            || self.members.iter().all(|member| member.0 == position);
        let runs_along_rows = large.iter().all(|it| matches!(plan.stride(it, last), Some(0 | 1)));
        saves_memory
            && saves_work
            && plan.trips(last) >= LEAST_ROW
            && (runs_along_rows || statements[position].binders().is_empty())
    }

    /// Computes in the terms a temporary that only they read, and each at the same element.
    fn inline_one(
        &mut self,
        plan: &Plan,
        uses: &Uses,
        statements: &[Statement],
        needed: &Set<Buffer>,
    ) -> Option<()> {
        let loads: Set<_> = self.siblings.terms.iter().flat_map(|&term| plan.loads(term)).collect();
        let (position, load, value) = loads.iter().find_map(|&(load, access)| {
            let position =
                *uses.writers(access.buffer).first().filter(|&&it| uses.is_defined_at(access.buffer, it))?;
            let kernel = statements[position].as_kernel().filter(|it| it.has_plain_target(plan))?;
            let is_stale =
                |&input: &Buffer| uses.writers(input).range(position..self.members[0].0).next().is_some();
            let is_once = loads.iter().all(|other| other.1.buffer != access.buffer || other.0 == load)
                && self.siblings.indices.iter().all(|&index| plan.depends_on(load, index));
            let is_light = !plan.has_reduction(kernel.value)
                && self.nodes(plan) + plan.nodes(kernel.value).len() <= MOST_NODES;
            let is_own = !needed.contains(&access.buffer)
                && uses
                    .readers(access.buffer)
                    .iter()
                    .all(|&at| self.has_all_loads(plan, statements, at, access.buffer));
            if !is_once
                || !is_light
                || !is_own
                || plan.may_fail(kernel.value)
                || uses.at(position).reads.iter().any(is_stale)
            {
                return None;
            }
            Some((position, load, plan.substitute(kernel.value, kernel.point_of(plan, &access.subscripts)?)))
        })?;
        self.siblings.terms.iter_mut().for_each(|term| *term = plan.replace_one(*term, load, value));
        self.inlined.push(position);
        Some(())
    }

    /// Whether a statement reads a buffer nowhere but in this group's terms.
    fn has_all_loads(&self, plan: &Plan, statements: &[Statement], at: usize, buffer: Buffer) -> bool {
        let own = self.members.iter().filter(|member| member.0 == at);
        let mut starts =
            own.map(|&(_, expr)| (expr, plan.reduction_nest(expr).map_or(expr, |it| it.0.init))).collect();
        let elsewhere = |expr| plan.reads(plan.replace(expr, &mut starts), buffer);
        self.inlined.contains(&at)
            || statements[at].as_kernel().is_some() && !statements[at].exprs().into_iter().any(elsewhere)
    }

    fn nodes(&self, plan: &Plan) -> usize {
        self.siblings.terms.iter().map(|&term| plan.nodes(term).len()).sum()
    }
}
