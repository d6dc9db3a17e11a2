//! What a loop or a branch records of the variables that it changes, so that its reverse can go back to each start.
//!
//! A variable that is mostly overwritten is saved whole. Of any other, a log keeps the subscripts and the old elements
//! of each store. Each variable has its own record, so that pruning can drop it.

use super::algebra::*;
use super::journal::Journal;
use super::writer::Writer;
use crate::model::{Elementwise, Size, Type};
use crate::sema::build;
use crate::sema::tree::{Block, Expr, ExprKind, Statement, StatementKind, VariableId};
use std::collections::BTreeMap;

/// A variable is saved whole if that takes at most so many times the elements that are stored to it, or is this small.
const MOST_WASTE: usize = 4;
const SMALL_ELEMENTS: usize = 32;
/// What a run-time length counts as there.
const LIKELY_LENGTH: usize = 1 << 14;
/// A product in a loop is saved if each of its elements has at least so many terms.
const LEAST_SAVED_TERMS: usize = 16;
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

/// About how many elements a view has. One that a subscript's value sizes may be tiny, but a mask is as large as its array.
fn elements_in(view: &Expr) -> usize {
    let is_open = |part: &Expr| match &part.kind {
        ExprKind::Slice { start, stop, .. } => {
            start.iter().chain(stop).any(|bound| as_f64(&bound.offset).is_none())
        }
        ExprKind::Take { index, .. } => index.offset.ty.is_dynamic(),
        _ => false,
    };
    let unknown = if spine(view).any(is_open) { 1 } else { LIKELY_LENGTH };
    match &view.kind {
        ExprKind::Mask { operand, .. } => elements_in(operand),
        _ => shape_of(view)
            .iter()
            .map(|size: &Size| size.known().unwrap_or(unknown))
            .fold(1, usize::saturating_mul),
    }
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
                    change.elements =
                        change.elements.saturating_add(times.saturating_mul(if is_view(target) {
                            elements_in(target)
                        } else {
                            0
                        }));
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
        self.is_always_replaced || elements_in(variable) <= most
    }
}

enum History {
    /// For a branch, which has only one start.
    Entry,
    /// With a row for each iteration of a `for`.
    Rows(Expr),
    /// For values whose count or lengths are not known ahead.
    Stacked(Journal),
    /// With the target of each store.
    Log(Journal, Vec<Expr>),
}

pub struct Histories {
    /// Each variable, and its value before the first iteration.
    each: Vec<(Expr, History, Expr)>,
    /// The rows of each product that is cheaper to save than to compute again.
    products: Vec<(VariableId, Expr)>,
    /// How often a loop ran.
    pub count: Expr,
}

impl Histories {
    pub fn variables(&self) -> impl Iterator<Item = VariableId> {
        self.each.iter().map(|own| root(&own.0))
    }
}

fn is_costly(value: &Expr) -> bool {
    let ExprKind::MatMul(a, _) = &value.kind else { return false };
    !value.ty.is_dynamic()
        && shape_of(a).last().is_some_and(|terms| terms.known().is_none_or(|it| it >= LEAST_SAVED_TERMS))
}

impl Writer<'_, '_> {
    /// The variables of which each iteration saves all elements.
    pub fn saved_whole(&self, body: &Block) -> Vec<Expr> {
        let changed = changes(vec![body]).into_iter().map(|(id, change)| (self.read(VariableId(id)), change));
        changed.filter(|(variable, change)| change.is_saved_whole(variable)).map(|it| it.0).collect()
    }

