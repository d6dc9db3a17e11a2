//! The syntax tree: a program as it was written.

use crate::diagnostics::Span;

/// The items of a file and of everything that it imports.
#[derive(Debug, Default)]
pub struct Module {
    pub items: Vec<Item>,
    /// In the order of their positions.
    pub comments: Vec<Span>,
    /// The start of the first file, where an error about the whole program points.
    pub span: Span,
    /// How deep blocks and expressions nest, at most.
    pub depth: usize,
}

#[derive(Debug)]
pub enum Item {
    Function(Function),
    Extern(Prototype),
    Struct(Struct),
    Const(Const),
    Import(String, Span),
}

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Debug)]
pub struct Function {
    pub prototype: Prototype,
    pub body: Block,
    /// Whether some `return` in the body has a value.
    pub returns_values: bool,
}

#[derive(Debug)]
pub struct Prototype {
    pub name: Name,
    pub parameters: Vec<Parameter>,
    pub results: Option<Vec<Annotation>>,
    /// For an operator, its parameters' annotations without spaces. They tell its definitions apart.
    pub overload: Option<String>,
    pub span: Span,
}

/// The name of an operator's function, which nothing else can have. `$*` is a call of `operator $*`.
pub fn operator_name(symbol: &str) -> String {
    format!("{OPERATOR}{symbol}")
}

pub const OPERATOR: &str = "operator ";

#[derive(Debug)]
pub struct Parameter {
    pub name: Name,
    pub is_const: bool,
    pub annotation: Option<Annotation>,
    pub default: Option<Expr>,
}

