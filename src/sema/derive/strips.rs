//! Cuts a `for` into strips: to save less on the way forward, or to share the way back among threads.

use super::algebra::*;
use super::history::trips;
use super::writer::Writer;
use crate::model::{Element, Elementwise, Reduction, Size, shape};
use crate::sema::build;
use crate::sema::tree::{Block, Expr, StatementKind, VariableId};
use crate::sema::walk::{self, Node};
use rustc_hash::FxHashSet;

/// A loop that would save more saves only at the start of each strip, and its reverse runs each strip again.
const MOST_SAVED_BYTES: usize = 64 << 20;
/// What a run-time length or number of iterations counts as there.
const UNKNOWN_COUNT: usize = 1 << 14;
/// A loop with fewer iterations is left whole.
const LEAST_ITERATIONS: usize = 16;
/// The strips of a parallel loop, each of which has its own copy of the adjoints that all add to.
const TASKS: usize = 32;
const MOST_PRIVATE_ELEMENTS: usize = 1 << 16;

impl Writer<'_, '_> {
    /// `around` gets the number of a strip and the loop over it, and writes the body of the loop over the strips.
    fn strips(
        &mut self,
        whole: StatementKind,
        [count, width]: [&Expr; 2],
        around: impl FnOnce(&mut Self, &Expr, StatementKind),
    ) -> StatementKind {
        let StatementKind::For { index, start, step, mut body, .. } = whole else {
            unreachable!("it is a `for`")
        };
        let [outer, inner] = [self.index(), self.index()];
        let strip = self.nested(|writer| {
            let first = writer.bind(outer.clone() * width.clone());
            let stop =
                writer.bind(apply(Elementwise::Minimum, [width.clone(), count.clone() - first.clone()]));
            body.insert(
                0,
                build::statement(
                    StatementKind::Let(index, start + (first + inner.clone()) * step),
                    writer.span,
                ),
            );
            let own =
                StatementKind::For { index: root(&inner), start: writer.integer(0), stop, step: 1, body };
            around(writer, &outer, own);
        });
        StatementKind::For {
            index: root(&outer),
            start: self.integer(0),
            stop: self.bind(pieces(count, width)),
            step: 1,
            body: strip,
        }
    }

    /// There are about as many iterations in each strip as there are strips. `made` has the indices of such loops.
    pub fn with_checkpoints(
        &mut self,
        whole: StatementKind,
        made: &mut FxHashSet<VariableId>,
    ) -> StatementKind {
        let StatementKind::For { index, start, stop, step, body } = &whole else { return whole };
        let (count, span, likely) =
            (trips(start, stop, *step), self.span, |size: &Size| size.known().unwrap_or(UNKNOWN_COUNT));
        let bytes =
            |it: Expr| shape_of(&it).iter().map(likely).fold(element_of(&it).bytes(), usize::saturating_mul);
        let (bytes, iterations) = (
            self.saved_whole(body).into_iter().map(bytes).fold(0, usize::saturating_add),
            likely(&size_of(&count)),
        );
        if made.contains(index)
            || iterations < LEAST_ITERATIONS
            || bytes.saturating_mul(iterations) <= MOST_SAVED_BYTES
        {
            return whole;
        }
        let count = self.bind(count);
        let width = match as_f64(&count) {
            Some(count) => self.integer(count.sqrt() as i64 + 1),
            None => self.bind(
                build::cast(
                    apply(Elementwise::Sqrt, [build::cast(count.clone(), Element::F64, span)]),
                    Element::I64,
                    span,
                ) + 1,
            ),
        };
        self.strips(whole, [&count, &width], |writer, outer, inner| {
            let StatementKind::For { index, .. } = inner else { unreachable!("it is a `for`") };
            made.extend([root(outer), index]);
            writer.push(inner);
        })
    }

    /// Writes the reverse of a loop whose iterations are independent, but for adding to the adjoints of what they read.
    ///
    /// Each strip adds to its own copy of any such total that iterations share.
    pub fn with_private_totals(&mut self, whole: StatementKind, mut totals: Vec<Expr>) {
        let StatementKind::For { index, start, stop, step, body } = &whole else { return self.push(whole) };
        let (count, stores) = (trips(start, stop, *step), shared_stores(*index, body));
        let known = size_of(&count).known();
        totals.retain(|total| stores.iter().any(|store| store.0 == root(total)));
        let is_large =
            |total: &Expr| shape::count(shape_of(total)).is_some_and(|count| count > MOST_PRIVATE_ELEMENTS);
        if totals.is_empty() || totals.iter().any(is_large) || known.is_some_and(|it| it < LEAST_ITERATIONS) {
            return self.push(whole);
        }
        // The optimiser needs a constant width to see that strips are apart. Their totals take a row for each.
        let elements = totals
            .iter()
            .map(|total| shape::count(shape_of(total)).unwrap_or(UNKNOWN_COUNT / 16))
            .sum::<usize>();
        let width =
            self.integer(known.map_or(elements.max(LEAST_ITERATIONS), |it| it.div_ceil(TASKS)) as i64);
        let (count, span) = (self.bind(count), self.span);
        let mut parts = Vec::new();
        for total in totals {
            let rows = self.mutable(zeros(
                element_of(&total),
                [vec![pieces(&count, &width)], lengths(&total)].concat(),
                span,
            ));
            parts.push((total, rows));
        }
        let strips = self.strips(whole, [&count, &width], |writer, number, mut inner| {
            let own = Vec::from_iter(parts.iter().map(|part| writer.mutable(zeros_like(&part.0))));
            parts
                .iter()
                .zip(&own)
                .for_each(|(part, own)| substitute(inner.parts_mut().1[0], root(&part.0), own));
            writer.push(inner);
            parts
                .iter()
                .zip(own)
                .for_each(|(part, own)| writer.assign(take(part.1.clone(), 0, number.clone()), own));
        });
        self.push(strips);
        parts.into_iter().for_each(|(total, rows)| self.add_to(total, reduce(Reduction::Sum, rows, vec![0])));
    }
}

fn pieces(count: &Expr, width: &Expr) -> Expr {
    apply(Elementwise::FloorDiv, [count.clone() + width.clone() - 1, width.clone()])
}

/// The stores in a loop to outer variables, at places that do not move with its index. Each is flagged if it only adds.
pub fn shared_stores(index: VariableId, body: &Block) -> Vec<(VariableId, bool)> {
    let (mut own, mut moving, mut stores) = (FxHashSet::default(), FxHashSet::from_iter([index]), Vec::new());
    for node in walk::nodes(body) {
        match node {
            Node::Statement(StatementKind::Let(id, value)) => {
                let is_offset =
                    !is_float(value) && !spine(value).any(is_view) && value.reads(&|id| moving.contains(&id));
                own.insert(*id);
                moving.extend(is_offset.then_some(*id));
            }
            Node::Statement(StatementKind::Assign { target, combine, .. })
                if !own.contains(&root(target)) =>
            {
                stores.extend(
                    (!target.reads(&|id| moving.contains(&id))).then_some((root(target), combine.is_some())),
                );
            }
            _ => {}
        }
    }
    stores
}
