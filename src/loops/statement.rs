//! Functions, blocks and statements.

use super::{Access, Buffer, Check, Expr, Index, Plan, Site};
use std::sync::Arc;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    /// One for each leaf: structs are taken apart. No two tensors overlap, unless neither is written.
    pub parameters: Vec<Buffer>,
    /// What the caller sees afterwards, which includes each tensor parameter that is written.
    pub results: Vec<Buffer>,
    pub body: Block,
    /// The parameters' run-time sizes, which are bound from the start.
    pub dimensions: Vec<Dimension>,
}

/// The length that one axis of a parameter arrives with. The buffer's shape may name an equal one instead.
#[derive(Clone, Copy)]
pub struct Dimension {
    pub parameter: usize,
    pub axis: usize,
    pub index: Index,
}

#[derive(Clone, Default)]
pub struct Block {
    /// The buffers that live only for one run of this block.
    pub locals: Vec<Buffer>,
    pub statements: Vec<Statement>,
}

#[derive(Clone)]
pub enum Statement {
    Kernel(Kernel),
    Let(Index, Expr, Site),
    Check(Check),
    For(Loop),
    /// `head` runs before each test of the condition, which reads none of its locals.
    While {
        head: Block,
        condition: Expr,
        body: Block,
        site: Site,
    },
    If {
        condition: Expr,
        yes: Block,
        no: Block,
        site: Site,
    },
    Call(Call),
    /// Exchanges the storage of two buffers.
    Swap(Buffer, Buffer),
    Print {
        value: Argument,
        style: crate::model::Style,
        site: Site,
    },
    PrintString(Expr, Site),
    Exit(Expr, Site),
    /// Shows a buffer to the debugger as a variable.
    Name {
        buffer: Buffer,
        name: String,
        parameter: Option<u32>,
        /// `string`, or an element type, if the buffer only holds the bits of that.
        shown_as: Option<String>,
        site: Site,
    },
}

/// `target = value` at each point of `axes`, as if every load came before every store.
///
/// The axes start at 0, their bounds do not depend on each other, and no two points share a
/// target. Without axes it is a plain store, which is all that is left after scheduling.
#[derive(Clone)]
pub struct Kernel {
    pub axes: Vec<Index>,
    pub target: Access,
    pub value: Expr,
    /// Its own, then those of the operations fused into it.
    pub sites: Vec<Site>,
}

#[derive(Clone)]
pub struct Loop {
    pub index: Index,
    pub body: Block,
    pub order: Order,
    pub site: Site,
}

/// What may be assumed about a loop's iterations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Nothing, until it is analysed.
    Written,
    /// The program calls them parallel. Steps add loads, so its word holds only for no two storing one element.
    Declared,
    /// They add to one total, in any grouping.
    Regroups,
    /// They must run in order.
    Serial,
    /// They may run in any order, as analysis of the program's own loop has shown.
    Analysed,
    /// They may run in any order, and vectors have been seen to.
    Independent,
    /// Threads share them.
    Threads(Tasks),
}

/// How a loop's iterations are cut into runs for threads. The cuts never depend on the number of threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tasks {
    pub most: usize,
    /// The fewest iterations that are worth a task.
    pub grain: Expr,
    /// Whether tasks are taken as threads come free, and not shared evenly.
    pub uneven: bool,
}

#[derive(Clone)]
pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Argument>,
    /// A tensor that is also an argument is updated in place.
    pub results: Vec<Buffer>,
    pub site: Site,
}

#[derive(Clone)]
pub enum Callee {
    Function(Arc<str>),
    Extern(Arc<str>),
    /// Gives away the memory of its argument, a local of the same block. Its results are the address and,
    /// as that is left without contents, the argument.
    Give,
    /// Makes the memory at such an address that of its result, a local of the same block.
    Take,
    /// An op that was read from MLIR and is written back as it was. It may be a call of any function.
    Opaque {
        name: Arc<str>,
        /// Which op, in the reader's list.
        number: usize,
        /// Whether it touches nothing but its arguments and results.
        is_pure: bool,
        may_recurse: bool,
    },
}

#[derive(Clone, Copy)]
pub enum Argument {
    Scalar(Expr),
    Tensor(Buffer),
}

impl Function {
    /// Replaces each kernel at any depth by whatever `replace` appends for it, which is not visited again.
    pub fn replace_kernels(&mut self, plan: &Plan, mut replace: impl FnMut(Kernel, &mut Block)) {
        self.body.change_blocks(&mut |block| block.expand_kernels(plan, &mut replace));
    }