/// `f32`, `Point`, `f32<N, 3>`, `<N, 3>` or `dtype(x)`.
#[derive(Debug)]
pub struct Annotation {
    pub name: Option<Name>,
    /// The `x` of `dtype(x)`, which takes the place of a name.
    pub like: Option<Box<Expr>>,
    pub sizes: Option<Vec<Expr>>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Struct {
    pub name: Name,
    pub fields: Vec<Field>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Field {
    pub name: Name,
    pub annotation: Option<Annotation>,
    /// The `6` of `Layer layers[6];`.
    pub count: Option<Expr>,
    /// The field's part of a key in a data file, if that is not its name.
    pub key: Option<String>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Const {
    pub name: Name,
    pub value: Expr,
    pub span: Span,
}

#[derive(Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// The closing brace.
    pub end: Span,
}

#[derive(Debug)]
pub struct Statement {
    pub kind: StatementKind,
    pub span: Span,
}

#[derive(Debug)]
pub enum StatementKind {
    Var(Vec<Declared>, Vec<Expr>),
    /// `var a<2, 3> = value;`
    Reshape {
        name: Name,
        sizes: Vec<Expr>,
        value: Expr,
    },
    /// `var a[i, j] = body;`
    Define {
        declared: Declared,
        indices: Vec<Index>,
        body: Expr,
    },
    Const(Const),
    Assign(Vec<Expr>, Vec<Expr>),
    /// `target op= value;`
    Update {
        target: Expr,
        op: BinaryOp,
        op_span: Span,
        value: Expr,
    },
    /// Each condition with its block, then the last `else`.
    If(Vec<(Expr, Block)>, Option<Block>),
    While(Expr, Block),
    For {
        index: Name,
        start: Expr,
        stop: Expr,
        step: Option<Expr>,
        body: Block,
    },
    /// `for layer in model.layers { … }`
    ForEach {
        item: Name,
        items: Expr,
        body: Block,
    },
    Block(Block),
    Break,
    Continue,
    Return(Vec<Expr>),
    Expr(Expr),
}

#[derive(Debug)]
pub struct Declared {
    pub name: Name,
    pub annotation: Option<Annotation>,
}

/// `i` or `i in lo:hi`, in index notation.
#[derive(Debug)]
pub struct Index {
    pub name: Name,
    pub range: Option<(Expr, Expr)>,
}

#[derive(Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    /// The length of the longest path down to a leaf, which the parser limits.
    pub height: u32,
}

#[derive(Debug)]
pub enum ExprKind {
    /// A number written with no point or exponent, or its nearest float if it needs over 64 bits.
    Whole(Result<u64, f64>),
    Real(f64),
    /// `2j`
    Imaginary(f64),
    String(String),
    Name(String),
    /// `?` or `?N`, among the sizes of an annotation. What it holds is a name.
    RunTimeSize(Option<Box<Expr>>),
    List(Vec<Expr>),
    Struct(Vec<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(Box<Binary>),
    Call(Box<Expr>, Vec<Argument>),
    Subscript(Box<Expr>, Vec<Subscript>),
    Field(Box<Expr>, Name),
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    Closure(Box<Closure>),
    /// `sum[k](body)`
    Fold {
        name: Name,
        indices: Vec<Index>,
        body: Box<Expr>,
    },
}

#[derive(Debug)]
pub struct Binary {
    pub op: BinaryOp,
    pub op_span: Span,
    pub left: Expr,
    pub right: Expr,
    /// The token after the operator, where the tutorial's dump places the operation.
    pub after_op: Span,
}

#[derive(Debug)]
pub struct Closure {
    pub parameters: Vec<Parameter>,
    pub body: Expr,
}

#[derive(Debug)]
pub struct Argument {
    pub keyword: Option<Name>,
    pub value: Expr,
}

#[derive(Debug)]
pub enum Subscript {
    Index(Expr),
    Ellipsis(Span),
    Slice { start: Option<Box<Expr>>, stop: Option<Box<Expr>>, step: Option<Box<Expr>>, span: Span },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Not,
    Invert,
}

impl UnaryOp {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Neg => "-",
            Self::Not => "!",
            Self::Invert => "~",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    LogicalOr,
    LogicalAnd,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Or,
    Xor,
    And,
    Shl,
    Shr,
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    MatMul,
    Pow,
}

/// How tightly an operator binds, loosest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Precedence {
    Loosest,
    LogicalOr,
    LogicalAnd,
    Comparison,
    Or,
    Xor,
    And,
    Shift,
    Sum,
    Product,
    Power,
}

impl BinaryOp {
    fn row(self) -> (&'static str, Precedence) {
        match self {
            Self::LogicalOr => ("||", Precedence::LogicalOr),
            Self::LogicalAnd => ("&&", Precedence::LogicalAnd),
            Self::Eq => ("==", Precedence::Comparison),
            Self::Ne => ("!=", Precedence::Comparison),
            Self::Lt => ("<", Precedence::Comparison),
            Self::Le => ("<=", Precedence::Comparison),
            Self::Gt => (">", Precedence::Comparison),
            Self::Ge => (">=", Precedence::Comparison),
            Self::Or => ("|", Precedence::Or),
            Self::Xor => ("^", Precedence::Xor),
            Self::And => ("&", Precedence::And),
            Self::Shl => ("<<", Precedence::Shift),
            Self::Shr => (">>", Precedence::Shift),
            Self::Add => ("+", Precedence::Sum),
            Self::Sub => ("-", Precedence::Sum),
            Self::Mul => ("*", Precedence::Product),
            Self::Div => ("/", Precedence::Product),
            Self::FloorDiv => ("//", Precedence::Product),
            Self::Mod => ("%", Precedence::Product),
            Self::MatMul => ("@", Precedence::Product),
            Self::Pow => ("**", Precedence::Power),
        }
    }

    pub fn symbol(self) -> &'static str {
        self.row().0
    }

    pub fn precedence(self) -> Precedence {
        self.row().1
    }
}

impl Expr {
    pub fn as_name(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Whether it, or any expression inside it, is a name that passes the test.
    pub fn mentions(&self, test: &impl Fn(&str) -> bool) -> bool {
        let mut waiting = vec![self];
        while let Some(expr) = waiting.pop().filter(|expr| !expr.as_name().is_some_and(test)) {
            waiting.extend(expr.kind.children());
            if let ExprKind::Closure(closure) = &expr.kind {
                waiting.extend(closure.in_annotations());
            }
            if waiting.is_empty() {
                return false;
            }
        }
        true
    }
}

impl Closure {
    /// Every expression in the closure, at any depth, with those in its annotations.
    pub fn parts(&self) -> Vec<&Expr> {
        let mut parts = Vec::from_iter(self.in_annotations().chain([&self.body]));
        let mut next = 0;
        while let Some(&part) = parts.get(next) {
            if let ExprKind::Closure(inner) = &part.kind {
                parts.extend(inner.in_annotations());
            }
            parts.extend(part.kind.children());
            next += 1;
        }
        parts
    }

