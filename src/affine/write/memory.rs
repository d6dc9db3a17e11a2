//! Allocation, loads and stores.

use super::instructions::{lanes_of, widened};
use super::{Generator, passed_type};
use crate::ir::{Attribute, Type, Value};
use crate::loops::{Access, Buffer, Expr, Storage};
use crate::model::{Element, Size, machine::LINE_BYTES};

/// Up to this distance between lanes, whole loads and shuffles beat a load for each lane.
const MOST_SHUFFLED_STRIDE: u64 = 4;

impl<'m> Generator<'_, 'm> {
    pub(super) fn declare_register(&mut self, buffer: Buffer) {
        let info = self.plan.buffer(buffer);
        let zero = self.number(info.element, 0, info.lanes);
        self.buffers.insert(buffer, zero);
        self.declared_under.insert(buffer, self.mask);
    }

    pub(super) fn allocate(&mut self, buffer: Buffer) {
        let (info, ty) = (self.plan.buffer(buffer), passed_type(self.at.module, self.plan, buffer));
        let at = self.at.located(self.sites.location(info.site));
        let name = if info.shape.is_empty() { "memref.alloca" } else { "memref.alloc" };
        let at = if info.shape.is_empty() { self.top } else { at };
        self.buffers.insert(buffer, at.op(name).operand_segments(&[&[], &[]]).value(ty));
        self.plan.notes.allocate(info.site, info.bytes());
    }

    pub(super) fn free(&mut self, buffer: Buffer) {
        let memref = self.buffers.remove(&buffer).expect("it was allocated");
        if !self.plan.buffer(buffer).shape.is_empty() {
            self.at.op("memref.dealloc").operand(memref).build();
        }
    }

    pub(super) fn memref(&mut self, buffer: Buffer) -> Value<'m> {
        let info = self.plan.buffer(buffer);
        if let Storage::Global(tensor) = &info.storage
            && !self.buffers.contains_key(&buffer)
        {
            let ty = passed_type(self.at.module, self.plan, buffer);
            let name = self.symbols.global(tensor, ty, self.sites.location(info.site));
            self.buffers.insert(buffer, self.top.op("memref.get_global").attribute("name", name).value(ty));
        }
        self.buffers[&buffer]
    }

    /// The buffer as one row, in which a vector may run past the end of an axis.
    fn flat(&mut self, buffer: Buffer) -> Value<'m> {
        let (memref, info, at) = (self.memref(buffer), self.plan.buffer(buffer), self.at);
        if info.shape.len() == 1 {
            return memref;
        }
        *self.flat.entry(memref).or_insert_with(|| {
            let only = |value| Attribute::i64_array(at.module, &[value]);
            at.op("memref.reinterpret_cast")
                .operand_segments(&[&[memref], &[], &[], &[]])
                .attribute("static_offsets", only(0))
                .attribute("static_sizes", only(info.count() as i64))
                .attribute("static_strides", only(1))
                .value(Type::memref(memref.ty().element_type(), &[Size::Known(info.count())]))
        })
    }

    /// The memref and the index of the element at this distance into a buffer.
    fn place(&mut self, buffer: Buffer, address: Expr) -> [Value<'m>; 2] {
        [self.flat(buffer), self.index_value(address)]
    }

    /// The memref, a zero, each lane's distance into it, and the mask.
    fn scattered(
        &mut self,
        buffer: Buffer,
        address: Expr,
        mask: Option<Value<'m>>,
        lanes: usize,
    ) -> [Value<'m>; 4] {
        let [flat, zero] = self.place(buffer, self.plan.int(0));
        let mask = mask.unwrap_or_else(|| self.number(Element::Bool, -1, lanes));
        [flat, zero, self.wide(address, lanes), mask]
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
        let memref = self.memref(access.buffer);
        let stored = match self.affine_map(&access.subscripts) {
            Some((map, operands)) => self
                .at
                .op("affine.load")
                .operand(memref)
                .operands(operands)
                .attribute("map", map)
                .value(memref.ty().element_type()),
            None => {
                let address = self.address(access);
                let mask = self.mask.filter(|_| !self.plan.is_in_bounds(access));
                self.load_at(access.buffer, address, mask)
            }
        };
        let value = self.of_stored(stored, info.element);
        self.broadcast(value, lanes)
    }

    /// Asks for each cache line that a vector would load `distance` elements further on.
    pub(super) fn prefetch(&mut self, access: &Access, distance: i64) {
        let (plan, module) = (self.plan, self.at.module);
        let (address, info) = (plan.address(access), plan.buffer(access.buffer));
        let Some((first, step @ 1..)) = plan.as_ramp(address).filter(|_| plan.lanes(address) > 1) else {
            return;
        };
        let lanes_per_line = (LINE_BYTES / info.element.bytes() / step as usize).max(1);
        for lane in (0..plan.lanes(address) as i64).step_by(lanes_per_line) {
            let place =
                self.place(access.buffer, plan.offset(first, distance.wrapping_add(lane.wrapping_mul(step))));
            (self.at.op("memref.prefetch").operands(place))
                .attribute("isWrite", Attribute::bool(module, false))
                .attribute("localityHint", Attribute::integer(Type::integer(module, 32), 2))
                .attribute("isDataCache", Attribute::bool(module, true))
                .build();
        }
    }

    fn load_at(&mut self, buffer: Buffer, address: Expr, mask: Option<Value<'m>>) -> Value<'m> {
        let (plan, lanes) = (self.plan, self.plan.lanes(address));
        let element = self.memref(buffer).ty().element_type();
        let ty = widened(element, lanes);
        let stored = element.as_element().expect("buffers hold elements");
        match (plan.as_ramp(address), mask) {
            _ if lanes == 1 => {
                let place = self.place(buffer, address);
                self.at.op("memref.load").operands(place).value(ty)
            }
            (Some((first, 1)), None) => {
                let place = self.place(buffer, first);
                self.at.op("vector.load").operands(place).value(ty)
            }
            (Some((first, step)), None) if plan.is_channel(buffer, first, step) => {
                let channel = plan.linear(first).constant.rem_euclid(step);
                let pixels = plan.add(plan.offset(first, -channel), plan.lane(lanes * step as usize));
                let pixels = self.load_at(buffer, pixels, None);
                self.shuffle(pixels, (0..lanes as i64).map(|lane| lane * step + channel))
            }
            (Some((first, step)), None) if (1..=MOST_SHUFFLED_STRIDE).contains(&step.unsigned_abs()) => {
                self.load_shuffled(buffer, first, step, lanes)
            }
            (Some((first, step)), None) => {
                let each = (0..lanes as i64)
                    .map(|lane| self.load_at(buffer, plan.offset(first, lane.wrapping_mul(step)), None));
                let scalars: Vec<_> = each.collect();
                self.assemble(&scalars)
            }
            (Some((first, 1)), Some(mask)) => {
                let (place, zero) = (self.place(buffer, first), self.number(stored, 0, lanes));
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
    fn load_shuffled(&mut self, buffer: Buffer, first: Expr, step: i64, lanes: usize) -> Value<'m> {
        let (plan, width) = (self.plan, lanes as i64);
        let (low, high) = (0.min(step * (width - 1)), 0.max(step * (width - 1)));
        let mut gathered = None;
        for start in (low..=high).step_by(lanes).map(|start| start.min(high + 1 - width)) {
            let part = self.load_at(buffer, plan.add(plan.offset(first, start), plan.lane(lanes)), None);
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
        let (value, memref) = (self.to_stored(value), self.memref(buffer));
        match self.affine_map(&target.subscripts) {
            Some((map, operands)) => {
                self.at
                    .op("affine.store")
                    .operands([value, memref])
                    .operands(operands)
                    .attribute("map", map)
                    .build();
            }
            None => {
                let address = self.address(target);
                self.store_at(buffer, address, value);
            }
        }
    }

    fn store_at(&mut self, buffer: Buffer, address: Expr, value: Value<'m>) {
        let (plan, lanes) = (self.plan, lanes_of(value));
        match (plan.as_ramp(address), self.mask) {
            (Some((first, step)), None) if lanes > 1 && step == -1 => {
                let reversed = self.shuffle(value, (0..lanes as i64).rev());
                self.store_at(
                    buffer,
                    plan.add(plan.offset(first, 1 - lanes as i64), plan.lane(lanes)),
                    reversed,
                );
            }
            (Some((first, step)), None) if lanes > 1 && step != 1 => {
                for lane in 0..lanes {
                    self.store_at(
                        buffer,
                        plan.offset(first, step.wrapping_mul(lane as i64)),
                        self.extract(value, lane),
                    );
                }
            }
            (Some((first, _)), mask) if lanes == 1 || mask.is_none() => {
                let place = self.place(buffer, first);
                self.at
                    .op(if lanes == 1 { "memref.store" } else { "vector.store" })
                    .operand(value)
                    .operands(place)
                    .build();
            }
            (Some((first, 1)), Some(mask)) => {
                let place = self.place(buffer, first);
                self.at.op("vector.maskedstore").operands(place).operands([mask, value]).build();
            }
            (_, mask) => {
                let places = self.scattered(buffer, address, mask, lanes);
                self.at.op("vector.scatter").operands(places).operand(value).build();
            }
        }
    }
}
