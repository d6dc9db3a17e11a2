//! Constructors of expressions. They simplify integers and bools, and leave floats as written.

use super::{Access, Buffer, Check, Expr, Node, Op, Plan, Reduce};
use crate::model::Elementwise::{self, *};
use crate::model::number::{Number, Numeric};
use crate::model::tensor::with_array;
use crate::model::{Element, Tensor};

/// An `If` with no more work than this on its sides does both instead of branching.
const MOST_SPECULATED_COST: f64 = 12.0;

impl Plan {
    /// An integer wraps into the type; a float type gets the nearest value.
    pub fn integer(&self, element: Element, value: i64) -> Expr {
        self.number(element, Number::Int(value))
    }

    fn number(&self, element: Element, value: Number) -> Expr {
        match value.cast(element) {
            Number::Int(value) if element == Element::I64 => self.int(value),
            Number::Int(value) => self.intern(Node::Integer(element, value)),
            Number::Float(value) => self.float(element, value),
        }
    }

    pub fn float(&self, element: Element, value: f64) -> Expr {
        let rounded = if element == Element::F32 { f64::from(value as f32) } else { value };
        self.intern(Node::Float(element, rounded.to_bits()))
    }

    pub fn as_float(&self, expr: Expr) -> Option<f64> {
        match self.node(expr) {
            Node::Float(_, bits) => Some(f64::from_bits(*bits)),
            _ => None,
        }
    }

    pub fn bool(&self, value: bool) -> Expr {
        self.integer(Element::Bool, value.into())
    }

    /// Each lane's own number. One lane is a scalar.
    pub fn lane(&self, lanes: usize) -> Expr {
        if lanes == 1 { self.int(0) } else { self.intern(Node::Lane(lanes)) }
    }

    pub fn text(&self, text: &str) -> Expr {
        self.intern(Node::Text(text.into()))
    }

    /// Each element of a tensor, in row-major order.
    pub fn constants(&self, tensor: &Tensor) -> Vec<Expr> {
        with_array!(tensor, array => array.iter().map(|it| self.number(tensor.kind(), it.widen())).collect())
    }

    /// The value that a reduction with this operation starts from.
    pub fn identity(&self, op: Elementwise, element: Element) -> Expr {
        match (op, element.limits()) {
            (Add | Or | Xor, _) => self.integer(element, 0),
            (Mul, _) => self.integer(element, 1),
            (And, _) => self.integer(element, -1),
            (Maximum, Some((least, _))) => self.integer(element, least),
            (Minimum, Some((_, greatest))) => self.integer(element, greatest),
            (Maximum, None) => self.float(element, f64::NEG_INFINITY),
            (Minimum, None) => self.float(element, f64::INFINITY),
            _ => unreachable!("{op:?} does not regroup"),
        }
    }

    /// Like [`Self::identity`], but it keeps the sign of a float zero too: `0.0 + -0.0` is `0.0`.
    pub fn exact_identity(&self, op: Elementwise, element: Element) -> Expr {
        if op == Add && element.is_float() { self.float(element, -0.0) } else { self.identity(op, element) }
    }

    /// Combines so many lanes. Terms such as `x[k // 8]` can come out the same in all, and each still counts.
    pub fn across(&self, op: Elementwise, mut vector: Expr, lanes: usize) -> Expr {
        if self.lanes(vector) < lanes {
            vector = self.apply(Op::Part { first: 0, lanes }, &[vector]);
        }
        self.intern(Node::Across(op, vector))
    }

    pub fn load(&self, access: Access) -> Expr {
        self.intern(Node::Load(access))
    }

    pub fn value_of(&self, register: Buffer) -> Expr {
        self.load(Access::scalar(register))
    }

    pub fn as_load(&self, expr: Expr) -> Option<&Access> {
        match self.node(expr) {
            Node::Load(access) => Some(access),
            _ => None,
        }
    }

    pub fn operands_of(&self, expr: Expr, op: Elementwise) -> Option<&[Expr]> {
        match self.node(expr) {
            Node::Apply(Op::Map(found), operands) if *found == op => Some(operands),
            _ => None,
        }
    }

    pub fn apply(&self, op: Op, operands: &[Expr]) -> Expr {
        let simpler = match op {
            Op::Map(op) => self.simplify(op, operands),
            Op::Cast(to) if to == self.element(operands[0]) => Some(operands[0]),
            Op::Cast(to) => {
                self.cast_constants(operands[0], to).or_else(|| self.cast_directly(operands[0], to))
            }
            _ => None,
        };
        simpler.unwrap_or_else(|| self.intern(Node::Apply(op, operands.to_vec())))
    }

