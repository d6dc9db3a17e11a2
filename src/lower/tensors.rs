//! Each tensor op as a view or a kernel.

use super::translate::Translator;
use super::view::{self, View};
use crate::dialect::{Bound, ToyOp, tensor_type};
use crate::ir::{Op, Value};
use crate::loops::{self, Check, Expr, Index, Interval, Node};
use crate::model::Elementwise::*;
use crate::model::{Element, Fault, Size, TensorType, shape};

/// Views of views are computed once their subscripts have grown to this many nodes.
pub(super) const MOST_VIEW_NODES: usize = 64;

pub(super) fn type_of(value: Value) -> TensorType {
    tensor_type(value.ty()).expect("shape inference checked that this is a ranked tensor")
}

/// Whether nothing but reductions and products reads a tensor, perhaps through other views of it.
fn is_only_reduced(value: Value) -> bool {
    value.users().into_iter().all(|user| match ToyOp::decode_unless_constant(user) {
        Some(ToyOp::Reduce { .. } | ToyOp::Cumsum { .. } | ToyOp::MatMul) => true,
        Some(ToyOp::Reshape { .. } | ToyOp::NewAxis { .. } | ToyOp::Slice { .. } | ToyOp::Convert) => {
            is_only_reduced(user.result(0))
        }
        _ => false,
    })
}

