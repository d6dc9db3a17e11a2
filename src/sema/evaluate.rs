//! Arithmetic on compile-time constants. Whole numbers are exact within 64 bits.

use super::constant::{Array, Kind, Number};
use crate::model::number::evaluate_f64;
use crate::model::ops::Domain;
use crate::model::{Element, Elementwise};
use ndarray::{ArrayViewD, Axis};

/// The result of an operation on constants that broadcast to `shape`, or `None` if it has a type.
pub fn elementwise(op: Elementwise, operands: &[&Array], shape: &[usize]) -> Result<Option<Array>, String> {
    let Some(kind) = result_kind(op, operands) else { return Ok(None) };
    let stretched = operands.iter().map(|operand| operand.values.broadcast(shape).expect("they broadcast"));
    let mut sources: Vec<_> = stretched.map(IntoIterator::into_iter).collect();
    let mut inputs = Vec::new();
    let mut values = Vec::new();
    for _ in 0..shape.iter().product() {
        inputs.clear();
        inputs.extend(sources.iter_mut().filter_map(Iterator::next));
        values.push(apply(op, kind, &inputs)?);
    }
    Ok(Some(Array::new(kind, shape, values)))
}

fn result_kind(op: Elementwise, operands: &[&Array]) -> Option<Kind> {
    if operands.iter().any(|operand| operand.kind == Kind::Complex) {
        use Elementwise::*;
        let are_weak = operands.iter().all(|operand| operand.is_weak());
        return (are_weak && matches!(op, Add | Sub | Mul | Div | Neg | Exp)).then_some(Kind::Complex);
    }
    if op.gives_bool() || op.reinterprets() {
        return op.gives_bool().then_some(Kind::Bool);
    }
    let operands = &operands[usize::from(op == Elementwise::Where)..];
    let widest = operands.iter().map(|operand| operand.kind).max()?;
    if operands.iter().any(|operand| !operand.is_weak()) {
        return (widest == Kind::Bool && op.domain().contains(Element::Bool)).then_some(Kind::Bool);
    }
    let is_negative = |value: &Number| value.to_f64() < 0.0;
    match op.domain() {
        Domain::Integers | Domain::Bits => (widest == Kind::Whole).then_some(widest),
        Domain::Floats if !op.keeps_integers() => Some(Kind::Real),
        _ if op == Elementwise::Pow && operands[1].values.iter().any(is_negative) => Some(Kind::Real),
        _ => Some(widest),
    }
}

fn apply(op: Elementwise, kind: Kind, inputs: &[Number]) -> Result<Number, String> {
    use Elementwise::*;
    use Number::Exact;
    let exact = match (op, inputs) {
        (Where, &[condition, then, otherwise]) => {
            return Ok(if condition.is_true() { then } else { otherwise });
        }
        _ if kind == Kind::Complex => return Ok(complex(op, inputs)),
        _ if kind == Kind::Real => None,
        (FloorDiv | Mod, [_, Exact(0)]) => return Err("integer division by zero".into()),
        (Invert, &[Exact(a)]) if kind == Kind::Bool => Some(1 - a),
        (_, &[Exact(a)]) => exact_unary(op, a),
        (_, &[Exact(a), Exact(b)]) => exact_binary(op, a, b),
        _ => None,
    };
    if let Some(value) = exact {
        return Ok(Number::whole(value));
    }
    let floats: Vec<f64> = inputs.iter().map(|input| input.to_f64()).collect();
    let value = match op {
        Shl => floats[0] * floats[1].exp2(),
        Shr => (floats[0] / floats[1].exp2()).floor(),
        And | Or | Xor | Invert => return Err("bit operations need numbers that fit in 64 bits".into()),
        _ => evaluate_f64(op, &floats),
    };
    let is_exact = kind != Kind::Real && value.abs() < u64::MAX as f64;
    Ok(if is_exact { Exact(value as i128) } else { Number::Float(value) })
}

fn complex(op: Elementwise, inputs: &[Number]) -> Number {
    let (a, b) = (inputs[0].to_complex(), inputs[inputs.len() - 1].to_complex());
    Number::Complex(match op {
        Elementwise::Add => a + b,
        Elementwise::Sub => a - b,
        Elementwise::Mul => a * b,
        Elementwise::Div if b.im == 0.0 => a / b.re,
        Elementwise::Div => a.fdiv(b),
        Elementwise::Neg => -a,
        _ => a.exp(),
    })
}

fn exact_unary(op: Elementwise, a: i128) -> Option<i128> {
    match op {
        Elementwise::Neg => Some(-a),
        Elementwise::Abs => Some(a.abs()),
        Elementwise::Invert => Some(!a),
        _ => op.keeps_integers().then_some(a),
    }
}

/// `None` if the result overflows.
fn exact_binary(op: Elementwise, a: i128, b: i128) -> Option<i128> {
    use Elementwise::*;
    let floored_quotient = || if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    match op {
        Add => Some(a + b),
        Sub => Some(a - b),
        Mul => a.checked_mul(b),
        FloorDiv => Some(floored_quotient()),
        Mod => Some(a - floored_quotient() * b),
        Pow if a == -1 => Some(1 - 2 * (b & 1)),
        Pow => a.checked_pow(b.try_into().ok()?),
        And => Some(a & b),
        Or => Some(a | b),
        Xor => Some(a ^ b),
        Shl if b < 0 || a == 0 => Some(0),
        Shl => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
        Shr => Some(a.unbounded_shr(b.try_into().unwrap_or(u32::MAX))),
        Eq => Some((a == b).into()),
        Ne => Some((a != b).into()),
        Lt => Some((a < b).into()),
        Le => Some((a <= b).into()),
        Gt => Some((a > b).into()),
        Ge => Some((a >= b).into()),
        Minimum => Some(a.min(b)),
        Maximum => Some(a.max(b)),
        _ => None,
    }
}

/// The product of weak operands whose result has `shape`.
pub fn matmul(a: &Array, b: &Array, shape: &[usize]) -> Result<Array, String> {
    let kind = a.kind.max(b.kind);
    let batch = &shape[..shape.len() - usize::from(a.values.ndim() > 1) - usize::from(b.values.ndim() > 1)];
    let (a, b) = (as_matrix(a.values.view(), Axis(0)), as_matrix(b.values.view(), Axis(1)));
    let batched = |matrix: &ArrayViewD<Number>| [batch, &matrix.shape()[matrix.ndim() - 2..]].concat();
    let a = a.broadcast(batched(&a)).expect("the batches broadcast");
    let b = b.broadcast(batched(&b)).expect("the batches broadcast");
    let (rows, columns) = (a.shape()[batch.len()], b.shape()[batch.len() + 1]);
    let b_columns: Vec<_> = b.lanes(Axis(batch.len())).into_iter().collect();
    let mut values = Vec::new();
    for (position, row) in a.lanes(Axis(batch.len() + 1)).into_iter().enumerate() {
        for column in &b_columns[position / rows * columns..][..columns] {
            values.push(row.iter().zip(column).try_fold(Number::Exact(0), |total, (&x, &y)| {
                apply(Elementwise::Add, kind, &[total, apply(Elementwise::Mul, kind, &[x, y])?])
            })?);
        }
    }
    Ok(Array::new(kind, shape, values))
}

fn as_matrix(operand: ArrayViewD<Number>, missing: Axis) -> ArrayViewD<Number> {
    if operand.ndim() == 1 { operand.insert_axis(missing) } else { operand }
}
