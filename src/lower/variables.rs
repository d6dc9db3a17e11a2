//! Variables, and assignments that change their lengths.
//!
//! A buffer's shape never changes, so a variable that gets other lengths moves to a new buffer. To
//! outlive a loop's body or a branch, it travels in a [`Handle`].

use super::growth::{comes_from, destination, is_loop};
use super::handles::{Handle, Window};
use super::lessons::{Leaf, Resizing};
use super::tensors::type_of;
use super::translate::{Translator, leaves};
use super::view::{Item, View};
use crate::dialect::{self, ToyOp, attributes, value_type};
use crate::ir::{Attribute, Op, Value};
use crate::loops::{Kernel, Statement, Storage};
use crate::model::{Size, TensorType, Type};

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
            let outer = first_leaf(op.operand(0))?;
            let before = value_type(op.operand(0)).leaves_of_field(position).start;
            Some(Leaf { number: outer.number + before, ..outer })
        }
        _ => None,
    }
}

/// The leaf of which a place is a slice, along one axis or more.
fn sliced_leaf(place: Value) -> Option<Leaf> {
    let whole = place.defining_op().filter(|op| op.name() == "toy.slice")?.operand(0);
    first_leaf(whole).or_else(|| sliced_leaf(whole))
}

/// The one part of a `concat` that can stay where it is: all of the variable, or else its first slice.
fn staying_part<'m>(concat: Op<'m>, variable: Op<'m>) -> Option<Value<'m>> {
    let own =
        concat.operands().into_iter().filter(|&it| value_type(it).is_dynamic() && comes_from(it, variable));
    own.min_by_key(|part| part.defining_op().and_then(|read| sliced_leaf(read.operand(0))).is_some())
}

