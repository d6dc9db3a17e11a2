//! Statements: the walk over them, declarations and `if`.

use super::annotation::{Pattern, Slot};
use super::operand::Operand;
use super::scopes::Meaning;
use super::sizes::Wanted;
use super::tree::{Block, Expr, LONGEST_NEST, StatementKind};
use super::{Analyzer, Checked, build, counted, fail, shaping};
use crate::diagnostics::Span;
use crate::limits;
use crate::syntax::ast;

/// A condition, what it leads to, and its place.
type Arm = (Expr, Block, Span);

/// Whether control gets past a statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    Continues,
    /// It never does, though no jump in the tree shows it: `exit`, or a loop with no way out.
    Diverges,
    /// Every path ends in a jump, so what follows is not compiled.
    Jumps,
}

impl<'a> Analyzer<'a> {
    pub fn block(&mut self, written: &'a ast::Block, block: &mut Block) -> Checked<Flow> {
        self.in_block(|analyzer| analyzer.statements(&written.statements, block))
    }

    pub fn statements(&mut self, statements: &'a [ast::Statement], block: &mut Block) -> Checked<Flow> {
        let mut flow = Flow::Continues;
        for statement in statements {
            flow = flow.max(self.statement_or_none(statement, block)?);
            if flow == Flow::Jumps {
                break;
            }
        }
        Ok(flow)
    }

    pub fn statement(&mut self, statement: &'a ast::Statement, block: &mut Block) -> Checked<Flow> {
        use ast::StatementKind::*;
        let span = statement.span;
        self.spend(span)?;
        let continues = |done: Checked<()>| done.map(|()| Flow::Continues);
        match &statement.kind {
            Var(declared, values) => continues(self.declaration(declared, values, span, block)),
            Reshape { name, sizes, value } => continues(self.reshaping(name, sizes, value, span, block)),
            Define { declared, indices, body } => {
                continues(self.defining(declared, indices, body, span, block))
            }
            Const(item) => {
                let constant = self.constant(item)?;
                continues(self.declare(&item.name, Meaning::Constant(constant)))
            }
            Assign(targets, values) => continues(self.assignment(targets, values, span, block)),
            Update { target, op, op_span, value } => {
                continues(self.update(target, (*op, *op_span), value, span, block))
            }
            If(branches, otherwise) => self.branches(branches, otherwise.as_ref(), span, block),
            While(condition, body) => self.while_loop(condition, body, span, block),
            For { index, start, stop, step, body } => {
                continues(self.for_loop(index, (start, stop, step.as_ref()), body, span, block))
            }
            ForEach { item, items, body } => self.unrolled_loop(item, items, body, span, block),
            Block(inner) => self.block(inner, block),
            Break => self.leave_pass(true, span, block),
            Continue => self.leave_pass(false, span, block),
            Return(values) => self.return_statement(values, span, block),
            Expr(expr) => self.discard(expr, block),
        }
    }

    fn discard(&mut self, expr: &'a ast::Expr, block: &mut Block) -> Checked<Flow> {
        let before = block.len();
        for value in self.values(std::slice::from_ref(expr), block)? {
            if !matches!(value, Operand::Constant(..)) && value.as_variable().is_none() {
                self.temporary(value.settle()?, block);
            }
        }
        let ends_program = block[before..].iter().any(|statement| match &statement.kind {
            StatementKind::Assert(condition, _) => build::constant_scalar(condition) == Some(false),
            kind => matches!(kind, StatementKind::Exit(_)),
        });
        Ok(if ends_program { Flow::Diverges } else { Flow::Continues })
    }

    /// The right side of a statement with `count` names or targets on its left.
    pub fn right_side(
        &mut self,
        exprs: &'a [ast::Expr],
        count: usize,
        span: Span,
        block: &mut Block,
    ) -> Checked<Vec<Operand>> {
        let values = self.values(exprs, block)?;
        match values.len() {
            given if given == count => Ok(values),
            0 => fail(exprs[0].span, "this call gives no value"),
            given => fail(
                span,
                format!("the left side takes {}, but the right gives {given}", counted(count, "value")),
            ),
        }
    }

    fn bind(&mut self, name: &'a ast::Name, value: Expr, span: Span, block: &mut Block) -> Checked<()> {
        let id = self.declare_variable(name, value.ty.clone())?;
        self.frame.origins.inherit(id, &value);
        block.push(build::statement(StatementKind::Let(id, value), span));
        Ok(())
    }

