//! The grammar of expressions, by precedence climbing.

use super::ast::{
    Argument, Binary, BinaryOp, Closure, Expr, ExprKind, Index, Precedence, Subscript, UnaryOp, operator_name,
};
use super::layout::{Bracket, Role};
use super::lexer::{self, Kind};
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;

impl Parser<'_> {
    pub fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| match parser.peek() {
            Kind::Operator(BinaryOp::Or | BinaryOp::LogicalOr) => parser.closure(),
            _ => parser.tighter_than(Precedence::Loosest),
        })
    }

    /// A node that reaches from `start` to the last token taken.
    fn node(&mut self, start: Span, kind: ExprKind) -> Parsed<Expr> {
        let height = kind.children().iter().map(|child| child.height + 1).max().unwrap_or(0);
        if height as usize > limits::CHAIN {
            let message =
                format!("this expression chains more than the limit of {} operations", limits::CHAIN);
            return Err(Diagnostic::at(self.previous, message));
        }
        self.depth = self.depth.max(self.nesting + height as usize);
        Ok(Expr { kind, span: start.to(self.previous), height })
    }

    /// One size of an annotation.
    pub fn size(&mut self) -> Parsed<Expr> {
        let start = self.span();
        if !self.eat(Kind::Question) {
            return self.tighter_than(Precedence::Shift);
        }
        if self.peek() == Kind::Number {
            return Err(Diagnostic::at(
                self.span(),
                "a size is either `?` or a number, and two sizes need a comma between them",
            ));
        }
        let name = (self.peek() == Kind::Name).then(|| {
            let name = self.name("a name")?;
            self.node(name.span, ExprKind::Name(name.text)).map(Box::new)
        });
        let name = name.transpose()?;
        self.node(start, ExprKind::RunTimeSize(name))
    }

    /// An expression whose operators all bind more tightly than `floor`.
    pub fn tighter_than(&mut self, floor: Precedence) -> Parsed<Expr> {
        let start = self.span();
        let mut left = self.prefixed()?;
        let mut compared = false;
        while let Kind::Operator(op) = self.past_dollar()
            && op.precedence() > floor
        {
            let compares = op.precedence() == Precedence::Comparison;
            if compared && compares {
                return Err(Diagnostic::at(self.span(), "comparisons do not chain; join them with `&&`"));
            }
            compared = compares;
            let is_new = self.peek() == Kind::Dollar;
            let (op_span, symbol) = (self.span(), self.operator(Role::Infix(op.precedence()))?);
            let after_op = self.span();
            let right = match op {
                BinaryOp::Pow => self.nested(|parser| parser.tighter_than(Precedence::Product))?,
                _ => self.tighter_than(op.precedence())?,
            };
            left = match is_new {
                true => self.operator_call(start, symbol, [left, right])?,
                false => self
                    .node(start, ExprKind::Binary(Box::new(Binary { op, op_span, left, right, after_op })))?,
            };
        }
        Ok(left)
    }

    /// The next token, or the one after it if that is a `$`.
    fn past_dollar(&self) -> Kind {
        self.ahead(usize::from(self.peek() == Kind::Dollar))
    }

    fn operator_call(
        &mut self,
        start: Span,
        symbol: Span,
        operands: impl IntoIterator<Item = Expr>,
    ) -> Parsed<Expr> {
        let callee = Box::new(Expr {
            kind: ExprKind::Name(operator_name(self.text_of(symbol))),
            span: symbol,
            height: 0,
        });
        let arguments = operands.into_iter().map(|value| Argument { keyword: None, value });
        self.node(start, ExprKind::Call(callee, arguments.collect()))
    }

    fn prefixed(&mut self) -> Parsed<Expr> {
        let op = match self.past_dollar() {
            Kind::Operator(BinaryOp::Sub) => UnaryOp::Neg,
            Kind::Not => UnaryOp::Not,
            Kind::Invert => UnaryOp::Invert,
            _ => return self.suffixed(),
        };
        let (start, is_new, symbol) = (self.span(), self.peek() == Kind::Dollar, self.operator(Role::Plain)?);
        self.glue();
        let operand = self.nested(|parser| parser.tighter_than(Precedence::Product))?;
        match is_new {
            true => self.operator_call(start, symbol, [operand]),
            false => self.node(start, ExprKind::Unary(op, Box::new(operand))),
        }
    }

    fn suffixed(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let mut operand = self.primary()?;
        loop {
            if matches!(self.peek(), Kind::OpenParen | Kind::OpenBracket) {
                self.glue();
            }
            let kind = match self.peek() {
                Kind::OpenParen => ExprKind::Call(Box::new(operand), self.bracketed(Self::argument)?),
                Kind::OpenBracket if self.ahead(1) == Kind::CloseBracket => {
                    return Err(Diagnostic::at(self.span(), "expected a subscript between these brackets"));
                }
                Kind::OpenBracket => ExprKind::Subscript(Box::new(operand), self.bracketed(Self::subscript)?),
                Kind::Dot => {
                    self.take();
                    ExprKind::Field(Box::new(operand), self.name("a field's name")?)
                }
                _ => return Ok(operand),
            };
            operand = self.node(start, kind)?;
        }
    }

    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            Kind::Number => self.number()?,
            Kind::String => ExprKind::String(self.string("a string")?),
            Kind::OpenBracket => ExprKind::List(self.bracketed(Self::expression)?),
            Kind::OpenBrace => ExprKind::Struct(self.bracketed(Self::expression)?),
            Kind::OpenParen => return self.parenthesised(),
            Kind::Name if self.at_if_expression() => return self.if_expression(),
            Kind::Name if self.at_fold() => {
                let (name, indices) = (self.name("a reduction")?, self.indices()?);
                self.glue();
                ExprKind::Fold { name, indices, body: Box::new(self.parenthesised()?) }
            }
            Kind::Name => ExprKind::Name(self.name("a name")?.text),
            _ => return Err(self.unexpected("an expression")),
        };
        self.node(start, kind)
    }

    fn number(&mut self) -> Parsed<ExprKind> {
        let span = self.take();
        if matches!(self.peek(), Kind::Number | Kind::Name) && self.span().start == span.end {
            if let (true, Ok(value)) = (self.at_word("j"), self.text_of(span).replace('_', "").parse()) {
                self.glue();
                self.take();
                return Ok(ExprKind::Imaginary(value));
            }
            let span = span.to(self.span());
            return Err(Diagnostic::at(span, format!("`{}` is not a number", self.text_of(span))));
        }
        Ok(lexer::number(self.text_of(span)))
    }

    pub fn parenthesised(&mut self) -> Parsed<Expr> {
        self.expect(Kind::OpenParen, "`(`")?;
        let inner = self.expression()?;
        if self.peek() == Kind::Comma {
            return Err(Diagnostic::at(
                self.span(),
                "Toy has no tuples; write a shape as a list, as in `[2, 3]`",
            ));
        }
        self.expect(Kind::CloseParen, "`)`")?;
        Ok(inner)
    }

    fn argument(&mut self) -> Parsed<Argument> {
        let mut keyword = None;
        if self.peek() == Kind::Name && self.ahead(1) == Kind::Assign {
            keyword = Some(self.name("a keyword")?);
            self.glue();
            self.take();
            self.glue();
        }
        Ok(Argument { keyword, value: self.expression()? })
    }

    fn subscript(&mut self) -> Parsed<Subscript> {
        let first = self.span();
        if self.eat(Kind::Ellipsis) {
            return Ok(Subscript::Ellipsis(first));
        }
        let mut start = None;
        if !self.eat_range_colon() {
            let index = self.expression()?;
            if !self.eat_range_colon() {
                return Ok(Subscript::Index(index));
            }
            start = Some(Box::new(index));
        }
        let stop = self.slice_part()?;
        let step = if self.eat_range_colon() { self.slice_part()? } else { None };
        Ok(Subscript::Slice { start, stop, step, span: first.to(self.previous) })
    }

    fn slice_part(&mut self) -> Parsed<Option<Box<Expr>>> {
        let is_given = !matches!(self.peek(), Kind::Colon | Kind::Comma | Kind::CloseBracket);
        is_given.then(|| self.expression().map(Box::new)).transpose()
    }

    fn at_fold(&self) -> bool {
        self.ahead(1) == Kind::OpenBracket
            && matches!(self.text_of(self.span()), "sum" | "prod" | "max" | "min")
            && self.token(self.skip_group(self.next + 1)).kind == Kind::OpenParen
    }

    /// `[i, j in 0:n]`
    pub fn indices(&mut self) -> Parsed<Vec<Index>> {
        self.glue();
        self.take();
        let indices = self.separated(|parser| {
            let name = parser.name("an index's name")?;
            if !parser.at_word("in") {
                return Ok(Index { name, range: None });
            }
            parser.take();
            let start = parser.expression()?;
            parser.expect(Kind::Colon, "`:`, as in `i in 0:n`")?;
            parser.glue();
            Ok(Index { name, range: Some((start, parser.expression()?)) })
        })?;
        self.expect(Kind::CloseBracket, "`,` or `]`")?;
        Ok(indices)
    }

    fn at_if_expression(&self) -> bool {
        let has_else = |brace| self.is_word(self.skip_group(brace), "else");
        self.at_word("if")
            && match self.ahead(1) {
                Kind::Name | Kind::Number | Kind::Not | Kind::Invert => true,
                _ => self.brace_after_condition().is_some_and(has_else),
            }
    }

    /// A chain of `else if` is read in a loop, so that it does not count as nesting.
    fn if_expression(&mut self) -> Parsed<Expr> {
        let mut branches = Vec::new();
        while self.at_word("if") {
            let start = self.take();
            self.mark(if branches.is_empty() { Role::Choice } else { Role::Plain });
            branches.push((start, self.expression()?, self.side()?));
            if !self.at_word("else") {
                return Err(self.unexpected("`else`, which an `if` that gives a value needs"));
            }
            self.take();
        }
        let last = self.side()?;
        branches.into_iter().try_rfold(last, |otherwise, (start, condition, then)| {
            self.node(start, ExprKind::If(Box::new(condition), Box::new(then), Box::new(otherwise)))
        })
    }

    fn side(&mut self) -> Parsed<Expr> {
        self.expect(Kind::OpenBrace, "`{`")?;
        self.mark(Role::Open(Bracket::Side));
        let value = self.expression()?;
        self.expect(Kind::CloseBrace, "`}`")?;
        Ok(value)
    }

    fn closure(&mut self) -> Parsed<Expr> {
        const BAR: Kind = Kind::Operator(BinaryOp::Or);
        const TWO_BARS: Kind = Kind::Operator(BinaryOp::LogicalOr);
        let start = self.span();
        let mut parameters = Vec::new();
        if !self.eat(TWO_BARS) {
            self.take();
            self.mark(Role::Open(Bracket::List));
            if self.peek() != BAR {
                parameters = self.separated(|parser| parser.parameter(Precedence::Or))?;
            }
            if self.peek() == TWO_BARS {
                self.split(BAR);
            } else {
                self.expect(BAR, "`,` or `|`")?;
            }
            self.mark(Role::Close);
        }
        let body = self.expression()?;
        self.node(start, ExprKind::Closure(Box::new(Closure { parameters, body })))
    }
}
