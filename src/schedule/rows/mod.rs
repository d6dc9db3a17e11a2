//! Runs several kernels a few rows at a time, so that what they share stays in the cache.
//!
//! ```text
//! m[i] = max[j] x[i, j]                   for i
//! e[i, j] = exp(x[i, j] - m[i])    =>       m = max[j] x[i, j];  e[j] = exp(x[i, j] - m)
//! y[i, j] = e[i, j] / …                     y[i, j] = e[j] / …
//! ```
//!
//! A group grows backwards from its last kernel. A producer whose neighbouring rows are read too
//! computes those again in each tile. A kernel that sums over the rows keeps a total for each of a
//! fixed number of chunks; alone, that is how a column sum or a long sum gets vectors and threads.

mod build;
mod fetch;
mod member;
mod size;
mod slide;

use crate::loops::{Access, Block, Buffer, BufferInfo, Effects, Expr, Function, Map, Plan, Statement};
use crate::model::machine::LINE_BYTES;
use member::Member;

/// How many statements before a group's last one are looked at.
const WINDOW: usize = 32;
/// A sum over rows adds this many to its totals in one pass.
const SUMMED_ROWS: usize = 8;
/// A scratch row of this many cache lines is padded to a whole number of them.
const LEAST_ALIGNED_LINES: usize = 4;

struct Group<'a> {
    plan: &'a Plan,
    /// Last first.
    members: Vec<Member>,
}

/// For each buffer that needs to hold one tile only, the axis of its rows and its halo.
type Private = Map<Buffer, (usize, (i64, i64))>;

/// The statements of a block, and where each local is used.
struct Context<'a> {
    statements: &'a [Option<Statement>],
    effects: &'a [Effects],
    users: &'a Map<Buffer, Vec<usize>>,
}

pub fn fuse_rows(plan: &Plan, function: &mut Function) {
    fuse_outside_in(plan, &mut function.body);
}

/// The kernels of one tile may form groups of their own, along another axis.
fn fuse_outside_in(plan: &Plan, block: &mut Block) {
    group_rows(plan, block);
    for inner in block.statements.iter_mut().flat_map(Statement::blocks_mut) {
        fuse_outside_in(plan, inner);
    }
}

fn group_rows(plan: &Plan, block: &mut Block) {
    let effects: Vec<_> = block.statements.iter().map(|statement| plan.effects(statement)).collect();
    let mut users: Map<_, _> = block.locals.iter().map(|&local| (local, Vec::new())).collect();
    for (position, effects) in effects.iter().enumerate() {
        effects
            .touched()
            .for_each(|buffer| users.get_mut(&buffer).into_iter().for_each(|list| list.push(position)));
    }
    let mut statements: Vec<_> = block.statements.drain(..).map(Some).collect();
    let mut pieces = Vec::new();
    for position in (0..statements.len()).rev() {
        let context = Context { statements: &statements, effects: &effects, users: &users };
        match best_group(plan, &context, position) {
            Some((group, size)) => {
                let private = group.private_buffers(&context);
                block.locals.retain(|local| !private.contains_key(local));
                group.members.iter().for_each(|member| statements[member.position] = None);
                plan.site.set(group.members[0].kernel.site());
                pieces.push(if group.can_slide() {
                    group.slide(&private)
                } else {
                    group.build(size, &private)
                });
            }
            None => pieces.push(Block::of(statements[position].take().into_iter().collect())),
        }
    }
    pieces.into_iter().rev().for_each(|piece| block.append(piece));
}

/// A group that ends at this statement and is worth forming, with the rows in a tile.
fn best_group<'a>(plan: &'a Plan, context: &Context, position: usize) -> Option<(Group<'a>, usize)> {
    let kernel = context.statements[position].as_ref()?.as_kernel()?;
    if kernel.axes.is_empty() && !plan.has_reduction(kernel.value) {
        return None;
    }
    let attempt = |(last, with_contractions): (Option<Member>, bool)| {
        let mut group = Group { plan, members: vec![last?] };
        group.members[0].may_join(plan, with_contractions).then_some(())?;
        group.grow(context, with_contractions);
        let size = group.tile_rows()?;
        Some((group, size))
    };
    let along = || kernel.axes.first().map(|&rows| Member::new(position, kernel, rows));
    [(along(), true), (along(), false), (Member::summing(plan, position, kernel), true)]
        .into_iter()
        .find_map(attempt)
}

