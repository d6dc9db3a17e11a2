//! Index notation in its flat form, and the loops and sums that its reverse becomes.
//!
//! ```text
//! c[i, j] = sum[k](a[i, k] * b[k, j])      =>      for i, k { da[i, k] += sum[j](dc[i, j] * b[k, j]); }
//!                                                  for j, k { db[k, j] += sum[i](dc[i, j] * a[i, k]); }
//! ```
//!
//! Each adjoint gets its own loops, over just the indices in its subscripts. No two of their iterations then store to
//! one element unless a subscript makes them, so the optimiser finds them as parallel as the original.

use super::algebra::*;
use super::writer::Writer;
use crate::model::{Elementwise, Reduction, Type};
use crate::sema::build;
use crate::sema::tree::{Block, Expr, ExprKind, StatementKind, VariableId};
use rustc_hash::FxHashSet;

#[derive(Clone)]
pub struct Axis {
    pub index: VariableId,
    pub start: Expr,
    pub stop: Expr,
}

impl Axis {
    pub fn read(&self) -> Expr {
        build::variable(self.index, self.stop.ty.clone(), self.stop.span)
    }

    pub fn is_read_by(&self, expr: &Expr) -> bool {
        expr.reads(&|id| id == self.index)
    }

    pub fn bounds(&self, other: &Self) -> bool {
        self.is_read_by(&other.start) || self.is_read_by(&other.stop)
    }

    pub fn trips(&self) -> Expr {
        at_least_zero(if as_f64(&self.start) == Some(0.0) {
            self.stop.clone()
        } else {
            self.stop.clone() - self.start.clone()
        })
    }

    /// The axes of a `Generate`, and its body. Anything else is a body with no axes.
    pub fn of_generate(whole: Expr) -> (Vec<Self>, Expr) {
        let (ty, span) = (build::tensor_type(&whole).clone(), whole.span);
        let ExprKind::Generate { indices, sizes, body } = whole.kind else { return (Vec::new(), whole) };
        let mut sizes = sizes.into_iter();
        let axis = |(index, size): (_, crate::model::Size)| {
            let stop = size.known().map(|size| build::integer(size as i64, span)).or_else(|| sizes.next());
            Self { index, start: build::integer(0, span), stop: stop.expect("it has a size") }
        };
        (indices.into_iter().zip(ty.shape).map(axis).collect(), *body)
    }

    /// The axes start at 0.
    pub fn generate(axes: Vec<Self>, body: Expr) -> Expr {
        if axes.is_empty() {
            return body;
        }
        // A length that is plainly another tensor's lets their loops fuse.
        let length = |axis: &Self| {
            if matches!(axis.stop.kind, ExprKind::Lengths { .. }) { axis.stop.clone() } else { axis.trips() }
        };
        let ((shape, sizes), element, span) =
            (split_lengths(axes.iter().map(length).collect()), element_of(&body), body.span);
        let indices = axes.iter().map(|axis| axis.index).collect();
        typed(ExprKind::Generate { indices, sizes, body: Box::new(body) }, element, shape, span)
    }

    fn sum(self, term: Expr) -> Expr {
        let (ty, span, [start, stop, body]) =
            (term.ty.clone(), term.span, [self.start, self.stop, term].map(Box::new));
        Expr { kind: ExprKind::Fold { op: Reduction::Sum, index: self.index, start, stop, body }, ty, span }
    }
}

/// `t[free] = sum[summed](steps; value)`
pub struct Nest {
    pub free: Vec<Axis>,
    pub summed: Vec<Axis>,
    pub steps: Block,
    pub value: Expr,
}

impl Nest {
    pub fn of(whole: Expr) -> Self {
        let (free, mut value) = Axis::of_generate(whole);
        let (mut summed, mut steps) = (Vec::new(), Block::new());
        while let ExprKind::Fold { index, start, stop, body, .. } = value.kind {
            summed.push(Axis { index, start: *start, stop: *stop });
            value = *body;
        }
        while let ExprKind::Let { variable, value: own, body } = value.kind {
            let span = own.span;
            steps.push(build::statement(StatementKind::Let(variable, *own), span));
            value = *body;
        }
        Self { free, summed, steps, value }
    }

    /// Whether the steps only name values, of which those that matter are scalars with no loops of their own.
    pub fn is_elementary(steps: &Block, matters: impl Fn(VariableId) -> bool) -> bool {
        let is_scalar = |ty: Type| ty.as_tensor().is_none_or(|ty| ty.shape.is_empty());
        steps.iter().all(|step| match &step.kind {
            StatementKind::Let(id, value) => {
                !matters(*id)
                    || value.ty.leaves().into_iter().all(is_scalar)
                        && !matches!(value.kind, ExprKind::Fold { .. })
            }
            _ => false,
        })
    }

