//! One variant for each op in `mlir/Ops.td`, holding its attributes.

use crate::model::{Element, Elementwise, Reduction, Style, Tensor, shape};

/// What an op is, apart from its operands, result types and regions.
///
/// The operands are listed in brackets. `Field`, `NewAxis`, `Take`, `Slice` and `Mask` also narrow a variable
/// to a part of it. Shape inference leaves no `Cast`, no `StructConstant` and no unranked type.
#[derive(Clone, Debug, PartialEq)]
pub enum ToyOp {
    /// See [`Function`](super::Function), which also builds it.
    Func,
    Return,
    Call {
        callee: String,
    },
    /// Of scalars, with at most one result.
    ExternCall {
        symbol: String,
    },
    Constant(Tensor),
    String(String),
    StructConstant(Vec<Literal>),
    Struct,
    Field(usize),
    /// States more or less of a shape.
    Cast,
    /// To the result's element type.
    Convert,
    Elementwise(Elementwise),
    /// (input, then each dynamic size of the result, or none)
    Broadcast,
    /// (input, then each dynamic size of the result but the open one)
    Reshape {
        open: Option<usize>,
    },
    Dim {
        axis: usize,
    },
    SameLength,
    /// (input, mask)
    Mask {
        axis: usize,
    },
    /// Without axes it reverses them.
    Transpose {
        axes: Option<Vec<usize>>,
    },
    NewAxis {
        axis: usize,
    },
    /// (input, index)
    Take {
        axis: usize,
        from_end: bool,
    },
    /// (input, then each bound that is present)
    Slice {
        axis: usize,
        start: Option<Bound>,
        stop: Option<Bound>,
        step: i64,
    },
    Concat {
        axis: usize,
    },
    /// (input, and perhaps a mask)
    Reduce {
        op: Reduction,
        axes: Vec<usize>,
    },
    Cumsum {
        axis: usize,
    },
    MatMul,
    /// (each dynamic size). The region takes an index for each axis and yields a scalar. It may hold any op.
    Generate,
    /// (start, stop). The region takes the index and yields a scalar. It may hold any op.
    Fold(Reduction),
    /// (condition). Each of the two regions yields the results.
    If,
    /// (start, stop). The region takes the index.
    For {
        step: i64,
    },
    /// The first region yields the condition, and the second is the body.
    While,
    Yield,
    /// (initial value). The name is empty if the compiler made the variable up. Parameters count from 1.
    Var {
        name: String,
        parameter: Option<u32>,
    },
    /// (variable)
    Read,
    /// (variable, value)
    Assign {
        combine: Option<Elementwise>,
    },
    /// After lowering, the operand is a memref or a plain scalar, and
    /// `element` is `Bool` or `U8` for one of those stored as `i8`.
    Print {
        style: Style,
        element: Option<Element>,
    },
    /// (condition, message)
    Assert,
    /// (status), which is a plain `i64` after lowering.
    Exit,

    /// Only after lowering, like all that follow. Gives an `i64`.
    StringAddress(String),
    /// (address)
    PrintString,
    /// (an `i64` for each `%lld` or `%s`). It is no terminator.
    Fail {
        format: String,
    },
    /// (memref)
    DebugVariable {
        name: String,
        parameter: Option<u32>,
        element: Option<Element>,
    },
}

/// A slice's bound that is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bound {
    /// Whether the axis's size is added first.
    pub from_end: bool,
}

/// A field of a constant struct.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Tensor(Tensor),
    String(String),
    Struct(Vec<Literal>),
}

impl ToyOp {
    /// A transpose in its shortest form.
    pub fn transpose(axes: Vec<usize>) -> Self {
        Self::Transpose { axes: (axes != shape::reversed_axes(axes.len())).then_some(axes) }
    }

    /// The op's name in MLIR text.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Func => "toy.func",
            Self::Return => "toy.return",
            Self::Call { .. } => "toy.generic_call",
            Self::ExternCall { .. } => "toy.extern_call",
            Self::Constant(_) => "toy.constant",
            Self::String(_) => "toy.string",
            Self::StructConstant(_) => "toy.struct_constant",
            Self::Struct => "toy.struct",
            Self::Field(_) => "toy.struct_access",
            Self::Cast => "toy.cast",
            Self::Convert => "toy.convert",
            Self::Elementwise(Elementwise::Add) => "toy.add",
            Self::Elementwise(Elementwise::Sub) => "toy.sub",
            Self::Elementwise(Elementwise::Mul) => "toy.mul",
            Self::Elementwise(Elementwise::Div) => "toy.div",
            Self::Elementwise(Elementwise::Neg) => "toy.neg",
            Self::Elementwise(_) => "toy.map",
            Self::Broadcast => "toy.broadcast",
            Self::Reshape { .. } => "toy.reshape",
            Self::Dim { .. } => "toy.dim",
            Self::SameLength => "toy.same_length",
            Self::Mask { .. } => "toy.mask",
            Self::Transpose { .. } => "toy.transpose",
            Self::NewAxis { .. } => "toy.new_axis",
            Self::Take { .. } => "toy.take",
            Self::Slice { .. } => "toy.slice",
            Self::Concat { .. } => "toy.concat",
            Self::Reduce { .. } => "toy.reduce",
            Self::Cumsum { .. } => "toy.cumsum",
            Self::MatMul => "toy.matmul",
            Self::Generate => "toy.generate",
            Self::Fold(_) => "toy.fold",
            Self::If => "toy.if",
            Self::For { .. } => "toy.for",
            Self::While => "toy.while",
            Self::Yield => "toy.yield",
            Self::Var { .. } => "toy.var",
            Self::Read => "toy.read",
            Self::Assign { .. } => "toy.assign",
            Self::Print { .. } => "toy.print",
            Self::Assert => "toy.assert",
            Self::Exit => "toy.exit",
            Self::StringAddress(_) => "toy.string_address",
            Self::PrintString => "toy.print_string",
            Self::Fail { .. } => "toy.fail",
            Self::DebugVariable { .. } => "toy.debug_variable",
        }
    }

    /// Whether the op selects a part of its first operand, and so applies to variables too.
    pub fn narrows(&self) -> bool {
        matches!(
            self,
            Self::Field(_)
                | Self::NewAxis { .. }
                | Self::Take { .. }
                | Self::Slice { .. }
                | Self::Mask { .. }
        )
    }
}
