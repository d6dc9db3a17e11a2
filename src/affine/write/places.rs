//! Chooses the memref and the subscripts through which an access reaches its elements.

use super::Writer;
use crate::ir::{Attribute, NewOp, Type, Value};
use crate::loops::{Access, Buffer, Expr, Node};
use crate::model::{Size, shape};

pub struct Place<'m> {
    pub memref: Value<'m>,
    pub subscripts: Vec<Expr>,
}

impl<'m> Writer<'_, 'm> {
    /// A view of a memref's elements in another shape.
    pub(super) fn reshaped(&self, memref: Value<'m>, ty: Type<'m>) -> Value<'m> {
        let sizes = ty.shape().and_then(|sizes| shape::known(&sizes)).expect("a buffer's sizes are known");
        let strides: Vec<_> =
            (1..=sizes.len()).map(|axis| sizes[axis..].iter().product::<usize>() as i64).collect();
        let list = |numbers: &[i64]| Attribute::i64_array(self.at.module, numbers);
        (self.at.op("memref.reinterpret_cast").operand_segments(&[&[memref], &[], &[], &[]]))
            .attribute("static_offsets", list(&[0]))
            .attribute("static_sizes", list(&Vec::from_iter(sizes.iter().map(|&size| size as i64))))
            .attribute("static_strides", list(&strides))
            .value(ty)
    }

    /// A place in the buffer as one row, where a vector may run past the end of an axis.
    pub(super) fn flat_place(&mut self, buffer: Buffer, address: Expr) -> Place<'m> {
        let (mut memref, info) = (self.memref(buffer), self.plan.buffer(buffer));
        if info.shape.len() != 1 {
            let ty = Type::memref(memref.ty().element_type(), &[Size::Known(info.count())]);
            let flat = self.flat.get(&memref).copied().unwrap_or_else(|| self.reshaped(memref, ty));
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
            let ends = point.last().map(|&last| plan.interval(last)).zip(shape.last());
            ends.is_some_and(|(last, &size)| last.low >= 0 && last.high <= size as i64 - width as i64)
        };
        let point = (self.along_row(access, address).filter(is_no_dearer))
            .or_else(|| Some(plan.unflatten(address, shape)).filter(is_no_dearer).filter(within_row));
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