    pub fn unary(&self, op: Elementwise, operand: Expr) -> Expr {
        self.apply(Op::Map(op), &[operand])
    }

    pub fn binary(&self, op: Elementwise, a: Expr, b: Expr) -> Expr {
        self.apply(Op::Map(op), &[a, b])
    }

    pub fn add(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Add, a, b)
    }

    pub fn sub(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Sub, a, b)
    }

    pub fn mul(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Mul, a, b)
    }

    pub fn least(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Minimum, a, b)
    }

    pub fn most(&self, a: Expr, b: Expr) -> Expr {
        self.binary(Maximum, a, b)
    }

    pub fn cast(&self, expr: Expr, to: Element) -> Expr {
        self.apply(Op::Cast(to), &[expr])
    }

    /// Evaluates both sides.
    pub fn select(&self, condition: Expr, yes: Expr, no: Expr) -> Expr {
        self.apply(Op::Map(Where), &[condition, yes, no])
    }

    /// Evaluates one side, unless evaluating both is harmless and cheap.
    pub fn branch(&self, condition: Expr, yes: Expr, no: Expr) -> Expr {
        let is_harmless = |side| {
            !self.has_reduction(side)
                && self.cost(side) <= MOST_SPECULATED_COST
                && self.is_safe_anywhere(side)
        };
        if self.as_int(condition).is_some() || is_harmless(yes) && is_harmless(no) {
            return self.select(condition, yes, no);
        }
        self.intern(Node::If(condition, yes, no))
    }

    pub fn is_needed(&self, check: &Check) -> bool {
        self.as_int(check.holds) != Some(1)
    }

    pub fn guard(&self, check: Check, value: Expr) -> Expr {
        if self.is_needed(&check) { self.intern(Node::Guard(check, value)) } else { value }
    }

    pub fn reduce(&self, reduce: Reduce) -> Expr {
        if self.known_extent(reduce.index) == Some(0) {
            reduce.init
        } else {
            self.intern(Node::Reduce(reduce))
        }
    }

    /// One step of a reduction.
    pub fn accumulate(&self, reduce: &Reduce, total: Expr, term: Expr) -> Expr {
        match self.fused_factors(reduce, term) {
            Some([a, b]) => self.apply(Op::MulAdd, &[a, b, total]),
            None if matches!(reduce.op, Maximum | Minimum)
                && total == self.identity(reduce.op, self.element(term)) =>
            {
                term
            }
            None => self.binary(reduce.op, total, term),
        }
    }

    /// The factors of a term that this reduction may add with one rounding.
    pub fn fused_factors(&self, reduce: &Reduce, term: Expr) -> Option<[Expr; 2]> {
        if !reduce.regroups || reduce.op != Add || !self.element(term).is_float() {
            return None;
        }
        self.operands_of(term, Mul)?.try_into().ok()
    }

    /// A constant, or a choice between two, in another type. `u8(where(c, 255, 0))` needs no floats.
    fn cast_constants(&self, expr: Expr, to: Element) -> Option<Expr> {
        if let Some(&[condition, yes, no]) = self.operands_of(expr, Where) {
            let sides = [yes, no]
                .map(|side| self.node(side).children().is_empty().then(|| self.cast_constants(side, to))?);
            return Some(self.select(condition, sides[0]?, sides[1]?));
        }
        let value = self.as_float(expr).map(Number::Float).or_else(|| self.as_int(expr).map(Number::Int))?;
        Some(self.number(to, value))
    }

    /// A cast of an integer that was only widened, or read with another sign, can start from the original.
    fn cast_directly(&self, expr: Expr, to: Element) -> Option<Expr> {
        let Node::Apply(Op::Cast(wide), operands) = self.node(expr) else { return None };
        let ((low, high), (least, greatest)) = (self.element(operands[0]).limits()?, wide.limits()?);
        let keeps_bits = to.is_integer() && wide.is_integer() && wide.bytes() == to.bytes();
        (least <= low && high <= greatest || keeps_bits).then(|| self.cast(operands[0], to))
    }

    fn simplify(&self, op: Elementwise, operands: &[Expr]) -> Option<Expr> {
        let element = self.element(*operands.last()?);
        match (op, operands) {
            (Square, &[x]) => Some(self.mul(x, x)),
            (Where, &[condition, yes, no]) => self.simplify_choice(condition, yes, no),
            _ if element.is_float() => None,
            (Neg, &[x]) => Some(self.sub(self.integer(element, 0), x)),
            (Ne, &[a, b]) if self.as_int(b) == Some(0) && self.as_widened_bool(a).is_some() => {
                self.as_widened_bool(a)
            }
            (Invert, &[x]) => Some(self.binary(Xor, x, self.integer(element, -1))),
            (_, &[a, b]) => self
                .simplify_order(op, a, b)
                .or_else(|| self.simplify_bits(op, a, b))
                .or_else(|| (element == Element::I64).then(|| self.simplify_linear(op, a, b))?),
            _ => None,
        }
    }

    fn simplify_choice(&self, condition: Expr, yes: Expr, no: Expr) -> Option<Expr> {
        let is_bool = self.element(yes) == Element::Bool;
        match (self.as_int(condition), self.as_int(yes), self.as_int(no)) {
            (Some(known), ..) => Some(if known == 0 { no } else { yes }),
            (_, Some(1), _) if is_bool => Some(self.binary(Or, condition, no)),
            (_, _, Some(0)) if is_bool => Some(self.binary(And, condition, yes)),
            _ => self.as_extreme(condition, yes, no),
        }
    }

    /// `where(a < b, a, b)` as `minimum(a, b)`. Floats differ at NaN.
    fn as_extreme(&self, condition: Expr, yes: Expr, no: Expr) -> Option<Expr> {
        let Node::Apply(Op::Map(test @ (Lt | Le | Gt | Ge)), sides) = self.node(condition) else {
            return None;
        };
        let takes_first = sides[..] == [yes, no];
        let op = if takes_first == matches!(test, Lt | Le) { Minimum } else { Maximum };
        (self.element(yes).is_integer() && (takes_first || sides[..] == [no, yes]))
            .then(|| self.binary(op, yes, no))
    }

    fn as_widened_bool(&self, expr: Expr) -> Option<Expr> {
        let Node::Apply(Op::Cast(_), operands) = self.node(expr) else { return None };
        Some(operands[0]).filter(|&operand| self.element(operand) == Element::Bool)
    }

    /// Comparisons, `minimum` and `maximum`, where ranges decide them.
    fn simplify_order(&self, op: Elementwise, a: Expr, b: Expr) -> Option<Expr> {
        if self.may_fail(a) || self.may_fail(b) {
            return None;
        }
        let decide = |a, gap, b| match () {
            () if self.is_at_most(a, gap, b) => Some(true),
            () if self.is_at_most(b, 1 - gap, a) => Some(false),
            () => None,
        };
        let equal = || match () {
            () if a == b => Some(true),
            () if self.is_at_most(a, 1, b) || self.is_at_most(b, 1, a) => Some(false),
            () => None,
        };
        let ordered = || [(a, b), (b, a)].into_iter().find(|&(low, high)| self.is_at_most(low, 0, high));
        let known = match op {
            Lt => decide(a, 1, b),
            Le => decide(a, 0, b),
            Gt => decide(b, 1, a),
            Ge => decide(b, 0, a),
            Eq => equal(),
            Ne => equal().map(|equal| !equal),
            Minimum => return ordered().map(|pair| pair.0),
            Maximum => return ordered().map(|pair| pair.1),
            _ => None,
        };
        known.map(|known| self.bool(known))
    }

    fn simplify_bits(&self, op: Elementwise, a: Expr, b: Expr) -> Option<Expr> {
        let (zero, ones) = (self.integer(self.element(a), 0), self.integer(self.element(a), -1));
        if op == Xor
            && let Some(&[inner, mask]) = self.operands_of(a, Xor)
            && mask == b
            && self.as_int(b).is_some()
        {
            return Some(inner);
        }
        let neutral = match op {
            And => ones,
            Or | Xor | Add => zero,
            _ => return None,
        };
        [(a, b), (b, a)].into_iter().find(|pair| pair.0 == neutral).map(|pair| pair.1)
    }

    fn simplify_linear(&self, op: Elementwise, a: Expr, b: Expr) -> Option<Expr> {
        // Terms may cancel, and an error must not go with them.
        if self.may_fail(a) && self.may_fail(b) {
            return None;
        }
        match (op, self.as_int(a), self.as_int(b)) {
            (Add, ..) => Some(self.advance(a, b, 1)),
            (Sub, ..) => Some(self.advance(a, b, -1)),
            _ if self.may_fail(a) || self.may_fail(b) => None,
            (Mul, Some(factor), _) => Some(self.scale(b, factor)),
            (Mul, _, Some(factor)) => Some(self.scale(a, factor)),
            (FloorDiv, _, Some(divisor @ 1..)) => Some(self.divide(a, divisor)),
            (Mod, _, Some(divisor @ 1..)) => Some(self.modulo(a, divisor)),
            _ => None,
        }
    }
}