    fn in_annotations(&self) -> impl Iterator<Item = &Expr> {
        let annotations = self.parameters.iter().filter_map(|parameter| parameter.annotation.as_ref());
        annotations.flat_map(Annotation::exprs)
    }
}

impl ExprKind {
    /// The expressions directly inside this one, in the order written.
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Self::Whole(_) | Self::Real(_) | Self::Imaginary(_) | Self::String(_) | Self::Name(_) => {
                Vec::new()
            }
            Self::RunTimeSize(name) => name.as_deref().into_iter().collect(),
            Self::List(items) | Self::Struct(items) => items.iter().collect(),
            Self::Unary(_, operand) | Self::Field(operand, _) => vec![operand],
            Self::Binary(binary) => vec![&binary.left, &binary.right],
            Self::Call(callee, arguments) => {
                std::iter::once(&**callee).chain(arguments.iter().map(|argument| &argument.value)).collect()
            }
            Self::Subscript(operand, subscripts) => {
                let parts = subscripts.iter().flat_map(|subscript| match subscript {
                    Subscript::Index(index) => [Some(index), None, None],
                    Subscript::Ellipsis(_) => [None; 3],
                    Subscript::Slice { start, stop, step, .. } => [start, stop, step].map(Option::as_deref),
                });
                std::iter::once(&**operand).chain(parts.flatten()).collect()
            }
            Self::If(condition, then, otherwise) => vec![condition, then, otherwise],
            Self::Closure(closure) => vec![&closure.body],
            Self::Fold { indices, body, .. } => {
                indices.iter().flat_map(Index::bounds).chain([&**body]).collect()
            }
        }
    }
}

impl Annotation {
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.sizes.iter().flatten().chain(self.like.as_deref())
    }
}

impl Index {
    pub fn bounds(&self) -> impl Iterator<Item = &Expr> {
        self.range.iter().flat_map(|(start, stop)| [start, stop])
    }
}

impl Statement {
    /// Its own expressions, without those of its annotations and its blocks.
    pub fn exprs(&self) -> Vec<&Expr> {
        use StatementKind::*;
        match &self.kind {
            Var(_, values) | Return(values) => values.iter().collect(),
            Reshape { sizes, value, .. } => sizes.iter().chain([value]).collect(),
            Define { indices, body, .. } => indices.iter().flat_map(Index::bounds).chain([body]).collect(),
            Const(self::Const { value, .. })
            | While(value, _)
            | ForEach { items: value, .. }
            | Expr(value) => vec![value],
            Assign(targets, values) => targets.iter().chain(values).collect(),
            Update { target, value, .. } => vec![target, value],
            If(branches, _) => branches.iter().map(|(condition, _)| condition).collect(),
            For { start, stop, step, .. } => [start, stop].into_iter().chain(step).collect(),
            Block(_) | Break | Continue => Vec::new(),
        }
    }

    pub fn blocks(&self) -> Vec<&Block> {
        use StatementKind::*;
        match &self.kind {
            If(branches, last) => branches.iter().map(|(_, body)| body).chain(last).collect(),
            While(_, body) | For { body, .. } | ForEach { body, .. } | Block(body) => vec![body],
            _ => Vec::new(),
        }
    }

    /// The names that it adds to its block, apart from size names.
    pub fn declared(&self) -> Vec<(&Name, Option<&Annotation>)> {
        use StatementKind::*;
        let declared = match &self.kind {
            Var(declared, _) => &declared[..],
            Define { declared, .. } => std::slice::from_ref(declared),
            Reshape { name, .. } | Const(self::Const { name, .. }) => return vec![(name, None)],
            _ => &[],
        };
        declared.iter().map(|each| (&each.name, each.annotation.as_ref())).collect()
    }
}