impl<'m> Translator<'_, 'm> {
    pub(super) fn shows_variables(&self) -> bool {
        self.options.debug && self.options.level == 0
    }

    fn is_shown(&self, name: &str) -> bool {
        self.shows_variables() && !name.is_empty()
    }

    pub(super) fn variable(&mut self, op: Op<'m>, name: &str) -> Item {
        let initial = self.operands(op).remove(0);
        let variable = initial.map(&mut |view| {
            if self.is_variable_value(view) && may_move(op.result(0)) {
                return self.copy_with_room(view);
            }
            let mut info = self.plan.describe(self.plan.element(view.element), self.exact_shape(view));
            if self.is_shown(name) {
                info.storage = Storage::Memory;
            }
            let variable = View::of(self.plan, self.local(info));
            self.store(&variable, view);
            variable
        });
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
            let stated = dialect::declaration(leaf.variable)
                .attribute(attributes::ELEMENTS)
                .and_then(Attribute::as_array);
            let stated =
                stated.and_then(|names| names.get(leaf.number)?.as_str()).filter(|name| !name.is_empty());
            self.push(Statement::Name {
                buffer,
                name,
                parameter: parameter.filter(|_| is_first),
                shown_as: stated.or(is_string.then_some("string")).map(String::from),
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
        if let Some(kept) = self.kept_part(op) {
            return Item::Tensor(kept);
        }
        let mut types = leaves(&value_type(place)).into_iter();
        let is_whole = may_move(place) && first_leaf(place).is_some();
        self.operands(op)[0].map(&mut |view| {
            if !(types.next().is_some_and(|ty| ty.shape.contains(&Size::Dynamic)) && is_whole) {
                return self.define(view);
            }
            let copy = self.copy_with_room(view);
            self.variable_values.insert(copy.access(self.plan).buffer, copy.clone());
            copy
        })
    }

    /// Reads a slice that a loop assigns back to its variable, as a window into the whole.
    fn kept_part(&mut self, read: Op<'m>) -> Option<View> {
        let (place, value) = (read.operand(0), read.result(0));
        let leaf =
            sliced_leaf(place).filter(|_| value_type(value).is_dynamic() && self.may_have_room(read))?;
        let variable = dialect::declaration(place);
        let is_displaced =
            |user: &Op| user.name() == "toy.concat" && staying_part(*user, variable) != Some(value);
        if destination(value) != Some(variable) || value.users().iter().any(is_displaced) {
            return None;
        }
        let whole = self.held(leaf);
        let windows = self.windows_if_block(self.items[&place].view())?;
        let copy = self.copy_with_room(&whole);
        let buffer = copy.access(self.plan).buffer;
        self.variable_values.insert(buffer, copy);
        Some(self.view_through(buffer, &windows))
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
        let declaration = dialect::declaration(leaf.variable);
        let windows = self.windows_in_variable(value).filter(|_| {
            value.axes.len() == lengths.len()
                && self.lengths(value).into_iter().eq(lengths.iter().map(|&it| self.canonical(it)))
        });
        if lengths.iter().map(|&length| self.canonical(length)).eq(self.lengths(&target)) {
            return match windows.filter(|windows| self.are_alike(windows, &self.windows(&target))) {
                Some(_) => self.push(Kernel::copy(plan, buffer, value.access(plan).buffer, self.site())),
                None => self.store(&target, value),
            };
        }
        let around =
            op.ancestors().filter(|&outer| outer != op).take_while(|outer| !outer.contains(declaration));
        self.lessons.carry(leaf, &Vec::from_iter(around));
        // A variable that loses some of its rows keeps the others where they are.
        let is_cut = self.may_have_room(op) && comes_from(op.operand(1), declaration);
        let moved = if windows.is_some() && self.is_variable_value(value) {
            self.copy_with_room(value)
        } else if windows.is_some() && is_cut {
            let (mut kept, old) = (self.copy_with_room(value), self.lengths(&target));
            for axis in (0..lengths.len()).filter(|&axis| lengths[axis] != old[axis]) {
                kept = self.with_room(&kept, axis, [plan.int(0); 2], lengths[axis]);
            }
            kept
        } else {
            let moved = View::of(plan, self.local(plan.describe(stated.element, lengths)));
            self.store(&moved, value);
            moved
        };
        self.move_to(leaf, moved);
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
            self.give_variable(leaf, &handle);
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

    /// Spare room is given up after a variable's outermost loop, since each call would copy a window.
    pub(super) fn unpark_after_loop(&mut self, op: Op<'m>, parked: &Parked<'m>) {
        self.unpark(parked);
        for &(leaf, _) in parked {
            let (held, declaration) = (self.held(leaf), dialect::declaration(leaf.variable));
            let is_repeated =
                op.ancestors().any(|outer| outer != op && is_loop(outer) && !outer.contains(declaration));
            if !is_repeated && self.whole_buffer(&held).is_none() {
                let exact = self.define_exactly(&held);
                self.move_to(leaf, exact);
            }
        }
    }

    /// Translates one region of a loop or a branch, which has the parked variables meanwhile.
    pub(super) fn unparked<T>(&mut self, parked: &Parked<'m>, translate: impl FnOnce(&mut Self) -> T) -> T {
        self.unpark(parked);
        let result = translate(self);
        parked.iter().for_each(|(leaf, handle)| self.give_variable(*leaf, handle));
        result
    }

    /// Also learns what the handle must be able to carry.
    fn give_variable(&mut self, leaf: Leaf<'m>, handle: &Handle) {
        let (plan, held) = (self.plan, self.held(leaf));
        for (axis, (own, &carried)) in self.windows(&held).into_iter().zip(&handle.windows).enumerate() {
            if !self.are_alike(&[own], &[carried]) {
                let resizing = match own {
                    Window { start, .. } if start != plan.int(0) => Resizing::AtBothEnds,
                    Window { size, length, .. } if self.canonical(size) != self.canonical(length) => {
                        Resizing::AtEnd
                    }
                    _ => Resizing::Exactly,
                };
                self.lessons.resize(leaf, axis, resizing);
            }
        }
        self.give(&held, handle);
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