impl<'m> Translator<'_, 'm> {
    pub(super) fn tensor_op(&mut self, op: Op<'m>, kind: ToyOp) -> View {
        let plan = self.plan;
        let result = type_of(op.result(0));
        match kind {
            ToyOp::Elementwise(kind) if kind.reinterprets() => {
                self.elementwise(op, loops::Op::Reinterpret(result.element))
            }
            ToyOp::Elementwise(kind) => self.elementwise(op, loops::Op::Map(kind)),
            ToyOp::Convert => self.elementwise(op, loops::Op::Cast(result.element)),
            ToyOp::Broadcast => self.broadcast(op),
            ToyOp::Reshape { open } => self.reshape(op, open),
            ToyOp::Dim { axis } => View::scalar(plan.length(self.view(op, 0).axes[axis])),
            ToyOp::SameLength => {
                let [a, b] = [0, 1].map(|operand| self.position(self.scalar(op, operand)));
                View::scalar(self.same_length(a, b))
            }
            ToyOp::Mask { axis } => self.select(op, axis),
            ToyOp::Transpose { axes } => {
                let input = self.view(op, 0);
                let order = axes.unwrap_or_else(|| shape::reversed_axes(input.axes.len()));
                let view = View { axes: order.iter().map(|&axis| input.axes[axis]).collect(), ..input };
                // Unoptimised, a transpose is a loop nest of its own, as it is in the tutorial.
                if self.options.level == 0 { self.define(&view) } else { view }
            }
            ToyOp::NewAxis { axis } => {
                let mut view = self.view(op, 0);
                view.axes.insert(axis, plan.axis(1));
                view
            }
            ToyOp::Take { axis, from_end } => self.take(op, axis, from_end),
            ToyOp::Slice { axis, start, stop, step } => self.slice(op, axis, [start, stop], step),
            ToyOp::Concat { axis } => self.concat(op, axis),
            ToyOp::Reduce { op: reduction, axes } => self.reduce(op, reduction, &axes),
            ToyOp::MatMul => self.matmul(op),
            ToyOp::Cumsum { axis } => self.cumsum(&self.view(op, 0), axis),
            ToyOp::Generate => self.generate(op),
            ToyOp::Fold(reduction) => self.fold(op, reduction),
            _ => unreachable!("{kind:?} is not among the ops that shape inference leaves"),
        }
    }

    /// Without operands for its dynamic sizes, the result keeps the input's lengths there.
    fn broadcast(&mut self, op: Op<'m>) -> View {
        let (plan, stated) = (self.plan, type_of(op.result(0)).shape);
        let sizes = if op.operand_count() > 1 {
            self.checked_shape(&stated, self.scalars(op, 1))
        } else {
            let own = self.lengths(&self.view(op, 0));
            let size = |(axis, size): (usize, &Size)| {
                size.known().map_or_else(|| own[axis + own.len() - stated.len()], |size| plan.size(size))
            };
            stated.iter().enumerate().map(size).collect()
        };
        let axes: Vec<_> = sizes.into_iter().map(|size| plan.axis_over(size)).collect();
        self.check_fit(&axes, op.operand(0));
        View { element: self.view(op, 0).broadcast(plan, &axes), axes }
    }

    /// New axes for the shape that these broadcast to.
    fn broadcast_axes(&mut self, shapes: &[(&[Index], &[Size])]) -> Vec<Index> {
        let rank = shapes.iter().map(|shape| shape.0.len()).max().unwrap_or(0);
        let mut axis_from_end = |back: usize| {
            let fixed = shapes.iter().filter_map(|&(axes, sizes)| {
                let position = axes.len().checked_sub(back + 1)?;
                (sizes[position] != Size::Known(1)).then_some(axes[position])
            });
            let axis = fixed.reduce(|a, b| self.unify(a, b));
            axis.map_or_else(|| self.plan.axis(1), |axis| self.plan.renewed(axis))
        };
        (0..rank).rev().map(&mut axis_from_end).collect()
    }

    fn elementwise(&mut self, op: Op<'m>, kind: loops::Op) -> View {
        let plan = self.plan;
        let inputs: Vec<_> =
            (0..op.operand_count()).map(|at| (self.view(op, at), type_of(op.operand(at)))).collect();
        let shapes: Vec<_> = inputs.iter().map(|(view, ty)| (&view.axes[..], &ty.shape[..])).collect();
        let axes = self.broadcast_axes(&shapes);
        let operands: Vec<_> = inputs.iter().map(|input| input.0.broadcast(plan, &axes)).collect();
        let view = View { element: self.checked(kind, &operands), axes };
        // Index arithmetic stays in sight, so that subscripts can be compared and proved in range.
        let is_index_arithmetic = view.axes.is_empty()
            && matches!(plan.element(view.element), Element::I64 | Element::Bool)
            && !plan.may_fail(view.element)
            && (!plan.has_loads(view.element) || matches!(plan.node(view.element), Node::Linear(_)))
            && plan.nodes(view.element).len() <= MOST_VIEW_NODES;
        // A sum of bytes would otherwise start by storing each in 64 bits. The optimiser would fuse them itself.
        let is_term = self.options.level == 0
            && matches!(kind, loops::Op::Cast(_))
            && !view.axes.is_empty()
            && is_only_reduced(op.result(0));
        if is_index_arithmetic || is_term { view } else { self.define(&view) }
    }

    /// An operation with the check that it needs, if any.
    pub(super) fn checked(&self, kind: loops::Op, operands: &[Expr]) -> Expr {
        let (plan, value) = (self.plan, self.plan.apply(kind, operands));
        let (test, fault) = match kind {
            _ if plan.element(value).is_float() => return value,
            loops::Op::Map(FloorDiv | Mod) => (Ne, Fault::DivisionByZero),
            loops::Op::Map(Pow) => (Ge, Fault::NegativePower),
            _ => return value,
        };
        let holds = plan.binary(test, operands[1], plan.integer(plan.element(value), 0));
        plan.guard(self.condition(holds, &fault.to_string(), &[]), value)
    }

    /// `0 <= position <= size - margin`.
    fn range_check(&self, position: Expr, size: Expr, margin: i64, message: &'static str) -> Check {
        let plan = self.plan;
        let below = plan.binary(Le, position, plan.offset(size, -margin));
        self.condition(
            plan.binary(And, plan.binary(Ge, position, plan.int(0)), below),
            message,
            &[position, size],
        )
    }

    fn take(&mut self, op: Op<'m>, axis: usize, from_end: bool) -> View {
        const MESSAGE: &str = "index %lld is out of range for an axis of size %lld";
        let (plan, input) = (self.plan, self.view(op, 0));
        let mut index = self.view(op, 1).renewed(plan);
        let size = plan.length(input.axes[axis]);
        index.element = plan.advance(index.element, size, from_end.into());
        if index.axes.is_empty() {
            index.element = self.position(index.element);
            self.require(self.range_check(index.element, size, 1, MESSAGE));
        } else {
            let element = plan.guard(self.range_check(index.element, size, 1, MESSAGE), index.element);
            if plan.may_fail(element) {
                // Once checked, an index needs no more bits than the axis's size has.
                let is_narrow = i32::try_from(view::capacity(plan, input.axes[axis])).is_ok();
                let element = plan.cast(element, if is_narrow { Element::I32 } else { Element::I64 });
                index = self.define(&View { element, ..index });
                index.element = plan.cast(index.element, Element::I64);
            } else if !plan.has_loads(element) {
                // An assignment tells a gather, which may repeat, by the load in its subscript.
                index = self.define(&index);
            }
        }
        let view = input.replace_axis(plan, axis, &index.axes, index.element);
        // One element is read at once, so that it does not keep a whole copy alive.
        let is_variable = op.result(0).ty().toy_var_content().is_some();
        if view.axes.is_empty() && !is_variable { self.define(&view) } else { view }
    }

    fn slice(&mut self, op: Op<'m>, axis: usize, bounds: [Option<Bound>; 2], step: i64) -> View {
        let (plan, input) = (self.plan, self.view(op, 0));
        let (size, capacity) = (plan.length(input.axes[axis]), view::capacity(plan, input.axes[axis]));
        let mut operands = 1..;
        let [start, stop] = bounds.map(|bound| {
            let (bound, operand) = bound.and_then(|bound| Some((bound, operands.next()?)))?;
            let offset = plan.advance(self.scalar(op, operand), size, bound.from_end.into());
            Some(self.slice_bound(offset, size, capacity))
        });
        let (first, distance) = if step > 0 {
            let first = start.unwrap_or(plan.int(0));
            (first, plan.sub(stop.unwrap_or(size), first))
        } else {
            let last = plan.offset(size, -1);
            let first = start.map_or(last, |start| plan.binary(Minimum, start, last));
            (first, plan.sub(first, stop.unwrap_or(plan.int(-1))))
        };
        // Any longer step takes one element too.
        let stride = (step.unsigned_abs() as usize).min(capacity + 1);
        let distance = plan.extent(plan.axis_over(distance));
        let mut new = plan.bounded_axis(plan.pieces(distance, stride), capacity.div_ceil(stride));
        if self.fixed_room(size).is_some() {
            self.learn_room(plan.length(new), view::capacity(plan, new));
        }
        if let Size::Known(length) = type_of(op.result(0)).shape[axis] {
            new = self.unify(plan.axis(length), new);
        }
        input.replace_axis(
            plan,
            axis,
            &[new],
            plan.advance(first, plan.at(new), step.signum() * stride as i64),
        )
    }

    /// A checked bound, which is known to be small enough for arithmetic on it not to overflow.
    fn slice_bound(&mut self, offset: Expr, size: Expr, capacity: usize) -> Expr {
        const MESSAGE: &str = "slice bound %lld is out of range for an axis of size %lld";
        let bound = self.position(offset);
        self.require(self.range_check(bound, size, 0, MESSAGE));
        self.bounded(bound, Interval { low: 0, high: capacity as i64 })
    }

    fn concat(&mut self, op: Op<'m>, axis: usize) -> View {
        let (plan, ty) = (self.plan, type_of(op.result(0)));
        let parts: Vec<_> = (0..op.operand_count()).map(|operand| self.view(op, operand)).collect();
        let mut sizes = self.lengths(&parts[0]);
        for part in &parts[1..] {
            for other in (0..sizes.len()).filter(|&other| other != axis) {
                sizes[other] = self.same_length(sizes[other], plan.length(part.axes[other]));
            }
        }
        let total = plan.combination(parts.iter().map(|part| (plan.length(part.axes[axis]), 1)), 0);
        sizes[axis] = ty.shape[axis].known().map_or_else(|| self.size(total), |size| plan.size(size));
        if ty.shape[axis] == Size::Dynamic
            && let Some(grown) = self.grown(
                op,
                axis,
                &Vec::from_iter(parts.iter().map(|part| self.canonical_view(part))),
                sizes[axis],
            )
        {
            return grown;
        }
        let whole = View::of(plan, self.local(plan.describe(ty.element, sizes)));
        self.store_parts(&whole, axis, plan.int(0), &parts);
        whole
    }

    /// Stores tensors one after another along an axis, from `offset` on.
    pub(super) fn store_parts(&mut self, whole: &View, axis: usize, mut offset: Expr, parts: &[View]) {
        let plan = self.plan;
        for part in parts {
            let along = plan.renewed(part.axes[axis]);
            self.store(&whole.replace_axis(plan, axis, &[along], plan.add(plan.at(along), offset)), part);
            offset = plan.add(offset, plan.length(along));
        }
    }

    fn matmul(&mut self, op: Op<'m>) -> View {
        let plan = self.plan;
        let [a, b] = [0, 1].map(|operand| self.view(op, operand).renewed(plan));
        let [a_type, b_type] = [0, 1].map(|operand| type_of(op.operand(operand)));
        let (a_batch, a_matrix) = a.axes.split_at(a.axes.len().saturating_sub(2));
        let (b_batch, b_matrix) = b.axes.split_at(b.axes.len().saturating_sub(2));
        let (rows, columns) = (&a_matrix[..a_matrix.len() - 1], &b_matrix[1..]);
        let inner = self.unify(a_matrix[rows.len()], b_matrix[0]);
        let batch = self.broadcast_axes(&[(a_batch, &a_type.shape), (b_batch, &b_type.shape)]);
        let left = a.broadcast(plan, &[&batch, rows, &[inner]].concat());
        let right = b.broadcast(plan, &[&batch[..], &[inner], columns].concat());
        let (plus, times) = if a_type.element == Element::Bool { (Or, And) } else { (Add, Mul) };
        let element = self.folded(plus, &[inner], plan.binary(times, left, right));
        self.define(&View { axes: [&batch, rows, columns].concat(), element })
    }
}
