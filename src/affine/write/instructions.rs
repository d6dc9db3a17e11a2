//! The MLIR op for each machine operation, on scalars and vectors alike.

use super::Writer;
use crate::affine::LIBRARY_FUNCTIONS;
use crate::ir::{Attribute, Type, Value};
use crate::loops::Op;
use crate::model::Elementwise::{self, *};
use crate::model::{Element, Size};

/// The numbers of `arith.cmpf`'s predicate "unordered, or greater" and "unordered, or less".
const UNORDERED_OR: [i64; 2] = [9, 11];

pub fn lanes_of(value: Value) -> usize {
    let shape = value.ty().is_vector().then(|| value.ty().shape()).flatten();
    shape.and_then(|shape| shape.first().copied()).and_then(Size::known).unwrap_or(1)
}

pub fn types<'m>(values: &[Value<'m>]) -> Vec<Type<'m>> {
    values.iter().map(|value| value.ty()).collect()
}

pub fn widened(scalar: Type, lanes: usize) -> Type {
    if lanes == 1 { scalar } else { Type::vector(scalar, lanes) }
}

impl<'m> Writer<'_, 'm> {
    pub(super) fn ty(&self, element: Element, lanes: usize) -> Type<'m> {
        widened(Type::signless(self.at.module, element), lanes)
    }

    pub(super) fn constant(&mut self, value: Attribute<'m>) -> Value<'m> {
        let top = self.top;
        *self
            .constants
            .entry(value)
            .or_insert_with(|| top.op("arith.constant").attribute("value", value).value(value.ty()))
    }

    pub(super) fn splat(&mut self, scalar: Attribute<'m>, lanes: usize) -> Value<'m> {
        self.constant(if lanes == 1 {
            scalar
        } else {
            Attribute::splat(Type::vector(scalar.ty(), lanes), scalar)
        })
    }

    pub(super) fn number(&mut self, element: Element, value: i64, lanes: usize) -> Value<'m> {
        let ty = self.ty(element, 1);
        self.splat(
            if element.is_float() {
                Attribute::float(ty, value as f64)
            } else {
                Attribute::integer(ty, value)
            },
            lanes,
        )
    }

    /// An op whose result has the type of its last operand.
    pub(super) fn simple(&self, name: &'static str, operands: &[Value<'m>]) -> Value<'m> {
        self.at.op(name).operands(operands.iter().copied()).value(operands[operands.len() - 1].ty())
    }

    pub(super) fn convert(&self, name: &'static str, value: Value<'m>, to: Element) -> Value<'m> {
        self.at.op(name).operand(value).value(self.ty(to, lanes_of(value)))
    }

    pub(super) fn broadcast(&self, value: Value<'m>, lanes: usize) -> Value<'m> {
        if lanes_of(value) == lanes {
            return value;
        }
        self.at.op("vector.broadcast").operand(value).value(Type::vector(value.ty(), lanes))
    }

    pub(super) fn shuffle(&self, vector: Value<'m>, lanes: impl Iterator<Item = i64>) -> Value<'m> {
        self.blend(vector, vector, lanes)
    }

    /// Picks lanes by number, those of `second` coming after those of `vector`.
    pub(super) fn blend(
        &self,
        vector: Value<'m>,
        second: Value<'m>,
        lanes: impl Iterator<Item = i64>,
    ) -> Value<'m> {
        let lanes: Vec<_> = lanes.collect();
        let mask = Attribute::i64_array(self.at.module, &lanes);
        let ty = Type::vector(vector.ty().element_type(), lanes.len());
        self.at.op("vector.shuffle").operands([vector, second]).attribute("mask", mask).value(ty)
    }

    pub(super) fn extract(&self, vector: Value<'m>, lane: usize) -> Value<'m> {
        let position = Attribute::i64_array(self.at.module, &[lane as i64]);
        self.at
            .op("vector.extract")
            .operand(vector)
            .attribute("static_position", position)
            .value(vector.ty().element_type())
    }

    pub(super) fn assemble(&self, scalars: &[Value<'m>]) -> Value<'m> {
        let ty = Type::vector(scalars[0].ty(), scalars.len());
        self.at.op("vector.from_elements").operands(scalars.iter().copied()).value(ty)
    }

    /// Whether any lane is set.
    pub(super) fn any(&self, mask: Value<'m>) -> Value<'m> {
        if lanes_of(mask) == 1 {
            return mask;
        }
        let kind = Attribute::parse(self.at.module, c"#vector.kind<or>");
        self.at.op("vector.reduction").operand(mask).attribute("kind", kind).value(self.ty(Element::Bool, 1))
    }

    pub(super) fn not(&mut self, condition: Value<'m>) -> Value<'m> {
        let all = self.number(Element::Bool, -1, lanes_of(condition));
        self.simple("arith.xori", &[condition, all])
    }

    pub(super) fn to_stored(&self, value: Value<'m>) -> Value<'m> {
        let is_bool = value.ty() == self.ty(Element::Bool, lanes_of(value));
        if is_bool { self.convert("arith.extui", value, Element::I8) } else { value }
    }

    pub(super) fn of_stored(&mut self, value: Value<'m>, element: Element) -> Value<'m> {
        if element != Element::Bool {
            return value;
        }
        let zero = self.number(Element::I8, 0, lanes_of(value));
        self.compare(Ne, Element::I8, value, zero)
    }

    fn predicate(&self, name: &'static str, predicate: i64, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        let predicate = Attribute::i64(self.at.module, predicate);
        self.at
            .op(name)
            .operands([a, b])
            .attribute("predicate", predicate)
            .value(self.ty(Element::Bool, lanes_of(a)))
    }

    fn compare(&self, op: Elementwise, element: Element, a: Value<'m>, b: Value<'m>) -> Value<'m> {
        // The dialect's numbers for the float, signed and unsigned forms. Only `!=` holds of a NaN.
        let (float, signed, unsigned) = match op {
            Eq => (1, 0, 0),
            Ne => (13, 1, 1),
            Lt => (4, 2, 6),
            Le => (5, 3, 7),
            Gt => (2, 4, 8),
            _ => (3, 5, 9),
        };
        match element {
            Element::F32 | Element::F64 => self.predicate("arith.cmpf", float, a, b),
            _ => self.predicate("arith.cmpi", if element.is_unsigned() { unsigned } else { signed }, a, b),
        }
    }

    /// `maximum` or `minimum` of floats with a second operand that is known not to be NaN.
    pub(super) fn clamp(&self, op: Elementwise, a: Value<'m>, limit: Value<'m>) -> Value<'m> {
        let keeps = self.predicate("arith.cmpf", UNORDERED_OR[usize::from(op == Minimum)], a, limit);
        self.simple("arith.select", &[keeps, a, limit])
    }

    /// An operation on operands of this element type, all of one width.
    pub(super) fn instruction(&self, op: Op, element: Element, operands: &[Value<'m>]) -> Value<'m> {
        let by_kind = |float, signed, unsigned| match element {
            Element::F32 | Element::F64 => float,
            _ if element.is_unsigned() => unsigned,
            _ => signed,
        };
        let name = match op {
            Op::Map(op @ (Eq | Ne | Lt | Le | Gt | Ge)) => {
                return self.compare(op, element, operands[0], operands[1]);
            }
            Op::Map(op @ (Minimum | Maximum)) if element.is_float() => {
                // This is `max`, a test and `or`, as the NaN is all ones. `arith.maximumf` takes several more.
                let (a, b) = (operands[0], operands[1]);
                let wins = self.compare(if op == Minimum { Lt } else { Gt }, element, a, b);
                let chosen = self.simple("arith.select", &[wins, a, b]);
                let nan = Attribute::float(self.ty(element, 1), f64::from_bits(u64::MAX));
                let nan = self.at.op("arith.constant").attribute("value", nan).value(nan.ty());
                let nan = self.broadcast(nan, lanes_of(a));
                return self.simple("arith.select", &[self.compare(Ne, element, a, a), nan, chosen]);
            }
            Op::Cast(to) => return self.cast(operands[0], element, to),
            Op::Reinterpret(to) => return self.convert("arith.bitcast", operands[0], to),
            Op::Truncate(to) => return self.convert("arith.fptosi", operands[0], to),
            Op::Butterfly { run, is_second } => {
                let (lanes, run) = (lanes_of(operands[0]) as i64, run as i64);
                let source = |lane| if lane & run == 0 { lane } else { lanes + lane - run };
                let sources = (0..lanes).map(|lane| source(lane) + run * i64::from(is_second));
                return self.blend(operands[0], operands[1], sources);
            }
            Op::Library(op) => return self.call_library(op, operands),
            Op::Map(Add) => by_kind("arith.addf", "arith.addi", "arith.addi"),
            Op::Map(Sub) => by_kind("arith.subf", "arith.subi", "arith.subi"),
            Op::Map(Mul) => by_kind("arith.mulf", "arith.muli", "arith.muli"),
            Op::Map(Minimum) => by_kind("", "arith.minsi", "arith.minui"),
            Op::Map(Maximum) => by_kind("", "arith.maxsi", "arith.maxui"),
            Op::Map(Div) | Op::Quotient => by_kind("arith.divf", "arith.divsi", "arith.divui"),
            Op::Remainder => by_kind("arith.remf", "arith.remsi", "arith.remui"),
            Op::ShiftRight => by_kind("", "arith.shrsi", "arith.shrui"),
            Op::Map(Neg) => "arith.negf",
            Op::Map(And) => "arith.andi",
            Op::Map(Or) => "arith.ori",
            Op::Map(Xor) => "arith.xori",
            Op::Map(Where) => "arith.select",
            Op::Map(Abs) => "math.absf",
            Op::Map(Sqrt) => "math.sqrt",
            Op::Map(Floor) => "math.floor",
            Op::Map(Ceil) => "math.ceil",
            Op::Map(Round) => "math.roundeven",
            Op::MulAdd => "math.fma",
            Op::CopySign => "math.copysign",
            Op::UnsignedQuotient => "arith.divui",
            Op::ShiftLeft => "arith.shli",
            Op::ShiftRightUnsigned => "arith.shrui",
            Op::LazySelect
            | Op::MaskBits
            | Op::Permute
            | Op::Prefetch
            | Op::Interleave { .. }
            | Op::Concatenate { .. }
            | Op::Part { .. } => {
                unreachable!("{op:?} is more than one instruction")
            }
            Op::Map(op) => unreachable!("{op:?} is expanded into other operations"),
        };
        self.simple(name, operands)
    }

    fn cast(&self, value: Value<'m>, from: Element, to: Element) -> Value<'m> {
        let name = match (from.is_float(), to.is_float()) {
            (true, _) if from.bytes() < to.bytes() => "arith.extf",
            (true, _) => "arith.truncf",
            (false, true) if from.is_unsigned() => "arith.uitofp",
            (false, true) => "arith.sitofp",
            _ if from.bytes() > to.bytes() => "arith.trunci",
            _ if from.bytes() == to.bytes() && from != Element::Bool => return value,
            _ if from.is_unsigned() => "arith.extui",
            _ => "arith.extsi",
        };
        self.convert(name, value, to)
    }

    fn call_library(&self, op: Elementwise, operands: &[Value<'m>]) -> Value<'m> {
        let lanes = lanes_of(operands[0]);
        if lanes > 1 {
            let of_lane =
                |lane| operands.iter().map(|&vector| self.extract(vector, lane)).collect::<Vec<_>>();
            return self
                .assemble(&(0..lanes).map(|lane| self.call_library(op, &of_lane(lane))).collect::<Vec<_>>());
        }
        let name = LIBRARY_FUNCTIONS.iter().find(|row| row.0 == op).expect("it is transcendental").1;
        self.simple(name, operands)
    }
}
