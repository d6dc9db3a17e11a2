//! Forward mode: each statement of a flat function is followed by one for its *tangent*.
//!
//! ```text
//! y = a * b;      =>      y = a * b; dy = da * b + db * a;
//! ```

use super::algebra::*;
use super::callees::Kind;
use super::nest::Nest;
use super::writer::Writer;
use super::{Mode, Request, fitted};
use crate::model::Reduction;
use crate::sema::tree::{Block, Call, Callee, Expr, ExprKind, StatementKind, VariableId};
use crate::sema::{Checked, build};
use rustc_hash::FxHashMap;

/// Takes the tangents of some atoms, and gives those of the results. `None` is 0.
pub fn differentiate(
    writer: &mut Writer,
    block: Block,
    seeds: Vec<(Expr, Expr)>,
    results: &[Expr],
) -> Checked<Vec<Option<Expr>>> {
    let tangents =
        seeds.into_iter().map(|(value, seed)| (root(&value), writer.bind(fitted(seed, &value)))).collect();
    let mut forward = Forward { writer, tangents };
    forward.block(block)?;
    Ok(results.iter().map(|result| forward.tangent(result)).collect())
}

struct Forward<'f, 'w, 'a> {
    writer: &'f mut Writer<'w, 'a>,
    /// A variable that changes has a tangent that does too.
    tangents: FxHashMap<VariableId, Expr>,
}

