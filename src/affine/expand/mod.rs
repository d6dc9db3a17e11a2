//! Writes Toy's elementwise operations in terms of the machine's, for scalars and vectors alike.

mod arithmetic;
mod math;

use crate::loops::{Expr, Op, Plan};
use crate::model::Elementwise::*;

/// The same value in simpler operations, or `None` if code generation has an instruction for it.
pub fn expand(plan: &Plan, op: Op, operands: &[Expr]) -> Option<Expr> {
    let is_float = plan.element(operands[0]).is_float();
    match (op, operands) {
        (Op::Cast(to), &[x]) => arithmetic::cast(plan, x, to),
        (Op::Map(op @ (FloorDiv | Mod)), &[a, b]) if is_float => {
            Some(arithmetic::float_division(plan, op, a, b))
        }
        (Op::Map(op @ (FloorDiv | Mod)), &[a, b]) => Some(arithmetic::integer_division(plan, op, a, b)),
        (Op::Map(op @ (Shl | Shr)), &[a, b]) => Some(arithmetic::shift(plan, op, a, b)),
        (Op::Map(Pow), &[a, b]) if !is_float => Some(arithmetic::integer_power(plan, a, b)),
        (Op::Map(Abs), &[x]) if !is_float => Some(arithmetic::integer_abs(plan, x)),
        (Op::Map(IsNan), &[x]) => Some(plan.binary(Ne, x, x)),
        (Op::Map(op), _) if op.is_transcendental() => {
            Some(math::inline(plan, op, operands).unwrap_or_else(|| plan.apply(Op::Library(op), operands)))
        }
        (Op::MulAdd, &[a, b, c]) if !plan.machine.has_fma => Some(plan.add(plan.mul(a, b), c)),
        _ => None,
    }
}
