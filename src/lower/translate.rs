//! Turns a toy function into loops in the most direct way: one kernel and one buffer for each op.
//!
//! Reading a variable copies it, so values never change and the result is plainly right.
//! The optimiser removes the copies that nothing could observe.

use super::calls::Conventions;
use super::lessons::Lessons;
use super::sizes::Fact;
use super::variables;
use super::view::{Item, View};
use crate::affine::Origins;
use crate::dialect::ToyOp;
use crate::ir::{self, Op, Value};
use crate::loops::{
    Access, Block, Buffer, BufferInfo, Callee, Check, Expr, Kernel, Map, Plan, Scopes, Set, Site, Statement,
    Storage,
};
use crate::model::{Element, Style, Tensor, TensorType, Type};

pub struct Translator<'a, 'm> {
    pub(super) plan: &'a Plan,
    origins: &'a mut Origins<'m>,
    pub(super) options: &'a super::Options,
    pub(super) lessons: &'a mut Lessons<'m>,
    pub(super) conventions: &'a mut Conventions<'m>,
    pub(super) items: Map<Value<'m>, Item>,
    pub(super) scopes: Scopes<'a>,
    /// The op that is being translated.
    pub(super) current: Option<Op<'m>>,
    /// What holds here, in the order in which it became known, and the same by kind.
    pub(super) facts: Vec<Fact>,
    pub(super) checked_conditions: Set<Expr>,
    pub(super) equals: Map<Expr, Expr>,
    /// The parameters' run-time sizes.
    pub(super) dimensions: Vec<Expr>,
    /// How many of the function's first statements a check of those sizes is known to be free to precede.
    pub(super) harmless: usize,
    /// The most that the length of each slice of a fixed array can be.
    pub(super) slice_rooms: Map<Expr, usize>,
    /// The buffers that hold the whole value of a variable with run-time sizes, each with where that lies.
    pub(super) variable_values: Map<Buffer, View>,
}

/// The element type and shape of each tensor in a type, in order. A string is its address.
pub fn leaves(ty: &Type) -> Vec<TensorType> {
    match ty {
        Type::Tensor(tensor) => vec![tensor.clone()],
        Type::String => vec![TensorType::new(Element::I64, &[])],
        Type::Struct(record) => record.fields.iter().flat_map(|field| leaves(&field.ty)).collect(),
    }
}

impl<'a, 'm> Translator<'a, 'm> {
    pub fn new(
        plan: &'a Plan,
        origins: &'a mut Origins<'m>,
        options: &'a super::Options,
        lessons: &'a mut Lessons<'m>,
        conventions: &'a mut Conventions<'m>,
    ) -> Self {
        Self {
            plan,
            origins,
            options,
            lessons,
            conventions,
            items: Map::default(),
            scopes: Scopes::new(plan),
            current: None,
            facts: Vec::new(),
            checked_conditions: Set::default(),
            equals: Map::default(),
            dimensions: Vec::new(),
            harmless: 0,
            slice_rooms: Map::default(),
            variable_values: Map::default(),
        }
    }

    pub(super) fn locate(&mut self, op: Op<'m>) {
        self.current = Some(op);
        self.plan.site.set(self.origins.add(op.location()));
    }

    pub(super) fn site(&self) -> Site {
        self.plan.site.get()
    }

    pub(super) fn block(&mut self) -> &mut Block {
        self.scopes.block()
    }

    pub(super) fn push(&mut self, statement: impl Into<Statement>) {
        self.block().push(statement);
    }

    pub(super) fn nested(&mut self, fill: impl FnOnce(&mut Self)) -> Block {
        self.continued(Block::default(), fill)
    }

    /// Adds to the end of a block.
    pub(super) fn continued(&mut self, block: Block, fill: impl FnOnce(&mut Self)) -> Block {
        let (site, known) = (self.site(), self.facts.len());
        self.scopes.reopen(block);
        fill(self);
        self.plan.site.set(site);
        self.forget_facts(known);
        self.scopes.close()
    }

    /// Translates a region into the current block, and gives what it yields.
    pub(super) fn region(&mut self, region: ir::Block<'m>) -> Vec<Item> {
        for op in region.ops() {
            self.locate(op);
            match ToyOp::decode(op).expect("shape inference admits only toy ops") {
                ToyOp::Yield | ToyOp::Return => return self.operands(op),
                // The op that uses such a place translates it.
                ToyOp::Mask { .. } if op.result(0).ty().toy_var_content().is_some() => {}
                kind if kind.narrows() && variables::may_move(op.result(0)) => {}
                kind => {
                    let results = self.op(op, kind);
                    self.items.extend(op.results().into_iter().zip(results));
                }
            }
        }
        unreachable!("a region ends in a yield or a return")
    }

    pub(super) fn operands(&self, op: Op<'m>) -> Vec<Item> {
        op.operands().iter().map(|operand| self.items[operand].clone()).collect()
    }

    pub(super) fn view(&self, op: Op<'m>, operand: usize) -> View {
        self.canonical_view(self.items[&op.operand(operand)].view())
    }

    pub(super) fn scalar(&self, op: Op<'m>, operand: usize) -> Expr {
        self.view(op, operand).element
    }

    /// The operands from `first` on.
    pub(super) fn scalars(&self, op: Op<'m>, first: usize) -> Vec<Expr> {
        (first..op.operand_count()).map(|operand| self.scalar(op, operand)).collect()
    }

