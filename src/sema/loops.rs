//! Loops, and the jumps out of them.

use super::scopes::Meaning;
use super::statement::Flow;
use super::tree::{Block, StatementKind, VariableId};
use super::{Analyzer, Checked, build, fail};
use crate::diagnostics::Span;
use crate::model::Type;
use crate::syntax::ast;

/// What the body of a loop has done so far.
#[derive(Default)]
pub struct Loop {
    is_unrolled: bool,
    has_break: bool,
    has_continue: bool,
    /// In an unrolled loop with a `break`, the bool that tells the later passes not to run.
    stopped: Option<VariableId>,
}

impl<'a> Analyzer<'a> {
    fn loop_body(&mut self, state: Loop, written: &'a ast::Block) -> Checked<(Block, Flow, Loop)> {
        let mut body = Block::new();
        self.frame.loops.push(state);
        let flow = self.block(written, &mut body)?;
        Ok((body, flow, self.frame.loops.pop().expect("it was pushed above")))
    }

    /// `break` or `continue`.
    pub fn leave_pass(&mut self, is_break: bool, span: Span, block: &mut Block) -> Checked<Flow> {
        let Some(mut state) = self.frame.loops.pop() else {
            let word = if is_break { "break" } else { "continue" };
            // Outside a loop the word can only be a variable, which the statement leaves unused.
            return if self.is_declared(word, span) {
                Ok(Flow::Continues)
            } else {
                fail(span, format!("`{word}` is outside any loop"))
            };
        };
        state.has_break |= is_break;
        state.has_continue |= !is_break;
        if is_break && state.is_unrolled {
            let stopped = *state.stopped.get_or_insert_with(|| self.new_flag(span));
            block.push(build::set_flag(stopped, true, span));
        }
        let jump = if is_break || state.is_unrolled { StatementKind::Break } else { StatementKind::Continue };
        block.push(build::statement(jump, span));
        self.frame.loops.push(state);
        Ok(Flow::Jumps)
    }

    pub fn while_loop(
        &mut self,
        condition: &'a ast::Expr,
        body: &'a ast::Block,
        span: Span,
        block: &mut Block,
    ) -> Checked<Flow> {
        let condition = self.expression(condition)?.condition()?;
        let constant = condition.as_bool();
        if constant == Some(false) {
            return Ok(Flow::Continues);
        }
        let (body, _, state) = self.loop_body(Loop::default(), body)?;
        block.push(build::statement(StatementKind::While(condition.settle()?, body), span));
        Ok(if constant.is_some() && !state.has_break { Flow::Diverges } else { Flow::Continues })
    }

    pub fn for_loop(
        &mut self,
        index: &'a ast::Name,
        (start, stop, step): (&'a ast::Expr, &'a ast::Expr, Option<&'a ast::Expr>),
        body: &'a ast::Block,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let start = self.expression(start)?.range_bound("a loop bound")?;
        let stop = self.expression(stop)?.range_bound("a loop bound")?;
        let step = step.map_or(Ok(1), |step| self.expression(step)?.constant_step())?;
        self.in_block(|analyzer| {
            let index = analyzer.declare_index(index)?;
            let (body, ..) = analyzer.loop_body(Loop::default(), body)?;
            block.push(build::statement(StatementKind::For { index, start, stop, step, body }, span));
            Ok(())
        })
    }

    /// `for layer in model.layers`: a copy of the body for each item, since their types may differ.
    pub fn unrolled_loop(
        &mut self,
        item: &'a ast::Name,
        items: &'a ast::Expr,
        body: &'a ast::Block,
        span: Span,
        block: &mut Block,
    ) -> Checked<Flow> {
        let items = self.expression(items)?.settle()?;
        let count = match &items.ty {
            Type::Struct(record) if build::is_sequence(record) => record.fields.len(),
            ty => {
                return fail(
                    items.span,
                    format!("`for` runs over a range such as `0:n` or a repeated field, not {ty}"),
                );
            }
        };
        let items = self.temporary(items, block);
        let (mut passes, mut flow, mut stopped) = (Block::new(), Flow::Continues, None);
        for position in 0..count {
            self.spend(span)?;
            let (mut pass, pass_flow, state) = self.in_block(|analyzer| {
                analyzer
                    .declare(item, Meaning::ReadOnly(build::field(items.clone(), position, item.span)))?;
                analyzer.loop_body(Loop { is_unrolled: true, stopped, ..Loop::default() }, body)
            })?;
            if state.has_break || state.has_continue {
                // A loop that runs once gives the jumps something to leave.
                pass.extend((pass_flow != Flow::Jumps).then(|| build::statement(StatementKind::Break, span)));
                pass = vec![build::statement(StatementKind::While(build::boolean(true, span), pass), span)];
            } else if stopped.is_none() {
                flow = flow.max(pass_flow);
            }
            match std::mem::replace(&mut stopped, state.stopped) {
                Some(stopped) => passes.push(build::statement(
                    StatementKind::If(build::flag(stopped, span), Block::new(), pass),
                    span,
                )),
                None => passes.append(&mut pass),
            }
            if flow == Flow::Jumps {
                break;
            }
        }
        block.extend(
            stopped.map(|id| build::statement(StatementKind::Let(id, build::boolean(false, span)), span)),
        );
        block.append(&mut passes);
        Ok(flow)
    }
}
