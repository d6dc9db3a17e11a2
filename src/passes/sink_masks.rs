//! Moves a mask down to the reduction or the assignment that it feeds, so that it makes no list.
//!
//! ```text
//! sum(x[m] * y[m])        =>      sum(x * y, where m)
//! a[m] = a[m] + 1         =>      a = where(m, a + 1, a)
//! ```
//!
//! The ops that this leaves unused are for `remove_dead_code`.

use rustc_hash::FxHashMap;

use crate::dialect::{self, ToyOp};
use crate::ir::{Builder, Module, Op, Type, Value};
use crate::model::number::Number;
use crate::model::{Element, Elementwise, Reduction, Size, TensorType, shape};

/// A mask, and where it applies.
#[derive(Clone, Copy, PartialEq)]
struct Selection<'m> {
    mask: Value<'m>,
    /// How many axes follow those that it covers.
    trailing: usize,
}

struct Sinker<'m> {
    module: &'m Module,
    /// For each value that is a selection from a larger one, that one.
    wholes: FxHashMap<Value<'m>, (Value<'m>, Selection<'m>)>,
}

pub fn sink_masks(module: &Module) {
    let mut sinker = Sinker { module, wholes: FxHashMap::default() };
    for op in module.op().walk() {
        if op.name() == "toy.mask" || !sinker.wholes.is_empty() {
            sinker.visit(op);
        }
    }
}

fn type_of(value: Value) -> TensorType {
    dialect::tensor_type(value.ty()).expect("shape inference leaves every tensor ranked")
}

fn rank(value: Value) -> usize {
    type_of(value).shape.len()
}

impl<'m> Sinker<'m> {
    fn visit(&mut self, op: Op<'m>) -> Option<()> {
        let (kind, at) = (ToyOp::decode_unless_constant(op)?, Builder::before(self.module, op));
        if let ToyOp::Mask { axis } = kind {
            let (whole, mask) = (op.operand(0), op.operand(1));
            // An axis of size 1 would broadcast, where its length should be checked.
            let mut sizes = type_of(whole).shape.into_iter().skip(axis).zip(type_of(mask).shape);
            sizes.all(|(a, b)| a == b || ![a, b].contains(&Size::Known(1))).then_some(())?;
            self.wholes
                .insert(op.result(0), (whole, Selection { mask, trailing: rank(whole) - axis - rank(mask) }));
            return Some(());
        }
        let &(whole, selection) = op.operands().iter().find_map(|operand| self.wholes.get(operand))?;
        let position = || rank(op.operand(0)) - selection.trailing - 1;
        match kind {
            ToyOp::Elementwise(_) | ToyOp::Convert => {
                let whole = self.on_all_elements(op, kind, selection)?;
                self.wholes.insert(op.result(0), (whole, selection));
            }
            ToyOp::Reduce { op: reduction, axes }
                if axes.contains(&position()) && op.operand_count() == 1 =>
            {
                let (position, more) = (position(), rank(selection.mask) - 1);
                let spread = |axis: usize| {
                    axis + if axis > position { more } else { 0 }
                        ..=axis + if axis >= position { more } else { 0 }
                };
                let kind = ToyOp::Reduce { op: reduction, axes: axes.into_iter().flat_map(spread).collect() };
                let total =
                    at.toy(&kind).operands([whole, self.aligned(at, selection)]).value(op.result(0).ty());
                self.module.replace(op, &[total]);
            }
            ToyOp::Dim { axis } if axis == position() => {
                let mask = selection.mask;
                self.check_lengths(op, whole, selection);
                let ones =
                    at.toy(&ToyOp::Convert).operand(mask).value(self.ty(Element::I64, type_of(mask).shape));
                let kind = ToyOp::Reduce { op: Reduction::Sum, axes: (0..rank(mask)).collect() };
                self.module.replace(op, &[at.toy(&kind).operand(ones).value(op.result(0).ty())]);
            }
            ToyOp::Assign { combine: None }
                if self.wholes.contains_key(&op.operand(0)) && !may_repeat(whole) =>
            {
                let new = self.unselected(at, op.operand(1), selection)?;
                let old = at.toy(&ToyOp::Read).operand(whole).value(dialect::content(whole.ty()));
                op.set_operands(&[whole, self.choice(at, selection, new, old)?]);
            }
            _ => {}
        }
        Some(())
    }

