//! NumPy's division, shifts and powers, and saturating casts. None of them can trap.

use crate::loops::{Expr, Op, Plan};
use crate::model::Element;
use crate::model::Elementwise::{self, *};

pub fn cast(plan: &Plan, x: Expr, to: Element) -> Option<Expr> {
    let from = plan.element(x);
    if to == Element::Bool {
        return Some(plan.binary(Ne, x, plan.integer(from, 0)));
    }
    let Some((least, greatest)) = to.limits() else {
        // Few machines convert vectors of `i64`.
        let is_small = from == Element::I64 && {
            let known = plan.interval(x);
            [known.low, known.high].iter().all(|&end| i32::try_from(end).is_ok())
        };
        return is_small.then(|| plan.cast(plan.cast(x, Element::I32), to));
    };
    if !from.is_float() {
        return None;
    }
    if to.bytes() < 4 {
        // The limits are exact as floats, and machines convert to 32 bits.
        let [least, greatest, zero] = [least, greatest, 0].map(|limit| plan.integer(from, limit));
        let number = if least == zero { x } else { plan.select(plan.unary(IsNan, x), zero, x) };
        let raised = plan.select(plan.binary(Gt, number, least), number, least);
        let inside = plan.select(plan.binary(Lt, raised, greatest), raised, greatest);
        return Some(plan.cast(plan.apply(Op::Truncate(Element::I32), &[inside]), to));
    }
    // Both limits are exact: each is zero or a power of two.
    let is_above = plan.binary(Ge, x, plan.float(from, (i128::from(greatest) + 1) as f64));
    let is_below = plan.binary(Le, x, plan.float(from, least as f64));
    let is_outside = plan.binary(Or, plan.binary(Or, is_above, is_below), plan.unary(IsNan, x));
    let inside = plan.apply(Op::Truncate(to), &[plan.select(is_outside, plan.float(from, 0.0), x)]);
    Some(plan.select(
        is_above,
        plan.integer(to, greatest),
        plan.select(is_below, plan.integer(to, least), inside),
    ))
}

/// A value's known range holds for active lanes only, so in a vector it is hidden from the simplifier.
fn in_any_lane(plan: &Plan, value: Expr) -> Expr {
    if plan.lanes(value) == 1 { value } else { plan.apply(Op::Reinterpret(plan.element(value)), &[value]) }
}

pub fn integer_division(plan: &Plan, op: Elementwise, a: Expr, b: Expr) -> Expr {
    let element = plan.element(a);
    let number = |value| plan.integer(element, value);
    if let Some(divisor @ 1..) = plan.as_int(b)
        && divisor.count_ones() == 1
    {
        return match op {
            FloorDiv => plan.apply(Op::ShiftRight, &[a, number(divisor.ilog2().into())]),
            _ => plan.binary(And, a, number(divisor - 1)),
        };
    }
    let seen = in_any_lane(plan, b);
    let is_minus_one =
        if element.is_unsigned() { plan.bool(false) } else { plan.binary(Eq, seen, number(-1)) };
    let divisor = plan.select(plan.binary(Or, is_minus_one, plan.binary(Eq, seen, number(0))), number(1), b);
    let never_negative = |value| plan.interval(value).low >= 0;
    if never_negative(a) && never_negative(b) {
        let quotient = plan.apply(Op::UnsignedQuotient, &[a, divisor]);
        return if op == FloorDiv { quotient } else { plan.sub(a, plan.mul(quotient, divisor)) };
    }
    let remainder = plan.apply(Op::Remainder, &[a, divisor]);
    let signs_differ = plan.binary(Lt, plan.binary(Xor, remainder, divisor), number(0));
    let is_rounded_up = plan.binary(And, plan.binary(Ne, remainder, number(0)), signs_differ);
    if op == Mod {
        return plan.add(remainder, plan.select(is_rounded_up, divisor, number(0)));
    }
    let floored = plan.sub(plan.apply(Op::Quotient, &[a, divisor]), plan.cast(is_rounded_up, element));
    plan.select(is_minus_one, plan.unary(Neg, a), floored)
}

/// C's `fmod`, which takes a call for each lane. While the quotient is whole, one fused operation is as exact.
fn float_remainder(plan: &Plan, a: Expr, b: Expr) -> Expr {
    let (slow, element) = (plan.apply(Op::Remainder, &[a, b]), plan.element(a));
    if !plan.machine.has_fma {
        return slow;
    }
    let (number, [size, step]) = (|value| plan.float(element, value), [a, b].map(|it| plan.unary(Abs, it)));
    let quotient = plan.unary(Floor, plan.binary(Div, size, step));
    let rest = plan.apply(Op::MulAdd, &[plan.unary(Neg, quotient), step, size]);
    // The division may have been rounded up to a whole number.
    let rest = plan.select(plan.binary(Lt, rest, number(0.0)), plan.add(rest, step), rest);
    let most = number(if element == Element::F32 { 2f64.powi(23) } else { 2f64.powi(52) });
    let is_usual =
        plan.binary(And, plan.binary(Lt, quotient, most), plan.binary(Lt, step, number(f64::INFINITY)));
    plan.apply(Op::LazySelect, &[plan.apply(Op::CopySign, &[rest, a]), plan.unary(Invert, is_usual), slow])
}

