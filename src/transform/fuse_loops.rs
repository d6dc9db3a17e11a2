//! Makes one loop of neighbouring parallel loops and kernels, which then take turns on a strip of rows.
//!
//! ```text
//! t[i, j] = f(i, j)                     for each strip {
//! for i { … t[i, k] … }        =>         t[i, j] = f(i, j);  for i { … t[i, k] … }
//!                                       }
//! ```
//!
//! A buffer that nothing else uses then needs only the rows of one strip.

use super::split::Strips;
use super::{Legal, refuse_if};
use crate::loops::{
    Access, Block, Buffer, BufferInfo, Effects, Expr, Index, Loop, Order, Plan, Site, Statement,
};

#[derive(Clone)]
pub struct Fusion<'a> {
    plan: &'a Plan,
    /// Counts the strips, which have so many rows.
    number: Index,
    rows: usize,
    pub body: Block,
}

/// The index that takes a statement through the rows of what it stores, and how many make one step.
pub fn row_index(plan: &Plan, statement: &Statement) -> Option<(Index, usize)> {
    let index = match statement {
        Statement::Kernel(kernel) => *kernel.axes.first()?,
        Statement::For(Loop { index, order: Order::Analysed | Order::Independent, .. }) => *index,
        _ => return None,
    };
    let stores = plan.statement_accesses(statement).stores;
    let step = usize::try_from(plan.slope(*stores.first()?.subscripts.first()?, index)?).ok()?;
    (step > 0 && plan.index(index).start == plan.int(0) && plan.is_sized(index)).then_some((index, step))
}

impl<'a> Fusion<'a> {
    pub fn of(plan: &'a Plan, first: &Statement, rows: usize) -> Legal<Self> {
        let number = plan.range(plan.int(0), strips(plan, first, rows)?.1.count());
        Self { plan, number, rows, body: Block::default() }.with(first, false)
    }

    pub fn strips(&self) -> usize {
        self.plan.trips(self.number)
    }

    /// With the statement that comes just before all its own, or just after.
    pub fn with(&self, statement: &Statement, is_before: bool) -> Legal<Self> {
        let (plan, (index, strips)) = (self.plan, strips(self.plan, statement, self.rows)?);
        refuse_if(strips.count() != plan.extent(self.number), "it has another number of rows")?;
        let may_stop = |effects: Effects| effects.may_fail || effects.may_not_end;
        refuse_if(
            may_stop(plan.effects(statement)) && may_stop(plan.block_effects(&self.body)),
            "its errors must keep their order",
        )?;
        let part = strips.part(plan.at(self.number));
        let own = match statement {
            Statement::For(whole) if strips.size == 1 => {
                plan.substitute_block(&whole.body, [(index, plan.at(self.number))])
            }
            Statement::For(whole) => {
                let body = plan.substitute_block(&whole.body, [(index, part.value)]);
                Loop { index: part.index, body, ..*whole }.into()
            }
            _ => part.of_kernel(plan, statement.as_kernel().expect("it has rows"), index).into(),
        };
        let (mut body, rest) = if is_before { (own, self.body.clone()) } else { (self.body.clone(), own) };
        body.append(rest);
        plan.carried_dependence(self.number, &body).map_or(Ok(Self { body, ..*self }), Err)
    }

    /// Gives each strip its own rows of a buffer that nothing outside the loop uses.
    pub fn contract(&mut self, buffer: Buffer) -> Legal {
        let (plan, info) = (self.plan, self.plan.buffer(buffer));
        let within = |row: Expr| plan.advance(row, plan.at(self.number), -(self.rows as i64));
        let is_own = |&row: &Expr| {
            let known = plan.interval(within(row));
            !plan.has_loads(row) && 0 <= known.low && known.high < self.rows as i64
        };
        let keeps_to_strip =
            |access: &Access| access.buffer != buffer || access.subscripts.first().is_some_and(is_own);
        refuse_if(!plan.accesses(&self.body).all().all(keeps_to_strip), "a strip uses the rows of another")?;
        refuse_if(plan.block_effects(&self.body).whole.contains(&buffer), "it is used whole")?;
        let shape = [&[plan.size(self.rows)], &info.shape[1..]].concat();
        let strip = self.body.declare(plan.add_buffer(BufferInfo { shape, ..info.clone() }));
        let contracted = |old: &Access| {
            let subscripts = || [&[within(old.subscripts[0])], &old.subscripts[1..]].concat();
            (old.buffer == buffer).then(|| Access { buffer: strip, subscripts: subscripts() })
        };
        self.body.statements.iter_mut().for_each(|statement| plan.redirect(statement, &contracted));
        Ok(())
    }

    pub fn into_loop(self, site: Site) -> Loop {
        Loop { index: self.number, body: self.body, order: Order::Independent, site }
    }
}

/// A statement's row index, in strips of so many rows.
fn strips<'a>(plan: &'a Plan, statement: &Statement, rows: usize) -> Legal<(Index, Strips<'a>)> {
    let (index, step) = row_index(plan, statement).ok_or("it does not go through rows in any order")?;
    refuse_if(!rows.is_multiple_of(step), "its steps do not make up a strip")?;
    Ok((index, Strips::of(plan, index, rows / step)))
}