impl Forward<'_, '_, '_> {
    fn tangent(&self, atom: &Expr) -> Option<Expr> {
        self.tangents.get(&as_variable(atom)?).cloned()
    }

    fn tangent_or_zeros(&mut self, atom: &Expr) -> Expr {
        self.tangent(atom).unwrap_or_else(|| self.writer.bind(zeros_like(atom)))
    }

    fn inner(&mut self, block: Block) -> Checked<Block> {
        let outer = self.writer.open();
        self.block(block)?;
        Ok(self.writer.close(outer))
    }

    fn block(&mut self, block: Block) -> Checked<()> {
        // A rule reads its call's results, which may be fields that the next statements name.
        let mut calls = Vec::new();
        for mut statement in block {
            if !matches!(statement.kind, StatementKind::Let(_, Expr { kind: ExprKind::Field(..), .. })) {
                calls
                    .drain(..)
                    .try_for_each(|(variables, call): (Vec<_>, _)| self.follow_rule(&variables, &call))?;
            }
            self.writer.span = statement.span;
            self.writer.analyzer.spend(statement.span)?;
            for inner in statement.kind.parts_mut().1 {
                *inner = self.inner(std::mem::take(inner))?;
            }
            let is_active =
                |variables: &[VariableId]| variables.iter().any(|id| self.writer.active.contains(id));
            if let Some((variables, call)) = statement.kind.as_call().filter(|it| is_active(it.0)) {
                if let Kind::Recursive(id) = self.writer.kind_of(call) {
                    self.recurse(variables, call, id);
                    continue;
                }
                calls.push((variables.to_vec(), call.clone()));
                self.writer.block.push(statement);
                continue;
            }
            self.writer.block.push(statement.clone());
            match statement.kind {
                StatementKind::Let(id, value) if is_active(&[id]) => self.define(id, value)?,
                StatementKind::Assign { target, value, combine } => {
                    let Some(home) = self.tangents.get(&root(&target)).cloned() else { continue };
                    let (target, value) = (rebased(&target, home), self.tangent_or_zeros(&value));
                    self.writer.push(StatementKind::Assign { target, value, combine });
                }
                _ => {}
            }
        }
        calls.into_iter().try_for_each(|(variables, call)| self.follow_rule(&variables, &call))
    }

    fn define(&mut self, id: VariableId, value: Expr) -> Checked<()> {
        let own = self.writer.read(id);
        let tangent = self.operation(value, &own)?;
        let tangent = match self.writer.is_mutable(id) {
            true => Some(self.writer.mutable(tangent.unwrap_or_else(|| zeros_like(&own)))),
            false => tangent.map(|tangent| self.writer.bind(tangent)),
        };
        self.tangents.extend(tangent.map(|tangent| (id, tangent)));
        Ok(())
    }

    fn operation(&mut self, mut operation: Expr, y: &Expr) -> Checked<Option<Expr>> {
        let tangents = Vec::from_iter(operation.operands().into_iter().map(|operand| self.tangent(operand)));
        let seeded =
            tangents.iter().enumerate().filter_map(|(position, tangent)| Some((position, tangent.clone()?)));
        Ok(match &operation.kind {
            ExprKind::Variable(_) => self.tangent(&operation),
            _ if is_view(&operation) => {
                self.tangents.get(&root(&operation)).map(|base| rebased(&operation, base.clone()))
            }
            ExprKind::Generate { .. } | ExprKind::Fold { .. } => {
                self.nest(Nest::of(operation))?.map(|it| restated(it, shape_of(y)))
            }
            _ if tangents.iter().all(Option::is_none) => None,
            ExprKind::Elementwise(op, operands) => {
                let terms = seeded.map(|(position, d)| self.writer.partial(*op, operands, position, y, &d));
                terms.reduce(|a, b| a + b).map(|sum| stretched_like(sum, y))
            }
            ExprKind::MatMul(a, b) => {
                let term =
                    |(position, d)| if position == 0 { matmul(d, *b.clone()) } else { matmul(*a.clone(), d) };
                seeded.map(term).reduce(|a, b| a + b)
            }
            ExprKind::Reduce { op: Reduction::Max | Reduction::Min, operand, axes } => {
                let (is_extreme, count) = self.writer.extremes(operand, axes, y);
                Some(
                    reduce(
                        Reduction::Sum,
                        only_where(is_extreme, self.tangent_or_zeros(operand)),
                        axes.clone(),
                    ) / count,
                )
            }
            _ => {
                for operand in operation.operands_mut().into_iter().filter(|operand| is_float(operand)) {
                    *operand = self.tangent_or_zeros(operand);
                }
                Some(operation)
            }
        })
    }

    fn nest(&mut self, nest: Nest) -> Checked<Option<Expr>> {
        let steps = self.inner(nest.steps)?;
        let Some(value) = self.tangent(&nest.value) else { return Ok(None) };
        let nest = Nest { steps, value, ..nest };
        Ok(Some(match Nest::is_elementary(&nest.steps, |_| false) {
            true => nest.without_unused_steps().into_expr(),
            false => self.writer.as_loops(nest),
        }))
    }

    fn set_tangents(&mut self, variables: &[VariableId], tangents: Vec<Expr>) {
        let results =
            self.writer.leaves_of(variables).into_iter().zip(tangents).filter(|(result, _)| is_float(result));
        self.tangents.extend(results.map(|(result, tangent)| (root(&result), tangent)));
    }

    fn follow_rule(&mut self, variables: &[VariableId], call: &Call) -> Checked<()> {
        let Kind::Ruled(id, rule) = self.writer.kind_of(call) else {
            unreachable!("other active calls are inlined")
        };
        let arguments = Vec::from_iter(call.arguments.iter().flat_map(disassemble));
        let seeds = arguments.iter().map(|argument| self.tangent_or_zeros(argument)).collect();
        let tangents = self.writer.follow_rule(
            id,
            rule,
            Mode::Forward,
            [arguments, self.writer.leaves_of(variables), seeds],
        )?;
        self.set_tangents(variables, tangents);
        Ok(())
    }

    /// One call gives the results and their tangents.
    fn recurse(&mut self, variables: &[VariableId], call: &Call, of: crate::sema::tree::FunctionId) {
        let seeds =
            Vec::from_iter(call.arguments.iter().flat_map(disassemble).map(|leaf| self.tangent(&leaf)));
        let wanted = seeds.iter().map(Option::is_some).collect();
        let request =
            Request { of, mode: Mode::Forward, wanted, gives_results: true, is_quiet: false, bypassed: None };
        let callee = Callee::Function(self.writer.analyzer.shared_request(request));
        let arguments = call.arguments.iter().cloned().chain(seeds.into_iter().flatten()).collect();
        let tangents =
            Vec::from_iter(self.writer.leaves_of(variables).into_iter().map(|it| self.writer.declare(it.ty)));
        let all = variables.iter().copied().chain(tangents.iter().map(root)).collect();
        self.writer.block.push(build::statement(
            StatementKind::LetCall(all, Call { callee, arguments }),
            self.writer.span,
        ));
        self.set_tangents(variables, tangents);
    }
}
