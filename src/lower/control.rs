//! The ops that become loops, branches and assignments.

use super::tensors::{sizes_of, step_of, type_of};
use super::translate::Translator;
use super::view::{self, Item, View};
use crate::ir::{self, Op};
use crate::loops::{self, Access, Block, Expr, Index, Kernel, Order, Statement};
use crate::model::Elementwise::{self, *};
use crate::model::{Element, Reduction, Size};

impl<'m> Translator<'_, 'm> {
    /// Pushes a loop for each index, outermost first, around what `fill` pushes.
    fn loops(&mut self, indices: &[Index], order: Order, fill: impl FnOnce(&mut Self)) {
        let site = self.site();
        let nest = self.nested(fill).in_loops(indices, order, site);
        self.block().append(nest);
    }

    /// Translates a region that takes `i64` scalars.
    fn region_at(&mut self, region: ir::Block<'m>, point: &[Expr]) -> Vec<Item> {
        let point = point.iter().map(|&position| Item::Tensor(View::scalar(position)));
        self.items.extend(region.arguments().into_iter().zip(point));
        let site = self.site();
        let yielded = self.region(region);
        self.plan.site.set(site);
        yielded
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

    fn range(&mut self, start: Expr, stop: Expr) -> Index {
        let (start, stop) = (self.bound(start), self.bound(stop));
        self.plan.range(start, stop)
    }

    fn register(&mut self, element: Element) -> Access {
        let buffer = self.plan.register(element, 1);
        Access::scalar(self.block().declare(buffer))
    }

    fn set(&mut self, target: &Access, value: Expr) {
        self.push(Kernel::store(target.clone(), value, self.site()));
    }

    pub(super) fn generate(&mut self, op: Op<'m>) -> View {
        let plan = self.plan;
        let result = self.result_storage(op).0[0].view().clone();
        let indices = view::axes(plan, &sizes_of(op.result(0)));
        let point = plan.points(&indices);
        // Its body may call C, so whether the order matters is left to the analysis.
        self.loops(&indices, Order::Written, |this| {
            let value = this.region_at(op.body(0), &point).remove(0);
            this.store(&View::scalar(result.at(plan, &point)), value.view());
        });
        result
    }

    pub(super) fn fold(&mut self, op: Op<'m>, reduction: Reduction) -> View {
        let (plan, step, element) = (self.plan, step_of(reduction), type_of(op.result(0)).element);
        let index = self.range(self.scalar(op, 0), self.scalar(op, 1));
        self.check_not_empty(reduction, index);
        let total = self.register(element);
        self.set(&total, plan.identity(step, element));
        self.loops(&[index], Order::Regroups, |this| {
            let term = this.region_at(op.body(0), &[plan.at(index)])[0].view().element;
            this.set(&total, plan.binary(step, plan.load(total.clone()), term));
        });
        View::scalar(plan.load(total))
    }

    pub(super) fn cumsum(&mut self, input: &View, axis: usize) -> View {
        let (plan, input) = (self.plan, input.renewed(self.plan));
        let element = plan.element(input.element);
        let shape = input.axes.iter().map(|&axis| view::capacity(plan, axis)).collect();
        let result =
            View::over(plan, input.axes.clone(), self.block().declare(plan.temporary(element, shape)));
        let rest = |element| View { axes: input.axes[axis + 1..].to_vec(), element };
        let zero = plan.exact_identity(Add, element);
        self.loops(&input.axes[..axis], Order::Written, |this| {
            let shape = input.axes[axis + 1..].iter().map(|&axis| view::capacity(plan, axis)).collect();
            let total =
                View::over(plan, rest(zero).axes, this.block().declare(plan.temporary(element, shape)));
            this.store(&total, &rest(zero));
            this.loops(&input.axes[axis..=axis], Order::Serial, |this| {
                this.store(&total, &rest(plan.add(total.element, input.element)));
                this.store(&rest(result.element), &total);
            });
        });
        result.renewed(plan)
    }

    pub(super) fn count(&mut self, op: Op<'m>, step: i64) {
        let plan = self.plan;
        let (start, stop) = (self.bound(self.scalar(op, 0)), self.bound(self.scalar(op, 1)));
        let (index, value) = if step == 1 {
            let index = plan.range(start, stop);
            (index, plan.at(index))
        } else {
            let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
            let index = self.range(plan.int(0), self.steps_between(low, high, step.unsigned_abs()));
            (index, plan.advance(start, plan.at(index), step))
        };
        self.loops(&[index], Order::Written, |this| _ = this.region_at(op.body(0), &[value]));
    }

    /// How many steps from `low` stay below `high`.
    fn steps_between(&self, low: Expr, high: Expr, step: u64) -> Expr {
        let plan = self.plan;
        let distance = plan.sub(high, low);
        let is_tame = |value: i64| value.unsigned_abs() < 1 << 62;
        if step < 1 << 62 && is_tame(plan.interval(distance).low) && is_tame(plan.interval(distance).high) {
            return plan.pieces(distance, step as usize);
        }
        // The distance can need all 64 bits. No program lives to see more than 2^63 steps.
        let more =
            plan.apply(loops::Op::UnsignedQuotient, &[plan.offset(distance, -1), plan.int(step as i64)]);
        let steps = plan.offset(more, 1);
        let steps = plan.select(plan.binary(Gt, steps, plan.int(0)), steps, plan.int(i64::MAX));
        plan.select(plan.binary(Lt, low, high), steps, plan.int(0))
    }

    pub(super) fn repeat(&mut self, op: Op<'m>) {
        let flag = self.register(Element::Bool);
        let condition = self.plan.load(flag);
        let head = self.region_into(op.body(0), &[Item::Tensor(View::scalar(condition))]);
        let body = self.region_into(op.body(1), &[]);
        self.push(Statement::While { head, condition, body, site: self.site() });
    }

    pub(super) fn branch(&mut self, op: Op<'m>) -> Vec<Item> {
        let (results, _) = self.result_storage(op);
        let [yes, no] = [0, 1].map(|side| match op.blocks(side).first() {
            Some(&region) => self.region_into(region, &results),
            None => Block::default(),
        });
        self.push(Statement::If { condition: self.scalar(op, 0), yes, no, site: self.site() });
        results
    }

    pub(super) fn assign(&mut self, op: Op<'m>, combine: Option<Elementwise>) {
        let plan = self.plan;
        let operands = self.operands(op);
        let ([Item::Tensor(target), Item::Tensor(value)], false) =
            (&operands[..], op.operand(1).ty().is_toy_string())
        else {
            return self.copy(&operands[0], &operands[1]);
        };
        let value_axes = value.axes.iter().zip(type_of(op.operand(1)).shape).rev();
        for ((&own, size), &wanted) in value_axes.zip(target.axes.iter().rev()) {
            if size != Size::Known(1) {
                self.unify(wanted, own);
            }
        }
        let is_gather = target.access(plan).subscripts.iter().any(|&subscript| plan.has_loads(subscript));
        if !is_gather && combine.is_none() {
            return self.store(target, value);
        }
        let target = target.renewed(plan);
        let mut element = value.broadcast(plan, &target.axes);
        if let Some(combine) = combine {
            let old = plan.cast(target.element, plan.element(element));
            let combined = match (combine, plan.as_float(element)) {
                (Pow, Some(2.0)) => plan.mul(old, old),
                _ => self.checked(loops::Op::Map(combine), &[old, element]),
            };
            element = plan.cast(combined, plan.element(target.element));
        }
        self.loops(&target.axes, Order::Written, |this| this.set(target.access(plan), element));
    }

    pub(super) fn print_view(&mut self, view: &View, bare: bool) {
        let (plan, site) = (self.plan, self.site());
        if view.axes.iter().all(|&axis| plan.known_extent(axis).is_some()) {
            let value = self.argument(view);
            return self.push(Statement::Print { value, bare, site });
        }
        // A memref's shape is fixed, so a slice of run-time length is printed part by part.
        let view = view.renewed(plan);
        self.loops(&view.axes[..1], Order::Serial, |this| {
            this.print_view(&View { axes: view.axes[1..].to_vec(), element: view.element }, false);
            if view.axes.len() > 1 {
                this.push(Statement::PrintString(plan.text("\n"), site));
            }
        });
    }
}
