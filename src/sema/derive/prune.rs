//! Removes from a derivative all that its results do not need.
//!
//! That is how a loop comes to save only what its reverse reads, and how a gradient that nobody wants is never computed.
//! Code that runs for a second time also loses its prints and its asserts here.

use super::algebra::{apply, as_variable, filler, has_gather, is_float, root};
use crate::diagnostics::Span;
use crate::sema::tree::{
    Block, Call, Callee, Expr, ExprKind, Function, Statement, StatementKind, VariableId,
};
use crate::sema::{Analyzer, Checked, fail};
use rustc_hash::FxHashMap;

/// What later statements want of a variable.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    Declaration,
    Lengths,
    Elements,
}

#[derive(Clone, Default, PartialEq)]
struct Needs(FxHashMap<VariableId, Need>);

impl Needs {
    fn raise(&mut self, id: VariableId, need: Need) {
        self.0.entry(id).and_modify(|own| *own = need.max(*own)).or_insert(need);
    }

    fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|(&id, &need)| self.raise(id, need));
    }

    /// No float decides a length or fails a check, so any floats will do where only lengths are needed.
    fn demand(&mut self, expr: &Expr, need: Need) {
        match &expr.kind {
            ExprKind::Variable(id) => {
                self.raise(*id, if expr.ty.as_tensor().is_some() { need } else { Need::Elements })
            }
            ExprKind::Lengths { operand, .. } => self.demand(operand, Need::Lengths),
            kind => {
                let passes_on = is_float(expr) && !matches!(kind, ExprKind::Call(_) | ExprKind::Let { .. });
                let need_of = |operand| if passes_on && is_float(operand) { need } else { Need::Elements };
                expr.operands().into_iter().for_each(|operand| self.demand(operand, need_of(operand)));
                if let ExprKind::Let { variable, .. } = kind {
                    self.0.remove(variable);
                }
            }
        }
    }
}

struct Pruner<'p, 'a> {
    analyzer: &'p mut Analyzer<'a>,
    /// The statements that stay, each with what is needed of it.
    kept: FxHashMap<*const Statement, Need>,
    /// What each loop needs at its start. It only grows, so nested loops do not multiply the passes.
    loops: FxHashMap<*const Statement, Needs>,
    keeps_effects: bool,
}

impl Analyzer<'_> {
    /// The function's only jump is its last statement. The first `first_run` statements keep their effects.
    pub(super) fn prune(&mut self, function: &mut Function, first_run: usize) -> Checked<()> {
        let mut pruner = Pruner {
            analyzer: self,
            kept: Default::default(),
            loops: Default::default(),
            keeps_effects: false,
        };
        let mut needs = Needs::default();
        for (position, statement) in function.body.iter().enumerate().rev() {
            pruner.keeps_effects = position < first_run;
            pruner.mark(statement, &mut needs);
        }
        pruner.sweep(&mut function.body, first_run)
    }
}

impl Pruner<'_, '_> {
    fn has_effects(&mut self, call: &Call) -> bool {
        self.analyzer.has_effects(call) || call.arguments.iter().any(|argument| self.must_run(argument))
    }

