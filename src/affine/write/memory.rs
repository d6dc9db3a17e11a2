//! Allocation, loads and stores.

use super::instructions::{lanes_of, widened};
use super::{Writer, element_attribute, passed_type, range_attribute};
use crate::dialect::attributes;
use crate::ir::{Attribute, NewOp, Type, Value};
use crate::loops::{Access, Buffer, Expr, Interval, Storage};
use crate::model::{Element, machine::LINE_BYTES};

/// Up to this distance between lanes, whole loads and shuffles beat a load for each lane.
const MOST_SHUFFLED_STRIDE: u64 = 4;

impl<'m> Writer<'_, 'm> {
    pub(super) fn declare_register(&mut self, buffer: Buffer) {
        let info = self.plan.buffer(buffer);
        let zero = self.number(info.element, 0, info.lanes);
        self.buffers.insert(buffer, zero);
        self.declared_under.insert(buffer, self.mask);
    }

    pub(super) fn allocate(&mut self, buffer: Buffer) {
        let (info, ty) = (self.plan.buffer(buffer), passed_type(self.at.module, self.plan, buffer));
        let at = self.at.located(self.origins.location(info.site));
        let name = if info.shape.is_empty() { "memref.alloca" } else { "memref.alloc" };
        let at = if info.shape.is_empty() { self.top } else { at };
        let sizes = self.dynamic_sizes(&info.shape);
        self.buffers
            .insert(buffer, self.described(at.op(name).operand_segments(&[&sizes, &[]]), buffer).value(ty));
        self.plan.notes.allocate(info.site, sizes.is_empty().then(|| self.plan.bytes(buffer)));
    }

    /// Adds what is known of a buffer's elements to the op that gives its memref.
    pub(super) fn described(&self, op: NewOp<'m>, buffer: Buffer) -> NewOp<'m> {
        let (module, info) = (self.at.module, self.plan.buffer(buffer));
        if !self.is_plain() {
            return op;
        }
        let values = info.values.filter(|&Interval { low, high }| Some((low, high)) != info.element.limits());
        (op.attribute(attributes::ELEMENT, element_attribute(module, info.element)))
            .attribute(attributes::RANGE, values.map(|values| range_attribute(module, values)))
    }

    /// It has no memory if that was given away.
    pub(super) fn free(&mut self, buffer: Buffer) {
        if let Some(memref) = self.buffers.remove(&buffer)
            && !self.plan.buffer(buffer).shape.is_empty()
        {
            self.at.op("memref.dealloc").operand(memref).build();
        }
    }

    pub(super) fn memref(&mut self, buffer: Buffer) -> Value<'m> {
        let info = self.plan.buffer(buffer);
        if let Storage::Global(tensor) = &info.storage
            && !self.buffers.contains_key(&buffer)
        {
            let ty = passed_type(self.at.module, self.plan, buffer);
            let name = self.symbols.global(tensor, ty, self.origins.location(info.site));
            let get = self.top.op("memref.get_global").attribute("name", name);
            self.buffers.insert(buffer, self.described(get, buffer).value(ty));
        }
        self.buffers[&buffer]
    }

    /// The memref, a zero, each lane's distance into it, and the mask.
    fn scattered(
        &mut self,
        buffer: Buffer,
        address: Expr,
        mask: Option<Value<'m>>,
        lanes: usize,
    ) -> Vec<Value<'m>> {
        let start = self.flat_place(buffer, self.plan.int(0));
        let mask = mask.unwrap_or_else(|| self.number(Element::Bool, -1, lanes));
        [self.computed(start), vec![self.wide(address, lanes), mask]].concat()
    }

    /// Evaluates the subscripts that hold checks, which the address may have no need of.
    fn address(&mut self, access: &Access) -> Expr {
        access.subscripts.iter().filter(|&&it| self.plan.may_fail(it)).for_each(|&it| _ = self.expr(it));
        self.plan.address(access)
    }

    pub(super) fn load(&mut self, access: &Access, lanes: usize) -> Value<'m> {
        let info = self.plan.buffer(access.buffer);
        if info.is_register() {
            return self.buffers[&access.buffer];
        }
        let address = self.address(access);
        let mask = self.mask.filter(|_| !self.plan.is_in_bounds(access));
        let stored = self.load_at(access, address, mask);
        let value = self.of_stored(stored, info.element);
        self.broadcast(value, lanes)
    }

    /// Asks for each cache line that a vector would load `distance` elements further on.
    pub(super) fn prefetch(&mut self, access: &Access, distance: Expr) {
        let (plan, module) = (self.plan, self.at.module);
        let (address, info) = (plan.address(access), plan.buffer(access.buffer));
        let Some((first, step @ 1..)) = plan.as_ramp(address).filter(|_| plan.lanes(address) > 1) else {
            return;
        };
        let lanes_per_line = (LINE_BYTES / info.element.bytes() / step as usize).max(1);
        for lane in (0..plan.lanes(address) as i64).step_by(lanes_per_line) {
            let ahead = plan.offset(plan.add(first, distance), lane.wrapping_mul(step));
            let place = self.flat_place(access.buffer, ahead);
            (self.access(["affine.prefetch", "memref.prefetch"], None, place))
                .attribute("isWrite", Attribute::bool(module, false))
                .attribute("localityHint", Attribute::integer(Type::integer(module, 32), 2))
                .attribute("isDataCache", Attribute::bool(module, true))
                .build();
        }
    }

    /// Loads from `address`, which is that of `access` or of a part of it.
    fn load_at(&mut self, access: &Access, address: Expr, mask: Option<Value<'m>>) -> Value<'m> {
        let (plan, buffer, lanes) = (self.plan, access.buffer, self.plan.lanes(address));
        let element = self.memref(buffer).ty().element_type();
        let ty = widened(element, lanes);
        let stored = element.as_element().expect("buffers hold elements");
        match (plan.as_ramp(address), mask) {
            _ if lanes == 1 => {
                let place = self.place(access, address, 1);
                self.access(["affine.load", "memref.load"], None, place).value(ty)
            }
            (Some((first, 1)), None) => {
                let place = self.place(access, first, lanes);
                self.access(["affine.vector_load", "vector.load"], None, place).value(ty)
            }
            (Some((first, step)), None) if plan.is_channel(buffer, first, step) => {
                let channel = plan.linear(first).constant.rem_euclid(step);
                let pixels = plan.add(plan.offset(first, -channel), plan.lane(lanes * step as usize));
                let pixels =
                    self.load_at(plan.element_at(buffer, pixels).as_ref().unwrap_or(access), pixels, None);
                self.shuffle(pixels, (0..lanes as i64).map(|lane| lane * step + channel))
            }
            (Some((first, step)), None) if (1..=MOST_SHUFFLED_STRIDE).contains(&step.unsigned_abs()) => {
                self.load_shuffled(access, first, step, lanes)
            }
            (Some((first, step)), None) => {
                let each = (0..lanes as i64)
                    .map(|lane| self.load_at(access, plan.offset(first, lane.wrapping_mul(step)), None));
                let scalars: Vec<_> = each.collect();
                self.assemble(&scalars)
            }
            (Some((first, 1)), Some(mask)) => {
                let place = self.flat_place(buffer, first);
                let (place, zero) = (self.computed(place), self.number(stored, 0, lanes));
                self.at.op("vector.maskedload").operands(place).operands([mask, zero]).value(ty)
            }
            _ => {
                let (places, zero) =
                    (self.scattered(buffer, address, mask, lanes), self.number(stored, 0, lanes));
                self.at.op("vector.gather").operands(places).operand(zero).value(ty)
            }
        }
    }

    /// Loads whole vectors from the lowest lane's element to the highest's, and picks the lanes out.
    fn load_shuffled(&mut self, access: &Access, first: Expr, step: i64, lanes: usize) -> Value<'m> {
        let (plan, width) = (self.plan, lanes as i64);
        let (low, high) = (0.min(step * (width - 1)), 0.max(step * (width - 1)));
        let mut gathered = None;
        for start in (low..=high).step_by(lanes).map(|start| start.min(high + 1 - width)) {
            let part = self.load_at(access, plan.add(plan.offset(first, start), plan.lane(lanes)), None);
            let source = |lane| {
                if (start..start + width).contains(&(lane * step)) {
                    width + lane * step - start
                } else {
                    lane
                }
            };
            gathered = Some(self.blend(gathered.unwrap_or(part), part, (0..width).map(source)));
        }
        gathered.expect("there is at least one part")
    }

    pub(super) fn store(&mut self, target: &Access, value: Expr) {
        let (plan, buffer) = (self.plan, target.buffer);
        if plan.buffer(buffer).is_register() {
            let mut value = self.wide(value, plan.buffer(buffer).lanes);
            // Lanes that are switched off keep their values, if they will ever need them.
            if let Some(mask) = self.mask.filter(|_| self.declared_under[&buffer] != self.mask) {
                value = self.simple("arith.select", &[mask, value, self.buffers[&buffer]]);
            }
            self.buffers.insert(buffer, value);
            return;
        }
        // The lanes can cancel in the address, as in `a[i, n - 2 * i]` with two columns.
        let value = self.wide(value, plan.lanes(plan.address(target)).max(plan.lanes(value)));
        let (value, address) = (self.to_stored(value), self.address(target));
        self.store_at(target, address, value);
    }

    fn store_at(&mut self, target: &Access, address: Expr, value: Value<'m>) {
        let (plan, buffer, lanes) = (self.plan, target.buffer, lanes_of(value));
        match (plan.as_ramp(address), self.mask) {
            (Some((first, step)), None) if lanes > 1 && step == -1 => {
                let reversed = self.shuffle(value, (0..lanes as i64).rev());
                self.store_at(
                    target,
                    plan.add(plan.offset(first, 1 - lanes as i64), plan.lane(lanes)),
                    reversed,
                );
            }
            (Some((first, step)), None) if lanes > 1 && step != 1 => {
                for lane in 0..lanes {
                    self.store_at(
                        target,
                        plan.offset(first, step.wrapping_mul(lane as i64)),
                        self.extract(value, lane),
                    );
                }
            }
            (Some((first, _)), mask) if lanes == 1 || mask.is_none() => {
                let place = self.place(target, first, lanes);
                let names = if lanes == 1 {
                    ["affine.store", "memref.store"]
                } else {
                    ["affine.vector_store", "vector.store"]
                };
                self.access(names, Some(value), place).build();
            }
            (Some((first, 1)), Some(mask)) => {
                let place = self.flat_place(buffer, first);
                let place = self.computed(place);
                self.at.op("vector.maskedstore").operands(place).operands([mask, value]).build();
            }
            (_, mask) => {
                let places = self.scattered(buffer, address, mask, lanes);
                self.at.op("vector.scatter").operands(places).operand(value).build();
            }
        }
    }
}
