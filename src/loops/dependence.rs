//! What statements read and write, and whether two accesses can touch one element.

use super::{Access, Argument, Block, Buffer, Callee, Expr, Index, Node, Plan, Set, Statement};

/// Keeps the analysis of a loop from growing with the square of its length.
const MOST_PAIRS: usize = 2000;

/// A summary of a statement and all that is inside it.
#[derive(Default)]
pub struct Effects {
    pub reads: Set<Buffer>,
    pub writes: Set<Buffer>,
    /// Those of the two sets above that are used as a whole, not by element.
    pub whole: Set<Buffer>,
    /// Whether it prints, exits or calls C.
    pub is_visible: bool,
    pub may_fail: bool,
    pub may_not_end: bool,
}

impl Effects {
    pub fn touches(&self, buffer: Buffer) -> bool {
        self.reads.contains(&buffer) || self.writes.contains(&buffer)
    }

    pub fn touched(&self) -> impl Iterator<Item = Buffer> {
        self.reads.union(&self.writes).copied()
    }

    /// Whether an earlier statement's error must still come before this one.
    pub fn must_follow_errors(&self) -> bool {
        self.is_visible || self.may_not_end
    }

    /// Whether the order of the two matters.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        let one_way = |a: &Self, b: &Self| {
            a.writes.iter().any(|&buffer| b.touches(buffer))
                || a.is_visible && b.is_visible
                || a.must_follow_errors() && b.may_fail
        };
        one_way(self, other) || one_way(other, self)
    }

    fn read_whole(&mut self, argument: &Argument) {
        if let Argument::Tensor(buffer) = *argument {
            self.reads.insert(buffer);
            self.whole.insert(buffer);
        }
    }

    fn write_whole(&mut self, buffer: Buffer) {
        self.writes.insert(buffer);
        self.whole.insert(buffer);
    }
}

#[derive(Default)]
struct Accesses<'a> {
    stores: Vec<&'a Access>,
    loads: Vec<&'a Access>,
    /// The indices and the buffers that belong to the block.
    inner: Set<Index>,
    private: Set<Buffer>,
}

impl Accesses<'_> {
    fn are_too_many(&self) -> bool {
        self.stores.len() * (self.stores.len() + self.loads.len()) > MOST_PAIRS
    }
}

impl Plan {
    pub fn effects(&self, statement: &Statement) -> Effects {
        let mut effects = Effects::default();
        statement.walk(&mut |inner| self.add_own_effects(inner, &mut effects));
        effects
    }

    pub fn block_effects(&self, block: &Block) -> Effects {
        let mut effects = Effects::default();
        block.walk(&mut |inner| self.add_own_effects(inner, &mut effects));
        effects
    }

    fn add_own_effects(&self, statement: &Statement, effects: &mut Effects) {
        for expr in statement.exprs() {
            effects.reads.extend(self.loads(expr).iter().map(|(_, access)| access.buffer));
            effects.may_fail |= self.may_fail(expr);
        }
        match statement {
            Statement::Kernel(kernel) => _ = effects.writes.insert(kernel.target.buffer),
            Statement::Check(_) => effects.may_fail = true,
            Statement::Call(call) => {
                call.arguments.iter().for_each(|argument| effects.read_whole(argument));
                call.results.iter().for_each(|&result| effects.write_whole(result));
                (effects.may_fail, effects.may_not_end) = (true, true);
                effects.is_visible |= !matches!(call.callee, Callee::Function { is_pure: true, .. });
            }
            Statement::Swap(a, b) => {
                for buffer in [*a, *b] {
                    effects.read_whole(&Argument::Tensor(buffer));
                    effects.write_whole(buffer);
                }
            }
            Statement::Print { value, .. } => {
                effects.read_whole(value);
                effects.is_visible = true;
            }
            Statement::Name { buffer, .. } => {
                effects.read_whole(&Argument::Tensor(*buffer));
                effects.write_whole(*buffer);
            }
            Statement::PrintString(..) | Statement::Exit(..) => effects.is_visible = true,
            Statement::While { .. } => effects.may_not_end = true,
            Statement::Let(..) | Statement::For(_) | Statement::If { .. } => {}
        }
    }

    /// The indices that a statement's own expressions and the reductions in them bind.
    pub fn bound_indices(&self, statement: &Statement) -> Vec<Index> {
        let mut bound = statement.binders().to_vec();
        self.walk(&statement.exprs(), |expr, node| {
            if let Node::Reduce(reduce) = node {
                bound.push(reduce.index);
            }
            if self.has_reduction(expr) { node.children() } else { vec![] }
        });
        bound
    }

    /// Whether the length of some reduction in an expression depends on an index.
    pub fn sets_bounds(&self, root: Expr, index: Index) -> bool {
        self.nodes(root).into_iter().any(|expr| {
            matches!(self.node(expr), Node::Reduce(inner) if self.depends_on(self.extent(inner.index), index))
        })
    }

    /// Whether every loop in a statement runs equally often in all lanes.
    pub fn has_uniform_bounds(&self, statement: &Statement) -> bool {
        let mut is_uniform = true;
        statement.walk(&mut |inner| {
            let bounds = self.bound_indices(inner).into_iter().map(|index| self.index(index));
            is_uniform &= bounds.flat_map(|info| [info.start, info.stop]).all(|bound| self.lanes(bound) == 1);
        });
        is_uniform
    }

