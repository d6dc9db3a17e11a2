//! Selects by a mask, or assigns through one.
//!
//! The mask is counted in chunks first. Each chunk then knows where its part of the list starts, so
//! the chunks are independent:
//!
//! ```text
//! for c { r = starts[c]; for i in chunk c { let p = r; if m[i] { list[p] = x[i] }; r += i64(m[i]) } }
//! ```

use super::translate::Translator;
use super::view::{self, View};
use crate::ir::Op;
use crate::loops::{Block, Expr, Index, Interval, Order, SIZES, Statement};
use crate::model::Element;
use crate::model::Elementwise::{self, Add};

/// About how many elements a chunk covers: few enough for the first cache.
const CHUNK_ELEMENTS: f64 = 2048.0;

/// A mask that has been counted.
struct Selection {
    /// The tensor that it selects from, with the mask's axes from `axis` on.
    whole: View,
    axis: usize,
    mask: View,
    /// How many values of the mask's first axis a chunk has.
    rows: usize,
    starts: View,
    /// The axes of the selected part.
    axes: Vec<Index>,
}

impl<'m> Translator<'_, 'm> {
    fn selection(&mut self, op: Op<'m>, axis: usize) -> Selection {
        let (plan, whole, mask) = (self.plan, self.view(op, 0), self.view(op, 1));
        let covered = axis..axis + mask.axes.len();
        let mut axes = whole.axes.clone();
        for (own, &other) in axes[covered.clone()].iter_mut().zip(&mask.axes) {
            *own = self.unify(*own, other);
        }
        let whole = whole.along(plan, axes).renewed(plan);
        let mask = mask.along(plan, whole.axes[covered.clone()].to_vec());
        let rows = (CHUNK_ELEMENTS / plan.volume(&whole.axes[axis + 1..]).max(1.0)).max(1.0) as usize;
        let chunk = plan.axis_over(plan.pieces(plan.length(mask.axes[0]), rows));
        let (indices, is_set) = self.chunk_of(&mask, rows, chunk);
        let counts = self.define_exactly(&View {
            axes: vec![chunk],
            element: self.folded(Add, &indices, plan.cast(is_set, Element::I64)),
        });

        let starts = View::of(plan, self.local(plan.describe(Element::I64, self.exact_shape(&counts))));
        let total = self.scopes.register(Element::I64);
        self.scopes.set(total, plan.int(0));
        self.loops(&starts.renewed(plan).axes, Order::Serial, |this, point| {
            this.store(&View::scalar(starts.at(plan, point)), &View::scalar(plan.value_of(total)));
            this.scopes.set(total, plan.add(plan.value_of(total), counts.at(plan, point)));
        });
        let most =
            mask.axes.iter().fold(1usize, |most, &axis| most.saturating_mul(view::capacity(plan, axis)));
        let count = match most <= SIZES.high as usize {
            true => self.scopes.narrowed(plan.value_of(total), Interval { low: 0, high: most as i64 }),
            false => self.size(plan.value_of(total)),
        };
        let axes = [&whole.axes[..axis], &[plan.axis_over(count)], &whole.axes[covered.end..]].concat();
        Selection { whole, axis, mask, rows, starts, axes }
    }

    /// New indices over one chunk of a mask, and the mask's element at them.
    fn chunk_of(&self, mask: &View, rows: usize, chunk: Index) -> (Vec<Index>, Expr) {
        let (plan, mut indices) = (self.plan, mask.renewed(self.plan).axes);
        let first = plan.scale(plan.at(chunk), rows as i64);
        indices[0] =
            plan.range(first, plan.least(plan.offset(first, rows as i64), plan.length(mask.axes[0])));
        let element = mask.at(plan, &plan.points(&indices));
        (indices, element)
    }

    /// Calls `fill` for each true element, with the part of the whole that it selects, and with the
    /// same part of `list`, which has the selection's axes.
    fn for_each_selected(
        &mut self,
        selection: &Selection,
        order: Order,
        list: &View,
        fill: impl FnOnce(&mut Self, View, View),
    ) {
        let (plan, Selection { whole, axis, mask, rows, starts, axes }) = (self.plan, selection);
        let (trailing, chunk) = (&axes[axis + 1..], plan.renewed(starts.axes[0]));
        let outer: Vec<_> = axes[..*axis].iter().map(|&axis| plan.renewed(axis)).chain([chunk]).collect();
        self.loops(&outer, order, |this, outer| {
            let next = this.scopes.register(Element::I64);
            this.scopes.set(next, starts.at(plan, &[plan.at(chunk)]));
            let (indices, is_set) = this.chunk_of(mask, *rows, chunk);
            this.loops(&indices, Order::Serial, |this, inner| {
                let position =
                    this.scopes.narrowed(plan.value_of(next), Interval { low: 0, high: SIZES.high });
                let part = |view: &View, inner: &[Expr]| View {
                    element: view.at(plan, &[&outer[..*axis], inner, &plan.points(trailing)].concat()),
                    axes: trailing.to_vec(),
                };
                let yes = this.nested(|this| fill(this, part(whole, inner), part(list, &[position])));
                this.push(Statement::If { condition: is_set, yes, no: Block::default(), site: this.site() });
                this.scopes.set(next, plan.add(position, plan.cast(is_set, Element::I64)));
            });
        });
    }

    pub(super) fn select(&mut self, op: Op<'m>, axis: usize) -> View {
        let (plan, selection) = (self.plan, self.selection(op, axis));
        let shape = selection.axes.iter().map(|&axis| plan.length(axis)).collect();
        let list = View::of(plan, self.local(plan.describe(plan.element(selection.whole.element), shape)));
        self.for_each_selected(&selection, Order::Declared, &list, |this, chosen, place| {
            this.store(&place, &chosen)
        });
        list
    }

    /// `mask` is the op that makes the assignment's target.
    pub(super) fn assign_selected(
        &mut self,
        op: Op<'m>,
        mask: Op<'m>,
        axis: usize,
        combine: Option<Elementwise>,
    ) {
        let (plan, site) = (self.plan, self.site());
        self.find_place(mask.operand(0));
        self.locate(mask);
        let selection = self.selection(mask, axis);
        plan.site.set(site);
        self.check_fit(&selection.axes, op.operand(1));
        let list =
            View { element: self.view(op, 1).broadcast(plan, &selection.axes), axes: selection.axes.clone() };
        let order = if selection.whole.is_gather(plan) { Order::Serial } else { Order::Declared };
        self.for_each_selected(&selection, order, &list, |this, place, value| {
            this.update(&place, &value, combine)
        });
    }
}
