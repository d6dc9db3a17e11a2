//! Carries a tensor whose sizes are made inside a block out of that block: as an address and sizes in registers.
//!
//! ```text
//! if c { t = …; p = give t; n = 3 } else { u = …; p = give u; n = k }
//! let m = n; r = take p        (r has the shape [m])
//! ```

use super::translate::Translator;
use super::view::View;
use crate::loops::{Access, Argument, Buffer, Call, Callee, Expr, Interval, Map, SIZES, Statement};
use crate::model::Element;

/// Where a tensor lies along one axis of a buffer.
#[derive(Clone, Copy)]
pub struct Window {
    pub size: Expr,
    pub start: Expr,
    pub length: Expr,
}

/// Each number in a window is a register's value, or else is the same on both sides of the handover.
#[derive(Clone)]
pub struct Handle {
    pub element: Element,
    pub address: Buffer,
    pub windows: Vec<Window>,
}

impl Window {
    pub fn numbers(self) -> [Expr; 3] {
        [self.size, self.start, self.length]
    }
}

impl Translator<'_, '_> {
    pub(super) fn whole_window(&self, size: Expr) -> Window {
        Window { size, start: self.plan.int(0), length: size }
    }

    pub(super) fn new_handle(&mut self, element: Element, windows: Vec<Window>) -> Handle {
        Handle { element, address: self.scopes.register(Element::I64), windows }
    }

    /// The value of a new `i64` register.
    pub(super) fn carried(&mut self) -> Expr {
        self.plan.value_of(self.scopes.register(Element::I64))
    }

    /// For a view of a buffer along that buffer's own axes.
    pub(super) fn windows(&self, view: &View) -> Vec<Window> {
        let (plan, access) = (self.plan, view.access(self.plan));
        let axes = view.axes.iter().zip(&access.subscripts).zip(&plan.buffer(access.buffer).shape);
        let window = |((&axis, &subscript), &size)| Window {
            size,
            start: plan.sub(subscript, plan.at(axis)),
            length: plan.length(axis),
        };
        axes.map(window).collect()
    }

    pub(super) fn view_through(&self, buffer: Buffer, windows: &[Window]) -> View {
        let plan = self.plan;
        let axes: Vec<_> = windows.iter().map(|window| plan.axis_over(window.length)).collect();
        let subscripts =
            axes.iter().zip(windows).map(|(&axis, window)| plan.add(window.start, plan.at(axis)));
        View { element: plan.load(Access { buffer, subscripts: subscripts.collect() }), axes }
    }

    /// Leaves a tensor in a handle. Its buffer must be a local of this block.
    pub(super) fn give(&mut self, view: &View, handle: &Handle) {
        let (plan, buffer) = (self.plan, view.access(self.plan).buffer);
        let numbers = handle.windows.iter().flat_map(|window| window.numbers());
        let mut pairs: Vec<_> =
            numbers.zip(self.windows(view).into_iter().flat_map(Window::numbers)).collect();
        pairs.sort_by_key(|pair| pair.0);
        pairs.dedup_by_key(|pair| pair.0);
        for (carried, value) in pairs {
            if let Some(register) = plan.as_load(carried) {
                self.scopes.set(register.buffer, value);
            }
        }
        let (arguments, results) = (vec![Argument::Tensor(buffer)], vec![handle.address, buffer]);
        self.push(Statement::Call(Call { callee: Callee::Give, arguments, results, site: self.site() }));
    }

    /// Makes the tensor in a handle a local of this block.
    pub(super) fn take_over(&mut self, handle: &Handle) -> View {
        let (plan, mut bound) = (self.plan, Map::default());
        let mut bind = |number: Expr, high| match plan.has_loads(number) {
            true => *bound
                .entry(number)
                .or_insert_with(|| self.scopes.narrowed(number, Interval { low: 0, high })),
            false => number,
        };
        // A buffer with room to grow is larger than any size.
        let window = |own: &Window| Window {
            length: bind(own.length, SIZES.high),
            size: bind(own.size, 4 * SIZES.high),
            start: bind(own.start, 4 * SIZES.high),
        };
        let windows: Vec<_> = handle.windows.iter().map(window).collect();
        plan.note_sizes(&Vec::from_iter(windows.iter().map(|window| window.length)));
        let buffer =
            self.local(plan.describe(handle.element, windows.iter().map(|window| window.size).collect()));
        let arguments = vec![Argument::Scalar(plan.value_of(handle.address))];
        self.push(Statement::Call(Call {
            callee: Callee::Take,
            arguments,
            results: vec![buffer],
            site: self.site(),
        }));
        self.view_through(buffer, &windows)
    }

    /// Leaves a copy of a value in a handle.
    pub(super) fn give_copy(&mut self, value: &View, handle: &Handle) {
        let copy = self.define_exactly(value);
        self.give(&copy, handle);
    }
}