    fn must_run(&mut self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Call(call) => self.has_effects(call),
            _ => expr.operands().into_iter().any(|operand| self.must_run(operand)),
        }
    }

    fn mark_block(&mut self, block: &Block, needs: &mut Needs) -> bool {
        block.iter().rfold(false, |is_kept, statement| self.mark(statement, needs) || is_kept)
    }

    /// Turns the needs after a statement into those before it. Tells whether it stays.
    fn mark(&mut self, statement: &Statement, needs: &mut Needs) -> bool {
        let (key, (exprs, blocks)) = (std::ptr::from_ref(statement), statement.kind.parts());
        let is_forced = self.keeps_effects
            && exprs.iter().any(|it| matches!(it.kind, ExprKind::SameLength(..)) || self.must_run(it));
        let need = match &statement.kind {
            StatementKind::Let(id, value) => {
                match needs.0.remove(id).max(is_forced.then_some(Need::Elements)) {
                    Some(need) if need < Need::Elements && !value.ty.is_dynamic() => {
                        self.kept.insert(key, Need::Declaration);
                        return true;
                    }
                    need => need.map(|need| need.max(Need::Lengths)),
                }
            }
            StatementKind::LetCall(ids, call) => {
                let is_used = ids.iter().filter_map(|id| needs.0.remove(id)).count() > 0;
                (is_used || self.keeps_effects && self.has_effects(call)).then_some(Need::Elements)
            }
            StatementKind::Assign { target, value, combine } => {
                let (id, is_whole) = (root(target), as_variable(target).is_some() && combine.is_none());
                let least = if is_whole && target.ty.is_dynamic() { Need::Lengths } else { Need::Elements };
                let need = needs
                    .0
                    .get(&id)
                    .copied()
                    .filter(|&need| need >= least)
                    .max(is_forced.then_some(Need::Elements));
                if let Some(need) = need.filter(|_| is_whole && value.ty == target.ty) {
                    needs.0.insert(id, Need::Declaration);
                    needs.demand(value, need);
                    self.kept.insert(key, need);
                    return true;
                }
                need
            }
            StatementKind::If(_, then, otherwise) => {
                let mut other = needs.clone();
                let is_kept = self.mark_block(then, needs) | self.mark_block(otherwise, &mut other);
                needs.join(&other);
                (is_kept || is_forced).then_some(Need::Elements)
            }
            StatementKind::While(..) | StatementKind::For { .. } => {
                needs.join(&self.loops.remove(&key).unwrap_or_default());
                let is_kept = loop {
                    let mut before = needs.clone();
                    let is_kept = self.mark_block(blocks[0], &mut before) || is_forced;
                    exprs.iter().filter(|_| is_kept).for_each(|expr| before.demand(expr, Need::Elements));
                    before.join(needs);
                    if std::mem::replace(needs, before) == *needs {
                        break is_kept;
                    }
                };
                self.loops.insert(key, needs.clone());
                is_kept.then_some(Need::Elements)
            }
            StatementKind::Return(_) => Some(Need::Elements),
            _ => self.keeps_effects.then_some(Need::Elements),
        };
        let Some(need) = need else { return false };
        exprs.into_iter().for_each(|expr| needs.demand(expr, need));
        self.kept.insert(key, need);
        true
    }

    fn sweep(&mut self, block: &mut Block, first_run: usize) -> Checked<()> {
        let needs =
            Vec::from_iter(block.iter().map(|statement| self.kept.remove(&std::ptr::from_ref(statement))));
        for (position, (statement, need)) in block.iter_mut().zip(&needs).enumerate() {
            let is_first_run = position < first_run;
            match (&mut statement.kind, need) {
                (_, None) => continue,
                (StatementKind::Let(_, value), Some(Need::Declaration)) => {
                    *value = filler(&value.ty, value.span)
                }
                (StatementKind::Assign { target, value, combine }, _) if !has_gather(target) => {
                    combine
                        .take()
                        .into_iter()
                        .for_each(|op| *value = apply(op, [target.clone(), value.clone()]));
                }
                (StatementKind::LetCall(_, call), _) if !is_first_run => {
                    self.mute_call(call, statement.span)?
                }
                _ => {}
            }
            let (exprs, blocks) = statement.kind.parts_mut();
            exprs.into_iter().filter(|_| !is_first_run).try_for_each(|expr| self.mute(expr))?;
            blocks
                .into_iter()
                .try_for_each(|inner| self.sweep(inner, if is_first_run { usize::MAX } else { 0 }))?;
        }
        let mut needs = needs.into_iter();
        block.retain(|_| needs.next().flatten().is_some());
        Ok(())
    }

    fn mute(&mut self, expr: &mut Expr) -> Checked<()> {
        if let ExprKind::Call(call) = &mut expr.kind {
            self.mute_call(call, expr.span)?;
        }
        expr.operands_mut().into_iter().try_for_each(|operand| self.mute(operand))
    }

    fn mute_call(&mut self, call: &mut Call, span: Span) -> Checked<()> {
        match &mut call.callee {
            Callee::Function(id) => *id = self.analyzer.quiet(*id)?,
            // With no arguments, it is called for a result that differs each time.
            Callee::Extern(function) if function.parameters.is_empty() => {
                let name = &function.name;
                return fail(
                    span,
                    format!(
                        "a derivative would call `{name}` here a second time; call it before, and pass the results in"
                    ),
                );
            }
            Callee::Extern(_) => {}
        }
        Ok(())
    }
}
