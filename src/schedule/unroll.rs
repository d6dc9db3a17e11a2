//! Writes out the shortest inner loops. LLVM's own unrolling is off: it would also copy whole
//! vector loops, which costs compile time and gains nothing.

use crate::loops::{Block, Function, Loop, Node, Plan, Statement};
use crate::transform::unroll;

const MOST_NODES: usize = 160;
/// A loop that runs less often than this in all is left as it is.
const LEAST_RUNS: f64 = 16.0;

pub fn unroll_loops(plan: &Plan, function: &mut Function) {
    unroll_in(plan, &mut function.body, 1.0);
}

/// `runs` is about how often the block runs.
fn unroll_in(plan: &Plan, block: &mut Block, runs: f64) {
    for mut statement in std::mem::take(&mut block.statements) {
        let trips = match &statement {
            Statement::For(inner) => plan.trips(inner.index) as f64,
            Statement::While { .. } => LEAST_RUNS,
            _ => 1.0,
        };
        statement.blocks_mut().into_iter().for_each(|inner| unroll_in(plan, inner, runs * trips));
        if runs >= LEAST_RUNS {
            statement
                .change_exprs(&mut |expr| plan.change_reductions(expr, |_, it| unroll::terms(plan, it).ok()));
            if let Statement::For(inner) = &statement
                && is_light(plan, inner)
                && let Ok(copies) = unroll::iterations(plan, inner)
            {
                block.append(copies);
                continue;
            }
        }
        block.push(statement);
    }
}

fn is_light(plan: &Plan, inner: &Loop) -> bool {
    let (mut nodes, mut has_loops) = (0, false);
    for statement in &inner.body.statements {
        has_loops |= !statement.blocks().is_empty();
        plan.walk(&statement.exprs(), |_, node| {
            nodes += 1;
            has_loops |= matches!(node, Node::Reduce(_));
            if matches!(node, Node::Load(_)) { vec![] } else { node.children() }
        });
    }
    !has_loops && plan.trips(inner.index).saturating_mul(nodes) <= MOST_NODES
}