/// The remainder is exact, and the quotient is the whole number that goes with it.
pub fn float_division(plan: &Plan, op: Elementwise, a: Expr, b: Expr) -> Expr {
    let number = |value| plan.float(plan.element(a), value);
    let is = |test, value| plan.binary(test, value, number(0.0));
    let remainder = float_remainder(plan, a, b);
    let is_rounded_up = plan.binary(And, is(Ne, remainder), plan.binary(Xor, is(Lt, b), is(Lt, remainder)));
    if op == Mod {
        let floored = plan.select(is_rounded_up, plan.add(remainder, b), remainder);
        return plan.select(is(Eq, remainder), plan.apply(Op::CopySign, &[number(0.0), b]), floored);
    }
    let (plain, truncated) = (plan.binary(Div, a, b), plan.binary(Div, plan.sub(a, remainder), b));
    let near = plan.select(is_rounded_up, plan.sub(truncated, number(1.0)), truncated);
    let below = plan.unary(Floor, near);
    let whole =
        plan.select(plan.binary(Gt, plan.sub(near, below), number(0.5)), plan.add(below, number(1.0)), below);
    let signed = plan.select(is(Eq, near), plan.apply(Op::CopySign, &[number(0.0), plain]), whole);
    plan.select(is(Eq, b), plain, signed)
}

pub fn shift(plan: &Plan, op: Elementwise, a: Expr, count: Expr) -> Expr {
    let element = plan.element(a);
    let (zero, most) = (plan.integer(element, 0), plan.integer(element, 8 * element.bytes() as i64 - 1));
    let seen = if plan.has_loads(count) { in_any_lane(plan, count) } else { count };
    let fits = plan.binary(And, plan.binary(Ge, seen, zero), plan.binary(Le, seen, most));
    let shifted = plan
        .apply(if op == Shl { Op::ShiftLeft } else { Op::ShiftRight }, &[a, plan.select(fits, count, most)]);
    if op == Shr && !element.is_unsigned() { shifted } else { plan.select(fits, shifted, zero) }
}

pub fn integer_abs(plan: &Plan, x: Expr) -> Expr {
    plan.select(plan.binary(Lt, x, plan.integer(plan.element(x), 0)), plan.unary(Neg, x), x)
}

/// By repeated squaring, with one step for each bit that the exponent usually has.
pub fn integer_power(plan: &Plan, base: Expr, exponent: Expr) -> Expr {
    const USUAL_BITS: u32 = 6;
    let number = |value| plan.integer(plan.element(base), value);
    let has_bit = |value, bit: u32| match plan.as_int(value) {
        Some(known) => plan.bool(known >> bit & 1 == 1),
        None => plan.binary(Ne, plan.binary(And, value, number(1 << bit)), number(0)),
    };
    let with_bits = |bits: u32| {
        (0..bits).fold((number(1), base), |(power, square), bit| {
            (plan.select(has_bit(exponent, bit), plan.mul(power, square), power), plan.mul(square, square))
        })
    };
    let bits = 64 - plan.interval(exponent).high.max(0).leading_zeros();
    if bits <= 2 * USUAL_BITS || plan.as_int(exponent).is_some() {
        return with_bits(bits).0;
    }
    let (low, square) = with_bits(USUAL_BITS);
    let high = binomial_power(plan, square, plan.binary(Shr, exponent, number(USUAL_BITS.into())));
    // 64 factors of an even number leave no bit.
    let whole = plan.select(has_bit(base, 0), plan.mul(low, high), number(0));
    plan.branch(plan.binary(Lt, exponent, number(1 << USUAL_BITS)), low, whole)
}

/// A power of `1 + d`, where 256 divides `d`, as it does for the 64th power of an odd number.
/// Each term of the binomial series has another byte of zeros, so the series soon ends.
fn binomial_power(plan: &Plan, base: Expr, exponent: Expr) -> Expr {
    let number = |value| plan.integer(plan.element(base), value);
    let d = plan.binary(Sub, base, number(1));
    let (mut sum, mut term) = (number(1), number(1));
    for k in 1..plan.element(base).bytes() as i64 {
        // The division by `k` is exact: a shift, and a product with the inverse of what is left.
        let odd = k >> k.trailing_zeros();
        let inverse =
            (0..5).fold(odd, |guess, _| guess.wrapping_mul(2i64.wrapping_sub(odd.wrapping_mul(guess))));
        let share = plan.mul(plan.binary(Shr, d, number(k.trailing_zeros().into())), number(inverse));
        term = plan.mul(plan.mul(term, plan.binary(Sub, exponent, number(k - 1))), share);
        sum = plan.binary(Add, sum, term);
    }
    sum
}
