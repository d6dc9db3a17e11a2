//! Replaces `break`, `continue` and early `return` by flags, so that every block is left at its end.
//!
//! ```text
//! for i in 0:n {                       stop = false; k = 0;
//!   if c { break; }          =>        while !stop && k < n {
//!   rest                                 i = k; k += 1;
//! }                                      if c { stop = true; } else { rest }
//!                                      }
//! ```

use super::algebra::{apply, as_variable, filler, root};
use super::history::trips;
use crate::diagnostics::Span;
use crate::model::Elementwise;
use crate::sema::build;
use crate::sema::jumps::Jumps;
use crate::sema::tree::{Block, Expr, ExprKind, Function, Statement, StatementKind, Variable, VariableId};

pub fn structured(function: &Function) -> Function {
    let (span, mut body) = (function.span, Block::new());
    let mut structurer = Structurer { variables: function.variables.clone(), ..Default::default() };
    let mut returns = Vec::new();
    collect_returns(&function.body, &mut returns);
    let mut statements = Vec::from_iter(&function.body);
    let values = match (statements.last().map(|it| &it.kind), returns.len()) {
        (Some(StatementKind::Return(values)), 1) => {
            statements.pop();
            values.clone()
        }
        _ => {
            for (position, ty) in function.results.iter().enumerate() {
                // A parameter that is always given back needs no variable, and so can still be updated in place.
                let always =
                    |id: &&VariableId| returns.iter().all(|it| as_variable(&it[position]) == Some(**id));
                let result = match function.parameters.iter().find(always) {
                    Some(&id) => build::variable(id, ty.clone(), span),
                    None => structurer.declare(filler(ty, span), &mut body),
                };
                structurer.results.push(result);
            }
            structurer.results.clone()
        }
    };
    body.extend(structurer.scope(&statements, span));
    body.push(build::statement(StatementKind::Return(values), span));
    let Function { name, parameters, results, .. } = function;
    Function {
        name: name.clone(),
        span,
        parameters: parameters.clone(),
        results: results.clone(),
        variables: structurer.variables,
        body,
    }
}

fn collect_returns<'f>(block: &'f Block, returns: &mut Vec<&'f [Expr]>) {
    for statement in block {
        match &statement.kind {
            StatementKind::Return(values) => returns.push(values),
            kind => kind.parts().1.into_iter().for_each(|inner| collect_returns(inner, returns)),
        }
    }
}

#[derive(Default)]
struct Structurer {
    variables: Vec<Variable>,
    jumps: Jumps,
    results: Vec<Expr>,
    /// For the function and each loop's body around this place, the flag that skips the rest of it.
    skips: Vec<VariableId>,
    /// For each of those loops, the flag that ends it.
    stops: Vec<VariableId>,
}

impl Structurer {
    fn declare(&mut self, initial: Expr, block: &mut Block) -> Expr {
        let (id, ty, span) = (VariableId(self.variables.len()), initial.ty.clone(), initial.span);
        self.variables.push(Variable {
            name: None,
            span,
            ty: ty.clone(),
            stands_for: Vec::new(),
            assigned: true,
        });
        block.push(build::statement(StatementKind::Let(id, initial), span));
        build::variable(id, ty, span)
    }

    fn scope(&mut self, statements: &[&Statement], span: Span) -> Block {
        let mut block = Block::new();
        let skip = self.declare(build::boolean(false, span), &mut block);
        self.skips.push(root(&skip));
        block.extend(self.block(statements));
        self.skips.pop();
        block
    }

    fn block(&mut self, statements: &[&Statement]) -> Block {
        let mut block = Block::new();
        for (position, &statement) in statements.iter().enumerate() {
            let (mut rest, span) = (&statements[position + 1..], statement.span);
            let raise = |flags: &[VariableId]| {
                Vec::from_iter(flags.iter().map(|&it| build::set_flag(it, true, span)))
            };
            let skip = self.skips[self.skips.len() - 1];
            match &statement.kind {
                StatementKind::Return(values) => {
                    for (target, value) in self.results.iter().cloned().zip(values.iter().cloned()) {
                        block.push(build::statement(
                            StatementKind::Assign { target, value, combine: None },
                            span,
                        ));
                    }
                    block.extend(raise(&[&self.skips[..], &self.stops].concat()));
                }
                StatementKind::Break => block.extend(raise(&[skip, self.stops[self.stops.len() - 1]])),
                StatementKind::Continue => block.extend(raise(&[skip])),
                StatementKind::If(condition, then, otherwise) => {
                    // If only one side goes on, what follows becomes a part of it.
                    let sides = [then, otherwise].map(|side| (side, self.jumps.of_block(side).falls_through));
                    let moved = if sides.iter().all(|side| side.1) { &[] } else { std::mem::take(&mut rest) };
                    let [then, otherwise] = sides.map(|(side, goes_on)| {
                        self.block(&Vec::from_iter(
                            side.iter().chain(moved.iter().copied().filter(|_| goes_on)),
                        ))
                    });
                    block.push(build::statement(StatementKind::If(condition.clone(), then, otherwise), span));
                }
                StatementKind::While(_, body) | StatementKind::For { body, .. } => {
                    self.repeat(statement, body, &mut block)
                }
                _ => block.push(statement.clone()),
            }
            if rest.is_empty() {
                break;
            }
            if self.jumps.of(statement).may_jump() {
                block.push(build::statement(
                    StatementKind::If(build::flag(skip, span), Block::new(), self.block(rest)),
                    span,
                ));
                break;
            }
        }
        block
    }

    fn repeat(&mut self, statement: &Statement, body: &Block, block: &mut Block) {
        let (span, is_left_early) = (statement.span, self.jumps.of_block(body).leaves_loop());
        let stop = self.declare(build::boolean(false, span), block);
        self.stops.push(root(&stop));
        let mut body = self.scope(&Vec::from_iter(body), span);
        self.stops.pop();
        let unless_stopped = |condition: Expr| {
            let sides = [stop, build::boolean(false, span), condition.clone()].map(Box::new);
            let [stop, no, otherwise] = sides;
            if is_left_early {
                Expr { kind: ExprKind::If(stop, no, otherwise), ..condition }
            } else {
                condition
            }
        };
        let kind = match &statement.kind {
            StatementKind::While(condition, _) => {
                StatementKind::While(unless_stopped(condition.clone()), body)
            }
            &StatementKind::For { index, ref start, ref stop, step, .. } if !is_left_early => {
                StatementKind::For { index, start: start.clone(), stop: stop.clone(), step, body }
            }
            &StatementKind::For { index, ref start, ref stop, step, .. } => {
                let [start, stop] = [start, stop].map(|bound| self.declare(bound.clone(), block));
                let [count, done] =
                    [trips(&start, &stop, step), build::integer(0, span)].map(|it| self.declare(it, block));
                let advance =
                    StatementKind::Assign { target: done.clone(), value: done.clone() + 1, combine: None };
                let first = [StatementKind::Let(index, start + done.clone() * step), advance];
                body.splice(..0, first.map(|kind| build::statement(kind, span)));
                StatementKind::While(unless_stopped(apply(Elementwise::Lt, [done, count])), body)
            }
            _ => unreachable!("it is a loop"),
        };
        block.push(build::statement(kind, span));
    }
}
