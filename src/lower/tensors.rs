//! Each tensor op as a view or a kernel.

use super::translate::Translator;
use super::view::{self, View};
use crate::dialect::{Bound, ToyOp, tensor_type};
use crate::ir::{Op, Value};
use crate::loops::{self, Check, Expr, Index, Interval, Node, Reduce};
use crate::model::Elementwise::{self, *};
use crate::model::{Element, Reduction, Size, TensorType, shape};

/// Views of views are computed once their subscripts have grown to this many nodes.
const MOST_VIEW_NODES: usize = 64;

pub(super) fn type_of(value: Value) -> TensorType {
    tensor_type(value.ty()).expect("shape inference checked that this is a ranked tensor")
}

pub(super) fn sizes_of(value: Value) -> Vec<usize> {
    shape::known(&type_of(value).shape).expect("shape inference checked that the sizes are known")
}

/// The operation that a reduction repeats.
pub(super) fn step_of(reduction: Reduction) -> Elementwise {
    match reduction {
        Reduction::Sum | Reduction::Mean => Add,
        Reduction::Prod => Mul,
        Reduction::Max | Reduction::ArgMax => Maximum,
        Reduction::Min | Reduction::ArgMin => Minimum,
        Reduction::Any => Or,
        Reduction::All => And,
    }
}

