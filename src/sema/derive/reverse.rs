//! Reverse mode: a block runs, and then its statements are visited backwards, each passing its *adjoint* to its operands.
//!
//! ```text
//! y = a * b;                y = a * b; old = v[i]; v[i] = y;
//! v[i] = y;       =>        dy = dv[i]; dv[i] = 0; v[i] = old; da = dy * b; db = dy * a;
//! ```
//!
//! There is no tape of intermediate values. On the way back every change of a variable is undone, so the reverse of a loop's
//! body or of a branch can [go back](super::history) to where that started, and run it again. All variables are
//! restored here, and [pruning](super::prune) then drops those that nothing reads.

use super::algebra::*;
use super::callees::Kind;
use super::history::Histories;
use super::nest::Nest;
use super::strips::shared_stores;
use super::writer::Writer;
use super::{Mode, Request, fitted};
use crate::model::Elementwise;
use crate::sema::tree::{Block, Call, Callee, Expr, ExprKind, Statement, StatementKind, VariableId};
use crate::sema::walk::{self, Node};
use crate::sema::{Checked, TOO_DEEP, build, fail};
use crate::stack;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Takes the adjoints of the results, and gives those of the sources. `None` is 0.
///
/// Also gives the number of statements, at the start of the function, that are the block's first run.
pub fn differentiate(
    writer: &mut Writer,
    block: Block,
    seeds: Vec<(Expr, Expr)>,
    sources: &[Expr],
) -> Checked<(Vec<Option<Expr>>, usize)> {
    let (terms, buffers, strips) = Default::default();
    let mut reverse = Reverse { writer, terms, buffers, depth: 0, strips, deferred: None };
    let steps = reverse.run(block);
    let first_run = reverse.writer.block.len();
    seeds.into_iter().for_each(|(result, seed)| reverse.add(&result, fitted(seed, &result)));
    reverse.unwind(steps)?;
    Ok((
        sources.iter().map(|source| as_variable(source).and_then(|id| reverse.take(id))).collect(),
        first_run,
    ))
}

struct Reverse<'r, 'w, 'a> {
    writer: &'r mut Writer<'w, 'a>,
    /// An adjoint is the sum of some atoms, which fuses well, and of a buffer if it needs one.
    terms: FxHashMap<VariableId, Vec<Expr>>,
    /// Each is a variable to add to, with the depth of the block that declares it.
    buffers: FxHashMap<VariableId, (Expr, usize)>,
    depth: usize,
    /// The indices of the loops that were made by cutting one into strips.
    strips: FxHashSet<VariableId>,
    /// Set directly inside the body of a `for`.
    deferred: Option<Deferred>,
}

/// In a loop, the adjoint of a matrix that multiplies a vector gains an outer product each time. One product of
/// matrices after the loop does all that in a fraction of the time.
struct Deferred {
    iteration: Expr,
    count: Expr,
    /// Declares the rows in which the loop leaves its factors.
    before: Block,
    /// Each matrix, with the rows of its left factors and of its right ones, and which of those are adjoints.
    products: Vec<(Expr, [Expr; 2], usize)>,
}

/// With a shorter side, the factors take about as much memory as their product.
const LEAST_DEFERRED_SIDE: usize = 16;

/// A statement that has run, and what it takes to undo it.
enum Step {
    Plain(Statement),
    /// An assignment, and what its target held before.
    Store(Statement, Expr),
    Scope(Statement, Histories),
}

