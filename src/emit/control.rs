//! Turns `break`, `continue` and early `return` into regions that have one exit.
//!
//! Where one side of an `if` always jumps, the rest of the block moves into the other side:
//!
//! ```text
//! if n < 2 { return n; }              r = if n < 2 { yield n }
//! return f(n);                 =>         else { yield f(n) }
//! ```
//!
//! Any other statement that may jump gets a flag, which its jumps clear:
//!
//! ```text
//! if a { if b { continue; } g(); }    var going = true
//! h();                         =>     if a { if b { going = false } else { g() } }
//!                                     if going { h() }
//! ```
//!
//! A long run of such statements is taken in groups, side by side under one flag, so that they do not all nest.

use super::FunctionEmitter;
use crate::dialect::ToyOp;
use crate::ir::{Block, Value};
use crate::sema::tree::{Expr, Statement, StatementKind, VariableId};

/// How many statements make a group, and how many of them must be able to jump.
const GROUP_LENGTH: usize = 48;
const GROUP_JUMPS: usize = 12;

/// Statements still to be emitted, the next one last.
#[derive(Default)]
pub struct Pending<'m>(Vec<&'m Statement>);

impl<'m> Pending<'m> {
    pub fn of(block: &'m [Statement]) -> Self {
        Self::default().after(block)
    }

    fn after(mut self, block: &'m [Statement]) -> Self {
        self.0.extend(block.iter().rev());
        self
    }
}

/// What a jump from the current statement has to do.
#[derive(Default)]
pub struct Exits<'m> {
    /// Outermost first.
    scopes: Vec<Scope<'m>>,
    /// The variables that hold an early return's values until they can be yielded.
    results: Vec<Value<'m>>,
}

#[derive(Clone, Copy)]
pub struct Scope<'m> {
    /// A variable that a jump out of the scope clears. A loop that nothing leaves has none.
    pub flag: Option<Value<'m>>,
    pub is_loop: bool,
}

