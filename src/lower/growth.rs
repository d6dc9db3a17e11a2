//! Extends a variable in place when a loop assigns it a `concat` of itself and more.
//!
//! ```text
//! a = concat(a, x)    =>    t = all of a's buffer; if t is full { move t to one twice as large }; t[n:] = x; a = t
//! ```
//!
//! The elements lie in a [`Window`] of a buffer with room to spare. That is copied whole, so that the
//! copies become moves wherever the old value is not needed again.

use super::handles::Window;
use super::translate::Translator;
use super::view::View;
use crate::dialect::{self, ToyOp};
use crate::ir::{Op, Value};
use crate::loops::{Block, Expr, Kernel, Statement};
use crate::model::Elementwise::{And, Le};

/// A variable that has shrunk to this share of its buffer moves to a smaller one, unless that is small already.
const MOST_SIZE_PER_LENGTH: i64 = 8;
const SMALL_SIZE: i64 = 64;

/// Whether a value is a variable's, or is cut from that or joined to it.
pub(super) fn comes_from(value: Value, variable: Op) -> bool {
    value.defining_op().is_some_and(|op| match ToyOp::decode_unless_constant(op) {
        Some(ToyOp::Read) => dialect::declaration(op.operand(0)) == variable,
        Some(ToyOp::Field(_) | ToyOp::Slice { .. } | ToyOp::Broadcast) => comes_from(op.operand(0), variable),
        Some(ToyOp::Concat { .. } | ToyOp::Struct) => {
            op.operands().into_iter().any(|part| comes_from(part, variable))
        }
        _ => false,
    })
}

/// The variable that a value is assigned to, perhaps as a part of a larger one.
pub(super) fn destination(value: Value) -> Option<Op> {
    value.users().into_iter().find_map(|user| match ToyOp::decode_unless_constant(user)? {
        ToyOp::Assign { combine: None } => Some(dialect::declaration(user.operand(0))),
        ToyOp::Concat { .. } | ToyOp::Struct | ToyOp::Broadcast | ToyOp::Slice { .. } => {
            destination(user.result(0))
        }
        _ => None,
    })
}

pub(super) fn is_loop(op: Op) -> bool {
    matches!(op.name(), "toy.for" | "toy.while")
}

impl<'m> Translator<'_, 'm> {
    /// A debugger is shown whole buffers, and outside a loop spare room gains nothing.
    pub(super) fn may_have_room(&self, op: Op) -> bool {
        !self.shows_variables() && op.ancestors().any(is_loop)
    }

    /// The windows, if a view is a block of a variable's value.
    pub(super) fn windows_in_variable(&self, view: &View) -> Option<Vec<Window>> {
        let buffer = self.plan.as_load(view.element)?.buffer;
        self.variable_values.contains_key(&buffer).then(|| self.windows_if_block(view))?
    }

    /// The windows, if a view is a block of any buffer.
    pub(super) fn windows_if_block(&self, view: &View) -> Option<Vec<Window>> {
        self.plan.as_load(view.element).filter(|access| access.subscripts.len() == view.axes.len())?;
        let is_still = |window: &Window| {
            !self.plan.has_loads(window.start)
                && view.axes.iter().all(|&axis| !self.plan.depends_on(window.start, axis))
        };
        Some(self.windows(view)).filter(|windows| windows.iter().all(is_still))
    }

    /// Whether a view is the whole of a variable's value.
    pub(super) fn is_variable_value(&self, view: &View) -> bool {
        let own = self
            .windows_in_variable(view)
            .and_then(|_| self.variable_values.get(&view.access(self.plan).buffer));
        own.is_some_and(|own| self.are_alike(&self.windows(own), &self.windows(view)))
    }

    pub(super) fn are_alike(&self, a: &[Window], b: &[Window]) -> bool {
        let numbers = |windows: &[Window]| {
            Vec::from_iter(windows.iter().flat_map(|it| it.numbers()).map(|it| self.canonical(it)))
        };
        numbers(a) == numbers(b)
    }

    /// The same window of a copy of the whole buffer.
    pub(super) fn copy_with_room(&mut self, view: &View) -> View {
        let (plan, source) = (self.plan, view.access(self.plan).buffer);
        let buffer = self.local(plan.describe(plan.element(view.element), plan.buffer(source).shape.clone()));
        self.push(Kernel::copy(plan, buffer, source, self.site()));
        self.view_through(buffer, &self.windows(view))
    }

    /// The result of a `concat` that is `length` long, if one of its parts can be extended.
    pub(super) fn grown(&mut self, op: Op<'m>, axis: usize, parts: &[View], length: Expr) -> Option<View> {
        let (plan, variable) = (self.plan, destination(op.result(0)).filter(|_| self.may_have_room(op))?);
        let is_base = |&at: &usize| {
            comes_from(op.operand(at), variable) && self.windows_in_variable(&parts[at]).is_some()
        };
        let position =
            (0..parts.len()).filter(is_base).min_by_key(|&at| !self.is_variable_value(&parts[at]))?;
        // The other parts may be views of the same buffer, which is about to move.
        let [before, after] = [&parts[..position], &parts[position + 1..]]
            .map(|parts| Vec::from_iter(parts.iter().map(|part| self.define(part))));
        let [front, back] = [&before, &after]
            .map(|parts| plan.combination(parts.iter().map(|part| (plan.length(part.axes[axis]), 1)), 0));
        let base = self.copy_with_room(&parts[position]);
        let roomy = self.with_room(&base, axis, [front, back], length);
        let (buffer, mut windows) = (roomy.access(plan).buffer, self.windows(&roomy));
        windows[axis] = Window { start: plan.sub(windows[axis].start, front), length, ..windows[axis] };
        let whole = self.view_through(buffer, &windows);
        self.store_parts(&whole, axis, plan.int(0), &before);
        self.store_parts(&whole, axis, plan.sub(length, back), &after);
        self.variable_values.insert(buffer, whole.clone());
        Some(whole)
    }

    /// The same elements, in a buffer with at least this much room on their two sides, and not far more.
    pub(super) fn with_room(
        &mut self,
        held: &View,
        axis: usize,
        [front, back]: [Expr; 2],
        total: Expr,
    ) -> View {
        let (plan, mut windows) = (self.plan, self.windows(held));
        let old = windows[axis];
        let end = plan.add(plan.add(old.start, old.length), back);
        let most = plan.advance(plan.int(SMALL_SIZE), total, MOST_SIZE_PER_LENGTH);
        let limits = [(front, old.start), (end, old.size), (old.size, most)];
        let fits =
            limits.iter().fold(plan.bool(true), |all, &(a, b)| plan.binary(And, all, plan.binary(Le, a, b)));
        let has_front = [front, old.start] != [plan.int(0); 2];
        windows[axis].size = self.carried();
        if has_front {
            windows[axis].start = self.carried();
        }
        let handle = self.new_handle(plan.element(held.element), windows);
        self.give(held, &handle);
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
}
