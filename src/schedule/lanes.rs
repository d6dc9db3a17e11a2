//! Runs the iterations of one of the program's own loops side by side in vector lanes.
//!
//! The body's variables become vectors. Code generation puts a mask on each branch and each
//! `while` whose condition differs between lanes.
//!
//! ```text
//! for x in 0:500 { n = 0; while …(x) { n += 1 } }
//!     =>    for v in 0:62 { n = 0; while any(…(8 v + lane)) { n += 1 where it holds } }  and 4 more
//! ```

use super::repeat;
use crate::loops::{Access, Block, Buffer, Function, Loop, Map, Order, Plan, Statement};

pub fn vectorise_loops(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| {
        let loops = (whole.order == Order::Analysed).then(|| vectorized(plan, whole))?;
        if let Err(reason) = loops
            && !reason.is_empty()
        {
            plan.notes.add(whole.site, format!("the loop is not vectorised: {reason}"));
        }
        loops.ok()
    });
}

/// The reason is empty if vectors are used further in.
fn vectorized(plan: &Plan, whole: &Loop) -> Result<Block, &'static str> {
    let (mut locals, mut exprs) = (whole.body.locals.clone(), Vec::new());
    let (mut obstacle, mut iterates, mut has_vectors) = (None, false, false);
    whole.body.walk(&mut |statement| {
        locals.extend(statement.blocks().into_iter().flat_map(|inner| &inner.locals));
        // An inner loop may have taken the lanes and, if it was one vector long, left no loop.
        has_vectors |= statement.exprs().into_iter().any(|expr| plan.lanes(expr) > 1);
        match statement {
            Statement::Kernel(kernel) if !kernel.axes.is_empty() => obstacle = Some(""),
            Statement::Kernel(kernel) => exprs.push(kernel.value),
            Statement::For(inner) if inner.order == Order::Independent => obstacle = Some(""),
            Statement::Call(_) => obstacle = obstacle.or(Some("it calls a function that was not inlined")),
            Statement::While { .. } | Statement::For(_) => iterates = true,
            _ => {}
        }
    });
    obstacle.map_or(Ok(()), Err)?;
    let regroups = |&expr| plan.outer_reductions(expr).iter().any(|found| found.1.regroups);
    if has_vectors || exprs.iter().any(regroups) {
        return Err("");
    }
    if locals.iter().any(|&local| !plan.buffer(local).is_register()) {
        return Err("each iteration has a tensor of its own");
    }
    let (range, length, natural) =
        (plan.index(whole.index), plan.extent(whole.index), plan.natural_lanes(&exprs));
    // An inner loop is one chain of waiting instructions, so two vectors go as fast as one.
    let lanes = if iterates && plan.trips(whole.index) >= 4 * natural { 2 * natural } else { natural };
    if lanes == 1 || plan.trips(whole.index) < lanes || !plan.never_wraps(length) {
        return Err("it has too few iterations");
    }
    plan.site.set(whole.site);
    let count = plan.most(plan.divide(length, lanes as i64), plan.int(0));
    let mut loops = repeat(plan, count, Order::Independent, |step| {
        let value = plan.add(plan.advance(range.start, step, lanes as i64), plan.lane(lanes));
        plan.substitute_block(&widened(plan, &whole.body, &locals, lanes), [(whole.index, value)])
    });
    if !loops.statements.iter().all(|statement| plan.has_uniform_bounds(statement)) {
        return Err("a loop inside it runs a different number of times in each iteration");
    }
    if plan.work(&loops) >= plan.trips(whole.index) as f64 * plan.work(&whole.body) {
        return Err("its elements are too far apart in memory for vectors to pay");
    }
    let rest = plan.range(plan.advance(range.start, count, lanes as i64), range.stop);
    if plan.known_extent(rest) != Some(0) {
        let body = plan.substitute_block(&whole.body, [(whole.index, plan.at(rest))]);
        loops.push(Loop { index: rest, body, order: Order::Independent, site: whole.site });
    }
    let masks = if iterates { ", with masks for lanes that finish early" } else { "" };
    plan.notes.add(whole.site, format!("vectorised: {lanes} iterations at a time{masks}"));
    Ok(loops)
}

/// The body with a vector register for each of its variables.
fn widened(plan: &Plan, body: &Block, locals: &[Buffer], lanes: usize) -> Block {
    let wide: Map<_, _> =
        locals.iter().map(|&local| (local, plan.register(plan.buffer(local).element, lanes))).collect();
    let mut body = body.clone();
    for statement in &mut body.statements {
        plan.redirect(statement, &|access| wide.get(&access.buffer).copied().map(Access::scalar));
    }
    body.change_blocks(&mut |block| block.locals.iter_mut().for_each(|local| *local = wide[local]));
    body
}
