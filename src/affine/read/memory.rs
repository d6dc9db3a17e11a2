//! Memrefs, and the ops that make and access them.

use super::Reader;
use super::maps::map_in;
use super::types::{sizes_of, stated_element, stated_range};
use crate::dialect::attributes;
use crate::ir::{Op, Value};
use crate::loops::{
    Access, Argument, Block, BufferInfo, Call, Callee, Expr, Kernel, Order, Statement, Storage,
};
use crate::model::{Element, Size, Tensor};

impl<'m> Reader<'_, 'm> {
    /// A register for a scalar, and memory for a memref. Only a register has no axis.
    ///
    /// `dynamic` has an expression for each of its run-time sizes.
    pub(super) fn describe(
        &self,
        value: Value<'m>,
        element: Element,
        dynamic: impl IntoIterator<Item = Expr>,
    ) -> BufferInfo {
        let (plan, mut dynamic) = (self.plan, dynamic.into_iter());
        let sizes =
            sizes_of(value.ty()).map(|sizes| if sizes.is_empty() { vec![Size::Known(1)] } else { sizes });
        let size = |size: Size| {
            size.known().map(|size| plan.size(size)).or_else(|| dynamic.next()).expect("each `?` has a size")
        };
        let shape: Vec<_> = sizes.into_iter().flatten().map(size).collect();
        plan.note_sizes(&shape);

        let info = plan.describe(element, shape);
        if value.ty().is_memref() && is_returned(value) {
            BufferInfo { storage: Storage::Returned, ..info }
        } else {
            info
        }
    }

    /// The op's operands from `first` on start with its result's run-time sizes.
    fn describe_result(&self, op: Op<'m>, first: usize) -> BufferInfo {
        let element = stated_element(op.result(0).ty(), op.attribute(attributes::ELEMENT));
        let values = stated_range(op).filter(|_| element.is_integer());
        let sizes = op.operands().into_iter().skip(first).map(|size| self.values[&size]);
        BufferInfo { values, ..self.describe(op.result(0), element, sizes) }
    }

    /// A view that states a parameter's sizes takes the parameter's place.
    pub(super) fn restate(&mut self, op: Op<'m>) {
        let own = self.buffers[&op.operand(0)];
        let sizes = op.operands().into_iter().skip(1).map(|size| self.values[&size]);
        let buffer = self.plan.add_buffer(self.describe(op.result(0), self.plan.buffer(own).element, sizes));
        self.buffers.insert(op.result(0), buffer);
        self.restated.insert(own, buffer);
    }

    pub(super) fn dimension(&mut self, op: Op<'m>) {
        let axis = op.operand(1).as_constant().expect("the axis is a constant");
        self.values.insert(op.result(0), self.plan.buffer(self.buffers[&op.operand(0)]).shape[axis as usize]);
    }

    pub(super) fn give(&mut self, op: Op<'m>) {
        let (buffer, address) = (self.buffers[&op.operand(0)], self.scopes.register(Element::I64));
        let (arguments, results) = (vec![Argument::Tensor(buffer)], vec![address, buffer]);
        self.scopes.push(Statement::Call(Call {
            callee: Callee::Give,
            arguments,
            results,
            site: self.plan.site.get(),
        }));
        self.receive(op.result(0), address);
    }

    pub(super) fn take(&mut self, op: Op<'m>) {
        let buffer = self.scopes.declare(self.describe_result(op, 1));
        let (arguments, results) = (vec![Argument::Scalar(self.values[&op.operand(0)])], vec![buffer]);
        self.scopes.push(Statement::Call(Call {
            callee: Callee::Take,
            arguments,
            results,
            site: self.plan.site.get(),
        }));
        self.buffers.insert(op.result(0), buffer);
    }

    /// C front ends keep each scalar variable in a memref of one element.
    pub(super) fn allocate(&mut self, op: Op<'m>) {
        let (memref, mut info) = (op.result(0), self.describe_result(op, 0));
        if matches!(info.storage, Storage::Returned) {
            self.buffers.insert(memref, self.plan.add_buffer(info));
            return;
        }
        let is_by_element = |user: Op| {
            let names = ["affine.load", "affine.store", "memref.load", "memref.store", "memref.dealloc"];
            names.contains(&user.name()) || user.name() == "toy.debug_variable"
        };
        if info.shape.iter().all(|&size| size == self.plan.int(1))
            && memref.users().into_iter().all(is_by_element)
        {
            (info.shape, info.storage) = (Vec::new(), Storage::Register);
        }
        self.buffers.insert(memref, self.scopes.declare(info));
    }

    pub(super) fn global(&mut self, op: Op<'m>) {
        let contents = self.callees.constant(op).and_then(|contents| contents.as_tensor());
        let (contents, info) = (contents.expect("the global is a constant"), self.describe_result(op, 0));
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
        let axes = plan.axes_of(target);
        let at = |buffer| Access { buffer, subscripts: plan.points(&axes) };
        let value = plan.cast(plan.load(at(source)), plan.buffer(target).element);
        let nest = Block::from(Kernel::store(at(target), value, site)).in_loops(&axes, Order::Written, site);
        self.scopes.block().append(nest);
    }
}

fn is_returned(memref: Value) -> bool {
    memref.users().iter().any(|user| {
        user.name() == "func.return" || user.name() == "memref.cast" && is_returned(user.result(0))
    })
}
