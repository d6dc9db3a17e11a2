//! The ops that become loops, branches and assignments.

use super::reductions::step_of;
use super::tensors::type_of;
use super::translate::{Translator, leaves};
use super::view::{Item, View};
use crate::dialect::{ToyOp, value_type};
use crate::ir::{self, Op};
use crate::loops::{self, Expr, Index, Kernel, Order, Statement};
use crate::model::Elementwise::{self, *};
use crate::model::Style;
use crate::model::{Element, Reduction};

impl<'m> Translator<'_, 'm> {
    /// Pushes a loop for each index, outermost first, around what `fill` pushes for their point.
    pub(super) fn loops(&mut self, indices: &[Index], order: Order, fill: impl FnOnce(&mut Self, &[Expr])) {
        let (site, point) = (self.site(), self.plan.points(indices));
        let nest = self.nested(|this| fill(this, &point)).in_loops(indices, order, site);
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
        let (plan, ty) = (self.plan, type_of(op.result(0)));
        let shape = self.checked_shape(&ty.shape, self.scalars(op, 0));
        let result = View::of(plan, self.local(plan.describe(ty.element, shape)));
        // Its body may call C, so whether the order matters is left to the analysis.
        self.loops(&result.renewed(plan).axes, Order::Written, |this, point| {
            let value = this.region_at(op.body(0), point).remove(0);
            this.store(&View::scalar(result.at(plan, point)), value.view());
        });
        result
    }

    pub(super) fn fold(&mut self, op: Op<'m>, reduction: Reduction) -> View {
        let (plan, step, element) = (self.plan, step_of(reduction), type_of(op.result(0)).element);
        let [start, stop] = self.bounds(op);
        let index = self.scopes.range(start, stop);
        self.check_not_empty(reduction, index);
        let total = self.scopes.register(element);
        self.scopes.set(total, plan.identity(step, element));
        self.loops(&[index], Order::Regroups, |this, point| {
            let term = this.region_at(op.body(0), point)[0].view().element;
            this.scopes.set(total, plan.binary(step, plan.value_of(total), term));
        });
        View::scalar(plan.value_of(total))
    }

    pub(super) fn cumsum(&mut self, input: &View, axis: usize) -> View {
        let (plan, input) = (self.plan, input.renewed(self.plan));
        let element = plan.element(input.element);
        let result =
            View::over(plan, input.axes.clone(), self.local(plan.describe(element, self.room(&input.axes))));
        let rest = |element| View { axes: input.axes[axis + 1..].to_vec(), element };
        let zero = plan.exact_identity(Add, element);
        self.loops(&input.axes[..axis], Order::Written, |this, _| {
            let total = this.local(plan.describe(element, this.room(&input.axes[axis + 1..])));
            let total = View::over(plan, rest(zero).axes, total);
            this.store(&total, &rest(zero));
            this.loops(&input.axes[axis..=axis], Order::Serial, |this, _| {
                this.store(&total, &rest(plan.add(total.element, input.element)));
                this.store(&rest(result.element), &total);
            });
        });
        result.renewed(plan)
    }

    fn bounds(&mut self, op: Op<'m>) -> [Expr; 2] {
        [0, 1].map(|operand| self.position(self.scalar(op, operand)))
    }

    pub(super) fn count(&mut self, op: Op<'m>, step: i64) {
        let [start, stop] = self.bounds(op);
        let ((index, value), parked) = (self.scopes.counter(start, stop, step), self.park(op));
        self.loops(&[index], Order::Written, |this, _| {
            _ = this.unparked(&parked, |this| this.region_at(op.body(0), &[value]))
        });
        self.unpark_after_loop(op, &parked);
    }

    pub(super) fn repeat(&mut self, op: Op<'m>) {
        let (condition, parked) = (self.plan.value_of(self.scopes.register(Element::Bool)), self.park(op));
        let head = self.nested(|this| {
            this.unparked(&parked, |this| {
                let value = this.region(op.body(0)).remove(0);
                this.store(&View::scalar(condition), value.view());
            })
        });
        let body = self.nested(|this| _ = this.unparked(&parked, |this| this.region(op.body(1))));
        self.push(Statement::While { head, condition, body, site: self.site() });
        self.unpark_after_loop(op, &parked);
    }

    pub(super) fn branch(&mut self, op: Op<'m>) -> Vec<Item> {
        let (plan, condition, parked) = (self.plan, self.scalar(op, 0), self.park(op));
        let types: Vec<_> = op.results().into_iter().map(value_type).collect();
        let stated: Vec<_> = types.iter().flat_map(leaves).collect();
        // What the sides bind is newer than this.
        let newest = plan.axis(0);
        let mut sides = [0, 1].map(|side| {
            let mut yielded = Vec::new();
            let block = self.nested(|this| {
                let Some(&region) = op.blocks(side).first() else { return };
                let items = this.unparked(&parked, |this| this.region(region));
                let views = items.iter().flat_map(Item::views).zip(&stated);
                yielded =
                    views.map(|(view, ty)| (view.clone(), this.typed_shape(view, ty), this.site())).collect();
            });
            (block, yielded)
        });
        let mut results = Vec::new();
        for (leaf, ty) in stated.iter().enumerate() {
            let shared = |(&a, &b): (&Expr, &Expr)| {
                let is_outer = plan.free_indices(a).iter().all(|&index| index < newest);
                (is_outer && self.canonical(a) == self.canonical(b)).then_some(a)
            };
            let sizes: Vec<_> = sides[0].1[leaf].1.iter().zip(&sides[1].1[leaf].1).map(shared).collect();
            let result = match sizes.iter().copied().collect() {
                Some(shape) => Ok(View::of(plan, self.local(plan.describe(ty.element, shape)))),
                None => {
                    let sizes: Vec<_> =
                        sizes.into_iter().map(|size| size.unwrap_or_else(|| self.carried())).collect();
                    Err(self.new_handle(
                        ty.element,
                        sizes.into_iter().map(|size| self.whole_window(size)).collect(),
                    ))
                }
            };
            for (block, yielded) in &mut sides {
                let (value, _, site) = &yielded[leaf];
                *block = self.continued(std::mem::take(block), |this| {
                    plan.site.set(*site);
                    match &result {
                        Ok(view) => this.store(view, value),
                        Err(handle) => this.give_copy(value, handle),
                    }
                });
            }
            results.push(result);
        }
        let [(yes, _), (no, _)] = sides;
        self.push(Statement::If { condition, yes, no, site: self.site() });
        self.unpark(&parked);
        let views = results.into_iter().map(|result| result.unwrap_or_else(|handle| self.take_over(&handle)));
        Item::assemble(&types, views.collect())
    }

    pub(super) fn assign(&mut self, op: Op<'m>, combine: Option<Elementwise>) {
        if let Some(mask) = op.operand(0).defining_op()
            && let Some(ToyOp::Mask { axis }) = ToyOp::decode(mask)
        {
            return self.assign_selected(op, mask, axis, combine);
        }
        if combine.is_none() && self.assign_whole(op).is_some() {
            return;
        }
        self.find_place(op.operand(0));
        let operands = self.operands(op);
        match (&operands[..], op.operand(1).ty().is_toy_string()) {
            ([Item::Tensor(target), Item::Tensor(value)], false) => {
                self.check_fit(&target.axes, op.operand(1));
                self.update(target, value, combine);
            }
            _ => self.copy(&operands[0], &operands[1]),
        }
    }

    /// Stores a value in a part of a variable, or combines it with what is there.
    pub(super) fn update(&mut self, target: &View, value: &View, combine: Option<Elementwise>) {
        let plan = self.plan;
        if !target.is_gather(plan) && combine.is_none() {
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
        self.loops(&target.axes, Order::Written, |this, _| this.push(store));
    }

    pub(super) fn print_view(&mut self, view: &View, style: Style) {
        let (plan, site) = (self.plan, self.site());
        if view.axes.iter().all(|&axis| plan.known_extent(axis).is_some()) {
            let value = self.argument(view);
            return self.push(Statement::Print { value, style, site });
        }
        // Part by part, a slice needs no buffer of its own.
        let view = view.renewed(plan);
        self.loops(&view.axes[..1], Order::Serial, |this, _| {
            this.print_view(&View { axes: view.axes[1..].to_vec(), element: view.element }, Style::Spaced);
            if view.axes.len() > 1 {
                this.push(Statement::PrintString(plan.text("\n"), site));
            }
        });
    }
}
