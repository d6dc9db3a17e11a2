//! Finds out which of the program's own loops can run in any order.

use crate::loops::{Function, Order, Plan, Statement};

pub fn find_parallel_loops(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        for statement in &mut block.statements {
            if let Statement::For(inner) = statement
                && matches!(inner.order, Order::Written | Order::Declared | Order::Regroups)
            {
                let doubt = plan.carried_dependence(inner.index, &inner.body);
                let reason =
                    doubt.and_then(|_| plan.carried_dependence_given(inner.order, inner.index, &inner.body));
                inner.order = match (doubt, reason) {
                    (None, _) => Order::Analysed,
                    // Its stores are scattered, so vectors have nothing to gain.
                    (_, None) => Order::Independent,
                    _ => Order::Serial,
                };
                if let Some(reason) = reason {
                    plan.notes.add(inner.site, format!("the loop is not vectorised or threaded: {reason}"));
                }
            }
        }
    });
}
