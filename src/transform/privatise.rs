//! Makes the parts of a loop that counts into a table independent, by giving each a table of its own.
//!
//! ```text
//!                                    for part { all[part] = 0; for i in part { all[part, p[i]] += 1 } }
//! for i { count[p[i]] += 1 }   =>    count += sum[part] all[part]
//! ```
//!
//! Only integers qualify, since floats must be added in the order written.

use super::split::Strips;
use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Buffer, Expr, Kernel, Loop, Order, Plan, Reduce, padded, repeat};
use crate::model::Elementwise;

/// A loop that only its updates of one table keep in order.
pub struct Scatter<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    pub table: Buffer,
    op: Elementwise,
}

impl<'a> Scatter<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Legal<Self> {
        let has_length = plan.whole_trips(whole.index).is_some() && plan.is_sized(whole.index);
        refuse_if(!has_length, "its length is neither fixed nor a size")?;
        let (body, mut scatters) = (&whole.body, Vec::new());
        let is_loaded = |&subscript: &Expr| {
            plan.has_loads(subscript) || plan.free_indices(subscript).iter().any(|&it| plan.index(it).is_let)
        };
        let is_scatter = |kernel: &&Kernel| kernel.target.subscripts.iter().any(is_loaded);
        body.walk(&mut |statement| scatters.extend(statement.as_kernel().filter(is_scatter)));
        let [kernel] = scatters[..] else { return Err("it does not have exactly one scatter") };
        let (table, total) = (kernel.target.buffer, plan.load(kernel.target.clone()));
        refuse_if(plan.element(total).is_float(), "floats must be added in the order written")?;
        let (op, term) = plan.as_update(kernel.value, total, false).ok_or("its store is not an update")?;
        // The update itself is one load and one store.
        let is_used_otherwise = plan.accesses(body).all().filter(|it| it.buffer == table).count() != 2
            || plan.reads(term, table)
            || plan.block_effects(body).whole.contains(&table);
        refuse_if(is_used_otherwise, "it uses the table outside its update")?;
        let private = Block { locals: [&body.locals[..], &[table]].concat(), ..body.clone() };
        plan.carried_dependence(whole.index, &private).map_or(Ok(Self { plan, whole, table, op }), Err)
    }

    /// The loop in parts of `size` iterations, each an inner loop over groups of `group`.
    pub fn privatise(&self, size: usize, group: usize) -> Block {
        let Self { plan, whole, table, op } = *self;
        let (info, parts, mut block) =
            (plan.buffer(table), Strips::of(plan, whole.index, size), Block::default());
        let index = plan.range(plan.int(0), parts.count());
        let axes = plan.axes_of(table);
        let at = |buffer, part: &[_]| Access { buffer, subscripts: [part, &plan.points(&axes)].concat() };
        let store = |target, value| Kernel { axes: axes.clone(), target, value, sites: vec![whole.site] };
        // The tables share no cache line.
        let mut shape = [&[plan.length(index)], &info.shape[..]].concat();
        shape[info.shape.len()] = padded(plan, shape[info.shape.len()], info.element);
        let all = block.declare(plan.temporary(info.element, shape));
        block.append(parts.each(Order::Independent, |part| {
            let mut body = Block::from(store(at(all, &[part]), plan.identity(op, info.element)));
            let (first, length) =
                (plan.add(plan.index(whole.index).start, parts.first(part)), parts.length(part));
            let run = |number, count| {
                let start = plan.advance(first, number, group as i64);
                let iteration =
                    |step| plan.substitute_block(&whole.body, [(whole.index, plan.add(start, step))]);
                repeat(plan, count, Order::Serial, iteration)
            };
            let groups = plan.divide(length, group as i64);
            body.append(repeat(plan, groups, Order::Serial, |number| run(number, plan.size(group))));
            body.append(run(groups, plan.modulo(length, group as i64)));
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
        block
    }
}