    /// Keeps the check that a mask is as long as what it selects from, where nothing else reads the two together.
    fn check_lengths(&self, op: Op<'m>, whole: Value<'m>, Selection { mask, trailing }: Selection<'m>) {
        let (at, scalar) = (Builder::before(self.module, op), self.ty(Element::I64, Vec::new()));
        let first = rank(whole) - trailing - rank(mask);
        for axis in 0..rank(mask) {
            let axes = [(whole, first + axis), (mask, axis)];
            if axes.iter().any(|&(value, axis)| type_of(value).shape[axis] == Size::Dynamic) {
                let lengths =
                    axes.map(|(value, axis)| at.toy(&ToyOp::Dim { axis }).operand(value).value(scalar));
                at.toy(&ToyOp::SameLength).operands(lengths).value(scalar);
            }
        }
    }

    /// An elementwise op on the elements that were not selected too.
    fn on_all_elements(&self, op: Op<'m>, kind: ToyOp, selection: Selection<'m>) -> Option<Value<'m>> {
        let (at, element) = (Builder::before(self.module, op), type_of(op.result(0)).element);
        let mut operands: Vec<_> =
            op.operands().into_iter().map(|it| self.unselected(at, it, selection)).collect::<Option<_>>()?;
        // Those elements must raise no error.
        if matches!(kind, ToyOp::Elementwise(op) if op.may_fail()) && !element.is_float() {
            let one = Number::Int(1).to_tensor(element);
            let one = at.toy(&ToyOp::Constant(one)).value(self.ty(element, Vec::new()));
            operands[1] = self.choice(at, selection, operands[1], one)?;
        }
        self.elementwise(at, &kind, &operands, element)
    }

    /// What takes an operand's place beside whole tensors. It must be this selection, or be the same all along it.
    fn unselected(&self, at: Builder<'m>, operand: Value<'m>, selection: Selection<'m>) -> Option<Value<'m>> {
        if let Some(&(whole, own)) = self.wholes.get(&operand) {
            return (own == selection).then_some(whole);
        }
        let Some(position) = rank(operand).checked_sub(selection.trailing + 1) else { return Some(operand) };
        let widen = |operand, _| self.new_axis(at, operand, position);
        (type_of(operand).shape[position] == Size::Known(1))
            .then(|| (1..rank(selection.mask)).fold(operand, widen))
    }

    /// The mask in a shape that broadcasts to the tensor that it selects from.
    fn aligned(&self, at: Builder<'m>, Selection { mask, trailing }: Selection<'m>) -> Value<'m> {
        (0..trailing).fold(mask, |mask, _| self.new_axis(at, mask, rank(mask)))
    }

    fn choice(
        &self,
        at: Builder<'m>,
        selection: Selection<'m>,
        yes: Value<'m>,
        no: Value<'m>,
    ) -> Option<Value<'m>> {
        let operands = [self.aligned(at, selection), yes, no];
        self.elementwise(at, &ToyOp::Elementwise(Elementwise::Where), &operands, type_of(no).element)
    }

    /// `None` if the sizes are sure to differ, which the original ops then report as they run.
    fn elementwise(
        &self,
        at: Builder<'m>,
        kind: &ToyOp,
        operands: &[Value<'m>],
        element: Element,
    ) -> Option<Value<'m>> {
        let sizes = shape::broadcast_all(operands.iter().map(|&operand| type_of(operand).shape))?;
        Some(at.toy(kind).operands(operands.iter().copied()).value(self.ty(element, sizes)))
    }

    fn new_axis(&self, at: Builder<'m>, operand: Value<'m>, axis: usize) -> Value<'m> {
        let TensorType { element, mut shape } = type_of(operand);
        shape.insert(axis, Size::Known(1));
        at.toy(&ToyOp::NewAxis { axis }).operand(operand).value(self.ty(element, shape))
    }

    fn ty(&self, element: Element, shape: Vec<Size>) -> Type<'m> {
        Type::tensor(Type::of_element(self.module, element), &shape)
    }
}

/// Whether a part of a variable is chosen by a gather, and so may hold an element twice.
fn may_repeat(part: Value) -> bool {
    let mut ops = std::iter::successors(part.defining_op(), |op| {
        (op.name() != "toy.var").then(|| op.operand(0).defining_op())?
    });
    ops.any(|op| op.name() == "toy.take" && rank(op.operand(1)) > 0)
}
