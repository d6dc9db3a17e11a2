//! What each operation means on single elements. The interpreter runs these, and sema folds with them.

use super::tensor::{Scalar, with_array, with_element};
use super::{Element, Elementwise, Fault, Tensor};

/// One element, widened without loss. Its element type travels beside it.
///
/// An `f32` operation done in `f64` and rounded once gives the IEEE result, since `f64` has more
/// than twice the precision.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    /// An integer, or a bool as 0 or 1.
    Int(i64),
    Float(f64),
}

use Number::{Float, Int};

/// An element type that converts to and from [`Number`].
pub trait Numeric: Scalar {
    fn widen(self) -> Number;
    /// Converts as Toy's casts do, which is also how Rust's `as` does.
    fn narrow(number: Number) -> Self;
}

macro_rules! numeric {
    ($variant:ident: $($rust:ty),*) => {$(
        impl Numeric for $rust {
            fn widen(self) -> Number {
                $variant(self.into())
            }

            fn narrow(number: Number) -> Self {
                match number {
                    Int(value) => value as Self,
                    Float(value) => value as Self,
                }
            }
        }
    )*};
}
numeric!(Int: u8, i8, i16, i32, i64);
numeric!(Float: f32, f64);

impl Numeric for bool {
    fn widen(self) -> Number {
        Int(self.into())
    }

    fn narrow(number: Number) -> Self {
        number != Int(0) && number != Float(0.0)
    }
}

impl Number {
    /// The element of a tensor of rank 0.
    pub fn of(tensor: &Tensor) -> Self {
        with_array!(tensor, array => array.first().expect("a scalar has an element").widen())
    }

    pub fn to_tensor(self, element: Element) -> Tensor {
        with_element!(element, T => Tensor::scalar(T::narrow(self)))
    }

    #[inline]
    pub fn cast(self, element: Element) -> Self {
        with_element!(element, T => T::narrow(self).widen())
    }

    pub fn is_nan(self) -> bool {
        matches!(self, Float(value) if value.is_nan())
    }
}

/// Applies an operation of one operand of type `element`.
#[inline]
pub fn unary(op: Elementwise, element: Element, operand: Number) -> Number {
    use Elementwise::*;
    let result = match (op, operand) {
        (IsNan, _) => return operand.is_nan().widen(),
        (ToBits, Float(x)) if element == Element::F32 => return ((x as f32).to_bits() as i32).widen(),
        (ToBits, Float(x)) => return Int(x.to_bits() as i64),
        (FromBits, Int(x)) if element == Element::I32 => return f32::from_bits(x as u32).widen(),
        (FromBits, Int(x)) => return Float(f64::from_bits(x as u64)),
        (Invert, Int(x)) if element == Element::Bool => Int(1 - x),
        (Invert, Int(x)) => Int(!x),
        (Square, Int(x)) => Int(x.wrapping_mul(x)),
        (Neg, Int(x)) => Int(x.wrapping_neg()),
        (Abs, Int(x)) => Int(x.wrapping_abs()),
        (Square, Float(x)) => Float(x * x),
        (Neg, Float(x)) => Float(-x),
        (Abs, Float(x)) => Float(x.abs()),
        (Sqrt, Float(x)) => Float(x.sqrt()),
        (Exp, Float(x)) => Float(x.exp()),
        (Log, Float(x)) => Float(x.ln()),
        (Log1p, Float(x)) => Float(x.ln_1p()),
        (Sin, Float(x)) => Float(x.sin()),
        (Cos, Float(x)) => Float(x.cos()),
        (Tanh, Float(x)) => Float(x.tanh()),
        (Erf, Float(x)) => Float(libm::erf(x)),
        (Floor, Float(x)) => Float(x.floor()),
        (Ceil, Float(x)) => Float(x.ceil()),
        (Round, Float(x)) => Float(x.round_ties_even()),
        _ => unreachable!("{} of one {element}", op.name()),
    };
    result.cast(element)
}

/// Applies an operation of two operands of type `element`.
#[inline]
pub fn binary(op: Elementwise, element: Element, a: Number, b: Number) -> Result<Number, Fault> {
    use Elementwise::*;
    Ok(match (op, a, b) {
        (Eq, ..) => (a == b).widen(),
        (Ne, ..) => (a != b).widen(),
        (Lt, ..) => (a < b).widen(),
        (Le, ..) => (a <= b).widen(),
        (Gt, ..) => (a > b).widen(),
        (Ge, ..) => (a >= b).widen(),
        (Minimum, ..) if a < b || a.is_nan() => a,
        (Maximum, ..) if a > b || a.is_nan() => a,
        (Minimum | Maximum, ..) => b,
        (_, Int(a), Int(b)) => Int(integer_binary(op, a, b)?).cast(element),
        (_, Float(a), Float(b)) => Float(float_binary(op, element, a, b)).cast(element),
        _ => unreachable!("{} of an integer and a float", op.name()),
    })
}

/// An operation of one or two `f64` operands, with a bool as 0 or 1.
pub fn evaluate_f64(op: Elementwise, operands: &[f64]) -> f64 {
    f64::narrow(match *operands {
        [operand] => unary(op, Element::F64, Float(operand)),
        [a, b] => binary(op, Element::F64, Float(a), Float(b)).expect("float arithmetic cannot fail"),
        _ => unreachable!("{} of {} operands", op.name(), operands.len()),
    })
}