    /// A variable with a row like `model` for each iteration.
    fn rows(&mut self, count: &Expr, model: &Expr) -> Expr {
        self.mutable(zeros(element_of(model), [vec![count.clone()], lengths(model)].concat(), self.span))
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
                StatementKind::If(..) => History::Entry,
                StatementKind::For { .. } if !(change.is_replaced && variable.ty.is_dynamic()) => {
                    History::Rows(self.rows(&count, &variable))
                }
                _ => History::Stacked(Journal::new(self, element_of(&variable))),
            };
            each.push((variable.clone(), history, self.bind(variable)));
        }
        let mut products = Vec::new();
        if let StatementKind::For { body, .. } = &statement.kind {
            let costly = body.iter().filter_map(defined).filter(|it| is_costly(it.1));
            products.extend(costly.map(|(id, value)| (id, self.rows(&count, value))));
        }
        let (mut kind, iteration) = (statement.kind.clone(), self.iteration(&statement.kind));
        let is_while = matches!(kind, StatementKind::While(..));
        for block in kind.parts_mut().1 {
            *block = self.nested(|writer| {
                for (variable, history, _) in &each {
                    match history {
                        History::Entry => {}
                        History::Rows(rows) => {
                            writer.assign(take(rows.clone(), 0, iteration.clone()), variable.clone())
                        }
                        History::Stacked(journal) => journal.push(writer, std::slice::from_ref(variable)),
                        History::Log(journal, _) => journal.push(writer, &[writer.integer(START)]),
                    }
                }
                writer.with_logs(std::mem::take(block), &mut each);
                products.iter().for_each(|(id, rows)| {
                    writer.assign(take(rows.clone(), 0, iteration.clone()), writer.read(*id))
                });
                if is_while {
                    writer.assign(count.clone(), count.clone() + 1);
                }
            });
        }
        self.span = statement.span;
        self.push(kind);
        Histories { each, products, count }
    }

    /// In a `for`, the number of iterations before this one.
    pub fn iteration(&self, scope: &StatementKind) -> Expr {
        let StatementKind::For { index, start, step, .. } = scope else { return self.integer(0) };
        apply(Elementwise::FloorDiv, [self.read(*index) - start.clone(), self.integer(*step)])
    }

    fn with_logs(&mut self, block: Block, histories: &mut [(Expr, History, Expr)]) {
        for mut statement in block {
            self.span = statement.span;
            if let StatementKind::Assign { target, .. } = &statement.kind
                && let Some((_, History::Log(journal, targets), _)) =
                    histories.iter_mut().find(|own| root(&own.0) == root(target))
            {
                let mut entry = vec![self.bind(target.clone())];
                entry.extend(
                    positions(&mut target.clone()).into_iter().rev().map(|position| position.clone()),
                );
                entry.push(self.integer(targets.len() as i64));
                journal.push(self, &entry);
                targets.push(target.clone());
            }
            for inner in statement.kind.parts_mut().1 {
                *inner = self.nested(|writer| writer.with_logs(std::mem::take(inner), histories));
            }
            self.block.push(statement);
        }
    }

    /// Takes the loop or the branch with the reverses of its blocks, and runs each from where the original started.
    ///
    /// `totals` are adjoints that the iterations of a parallel loop only add to.
    pub fn run_backwards(
        &mut self,
        mut scope: StatementKind,
        Histories { each, products, count }: &Histories,
        totals: Vec<Expr>,
    ) {
        let iteration = self.iteration(&scope);
        for block in scope.parts_mut().1 {
            for statement in block.iter_mut() {
                if let StatementKind::Let(id, value) = &mut statement.kind
                    && let Some((_, rows)) = products.iter().find(|own| own.0 == *id)
                {
                    *value = take(rows.clone(), 0, iteration.clone());
                }
            }
            let outer = self.open();
            for (variable, history, entry) in each {
                let earlier = match history {
                    History::Entry => entry.clone(),
                    History::Rows(rows) => take(rows.clone(), 0, iteration.clone()),
                    History::Stacked(journal) => journal.pop(self, &variable.ty),
                    History::Log(journal, targets) => {
                        self.undo(journal, targets);
                        continue;
                    }
                };
                // A variable of the block's own can be read where it is saved, with no copy.
                substitute(block, root(variable), &self.mutable(earlier));
            }
            self.block.append(block);
            *block = self.close(outer);
        }
        let scope = match scope {
            StatementKind::For { index, start, step, body, .. } => {
                let (last, before) = (start.clone() + (count.clone() - 1) * step, start - step.signum());
                StatementKind::For { index, start: last, stop: before, step: step.saturating_neg(), body }
            }
            StatementKind::While(_, body) => StatementKind::For {
                index: root(&self.index()),
                start: self.integer(0),
                stop: count.clone(),
                step: 1,
                body,
            },
            branch => branch,
        };
        self.with_private_totals(scope, totals);
        for (variable, _, entry) in each.iter().filter(|own| !matches!(own.1, History::Log(..))) {
            self.assign(variable.clone(), entry.clone());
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
