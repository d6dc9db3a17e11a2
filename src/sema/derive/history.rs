//! What a loop or a branch records of the variables that it changes, so that its reverse can go back to each start.
//!
//! A variable that is mostly overwritten is saved whole. Of any other, a log keeps the subscripts and the old elements
//! of each store. Each variable has its own record, so that pruning can drop it.

use super::algebra::*;
use super::writer::Writer;
use crate::model::{Element, Elementwise, Size, Type, shape};
use crate::sema::build;
use crate::sema::tree::{Block, Expr, ExprKind, Statement, StatementKind, VariableId};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// A variable is saved whole if that takes at most so many times the elements that are stored to it, or is this small.
const MOST_WASTE: usize = 4;
const SMALL_ELEMENTS: usize = 32;
/// A loop that would save more runs in strips. It saves at the start of each, and its reverse runs each again.
const MOST_SAVED_BYTES: usize = 64 << 20;
/// What a run-time length or number of iterations counts as there.
const UNKNOWN_COUNT: usize = 1 << 14;
/// Stands in a log where an iteration starts. Stores are numbered from 0.
const START: i64 = -1;

/// How often `for i in start:stop:step` runs.
pub fn trips(start: &Expr, stop: &Expr, step: i64) -> Expr {
    let distance = if step > 0 { stop.clone() - start.clone() } else { start.clone() - stop.clone() };
    let stride = build::integer(step.saturating_abs(), start.span);
    at_least_zero(if step.unsigned_abs() == 1 {
        distance
    } else {
        apply(Elementwise::FloorDiv, [distance - 1, stride]) + 1
    })
}

/// What one run of some blocks does to a variable from outside them.
#[derive(Default)]
struct Change {
    /// As far as that is known while compiling.
    elements: usize,
    is_replaced: bool,
    is_always_replaced: bool,
}

fn changes(blocks: Vec<&Block>) -> BTreeMap<usize, Change> {
    fn visit(block: &Block, times: usize, is_certain: bool, all: &mut BTreeMap<usize, Change>) {
        for statement in block {
            match &statement.kind {
                StatementKind::Assign { target, .. } if target.ty != Type::String => {
                    let change = all.entry(root(target).0).or_default();
                    change.elements = change
                        .elements
                        .saturating_add(times.saturating_mul(shape::count(shape_of(target)).unwrap_or(1)));
                    change.is_replaced |= !is_view(target);
                    change.is_always_replaced |= !is_view(target) && is_certain;
                }
                StatementKind::For { start, stop, step, body, .. } => {
                    visit(
                        body,
                        times.saturating_mul(size_of(&trips(start, stop, *step)).known().unwrap_or(1)),
                        is_certain,
                        all,
                    );
                }
                StatementKind::While(_, body) => visit(body, times, is_certain, all),
                kind => kind.parts().1.into_iter().for_each(|side| visit(side, times, false, all)),
            }
        }
        for statement in block {
            if let StatementKind::Let(id, _) = statement.kind {
                all.remove(&id.0);
            }
        }
    }
    let mut all = BTreeMap::new();
    blocks.into_iter().for_each(|block| visit(block, 1, true, &mut all));
    all
}

impl Change {
    fn is_saved_whole(&self, variable: &Expr) -> bool {
        let most = self.elements.saturating_mul(MOST_WASTE).max(SMALL_ELEMENTS);
        self.is_always_replaced || shape::count(shape_of(variable)).is_some_and(|count| count <= most)
    }
}

enum History {
    /// For a branch.
    Snapshot(Expr),
    /// With a row for each iteration of a `for`.
    Rows(Expr),
    /// For values whose count or lengths are not known ahead.
    Stacked(Journal),
    /// With the target of each store.
    Log(Journal, Vec<Expr>),
}

pub struct Histories {
    each: Vec<(Expr, History)>,
    /// How often a loop ran.
    count: Expr,
}

impl Histories {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.each.iter().map(|own| root(&own.0))
    }
}

