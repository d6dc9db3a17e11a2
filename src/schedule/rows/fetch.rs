//! Asks for a group's next rows while it works on these.
//!
//! Its members take turns, so the processor sees no steady stream to follow by itself.

use super::{Group, Member};
use crate::loops::{Access, Expr, Map};
use crate::model::machine::PAGE_BYTES;
use crate::schedule::prefetch::{exceeds_cache, requesting};

/// A tensor this many times the second-level cache is worth fetching ahead.
const STREAMED_CACHES: usize = 4;
/// The processor follows longer rows well enough, and asking as well slows it down.
const LONGEST_ROW_BYTES: usize = 4 * PAGE_BYTES;

impl Group<'_> {
    /// What a member evaluates, with a request for each large tensor that it is the last to use.
    pub fn fetching_next_rows(&self, member: &Member, rows: usize) -> Expr {
        let (plan, value) = (self.plan, member.value());
        if member.contraction(plan).is_some() {
            return value;
        }
        let is_streamed = |access: &&Access| {
            let mut users =
                self.members.iter().filter(|other| other.accesses(plan).any(|it| it.buffer == access.buffer));
            exceeds_cache(plan, access, STREAMED_CACHES)
                && users.next().is_some_and(|last| last.position == member.position)
                && self.members[1..].iter().all(|other| other.kernel.target.buffer != access.buffer)
                && plan.is_in_bounds(access)
        };
        // One access to each tensor is enough, as the others are at most a few rows away.
        let accesses: Map<_, _> =
            member.accesses(plan).filter(is_streamed).map(|it| (it.buffer, it)).collect();
        accesses.into_values().fold(value, |value, access| {
            let longest = (LONGEST_ROW_BYTES / plan.buffer(access.buffer).element.bytes()) as i64;
            let stride = plan.stride(access, member.rows).filter(|stride| (2..=longest).contains(stride));
            let Some(stride) = stride else { return value };
            let (ahead, load) = (stride.saturating_mul(rows as i64), plan.load(access.clone()));
            match member.sum.is_none() && *access == member.kernel.target {
                true => requesting(plan, value, access, ahead),
                false => plan.replace_one(value, load, requesting(plan, load, access, ahead)),
            }
        })
    }
}
