//! Makes once, before a loop, the checks that every iteration would repeat. Those on run-time sizes often are.
//!
//! ```text
//! for t in 0:n { check m >= 2; … }      =>      check n <= 0 | m >= 2; for t in 0:n { … }
//! ```

use crate::loops::{Check, Function, Loop, Plan, Statement};
use crate::model::Elementwise::{Le, Or};

pub fn hoist_checks(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for mut statement in std::mem::take(&mut block.statements) {
            if let Statement::For(inner) = &mut statement {
                block.statements.extend(invariant_checks(plan, inner).into_iter().map(Statement::Check));
            }
            block.push(statement);
        }
    });
}

/// Takes them out of the body, as far as the first thing that must come before their errors.
fn invariant_checks(plan: &Plan, whole: &mut Loop) -> Vec<Check> {
    let (range, mut varying, mut hoisted) = (plan.index(whole.index), vec![whole.index], Vec::new());
    let mut left = whole.body.statements.iter().filter(|it| matches!(it, Statement::Check(_))).count();
    let comes_first = |effects: &crate::loops::Effects| effects.may_fail || effects.must_follow_errors();
    whole.body.statements.retain(|statement| {
        let is_invariant =
            |&expr: &_| !plan.has_loads(expr) && varying.iter().all(|&index| !plan.depends_on(expr, index));
        match statement {
            _ if left == 0 => {}
            Statement::Check(check) if !check.is_assertion && statement.exprs().iter().all(is_invariant) => {
                let holds = plan.binary(Or, plan.binary(Le, range.stop, range.start), check.holds);
                hoisted.push(Check { holds, ..check.clone() });
                left -= 1;
                return false;
            }
            _ if comes_first(&plan.effects(statement)) => left = 0,
            Statement::Let(index, ..) => varying.push(*index),
            _ => {}
        }
        true
    });
    hoisted
}
