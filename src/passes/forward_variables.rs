//! Turns variables that are never assigned into plain values.
//!
//! ```text
//! v = var "a" = x
//! p = take v[i]           =>        r = take x[i]
//! r = read p
//! ```
//!
//! Debug information adds only such variables, so it makes no difference to the passes after this one.

use crate::dialect::{self, ToyOp};
use crate::ir::{Module, Op};

pub fn forward_variables(module: &Module) {
    for op in module.op().walk() {
        if matches!(ToyOp::decode_unless_constant(op), Some(ToyOp::Var { .. }))
            && let Some((parts, reads)) = parts_and_reads(op)
        {
            for part in parts {
                part.result(0).set_type(dialect::content(part.result(0).ty()));
            }
            for copy in reads.into_iter().chain([op]) {
                module.replace(copy, &[copy.operand(0)]);
            }
        }
    }
}

/// The ops that narrow a variable and those that read it, or `None` if any assigns it.
fn parts_and_reads(variable: Op) -> Option<(Vec<Op>, Vec<Op>)> {
    let (mut parts, mut reads) = (Vec::new(), Vec::new());
    let mut pending = variable.result(0).users();
    while let Some(user) = pending.pop() {
        match ToyOp::decode(user)? {
            ToyOp::Read => reads.push(user),
            kind if kind.narrows() => {
                pending.extend(user.result(0).users());
                parts.push(user);
            }
            _ => return None,
        }
    }
    Some((parts, reads))
}