    /// Replaces each loop for which `replace` gives a block, inner ones first.
    pub fn replace_loops(&mut self, mut replace: impl FnMut(&Loop) -> Option<Block>) {
        self.body.change_blocks(&mut |block| {
            for statement in std::mem::take(&mut block.statements) {
                if let Statement::For(whole) = &statement
                    && let Some(replacement) = replace(whole)
                {
                    block.append(replacement);
                } else {
                    block.push(statement);
                }
            }
        });
    }
}

impl Block {
    pub fn of(statements: Vec<Statement>) -> Self {
        Self { locals: Vec::new(), statements }
    }

    /// This block inside a loop for each index, the first outermost.
    pub fn in_loops(self, indices: &[Index], order: Order, site: Site) -> Self {
        indices
            .iter()
            .rev()
            .fold(self, |body, &index| Self::of(vec![Loop { index, body, order, site }.into()]))
    }

    pub fn push(&mut self, statement: impl Into<Statement>) {
        self.statements.push(statement.into());
    }

    pub fn append(&mut self, other: Self) {
        self.locals.extend(other.locals);
        self.statements.extend(other.statements);
    }

    pub fn declare(&mut self, buffer: Buffer) -> Buffer {
        self.locals.push(buffer);
        buffer
    }

    /// Calls `visit` on every statement at any depth, outer ones first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Statement)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
    }

    /// Calls `change` on every block at any depth, inner ones first.
    pub fn change_blocks(&mut self, change: &mut impl FnMut(&mut Self)) {
        for inner in self.statements.iter_mut().flat_map(Statement::blocks_mut) {
            inner.change_blocks(change);
        }
        change(self);
    }

    /// Replaces each kernel of this block by whatever `expand` appends for it.
    pub fn expand_kernels(&mut self, plan: &Plan, mut expand: impl FnMut(Kernel, &mut Self)) {
        for statement in std::mem::take(&mut self.statements) {
            match statement {
                Statement::Kernel(kernel) => {
                    plan.site.set(kernel.site());
                    expand(kernel, self);
                }
                other => self.push(other),
            }
        }
    }
}

impl Statement {
    pub fn as_kernel(&self) -> Option<&Kernel> {
        match self {
            Self::Kernel(kernel) => Some(kernel),
            _ => None,
        }
    }

    /// The buffer whose memory it gives away or takes over.
    pub fn handed(&self) -> Option<Buffer> {
        match self {
            Self::Call(Call { callee: Callee::Give | Callee::Take, results, .. }) => results.last().copied(),
            _ => None,
        }
    }

    pub fn site(&self) -> Option<Site> {
        match self {
            Self::Kernel(kernel) => Some(kernel.site()),
            Self::Let(_, _, site)
            | Self::Check(Check { site, .. })
            | Self::For(Loop { site, .. })
            | Self::While { site, .. }
            | Self::If { site, .. }
            | Self::Call(Call { site, .. })
            | Self::Print { site, .. }
            | Self::PrintString(_, site)
            | Self::Exit(_, site)
            | Self::Name { site, .. } => Some(*site),
            Self::Swap(..) => None,
        }
    }

    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.blocks().into_iter().for_each(|block| block.walk(visit));
    }

    pub fn blocks(&self) -> Vec<&Block> {
        match self {
            Self::For(Loop { body, .. }) => vec![body],
            Self::While { head: a, body: b, .. } | Self::If { yes: a, no: b, .. } => vec![a, b],
            _ => vec![],
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        match self {
            Self::For(Loop { body, .. }) => vec![body],
            Self::While { head: a, body: b, .. } | Self::If { yes: a, no: b, .. } => vec![a, b],
            _ => vec![],
        }
    }

    /// The expressions of this statement itself, not of its blocks.
    pub fn exprs(&self) -> Vec<Expr> {
        let scalar = |argument: &Argument| match *argument {
            Argument::Scalar(value) => Some(value),
            Argument::Tensor(_) => None,
        };
        match self {
            Self::Kernel(kernel) => [&[kernel.value], &kernel.target.subscripts[..]].concat(),
            Self::Check(check) => [&[check.holds], &check.values[..]].concat(),
            Self::Let(_, value, _) | Self::PrintString(value, _) | Self::Exit(value, _) => vec![*value],
            Self::While { condition, .. } | Self::If { condition, .. } => vec![*condition],
            Self::Call(call) => call.arguments.iter().filter_map(scalar).collect(),
            Self::Print { value, .. } => scalar(value).into_iter().collect(),
            Self::For(_) | Self::Swap(..) | Self::Name { .. } => vec![],
        }
    }

    pub fn change_exprs(&mut self, change: &mut impl FnMut(Expr) -> Expr) {
        let mut change = |expr: &mut Expr| *expr = change(*expr);
        match self {
            Self::Kernel(Kernel { value, target: Access { subscripts: rest, .. }, .. })
            | Self::Check(Check { holds: value, values: rest, .. }) => {
                change(value);
                rest.iter_mut().for_each(change);
            }
            Self::Let(_, value, _)
            | Self::PrintString(value, _)
            | Self::Exit(value, _)
            | Self::While { condition: value, .. }
            | Self::If { condition: value, .. }
            | Self::Print { value: Argument::Scalar(value), .. } => change(value),
            Self::Call(call) => {
                for argument in &mut call.arguments {
                    if let Argument::Scalar(value) = argument {
                        change(value);
                    }
                }
            }
            Self::For(_) | Self::Swap(..) | Self::Name { .. } | Self::Print { .. } => {}
        }
    }

    /// The indices that this statement itself binds.
    pub fn binders(&self) -> &[Index] {
        match self {
            Self::Kernel(kernel) => &kernel.axes,
            Self::Let(index, ..) | Self::For(Loop { index, .. }) => std::slice::from_ref(index),
            _ => &[],
        }
    }
}