    /// Declares variables for values that have yet to be checked against their annotations.
    fn bind_all(
        &mut self,
        names: &[&'a ast::Name],
        slots: Vec<Slot<'a>>,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let annotations: Vec<_> = slots.iter().map(|slot| slot.annotation).collect();
        let mut values = self.conform_all(slots)?;
        // The annotations are read before the new names can hide any in them.
        if values
            .iter()
            .zip(&annotations)
            .any(|(value, annotation)| annotation.is_some() && value.ty.is_dynamic())
        {
            values = values.into_iter().map(|value| self.temporary(value, block)).collect();
            let slot = |(value, annotation): (&Expr, _)| Slot {
                value: Operand::Typed(value.clone()),
                annotation,
                name: None,
            };
            self.tie_sizes(values.iter().zip(annotations).map(slot).collect(), block)?;
        }
        names.iter().zip(values).try_for_each(|(name, value)| self.bind(name, value, span, block))
    }

    fn declaration(
        &mut self,
        declared: &'a [ast::Declared],
        exprs: &'a [ast::Expr],
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let values = self.right_side(exprs, declared.len(), span, block)?;
        let slots = values.into_iter().zip(declared).map(|(value, ast::Declared { name, annotation })| {
            Slot { value, annotation: annotation.as_ref(), name: Some(&name.text) }
        });
        self.bind_all(&Vec::from_iter(declared.iter().map(|each| &each.name)), slots.collect(), span, block)
    }

    fn reshaping(
        &mut self,
        name: &'a ast::Name,
        sizes: &'a [ast::Expr],
        value: &'a ast::Expr,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let size = |size: &'a ast::Expr| match size.kind {
            // The tutorial reads every number as a float, so `<2.0, 3>` works there.
            ast::ExprKind::Real(value) if value.fract() == 0.0 => Ok(Wanted::Constant(value as usize)),
            _ => self.expression(size).and_then(Wanted::of),
        };
        let shape = sizes.iter().map(size).collect::<Checked<_>>()?;
        let value = shaping::reshape_or_fill(self.expression(value)?, shape, span)?;
        self.bind(name, value, span, block)
    }

    fn defining(
        &mut self,
        declared: &'a ast::Declared,
        indices: &'a [ast::Index],
        body: &'a ast::Expr,
        span: Span,
        block: &mut Block,
    ) -> Checked<()> {
        let ast::Declared { name, annotation } = declared;
        // An element type alone describes the body; anything else describes the whole tensor.
        let (element, annotation) =
            match annotation.as_ref().map(|annotation| self.pattern(annotation)).transpose()? {
                Some(Pattern::Scalar(element)) => (Some(element), None),
                Some(Pattern::Tensor(element, _)) => (element, annotation.as_ref()),
                _ => (None, annotation.as_ref()),
            };
        let value = Operand::Typed(self.definition(indices, body, element, span)?);
        self.bind_all(&[name], vec![Slot { value, annotation, name: Some(&name.text) }], span, block)
    }

    fn branches(
        &mut self,
        branches: &'a [(ast::Expr, ast::Block)],
        mut last: Option<&'a ast::Block>,
        span: Span,
        block: &mut Block,
    ) -> Checked<Flow> {
        if branches.len() > limits::CHAIN {
            return fail(span, format!("this `if` has more than the limit of {} branches", limits::CHAIN));
        }
        let mut arms = Vec::new();
        let mut flow = Flow::Jumps;
        for (position, (written, body)) in branches.iter().enumerate() {
            let condition = self.expression(written)?.condition()?;
            match condition.as_bool() {
                Some(true) => {
                    last = Some(body);
                    break;
                }
                Some(false) => {}
                None => {
                    let mut then = Block::new();
                    flow = flow.min(self.block(body, &mut then)?);
                    arms.push((condition.settle()?, then, if position == 0 { span } else { written.span }));
                }
            }
        }
        let mut otherwise = Block::new();
        flow = flow.min(last.map_or(Ok(Flow::Continues), |last| self.block(last, &mut otherwise))?);
        block.extend(if arms.len() > LONGEST_NEST {
            self.in_groups(arms, otherwise, span)
        } else {
            nest(arms, otherwise)
        });
        Ok(flow)
    }

    /// A long chain as a row of short ones, each under a flag that no arm has been taken yet.
    fn in_groups(&mut self, arms: Vec<Arm>, otherwise: Block, span: Span) -> Block {
        let undecided = self.new_flag(span);
        let if_undecided = |body| nest(vec![(build::flag(undecided, span), body, span)], Block::new());
        let mut block =
            vec![build::statement(StatementKind::Let(undecided, build::boolean(true, span)), span)];
        let mut arms = arms.into_iter().peekable();
        while arms.peek().is_some() {
            let mut group = vec![build::set_flag(undecided, false, span)];
            let none_taken = vec![build::set_flag(undecided, true, span)];
            group.extend(nest(arms.by_ref().take(LONGEST_NEST).collect(), none_taken));
            block.extend(if_undecided(group));
        }
        block.extend(if_undecided(otherwise));
        block
    }
}

/// Each arm goes into the `else` of the one before.
fn nest(arms: Vec<Arm>, last: Block) -> Block {
    arms.into_iter().rfold(last, |otherwise, (condition, then, span)| {
        vec![build::statement(StatementKind::If(condition, then, otherwise), span)]
    })
}