impl Group<'_> {
    fn length(&self) -> Expr {
        self.plan.extent(self.members[0].rows)
    }

    /// The most rows that a member computes beyond a tile's own.
    fn halo_rows(&self) -> usize {
        self.members.iter().map(|member| (member.halo.1 - member.halo.0) as usize).max().unwrap_or(0)
    }

    fn note(&self, remark: &str) {
        let sites: Vec<_> = self.members.iter().flat_map(|it| it.kernel.sites.iter().copied()).collect();
        if self.members.len() > 1 {
            self.plan.notes.relate(&sites, "shares one loop over rows with");
            sites.iter().for_each(|&site| self.plan.notes.add(site, remark));
        }
    }

    /// A buffer for so many rows of a private one.
    fn scratch(&self, whole: Buffer, dimension: usize, rows: usize) -> Buffer {
        let info = self.plan.buffer(whole);
        let (mut shape, line) = (info.shape.clone(), LINE_BYTES / info.element.bytes());
        shape[dimension] = rows;
        // Rows then start on cache lines, so that vectors do not straddle them.
        if let [_, .., length] = &mut shape[dimension..]
            && *length >= LEAST_ALIGNED_LINES * line
        {
            *length = length.next_multiple_of(line);
        }
        // A subscript that is checked as the program runs may still differ between lanes.
        let mut accesses = self.members.iter().flat_map(|member| member.accesses(self.plan));
        if shape.iter().all(|&size| size == 1)
            && accesses.all(|it| it.buffer != whole || self.plan.is_in_bounds(it))
        {
            shape.clear();
        }
        self.plan.add_buffer(BufferInfo {
            site: info.site,
            values: info.values,
            ..self.plan.describe(info.element, shape)
        })
    }

    fn grow(&mut self, context: &Context, with_contractions: bool) {
        let last = self.members[0].position;
        if self.members[0].sum.is_some_and(|sum| !sum.1.regroups) {
            return;
        }
        let mut passed: Vec<&Effects> = Vec::new();
        for position in (last.saturating_sub(WINDOW)..last).rev() {
            let Some(statement) = &context.statements[position] else { continue };
            let effects = &context.effects[position];
            let kernel =
                statement.as_kernel().filter(|_| !passed.iter().any(|other| other.conflicts_with(effects)));
            let member = kernel.and_then(|kernel| {
                let along = kernel.axes.iter().map(|&rows| Member::new(position, kernel, rows));
                let summing = Member::summing(self.plan, position, kernel)
                    .filter(|it| it.sum.is_some_and(|sum| sum.1.regroups));
                along.chain(summing).find_map(|member| self.admit(context, member, with_contractions))
            });
            match member {
                Some(member) => self.members.push(member),
                None => passed.push(effects),
            }
        }
    }

    /// The candidate with its halo, if it can join the group at the front and gains by it.
    fn admit(&self, context: &Context, mut member: Member, with_contractions: bool) -> Option<Member> {
        let (plan, effects) = (self.plan, &context.effects[member.position]);
        let is_related = self
            .members
            .iter()
            .any(|other| effects.touched().any(|it| context.effects[other.position].touches(it)));
        if !is_related {
            return None;
        }
        let conflicts = |other: &Member| context.effects[other.position].conflicts_with(effects);
        let buffer = member.kernel.target.buffer;
        let mut halo: Option<(i64, i64)> = None;
        if member.sum.is_some() && self.members.iter().any(conflicts) {
            return None;
        }
        for other in &self.members {
            // A sum's own store comes after the whole loop.
            for access in other.accesses(plan).filter(|access| access.buffer == buffer) {
                let (low, high) = other.reach(plan, access, member.dimension(plan)?)?;
                let (low, high) = (other.halo.0 + low, other.halo.1 + high);
                halo = Some(halo.map_or((low, high), |halo| (halo.0.min(low), halo.1.max(high))));
                if ((low, high) != (0, 0) || plan.extent(member.rows) != self.length())
                    && !plan.is_in_bounds(access)
                {
                    return None;
                }
            }
        }
        member.halo = halo.unwrap_or((0, 0));
        let is_aligned = member.halo == (0, 0) && plan.extent(member.rows) == self.length();
        let is_own =
            !effects.may_fail && !effects.reads.contains(&buffer) && self.is_only_writer(context, &member);
        let is_near = member.halo.1 - member.halo.0 <= 16;
        // A window that is cut short at the edges has a halo that reaches past them.
        let exists =
            member.halo.0 >= 0 && plan.is_at_most(self.length(), member.halo.1, plan.extent(member.rows));
        let gains = halo.is_some() || self.shares_a_large_input(&member);
        let overtakes = |other: &Member| {
            let mut reads =
                member.accesses(plan).filter(|access| access.buffer == other.kernel.target.buffer);
            other.sum.is_none()
                && reads.any(|access| {
                    !is_aligned
                        || other
                            .dimension(plan)
                            .is_none_or(|it| member.reach(plan, access, it) != Some((0, 0)))
                })
        };
        let fits = (is_aligned || halo.is_some() && is_own && is_near && exists)
            && !self.members.iter().any(overtakes);
        (gains && fits && member.may_join(plan, with_contractions)).then_some(member)
    }

    /// Whether only the candidate writes its target, and only the group's loop reads it.
    fn is_only_writer(&self, context: &Context, member: &Member) -> bool {
        let buffer = member.kernel.target.buffer;
        self.is_inside(context, buffer, Some(member.position))
            && self.members.iter().all(|other| other.kernel.target.buffer != buffer)
    }

    /// Whether a buffer is a local that nothing uses outside the loop.
    fn is_inside(&self, context: &Context, buffer: Buffer, candidate: Option<usize>) -> bool {
        let plan = self.plan;
        let uses_after = |member: &Member| {
            member.sum.is_some_and(|(expr, reduce)| {
                member.kernel.target.buffer == buffer
                    || plan.reads(plan.replace_one(member.kernel.value, expr, reduce.init), buffer)
            })
        };
        let is_member = |&at: &usize| {
            Some(at) == candidate || self.members.iter().any(|it| it.position == at && !uses_after(it))
        };
        context.users.get(&buffer).is_some_and(|users| users.iter().all(is_member))
    }

    fn shares_a_large_input(&self, member: &Member) -> bool {
        let plan = self.plan;
        let first_is_row =
            |member: &Member, access: &Access| access.subscripts.first() == Some(&plan.at(member.rows));
        member.accesses(plan).any(|own| {
            plan.buffer(own.buffer).bytes() > plan.machine.l2_bytes
                && first_is_row(member, own)
                && self.members.iter().any(|it| {
                    it.accesses(plan).any(|other| other.buffer == own.buffer && first_is_row(it, other))
                })
        })
    }

    fn private_buffers(&self, context: &Context) -> Private {
        let mut private = Map::default();
        // The first writer decides, having been checked against every later use.
        for member in self.members[1..].iter().filter(|member| member.sum.is_none()) {
            let buffer = member.kernel.target.buffer;
            let is_fresh = !self.plan.reads(member.kernel.value, buffer)
                && context.users.get(&buffer).is_some_and(|users| users[0] == member.position);
            if let Some(dimension) =
                member.dimension(self.plan).filter(|_| is_fresh && self.is_inside(context, buffer, None))
            {
                private.insert(buffer, (dimension, member.halo));
            }
        }
        private
    }
}
