//! Scalar and vector expressions. Equal expressions are one node, so comparing them is free.

use super::{Buffer, Index, Linear, Site};
use crate::model::{Element, Elementwise};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Expr(pub(super) u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// All `i64` constants, sums and constant multiples, in one canonical form.
    Linear(Linear),
    /// An integer of another width, or a bool.
    Integer(Element, i64),
    /// The bits of an `f64`, which an `f32` constant is exactly equal to.
    Float(Element, u64),
    /// The address of a string.
    Text(Arc<str>),
    Index(Index),
    /// The vector `0, 1, …` of this many lanes. Whatever depends on it is a vector too.
    Lane(usize),
    Load(Access),
    Apply(Op, Vec<Expr>),
    /// Evaluates one side only.
    If(Expr, Expr, Expr),
    /// Evaluates the expression once the check has passed.
    Guard(Check, Expr),
    Reduce(Reduce),
    /// Combines the lanes of a vector into a scalar.
    Across(Elementwise, Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// With Toy's meaning, except that it never fails: a `Guard` does that.
    Map(Elementwise),
    Cast(Element),
    // The rest are machine operations, which `expand` writes the ones above in.
    /// `a * b + c`, rounded once if the machine can.
    MulAdd,
    /// The same bits as another type of the same width.
    Reinterpret(Element),
    /// From a float that is known to fit.
    Truncate(Element),
    /// Rounds towards zero. The divisor is not zero, and the result does not overflow.
    Quotient,
    UnsignedQuotient,
    /// Has the dividend's sign.
    Remainder,
    /// The count is less than the width, here and in the next two.
    ShiftLeft,
    ShiftRight,
    ShiftRightUnsigned,
    CopySign,
    /// `usual, condition, rare`: a select whose last operand is evaluated only if a lane needs it.
    LazySelect,
    /// `value, load, distance`: the value, while asking for the memory so many elements past the load.
    Prefetch,
    /// One step of a transposition. The operands exchange runs of this many lanes, the first
    /// giving its odd runs for the second's even ones. This is the new first, or the new second.
    Butterfly {
        run: usize,
        is_second: bool,
    },
    /// The first lane of each operand, then the second of each, and so on, in one long vector.
    Interleave {
        lanes: usize,
    },
    /// All the lanes of the first operand, then all of the second, and so on.
    Concatenate {
        lanes: usize,
    },
    /// A run of the operand's lanes. A scalar is the same in all of them.
    Part {
        first: usize,
        lanes: usize,
    },
    /// A vector of bools as one `i64`, whose lowest bit is the first lane.
    MaskBits,
    /// For each lane, the lane of the first operand that the second one numbers.
    Permute,
    /// The C library's function, called for each lane.
    Library(Elementwise),
}

/// One element of a buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub buffer: Buffer,
    pub subscripts: Vec<Expr>,
}

impl Access {
    pub fn scalar(buffer: Buffer) -> Self {
        Self { buffer, subscripts: Vec::new() }
    }
}

/// A run-time error, raised unless `holds`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Check {
    pub holds: Expr,
    /// A `printf` format for `values`.
    pub message: Arc<str>,
    pub values: Vec<Expr>,
    /// Whether it is the program's own `assert`, which must hold even if no value needs it.
    pub is_assertion: bool,
    pub site: Site,
}

/// `total = init; for index { total = op(total, body) }`
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    pub op: Elementwise,
    pub index: Index,
    pub init: Expr,
    pub body: Expr,
    /// Whether terms may be regrouped and multiply-adds fused. A hand-written float loop's may not.
    pub regroups: bool,
}

impl Node {
    /// A reduction's bounds are not among these: they belong to its index.
    pub fn children(&self) -> Vec<Expr> {
        match self {
            Self::Integer(..) | Self::Float(..) | Self::Text(_) | Self::Index(_) | Self::Lane(_) => vec![],
            Self::Linear(linear) => linear.terms.iter().map(|&(atom, _)| atom).collect(),
            Self::Load(access) => access.subscripts.clone(),
            Self::Apply(_, operands) => operands.clone(),
            Self::If(condition, yes, no) => vec![*condition, *yes, *no],
            Self::Guard(check, value) => [&[*value, check.holds], &check.values[..]].concat(),
            Self::Reduce(reduce) => vec![reduce.init, reduce.body],
            Self::Across(_, vector) => vec![*vector],
        }
    }

    /// The children that are safe to evaluate wherever this node is, before any of its checks.
    pub fn unconditional_children(&self) -> Vec<Expr> {
        match self {
            Self::If(condition, ..) => vec![*condition],
            Self::Guard(check, _) => vec![check.holds],
            _ => self.children(),
        }
    }
}
