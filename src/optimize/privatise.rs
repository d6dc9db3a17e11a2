//! Gives each use of a reused scalar a register of its own, so that it ties no iterations together.
//!
//! ```text
//! local t                                       for i {
//! for i { t = a[i]; b[i] = t * t }      =>        local u; u = a[i]; b[i] = u * u
//!                                               }
//! ```

use crate::loops::{Block, Buffer, Function, Map, Plan, Set, Statement};

pub fn privatise_scalars(plan: &Plan, function: &mut Function) {
    privatise(plan, &mut function.body);
}

fn privatise(plan: &Plan, block: &mut Block) {
    let registers: Set<_> =
        block.locals.iter().copied().filter(|&it| plan.buffer(it).is_register()).collect();
    if !registers.is_empty() {
        split_lives(plan, block, &registers);
    }
    block.statements.iter_mut().flat_map(Statement::blocks_mut).for_each(|inner| privatise(plan, inner));
}

/// Works backwards. A register's life starts where nothing reads the value that it had before.
fn split_lives(plan: &Plan, block: &mut Block, registers: &Set<Buffer>) {
    let fresh = |register| plan.add_buffer(plan.buffer(register).clone());
    // The name of each register that is live, and the registers whose own name has been taken.
    let (mut live, mut taken) = (Map::<Buffer, Buffer>::default(), Set::default());
    for statement in block.statements.iter_mut().rev() {
        let mut touched: Vec<_> =
            plan.effects(statement).touched().filter(|it| registers.contains(it)).collect();
        touched.sort_unstable();
        let needed = if touched.is_empty() { Set::default() } else { exposed(plan, statement) };
        for register in touched {
            let is_private = !needed.contains(&register) && !live.contains_key(&register);
            if is_private && matches!(statement, Statement::For(_) | Statement::If { .. }) {
                for inner in statement.blocks_mut() {
                    let own = inner.declare(fresh(register));
                    inner.statements.iter_mut().for_each(|it| plan.rename(it, register, own));
                }
                continue;
            }
            let starts_life =
                !needed.contains(&register) && (is_private || assigned(statement).contains(&register));
            let name = *live.entry(register).or_insert_with(|| {
                if taken.insert(register) {
                    return register;
                }
                block.locals.push(fresh(register));
                block.locals[block.locals.len() - 1]
            });
            if name != register {
                plan.rename(statement, register, name);
            }
            if starts_life {
                live.remove(&register);
            }
        }
    }
    block.locals.retain(|local| !registers.contains(local) || taken.contains(local));
}

/// The buffers that a statement is sure to assign, if they are registers.
fn assigned(statement: &Statement) -> &[Buffer] {
    match statement {
        Statement::Kernel(kernel) => std::slice::from_ref(&kernel.target.buffer),
        Statement::Call(call) => &call.results,
        _ => &[],
    }
}

/// The registers whose earlier value a statement may read.
fn exposed(plan: &Plan, statement: &Statement) -> Set<Buffer> {
    let loads = statement.exprs().into_iter().flat_map(|expr| plan.loads(expr));
    let mut found: Set<_> = loads.map(|(_, access)| access.buffer).collect();
    for block in statement.blocks() {
        let mut overwritten = Set::default();
        for inner in &block.statements {
            found.extend(exposed(plan, inner).difference(&overwritten));
            overwritten.extend(assigned(inner));
        }
    }
    found
}