impl Writer<'_, '_> {
    /// Cuts a `for` that would save too much into strips, with about as many iterations in each as there are strips.
    pub fn in_strips(&mut self, statement: Statement, strips: &mut FxHashSet<VariableId>) -> Statement {
        let StatementKind::For { index, start, stop, step, body } = &statement.kind else { return statement };
        let (count, likely) =
            (trips(start, stop, *step), |size: &Size| size.known().unwrap_or(UNKNOWN_COUNT));
        let saved = changes(vec![body]).into_iter().map(|(id, change)| (self.read(VariableId(id)), change));
        let bytes = |(it, _): (Expr, _)| {
            shape_of(&it).iter().map(likely).fold(element_of(&it).bytes(), usize::saturating_mul)
        };
        let bytes = saved
            .filter(|(variable, change)| change.is_saved_whole(variable))
            .map(bytes)
            .fold(0, usize::saturating_add);
        let iterations = likely(&size_of(&count));
        if strips.contains(index) || iterations < 16 || bytes.saturating_mul(iterations) <= MOST_SAVED_BYTES {
            return statement;
        }
        let (count, span, [outer, inner]) = (self.bind(count), self.span, [self.index(), self.index()]);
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
        strips.extend([root(&outer), root(&inner)]);
        let strip = self.nested(|writer| {
            let first = writer.bind(outer.clone() * width.clone());
            let own =
                writer.bind(apply(Elementwise::Minimum, [width.clone(), count.clone() - first.clone()]));
            let position = build::statement(
                StatementKind::Let(*index, start.clone() + (first + inner.clone()) * *step),
                span,
            );
            writer.count_up(root(&inner), writer.integer(0), own, [&[position], &body[..]].concat());
        });
        let stop = self.bind(apply(Elementwise::FloorDiv, [count + width.clone() - 1, width]));
        build::statement(
            StatementKind::For { index: root(&outer), start: self.integer(0), stop, step: 1, body: strip },
            span,
        )
    }

    /// Writes a loop or a branch that records as it runs.
    pub fn run_recorded(&mut self, statement: &Statement) -> Histories {
        let count = match &statement.kind {
            StatementKind::For { start, stop, step, .. } => self.bind(trips(start, stop, *step)),
            StatementKind::While(..) => self.mutable(self.integer(0)),
            _ => self.integer(1),
        };
        let mut each = Vec::new();
        for (id, change) in changes(statement.kind.parts().1) {
            let variable = self.read(VariableId(id));
            let history = match &statement.kind {
                _ if !change.is_saved_whole(&variable) => {
                    History::Log(Journal::new(self, element_of(&variable)), Vec::new())
                }
                StatementKind::If(..) => History::Snapshot(self.bind(variable.clone())),
                StatementKind::For { .. } if !(change.is_replaced && variable.ty.is_dynamic()) => {
                    let all = [vec![count.clone()], lengths(&variable)].concat();
                    History::Rows(self.mutable(zeros(element_of(&variable), all, self.span)))
                }
                _ => History::Stacked(Journal::new(self, element_of(&variable))),
            };
            each.push((variable, history));
        }
        let (mut kind, iteration) = (statement.kind.clone(), self.iteration(&statement.kind));
        let is_while = matches!(kind, StatementKind::While(..));
        for block in kind.parts_mut().1 {
            *block = self.nested(|writer| {
                for (variable, history) in &each {
                    match history {
                        History::Snapshot(_) => {}
                        History::Rows(rows) => {
                            writer.assign(take(rows.clone(), 0, iteration.clone()), variable.clone())
                        }
                        History::Stacked(journal) => journal.push(writer, variable),
                        History::Log(journal, _) => journal.push(writer, &writer.integer(START)),
                    }
                }
                writer.with_logs(std::mem::take(block), &mut each);
                if is_while {
                    writer.assign(count.clone(), count.clone() + 1);
                }
            });
        }
        self.span = statement.span;
        self.push(kind);
        Histories { each, count }
    }

    /// In a `for`, the number of iterations before this one.
    fn iteration(&self, scope: &StatementKind) -> Expr {
        let StatementKind::For { index, start, step, .. } = scope else { return self.integer(0) };
        apply(Elementwise::FloorDiv, [self.read(*index) - start.clone(), self.integer(*step)])
    }

    fn with_logs(&mut self, block: Block, histories: &mut [(Expr, History)]) {
        for mut statement in block {
            self.span = statement.span;
            if let StatementKind::Assign { target, .. } = &statement.kind
                && let Some((_, History::Log(journal, targets))) =
                    histories.iter_mut().find(|own| root(&own.0) == root(target))
            {
                let old = self.bind(target.clone());
                journal.push(self, &old);
                positions(&mut target.clone())
                    .into_iter()
                    .rev()
                    .for_each(|position| journal.push(self, position));
                journal.push(self, &self.integer(targets.len() as i64));
                targets.push(target.clone());
            }
            for inner in statement.kind.parts_mut().1 {
                *inner = self.nested(|writer| writer.with_logs(std::mem::take(inner), histories));
            }
            self.block.push(statement);
        }
    }

    /// Takes the loop or the branch with the reverses of its blocks, and runs each from where the original started.
    pub fn run_backwards(&mut self, scope: StatementKind, Histories { each, count }: &Histories) {
        let iteration = self.iteration(&scope);
        let go_back = self.nested(|writer| {
            for (variable, history) in each {
                let earlier = match history {
                    History::Snapshot(value) => value.clone(),
                    History::Rows(rows) => take(rows.clone(), 0, iteration.clone()),
                    History::Stacked(journal) => journal.pop(writer, &variable.ty),
                    History::Log(journal, targets) => {
                        writer.undo(journal, targets);
                        continue;
                    }
                };
                writer.assign(variable.clone(), earlier);
            }
        });
        match scope {
            StatementKind::For { index, start, step, body, .. } => {
                let (last, before) = (start.clone() + (count.clone() - 1) * step, start - step.signum());
                self.push(StatementKind::For {
                    index,
                    start: last,
                    stop: before,
                    step: step.saturating_neg(),
                    body: [go_back, body].concat(),
                });
            }
            StatementKind::While(_, body) => {
                let index = root(&self.index());
                self.count_up(index, self.integer(0), count.clone(), [go_back, body].concat());
            }
            branch => {
                self.block.extend(go_back);
                self.push(branch);
            }
        }
    }

