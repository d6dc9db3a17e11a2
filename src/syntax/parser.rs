//! The parser's cursor over tokens: looking ahead, expecting, and recovering from errors.
//!
//! The grammar is in `item`, `statement` and `expression`.

use super::ast::Name;
use super::habits;
use super::layout::{Bracket, Layout, Role};
use super::lexer::{self, Kind, Token};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use rustc_hash::FxHashSet;

pub type Parsed<T> = Result<T, Diagnostic>;

pub struct Parser<'a> {
    text: &'a str,
    start: u32,
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
    pub layout: Option<Layout>,
    /// For each token, the first from there on that no condition runs past. Groups are skipped whole.
    pub condition_ends: Vec<u32>,
    pub next: usize,
    /// The span of the last token taken.
    pub previous: Span,
    pub nesting: usize,
    /// The most levels of nesting and of expressions so far.
    pub depth: usize,
    /// A struct may be named like a keyword, and then hides it.
    pub struct_names: FxHashSet<&'a str>,
    /// Whether the function being parsed has a `return` with a value so far.
    pub returns_values: bool,
    /// Whether the text's last `;` may be left off.
    pub is_interactive: bool,
    pub errors: Vec<Diagnostic>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, start: u32) -> Self {
        let (tokens, comments) = lexer::tokens(text, start);
        let mut parser = Self {
            text,
            start,
            tokens,
            comments,
            layout: None,
            condition_ends: Vec::new(),
            next: 0,
            previous: Span::at(start),
            nesting: 0,
            depth: 0,
            struct_names: FxHashSet::default(),
            returns_values: false,
            is_interactive: false,
            errors: Vec::new(),
        };
        parser.condition_ends = parser.find_condition_ends();
        let definitions = parser.tokens.windows(2).filter(|pair| pair[0].kind == Kind::Struct);
        parser.struct_names = definitions.map(|pair| parser.text_of(pair[1].span)).collect();
        if parser.token(limits::TOKENS).kind != Kind::End {
            let message = format!("this file has more than the limit of {} tokens", limits::TOKENS);
            parser.errors.push(Diagnostic::at(parser.token(limits::TOKENS).span, message));
            parser.next = parser.tokens.len() - 1;
        }
        parser
    }

    pub fn text_of(&self, span: Span) -> &'a str {
        &self.text[(span.start - self.start) as usize..(span.end - self.start) as usize]
    }

    pub fn text_before(&self, span: Span) -> &'a str {
        self.text_of(Span { start: self.start, end: span.start })
    }

    pub fn token(&self, index: usize) -> Token {
        self.tokens[index.min(self.tokens.len() - 1)]
    }

    pub fn ahead(&self, distance: usize) -> Kind {
        self.token(self.next + distance).kind
    }

    pub fn peek(&self) -> Kind {
        self.ahead(0)
    }

    pub fn span(&self) -> Span {
        self.token(self.next).span
    }

    /// The index after a token, or after the whole group if the token opens one.
    pub fn skip_group(&self, index: usize) -> usize {
        self.token(index).closer.map_or(index, |closer| closer as usize) + 1
    }

    pub fn is_word(&self, index: usize, word: &str) -> bool {
        let token = self.token(index);
        token.kind == Kind::Name && self.text_of(token.span) == word
    }

    pub fn at_word(&self, word: &str) -> bool {
        self.is_word(self.next, word)
    }

    pub fn take(&mut self) -> Span {
        self.pass(self.peek(), self.span());
        self.next = (self.next + 1).min(self.tokens.len() - 1);
        self.previous
    }

    fn pass(&mut self, kind: Kind, span: Span) {
        self.previous = span;
        self.layout.iter_mut().for_each(|layout| layout.add(kind, span));
    }

    /// Takes the `:` of a range or a slice, if that comes next.
    pub fn eat_range_colon(&mut self) -> bool {
        self.eat(Kind::Colon).then(|| self.glue()).is_some()
    }

    pub fn eat(&mut self, kind: Kind) -> bool {
        let found = self.peek() == kind;
        if found {
            self.take();
        }
        found
    }

    /// Takes the first character of a two-character token, and leaves the second as `rest`.
    pub fn split(&mut self, rest: Kind) {
        let start = self.span().start;
        self.pass(self.peek(), Span { start, end: start + 1 });
        let token = &mut self.tokens[self.next];
        token.span.start += 1;
        token.kind = rest;
    }

    pub fn expect(&mut self, kind: Kind, wanted: &str) -> Parsed<Span> {
        if self.peek() == kind { Ok(self.take()) } else { Err(self.unexpected(wanted)) }
    }

    pub fn name(&mut self, wanted: &str) -> Parsed<Name> {
        let span = self.expect(Kind::Name, wanted)?;
        Ok(Name { text: self.text_of(span).to_owned(), span })
    }

    pub fn string(&mut self, wanted: &str) -> Parsed<String> {
        let span = self.expect(Kind::String, wanted)?;
        lexer::string(self.text_of(span)).map_err(|message| Diagnostic::at(span, message))
    }

    fn starts_a_line(&self) -> bool {
        let gap = Span { start: self.previous.end, end: self.span().start };
        self.next > 0 && gap.start < gap.end && self.text_of(gap).contains(['\n', '\r'])
    }

    /// An error at the next token, which is not what the grammar needs.
    pub fn unexpected(&self, wanted: &str) -> Diagnostic {
        let text = self.text_of(self.span());
        let found = match self.peek() {
            Kind::End => "the end of the file".into(),
            Kind::Stray => format!("the character `{}`", text.escape_debug()),
            Kind::Def | Kind::Var | Kind::Return | Kind::Struct => format!("the reserved word `{text}`"),
            _ => format!("`{text}`"),
        };
        let advice = habits::advice(self.text_of(self.previous), text);
        let error = Diagnostic::at(self.span(), format!("expected {wanted}, found {found}{advice}"));
        if self.starts_a_line() && self.nesting > 0 {
            return error.with_note("the line before ends here", self.previous);
        }
        error
    }

    /// Takes a `;`. One that is missing at the end of a line is reported, and parsing goes on.
    pub fn semicolon(&mut self) -> Parsed<()> {
        if self.is_interactive && self.peek() == Kind::End {
            return Ok(());
        }
        if self.peek() == Kind::Semicolon || !self.starts_a_line() {
            return self.expect(Kind::Semicolon, "`;`").map(drop);
        }
        let end = Span::at(self.previous.end);
        self.report(Diagnostic::at(end, "expected `;`").with_note("before this", self.span()));
        Ok(())
    }

    /// One or more of `item`, with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(Kind::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// The items between the bracket at the cursor and its partner. A last comma is allowed.
    pub fn bracketed<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let (closing, wanted) = match self.peek() {
            Kind::OpenParen => (Kind::CloseParen, "`,` or `)`"),
            Kind::OpenBracket => (Kind::CloseBracket, "`,` or `]`"),
            _ => (Kind::CloseBrace, "`,` or `}`"),
        };
        self.take();
        let mut items = Vec::new();
        while self.peek() != closing {
            items.push(item(self)?);
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        self.expect(closing, wanted)?;
        Ok(items)
    }

    /// Runs `parse` one level of nesting deeper.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.nesting == limits::NESTING {
            let message = format!("the nesting here is deeper than the limit of {} levels", limits::NESTING);
            return Err(Diagnostic::at(self.span(), message));
        }
        self.nesting += 1;
        self.depth = self.depth.max(self.nesting);
        let result = parse(self);
        self.nesting -= 1;
        result
    }

    /// Records an error. Once there are too many, the rest of the file is skipped.
    pub fn report(&mut self, error: Diagnostic) {
        let is_repeat = self.errors.last().is_some_and(|last| last.span == error.span);
        if !is_repeat && self.errors.len() < limits::ERRORS {
            self.errors.push(error);
        }
        if self.errors.len() == limits::ERRORS {
            self.next = self.tokens.len() - 1;
        }
    }

    /// Whether the next token can only be the start of an item, or the end.
    pub fn at_item(&self) -> bool {
        matches!(self.peek(), Kind::Def | Kind::Struct | Kind::End) && self.ahead(1) != Kind::Assign
    }

    /// The members of the `{ … }` at the cursor. One that fails to parse is reported and skipped, as is a missing `}`.
    pub fn members<T>(&mut self, mut member: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let opening = self.expect(Kind::OpenBrace, "`{`")?;
        self.mark(Role::Open(Bracket::Block));
        let mut members = Vec::new();
        while !self.eat(Kind::CloseBrace) {
            if self.at_item() {
                let message = self.unexpected("`}`").message;
                self.report(Diagnostic::at(self.span(), message).with_note("to match this `{`", opening));
                // The block reaches as far as it can, for whoever is typing at its end.
                self.previous = Span::at(self.span().start);
                break;
            }
            let first = self.next;
            if self.eat(Kind::Semicolon) {
                continue;
            }
            self.begin_line();
            match member(self) {
                Ok(parsed) => members.push(parsed),
                Err(mut error) => {
                    error.message += habits::advice_on_statement(
                        [0, 3].map(|at| self.text_of(self.token(first + at).span)),
                    );
                    self.skip_member(first);
                    self.report(error);
                }
            }
        }
        Ok(members)
    }

    /// Moves past the statement or field that began at `first` and failed at the cursor.
    fn skip_member(&mut self, first: usize) {
        if self.at_item() {
            return;
        }
        let failed = std::mem::replace(&mut self.next, first);
        while self.next < failed || !(self.at_item() || self.peek() == Kind::CloseBrace) {
            let kind = self.peek();
            if kind == Kind::OpenBrace {
                self.next = self.skip_group(self.next) - 1;
            }
            self.take();
            let ends_block = kind == Kind::OpenBrace && self.starts_a_line() && !self.at_word("else");
            if self.next > failed && (kind == Kind::Semicolon || ends_block) {
                return;
            }
        }
    }
}
