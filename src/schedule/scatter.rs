//! Lets threads share a loop that counts into a small table, by giving each part a table of its own.
//!
//! ```text
//!                                    for part { all[part] = 0; for i in part { all[part, p[i]] += 1 } }
//! for i { count[p[i]] += 1 }   =>    count += sum[part] all[part]
//! ```
//!
//! Only integers qualify, since floats must be added in the order written.

use super::{padded, piece, repeat};
use crate::loops::{Access, Block, Buffer, Expr, Function, Kernel, Loop, Order, Plan, Reduce, Statement};
use crate::model::Elementwise;
use crate::optimize::split_update;

const MOST_PARTS: usize = 16;
/// So many iterations are written out. One load that often meets a recent store is made to wait for all.
const GROUP: i64 = 8;
/// A part does at least this much work, and this much for each element of its table.
const LEAST_PART_WORK: f64 = 50_000.0;
const LEAST_WORK_PER_ELEMENT: f64 = 16.0;

pub fn privatise_scatters(plan: &Plan, function: &mut Function) {
    privatise_in(plan, &mut function.body);
}

/// Outer loops go first, as they have the most to share.
fn privatise_in(plan: &Plan, block: &mut Block) {
    for mut statement in std::mem::take(&mut block.statements) {
        if let Statement::For(whole) = &statement
            && let Some(parts) = in_parts(plan, whole)
        {
            block.append(parts);
            continue;
        }
        if !matches!(statement, Statement::For(Loop { order: Order::Analysed, .. })) {
            statement.blocks_mut().into_iter().for_each(|inner| privatise_in(plan, inner));
        }
        block.push(statement);
    }
}

/// The table and the operation, if the loop uses the table in one update and nowhere else.
fn table_of(plan: &Plan, body: &Block) -> Option<(Buffer, Elementwise)> {
    let mut scatters = Vec::new();
    let is_loaded = |&subscript: &Expr| {
        plan.has_loads(subscript) || plan.free_indices(subscript).iter().any(|&it| plan.index(it).is_let)
    };
    let is_scatter = |kernel: &&Kernel| kernel.target.subscripts.iter().any(is_loaded);
    body.walk(&mut |statement| scatters.extend(statement.as_kernel().filter(is_scatter)));
    let [kernel] = scatters[..] else { return None };
    let (table, total) = (kernel.target.buffer, plan.load(kernel.target.clone()));
    let (op, term) =
        split_update(plan, kernel.value, total, false).filter(|_| !plan.element(total).is_float())?;
    let mut is_used_otherwise = plan.block_effects(body).whole.contains(&table);
    body.walk(&mut |statement| {
        let exprs = match statement.as_kernel() {
            Some(own) if std::ptr::eq(own, kernel) => [&[term], &own.target.subscripts[..]].concat(),
            _ => statement.exprs(),
        };
        is_used_otherwise |= exprs.into_iter().any(|expr| plan.reads(expr, table))
            || statement.blocks().iter().any(|inner| inner.locals.contains(&table))
            || statement
                .as_kernel()
                .is_some_and(|other| other.target.buffer == table && !std::ptr::eq(other, kernel));
    });
    (!is_used_otherwise && !body.locals.contains(&table)).then_some((table, op))
}

fn in_parts(plan: &Plan, whole: &Loop) -> Option<Block> {
    let trips =
        plan.known_extent(whole.index).filter(|&trips| trips < 1 << 48 && whole.order == Order::Serial)?;
    let (table, op) = table_of(plan, &whole.body)?;
    let info = plan.buffer(table);
    let least = LEAST_PART_WORK.max(LEAST_WORK_PER_ELEMENT * info.count() as f64);
    let parts = ((trips as f64 * plan.work(&whole.body) / least) as usize).min(MOST_PARTS).min(trips);
    let private = Block { locals: [&whole.body.locals[..], &[table]].concat(), ..whole.body.clone() };
    if parts < 2 || plan.carried_dependence(whole.index, &private).is_some() {
        return None;
    }
    plan.site.set(whole.site);
    let (size, mut block) = (trips.div_ceil(1 << parts.ilog2()), Block::default());
    let index = plan.axis(trips.div_ceil(size));
    plan.notes.add(whole.site, format!("counted in {} tables, which are then combined", plan.trips(index)));
    let axes: Vec<_> = info.shape.iter().map(|&size| plan.axis(size)).collect();
    let at = |buffer, part: &[_]| Access { buffer, subscripts: [part, &plan.points(&axes)].concat() };
    let store = |target, value| Kernel { axes: axes.clone(), target, value, sites: vec![whole.site] };
    // The tables share no cache line.
    let mut shape = [&[plan.trips(index)], &info.shape[..]].concat();
    shape[info.shape.len()] = padded(shape[info.shape.len()], info.element);
    let all = block.declare(plan.temporary(info.element, shape));
    block.append(repeat(plan, plan.extent(index), Order::Independent, |part| {
        let mut body = Block::from(store(at(all, &[part]), plan.identity(op, info.element)));
        let length = plan.extent(piece(plan, plan.size(trips), size, part).0);
        let first = plan.advance(plan.index(whole.index).start, part, size as i64);
        let run = |start, count| {
            let iteration = |step| plan.substitute_block(&whole.body, [(whole.index, plan.add(start, step))]);
            repeat(plan, count, Order::Serial, iteration)
        };
        let (groups, group) = (plan.divide(length, GROUP), |number| plan.advance(first, number, GROUP));
        body.append(repeat(plan, groups, Order::Serial, |number| run(group(number), plan.int(GROUP))));
        body.append(run(group(groups), plan.modulo(length, GROUP)));
        for statement in &mut body.statements {
            plan.redirect(statement, &|access| {
                let subscripts = [&[part], &access.subscripts[..]].concat();
                (access.buffer == table).then_some(Access { buffer: all, subscripts })
            });
        }
        body
    }));
    let (init, body) = (plan.load(at(table, &[])), plan.load(at(all, &[plan.at(index)])));
    block.push(store(at(table, &[]), plan.reduce(Reduce { op, index, init, body, regroups: true })));
    Some(block)
}
