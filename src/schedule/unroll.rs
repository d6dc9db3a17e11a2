//! Writes out the shortest inner loops. LLVM's own unrolling is off: it would also copy whole
//! vector loops, which costs compile time and gains nothing.

use crate::loops::{Block, Function, Node, Order, Plan, Statement};
use crate::optimize::unrolled;

const MOST_TRIPS: usize = 8;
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
            statement.change_exprs(&mut |expr| match plan.has_reduction(expr) {
                true => plan.transform(expr, &mut Default::default(), &mut |part| {
                    unrolled(plan, part).unwrap_or(part)
                }),
                false => expr,
            });
        }
        match &statement {
            Statement::For(inner) if runs >= LEAST_RUNS && is_short(plan, &statement) => {
                let start = plan.index(inner.index).start;
                for step in 0..plan.trips(inner.index) {
                    let copy =
                        plan.substitute_block(&inner.body, [(inner.index, plan.offset(start, step as i64))]);
                    block.statements.extend(copy.statements);
                }
                block.locals.extend(&inner.body.locals);
            }
            _ => block.push(statement),
        }
    }
}

fn is_short(plan: &Plan, statement: &Statement) -> bool {
    let Statement::For(inner) = statement else { return false };
    if matches!(inner.order, Order::Threads { .. }) {
        return false;
    }
    let Some(trips) = plan.known_extent(inner.index).filter(|&trips| trips <= MOST_TRIPS) else {
        return false;
    };
    let (mut nodes, mut has_loops) = (0, false);
    for statement in &inner.body.statements {
        has_loops |= !statement.blocks().is_empty();
        plan.walk(&statement.exprs(), |_, node| {
            nodes += 1;
            has_loops |= matches!(node, Node::Reduce(_));
            if matches!(node, Node::Load(_)) { vec![] } else { node.children() }
        });
    }
    !has_loops && trips * nodes <= MOST_NODES
}