    /// Takes back the stores of one iteration, the latest first.
    fn undo(&mut self, journal: &Journal, targets: &[Expr]) {
        let number_type = self.integer(0).ty;
        let latest = journal.pop(self, &number_type);
        let store = self.mutable(latest);
        let body = self.nested(|writer| {
            for (number, target) in targets.iter().enumerate() {
                let own = writer.nested(|writer| {
                    let mut target = target.clone();
                    positions(&mut target)
                        .into_iter()
                        .for_each(|position| *position = journal.pop(writer, &position.ty));
                    let old = journal.pop(writer, &target.ty);
                    writer.assign(target, old);
                });
                let is_own = apply(Elementwise::Eq, [store.clone(), writer.integer(number as i64)]);
                writer.push(StatementKind::If(is_own, own, Block::new()));
            }
            let earlier = journal.pop(writer, &number_type);
            writer.assign(store.clone(), earlier);
        });
        self.push(StatementKind::While(apply(Elementwise::Ne, [store, self.integer(START)]), body));
    }
}

/// The subscripts of a view that are not constants.
fn positions(view: &mut Expr) -> Vec<&mut Expr> {
    let mut operands = view.operands_mut().into_iter();
    let inner = operands.next().map(positions).unwrap_or_default();
    inner
        .into_iter()
        .chain(operands.filter(|position| !matches!(position.kind, ExprKind::Constant(_))))
        .collect()
}

/// A stack of tensors. Those of one element type have their own memory, and the rest are kept as `i64`, as are lengths.
struct Journal {
    own: Stack,
    integers: Stack,
}

struct Stack {
    elements: Expr,
    top: Expr,
}

impl Journal {
    fn new(writer: &mut Writer, element: Element) -> Self {
        let [own, integers] = [element, Element::I64].map(|element| Stack {
            elements: writer.mutable(broadcast(scalar(0.0, element, writer.span), &[Size::Dynamic], |_| {
                writer.integer(0)
            })),
            top: writer.mutable(writer.integer(0)),
        });
        Self { own, integers }
    }

    fn stack(&self, element: Element) -> &Stack {
        if element == element_of(&self.own.elements) { &self.own } else { &self.integers }
    }

    /// `value` is read more than once.
    fn push(&self, writer: &mut Writer, value: &Expr) {
        let (Stack { elements, top }, span) = (self.stack(element_of(value)), writer.span);
        let count = writer.bind(product(lengths(value), span));
        let end = writer.bind(top.clone() + count.clone());
        let grow = writer.nested(|writer| {
            let parts = vec![elements.clone(), zeros(element_of(elements), vec![end.clone()], span)];
            writer.assign(
                elements.clone(),
                Expr { kind: ExprKind::Concat { parts, axis: 0 }, ty: elements.ty.clone(), span },
            );
        });
        writer.push(StatementKind::If(
            apply(Elementwise::Gt, [end.clone(), length(elements, 0)]),
            grow,
            Block::new(),
        ));
        let (place, stored) = match rank(value) {
            0 => (take(elements.clone(), 0, top.clone()), value.clone()),
            _ => {
                (slice(elements.clone(), 0, top.clone(), count.clone()), reshape(value.clone(), vec![count]))
            }
        };
        writer.assign(place, build::cast(stored, element_of(elements), span));
        writer.assign(top.clone(), end);
        shape::dynamic_axes(shape_of(value)).for_each(|axis| self.push(writer, &length(value, axis)));
    }

    /// Gives an atom.
    fn pop(&self, writer: &mut Writer, ty: &Type) -> Expr {
        let (ty, span) = (ty.as_tensor().expect("only tensors are pushed"), writer.span);
        let length = |size: &Size| match size.known() {
            Some(size) => writer.integer(size as i64),
            None => self.pop(writer, &Type::scalar(Element::I64)),
        };
        let mut lengths = Vec::from_iter(ty.shape.iter().rev().map(length));
        lengths.reverse();
        let (Stack { elements, top }, count) =
            (self.stack(ty.element), writer.bind(product(lengths.clone(), span)));
        writer.assign(top.clone(), top.clone() - count.clone());
        let stored = match lengths.len() {
            0 => take(elements.clone(), 0, top.clone()),
            _ => reshape(slice(elements.clone(), 0, top.clone(), count), lengths),
        };
        writer.bind(build::cast(stored, ty.element, span))
    }
}
