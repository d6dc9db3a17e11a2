//! What statements read and write, and whether they can stop or print.
//!
//! [`Effects`] says so by buffer and [`Accesses`] by element. [`Uses`] indexes a block by the first.

use super::{Access, Argument, Block, Buffer, Callee, Expr, Index, Kernel, Map, Node, Plan, Set, Statement};
use std::collections::BTreeSet;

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
    pub may_recurse: bool,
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

/// The elements that are loaded and stored, in buffers that are declared further out.
#[derive(Default)]
pub struct Accesses<'a> {
    pub stores: Vec<&'a Access>,
    pub loads: Vec<&'a Access>,
    /// The indices that are bound inside.
    pub inner: Set<Index>,
    /// The buffers that are declared inside.
    pub private: Set<Buffer>,
}

impl<'a> Accesses<'a> {
    pub fn all(&self) -> impl Iterator<Item = &'a Access> {
        self.stores.iter().chain(&self.loads).copied()
    }
}

/// Places in a block's list of statements.
pub type Positions = BTreeSet<usize>;

/// The effects of each statement of a block, and which of them read and write each buffer.
pub struct Uses {
    effects: Vec<Effects>,
    locals: Set<Buffer>,
    readers: Map<Buffer, Positions>,
    writers: Map<Buffer, Positions>,
}

static NOWHERE: Positions = Positions::new();

impl Uses {
    pub fn of(plan: &Plan, block: &Block) -> Self {
        let effects: Vec<_> = block.statements.iter().map(|statement| plan.effects(statement)).collect();
        let (mut readers, mut writers) = (Map::<_, Positions>::default(), Map::<_, Positions>::default());
        for (position, effects) in effects.iter().enumerate() {
            effects.reads.iter().for_each(|&buffer| _ = readers.entry(buffer).or_default().insert(position));
            effects.writes.iter().for_each(|&buffer| _ = writers.entry(buffer).or_default().insert(position));
        }
        Self { effects, locals: block.locals.iter().copied().collect(), readers, writers }
    }

    pub fn at(&self, position: usize) -> &Effects {
        &self.effects[position]
    }

    pub fn is_local(&self, buffer: Buffer) -> bool {
        self.locals.contains(&buffer)
    }

    pub fn readers(&self, buffer: Buffer) -> &Positions {
        self.readers.get(&buffer).unwrap_or(&NOWHERE)
    }

    pub fn writers(&self, buffer: Buffer) -> &Positions {
        self.writers.get(&buffer).unwrap_or(&NOWHERE)
    }

    /// Its readers and writers, in order.
    pub fn users(&self, buffer: Buffer) -> impl Iterator<Item = usize> {
        self.readers(buffer).union(self.writers(buffer)).copied()
    }

    pub fn is_used_whole(&self, buffer: Buffer) -> bool {
        self.users(buffer).any(|position| self.effects[position].whole.contains(&buffer))
    }

    /// Whether one statement alone writes a local, and does so before any reads it.
    pub fn is_defined_at(&self, buffer: Buffer, position: usize) -> bool {
        self.is_local(buffer)
            && self.writers(buffer).iter().eq([&position])
            && self.readers(buffer).first().is_none_or(|&first| first > position)
    }

    /// Records that a statement is gone.
    pub fn remove(&mut self, position: usize) {
        let Effects { reads, writes, .. } = std::mem::take(&mut self.effects[position]);
        for (lists, buffers) in [(&mut self.readers, reads), (&mut self.writers, writes)] {
            buffers.iter().for_each(|buffer| _ = lists.get_mut(buffer).map(|list| list.remove(&position)));
        }
    }

    /// Records that every statement now uses `new` where it used `old`.
    pub fn rename(&mut self, old: Buffer, new: Buffer) {
        for lists in [&mut self.readers, &mut self.writers] {
            for position in lists.remove(&old).unwrap_or_default() {
                lists.entry(new).or_default().insert(position);
                let Effects { reads, writes, whole, .. } = &mut self.effects[position];
                for buffers in [reads, writes, whole] {
                    if buffers.remove(&old) {
                        buffers.insert(new);
                    }
                }
            }
        }
    }

    /// Records that `reader` now reads what `writer` does, in place of the buffer that `writer` defines.
    pub fn forward(&mut self, buffer: Buffer, writer: usize, reader: usize) {
        let inputs = self.effects[writer].reads.clone();
        inputs.iter().for_each(|&input| _ = self.readers.entry(input).or_default().insert(reader));
        self.readers.entry(buffer).or_default().remove(&reader);
        let effects = &mut self.effects[reader];
        if effects.whole.remove(&buffer) {
            effects.whole.extend(&inputs);
        }
        effects.reads.remove(&buffer);
        effects.reads.extend(inputs);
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
                effects.may_recurse |= matches!(call.callee, Callee::Opaque { may_recurse: true, .. });
                effects.is_visible |= !matches!(
                    call.callee,
                    Callee::Opaque { is_pure: true, .. } | Callee::Give | Callee::Take
                );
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

    pub fn accesses<'a>(&'a self, block: &'a Block) -> Accesses<'a> {
        self.gather_accesses(&block.statements, &block.locals)
    }

    pub fn statement_accesses<'a>(&'a self, statement: &'a Statement) -> Accesses<'a> {
        self.gather_accesses(std::slice::from_ref(statement), &[])
    }

    fn gather_accesses<'a>(&'a self, statements: &'a [Statement], locals: &[Buffer]) -> Accesses<'a> {
        let mut found = Accesses { private: locals.iter().copied().collect(), ..Accesses::default() };
        let mut add = |statement: &'a Statement| {
            found.private.extend(statement.blocks().into_iter().flat_map(|block| &block.locals));
            found.inner.extend(self.bound_indices(statement));
            found.stores.extend(statement.as_kernel().map(|kernel| &kernel.target));
            let loads = statement.exprs().into_iter().flat_map(|expr| self.loads(expr));
            found.loads.extend(loads.map(|(_, access)| access));
        };
        statements.iter().for_each(|statement| statement.walk(&mut add));
        found.stores.retain(|store| !found.private.contains(&store.buffer));
        found.loads.retain(|load| !found.private.contains(&load.buffer));
        found
    }

    /// The indices that a statement's own expressions and the reductions in them bind.
    pub fn bound_indices(&self, statement: &Statement) -> Vec<Index> {
        self.with_reduced_indices(statement.binders(), &statement.exprs())
    }

    /// A kernel's axes, and then the indices of its reductions.
    pub fn kernel_indices(&self, kernel: &Kernel) -> Vec<Index> {
        self.with_reduced_indices(&kernel.axes, &[&[kernel.value], &kernel.target.subscripts[..]].concat())
    }

    fn with_reduced_indices(&self, binders: &[Index], roots: &[Expr]) -> Vec<Index> {
        let mut bound = binders.to_vec();
        self.walk(roots, |expr, node| {
            if let Node::Reduce(reduce) = node {
                bound.push(reduce.index);
            }
            if self.has_reduction(expr) { node.children() } else { vec![] }
        });
        bound
    }
}