    /// The steps must be elementary.
    pub fn into_expr(self) -> Expr {
        let sizes = self.free.iter().map(|axis| axis.stop.clone()).collect();
        let mut whole = Axis::generate(
            self.free,
            self.summed.into_iter().rfold(around(self.steps, self.value), |term, axis| axis.sum(term)),
        );
        if let ExprKind::Generate { sizes: own, .. } = &mut whole.kind {
            *own = split_lengths(sizes).1;
        }
        whole
    }

    pub fn without_unused_steps(mut self) -> Self {
        self.steps = needed_by(&self.steps, [&self.value]);
        self
    }
}

fn around(steps: Block, value: Expr) -> Expr {
    let lets = steps.into_iter().map(|step| match step.kind {
        StatementKind::Let(id, value) => (id, value),
        _ => unreachable!("the steps are elementary"),
    });
    build::Lets(lets.collect()).around(value)
}

fn collect_reads(expr: &Expr, reads: &mut FxHashSet<VariableId>) {
    reads.extend(as_variable(expr));
    expr.operands().into_iter().for_each(|operand| collect_reads(operand, reads));
}

/// The `Let`s among the steps that lead to these values.
pub fn needed_by<'e>(steps: &Block, values: impl IntoIterator<Item = &'e Expr>) -> Block {
    let (mut reads, mut needed) = (FxHashSet::default(), Block::new());
    values.into_iter().for_each(|value| collect_reads(value, &mut reads));
    for step in steps.iter().rev() {
        if let StatementKind::Let(id, value) = &step.kind
            && reads.contains(id)
        {
            collect_reads(value, &mut reads);
            needed.push(step.clone());
        }
    }
    needed.reverse();
    needed
}

impl Writer<'_, '_> {
    pub fn loops(&mut self, axes: &[Axis], body: Block) {
        let around = |body, axis: &Axis| {
            self.nested(|writer| {
                let [start, stop] = [&axis.start, &axis.stop].map(|bound| writer.bind(bound.clone()));
                writer.count_up(axis.index, start, stop, body);
            })
        };
        let nest = axes.iter().rfold(body, around);
        self.block.extend(nest);
    }

    /// For steps that are not elementary. Gives one operation on atoms.
    pub fn as_loops(&mut self, Nest { mut free, mut summed, steps, value }: Nest) -> Expr {
        // With a place for each term, the loop is still parallel and the sum still pairwise.
        let is_total = free.is_empty();
        if is_total {
            free.push(summed.remove(0));
        }
        let length = |axis: &Axis| if is_total { axis.trips() } else { axis.stop.clone() };
        let table = self.mutable(zeros(element_of(&value), free.iter().map(length).collect(), self.span));
        let body = self.nested(|writer| {
            let place = element_at(
                table.clone(),
                free.iter().map(|axis| writer.bind(axis.read() - axis.start.clone())),
            );
            let term = writer.nested(|writer| {
                writer.block.extend(steps);
                if summed.is_empty() { writer.assign(place, value) } else { writer.add_to(place, value) }
            });
            writer.loops(&summed, term);
        });
        self.loops(&free, body);
        if is_total { reduce(Reduction::Sum, self.bind(table), vec![0]) } else { table }
    }

    /// Runs the steps of a reverse at each point of the axes.
    pub fn accumulate(&mut self, Nest { free, summed, steps, .. }: Nest) {
        let (is_map, axes) = (summed.is_empty(), &[free, summed].concat());
        let is_local = |id| steps.iter().filter_map(defined).any(|own| own.0 == id);
        let additions = steps.iter().filter(|step| defined(step).is_none()).map(|step| match &step.kind {
            StatementKind::Assign { target, value, combine: Some(Elementwise::Add) }
                if rank(target) == 0 && !is_local(root(target)) =>
            {
                Some((target, value))
            }
            _ => None,
        });
        let Some(additions) = additions.collect::<Option<Vec<_>>>() else { return self.loops(axes, steps) };
        let mut additions =
            Vec::from_iter(additions.into_iter().map(|(target, term)| (target, term.clone())));
        let is_costly = |(_, value): (_, &Expr)| matches!(value.kind, ExprKind::Elementwise(op, _) if op.is_transcendental());
        if is_map
            && additions.len() > 1
            && needed_by(&steps, additions.iter().map(|it| &it.1)).iter().filter_map(defined).any(is_costly)
        {
            self.tabulate(axes, &steps, additions.iter_mut().map(|addition| &mut addition.1).collect());
        }
        let mut scattered = Vec::new();
        for (target, term) in additions.iter().map(|(target, term)| (*target, term)) {
            let positions = needed_by(&steps, [target]);
            let is_looked_up = positions.iter().filter_map(defined).any(|own| spine(own.1).any(is_view));
            match split_axes(axes, target, &steps) {
                // Scatters are serial anyway, so they share one loop and their work.
                (_, summed) if is_looked_up && summed.is_empty() => scattered.push((target, term)),
                (looped, summed) => {
                    let mut inner = needed_by(&steps, [term]);
                    inner.retain(|step| {
                        positions.iter().all(|it| defined(it).map(|it| it.0) != defined(step).map(|it| it.0))
                    });
                    let total = summed
                        .iter()
                        .cloned()
                        .rfold(around(inner, term.clone()), |term, axis| axis.sum(term));
                    let body = self.nested(|writer| {
                        writer.block.extend(positions);
                        writer.add_to(target.clone(), total);
                    });
                    self.unless_empty(&looped, &summed, body);
                }
            }
        }
        let body = self.nested(|writer| {
            writer.block.extend(needed_by(&steps, scattered.iter().flat_map(|it| [it.0, it.1])));
            scattered.iter().for_each(|&(target, term)| writer.add_to(target.clone(), term.clone()));
        });
        self.loops(axes, body);
    }

