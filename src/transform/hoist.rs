//! Computes a loop's local once, before the loop, if every iteration would give it the same contents.
//!
//! ```text
//! for i { t[j] = f(a[j]); use(i, t) }      =>      t[j] = f(a[j]); for i { use(i, t) }
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Block, Buffer, Index, Loop, Plan, Statement, Uses};

/// What changes from one iteration of a loop to the next.
pub struct Variation<'a> {
    plan: &'a Plan,
    whole: &'a Loop,
    uses: Uses,
    indices: Vec<Index>,
    /// Whether the loop may never reach some of its statements.
    pub is_conditional: bool,
}

/// A local that may leave its loop.
pub struct Invariant(Buffer);

impl<'a> Variation<'a> {
    pub fn of(plan: &'a Plan, whole: &'a Loop) -> Self {
        let statements = &whole.body.statements;
        let lets =
            statements.iter().filter(|it| matches!(it, Statement::Let(..))).flat_map(Statement::binders);
        let is_conditional = plan.known_extent(whole.index).is_none_or(|trips| trips == 0)
            || statements.iter().any(|it| matches!(it, Statement::Check(_)));
        let indices = lets.copied().chain([whole.index]).collect();
        Self { plan, whole, uses: Uses::of(plan, &whole.body), indices, is_conditional }
    }

    pub fn invariant(&self, local: Buffer) -> Legal<Invariant> {
        let mut sizes = self.plan.buffer(local).shape.iter().flat_map(|&size| self.plan.free_indices(size));
        refuse_if(
            sizes.any(|index| self.indices.contains(index)),
            "its size changes from one iteration to the next",
        )?;
        let writers = self.uses.writers(local);
        let is_ready = writers.last().is_some_and(|last| Some(last) < self.uses.readers(local).first());
        refuse_if(!is_ready, "it is not complete before it is read")?;
        writers.iter().try_for_each(|&position| self.may_leave(position))?;
        Ok(Invariant(local))
    }

    fn may_leave(&self, position: usize) -> Legal {
        let (plan, statement, effects) =
            (self.plan, &self.whole.body.statements[position], self.uses.at(position));
        let kernel = statement.as_kernel().ok_or("it is not stored by a kernel")?;
        refuse_if(effects.may_fail, "its elements are checked")?;
        // An empty local may have lost its stores, and still exists only in the loop.
        let is_inside = |&input: &Buffer| self.uses.is_local(input) || !self.uses.writers(input).is_empty();
        let varies = effects.reads.iter().any(is_inside)
            || self.indices.iter().any(|&it| plan.mentions(statement, it));
        refuse_if(varies, "it changes from one iteration to the next")?;
        let is_safe = || plan.is_in_bounds(&kernel.target) && plan.is_safe_anywhere(kernel.value);
        refuse_if(
            self.is_conditional && !is_safe(),
            "it may be out of bounds where the loop does not reach it",
        )
    }
}

impl Invariant {
    /// Moves it, and the kernels that store it, to the end of `before`.
    pub fn hoist(self, whole: &mut Loop, before: &mut Block) {
        let stores = |it: &mut Statement| it.as_kernel().is_some_and(|kernel| kernel.target.buffer == self.0);
        before.statements.extend(whole.body.statements.extract_if(.., stores));
        whole.body.locals.retain(|&local| local != self.0);
        before.declare(self.0);
    }
}
