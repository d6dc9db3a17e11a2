//! The typed tree: a program with its names resolved, its functions specialised and every
//! conversion written out. The reference interpreter and the emitter both start from here.
//!
//! Nothing weak, generic or implicit is left. `&&` and `||` are `If`; a closure is a struct of its
//! captures, passed to a plain function; a subscript is one node for each axis; `op=` and
//! `a, b = b, a` are plain assignments through unnamed variables.

use crate::diagnostics::Span;
use crate::model::{Element, Elementwise, Reduction, Style, Tensor, Type};
use std::sync::Arc;

/// The most arms of an `if` that may nest. Later stages take time for each level around an op.
pub const LONGEST_NEST: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FunctionId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VariableId(pub usize);

#[derive(Debug)]
pub struct Program {
    pub functions: Vec<Function>,
    pub entry: FunctionId,
}

/// One specialisation. Several may share a name and a span.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub span: Span,
    /// Without the `const` ones, which are compiled in.
    pub parameters: Vec<VariableId>,
    pub results: Vec<Type>,
    pub variables: Vec<Variable>,
    /// With results, every path that can be taken to its end has a `Return`. Nothing follows a jump in its block.
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// `None` for one that sema made up.
    pub name: Option<String>,
    pub span: Span,
    pub ty: Type,
    /// For each tensor or string in it, the type that it only holds the bits of. Empty if there is none.
    pub stands_for: Vec<Option<Element>>,
    /// Whether it is the root of some `Assign`'s target.
    pub assigned: bool,
}

/// A C function of scalars.
#[derive(Debug, PartialEq)]
pub struct Extern {
    pub name: String,
    pub span: Span,
    pub parameters: Vec<Element>,
    pub result: Option<Element>,
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum StatementKind {
    Let(VariableId, Expr),
    /// A call with any number of results, each bound to a new variable.
    LetCall(Vec<VariableId>, Call),
    /// Evaluates `value`, then the subscripts in `target`, then stores.
    ///
    /// `target` is a `Variable` under any number of `Field`, `Take`, `Slice` and `NewAxis`, and perhaps
    /// one `Mask` around those. A tensor `value` broadcasts to it. Elements are stored in the target's
    /// row-major order, so the last duplicate of a gather wins.
    ///
    /// If the target has no subscript, each of its dynamic axes that the value has too takes the value's length.
    Assign {
        target: Expr,
        /// Has the target's element type, unless there is a `combine`.
        value: Expr,
        /// For a gather or one element of one, where duplicates must each take effect, and for a derivative's
        /// sums until they are pruned: an element is cast to `value`'s type, combined with it (element first) and cast back.
        combine: Option<Elementwise>,
    },
    If(Expr, Block, Block),
    While(Expr, Block),
    /// The bounds are `i64` scalars. The index never overflows, whatever they are.
    For {
        index: VariableId,
        start: Expr,
        stop: Expr,
        step: i64,
        body: Block,
    },
    Break,
    Continue,
    Return(Vec<Expr>),
    /// A tensor or a string.
    Print(Expr),
    /// Tensors and strings, all evaluated before any is written.
    Println(Vec<Expr>),
    /// Likewise, each in its own style. A value that is converted has the type that its conversion takes.
    Printf(Vec<Expr>, Vec<Style>),
    /// A scalar bool and a string.
    Assert(Expr, Expr),
    /// An `i64` scalar, of which the low eight bits count.
    Exit(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub callee: Callee,
    /// Each has exactly its parameter's type.
    pub arguments: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Callee {
    Function(FunctionId),
    Extern(Arc<Extern>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    /// Where a run-time error in this very operation points.
    pub span: Span,
}

/// Operands are evaluated in the order written here. Shapes follow the rules in `model::shape`.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    Constant(Tensor),
    String(Arc<str>),
    Variable(VariableId),
    /// The operands' element types satisfy `Elementwise::result`; their shapes broadcast.
    Elementwise(Elementwise, Vec<Expr>),
    /// To this expression's element type. To `bool` it means "is not zero".
    Cast(Box<Expr>),
    /// To this expression's shape. `sizes` has an `i64` for each dynamic axis, as it does in the other
    /// nodes. Or it is empty, and those axes keep the operand's lengths.
    Broadcast {
        operand: Box<Expr>,
        sizes: Vec<Expr>,
    },
    /// To this expression's shape, which a scalar fills.
    Reshape {
        operand: Box<Expr>,
        sizes: Vec<Expr>,
        /// A dynamic axis that is not among `sizes`, and takes the length that is left for it.
        open: Option<usize>,
    },
    /// The lengths of some axes, as a list of `i64`. If this expression is a scalar, there is one.
    Lengths {
        operand: Box<Expr>,
        axes: Vec<usize>,
    },
    /// An `i64` that must equal another. It fails even if nothing uses it.
    SameLength(Box<Expr>, Box<Expr>),
    /// The positions along some axes, from `axis` on, at which a tensor of bools is true.
    Mask {
        operand: Box<Expr>,
        axis: usize,
        mask: Box<Expr>,
    },
    /// `body`, in which an unnamed variable holds `value`.
    Let {
        variable: VariableId,
        value: Box<Expr>,
        body: Box<Expr>,
    },
    /// Axis `i` of the result is axis `axes[i]` of the operand.
    Transpose {
        operand: Box<Expr>,
        axes: Vec<usize>,
    },
    NewAxis {
        operand: Box<Expr>,
        axis: usize,
    },
    /// One subscript if the index is a scalar, else a gather. Fails outside `0..=size - 1`.
    Take {
        operand: Box<Expr>,
        axis: usize,
        index: Position,
    },
    /// Each bound that is given fails outside `0..=size`; the rest is as in NumPy. If this
    /// expression's type knows the length, any other length is a failure too.
    Slice {
        operand: Box<Expr>,
        axis: usize,
        start: Option<Position>,
        stop: Option<Position>,
        step: i64,
    },
    /// Of one or more parts with this expression's element type.
    Concat {
        parts: Vec<Expr>,
        axis: usize,
    },
    /// The operand has the element type `Reduction::operand`. `axes` increase, and may be none.
    Reduce {
        op: Reduction,
        operand: Box<Expr>,
        axes: Vec<usize>,
    },
    /// Of `i64` or floats.
    Cumsum {
        operand: Box<Expr>,
        axis: usize,
    },
    /// Both have this expression's element type. On bools, it is "or" over "and".
    MatMul(Box<Expr>, Box<Expr>),
    /// The scalar `body` at each point of this expression's shape, with one index for each axis.
    Generate {
        indices: Vec<VariableId>,
        sizes: Vec<Expr>,
        body: Box<Expr>,
    },
    /// `Sum`, `Prod`, `Max` or `Min` of the scalar `body`, which has this expression's type.
    Fold {
        op: Reduction,
        index: VariableId,
        start: Box<Expr>,
        stop: Box<Expr>,
        body: Box<Expr>,
    },
    /// Evaluates one side. Both have this expression's type.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A call with exactly one result.
    Call(Call),
    Struct(Vec<Expr>),
    Field(Box<Expr>, usize),
}

/// A place along an axis.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    /// Of `i64`.
    pub offset: Box<Expr>,
    /// Whether the axis's size is added first. Set only for a negative constant on a dynamic axis.
    pub from_end: bool,
}