    /// Computes some terms in one pass, which shares their work, and leaves reads of the results in their places.
    fn tabulate(&mut self, axes: &[Axis], steps: &Block, terms: Vec<&mut Expr>) {
        let mut tables = Vec::<(Expr, Expr)>::new();
        for term in terms {
            if tables
                .iter()
                .all(|table| as_variable(&table.0) != as_variable(term) || as_variable(term).is_none())
            {
                let table = self.mutable(zeros(
                    element_of(term),
                    axes.iter().map(|axis| axis.stop.clone()).collect(),
                    self.span,
                ));
                tables.push((term.clone(), element_at(table, axes.iter().map(Axis::read))));
            }
            let own = tables
                .iter()
                .rfind(|table| as_variable(&table.0) == as_variable(term))
                .expect("it has been added");
            *term = own.1.clone();
        }
        let body = self.nested(|writer| {
            writer.block.extend(needed_by(steps, tables.iter().map(|table| &table.0)));
            tables.into_iter().for_each(|(term, place)| writer.assign(place, term));
        });
        self.loops(axes, body);
    }

    /// Where a sum has no terms, the original read nothing, and the subscripts may be out of range.
    fn unless_empty(&mut self, looped: &[Axis], summed: &[Axis], body: Block) {
        let guarded = |writer: &mut Self, body: Block, is_inside: bool| {
            let own = summed.iter().filter(|axis| looped.iter().any(|outer| outer.bounds(axis)) == is_inside);
            own.fold(body, |body, axis| {
                match apply(Elementwise::Lt, [axis.start.clone(), axis.stop.clone()]) {
                    has_terms if build::constant_scalar(&has_terms) == Some(true) || looped.is_empty() => {
                        body
                    }
                    has_terms => {
                        writer.nested(|writer| writer.push(StatementKind::If(has_terms, body, Block::new())))
                    }
                }
            })
        };
        let inner = guarded(self, body, true);
        let nest = self.nested(|writer| writer.loops(looped, inner));
        let nest = guarded(self, nest, false);
        self.block.extend(nest);
    }
}

/// The axes that an addition to `target` needs loops for, and those that it can sum over.
fn split_axes(axes: &[Axis], target: &Expr, steps: &Block) -> (Vec<Axis>, Vec<Axis>) {
    let used_by = |value: &Expr| {
        let whole = around(needed_by(steps, [value]), value.clone());
        Vec::from_iter(axes.iter().filter(|axis| axis.is_read_by(&whole)).map(|axis| axis.index))
    };
    let mut looped = used_by(target);
    // An index that bounds a loop is one too. So is one that bounds a sum, as it decides whether that is empty.
    looped.extend(
        axes.iter()
            .filter(|axis| !looped.is_empty() && axes.iter().any(|it| axis.bounds(it)))
            .map(|axis| axis.index)
            .collect::<Vec<_>>(),
    );
    let (mut looped, summed): (Vec<_>, Vec<_>) =
        axes.iter().cloned().partition(|axis| looped.contains(&axis.index));
    // In `x[i + k]`, the long axis goes inside, where it is parallel.
    let overlaps = spine(target).any(|part| part.operands().get(1).is_some_and(|it| used_by(it).len() > 1));
    if overlaps && !axes.iter().any(|axis| axes.iter().any(|it| axis.bounds(it))) {
        looped.sort_by_key(|axis| build::constant_scalar(&axis.trips()).unwrap_or(i64::MAX));
    }
    (looped, summed)
}
