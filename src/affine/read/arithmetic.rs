//! The ops of `arith` and `math` as expressions. `None` means that the form has no exact equal.
//!
//! MLIR's integers have no sign, and its ops do. In the form it is the other way round.

use super::Reader;
use super::maps::map_in;
use super::types::stated_element;
use crate::affine::LIBRARY_FUNCTIONS;
use crate::dialect::attributes;
use crate::ir::{self, Attribute};
use crate::loops::{Expr, Interval, Node, Op, Plan};
use crate::model::Element::{self, Bool, F32, I8, I32, I64, U8};
use crate::model::Elementwise::{self, *};

impl<'m> Reader<'_, 'm> {
    pub(super) fn compute(&self, op: ir::Op<'m>) -> Option<Expr> {
        let (plan, to) = (self.plan, stated_element(op.result(0).ty(), None));
        let operands: Vec<_> =
            op.operands().iter().map(|it| self.values.get(it).copied()).collect::<Option<_>>()?;
        let predicate = || op.attribute("predicate").and_then(Attribute::as_integer);
        let extreme = |kind| {
            self.apply_map(&map_in(op, "map"), &op.operands())
                .into_iter()
                .reduce(|a, b| plan.binary(kind, a, b))
        };
        if let Some(&(function, _)) = LIBRARY_FUNCTIONS.iter().find(|row| row.1 == op.name()) {
            return Some(
                plan.apply(
                    if op.allows("afn") { Op::Map(function) } else { Op::Library(function) },
                    &operands,
                ),
            );
        }
        match (op.name().split_once('.')?.1, &operands[..]) {
            ("constant", _) => {
                let value = op.attribute("value")?;
                Some(if to.is_float() {
                    plan.float(to, value.as_float()?)
                } else {
                    plan.integer(to, value.as_integer()?)
                })
            }
            ("poison" | "mlir.undef", _) => Some(plan.integer(to, 0)),
            ("string_address", _) => Some(plan.text(op.attribute("value")?.as_str()?)),
            ("apply" | "min", _) => extreme(Minimum),
            ("max", _) => extreme(Maximum),
            ("call", _) => operation(plan, self.callees.called(op)?, op.result(0).ty(), &operands),
            ("cmpi", &[a, b]) => Some(compare_integers(plan, predicate()?, a, b)),
            ("cmpf", &[a, b]) => Some(compare_floats(plan, predicate()?, a, b)),
            ("select", &[condition, yes, no]) => {
                let [yes, no] = alike(plan, yes, no);
                Some(plan.select(condition, yes, no))
            }
            ("fma", _) => plan.machine.has_fma.then(|| plan.apply(Op::MulAdd, &operands)),
            ("maximumf", &[a, b]) if op.allows("nsz") => Some(plan.binary(Maximum, a, b)),
            ("minimumf", &[a, b]) if op.allows("nsz") => Some(plan.binary(Minimum, a, b)),
            ("truncf", _) if op.attribute("roundingmode").is_some() => None,
            (name, &[x]) => convert(plan, name, x, to).or_else(|| unary(plan, name, x)),
            (name, &[a, b]) => binary(plan, name, a, b),
            _ => None,
        }
    }
}

/// A call of a function that spells out one of Toy's operations.
fn operation(plan: &Plan, callee: ir::Op, result: ir::Type, operands: &[Expr]) -> Option<Expr> {
    let element = stated_element(result, callee.attribute(attributes::ELEMENT));
    match (callee.attribute(attributes::OPERATION)?.as_str()?, operands) {
        ("convert", &[x]) => (element != Bool).then(|| plan.cast(x, element)),
        (name, _) => {
            let operands: Vec<_> = operands.iter().map(|&operand| plan.cast(operand, element)).collect();
            defined(plan, Elementwise::from_name(name)?, &operands).filter(|&it| plan.element(it) == element)
        }
    }
}

