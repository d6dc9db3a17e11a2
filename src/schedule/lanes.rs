//! Chooses which of the program's own loops are [vectorised](crate::transform::vectorise), and how widely.

use crate::loops::{Block, Function, Loop, Order, Plan, Statement};
use crate::transform::scalarise::scalarise;
use crate::transform::vectorise::{HAS_VECTORS, VectorLoop};
use crate::transform::{Legal, refuse_if};

/// A loop with this many vectors of iterations has enough to take two at a time.
const LEAST_PAIRED_VECTORS: usize = 4;

pub fn vectorise_loops(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| {
        let loops = (whole.order == Order::Analysed).then(|| vectorised(plan, whole))?;
        if let Err(reason) = loops
            && reason != HAS_VECTORS
        {
            plan.notes.add(whole.site, format!("the loop is not vectorised: {reason}"));
        }
        loops.ok()
    });
}

fn vectorised(plan: &Plan, whole: &Loop) -> Legal<Block> {
    let (mut values, mut iterates, mut has_tensors) = (Vec::new(), false, false);
    let holds_tensor = |block: &Block| block.locals.iter().any(|&local| !plan.buffer(local).is_register());
    whole.body.walk(&mut |statement| has_tensors |= statement.blocks().into_iter().any(holds_tensor));
    plan.site.set(whole.site);
    let scalar = (has_tensors || holds_tensor(&whole.body)).then(|| scalarise(plan, whole).ok()).flatten();
    let whole = scalar.as_ref().unwrap_or(whole);
    whole.body.walk(&mut |statement| {
        values.extend(statement.as_kernel().map(|kernel| kernel.value));
        iterates |= matches!(statement, Statement::While { .. } | Statement::For(_));
    });
    // Such a reduction gets vectors of its own.
    let regroups = |&value| plan.outer_reductions(value).iter().any(|(_, reduce)| reduce.regroups);
    refuse_if(values.iter().any(regroups), HAS_VECTORS)?;
    let vector_loop = VectorLoop::of(plan, whole)?;
    let (trips, natural) = (plan.trips(whole.index), plan.natural_lanes(&values));
    // An inner loop is one chain of waiting instructions, so two vectors go as fast as one.
    let lanes = if iterates && trips >= LEAST_PAIRED_VECTORS * natural { 2 * natural } else { natural };
    refuse_if(lanes == 1 || trips < lanes, "it has too few iterations")?;
    let (mut loops, rest) = vector_loop.with_lanes(lanes)?;
    let is_slower = plan.work(&loops) >= trips as f64 * plan.work(&whole.body);
    refuse_if(is_slower, "its elements are too far apart in memory for vectors to pay")?;
    loops.statements.extend(rest.map(Statement::from));
    let masks = if iterates { ", with masks for lanes that finish early" } else { "" };
    plan.notes.add(whole.site, format!("vectorised: {lanes} iterations at a time{masks}"));
    Ok(loops)
}
