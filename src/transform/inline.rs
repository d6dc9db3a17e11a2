//! Computes a temporary where it is read, instead of storing it: the innermost place to compute it at.
//!
//! ```text
//! t[i, j] = a[j, i] * 2
//! r[i] = sum[j] t[i, j] + b[j]        =>      r[i] = sum[j] a[j, i] * 2 + b[j]
//! ```

use super::{Legal, refuse_if};
use crate::loops::{Block, Kernel, Plan, Positions, Statement, Uses};

/// A block whose statements keep their positions while some of them go.
pub struct Inliner<'a> {
    plan: &'a Plan,
    statements: Vec<Option<Statement>>,
    pub uses: Uses,
    /// The statements that no error may be moved past.
    barriers: Positions,
}

/// The kernel that alone gives a local its contents.
pub struct Producer {
    position: usize,
    pub kernel: Kernel,
    /// Positions, in order. There is at least one.
    pub readers: Vec<usize>,
}

impl<'a> Inliner<'a> {
    /// Runs `work` on the block, and then drops the locals that nothing uses.
    pub fn on(plan: &'a Plan, block: &mut Block, work: impl FnOnce(&mut Self)) {
        let uses = Uses::of(plan, block);
        let barriers = (0..block.statements.len()).filter(|&it| uses.at(it).must_follow_errors()).collect();
        let mut inliner =
            Self { plan, statements: block.statements.drain(..).map(Some).collect(), uses, barriers };
        work(&mut inliner);
        block.locals.retain(|&local| inliner.uses.users(local).next().is_some());
        block.statements = inliner.statements.into_iter().flatten().collect();
    }

    pub fn statement(&self, position: usize) -> &Statement {
        self.statements[position].as_ref().expect("a listed statement has not been removed")
    }

    /// Removes a kernel that cannot fail, if it stores to a local that nothing reads afterwards.
    pub fn remove_if_dead(&mut self, position: usize) {
        let Some(Statement::Kernel(kernel)) = &self.statements[position] else { return };
        let is_read = self.uses.readers(kernel.target.buffer).last() > Some(&position);
        if self.uses.is_local(kernel.target.buffer) && !is_read && !self.uses.at(position).may_fail {
            self.remove(position);
        }
    }

    fn remove(&mut self, position: usize) {
        self.statements[position] = None;
        self.uses.remove(position);
    }

    pub fn producer(&self, position: usize) -> Option<Producer> {
        let kernel = self.statements[position].as_ref()?.as_kernel()?;
        let readers = self.uses.readers(kernel.target.buffer);
        let is_producer = self.uses.is_defined_at(kernel.target.buffer, position)
            && !readers.is_empty()
            && kernel.has_plain_target(self.plan);
        is_producer.then(|| Producer {
            position,
            kernel: kernel.clone(),
            readers: readers.iter().copied().collect(),
        })
    }

    pub fn may_inline(&self, Producer { position, kernel, readers }: &Producer) -> Legal {
        let (uses, last) = (&self.uses, readers[readers.len() - 1]);
        // A kernel loads before it stores, but a loop or a call need not.
        let end = if self.statement(last).as_kernel().is_some() { last } else { last + 1 };
        let is_between = |positions: &Positions| positions.range(position + 1..end).next().is_some();
        let is_stale = uses.at(*position).reads.iter().any(|&input| is_between(uses.writers(input)));
        refuse_if(is_stale, "its input is assigned before it is used")?;
        refuse_if(
            uses.is_used_whole(kernel.target.buffer) && kernel.copied_buffer(self.plan).is_none(),
            "it is printed or passed to a function, which needs it stored",
        )?;
        refuse_if(
            self.plan.may_fail(kernel.value) && is_between(&self.barriers),
            "its error must come before the output or the loop in between",
        )
    }

    /// Puts a producer that [`Self::may_inline`] into all its readers. `adopt` sees each that is a kernel.
    ///
    /// Only the elements that are read are then checked.
    pub fn inline(&mut self, Producer { position, kernel, readers }: &Producer, adopt: impl Fn(&mut Kernel)) {
        let (plan, buffer, source) = (self.plan, kernel.target.buffer, kernel.copied_buffer(self.plan));
        for &reader in readers {
            let statement =
                self.statements[reader].as_mut().expect("a listed statement has not been removed");
            match source {
                Some(source) => plan.rename(statement, buffer, source),
                None => plan.transform_statement(statement, &mut |expr| {
                    let read = plan.as_load(expr).filter(|access| access.buffer == buffer);
                    let point = read.and_then(|access| kernel.point_of(plan, &access.subscripts));
                    point.map_or(expr, |point| plan.substitute(kernel.value, point))
                }),
            }
            if let Statement::Kernel(consumer) = statement {
                adopt(consumer);
            }
            self.uses.forward(buffer, *position, reader);
        }
        self.remove(*position);
    }
}