/// An operation, if it is defined on these operands.
fn defined(plan: &Plan, op: Elementwise, operands: &[Expr]) -> Option<Expr> {
    op.result(&Vec::from_iter(operands.iter().map(|&operand| plan.element(operand))))?;
    Some(plan.apply(Op::Map(op), operands))
}

pub fn not(plan: &Plan, condition: Expr) -> Expr {
    plan.unary(Invert, condition)
}

/// Gives two bytes the same sign, for an op that does not mind which.
fn alike(plan: &Plan, a: Expr, b: Expr) -> [Expr; 2] {
    let element = plan.element(if plan.as_int(a).is_some() { b } else { a });
    [a, b].map(|operand| plan.cast(operand, element))
}

fn is_natural(plan: &Plan, x: Expr) -> bool {
    plan.interval(x).low >= 0
}

fn signed(plan: &Plan, x: Expr) -> Expr {
    match plan.element(x) {
        Bool => plan.unary(Neg, plan.cast(x, I8)),
        U8 => plan.cast(x, I8),
        _ => x,
    }
}

/// The value without a sign, in a type that can hold it.
fn unsigned(plan: &Plan, x: Expr) -> Option<Expr> {
    match plan.element(x) {
        I8 => Some(plan.cast(x, U8)),
        _ if is_natural(plan, x) => Some(x),
        I64 => None,
        narrow => Some(plan.binary(And, plan.cast(x, I64), plan.int((1 << (8 * narrow.bytes())) - 1))),
    }
}

/// A signed integer as an `i64`. C computes subscripts as `int`s, and those that cannot wrap become sums again.
pub fn to_i64(plan: &Plan, x: Expr) -> Expr {
    let x = signed(plan, x);
    let wide = match plan.node(x) {
        _ if plan.element(x) != I32 || plan.has_loads(x) => None,
        Node::Apply(Op::Cast(_), operands) if plan.element(operands[0]) == I64 => Some(operands[0]),
        Node::Apply(Op::Map(op @ (Add | Sub | Mul | FloorDiv | Mod)), operands) => {
            Some(plan.binary(*op, to_i64(plan, operands[0]), to_i64(plan, operands[1])))
        }
        _ => None,
    };
    let fits = |&wide: &Expr| {
        let Interval { low, high } = plan.interval(wide);
        i32::try_from(low).and(i32::try_from(high)).is_ok()
    };
    wide.filter(fits).unwrap_or_else(|| plan.cast(x, I64))
}

fn convert(plan: &Plan, name: &str, x: Expr, to: Element) -> Option<Expr> {
    let narrowed = |x: Expr| match to {
        Bool => plan.cast(plan.binary(And, x, plan.integer(plan.element(x), 1)), Bool),
        _ => plan.cast(x, to),
    };
    Some(match name {
        "extsi" | "index_cast" if to == I64 => to_i64(plan, x),
        "extsi" | "sitofp" => plan.cast(signed(plan, x), to),
        "index_castui" if plan.element(x) == I64 => narrowed(x),
        "extui" | "uitofp" | "index_castui" => plan.cast(unsigned(plan, x)?, to),
        "trunci" | "index_cast" => narrowed(x),
        "extf" | "truncf" => plan.cast(x, to),
        "fptosi" if to != Bool => plan.apply(Op::Truncate(to), &[x]),
        "fptoui" if to != I64 => narrowed(plan.apply(Op::Truncate(if to == I32 { I64 } else { I32 }), &[x])),
        "bitcast" if to.is_float() == plan.element(x).is_float() => x,
        "bitcast" => plan.apply(Op::Reinterpret(to), &[x]),
        _ => return None,
    })
}

fn unary(plan: &Plan, name: &str, x: Expr) -> Option<Expr> {
    let number = |value| plan.integer(plan.element(x), value);
    Some(match name {
        "negf" => plan.unary(Neg, x),
        "absf" => plan.unary(Abs, x),
        "absi" if plan.element(x) != Bool => plan.unary(Abs, signed(plan, x)),
        "sqrt" => plan.unary(Sqrt, x),
        "rsqrt" => plan.binary(Div, number(1), plan.unary(Sqrt, x)),
        "floor" => plan.unary(Floor, x),
        "ceil" => plan.unary(Ceil, x),
        "trunc" => plan.select(plan.binary(Lt, x, number(0)), plan.unary(Ceil, x), plan.unary(Floor, x)),
        "roundeven" => plan.unary(Round, x),
        "isnan" => plan.unary(IsNan, x),
        _ => return None,
    })
}

