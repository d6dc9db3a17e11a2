//! Moves a `maximum` from a loop's subscripts to its start, where an affine loop can have one.
//!
//! ```text
//! for i in 0:n - maximum(k, 1) { a[maximum(k, 1) + i] }      =>      for i in maximum(k, 1):n { a[i] }
//! ```

use crate::loops::{Function, IndexInfo, Loop, Plan};
use crate::model::Elementwise::Maximum;

pub fn shift_loops(plan: &Plan, function: &mut Function) {
    function.replace_loops(|whole| {
        let info = plan.index(whole.index);
        let is_start = |&(atom, times): &_| times == -1 && plan.operands_of(atom, Maximum).is_some();
        let (start, _) = plan.linear(info.stop).terms.into_iter().find(is_start)?;
        let stop = plan.add(info.stop, start);
        (info.start == plan.int(0) && plan.never_wraps(stop)).then_some(())?;
        let index = plan.add_index(IndexInfo { start, stop, ..info });
        let body = plan.substitute_block(&whole.body, [(whole.index, plan.sub(plan.at(index), start))]);
        Some(Loop { index, body, ..*whole }.into())
    });
}
