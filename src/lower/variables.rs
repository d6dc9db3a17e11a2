//! Variables, and assignments that change their lengths.
//!
//! A buffer's shape never changes, so a variable that gets other lengths moves to a new buffer. To
//! outlive a loop's body or a branch, it travels in a [`Handle`]. One that a loop extends by `concat`
//! has room to spare, which doubles whenever it runs out.

use super::handles::{Handle, Window};
use super::lessons::{Leaf, Resizing};
use super::tensors::type_of;
use super::translate::{Translator, leaves};
use super::view::{Item, View};
use crate::dialect::{self, ToyOp, value_type};
use crate::ir::{Op, Value};
use crate::loops::{Block, Buffer, Expr, Statement, Storage};
use crate::model::Elementwise::{And, Le};
use crate::model::{Element, Size, TensorType, Type};

/// A `concat`, which an assignment may do in place instead.
#[derive(Clone)]
pub struct Joined {
    pub whole: View,
    pub axis: usize,
    pub parts: Vec<View>,
}

/// The variables that a loop or a branch resizes, while it is being translated.
pub type Parked<'m> = Vec<(Leaf<'m>, Handle)>;

fn variable_of(place: Value) -> Value {
    dialect::declaration(place).result(0)
}

/// Whether a place is a part of a variable that may move. It is then found anew at each use.
pub(super) fn may_move(place: Value) -> bool {
    place.ty().toy_var_content().is_some() && value_type(variable_of(place)).is_dynamic()
}

/// The first leaf of a place that is a whole variable or field.
fn first_leaf(place: Value) -> Option<Leaf> {
    let op = place.defining_op()?;
    match ToyOp::decode(op)? {
        ToyOp::Var { .. } => Some(Leaf { variable: place, number: 0 }),
        ToyOp::Field(position) => {
            let (outer, Type::Struct(record)) = (first_leaf(op.operand(0))?, value_type(op.operand(0)))
            else {
                return None;
            };
            let before: usize = record.fields[..position].iter().map(|field| leaves(&field.ty).len()).sum();
            Some(Leaf { number: outer.number + before, ..outer })
        }
        _ => None,
    }
}