pub fn binary(plan: &Plan, name: &str, a: Expr, b: Expr) -> Option<Expr> {
    let element = plan.element(a);
    let plain = |op| defined(plan, op, &alike(plan, a, b));
    let with_sign = || (element != Bool).then(|| [a, b].map(|operand| signed(plan, operand)));
    let choose = |predicate| {
        let [a, b] = alike(plan, a, b);
        Some(plan.select(compare_integers(plan, predicate, a, b), a, b))
    };
    match name {
        "addf" | "addi" => plain(Add),
        "subf" | "subi" => plain(Sub),
        "mulf" | "muli" => plain(Mul),
        "divf" => plain(Div),
        "andi" => plain(And),
        "ori" => plain(Or),
        "xori" => plain(Xor),
        "shli" => plain(Shl),
        "remf" => Some(plan.apply(Op::Remainder, &[a, b])),
        "copysign" => Some(plan.apply(Op::CopySign, &[a, b])),
        "maximumf" => Some(exact_extreme(plan, Maximum, a, b)),
        "minimumf" => Some(exact_extreme(plan, Minimum, a, b)),
        "maxnumf" | "minnumf" => {
            let loses = plan.binary(if name == "maxnumf" { Lt } else { Gt }, a, b);
            Some(plan.select(plan.binary(Or, loses, plan.unary(IsNan, a)), b, a))
        }
        "maxsi" => defined(plan, Maximum, &with_sign()?),
        "minsi" => defined(plan, Minimum, &with_sign()?),
        "maxui" | "minui" if element.bytes() == 1 => defined(
            plan,
            if name == "maxui" { Maximum } else { Minimum },
            &[unsigned(plan, a)?, unsigned(plan, b)?],
        ),
        "maxui" => choose(UNSIGNED_GREATER),
        "minui" => choose(UNSIGNED_LESS),
        "shrsi" => defined(plan, Shr, &with_sign()?),
        "shrui" if element.bytes() == 1 => defined(plan, Shr, &[unsigned(plan, a)?, unsigned(plan, b)?]),
        "shrui" if is_natural(plan, a) => plain(Shr),
        "shrui" => {
            let count = plan.binary(And, b, plan.integer(element, 8 * element.bytes() as i64 - 1));
            Some(plan.apply(Op::ShiftRightUnsigned, &[a, count]))
        }
        "floordivsi" => defined(plan, FloorDiv, &with_sign()?),
        "ceildivsi" => with_sign().map(|[a, b]| ceil_div(plan, a, b)),
        "divsi" => with_sign().map(|[a, b]| truncated_division(plan, FloorDiv, a, b)),
        "remsi" => with_sign().map(|[a, b]| truncated_division(plan, Mod, a, b)),
        "divui" | "remui" => {
            let [a, b] = [unsigned(plan, a)?, unsigned(plan, b)?];
            let wide = plan.element(a).max(plan.element(b));
            let result = defined(
                plan,
                if name == "divui" { FloorDiv } else { Mod },
                &[a, b].map(|it| plan.cast(it, wide)),
            )?;
            Some(plan.cast(result, element))
        }
        _ => None,
    }
}

pub fn ceil_div(plan: &Plan, a: Expr, b: Expr) -> Expr {
    plan.add(plan.binary(FloorDiv, a, b), plan.cast(plan.cast(plan.binary(Mod, a, b), Bool), plan.element(a)))
}

