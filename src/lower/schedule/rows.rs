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

use super::contraction::Contraction;
use super::reduction::{PAIRWISE_TERMS, collapse, over};
use super::{piece, repeat, replace_axis};
use crate::lower::loops::{
    Access, Block, Buffer, Effects, Expr, Index, Kernel, Map, Op, Order, Plan, Reduce, Statement,
};

/// How many statements before a group's last one are looked at.
const WINDOW: usize = 32;
/// A sum over rows adds this many to its totals in one pass.
const SUMMED_ROWS: usize = 8;
/// A sum with fewer results than this is split for threads, if it is long.
const FEW_RESULTS: f64 = 16.0;
/// An input this many times the second-level cache is worth fetching ahead.
const STREAMED_CACHES: usize = 4;
const LONG_WORK: f64 = 200_000.0;

struct Member {
    position: usize,
    kernel: Kernel,
    /// One of the kernel's axes, or else the index of `sum`.
    rows: Index,
    sum: Option<(Expr, Reduce)>,
    /// How far before and after a tile's rows it computes.
    halo: (i64, i64),
}

struct Group<'a> {
    plan: &'a Plan,
    /// Last first.
    members: Vec<Member>,
}

/// The statements of a block, and where each local is used.
struct Context<'a> {
    statements: &'a [Option<Statement>],
    effects: &'a [Effects],
    users: &'a Map<Buffer, Vec<usize>>,
}