impl Reverse<'_, '_, '_> {
    fn add(&mut self, atom: &Expr, term: Expr) {
        let Some(id) = as_variable(atom).filter(|_| self.writer.is_active(atom)) else { return };
        if self.writer.is_mutable(id) || self.buffers.get(&id).is_some_and(|buffer| buffer.1 < self.depth) {
            let buffer = self.buffer(id);
            self.writer.add_to(buffer, term);
        } else {
            let term = self.writer.bind(term);
            self.terms.entry(id).or_default().push(term);
        }
    }

    fn buffer(&mut self, id: VariableId) -> Expr {
        if !self.buffers.contains_key(&id) {
            let initial = self.take(id).unwrap_or_else(|| zeros_like(&self.writer.read(id)));
            self.buffers.insert(id, (self.writer.mutable(initial), self.depth));
        }
        Expr { span: self.writer.span, ..self.buffers[&id].0.clone() }
    }

    /// The whole adjoint of a variable, to which nothing more will be added.
    fn take(&mut self, id: VariableId) -> Option<Expr> {
        let buffer = self.buffers.remove(&id).map(|buffer| buffer.0);
        let sum =
            buffer.into_iter().chain(self.terms.remove(&id).unwrap_or_default()).reduce(|a, b| a + b)?;
        Some(Expr { span: self.writer.span, ..self.writer.bind(sum) })
    }

    fn run(&mut self, block: Block) -> Vec<Step> {
        let mut steps = Vec::new();
        for statement in block {
            self.writer.span = statement.span;
            steps.push(match &statement.kind {
                StatementKind::Assign { target, .. } => {
                    let old = self.writer.bind(target.clone());
                    self.writer.block.push(statement.clone());
                    Step::Store(statement, old)
                }
                StatementKind::If(..) | StatementKind::While(..) | StatementKind::For { .. } => {
                    let statement = Statement {
                        kind: self.writer.with_checkpoints(statement.kind, &mut self.strips),
                        ..statement
                    };
                    let histories = self.writer.run_recorded(&statement);
                    Step::Scope(statement, histories)
                }
                _ => {
                    self.writer.block.push(statement.clone());
                    Step::Plain(statement)
                }
            });
        }
        steps
    }

    fn unwind(&mut self, steps: Vec<Step>) -> Checked<()> {
        for step in steps.into_iter().rev() {
            let (Step::Plain(statement) | Step::Store(statement, _) | Step::Scope(statement, _)) = &step;
            self.writer.span = statement.span;
            self.writer.analyzer.spend(statement.span)?;
            match step {
                Step::Plain(statement) => match (statement.kind.as_call(), &statement.kind) {
                    (Some((variables, call)), _) => self.call(variables, call)?,
                    (_, StatementKind::Let(id, value)) => self.definition(*id, value)?,
                    _ => {}
                },
                Step::Store(
                    Statement { kind: StatementKind::Assign { target, value, combine }, .. },
                    old,
                ) => {
                    self.store(&target, &value, combine, &old);
                    self.writer.assign(target, old);
                }
                Step::Store(..) => unreachable!("it is an assignment"),
                Step::Scope(statement, histories) => self.scope(statement, &histories)?,
            }
        }
        Ok(())
    }

    /// Runs a block again, and unwinds it. `seed` comes in between.
    fn sweep(
        &mut self,
        block: Block,
        deferred: &mut Option<Deferred>,
        seed: impl FnOnce(&mut Self),
    ) -> Checked<Block> {
        let (outer, span) = (self.writer.open(), self.writer.span);
        std::mem::swap(&mut self.deferred, deferred);
        self.depth += 1;
        let steps = self.run(block);
        seed(self);
        stack::deeper(|| self.unwind(steps)).unwrap_or_else(|_| fail(span, TOO_DEEP))?;
        self.depth -= 1;
        std::mem::swap(&mut self.deferred, deferred);
        self.writer.span = span;
        Ok(self.writer.close(outer))
    }

    /// Gives a buffer to each variable from outside whose adjoint these blocks may change.
    fn share(&mut self, blocks: &[&Block], value: Option<&Expr>) -> Vec<(VariableId, Expr)> {
        let (mut used, mut declared) =
            (BTreeSet::from_iter(value.and_then(as_variable).map(|id| id.0)), FxHashSet::default());
        for node in blocks.iter().flat_map(|block| walk::nodes(block)) {
            let Node::Statement(kind) = node else { continue };
            let defined = match kind {
                StatementKind::Let(id, _) => vec![*id],
                StatementKind::LetCall(ids, _) => ids.clone(),
                _ => Vec::new(),
            };
            let changed = if let StatementKind::Assign { target, .. } = kind {
                vec![root(target)]
            } else {
                defined.clone()
            };
            if changed.iter().any(|id| self.writer.active.contains(id)) {
                let mut waiting = kind.parts().0;
                while let Some(expr) = waiting.pop() {
                    used.extend(as_variable(expr).map(|id| id.0));
                    declared.extend(if let ExprKind::Let { variable, .. } = expr.kind {
                        Some(variable)
                    } else {
                        None
                    });
                    waiting.extend(
                        expr.operands()
                            .into_iter()
                            .filter(|it| it.ty.element().is_none_or(|it| it.is_float())),
                    );
                }
            }
            declared.extend(defined);
        }
        used.retain(|&id| {
            !declared.contains(&VariableId(id)) && self.writer.active.contains(&VariableId(id))
        });
        used.into_iter().map(|id| (VariableId(id), self.buffer(VariableId(id)))).collect()
    }

    fn scope(&mut self, mut statement: Statement, histories: &Histories) -> Checked<()> {
        if !histories.variables().any(|id| self.writer.active.contains(&id)) {
            statement.kind.parts_mut().1.into_iter().for_each(Vec::clear);
        }
        let (mut totals, mut deferred) = (self.share(&statement.kind.parts().1, None), None);
        let mut is_parallel = false;
        if let StatementKind::For { index, body, .. } = &statement.kind {
            let (iteration, count) = (self.writer.iteration(&statement.kind), histories.count.clone());
            deferred = Some(Deferred { iteration, count, before: Block::new(), products: Vec::new() });
            // Inside another loop, making room for the totals could cost more than the loop itself.
            is_parallel = self.depth == 0 && shared_stores(*index, body).iter().all(|store| store.1);
        }
        totals.retain(|total| is_parallel && histories.variables().all(|id| id != total.0));
        for block in statement.kind.parts_mut().1 {
            *block = self.sweep(std::mem::take(block), &mut deferred, |_| {})?;
        }
        let (before, products) = deferred.map(|it| (it.before, it.products)).unwrap_or_default();
        self.writer.block.extend(before);
        self.writer.run_backwards(
            statement.kind,
            histories,
            totals.into_iter().map(|total| total.1).collect(),
        );
        for (matrix, factors, adjoints) in products {
            let (other, seeds) = (&factors[1 - adjoints], factors[adjoints].clone());
            let product = self.writer.transposed_product([other, &matrix], 1, seeds);
            self.add(&matrix, if adjoints == 1 { product } else { transpose(product, vec![1, 0]) });
        }
        Ok(())
    }

    /// Tells whether the operand of a product was one whose adjoint can wait until after the loop.
    fn defer(&mut self, operation: &Expr, position: usize, adjoint: &Expr) -> bool {
        let (ExprKind::MatMul(a, b), Some(deferred)) = (&operation.kind, &mut self.deferred) else {
            return false;
        };
        let (matrix, vector) = if position == 0 { (a, b) } else { (b, a) };
        let is_outer = self.buffers.get(&root(matrix)).is_some_and(|buffer| buffer.1 < self.depth);
        if !is_outer
            || rank(matrix) != 2
            || rank(vector) != 1
            || shape_of(matrix).iter().any(|side| side.known().is_some_and(|it| it < LEAST_DEFERRED_SIDE))
        {
            return false;
        }
        let factors = [0, 1].map(|side| {
            let empty =
                zeros(element_of(matrix), vec![deferred.count.clone(), length(matrix, side)], matrix.span);
            let outer = self.writer.open();
            let rows = self.writer.mutable(empty);
            deferred.before.extend(self.writer.close(outer));
            let factor = if side == position { adjoint } else { vector };
            self.writer.assign(take(rows.clone(), 0, deferred.iteration.clone()), factor.clone());
            rows
        });
        deferred.products.push((*matrix.clone(), factors, position));
        true
    }

    fn store(&mut self, target: &Expr, value: &Expr, combine: Option<Elementwise>, old: &Expr) {
        let Some((buffer, _)) = self.buffers.get(&root(target)).cloned() else { return };
        let place = rebased(target, buffer);
        if self.writer.is_active(value) {
            let adjoint = build::cast(place.clone(), element_of(value), self.writer.span);
            self.add(
                value,
                summed_to(
                    if combine == Some(Elementwise::Sub) { -adjoint } else { adjoint },
                    shape_of(value),
                ),
            );
        }
        if combine.is_none() {
            self.writer.assign(place, if is_view(target) { number(0.0, old) } else { zeros_like(old) });
        }
    }

    fn definition(&mut self, id: VariableId, operation: &Expr) -> Checked<()> {
        // The call that gave the struct takes the adjoints of its fields.
        if matches!(operation.kind, ExprKind::Field(..)) {
            return Ok(());
        }
        let Some(adjoint) = self.take(id) else { return Ok(()) };
        match operation.kind {
            ExprKind::Variable(_) => self.add(operation, adjoint),
            _ if is_view(operation) => {
                let buffer = self.buffer(root(operation));
                self.writer.add_to(rebased(operation, buffer), adjoint);
            }
            ExprKind::Generate { .. } | ExprKind::Fold { .. } if !self.writer.is_mutable(id) => {
                let Nest { free, summed, steps, value } = Nest::of(operation.clone());
                self.share(&[&steps], Some(&value));
                let seed = element_at(adjoint, free.iter().map(|axis| axis.read()));
                let steps = self.sweep(steps, &mut None, |this| this.add(&value, seed))?;
                self.writer.accumulate(Nest { free, summed, steps, value });
            }
            _ => {
                for (position, operand) in operation.operands().into_iter().enumerate() {
                    if self.writer.is_active(operand) && !self.defer(operation, position, &adjoint) {
                        let own = self.writer.read(id);
                        let term = self.writer.transposed(operation, position, &own, adjoint.clone());
                        self.add(operand, term);
                    }
                }
            }
        }
        Ok(())
    }

    fn call(&mut self, variables: &[VariableId], call: &Call) -> Checked<()> {
        let results = self.writer.leaves_of(variables);
        let seeds = Vec::from_iter(results.iter().map(|result| self.take(root(result))));
        if seeds.iter().all(Option::is_none) {
            return Ok(());
        }
        let seeds = seeds
            .into_iter()
            .zip(&results)
            .map(|(seed, it)| seed.unwrap_or_else(|| self.writer.bind(zeros_like(it))))
            .collect();
        let mut arguments = Vec::from_iter(call.arguments.iter().flat_map(disassemble));
        let adjoints = match self.writer.kind_of(call) {
            Kind::Ruled(id, rule) => {
                self.writer.follow_rule(id, rule, Mode::Reverse, [arguments.clone(), results, seeds])?
            }
            Kind::Recursive(of) => {
                let wanted = arguments.iter().map(|argument| self.writer.is_active(argument)).collect();
                arguments.retain(|argument| self.writer.is_active(argument));
                let request = Request {
                    of,
                    mode: Mode::Reverse,
                    wanted,
                    gives_results: false,
                    is_quiet: true,
                    bypassed: None,
                };
                let callee = Callee::Function(self.writer.analyzer.shared_request(request));
                let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty.clone()));
                self.writer
                    .call(Call { callee, arguments: [call.arguments.clone(), seeds].concat() }, &types)
                    .concat()
            }
            _ => unreachable!("other active calls are inlined"),
        };
        arguments.iter().zip(adjoints).for_each(|(argument, adjoint)| self.add(argument, adjoint));
        Ok(())
    }
}