/// C's `/` or `%`. Unlike the machine's, it cannot trap, so the steps may move it.
fn truncated_division(plan: &Plan, op: Elementwise, a: Expr, b: Expr) -> Expr {
    let (floored, zero) = (plan.binary(op, a, b), plan.integer(plan.element(a), 0));
    if is_natural(plan, a) && is_natural(plan, b) {
        return floored;
    }
    if plan.as_int(b) > Some(0) {
        return plan.apply(if op == Mod { Op::Remainder } else { Op::Quotient }, &[a, b]);
    }
    let signs_differ = plan.binary(Lt, plan.binary(Xor, a, b), zero);
    let was_rounded_down = plan.binary(And, signs_differ, plan.binary(Ne, plan.binary(Mod, a, b), zero));
    match op {
        Mod => plan.sub(floored, plan.select(was_rounded_down, b, zero)),
        _ => plan.add(floored, plan.cast(was_rounded_down, plan.element(a))),
    }
}

/// MLIR orders -0 below +0, where Toy gives the second of two zeros.
fn exact_extreme(plan: &Plan, op: Elementwise, a: Expr, b: Expr) -> Expr {
    let wins_ties = |x| plan.as_float(x).is_some_and(|x| x != 0.0 || x.is_sign_negative() == (op == Minimum));
    if let Some((a, b)) = [(a, b), (b, a)].into_iter().find(|pair| wins_ties(pair.1)) {
        return plan.binary(op, a, b);
    }
    let element = plan.element(a);
    let bits = |x| plan.apply(Op::Reinterpret(if element == F32 { I32 } else { I64 }), &[x]);
    let tied = plan.apply(
        Op::Reinterpret(element),
        &[plan.binary(if op == Minimum { Or } else { And }, bits(a), bits(b))],
    );
    plan.select(plan.binary(Eq, a, b), tied, plan.binary(op, a, b))
}

/// `arith.cmpi` numbers its predicates `eq`, `ne`, four signed ones and then four unsigned ones.
const ORDERS: [Elementwise; 4] = [Lt, Le, Gt, Ge];
const UNSIGNED_LESS: i64 = 6;
const UNSIGNED_GREATER: i64 = 8;

fn compare_integers(plan: &Plan, predicate: i64, a: Expr, b: Expr) -> Expr {
    let is_index = |x| plan.element(x) == I32 && !plan.has_loads(x);
    let order = || ORDERS[(predicate as usize - 2) % 4];
    let (op, [a, b]) = match predicate {
        0 => (Eq, alike(plan, a, b)),
        1 => (Ne, alike(plan, a, b)),
        ..UNSIGNED_LESS => (order(), [a, b].map(|x| signed(plan, x))),
        _ if plan.element(a).bytes() == 1 => (order(), [a, b].map(|x| unsigned(plan, x).unwrap_or(x))),
        _ if is_natural(plan, a) && is_natural(plan, b) => (order(), [a, b]),
        // Flipping the top bit turns one order into the other.
        _ => (order(), [a, b].map(|x| plan.binary(Xor, x, plan.identity(Maximum, plan.element(x))))),
    };
    if is_index(a) && is_index(b) {
        plan.binary(op, to_i64(plan, a), to_i64(plan, b))
    } else {
        plan.binary(op, a, b)
    }
}

/// `arith.cmpf` has eight predicates that a NaN makes false, and then their opposites.
fn compare_floats(plan: &Plan, predicate: i64, a: Expr, b: Expr) -> Expr {
    let is = |op| plan.binary(op, a, b);
    let is_unordered = || plan.binary(Or, plan.unary(IsNan, a), plan.unary(IsNan, b));
    let differs = || plan.binary(Or, is(Lt), is(Gt));
    match predicate {
        0 => plan.bool(false),
        1..=5 => is([Eq, Gt, Ge, Lt, Le][predicate as usize - 1]),
        6 => differs(),
        7 => not(plan, is_unordered()),
        8 => not(plan, differs()),
        9..=12 => not(plan, is([Le, Lt, Ge, Gt][predicate as usize - 9])),
        13 if a == b => plan.unary(IsNan, a),
        13 => is(Ne),
        14 => is_unordered(),
        _ => plan.bool(true),
    }
}
