//! Turns a toy function into loops in the most direct way: one kernel and one buffer for each op.
//!
//! Reading a variable copies it, so values never change and the result is plainly right.
//! The optimiser removes the copies that nothing could observe.

use super::view::{self, Item, View};
use crate::affine::Origins;
use crate::dialect::{self, Literal, ToyOp, value_type};
use crate::ir::{self, Op, Value};
use crate::loops::{Access, Argument, Block, Buffer, BufferInfo, Call, Callee, Check, Expr, Function, Map};
use crate::loops::{Kernel, Plan, Scopes, Site, Statement, Storage};
use crate::model::{Element, Tensor, TensorType, Type, shape};

pub struct Translator<'a, 'm> {
    pub(super) plan: &'a Plan,
    origins: &'a mut Origins<'m>,
    pub(super) options: &'a super::Options,
    pub(super) items: Map<Value<'m>, Item>,
    pub(super) scopes: Scopes<'a>,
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
    pub fn new(plan: &'a Plan, origins: &'a mut Origins<'m>, options: &'a super::Options) -> Self {
        Self { plan, origins, options, items: Map::default(), scopes: Scopes::new(plan) }
    }

    /// With a `callee`, the body is only a call of that.
    pub fn function(mut self, function: dialect::Function<'m>, callee: Option<&str>) -> Function {
        self.plan.site.set(self.origins.add(function.0.location()));
        let mut parameters = Vec::new();
        for argument in function.body().arguments() {
            let item = self.storage(&value_type(argument), &mut parameters);
            self.items.insert(argument, item);
        }
        let mut results = Vec::new();
        let returned = function.body().terminator().expect("a function ends in a return").operands();
        let targets: Vec<_> =
            returned.iter().map(|&value| self.storage(&value_type(value), &mut results)).collect();
        let body = match callee {
            None => self.region_into(function.body(), &targets),
            Some(callee) => self.nested(|this| {
                let arguments =
                    parameters.iter().map(|&it| this.argument(&View::of(this.plan, it))).collect();
                let (callee, results) = (Callee::Function(callee.into()), results.clone());
                this.push(Statement::Call(Call { callee, arguments, results, site: this.site() }));
            }),
        };
        Function { name: function.name().into(), parameters, results, body }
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
        let site = self.site();
        self.scopes.open();
        fill(self);
        self.plan.site.set(site);
        self.scopes.close()
    }

    /// Translates a region into the current block, and gives what it yields.
    pub(super) fn region(&mut self, region: ir::Block<'m>) -> Vec<Item> {
        for op in region.ops() {
            self.plan.site.set(self.origins.add(op.location()));
            match ToyOp::decode(op).expect("shape inference admits only toy ops") {
                ToyOp::Yield | ToyOp::Return => return self.operands(op),
                kind => {
                    let results = self.op(op, kind);
                    self.items.extend(op.results().into_iter().zip(results));
                }
            }
        }
        unreachable!("a region ends in a yield or a return")
    }

    /// A region as a block that stores what it yields.
    pub(super) fn region_into(&mut self, region: ir::Block<'m>, targets: &[Item]) -> Block {
        self.nested(|this| {
            for (target, value) in targets.iter().zip(this.region(region)) {
                this.copy(target, &value);
            }
        })
    }

    pub(super) fn operands(&self, op: Op<'m>) -> Vec<Item> {
        op.operands().iter().map(|operand| self.items[operand].clone()).collect()
    }

    pub(super) fn view(&self, op: Op<'m>, operand: usize) -> View {
        self.items[&op.operand(operand)].view().clone()
    }

    pub(super) fn scalar(&self, op: Op<'m>, operand: usize) -> Expr {
        self.view(op, operand).element
    }

    pub(super) fn op(&mut self, op: Op<'m>, kind: ToyOp) -> Vec<Item> {
        match kind {
            ToyOp::Constant(tensor) => return vec![self.literal(Literal::Tensor(tensor))],
            ToyOp::String(text) => return vec![self.literal(Literal::String(text))],
            ToyOp::StructConstant(fields) => return vec![self.literal(Literal::Struct(fields))],
            ToyOp::Struct => return vec![Item::Struct(self.operands(op))],
            ToyOp::Field(field) => return vec![self.items[&op.operand(0)].field(field).clone()],
            ToyOp::Var { name, parameter } => return vec![self.variable(op, &name, parameter)],
            ToyOp::Read => return vec![self.operands(op)[0].map(&mut |view| self.define(view))],
            ToyOp::Call { callee } => return self.call(op, Callee::Function(callee.into())),
            ToyOp::ExternCall { symbol } => return self.call(op, Callee::Extern(symbol.into())),
            ToyOp::If => return self.branch(op),
            ToyOp::Assign { combine } => self.assign(op, combine),
            ToyOp::For { step } => self.count(op, step),
            ToyOp::While => self.repeat(op),
            ToyOp::Print { bare, .. } => self.print(op, bare),
            ToyOp::Assert => {
                let check = self.condition(self.scalar(op, 0), "assertion failed: %s", &[self.scalar(op, 1)]);
                self.require(Check { is_assertion: true, ..check });
            }
            ToyOp::Exit => self.push(Statement::Exit(self.scalar(op, 0), self.site())),
            kind => return vec![Item::Tensor(self.tensor_op(op, kind))],
        }
        Vec::new()
    }

    pub(super) fn condition(&self, holds: Expr, message: &'static str, values: &[Expr]) -> Check {
        Check {
            holds,
            message: message.into(),
            values: values.to_vec(),
            is_assertion: false,
            site: self.site(),
        }
    }

    pub(super) fn check(&mut self, holds: Expr, message: &'static str, values: &[Expr]) {
        self.require(self.condition(holds, message, values));
    }

