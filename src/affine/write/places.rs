//! Chooses the memref and the subscripts through which an access reaches its elements.

use super::{Writer, memref_type};
use crate::ir::{NewOp, Value};
use crate::loops::{Access, Buffer, Expr, Node};

pub struct Place<'m> {
    pub memref: Value<'m>,
    pub subscripts: Vec<Expr>,
}

impl<'m> Writer<'_, 'm> {
    /// An `index` for each size that is no constant.
    pub(super) fn dynamic_sizes(&mut self, shape: &[Expr]) -> Vec<Value<'m>> {
        let plan = self.plan;
        shape
            .iter()
            .filter(|&&size| plan.as_int(size).is_none())
            .map(|&size| self.index_value(size))
            .collect()
    }

    /// A view of a memref's elements in another shape.
    fn reshaped(&mut self, memref: Value<'m>, shape: &[Expr]) -> Value<'m> {
        let sizes = self.dynamic_sizes(shape);
        self.at.memref_view(memref, memref_type(self.plan, memref.ty().element_type(), shape), &sizes)
    }

    /// Says what a buffer's run-time sizes are, where its memref does not show that.
    pub(super) fn state_sizes(&mut self, buffer: Buffer) {
        if !self.plan.is_fixed(buffer) {
            let view = self.reshaped(self.buffers[&buffer], &self.plan.buffer(buffer).shape);
            self.buffers.insert(buffer, view);
        }
    }

    /// A place in the buffer as one row, where a vector may run past the end of an axis.
    pub(super) fn flat_place(&mut self, buffer: Buffer, address: Expr) -> Place<'m> {
        let (mut memref, info) = (self.memref(buffer), self.plan.buffer(buffer));
        if info.shape.len() != 1 {
            let count = info.shape.iter().fold(self.plan.int(1), |count, &size| self.plan.mul(count, size));
            let flat = self.flat.get(&memref).copied().unwrap_or_else(|| self.reshaped(memref, &[count]));
            self.flat.insert(memref, flat);
            memref = flat;
        }
        Place { memref, subscripts: vec![address] }
    }

    /// The place of `width` elements from `address` on, which are among those of `access`.
    ///
    /// It has a subscript for each axis, unless that would take more divisions or cross the end of a row.
    pub(super) fn place(&mut self, access: &Access, address: Expr, width: usize) -> Place<'m> {
        let (plan, shape) = (self.plan, &self.plan.buffer(access.buffer).shape);
        if self.is_plain() {
            return Place { memref: self.memref(access.buffer), subscripts: access.subscripts.clone() };
        }
        let operations = |exprs: &[Expr]| {
            let atoms = exprs.iter().flat_map(|&expr| plan.linear(expr).terms);
            atoms.filter(|&(atom, _)| !matches!(plan.node(atom), Node::Index(_))).count()
        };
        let is_no_dearer = |point: &Vec<Expr>| operations(point) <= operations(&[address]);
        let within_row = |point: &Vec<Expr>| {
            let ends = point.last().zip(shape.last());
            ends.is_some_and(|(&last, &size)| {
                plan.interval(last).low >= 0 && plan.is_at_most(last, width as i64, size)
            })
        };
        let point = (self.along_row(access, address).filter(is_no_dearer)).or_else(|| {
            plan.element_at(access.buffer, address)
                .map(|it| it.subscripts)
                .filter(is_no_dearer)
                .filter(within_row)
        });
        match point {
            Some(subscripts) => Place { memref: self.memref(access.buffer), subscripts },
            None => self.flat_place(access.buffer, address),
        }
    }

    /// The access's own subscripts, moved to `address`, if all its lanes lie in one row.
    fn along_row(&self, access: &Access, address: Expr) -> Option<Vec<Expr>> {
        let (plan, mut point) = (self.plan, access.subscripts.clone());
        let (last, outer) = point.split_last_mut()?;
        let first = if plan.lanes(*last) == 1 { *last } else { plan.as_ramp(*last)?.0 };
        let whole = plan.address(access);
        let start = if plan.lanes(whole) == 1 { whole } else { plan.as_ramp(whole)?.0 };
        let distance = plan.as_int(plan.combination([(address, 1), (start, -1)], 0))?;
        *last = plan.offset(first, distance);
        outer.iter().all(|&subscript| plan.lanes(subscript) == 1).then_some(point)
    }

    /// An access that lacks only its result: `names` are its affine op and its other one.
    pub(super) fn access(
        &mut self,
        [affine, other]: [&'static str; 2],
        stored: Option<Value<'m>>,
        place: Place<'m>,
    ) -> NewOp<'m> {
        match self.affine_map(&place.subscripts) {
            Some(map) => (self.at.op(affine).operands(stored).operand(place.memref))
                .operands(map.operands)
                .attribute("map", map.attribute),
            None => {
                let operands = self.computed(place);
                self.at.op(other).operands(stored).operands(operands)
            }
        }
    }

    /// The memref, and an `index` for each subscript.
    pub(super) fn computed(&mut self, place: Place<'m>) -> Vec<Value<'m>> {
        let indices = place.subscripts.into_iter().map(|subscript| self.index_value(subscript));
        [place.memref].into_iter().chain(indices).collect()
    }
}
