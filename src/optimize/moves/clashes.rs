//! Finds the writes that keep two tensors from sharing their memory.

use super::flow::Flow;
use crate::loops::{Argument, Buffer, Map, Plan, Set, Statement};

/// A step writes one buffer while the contents of another are still needed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Clash {
    pub step: usize,
    pub written: Buffer,
    pub needed: Buffer,
}

pub struct Clashes {
    /// In the order of their steps.
    pub all: Vec<Clash>,
    /// The steps that fill a buffer with what is never read. They have no clashes, as they are to go.
    pub needless: Set<usize>,
}

/// Compares only buffers to which `families` gives the same number.
pub fn find(plan: &Plan, flow: &Flow, families: &Map<Buffer, usize>) -> Clashes {
    let are_related = |a, b| a != b && families.get(&a).is_some_and(|own| families.get(&b) == Some(own));
    let (mut all, mut useful) = (Vec::new(), Set::default());
    for &needed in families.keys() {
        flow.while_needed(needed, |step| {
            for &written in &flow.steps[step].writes {
                if written == needed {
                    useful.insert(step);
                } else if are_related(written, needed) {
                    all.push(Clash { step, written, needed });
                }
            }
        });
    }
    let mut needless = Set::default();
    for (step, own) in flow.steps.iter().enumerate() {
        match own.statement {
            Some((Statement::Kernel(kernel), _)) => {
                let target = kernel.target.buffer;
                let is_unread = families.contains_key(&target) && !useful.contains(&step);
                if is_unread && kernel.fills_target(plan) && !plan.may_fail(kernel.value) {
                    needless.insert(step);
                }
            }
            // Unlike a kernel, a call may store before it has loaded all that it needs.
            Some((Statement::Call(call), _)) => {
                let tensors = call.arguments.iter().filter_map(|argument| match *argument {
                    Argument::Tensor(buffer) => Some(buffer),
                    Argument::Scalar(_) => None,
                });
                for needed in tensors.chain(own.writes.iter().copied()) {
                    let written = own.writes.iter().filter(|&&written| are_related(written, needed));
                    all.extend(written.map(|&written| Clash { step, written, needed }));
                }
            }
            _ => {}
        }
    }
    all.retain(|clash| !needless.contains(&clash.step));
    all.sort_unstable();
    all.dedup();
    Clashes { all, needless }
}