impl<'m> FunctionEmitter<'_, 'm> {
    pub(super) fn function_body(&mut self) -> Vec<Value<'m>> {
        self.sequence(Pending::of(&self.function.body), true)
    }

    pub(super) fn loop_body(&mut self, body: &'m [Statement], flag: Option<Value<'m>>) {
        self.exits.scopes.push(Scope { flag, is_loop: true });
        self.sequence(Pending::of(body), false);
        self.exits.scopes.pop();
    }

    /// With `is_last`, nothing in the function follows these statements, and they give its results.
    fn sequence(&mut self, mut pending: Pending<'m>, is_last: bool) -> Vec<Value<'m>> {
        while let Some(statement) = pending.0.pop() {
            self.builder = self.at(statement.span);
            let ways = self.jumps.of(statement);
            if ways.may_jump() && self.starts_a_group(&pending) {
                return self.in_groups(statement, pending, is_last);
            }
            match &statement.kind {
                StatementKind::Return(exprs) if is_last => return self.values(exprs),
                StatementKind::If(condition, when_true, when_false) if ways.may_jump() => {
                    let falls = [when_true, when_false].map(|side| self.jumps.of_block(side).falls_through);
                    let sides = match falls {
                        [true, true] if !pending.0.is_empty() => {
                            return self.guard(|this| this.statement(statement), pending, is_last);
                        }
                        [true, _] => [pending.after(when_true), Pending::of(when_false)],
                        [false, true] => [Pending::of(when_true), pending.after(when_false)],
                        [false, false] => [Pending::of(when_true), Pending::of(when_false)],
                    };
                    return self.branch(condition, sides, is_last);
                }
                _ if ways.may_jump() => {
                    return self.guard(|this| this.statement(statement), pending, is_last);
                }
                _ => self.statement(statement),
            }
        }
        // With results, only a path that cannot be taken gets here.
        if is_last { self.result_fillers() } else { Vec::new() }
    }

    fn starts_a_group(&mut self, Pending(statements): &Pending) -> bool {
        let Some(([_, ..], group)) = statements.split_last_chunk::<GROUP_LENGTH>() else { return false };
        let is_scalar = |id: &VariableId| {
            self.function.variables[id.0].ty.as_tensor().is_some_and(|ty| ty.shape.is_empty())
        };
        // What a group declares needs a filler, which would be costly for a tensor.
        group.iter().flat_map(|statement| declared(statement)).all(is_scalar)
            && group.iter().filter(|statement| self.jumps.of(statement).may_jump()).count() >= GROUP_JUMPS
    }

    /// Emits `first` and the groups that follow it, side by side under one flag, and then the rest.
    fn in_groups(&mut self, first: &'m Statement, mut pending: Pending<'m>, is_last: bool) -> Vec<Value<'m>> {
        let mut groups = Vec::new();
        while self.starts_a_group(&pending) {
            groups.push(pending.0.split_off(pending.0.len() - GROUP_LENGTH));
        }
        // Later statements cannot see into a group's regions.
        groups
            .iter()
            .flatten()
            .flat_map(|statement| declared(statement))
            .for_each(|&id| self.declare_early(id));
        let emit_all = |this: &mut Self| {
            let flag = this.exits.scopes.last().and_then(|scope| scope.flag).expect("a statement follows");
            this.sequence(Pending(vec![first]), false);
            for group in groups {
                let sides = [group, Vec::new()]
                    .map(|side| this.region(0, |this, _| this.sequence(Pending(side), false)));
                this.choose(this.read(flag), sides);
            }
        };
        self.guard(emit_all, pending, is_last)
    }

    pub(super) fn branch(
        &mut self,
        condition: &Expr,
        sides: [Pending<'m>; 2],
        is_last: bool,
    ) -> Vec<Value<'m>> {
        let condition = self.value(condition);
        let sides = sides.map(|side| self.region(0, |this, _| this.sequence(side, is_last)));
        self.choose(condition, sides)
    }

    /// A `toy.if` of two finished regions.
    pub(super) fn choose(
        &self,
        condition: Value<'m>,
        [when_true, when_false]: [Block<'m>; 2],
    ) -> Vec<Value<'m>> {
        let results = when_true.terminator().expect("a region ends in a yield").operand_types();
        let choice = self.builder.toy(&ToyOp::If).operand(condition).results(results);
        choice.region(when_true).region(when_false).build().results()
    }

    /// Emits something that may jump, and then the rest for the case that it did not.
    fn guard(&mut self, jumping: impl FnOnce(&mut Self), rest: Pending<'m>, is_last: bool) -> Vec<Value<'m>> {
        let mut results = Vec::new();
        if is_last {
            results.extend(self.result_fillers().into_iter().map(|filler| self.unnamed_variable(filler)));
            self.exits.results.clone_from(&results);
        }
        let flag = (!rest.0.is_empty()).then(|| self.unnamed_variable(self.scalar(true)));
        self.exits.scopes.push(Scope { flag, is_loop: false });
        jumping(self);
        self.exits.scopes.pop();

        let read_results = |this: &Self| results.iter().map(|&result| this.read(result)).collect();
        let Some(flag) = flag else {
            return read_results(self);
        };
        let went_on = self.region(0, |this, _| this.sequence(rest, is_last));
        let jumped = self.region(0, |this, _| read_results(this));
        self.choose(self.read(flag), [went_on, jumped])
    }

    fn result_fillers(&self) -> Vec<Value<'m>> {
        self.function.results.iter().map(|ty| self.filler(ty)).collect()
    }

    pub(super) fn continue_loop(&self) {
        self.leave(&self.exits.scopes[self.innermost_loop() + 1..]);
    }

    pub(super) fn break_loop(&self) {
        self.leave(&self.exits.scopes[self.innermost_loop()..]);
    }

    pub(super) fn return_early(&mut self, exprs: &[Expr]) {
        for (value, &result) in self.values(exprs).into_iter().zip(&self.exits.results) {
            self.assign(result, value);
        }
        self.leave(&self.exits.scopes);
    }

    fn innermost_loop(&self) -> usize {
        self.exits.scopes.iter().rposition(|scope| scope.is_loop).expect("sema keeps this jump inside a loop")
    }

    fn leave(&self, scopes: &[Scope<'m>]) {
        for flag in scopes.iter().filter_map(|scope| scope.flag) {
            self.assign(flag, self.scalar(false));
        }
    }
}

fn declared(statement: &Statement) -> &[VariableId] {
    match &statement.kind {
        StatementKind::Let(id, _) => std::slice::from_ref(id),
        StatementKind::LetCall(ids, _) => ids,
        _ => &[],
    }
}
