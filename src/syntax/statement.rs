//! The grammar of statements. Most keywords are ordinary names where they do not read as keywords.

use super::ast::{BinaryOp, Block, Declared, Statement, StatementKind};
use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostics::Diagnostic;

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Block> {
        let statements = self.nested(|parser| parser.members(Self::statement))?;
        Ok(Block { statements, end: self.previous })
    }

    pub fn statement(&mut self) -> Parsed<Statement> {
        let start = self.span();
        let two_names = self.peek() == Kind::Name && self.ahead(1) == Kind::Name;
        let declares_struct =
            two_names && self.ahead(2) == Kind::Assign && self.struct_names.contains(self.text_of(start));
        let kind = match self.text_of(start) {
            "if" if !declares_struct && self.brace_after_condition().is_some() => self.if_statement()?,
            "while" if !declares_struct && self.brace_after_condition().is_some() => {
                self.take();
                StatementKind::While(self.expression()?, self.block()?)
            }
            "for" if !declares_struct && two_names => self.for_statement()?,
            "const" if !declares_struct && two_names => StatementKind::Const(self.constant()?),
            "{" if self.at_block() => StatementKind::Block(self.block()?),
            _ => {
                let kind = self.simple_statement(two_names)?;
                let span = start.to(self.previous);
                self.semicolon()?;
                return Ok(Statement { kind, span });
            }
        };
        Ok(Statement { kind, span: start.to(self.previous) })
    }

    /// If the word at the cursor is followed by a condition, the index of the token after that.
    ///
    /// `if (a)`, `if [a]` and `if -a` also read as uses of a name, unless a `{` comes next.
    pub fn brace_after_condition(&self) -> Option<usize> {
        let could_be_name = match self.ahead(1) {
            Kind::Name | Kind::Number | Kind::String | Kind::Not | Kind::Invert | Kind::Dollar => false,
            Kind::OpenParen | Kind::OpenBracket | Kind::Operator(BinaryOp::Sub) => true,
            _ => return None,
        };
        let end = self.condition_ends[self.next + 1] as usize;
        (!could_be_name || self.token(end).kind == Kind::OpenBrace).then_some(end)
    }

    /// One pass serves every `if`, where a search from each would take quadratic time.
    pub fn find_condition_ends(&self) -> Vec<u32> {
        let mut ends = vec![0; self.tokens.len()];
        for (index, token) in self.tokens.iter().enumerate().rev() {
            ends[index] = match token.kind {
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace | Kind::End => index as u32,
                Kind::OpenBrace | Kind::Semicolon | Kind::Comma | Kind::Assign | Kind::Update(_) => {
                    index as u32
                }
                _ => ends[self.skip_group(index).min(self.tokens.len() - 1)],
            };
        }
        ends
    }

    /// Tells a block from a struct literal by what precedes its `}`.
    fn at_block(&self) -> bool {
        let is_semicolon = |index: u32| self.token(index as usize).kind == Kind::Semicolon;
        self.token(self.next)
            .closer
            .is_none_or(|closer| !is_semicolon(closer + 1) || is_semicolon(closer - 1))
    }

    fn if_statement(&mut self) -> Parsed<StatementKind> {
        let mut branches = Vec::new();
        loop {
            self.take();
            branches.push((self.expression()?, self.block()?));
            let continues = match self.ahead(1) {
                Kind::OpenBrace | Kind::Return | Kind::Var => true,
                Kind::Name => self.ahead(2) != Kind::Assign || !self.struct_names.contains("else"),
                _ => false,
            };
            if !(self.at_word("else") && continues) {
                return Ok(StatementKind::If(branches, None));
            }
            self.take();
            if !self.at_word("if") {
                return Ok(StatementKind::If(branches, Some(self.block()?)));
            }
        }
    }

    fn for_statement(&mut self) -> Parsed<StatementKind> {
        self.take();
        let index = self.name("the index's name")?;
        if !self.at_word("in") {
            return Err(self.unexpected("`in`"));
        }
        self.take();
        let start = self.expression()?;
        if self.peek() == Kind::OpenBrace {
            return Ok(StatementKind::ForEach { item: index, items: start, body: self.block()? });
        }
        self.expect(Kind::Colon, "`:`, as in `for i in 0:n`")?;
        self.glue();
        let stop = self.expression()?;
        let step = self.eat_range_colon().then(|| self.expression()).transpose()?;
        Ok(StatementKind::For { index, start, stop, step, body: self.block()? })
    }

    /// A statement that ends in `;`, without it.
    fn simple_statement(&mut self, two_names: bool) -> Parsed<StatementKind> {
        if self.eat(Kind::Var) {
            return self.declaration();
        }
        if self.eat(Kind::Return) {
            if matches!(self.peek(), Kind::Semicolon | Kind::CloseBrace) {
                return Ok(StatementKind::Return(Vec::new()));
            }
            self.returns_values = true;
            return self.separated(Self::expression).map(StatementKind::Return);
        }
        if two_names && !matches!(self.ahead(2), Kind::OpenParen) {
            let annotation = Some(self.annotation()?);
            let declared = Declared { name: self.name("the variable's name")?, annotation };
            self.expect(Kind::Assign, "`=` and the variable's value")?;
            return Ok(StatementKind::Var(vec![declared], vec![self.expression()?]));
        }
        for (word, jump) in [("break", StatementKind::Break), ("continue", StatementKind::Continue)] {
            if self.at_word(word) && self.ahead(1) == Kind::Semicolon {
                self.take();
                return Ok(jump);
            }
        }
        self.assignment_or_expression()
    }

    fn declaration(&mut self) -> Parsed<StatementKind> {
        const VALUE: &str = "`=` and the variable's value";
        match self.ahead(1) {
            Kind::Operator(BinaryOp::Lt) => {
                let name = self.name("the variable's name")?;
                self.glue();
                let sizes = self.sizes()?;
                self.expect(Kind::Assign, VALUE)?;
                let value = self.expression()?;
                Ok(if sizes.is_empty() {
                    StatementKind::Var(vec![Declared { name, annotation: None }], vec![value])
                } else {
                    StatementKind::Reshape { name, sizes, value }
                })
            }
            Kind::OpenBracket => {
                let name = self.name("the variable's name")?;
                let indices = self.indices()?;
                let declared = Declared { name, annotation: self.annotation_after_colon()? };
                self.expect(Kind::Assign, VALUE)?;
                Ok(StatementKind::Define { declared, indices, body: self.expression()? })
            }
            _ => {
                let declared = self.separated(|parser| {
                    let name = parser.name("the variable's name")?;
                    Ok(Declared { name, annotation: parser.annotation_after_colon()? })
                })?;
                self.expect(Kind::Assign, VALUE)?;
                Ok(StatementKind::Var(declared, self.separated(Self::expression)?))
            }
        }
    }

    fn assignment_or_expression(&mut self) -> Parsed<StatementKind> {
        let mut targets = self.separated(Self::expression)?;
        if self.eat(Kind::Assign) {
            return Ok(StatementKind::Assign(targets, self.separated(Self::expression)?));
        }
        match (self.peek(), targets.len()) {
            (Kind::Update(op), 1) => {
                let op_span = self.take();
                Ok(StatementKind::Update {
                    target: targets.remove(0),
                    op,
                    op_span,
                    value: self.expression()?,
                })
            }
            (Kind::Update(op), _) => {
                Err(Diagnostic::at(self.span(), format!("`{}=` takes a single target", op.symbol())))
            }
            (_, 1) => Ok(StatementKind::Expr(targets.remove(0))),
            _ => Err(self.unexpected("`=`")),
        }
    }
}