/// Whether nothing but reductions and products reads a tensor, perhaps through other views of it.
fn is_only_reduced(value: Value) -> bool {
    value.users().into_iter().all(|user| match ToyOp::decode_unless_constant(user) {
        Some(ToyOp::Reduce { .. } | ToyOp::Cumsum { .. } | ToyOp::MatMul) => true,
        Some(ToyOp::Reshape | ToyOp::NewAxis { .. } | ToyOp::Slice { .. } | ToyOp::Convert) => {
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
            ToyOp::Elementwise(kind) => self.elementwise(op, loops::Op::Map(kind)),
            ToyOp::Convert => self.elementwise(op, loops::Op::Cast(result.element)),
            ToyOp::Broadcast => {
                let axes = view::axes(plan, &sizes_of(op.result(0)));
                View { element: self.view(op, 0).broadcast(plan, &axes), axes }
            }
            ToyOp::Reshape => self.reshape(op),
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
            ToyOp::Reduce { op: reduction, axes } => self.reduce(&self.view(op, 0), reduction, &axes),
            ToyOp::MatMul => self.matmul(op),
            ToyOp::Cumsum { axis } => self.cumsum(&self.view(op, 0), axis),
            ToyOp::Generate => self.generate(op),
            ToyOp::Fold(reduction) => self.fold(op, reduction),
            _ => unreachable!("{kind:?} is not among the ops that shape inference leaves"),
        }
    }

    /// An axis for two that must be equally long.
    pub(super) fn unify(&mut self, a: Index, b: Index) -> Index {
        let lengths = [a, b].map(|axis| view::length(self.plan, axis));
        self.check(self.plan.binary(Eq, lengths[0], lengths[1]), "lengths %lld and %lld differ", &lengths);
        if self.plan.known_extent(a).is_some() || self.plan.known_extent(b).is_none() { a } else { b }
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
            axis.map_or_else(|| self.plan.axis(1), |axis| view::renewed(self.plan, axis))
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
        let (test, message) = match kind {
            _ if plan.element(value).is_float() => return value,
            loops::Op::Map(FloorDiv | Mod) => (Ne, "integer division by zero"),
            loops::Op::Map(Pow) => (Ge, "an integer cannot be raised to a negative power"),
            _ => return value,
        };
        let holds = plan.binary(test, operands[1], plan.integer(plan.element(value), 0));
        plan.guard(self.condition(holds, message, &[]), value)
    }

    fn reshape(&mut self, op: Op<'m>) -> View {
        let (plan, sizes) = (self.plan, sizes_of(op.result(0)));
        let axes = view::axes(plan, &sizes);
        let point = plan.unflatten(plan.flatten(&plan.points(&axes), &sizes), &sizes_of(op.operand(0)));
        let view = View { element: self.view(op, 0).at(plan, &point), axes };
        if plan.nodes(view.element).len() > MOST_VIEW_NODES { self.define(&view) } else { view }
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
        let size = view::length(plan, input.axes[axis]);
        index.element = plan.advance(index.element, size, from_end.into());
        if index.axes.is_empty() {
            index.element = self.scopes.position(index.element);
            let check = self.range_check(index.element, size, 1, MESSAGE);
            self.check(check.holds, MESSAGE, &check.values);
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
        let (size, capacity) = (view::length(plan, input.axes[axis]), view::capacity(plan, input.axes[axis]));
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
        let mut new = plan.bounded_axis(plan.pieces(distance, stride), capacity.div_ceil(stride));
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
        let (plan, bound) = (self.plan, self.scopes.position(offset));
        let check = self.range_check(bound, size, 0, MESSAGE);
        self.check(check.holds, MESSAGE, &check.values);
        let known = plan.interval(bound);
        if [known.low, known.high].iter().all(|end| end.unsigned_abs() < 1 << 56) {
            return bound;
        }
        self.scopes.narrowed(bound, Interval { low: 0, high: capacity as i64 })
    }

    fn concat(&mut self, op: Op<'m>, axis: usize) -> View {
        let plan = self.plan;
        let whole = self.result_storage(op).0[0].view().clone();
        let mut offset = 0;
        for operand in 0..op.operand_count() {
            let size = sizes_of(op.operand(operand))[axis];
            let along = plan.axis(size);
            let part = whole.replace_axis(plan, axis, &[along], plan.offset(plan.at(along), offset));
            self.store(&part, &self.view(op, operand));
            offset += size as i64;
        }
        whole
    }

    fn folded(&self, op: Elementwise, indices: &[Index], term: Expr) -> Expr {
        let init = self.plan.identity(op, self.plan.element(term));
        let around = |body, &index| self.plan.reduce(Reduce { op, index, init, body, regroups: true });
        indices.iter().rev().fold(term, around)
    }

    pub(super) fn check_not_empty(&mut self, reduction: Reduction, index: Index) {
        let message = match reduction {
            Reduction::Max => "there are no elements to take the max of",
            Reduction::Min => "there are no elements to take the min of",
            Reduction::ArgMax => "there are no elements to take the argmax of",
            Reduction::ArgMin => "there are no elements to take the argmin of",
            _ => return,
        };
        let range = self.plan.index(index);
        self.check(self.plan.binary(Lt, range.start, range.stop), message, &[]);
    }

    fn reduce(&mut self, input: &View, reduction: Reduction, positions: &[usize]) -> View {
        let (plan, input) = (self.plan, input.renewed(self.plan));
        let folded: Vec<_> = positions.iter().map(|&position| input.axes[position]).collect();
        let axes: Vec<_> = input.axes.iter().copied().filter(|axis| !folded.contains(axis)).collect();
        folded.iter().for_each(|&axis| self.check_not_empty(reduction, axis));
        let total =
            self.define(&View { axes, element: self.folded(step_of(reduction), &folded, input.element) });
        match reduction {
            Reduction::Mean => {
                let count =
                    folded.iter().fold(plan.int(1), |count, &axis| plan.mul(count, view::length(plan, axis)));
                let element = plan.binary(Div, total.element, plan.cast(count, plan.element(total.element)));
                self.define(&View { element, ..total })
            }
            Reduction::ArgMax | Reduction::ArgMin => self.first_position(&input, &folded, total),
            _ => total,
        }
    }

    /// The least position that holds the extreme value or a NaN. As a second reduction it vectorises.
    fn first_position(&mut self, input: &View, folded: &[Index], extreme: View) -> View {
        let plan = self.plan;
        let own: Vec<_> = folded.iter().map(|&axis| view::renewed(plan, axis)).collect();
        let element = plan.substitute(input.element, folded.iter().copied().zip(plan.points(&own)));
        let mut is_found = plan.binary(Eq, element, extreme.element);
        if plan.element(element).is_float() {
            is_found = plan.binary(Or, is_found, plan.unary(IsNan, element));
        }
        let within = |outer, &axis| plan.add(plan.mul(outer, view::length(plan, axis)), plan.at(axis));
        let is_narrow = plan.element(element).bytes() < 8 && plan.volume(&own) < f64::from(i32::MAX);
        let counter = if is_narrow { Element::I32 } else { Element::I64 };
        let position = plan.cast(own.iter().fold(plan.int(0), within), counter);
        let candidate = plan.select(is_found, position, plan.identity(Minimum, counter));
        self.define(&View {
            element: plan.cast(self.folded(Minimum, &own, candidate), Element::I64),
            ..extreme
        })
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
