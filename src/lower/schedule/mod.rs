//! Decides how each kernel runs: the order of its loops, its tiles, its vectors and its threads.
//!
//! Every choice depends on shapes and on the machine, never on the number of threads.

mod borders;
mod contraction;
mod hoist;
mod lanes;
mod layout;
mod nest;
mod reduction;
mod rows;
mod scatter;
mod steps;
mod straighten;
mod threads;
mod transpose;

use super::loops::{Access, Block, Expr, Index, Kernel, Loop, Op, Order, Plan, Statement};
pub use contraction::is_contraction;

pub fn schedule(plan: &Plan, body: &mut Block, level: u8) {
    if level > 0 {
        body.change_blocks(&mut |block| analyse(plan, block));
    }
    if level > 2 {
        scatter::share_scatters(plan, body);
    }
    if level > 1 {
        body.change_blocks(&mut |block| layout::improve_layouts(plan, block));
        body.change_blocks(&mut |block| steps::tile_time_loops(plan, block));
        tile_block(plan, body, None);
        body.change_blocks(&mut |block| lanes::vectorize_loops(plan, block));
    }
    body.change_blocks(&mut |block| {
        block.expand_kernels(plan, |kernel, block| nest::expand(plan, kernel, level > 1, block));
    });
    reduction::sum_pairwise(plan, body);
    if level > 2 {
        threads::assign_threads(plan, body);
    }
    if level > 1 {
        straighten::straighten(plan, body, 1.0);
    }
    if level > 0 {
        body.change_blocks(&mut |block| hoist::hoist_buffers(plan, block));
    }
}

/// Finds out which of the program's own loops can run in any order, and notes what was fused.
fn analyse(plan: &Plan, block: &mut Block) {
    for statement in &mut block.statements {
        match statement {
            Statement::For(inner) if matches!(inner.order, Order::Written | Order::Regroups) => {
                let reason = plan.carried_dependence(inner.index, &inner.body);
                inner.order = if reason.is_some() { Order::Serial } else { Order::Analysed };
                if let Some(reason) = reason {
                    plan.notes.add(inner.site, format!("the loop is not vectorised or threaded: {reason}"));
                }
            }
            Statement::Kernel(kernel) if !kernel.axes.is_empty() || plan.has_reduction(kernel.value) => {
                plan.notes.relate(&kernel.sites, "fused with");
            }
            _ => {}
        }
    }
}

/// Outer loops first: rows are grouped before the contractions in them are tiled.
///
/// `around` is the enclosing loop's index, and whether threads will share that loop or an outer one.
fn tile_block(plan: &Plan, block: &mut Block, around: Option<(Index, bool)>) {
    rows::group_rows(plan, block);
    for statement in &mut block.statements {
        let is_parallel = matches!(statement, Statement::For(inner) if threads::is_wide(plan, inner))
            || around.is_some_and(|outer| outer.1);
        let own = statement.binders().first().map(|&index| (index, is_parallel));
        statement.blocks_mut().into_iter().for_each(|inner| tile_block(plan, inner, own));
    }
    let around = around.map(|(index, is_parallel)| contraction::Around {
        index,
        written: plan.block_effects(block).writes,
        is_parallel,
    });
    block.expand_kernels(plan, |kernel, block| contraction::tile(plan, kernel, around.as_ref(), block));
    hoist::hoist_invariant_kernels(plan, block);
}

/// A loop over `0..count`, or just its body if that runs once.
fn repeat(plan: &Plan, count: Expr, order: Order, body: impl FnOnce(Expr) -> Block) -> Block {
    let site = plan.site.get();
    match plan.as_int(count) {
        Some(..=0) => Block::default(),
        Some(1) => body(plan.int(0)),
        _ => {
            let index = plan.range(plan.int(0), count);
            Block::of(vec![Loop { index, body: body(plan.at(index)), order, site }.into()])
        }
    }
}

/// Puts a value in a new register of `block`.
fn hold(plan: &Plan, block: &mut Block, value: Expr, lanes: usize) -> Access {
    let register = Access::scalar(block.declare(plan.register(plan.element(value), lanes)));
    block.push(Kernel::store(register.clone(), value, plan.site.get()));
    register
}

/// The value, while asking for what it will read from large buffers some steps along an axis.
///
/// The processor foresees a long run along a row, but not the jump to the next row.
fn fetching_ahead(plan: &Plan, value: Expr, axis: Index, steps: usize) -> Expr {
    let ahead = |(load, access): (Expr, &Access)| {
        let is_large = plan.buffer(access.buffer).bytes() > plan.machine.l2_bytes;
        let distance = plan.stride(access, axis)?.checked_mul(steps as i64)?;
        (is_large && distance != 0).then(|| (load, plan.apply(Op::Prefetch(distance), &[load, load])))
    };
    plan.replace(value, &mut plan.loads(value).into_iter().filter_map(ahead).collect())
}

/// The block, to be run only if the condition holds.
fn only_if(plan: &Plan, condition: Expr, yes: Block) -> Block {
    either(plan, condition, || yes, Block::default)
}

/// A branch, or just one side if the condition is known.
fn either(plan: &Plan, condition: Expr, yes: impl FnOnce() -> Block, no: impl FnOnce() -> Block) -> Block {
    match plan.as_int(condition) {
        Some(0) => no(),
        Some(_) => yes(),
        None => Block::of(vec![Statement::If { condition, yes: yes(), no: no(), site: plan.site.get() }]),
    }
}

/// An axis for one piece of `0..length`, and its place in the whole. The last piece may be short.
fn piece(plan: &Plan, length: Expr, size: usize, number: Expr) -> (Index, Expr) {
    let start = plan.scale(number, size as i64);
    let is_even = size == 1 || plan.as_int(length).is_some_and(|length| length % size as i64 == 0);
    let stop = if is_even { plan.size(size) } else { plan.least(plan.size(size), plan.sub(length, start)) };
    let axis = plan.bounded_axis(stop, size);
    (axis, plan.add(start, plan.at(axis)))
}

/// The kernel with `old` given a value in terms of `new`, which takes its place among the axes.
fn replace_axis(plan: &Plan, kernel: &Kernel, old: Index, (new, value): (Index, Expr)) -> Kernel {
    let mut replaced = plan.substitute_kernel(kernel, [(old, value)]);
    let position = kernel.axes.iter().position(|&axis| axis == old).expect("it is one of the kernel's axes");
    replaced.axes.insert(position, new);
    replaced.without_unit_axes(plan)
}