    /// Whether a statement, or anything in it, mentions an index.
    pub fn mentions(&self, statement: &Statement, index: Index) -> bool {
        let mut found = false;
        statement.walk(&mut |inner| {
            let bounds =
                inner.binders().iter().flat_map(|&bound| [self.index(bound).start, self.index(bound).stop]);
            found |= bounds.chain(inner.exprs()).any(|expr| self.depends_on(expr, index));
        });
        found
    }

    /// Whether the two never touch one element as the `varying` indices run, each on its own.
    pub fn are_disjoint(&self, a: &Access, b: &Access, varying: &dyn Fn(Index) -> bool) -> bool {
        a.buffer != b.buffer
            || self
                .spans(a, b, varying)
                .any(|(a, b)| self.is_at_most(a.1, 1, b.0) || self.is_at_most(b.1, 1, a.0))
    }

    /// Whether the two may touch one element at different values of `index`.
    ///
    /// `inner` tells the indices that vary within one iteration.
    pub fn may_collide(&self, a: &Access, b: &Access, index: Index, inner: &dyn Fn(Index) -> bool) -> bool {
        let keeps_to_its_own_part = |(a, b): ((Expr, Expr), (Expr, Expr))| {
            let Some(step) = self.slope(a.0, index).filter(|&step| step != 0 && step != i64::MIN) else {
                return false;
            };
            [a.1, b.0, b.1].iter().all(|&end| self.slope(end, index) == Some(step))
                && self.is_at_most(a.1, 1 - step.abs(), b.0)
                && self.is_at_most(b.1, 1 - step.abs(), a.0)
        };
        !self.are_disjoint(a, b, &|other| other == index || inner(other))
            && !self.spans(a, b, &|other| other != index && inner(other)).any(keeps_to_its_own_part)
    }

    /// For each axis where both are known, the spans of the two subscripts.
    fn spans(
        &self,
        a: &Access,
        b: &Access,
        varying: &dyn Fn(Index) -> bool,
    ) -> impl Iterator<Item = ((Expr, Expr), (Expr, Expr))> {
        let pairs = a.subscripts.iter().zip(&b.subscripts);
        pairs.filter_map(move |(&a, &b)| self.span(a, varying).zip(self.span(b, varying)))
    }

    /// The accesses of a block to buffers that are declared outside it.
    fn accesses<'a>(&'a self, block: &'a Block) -> Accesses<'a> {
        let mut found = Accesses { private: block.locals.iter().copied().collect(), ..Accesses::default() };
        block.walk(&mut |statement| {
            found.private.extend(statement.blocks().into_iter().flat_map(|block| &block.locals));
            found.inner.extend(self.bound_indices(statement));
            found.stores.extend(statement.as_kernel().map(|kernel| &kernel.target));
            found
                .loads
                .extend(statement.exprs().into_iter().flat_map(|expr| self.loads(expr)).map(|load| load.1));
        });
        found.stores.retain(|store| !found.private.contains(&store.buffer));
        found.loads.retain(|load| !found.private.contains(&load.buffer));
        found
    }

    /// Whether all that a block does is load and store elements, which the next two then compare.
    pub fn can_reorder(&self, block: &Block) -> bool {
        let (effects, accesses) = (self.block_effects(block), self.accesses(block));
        !effects.is_visible && !effects.may_fail && effects.whole.is_empty() && !accesses.are_too_many()
    }

    /// Whether one block may store an element that the other loads.
    pub fn may_change_input(&self, writer: &Block, reader: &Block) -> bool {
        let (writer, reader) = (self.accesses(writer), self.accesses(reader));
        self.may_meet(&writer, &reader.loads, &reader.inner)
    }

    /// Whether the order of two blocks may matter.
    pub fn may_conflict(&self, a: &Block, b: &Block) -> bool {
        let (a, b) = (self.accesses(a), self.accesses(b));
        self.may_meet(&a, &b.loads, &b.inner)
            || self.may_meet(&a, &b.stores, &b.inner)
            || self.may_meet(&b, &a.loads, &a.inner)
    }

    fn may_meet(&self, writer: &Accesses, others: &[&Access], inner: &Set<Index>) -> bool {
        let varying = |index| writer.inner.contains(&index) || inner.contains(&index);
        writer
            .stores
            .iter()
            .any(|store| others.iter().any(|other| !self.are_disjoint(store, other, &varying)))
    }

    /// Why a loop's iterations must run in order, if they must.
    pub fn carried_dependence(&self, index: Index, body: &Block) -> Option<&'static str> {
        let (effects, mut accesses) = (self.block_effects(body), self.accesses(body));
        if effects.is_visible {
            return Some("it prints, exits or calls C");
        }
        if effects.whole.iter().any(|it| effects.writes.contains(it) && !accesses.private.contains(it)) {
            return Some("a tensor that it changes is also used whole");
        }
        accesses.loads.retain(|load| effects.writes.contains(&load.buffer));
        let Accesses { stores, loads, inner, .. } = &accesses;
        if stores.iter().any(|store| store.subscripts.is_empty()) {
            return Some("a variable is carried from one iteration to the next");
        }
        if accesses.are_too_many() {
            return Some("it has too many stores to analyse");
        }
        let collides = |a, b| self.may_collide(a, b, index, &|other| inner.contains(&other));
        let is_carried =
            stores.iter().any(|store| stores.iter().chain(loads).any(|other| collides(store, other)));
        is_carried.then_some("an iteration may use an element that another one stores")
    }
}