pub fn group_rows(plan: &Plan, block: &mut Block) {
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
                pieces.push(group.build(size, &private));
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

impl Member {
    fn new(position: usize, kernel: &Kernel, rows: Index) -> Self {
        Self { position, kernel: kernel.clone(), rows, sum: None, halo: (0, 0) }
    }

    fn summing(plan: &Plan, position: usize, kernel: &Kernel) -> Option<Self> {
        let [(expr, mut reduce)] = plan.outer_reductions(kernel.value)[..] else { return None };
        if plan.trips(reduce.index) < 2 * SUMMED_ROWS {
            reduce = collapse(plan, reduce);
        }
        let is_rectangular = kernel.axes.iter().all(|&axis| {
            !plan.depends_on(plan.extent(reduce.index), axis)
        });
        let is_long =
            plan.capacity(reduce.index).is_some_and(|most| most >= 2 * SUMMED_ROWS);
        (is_rectangular && is_long && kernel.fits_target(plan) && Contraction::find(plan, kernel).is_none())
            .then(|| Self { sum: Some((expr, reduce)), ..Self::new(position, kernel, reduce.index) })
    }

    /// What it evaluates for each tile.
    fn value(&self) -> Expr {
        self.sum.map_or(self.kernel.value, |sum| sum.1.body)
    }

    /// The accesses that it makes for each tile, its store first.
    fn accesses<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Access> {
        let store = self.sum.is_none().then_some(&self.kernel.target);
        store.into_iter().chain(plan.loads(self.value()).into_iter().map(|load| load.1))
    }

    /// The contraction that would pack the same operand again for each tile.
    fn contraction(&self, plan: &Plan) -> Option<Contraction> {
        let found = Contraction::find(plan, &self.kernel)?;
        let is_batch = |load: &(Expr, &Access)| plan.depends_on(load.0, self.rows);
        let reductions = plan.outer_reductions(self.kernel.value);
        (!reductions.iter().all(|it| plan.loads(it.1.body).iter().all(is_batch))).then_some(found)
    }

    fn may_join(&self, plan: &Plan, with_contractions: bool) -> bool {
        self.contraction(plan).is_none_or(|found| {
            // A large operand is better packed once, unless the result is larger still.
            let result = plan.volume(&self.kernel.axes) * plan.element(self.kernel.value).bytes() as f64;
            let packed = found.packed_bytes(plan);
            with_contractions && (2.0 * packed <= plan.machine.l2_bytes as f64 || 16.0 * packed <= result)
        })
    }

    /// The least and greatest distance from its own row at which it makes an access.
    fn reach(&self, plan: &Plan, access: &Access, dimension: usize) -> Option<(i64, i64)> {
        let distance = plan.sub(access.subscripts[dimension], plan.at(self.rows));
        let (low, high) = plan.span(distance, &|index| self.binds(plan, index))?;
        plan.as_int(low).zip(plan.as_int(high)).filter(|_| !plan.depends_on(distance, self.rows))
    }

    fn binds(&self, plan: &Plan, index: Index) -> bool {
        plan.bound_indices(&self.kernel.clone().into()).contains(&index) || self.rows == index
    }

    /// The axis of its target that its rows run along.
    fn dimension(&self, plan: &Plan) -> Option<usize> {
        self.kernel.target.subscripts.iter().position(|&subscript| subscript == plan.at(self.rows))
    }

    /// The bytes that an access touches for one row, if it moves with the rows.
    fn row_bytes(&self, plan: &Plan, access: &Access) -> Option<f64> {
        let load = plan.load(access.clone());
        let others =
            plan.free_indices(load).iter().copied().filter(|&it| it != self.rows && self.binds(plan, it));
        let most = plan.buffer(access.buffer).count() as f64 / plan.trips(self.rows).max(1) as f64;
        let elements = plan.volume(&others.collect::<Vec<_>>()).min(most.max(1.0));
        plan.depends_on(load, self.rows).then(|| elements * plan.element(load).bytes() as f64)
    }
}

impl Group<'_> {
    fn length(&self) -> Expr {
        self.plan.extent(self.members[0].rows)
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
                if ((low, high) != (0, 0) || plan.extent(member.rows) != self.length()) && !plan.is_in_bounds(access) {
                    return None;
                }
            }
        }
        member.halo = halo.unwrap_or((0, 0));
        let is_aligned = member.halo == (0, 0) && plan.extent(member.rows) == self.length();
        let is_own =
            !effects.may_fail && !effects.reads.contains(&buffer) && self.is_only_writer(context, &member);
        let is_near = member.halo.1 - member.halo.0 <= 16;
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
        let fits = (is_aligned || halo.is_some() && is_own && is_near) && !self.members.iter().any(overtakes);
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

    /// The buffers that need to hold one tile only, each with the axis of its rows and its halo.
    fn private_buffers(&self, context: &Context) -> Map<Buffer, (usize, (i64, i64))> {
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

    /// How many rows make a tile, if the group is worth forming.
    fn tile_rows(&self) -> Option<usize> {
        let (plan, machine, last) = (self.plan, self.plan.machine, &self.members[0]);
        let rows = plan.capacity(last.rows)?;
        let mut uses = Map::<Buffer, (f64, usize)>::default();
        let mut is_across = false;
        for member in &self.members {
            let mut own = Map::default();
            for access in member.accesses(plan) {
                own.extend(member.row_bytes(plan, access).map(|bytes| (access.buffer, bytes)));
                is_across |= plan.stride(access, member.rows) == Some(1)
                    && member.row_bytes(plan, access).is_some_and(|bytes| bytes > 8.0);
            }
            for (buffer, bytes) in own {
                let used = uses.entry(buffer).or_default();
                *used = (used.0.max(bytes), used.1 + 1);
            }
        }
        let shared: f64 = uses.values().filter(|used| used.1 > 1).map(|used| used.0).sum();
        if self.members.len() == 1 {
            return self.lone_sum_rows(rows);
        }
        let fitting = |cache: usize| ((cache as f64 / 2.0 / shared) as usize).max(1);
        let halo =
            self.members.iter().map(|member| (member.halo.1 - member.halo.0) as usize).max().unwrap_or(0);
        let mut size = fitting(machine.l1_bytes).max(12 * halo).max(if is_across { 64 } else { 1 });
        if self.members.iter().any(|member| member.sum.is_some()) {
            size = size.max(SUMMED_ROWS.min(fitting(machine.l2_bytes)));
        }
        if self.members.iter().any(|member| member.contraction(plan).is_some()) {
            let packed =
                self.members.iter().filter_map(|it| it.contraction(plan)).map(|it| it.packed_bytes(plan));
            let is_repacked = packed.fold(0.0, f64::max) > machine.l2_bytes as f64 / 2.0;
            // A multiple of every register tile's rows.
            size = if is_repacked { 192 } else { (fitting(machine.l2_bytes) / 24 * 24).clamp(24, 96) };
        } else if size >= 16 {
            size -= size % 16;
        } else if let Some(known) = plan.known_extent(last.rows) {
            size = (1..=size).rev().find(|size| known % size == 0).unwrap_or(1);
        }
        (shared * rows as f64 > machine.l1_bytes as f64 && rows >= 2 * size).then_some(size)
    }

    /// A sum on its own is regrouped if it runs down long rows, or has too few results for threads.
    fn lone_sum_rows(&self, rows: usize) -> Option<usize> {
        let (plan, member) = (self.plan, &self.members[0]);
        let (kernel, reduce) = (&member.kernel, member.sum?.1);
        let runs_down_rows = member.accesses(plan).any(|access| {
            let bytes = member.row_bytes(plan, access).unwrap_or(0.0);
            let is_long = |&axis: &Index| plan.stride(access, axis) == Some(1) && plan.trips(axis) >= 64;
            bytes * rows as f64 > plan.machine.l1_bytes as f64 * 4.0 && kernel.axes.iter().any(is_long)
        });
        if runs_down_rows && !plan.has_reduction(reduce.body) {
            return Some(SUMMED_ROWS);
        }
        let work = plan.kernel_work(kernel);
        let is_unshared = reduce.regroups
            && plan.volume(&kernel.axes) < FEW_RESULTS * plan.natural_lanes(&[reduce.body]) as f64;
        let size = rows.div_ceil(((work / LONG_WORK * 4.0) as usize).clamp(2, 256));
        (is_unshared && work > LONG_WORK).then(|| if size > 64 { size.next_multiple_of(64) } else { size })
    }

    fn build(&self, size: usize, private: &Map<Buffer, (usize, (i64, i64))>) -> Block {
        let (plan, length) = (self.plan, self.length());
        plan.site.set(self.members[0].kernel.site());
        let sites: Vec<_> =
            self.members.iter().flat_map(|member| member.kernel.sites.iter().copied()).collect();
        plan.notes.relate(&sites, "shares one loop over rows with");
        if self.members.len() > 1 {
            sites.iter().for_each(|&site| {
                plan.notes.add(site, format!("computed in tiles of rows, {size} at a time"))
            });
        }
        let tiles = plan.pieces(length, size);
        let sums: Vec<_> =
            self.members.iter().rev().filter_map(|member| Some((member, member.sum?))).collect();
        if sums.is_empty() {
            return repeat(plan, tiles, Order::Independent, |number| {
                self.tile(size, number, private, &Map::default())
            });
        }
        let most_tiles = plan.trips(self.members[0].rows).div_ceil(size);
        let is_ordered = sums.iter().any(|sum| !sum.1.1.regroups);
        // Each chunk has its own totals, so there must be many rows to each.
        let per_chunk = if is_ordered {
            most_tiles
        } else {
            128usize.div_ceil(size).max(most_tiles.div_ceil(64)).min(PAIRWISE_TERMS)
        };
        let chunks = plan.bounded_axis(plan.pieces(tiles, per_chunk), most_tiles.div_ceil(per_chunk));
        let (mut block, mut after) = (Block::default(), Block::default());
        let (mut totals, mut partials) = (Map::default(), Vec::new());
        for &(member, (expr, reduce)) in &sums {
            let (kernel, element) = (&member.kernel, plan.element(expr));
            let shape: Vec<_> = kernel.axes.iter().map(|&axis| plan.trips(axis)).collect();
            let total = Access {
                buffer: plan.temporary(element, shape.clone()),
                subscripts: plan.points(&kernel.axes),
            };
            let partial = plan.temporary(element, [&[plan.trips(chunks)], &shape[..]].concat());
            let of_chunk =
                |chunk| Access { buffer: partial, subscripts: [&[chunk], &total.subscripts[..]].concat() };
            let index = plan.add_index(plan.index(chunks));
            let all = Reduce { index, body: plan.load(of_chunk(plan.at(index))), ..reduce };
            let sum = if is_ordered {
                plan.load(total.clone())
            } else {
                block.declare(partial);
                plan.reduce(all)
            };
            after.push(Kernel { value: plan.replace_one(kernel.value, expr, sum), ..kernel.clone() });
            totals.insert(member.position, total);
            partials.push(partial);
        }
        let chunk = |tiles_in_chunk: Expr, first: Expr| {
            let mut body = Block::default();
            for &(member, (expr, reduce)) in &sums {
                let target = totals[&member.position].clone();
                body.declare(target.buffer);
                let value =
                    if is_ordered { reduce.init } else { plan.identity(reduce.op, plan.element(expr)) };
                body.push(Kernel { target, value, ..member.kernel.clone() });
            }
            body.append(repeat(plan, tiles_in_chunk, Order::Serial, |at| {
                self.tile(size, plan.add(first, at), private, &totals)
            }));
            body
        };
        if is_ordered {
            block.append(chunk(tiles, plan.int(0)));
        } else {
            block.append(repeat(plan, plan.extent(chunks), Order::Independent, |number| {
                let (axis, _) = piece(plan, tiles, per_chunk, number);
                let mut body = chunk(plan.extent(axis), plan.scale(number, per_chunk as i64));
                for (&(member, _), &buffer) in sums.iter().zip(&partials) {
                    let total = &totals[&member.position];
                    let target = Access { buffer, subscripts: [&[number], &total.subscripts[..]].concat() };
                    body.push(Kernel { target, value: plan.load(total.clone()), ..member.kernel.clone() });
                }
                body
            }));
        }
        block.append(after);
        block
    }

    /// Every member on one tile of rows.
    fn tile(
        &self,
        size: usize,
        number: Expr,
        private: &Map<Buffer, (usize, (i64, i64))>,
        totals: &Map<usize, Access>,
    ) -> Block {
        let (plan, mut block) = (self.plan, Block::default());
        let first = plan.scale(number, size as i64);
        let mut shrunk = Map::default();
        for (&buffer, &(dimension, (low, high))) in private {
            let mut info = plan.buffer(buffer).clone();
            info.shape[dimension] = size + (high - low) as usize;
            let shape = if info.count() == 1 { Vec::new() } else { info.shape };
            plan.site.set(info.site);
            shrunk.insert(buffer, (block.declare(plan.temporary(info.element, shape)), dimension, low));
        }
        plan.site.set(self.members[0].kernel.site());
        for member in self.members.iter().rev() {
            let (low, high) = member.halo;
            let (axis, _) = piece(plan, self.length(), size, number);
            let axis =
                plan.bounded_axis(plan.offset(plan.extent(axis), high - low), size + (high - low) as usize);
            let rows = (axis, plan.offset(plan.add(first, plan.at(axis)), low));
            let mut statement = Statement::from(match member.sum {
                None => replace_axis(plan, &member.kernel, member.rows, rows),
                Some((expr, reduce)) => {
                    let (target, identity) =
                        (totals[&member.position].clone(), || plan.identity(reduce.op, plan.element(expr)));
                    let total = plan.load(target.clone());
                    let value = match reduce.regroups {
                        true => plan.binary(reduce.op, total, over(plan, reduce, identity(), rows)),
                        false => over(plan, reduce, total, rows),
                    };
                    Kernel { target, value, ..member.kernel.clone() }
                }
            });
            plan.redirect(&mut statement, &|access| {
                let &(buffer, dimension, low) = shrunk.get(&access.buffer)?;
                let mut subscripts = access.subscripts.clone();
                subscripts[dimension] = plan.offset(plan.sub(subscripts[dimension], first), -low);
                subscripts.truncate(plan.buffer(buffer).shape.len());
                Some(Access { buffer, subscripts })
            });
            if let Statement::Kernel(kernel) = &mut statement {
                kernel.value = self.with_prefetches(member, kernel.value, size);
            }
            block.push(statement);
        }
        block
    }

    /// While the last pass over a large input finds it in the cache, the next tile is fetched.
    fn with_prefetches(&self, member: &Member, value: Expr, size: usize) -> Expr {
        let plan = self.plan;
        let reads = |other: &&Member, buffer| other.accesses(plan).skip(usize::from(other.sum.is_none())).any(|it| it.buffer == buffer);
        let ahead = |(load, access): (Expr, &Access)| {
            let readers: Vec<_> = self.members.iter().filter(|other| reads(other, access.buffer)).collect();
            let stride = member.accesses(plan).filter(|it| it.buffer == access.buffer).find_map(|it| plan.stride(it, member.rows))?;
            let is_wanted = readers.len() > 1
                && readers[0].position == member.position
                && stride > 1
                && plan.buffer(access.buffer).bytes() > STREAMED_CACHES * plan.machine.l2_bytes
                && member.contraction(plan).is_none();
            is_wanted.then(|| (load, plan.apply(Op::Prefetch(stride * size as i64), &[load])))
        };
        plan.replace(value, &mut plan.loads(value).into_iter().filter_map(ahead).collect())
    }
}