    fn require(&mut self, check: Check) {
        if self.plan.is_needed(&check) {
            self.push(Statement::Check(check));
        }
    }

    /// New buffers for a value of this type, which are also listed in `buffers`.
    pub(super) fn storage(&self, ty: &Type, buffers: &mut Vec<Buffer>) -> Item {
        if let Type::Struct(record) = ty {
            return Item::Struct(
                record.fields.iter().map(|field| self.storage(&field.ty, buffers)).collect(),
            );
        }
        let leaf = &leaves(ty)[0];
        let sizes = shape::known(&leaf.shape).expect("only temporaries have dynamic sizes");
        let buffer = self.plan.temporary(leaf.element, sizes);
        buffers.push(buffer);
        Item::Tensor(View::of(self.plan, buffer))
    }

    /// Storage in the current block for each result of an op.
    pub(super) fn result_storage(&mut self, op: Op<'m>) -> (Vec<Item>, Vec<Buffer>) {
        let mut buffers = Vec::new();
        let items =
            op.results().into_iter().map(|result| self.storage(&value_type(result), &mut buffers)).collect();
        self.block().locals.extend(&buffers);
        (items, buffers)
    }

    /// Computes a view into a new buffer, and gives the view of that.
    pub(super) fn define(&mut self, view: &View) -> View {
        let plan = self.plan;
        let element = plan.element(view.element);
        let shape = view.axes.iter().map(|&axis| view::capacity(plan, axis)).collect();
        let values = element.is_integer().then(|| plan.interval(view.element));
        let buffer =
            self.block().declare(plan.add_buffer(BufferInfo { values, ..plan.describe(element, shape) }));
        let stored = View::over(plan, view.axes.clone(), buffer);
        self.store(&stored, view);
        stored
    }

    /// Stores a value that has the target's shape, or broadcasts to it.
    pub(super) fn store(&mut self, target: &View, value: &View) {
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

    pub(super) fn literal(&mut self, literal: Literal) -> Item {
        match literal {
            Literal::Tensor(tensor) => Item::Tensor(self.constant(tensor)),
            Literal::String(text) => Item::Tensor(View::scalar(self.plan.text(&text))),
            Literal::Struct(fields) => {
                Item::Struct(fields.into_iter().map(|field| self.literal(field)).collect())
            }
        }
    }

    /// A few numbers outside any loop are stored one by one. More become a global.
    pub(super) fn constant(&mut self, tensor: Tensor) -> View {
        const MOST_STORED: usize = 8;
        let plan = self.plan;
        let info = plan.describe(tensor.element(), tensor.shape().to_vec());
        if info.count() == 1 {
            return View { axes: view::axes(plan, &info.shape), element: plan.constants(&tensor)[0] };
        }
        if info.count() > MOST_STORED || !self.scopes.is_outermost() {
            return View::of(plan, plan.add_buffer(BufferInfo { storage: Storage::Global(tensor), ..info }));
        }
        let buffer = self.block().declare(plan.add_buffer(info));
        for (position, value) in plan.constants(&tensor).into_iter().enumerate() {
            let subscripts = plan.unflatten(plan.size(position), tensor.shape());
            self.push(Kernel::store(Access { buffer, subscripts }, value, self.site()));
        }
        View::of(plan, buffer)
    }

    pub(super) fn variable(&mut self, op: Op<'m>, name: &str, parameter: Option<u32>) -> Item {
        let initial = self.operands(op).remove(0);
        let is_shown = self.options.debug && self.options.level == 0 && !name.is_empty();
        let variable = initial.map(&mut |view| {
            let shape = view.axes.iter().map(|&axis| view::capacity(self.plan, axis)).collect();
            let mut info = self.plan.describe(self.plan.element(view.element), shape);
            if is_shown {
                info.storage = Storage::Memory;
            }
            let buffer = self.plan.add_buffer(info);
            View::over(self.plan, view.axes.clone(), self.block().declare(buffer))
        });
        self.copy(&variable, &initial);
        if is_shown {
            self.show(&variable, &value_type(op.operand(0)), name, parameter);
        }
        variable
    }

    /// Names a variable for the debugger. A struct's fields are `name_0`, `name_1` and so on.
    pub(super) fn show(&mut self, variable: &Item, ty: &Type, name: &str, parameter: Option<u32>) {
        match ty {
            Type::Struct(record) => {
                for (position, field) in record.fields.iter().enumerate() {
                    self.show(variable.field(position), &field.ty, &format!("{name}_{position}"), parameter);
                }
            }
            _ => self.push(Statement::Name {
                buffer: variable.view().access(self.plan).buffer,
                name: name.into(),
                parameter,
                is_string: *ty == Type::String,
                site: self.site(),
            }),
        }
    }

    pub(super) fn argument(&mut self, view: &View) -> Argument {
        if view.axes.is_empty() {
            return Argument::Scalar(view.element);
        }
        let whole = view.whole_buffer(self.plan);
        Argument::Tensor(whole.unwrap_or_else(|| self.define(view).access(self.plan).buffer))
    }

    fn call(&mut self, op: Op<'m>, callee: Callee) -> Vec<Item> {
        let operands = self.operands(op);
        let arguments = operands.iter().flat_map(Item::views).map(|view| self.argument(view)).collect();
        let (items, results) = self.result_storage(op);
        self.push(Statement::Call(Call { callee, arguments, results, site: self.site() }));
        items
    }

    pub(super) fn print(&mut self, op: Op<'m>, bare: bool) {
        let (view, site) = (self.view(op, 0), self.site());
        if op.operand(0).ty().is_toy_string() {
            return self.push(Statement::PrintString(view.element, site));
        }
        self.print_view(&view, bare);
    }
}
