//! The ops that become loops, branches and assignments.

use super::tensors::{sizes_of, step_of, type_of};
use super::translate::Translator;
use super::view::{self, Item, View};
use crate::ir::{self, Op};
use crate::loops::{self, Block, Expr, Index, Kernel, Order, Statement};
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
        let index = self.scopes.range(self.scalar(op, 0), self.scalar(op, 1));
        self.check_not_empty(reduction, index);
        let total = self.scopes.register(element);
        self.scopes.set(total, plan.identity(step, element));
        self.loops(&[index], Order::Regroups, |this| {
            let term = this.region_at(op.body(0), &[plan.at(index)])[0].view().element;
            this.scopes.set(total, plan.binary(step, plan.value_of(total), term));
        });
        View::scalar(plan.value_of(total))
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
        let (index, value) = self.scopes.counter(self.scalar(op, 0), self.scalar(op, 1), step);
        self.loops(&[index], Order::Written, |this| _ = this.region_at(op.body(0), &[value]));
    }

    pub(super) fn repeat(&mut self, op: Op<'m>) {
        let condition = self.plan.value_of(self.scopes.register(Element::Bool));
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
        let store = Kernel::store(target.access(plan).clone(), element, self.site());
        self.loops(&target.axes, Order::Written, |this| this.push(store));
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
