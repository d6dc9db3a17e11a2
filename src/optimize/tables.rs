//! Puts a constant in the place of a load from a known place in a table, so that its range is known too.
//!
//! ```text
//! w[0] = 54; w[1] = 183
//! r[i] = w[0] * a[i, 0] + w[1] * a[i, 1]      =>      r[i] = 54 * a[i, 0] + 183 * a[i, 1]
//! ```

use crate::loops::{Access, Expr, Function, Map, Plan, Statement, Storage};

const MOST_ELEMENTS: usize = 64;

pub fn fold_tables(plan: &Plan, function: &mut Function) {
    function.body.change_blocks(&mut |block| {
        let mut known = Map::<Access, Expr>::default();
        for statement in &mut block.statements {
            let writes = if known.is_empty() { Default::default() } else { plan.effects(statement).writes };
            let stored = stored_constant(plan, statement);
            known.retain(|place, _| stored.is_some() || !writes.contains(&place.buffer));
            if !known.is_empty() || statement.blocks().is_empty() {
                plan.transform_statement(statement, &mut |expr| {
                    let place = plan.as_load(expr);
                    place
                        .and_then(|it| known.get(it).copied().or_else(|| global_element(plan, it)))
                        .unwrap_or(expr)
                });
            }
            if known.len() >= MOST_ELEMENTS {
                known.clear();
            }
            known.extend(stored);
        }
    });
}

fn position(plan: &Plan, place: &Access) -> Option<usize> {
    let is_small = !place.subscripts.is_empty() && plan.count(place.buffer) <= MOST_ELEMENTS;
    (is_small
        && plan.is_fixed(place.buffer)
        && place.subscripts.iter().all(|&it| plan.as_int(it).is_some())
        && plan.is_in_bounds(place))
    .then(|| plan.as_size(plan.address(place)))?
}

fn stored_constant(plan: &Plan, statement: &Statement) -> Option<(Access, Expr)> {
    let kernel = statement.as_kernel().filter(|it| {
        it.axes.is_empty() && (plan.as_int(it.value).is_some() || plan.as_float(it.value).is_some())
    })?;
    position(plan, &kernel.target).map(|_| (kernel.target.clone(), kernel.value))
}

fn global_element(plan: &Plan, place: &Access) -> Option<Expr> {
    let Storage::Global(table) = &plan.buffer(place.buffer).storage else { return None };
    position(plan, place).map(|position| plan.constants(table)[position])
}