impl Kernel {
    pub fn store(target: Access, value: Expr, site: Site) -> Self {
        Self { axes: Vec::new(), target, value, sites: vec![site] }
    }

    pub fn site(&self) -> Site {
        self.sites[0]
    }

    pub fn absorb_sites(&mut self, sites: &[Site]) {
        for site in sites {
            if !self.sites.contains(site) {
                self.sites.push(*site);
            }
        }
    }

    /// The point at which it stores an element, if its subscripts are simply its axes.
    pub fn point_of(&self, plan: &Plan, subscripts: &[Expr]) -> Option<Vec<(Index, Expr)>> {
        let sizes = &plan.buffer(self.target.buffer).shape;
        let mut point = Vec::new();
        for ((&own, &wanted), &size) in self.target.subscripts.iter().zip(subscripts).zip(sizes) {
            match self.axes.iter().find(|&&axis| plan.at(axis) == own) {
                Some(&axis) if point.iter().all(|&(seen, _)| seen != axis) => point.push((axis, wanted)),
                None if size == plan.int(1) => {}
                _ => return None,
            }
        }
        (point.len() == self.axes.len()).then_some(point)
    }

    pub fn has_plain_target(&self, plan: &Plan) -> bool {
        self.point_of(plan, &self.target.subscripts).is_some() && !self.may_miss_target(plan)
    }

    /// The same work without the axes that have one point.
    pub fn without_unit_axes(&self, plan: &Plan) -> Self {
        let units = self.axes.iter().filter(|&&axis| plan.known_extent(axis) == Some(1));
        plan.substitute_kernel(self, units.map(|&axis| (axis, plan.int(0))))
    }

    /// Whether a temporary with its axes is about as large as its target at most.
    pub fn fits_target(&self, plan: &Plan) -> bool {
        self.axes.iter().all(|&axis| plan.is_sized(axis))
            && plan.volume(&self.axes) <= plan.count(self.target.buffer) as f64
    }

    /// Whether only a check in its value may keep it from storing outside its buffer.
    pub fn may_miss_target(&self, plan: &Plan) -> bool {
        plan.may_fail(self.value) && !plan.is_in_bounds(&self.target)
    }

    /// Whether it stores to every element of its buffer.
    pub fn fills_target(&self, plan: &Plan) -> bool {
        let buffer = &self.target.buffer;
        let fills = if plan.is_fixed(*buffer) {
            self.axes.iter().try_fold(1usize, |count, &axis| count.checked_mul(plan.known_extent(axis)?))
                == Some(plan.count(*buffer))
        } else {
            let lengths = self.point_of(plan, &plan.buffer(*buffer).shape);
            lengths.is_some_and(|it| {
                it.iter().all(|&(axis, size)| plan.length(axis) == size || plan.extent(axis) == size)
            })
        };
        fills && !self.may_miss_target(plan)
    }

    /// The buffer that it copies whole and unchanged, if that is all that it does.
    pub fn copied_buffer(&self, plan: &Plan) -> Option<Buffer> {
        let source = plan.as_load(self.value)?;
        let is_copy = source.subscripts == self.target.subscripts
            && plan.buffer(source.buffer).shape == plan.buffer(self.target.buffer).shape
            && self.fills_target(plan);
        is_copy.then_some(source.buffer)
    }
}

impl From<Kernel> for Statement {
    fn from(kernel: Kernel) -> Self {
        Self::Kernel(kernel)
    }
}

impl From<Kernel> for Block {
    fn from(kernel: Kernel) -> Self {
        Self::of(vec![kernel.into()])
    }
}

impl From<Loop> for Block {
    fn from(inner: Loop) -> Self {
        Self::of(vec![inner.into()])
    }
}

impl From<Loop> for Statement {
    fn from(inner: Loop) -> Self {
        Self::For(inner)
    }
}