impl<'m> Translator<'_, 'm> {
    fn is_shown(&self, name: &str) -> bool {
        self.options.debug && self.options.level == 0 && !name.is_empty()
    }

    pub(super) fn variable(&mut self, op: Op<'m>, name: &str) -> Item {
        let initial = self.operands(op).remove(0);
        let variable = initial.map(&mut |view| {
            let mut info = self.plan.describe(self.plan.element(view.element), self.exact_shape(view));
            if self.is_shown(name) {
                info.storage = Storage::Memory;
            }
            View::of(self.plan, self.local(info))
        });
        self.copy(&variable, &initial);
        self.items.insert(op.result(0), variable.clone());
        (0..variable.views().len())
            .for_each(|number| self.show(Leaf { variable: op.result(0), number }, true));
        variable
    }

    /// Names a leaf for the debugger. A struct's fields are `name_0`, `name_1` and so on.
    fn show(&mut self, leaf: Leaf<'m>, is_first: bool) {
        fn names(ty: &Type, name: String) -> Vec<(String, bool)> {
            let Type::Struct(record) = ty else { return vec![(name, *ty == Type::String)] };
            record
                .fields
                .iter()
                .enumerate()
                .flat_map(|(at, field)| names(&field.ty, format!("{name}_{at}")))
                .collect()
        }
        if let Some(ToyOp::Var { name, parameter }) = ToyOp::decode(dialect::declaration(leaf.variable))
            && self.is_shown(&name)
        {
            let (name, is_string) = names(&value_type(leaf.variable), name).swap_remove(leaf.number);
            let buffer = self.held(leaf).access(self.plan).buffer;
            self.push(Statement::Name {
                buffer,
                name,
                parameter: parameter.filter(|_| is_first),
                is_string,
                site: self.site(),
            });
        }
    }

    fn held(&self, leaf: Leaf<'m>) -> View {
        self.items[&leaf.variable].views()[leaf.number].clone()
    }

    fn move_to(&mut self, leaf: Leaf<'m>, view: View) {
        let item = self.items.get_mut(&leaf.variable).expect("a variable is declared before its uses");
        *item.views_mut().swap_remove(leaf.number) = view;
        self.show(leaf, false);
    }

    /// Translates the ops that lead to a part of a variable which may have moved.
    pub(super) fn find_place(&mut self, place: Value<'m>) {
        if let Some(op) = place.defining_op().filter(|op| may_move(place) && op.name() != "toy.var") {
            self.find_place(op.operand(0));
            let site = self.site();
            self.locate(op);
            let item = self.op(op, ToyOp::decode(op).expect("a place is made by toy ops")).remove(0);
            self.items.insert(place, item);
            self.plan.site.set(site);
        }
    }

    pub(super) fn read(&mut self, op: Op<'m>) -> Item {
        let place = op.operand(0);
        self.find_place(place);
        let is_tracked = may_move(place) && first_leaf(place).is_some();
        self.operands(op)[0].map(&mut |view| {
            let copy = self.define(view);
            if is_tracked && !view.axes.is_empty() {
                self.current_copies.entry(view.access(self.plan).buffer).or_default().push(copy.clone());
            }
            copy
        })
    }

    /// Whether a value was read from this variable's buffer, which has not been written since.
    fn is_current_copy(&self, value: &View, buffer: Buffer) -> bool {
        self.current_copies
            .get(&buffer)
            .is_some_and(|copies| copies.iter().any(|copy| self.is_same_view(copy, value)))
    }

    fn is_same_view(&self, a: &View, b: &View) -> bool {
        self.lengths(a) == self.lengths(b) && a.at(self.plan, &self.plan.points(&b.axes)) == b.element
    }

    /// Assigns to a whole variable or field that has run-time sizes, if the target is one.
    pub(super) fn assign_whole(&mut self, op: Op<'m>) -> Option<()> {
        let first = first_leaf(op.operand(0)).filter(|_| value_type(op.operand(0)).is_dynamic())?;
        let types = leaves(&value_type(op.operand(0))).into_iter().zip(leaves(&value_type(op.operand(1))));
        let value = self.items[&op.operand(1)].clone();
        for (number, ((stated, own), value)) in types.zip(value.views()).enumerate() {
            self.assign_leaf(op, Leaf { number: first.number + number, ..first }, &stated, value, &own);
        }
        Some(())
    }

    fn assign_leaf(
        &mut self,
        op: Op<'m>,
        leaf: Leaf<'m>,
        stated: &TensorType,
        value: &View,
        own: &TensorType,
    ) {
        let (plan, target) = (self.plan, self.held(leaf));
        let (buffer, mut lengths) = (target.access(plan).buffer, self.lengths(&target));
        for ((length, &size), (&axis, &own)) in
            lengths.iter_mut().zip(&stated.shape).rev().zip(value.axes.iter().zip(&own.shape).rev())
        {
            match size {
                Size::Dynamic => *length = plan.length(axis),
                _ if own != Size::Known(1) => _ = self.same_length(*length, plan.length(axis)),
                _ => {}
            }
        }
        let is_unchanged = self.is_current_copy(value, buffer);
        if lengths.iter().map(|&length| self.canonical(length)).eq(self.lengths(&target)) {
            if !is_unchanged {
                self.current_copies.remove(&buffer);
                self.store(&target, value);
            }
            return;
        }
        let declaration = dialect::declaration(leaf.variable);
        let around: Vec<_> = op
            .ancestors()
            .filter(|&outer| outer != op)
            .take_while(|outer| !outer.contains(declaration))
            .collect();
        let may_grow = around.iter().any(|outer| outer.name() != "toy.if")
            && !(self.options.debug && self.options.level == 0);
        self.lessons.carry(leaf, &around);
        match self.extension(value, buffer).filter(|_| may_grow) {
            Some((joined, position)) => self.extend(leaf, &joined, position),
            None => {
                let moved = View::of(plan, self.local(plan.describe(stated.element, lengths)));
                self.store(&moved, value);
                self.move_to(leaf, moved);
            }
        }
    }

    /// The `concat` that a value is, and which of its parts is what the buffer now holds.
    fn extension(&self, value: &View, buffer: Buffer) -> Option<(Joined, usize)> {
        let joined = self.joined.get(&self.plan.as_load(value.element)?.buffer)?;
        let position = joined.parts.iter().position(|part| self.is_current_copy(part, buffer))?;
        self.is_same_view(&joined.whole, value).then(|| (joined.clone(), position))
    }

    /// Stores the other parts of a `concat` around the one that the variable holds.
    fn extend(&mut self, leaf: Leaf<'m>, joined: &Joined, position: usize) {
        let (plan, axis) = (self.plan, joined.axis);
        self.lessons.resize(leaf, axis, if position == 0 { Resizing::AtEnd } else { Resizing::AtBothEnds });
        self.needless.insert(joined.whole.access(plan).buffer);
        // The parts may be views of the variable, which is about to move.
        let [before, after] = [&joined.parts[..position], &joined.parts[position + 1..]]
            .map(|parts| parts.iter().map(|part| self.define(part)).collect::<Vec<_>>());
        let [front, back] = [&before, &after]
            .map(|parts| plan.combination(parts.iter().map(|part| (plan.length(part.axes[axis]), 1)), 0));
        let length = plan.length(joined.whole.axes[axis]);
        let roomy = self.with_room(leaf, axis, [front, back], length);
        let (buffer, mut windows) = (roomy.access(plan).buffer, self.windows(&roomy));
        let old = windows[axis];
        windows[axis] = Window { start: plan.sub(old.start, front), length, ..old };
        let whole = self.view_through(buffer, &windows);
        self.store_parts(&whole, axis, plan.int(0), &before);
        self.store_parts(&whole, axis, plan.sub(length, back), &after);
        self.move_to(leaf, whole);
    }

    /// The variable's elements, in a buffer with at least this much room on their two sides.
    fn with_room(&mut self, leaf: Leaf<'m>, axis: usize, [front, back]: [Expr; 2], total: Expr) -> View {
        let (plan, held) = (self.plan, self.held(leaf));
        let (mut windows, has_front) =
            (self.windows(&held), self.lessons.resizing(leaf, axis) == Some(Resizing::AtBothEnds));
        let old = windows[axis];
        let end = plan.add(plan.add(old.start, old.length), back);
        let fits = plan.binary(And, plan.binary(Le, front, old.start), plan.binary(Le, end, old.size));
        windows[axis].size = self.carried();
        if has_front {
            windows[axis].start = self.carried();
        }
        let handle = self.new_handle(plan.element(held.element), windows);
        self.give(&held, &handle);
        let no = self.nested(|this| {
            let small = this.take_over(&handle);
            let (mut windows, spare) = (this.windows(&small), if has_front { total } else { plan.int(0) });
            windows[axis] =
                Window { size: plan.advance(spare, total, 2), start: plan.add(spare, front), ..old };
            let buffer =
                this.local(plan.describe(handle.element, windows.iter().map(|window| window.size).collect()));
            let large = this.view_through(buffer, &windows);
            this.store(&large, &small);
            this.give(&large, &handle);
        });
        self.push(Statement::If { condition: fits, yes: Block::default(), no, site: self.site() });
        self.take_over(&handle)
    }

    pub(super) fn new_handle(&mut self, element: Element, windows: Vec<Window>) -> Handle {
        Handle { element, address: self.scopes.register(Element::I64), windows }
    }

    /// Before a loop or a branch: puts the variables that it resizes in handles.
    pub(super) fn park(&mut self, op: Op<'m>) -> Parked<'m> {
        let mut parked = Vec::new();
        for leaf in self.lessons.carried_by(op) {
            let held = self.held(leaf);
            let mut windows = self.windows(&held);
            for (axis, window) in windows.iter_mut().enumerate() {
                let Some(resizing) = self.lessons.resizing(leaf, axis) else { continue };
                let length = self.carried();
                *window = self.whole_window(length);
                if resizing >= Resizing::AtEnd {
                    window.size = self.carried();
                }
                if resizing == Resizing::AtBothEnds {
                    window.start = self.carried();
                }
            }
            let handle = self.new_handle(self.plan.element(held.element), windows);
            self.give(&held, &handle);
            parked.push((leaf, handle));
        }
        parked
    }

    pub(super) fn unpark(&mut self, parked: &Parked<'m>) {
        for (leaf, handle) in parked {
            let view = self.take_over(handle);
            self.move_to(*leaf, view);
        }
    }

    /// Translates one region of a loop or a branch, which has the parked variables meanwhile.
    pub(super) fn unparked<T>(&mut self, parked: &Parked<'m>, translate: impl FnOnce(&mut Self) -> T) -> T {
        self.unpark(parked);
        let result = translate(self);
        for (leaf, handle) in parked {
            let held = self.held(*leaf);
            for (axis, (length, window)) in self.lengths(&held).into_iter().zip(&handle.windows).enumerate() {
                if length != self.canonical(window.length) && !self.plan.has_loads(window.length) {
                    self.lessons.resize(*leaf, axis, Resizing::Anyhow);
                }
            }
            self.give(&held, handle);
        }
        result
    }

    /// Forgets the copies of the variable that a target lies in.
    pub(super) fn note_store(&mut self, target: &Item) {
        target
            .views()
            .into_iter()
            .for_each(|view| _ = self.current_copies.remove(&view.access(self.plan).buffer));
    }

    /// Checks the lengths of a value that broadcasts to these axes.
    pub(super) fn check_fit(&mut self, axes: &[crate::loops::Index], value: Value<'m>) {
        let own = self.items[&value].view().axes.clone().into_iter().zip(type_of(value).shape).rev();
        for ((own, size), &wanted) in own.zip(axes.iter().rev()) {
            if size != Size::Known(1) {
                self.unify(wanted, own);
            }
        }
    }
}