/// Works in 64 bits; wrapping the result to a narrower type gives that type's own result.
#[inline]
fn integer_binary(op: Elementwise, a: i64, b: i64) -> Result<i64, Fault> {
    use Elementwise::*;
    let rounds_up = |remainder: i64| remainder != 0 && (remainder < 0) != (b < 0);
    let shift = || u32::try_from(b).unwrap_or(u32::MAX);
    Ok(match op {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        FloorDiv | Mod if b == 0 => return Err(Fault::DivisionByZero),
        FloorDiv => a.wrapping_div(b) - i64::from(rounds_up(a.wrapping_rem(b))),
        Mod => match a.wrapping_rem(b) {
            remainder if rounds_up(remainder) => remainder + b,
            remainder => remainder,
        },
        Pow => wrapping_power(a, u64::try_from(b).map_err(|_| Fault::NegativePower)?),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a.unbounded_shl(shift()),
        Shr => a.unbounded_shr(shift()),
        _ => unreachable!("{} of two integers", op.name()),
    })
}

/// `i64::wrapping_pow` takes only 32 bits of exponent.
fn wrapping_power(base: i64, exponent: u64) -> i64 {
    let base_to_the_2_32 = base.wrapping_pow(1 << 16).wrapping_pow(1 << 16);
    base_to_the_2_32.wrapping_pow((exponent >> 32) as u32).wrapping_mul(base.wrapping_pow(exponent as u32))
}

#[inline]
fn float_binary(op: Elementwise, element: Element, a: f64, b: f64) -> f64 {
    use Elementwise::*;
    match op {
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        FloorDiv => float_floor_division(element, a, b),
        Mod => match a % b {
            0.0 => 0f64.copysign(b),
            remainder if (remainder < 0.0) != (b < 0.0) => remainder + b,
            remainder => remainder,
        },
        Pow if b == 2.0 => a * a,
        Pow => a.powf(b),
        Atan2 => a.atan2(b),
        _ => unreachable!("{} of two floats", op.name()),
    }
}

/// Derived from the exact remainder, as in NumPy: `1 // 0.1` is 9, though `1 / 0.1` rounds to 10.
fn float_floor_division(element: Element, a: f64, b: f64) -> f64 {
    let rounded = |value: f64| f64::narrow(Float(value).cast(element));
    if b == 0.0 {
        return a / b;
    }
    let remainder = a % b;
    let mut quotient = rounded(rounded(a - remainder) / b);
    if remainder != 0.0 && (remainder < 0.0) != (b < 0.0) {
        quotient = rounded(quotient - 1.0);
    }
    if quotient == 0.0 {
        return 0f64.copysign(a / b);
    }
    let whole = quotient.floor();
    if quotient - whole > 0.5 { whole + 1.0 } else { whole }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Elementwise::*;

    fn apply<T: Numeric>(op: Elementwise, a: T, b: T) -> T {
        T::narrow(binary(op, T::ELEMENT.row(), a.widen(), b.widen()).unwrap())
    }

    #[test]
    fn integer_division_floors_and_wraps() {
        assert_eq!([apply(FloorDiv, -7, 2), apply(Mod, -7, 2), apply(Mod, 7, -2)], [-4, 1, -1]);
        assert_eq!([apply(FloorDiv, i64::MIN, -1), apply(Mod, i64::MIN, -1)], [i64::MIN, 0]);
        assert_eq!(apply(FloorDiv, i8::MIN, -1), i8::MIN);
        assert_eq!(binary(Mod, Element::U8, Int(1), Int(0)), Err(Fault::DivisionByZero));
    }

    #[test]
    fn float_division_follows_the_exact_remainder() {
        assert_eq!([apply(FloorDiv, 1.0, 0.1), apply(FloorDiv, -1.0, f64::INFINITY)], [9.0, -1.0]);
        assert_eq!(apply(Mod, -1.0, f64::INFINITY), f64::INFINITY);
        assert!(apply(Mod, 4.0f32, -2.0).is_sign_negative());
        assert!(apply(Mod, 1.0f64, 0.0).is_nan() && apply(FloorDiv, f32::INFINITY, 2.0).is_nan());
    }

    #[test]
    fn long_and_negative_shifts_empty_the_value() {
        assert_eq!(
            [apply(Shl, 1i8, 8), apply(Shl, 1, -1), apply(Shr, -5, 100), apply(Shr, 5, -1)],
            [0, 0, -1, 0]
        );
        assert_eq!(apply(Shr, 200u8, 1), 100);
    }

    #[test]
    fn powers_wrap_at_any_exponent() {
        assert_eq!([apply(Pow, 0i64, 0), apply(Pow, 2, 1 << 32), apply(Pow, -1, i64::MAX)], [1, 0, -1]);
        assert_eq!(binary(Pow, Element::I32, Int(1), Int(-1)), Err(Fault::NegativePower));
    }

    #[test]
    fn casts_saturate_floats_and_wrap_integers() {
        let to_u8 = [Float(300.0), Float(-1.0), Float(f64::NAN), Int(300)].map(u8::narrow);
        assert_eq!(to_u8, [255, 0, 0, 44]);
        assert_eq!([Float(-0.0), Float(f64::NAN), Int(256)].map(bool::narrow), [false, true, true]);
    }
}
