//! Memrefs, and the ops that make and access them.

use super::Reader;
use super::maps::map_in;
use super::types::{sizes_of, stated_element, stated_range};
use crate::dialect::attributes;
use crate::ir::{Op, Value};
use crate::loops::{Access, Block, BufferInfo, Kernel, Order, Storage};
use crate::model::{Element, Tensor};

impl<'m> Reader<'_, 'm> {
    /// A register for a scalar, and memory for a memref. Only a register has no axis.
    pub(super) fn describe(&self, value: Value<'m>, element: Element) -> BufferInfo {
        let sizes = sizes_of(value.ty()).map(|sizes| if sizes.is_empty() { vec![1] } else { sizes });
        self.plan.describe(element, sizes.unwrap_or_default())
    }

    fn describe_result(&self, op: Op<'m>) -> BufferInfo {
        let element = stated_element(op.result(0).ty(), op.attribute(attributes::ELEMENT));
        let values = stated_range(op).filter(|_| element.is_integer());
        BufferInfo { values, ..self.describe(op.result(0), element) }
    }

    /// C front ends keep each scalar variable in a memref of one element.
    pub(super) fn allocate(&mut self, op: Op<'m>) {
        let (memref, mut info) = (op.result(0), self.describe_result(op));
        let is_by_element = |user: Op| {
            let names = ["affine.load", "affine.store", "memref.load", "memref.store", "memref.dealloc"];
            names.contains(&user.name()) || user.name() == "toy.debug_variable"
        };
        if info.count() == 1 && memref.users().into_iter().all(is_by_element) {
            (info.shape, info.storage) = (Vec::new(), Storage::Register);
        }
        self.buffers.insert(memref, self.scopes.declare(info));
    }

    pub(super) fn global(&mut self, op: Op<'m>) {
        let contents = self.callees.constant(op).and_then(|contents| contents.as_tensor());
        let (contents, info) = (contents.expect("the global is a constant"), self.describe_result(op));
        let contents = match (contents, info.element) {
            (Tensor::I8(bytes), Element::U8) => Tensor::U8(bytes.mapv(|byte| byte as u8).into()),
            (Tensor::I8(bytes), Element::Bool) => Tensor::Bool(bytes.mapv(|byte| byte != 0).into()),
            (contents, _) => contents,
        };
        let buffer = self.plan.add_buffer(BufferInfo { storage: Storage::Global(contents), ..info });
        self.buffers.insert(op.result(0), buffer);
    }

    /// The element that an op names with its operand number `memref` and those after it.
    fn access(&self, op: Op<'m>, memref: usize) -> Access {
        let operands = op.operands();
        let (buffer, indices) = (self.buffers[&operands[memref]], &operands[memref + 1..]);
        let mut subscripts = match op.name().starts_with("affine.") {
            true => self.apply_map(&map_in(op, "map"), indices),
            false => indices.iter().map(|index| self.values[index]).collect(),
        };
        subscripts.resize(self.plan.buffer(buffer).shape.len(), self.plan.int(0));
        Access { buffer, subscripts }
    }

    pub(super) fn load(&mut self, op: Op<'m>) {
        let value = self.as_type_of(op.result(0), self.plan.load(self.access(op, 0)));
        self.define(op, value);
    }

    pub(super) fn store(&mut self, op: Op<'m>) {
        self.push_store(self.access(op, 1), self.values[&op.operand(0)]);
    }

    pub(super) fn copy(&mut self, op: Op<'m>) {
        let (plan, site) = (self.plan, self.plan.site.get());
        let [source, target] = [0, 1].map(|operand| self.buffers[&op.operand(operand)]);
        let axes: Vec<_> = plan.buffer(target).shape.iter().map(|&size| plan.axis(size)).collect();
        let at = |buffer| Access { buffer, subscripts: plan.points(&axes) };
        let value = plan.cast(plan.load(at(source)), plan.buffer(target).element);
        let nest = Block::from(Kernel::store(at(target), value, site)).in_loops(&axes, Order::Written, site);
        self.scopes.block().append(nest);
    }
}
