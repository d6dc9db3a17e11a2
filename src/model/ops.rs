//! The table of elementwise operations and reductions, with their element type rules.
//!
//! A new elementwise operation is a row here, its meaning in `number.rs`, its derivative in
//! `sema/derive/partials.rs`, and a case each in `affine/write` or `affine/expand`, and in `affine/read`.

use super::{Class, Element};

/// The element types that an operation is defined on. Sema casts operands into the domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    Any,
    /// Integers and floats.
    Numbers,
    Floats,
    Integers,
    /// Integers and bools.
    Bits,
    /// The integers that are as wide as a float.
    Words,
}

impl Domain {
    pub fn contains(self, element: Element) -> bool {
        match self {
            Self::Any => true,
            Self::Numbers => element != Element::Bool,
            Self::Floats => element.class() >= Class::Float,
            Self::Integers => element.is_integer(),
            Self::Bits => element.class() <= Class::Integer,
            Self::Words => matches!(element, Element::I32 | Element::I64),
        }
    }
}

struct Row {
    name: &'static str,
    arity: usize,
    domain: Domain,
    gives_bool: bool,
    is_builtin: bool,
}

macro_rules! elementwise {
    ($($(#[$doc:meta])* $op:ident: $name:literal, $arity:literal, $domain:ident, $gives:ident, $form:ident;)*) => {
        /// An operation applied to each element of operands that broadcast together.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Elementwise { $($(#[$doc])* $op),* }

        impl Elementwise {
            pub const ALL: &[Self] = &[$(Self::$op),*];

            fn row(self) -> Row {
                match self {
                    $(Self::$op => Row {
                        name: $name,
                        arity: $arity,
                        domain: Domain::$domain,
                        gives_bool: elementwise!(@flag $gives),
                        is_builtin: elementwise!(@flag $form),
                    }),*
                }
            }
        }
    };
    (@flag same) => { false };
    (@flag bool) => { true };
    (@flag operator) => { false };
    (@flag builtin) => { true };
}

elementwise! {
    Add: "add", 2, Numbers, same, operator;
    Sub: "sub", 2, Numbers, same, operator;
    Mul: "mul", 2, Numbers, same, operator;
    Div: "div", 2, Floats, same, operator;
    /// Fails on an integer zero.
    FloorDiv: "floor_div", 2, Numbers, same, operator;
    /// Has the divisor's sign. Fails on an integer zero.
    Mod: "mod", 2, Numbers, same, operator;
    /// Fails on a negative integer exponent.
    Pow: "pow", 2, Numbers, same, operator;
    /// `x ** 2`, which is exactly `x * x`.
    Square: "square", 1, Numbers, same, operator;
    Neg: "neg", 1, Numbers, same, operator;
    And: "and", 2, Bits, same, operator;
    Or: "or", 2, Bits, same, operator;
    Xor: "xor", 2, Bits, same, operator;
    /// `~x`.
    Invert: "invert", 1, Bits, same, operator;
    /// A count that is negative or not below the width shifts every bit out.
    Shl: "shl", 2, Integers, same, operator;
    Shr: "shr", 2, Integers, same, operator;
    Eq: "eq", 2, Any, bool, operator;
    Ne: "ne", 2, Any, bool, operator;
    Lt: "lt", 2, Any, bool, operator;
    Le: "le", 2, Any, bool, operator;
    Gt: "gt", 2, Any, bool, operator;
    Ge: "ge", 2, Any, bool, operator;
    Abs: "abs", 1, Numbers, same, builtin;
    Sqrt: "sqrt", 1, Floats, same, builtin;
    Exp: "exp", 1, Floats, same, builtin;
    Log: "log", 1, Floats, same, builtin;
    Log1p: "log1p", 1, Floats, same, builtin;
    Sin: "sin", 1, Floats, same, builtin;
    Cos: "cos", 1, Floats, same, builtin;
    Tanh: "tanh", 1, Floats, same, builtin;
    Erf: "erf", 1, Floats, same, builtin;
    Atan2: "atan2", 2, Floats, same, builtin;
    Floor: "floor", 1, Floats, same, builtin;
    Ceil: "ceil", 1, Floats, same, builtin;
    /// Halves go to the even neighbour.
    Round: "round", 1, Floats, same, builtin;
    IsNan: "isnan", 1, Floats, bool, builtin;
    /// A float's bits, as the integer of the same width. Only the library can name this and the next.
    ToBits: "_to_bits", 1, Floats, same, operator;
    FromBits: "_from_bits", 1, Words, same, operator;
    /// `a` if `a < b` or `a` is NaN, else `b`.
    Minimum: "minimum", 2, Any, same, builtin;
    /// `a` if `a > b` or `a` is NaN, else `b`.
    Maximum: "maximum", 2, Any, same, builtin;
    /// The first operand is a bool; the domain is that of the other two.
    Where: "where", 3, Any, same, builtin;
}

impl Elementwise {
    /// Whether some integer operands make it a run-time error.
    pub fn may_fail(self) -> bool {
        matches!(self, Self::FloorDiv | Self::Mod | Self::Pow)
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.name() == name)
    }

    pub fn arity(self) -> usize {
        self.row().arity
    }

    pub fn domain(self) -> Domain {
        self.row().domain
    }

    /// Whether, on floats, it takes a polynomial or a call of the C library.
    pub fn is_transcendental(self) -> bool {
        use Elementwise::*;
        matches!(self, Exp | Log | Log1p | Sin | Cos | Tanh | Erf | Atan2 | Pow)
    }

    pub fn gives_bool(self) -> bool {
        self.row().gives_bool
    }

    /// Whether, though it is defined on floats alone, it leaves a whole number as it is.
    pub fn keeps_integers(self) -> bool {
        matches!(self, Self::Floor | Self::Ceil | Self::Round)
    }

    /// Whether Toy programs call it by name.
    pub fn is_builtin(self) -> bool {
        self.row().is_builtin
    }

    /// The result's element type, or `None` if the operands are not ones that it takes as they are.
    pub fn result(self, operands: &[Element]) -> Option<Element> {
        let alike = match (self, operands) {
            (Self::Where, [Element::Bool, sides @ ..]) => sides,
            (Self::Where, _) => return None,
            _ => operands,
        };
        let &element = alike.first()?;
        let fits = operands.len() == self.arity()
            && alike.iter().all(|&other| other == element)
            && self.domain().contains(element);
        fits.then_some(match (self, element) {
            (Self::Abs, Element::C64 | Element::C128) => element.stored_as(),
            (Self::ToBits, Element::F32) => Element::I32,
            (Self::ToBits, _) => Element::I64,
            (Self::FromBits, Element::I32) => Element::F32,
            (Self::FromBits, _) => Element::F64,
            _ if self.gives_bool() => Element::Bool,
            _ => element,
        })
    }

    /// Whether its domain goes on from the floats to the complex numbers.
    pub fn takes_complex(self) -> bool {
        use Elementwise::*;
        matches!(self, Add | Sub | Mul | Div | Pow | Square | Neg | Eq | Ne | Where | Abs | IsNan | Round)
            || matches!(self, Sqrt | Exp | Log | Log1p | Sin | Cos | Tanh)
    }

    pub fn reinterprets(self) -> bool {
        matches!(self, Self::ToBits | Self::FromBits)
    }
}

/// A way to fold axes away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    Sum,
    Prod,
    Mean,
    Max,
    Min,
    /// Over several axes, the position counts through them in row-major order.
    ArgMax,
    ArgMin,
    Any,
    All,
}

impl Reduction {
    pub const ALL: [Self; 9] = [
        Self::Sum,
        Self::Prod,
        Self::Mean,
        Self::Max,
        Self::Min,
        Self::ArgMax,
        Self::ArgMin,
        Self::Any,
        Self::All,
    ];

    pub fn name(self) -> &'static str {
        ["sum", "prod", "mean", "max", "min", "argmax", "argmin", "any", "all"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|op| op.name() == name)
    }

    /// The type that an operand of this element type is cast to first.
    pub fn operand(self, element: Element) -> Element {
        match self {
            Self::Sum | Self::Prod if element.class() <= Class::Integer && element != Element::U64 => {
                Element::I64
            }
            Self::Mean if element.class() <= Class::Integer => Element::F64,
            Self::Any | Self::All => Element::Bool,
            _ => element.computed(),
        }
    }

    pub fn result(self, element: Element) -> Element {
        match self {
            Self::ArgMax | Self::ArgMin => Element::I64,
            _ => self.operand(element),
        }
    }

    /// Whether reducing no elements is an error.
    pub fn needs_elements(self) -> bool {
        matches!(self, Self::Max | Self::Min | Self::ArgMax | Self::ArgMin)
    }
}
