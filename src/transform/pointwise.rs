//! Moves a serial loop inside the kernels of its body, if each of their points goes its own way.
//!
//! ```text
//! for t {                                      for i, for each strip of j {
//!   u[i, j] = f(x[i, j], y[i, j])      =>        for t { for j { u = f(x[i, j], y[i, j]); y[i, j] = g(u) } }
//!   y[i, j] = g(u[i, j])                       }
//! }
//! ```
//!
//! The kernels become one, and their temporaries scalars.

use super::split::Strips;
use super::{Legal, refuse_if};
use crate::loops::{Access, Block, Check, Index, Kernel, Loop, Order, Plan, Statement};

pub struct Pointwise<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    pub axes: Vec<Index>,
    /// What all points share in one iteration.
    shared: Block,
    /// The work at one point.
    pub point: Block,
}

impl<'a> Pointwise<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Legal<Self> {
        let (body, accesses) = (&whole.body, plan.accesses(&whole.body));
        let first =
            body.statements.iter().filter_map(Statement::as_kernel).find(|kernel| !kernel.axes.is_empty());
        let axes =
            Vec::from_iter(first.ok_or("it has no kernel")?.axes.iter().map(|&axis| plan.renewed(axis)));
        let varies = |&axis: &Index| {
            plan.free_indices(plan.extent(axis))
                .iter()
                .any(|it| *it == whole.index || accesses.inner.contains(it))
        };
        refuse_if(axes.iter().any(varies), "its kernels change their size")?;
        let (registers, tensors): (Vec<_>, Vec<_>) =
            body.locals.iter().partition(|&&local| plan.buffer(local).is_register());
        let (mut shared, mut point, mut written) =
            (Block { locals: registers, statements: Vec::new() }, Block::default(), Vec::new());
        for statement in &body.statements {
            match statement {
                Statement::Kernel(kernel) if !kernel.axes.is_empty() => {
                    let extents = |axes: &[Index]| Vec::from_iter(axes.iter().map(|&axis| plan.extent(axis)));
                    refuse_if(extents(&kernel.axes) != extents(&axes), "its kernels differ in shape")?;
                    point.push(
                        plan.substitute_kernel(kernel, kernel.axes.iter().copied().zip(plan.points(&axes))),
                    );
                }
                // These go first, so each variable must keep its one value.
                Statement::Kernel(Kernel { target, .. })
                    if shared.locals.contains(&target.buffer) && !written.contains(&target.buffer) =>
                {
                    written.push(target.buffer);
                    shared.push(statement.clone());
                }
                Statement::Let(..) | Statement::Check(Check { is_assertion: false, .. }) => {
                    shared.push(statement.clone())
                }
                _ => return Err("it holds more than kernels"),
            }
        }
        let may_be_empty = axes.iter().any(|&axis| !plan.is_at_most(plan.int(1), 0, plan.extent(axis)));
        refuse_if(
            may_be_empty && plan.block_effects(&shared).may_fail,
            "with no points, its checks would not be made",
        )?;
        let inputs = plan.block_effects(&shared).reads;
        refuse_if(
            plan.block_effects(&point).writes.iter().any(|it| inputs.contains(it)),
            "all points need the result of one",
        )?;
        for tensor in tensors {
            let uses = Vec::from_iter(plan.accesses(&point).all().filter(|it| it.buffer == tensor).cloned());
            refuse_if(uses.iter().any(|it| *it != uses[0]), "a point reads another's temporary")?;
            let register = point.declare(plan.register(plan.buffer(tensor).element, 1));
            let contracted = |old: &Access| (old.buffer == tensor).then(|| Access::scalar(register));
            point.statements.iter_mut().for_each(|statement| plan.redirect(statement, &contracted));
        }
        for &axis in &axes {
            let mut each = shared.clone();
            each.append(point.clone().in_loops(
                &Vec::from_iter(axes.iter().copied().filter(|&it| it != axis)),
                Order::Written,
                whole.site,
            ));
            plan.carried_dependence(axis, &Loop { body: each, ..*whole }.into()).map_or(Ok(()), Err)?;
        }
        Ok(Self { plan, whole, axes, shared, point })
    }

    /// So many points along one axis go through the loop side by side, with all those of the later axes.
    pub fn in_strips(self, position: usize, size: usize) -> Block {
        let Self { plan, whole, axes, shared: mut body, point } = self;
        let point = point.in_loops(&axes[position + 1..], Order::Written, whole.site);
        let strips = Strips::of(plan, axes[position], size);
        let each = strips.each(Order::Independent, |number| {
            let at = |value| plan.substitute_block(&point, [(axes[position], value)]);
            let part = strips.part(number);
            body.append(if size == 1 {
                at(number)
            } else {
                at(part.value).in_loops(&[part.index], Order::Written, whole.site)
            });
            Loop { body, order: Order::Serial, ..*whole }.into()
        });
        each.in_loops(&axes[..position], Order::Independent, whole.site)
    }
}