    pub(super) fn op(&mut self, op: Op<'m>, kind: ToyOp) -> Vec<Item> {
        match kind {
            ToyOp::Constant(tensor) => return vec![Item::Tensor(self.constant(tensor))],
            ToyOp::String(text) => return vec![Item::Tensor(View::scalar(self.plan.text(&text)))],
            ToyOp::Struct => return vec![Item::Struct(self.operands(op))],
            ToyOp::Field(field) => return vec![self.items[&op.operand(0)].field(field).clone()],
            ToyOp::Var { name, .. } => return vec![self.variable(op, &name)],
            ToyOp::Read => return vec![self.read(op)],
            ToyOp::Call { callee } => {
                return self.call_op(op, Callee::Function(callee.as_str().into()), &callee);
            }
            ToyOp::ExternCall { symbol } => {
                return self.call_op(op, Callee::Extern(symbol.as_str().into()), &symbol);
            }
            ToyOp::If => return self.branch(op),
            ToyOp::Assign { combine } => self.assign(op, combine),
            ToyOp::For { step } => self.count(op, step),
            ToyOp::While => self.repeat(op),
            ToyOp::Print { style, .. } => self.print(op, style),
            ToyOp::Assert => {
                let check = self.condition(self.scalar(op, 0), "assertion failed: %s", &[self.scalar(op, 1)]);
                self.require(Check { is_assertion: true, ..check });
            }
            ToyOp::Exit => self.push(Statement::Exit(self.scalar(op, 0), self.site())),
            kind => return vec![Item::Tensor(self.tensor_op(op, kind))],
        }
        Vec::new()
    }

    /// A new buffer of the current block.
    pub(super) fn local(&mut self, info: BufferInfo) -> Buffer {
        self.plan.note_sizes(&info.shape);
        self.scopes.declare(info)
    }

    /// The buffer, if a view is all of it in its own layout.
    pub(super) fn whole_buffer(&self, view: &View) -> Option<Buffer> {
        let (plan, access) = (self.plan, self.plan.as_load(view.element)?);
        let sizes = plan.buffer(access.buffer).shape.iter().map(|&size| self.canonical(size));
        (access.subscripts == plan.points(&view.axes) && sizes.eq(self.lengths(view)))
            .then_some(access.buffer)
    }

    /// A view's lengths, in the terms of the buffer that it may be all of. A copy of that can then share its memory.
    pub(super) fn exact_shape(&self, view: &View) -> Vec<Expr> {
        self.whole_buffer(view)
            .map_or_else(|| self.lengths(view), |buffer| self.plan.buffer(buffer).shape.clone())
    }

    /// Computes a view into a new buffer, which may be larger, and gives the view of that.
    pub(super) fn define(&mut self, view: &View) -> View {
        let shape =
            if self.whole_buffer(view).is_some() { self.exact_shape(view) } else { self.room(&view.axes) };
        let stored = View::over(self.plan, view.axes.clone(), self.buffer_for(view, shape));
        self.store(&stored, view);
        stored
    }

    /// Likewise, into a buffer of just its lengths.
    pub(super) fn define_exactly(&mut self, view: &View) -> View {
        let stored = View::of(self.plan, self.buffer_for(view, self.exact_shape(view)));
        self.store(&stored, view);
        stored
    }

    fn buffer_for(&mut self, view: &View, shape: Vec<Expr>) -> Buffer {
        let (plan, element) = (self.plan, self.plan.element(view.element));
        let values = element.is_integer().then(|| plan.interval(view.element));
        self.local(BufferInfo { values, ..plan.describe(element, shape) })
    }

    /// Stores a value that has the target's shape, or broadcasts to it.
    pub(super) fn store(&mut self, target: &View, value: &View) {
        // Its other axes may be too long to count through.
        if target.axes.iter().any(|&axis| self.plan.known_extent(axis) == Some(0))
            && target.axes.iter().any(|&axis| self.plan.known_extent(axis).is_none())
        {
            return;
        }
        let target = target.renewed(self.plan);
        let kernel = Kernel {
            value: value.broadcast(self.plan, &target.axes),
            target: target.access(self.plan).clone(),
            axes: target.axes,
            sites: vec![self.site()],
        };
        self.push(kernel.without_unit_axes(self.plan));
    }

    pub(super) fn copy(&mut self, target: &Item, value: &Item) {
        for (target, value) in target.views().into_iter().zip(value.views()) {
            self.store(target, value);
        }
    }

    /// A few numbers outside any loop are stored one by one. More become a global.
    pub(super) fn constant(&mut self, tensor: Tensor) -> View {
        const MOST_STORED: usize = 8;
        let plan = self.plan;
        let info = plan.describe(tensor.kind(), plan.sizes(tensor.shape()));
        let count: usize = tensor.shape().iter().product();
        if count == 1 {
            return View {
                axes: tensor.shape().iter().map(|&size| plan.axis(size)).collect(),
                element: plan.constants(&tensor)[0],
            };
        }
        if count > MOST_STORED || !self.scopes.is_outermost() {
            return View::of(plan, plan.add_buffer(BufferInfo { storage: Storage::Global(tensor), ..info }));
        }
        let buffer = self.block().declare(plan.add_buffer(info));
        for (position, value) in plan.constants(&tensor).into_iter().enumerate() {
            let subscripts = plan.unflatten(plan.size(position), tensor.shape());
            self.push(Kernel::store(Access { buffer, subscripts }, value, self.site()));
        }
        View::of(plan, buffer)
    }

    pub(super) fn print(&mut self, op: Op<'m>, style: Style) {
        let (view, site) = (self.view(op, 0), self.site());
        if op.operand(0).ty().is_toy_string() && style == Style::Spaced {
            return self.push(Statement::PrintString(view.element, site));
        }
        self.print_view(&view, style);
    }
}
