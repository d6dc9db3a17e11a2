//! Finds out which of the program's own loops can run in any order.

use crate::loops::{Function, Order, Plan, Statement};

pub fn find_parallel_loops(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            if let Statement::For(inner) = statement
                && matches!(inner.order, Order::Written | Order::Declared | Order::Regroups)
            {
                let reason = plan.carried_dependence(inner.index, &inner.body);
                inner.order = if reason.is_some() { Order::Serial } else { Order::Analysed };
                if let Some(reason) = reason {
                    plan.notes.add(inner.site, format!("the loop is not vectorised or threaded: {reason}"));
                }
            }
        }
    });
}
