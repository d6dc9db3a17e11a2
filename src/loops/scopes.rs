//! Builds nested blocks statement by statement, and keeps loads out of bounds and subscripts.

use super::{
    Access, Block, Buffer, BufferInfo, Expr, Index, Interval, Kernel, Map, Op, Plan, Set, Statement,
};
use crate::model::Element;
use crate::model::Elementwise::{Gt, Lt};

pub struct Scopes<'a> {
    plan: &'a Plan,
    /// The blocks being filled, innermost last.
    open: Vec<Scope>,
    /// The registers of the outermost block that are never assigned again, and its `Let`s.
    settled: Set<Buffer>,
    outermost_lets: Set<Index>,
}

#[derive(Default)]
struct Scope {
    block: Block,
    /// The indices that `Let`s in this block have bound.
    symbols: Map<Expr, Expr>,
}

impl<'a> Scopes<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, open: Vec::new(), settled: Set::default(), outermost_lets: Set::default() }
    }

    pub fn open(&mut self) {
        self.open.push(Scope::default());
    }

    /// Goes on with a block that was closed.
    pub fn reopen(&mut self, block: Block) {
        self.open.push(Scope { block, ..Scope::default() });
    }

    pub fn close(&mut self) -> Block {
        self.open.pop().expect("a block is being filled").block
    }

    pub fn is_outermost(&self) -> bool {
        self.open.len() == 1
    }

    pub fn block(&mut self) -> &mut Block {
        &mut self.open.last_mut().expect("a block is being filled").block
    }

    pub fn push(&mut self, statement: impl Into<Statement>) {
        self.block().push(statement);
    }

    pub fn declare(&mut self, info: BufferInfo) -> Buffer {
        let buffer = self.plan.add_buffer(info);
        self.block().declare(buffer)
    }

    pub fn register(&mut self, element: Element) -> Buffer {
        self.declare(self.plan.describe(element, Vec::new()))
    }

    pub fn set(&mut self, register: Buffer, value: Expr) {
        self.push(Kernel::store(Access::scalar(register), value, self.plan.site.get()));
    }

    /// Says that an index is bound throughout the function.
    pub fn assume_bound(&mut self, index: Index) {
        self.outermost_lets.insert(index);
    }

    /// Says that a register keeps its present value from here on.
    pub fn settle(&mut self, register: Buffer) {
        if self.is_outermost() {
            self.settled.insert(register);
        }
    }

    /// An `i64` in a form that subscripts and bounds can use: each term that loads is bound by a `Let`.
    ///
    /// What it loads must not change for the rest of the block.
    pub fn position(&mut self, value: Expr) -> Expr {
        let (plan, linear) = (self.plan, self.plan.linear(value));
        let bound = |&(atom, times)| (if plan.has_loads(atom) { self.symbol(atom) } else { atom }, times);
        plan.combination(linear.terms.iter().map(bound).collect::<Vec<_>>(), linear.constant)
    }

    /// A value that is the same throughout the function is bound outside all loops.
    fn symbol(&mut self, value: Expr) -> Expr {
        let plan = self.plan;
        if let Some(&symbol) = self.open.iter().find_map(|scope| scope.symbols.get(&value)) {
            return symbol;
        }
        let is_invariant = plan.free_indices(value).iter().all(|index| self.outermost_lets.contains(index))
            && plan.loads(value).iter().all(|(_, access)| self.settled.contains(&access.buffer));
        let depth = if is_invariant { 0 } else { self.open.len() - 1 };
        let symbol = self.bind(plan.symbol(value), value, depth);
        self.open[depth].symbols.insert(value, symbol);
        symbol
    }

    /// A position that a check just before has shown to lie in `known`.
    pub fn narrowed(&mut self, value: Expr, known: Interval) -> Expr {
        self.bind(self.plan.symbol_within(value, known), value, self.open.len() - 1)
    }

    fn bind(&mut self, index: Index, value: Expr, depth: usize) -> Expr {
        if depth == 0 {
            self.outermost_lets.insert(index);
        }
        self.open[depth].block.push(Statement::Let(index, value, self.plan.site.get()));
        self.plan.at(index)
    }

    /// A value that can be the bound of an index.
    fn bound(&mut self, value: Expr) -> Expr {
        let position = self.position(value);
        // Bounds are subtracted, and no number in their difference may wrap.
        let linear = self.plan.linear(position);
        let mut numbers = linear.terms.iter().map(|term| term.1).chain([linear.constant]);
        let is_modest = numbers.all(|number| number.unsigned_abs() < 1 << 62);
        if is_modest && self.plan.never_wraps(position) { position } else { self.symbol(position) }
    }

    pub fn range(&mut self, start: Expr, stop: Expr) -> Index {
        let (start, stop) = (self.bound(start), self.bound(stop));
        self.plan.range(start, stop)
    }

    /// An index for a loop from `start` towards `stop`, and the loop's variable in terms of it.
    pub fn counter(&mut self, start: Expr, stop: Expr, step: i64) -> (Index, Expr) {
        let (plan, start, stop) = (self.plan, self.bound(start), self.bound(stop));
        if step == 1 {
            let index = plan.range(start, stop);
            return (index, plan.at(index));
        }
        let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
        let index = self.range(plan.int(0), steps_between(plan, low, high, step.unsigned_abs()));
        (index, plan.advance(start, plan.at(index), step))
    }
}

/// How many steps from `low` stay below `high`.
fn steps_between(plan: &Plan, low: Expr, high: Expr, step: u64) -> Expr {
    let distance = plan.sub(high, low);
    let is_tame = |value: i64| value.unsigned_abs() < 1 << 62;
    if step < 1 << 62 && is_tame(plan.interval(distance).low) && is_tame(plan.interval(distance).high) {
        return plan.pieces(distance, step as usize);
    }
    // The distance can need all 64 bits. No program lives to see more than 2^63 steps.
    let more = plan.apply(Op::UnsignedQuotient, &[plan.offset(distance, -1), plan.int(step as i64)]);
    let steps = plan.offset(more, 1);
    let steps = plan.select(plan.binary(Gt, steps, plan.int(0)), steps, plan.int(i64::MAX));
    plan.select(plan.binary(Lt, low, high), steps, plan.int(0))
}
