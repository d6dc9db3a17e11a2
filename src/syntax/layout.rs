//! What the parser tells the formatter: each token that it takes, with the part that this plays.

use super::ast::Precedence;
use super::lexer::Kind;
use super::parser::Parser;
use crate::diagnostics::Span;

#[derive(Clone, Copy)]
pub struct Piece {
    pub span: Span,
    pub kind: Kind,
    pub role: Role,
    /// What stands before it, unless the line is too long.
    pub gap: Gap,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Plain,
    /// The start of an operator between two operands.
    Infix(Precedence),
    /// The start of an `if` that gives a value.
    Choice,
    Open(Bracket),
    Close,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Bracket {
    /// Around items with commas between them.
    List,
    /// Around one side of a choice.
    Side,
    /// Around statements or fields.
    Block,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Gap {
    None,
    Space,
    Line,
}

#[derive(Default)]
pub struct Layout {
    pub pieces: Vec<Piece>,
    next_gap: Option<Gap>,
}

impl Layout {
    pub fn add(&mut self, kind: Kind, span: Span) {
        use Kind::*;
        let role = match kind {
            OpenParen | OpenBracket | OpenBrace => Role::Open(Bracket::List),
            CloseParen | CloseBracket | CloseBrace => Role::Close,
            _ => Role::Plain,
        };
        // A number would take a dot for its own.
        let is_field = kind == Dot && self.pieces.last().is_none_or(|last| last.kind != Number);
        let is_tight = is_field
            || matches!(kind, Comma | Semicolon | Colon)
            || self.pieces.last().is_some_and(|last| matches!(last.kind, Dot | Dollar | Question));
        let gap = self.next_gap.take().unwrap_or(if is_tight { Gap::None } else { Gap::Space });
        self.pieces.push(Piece { span, kind, role, gap });
    }
}

/// These do nothing unless the text is being formatted.
impl Parser<'_> {
    /// Says what part the last token plays.
    pub fn mark(&mut self, role: Role) {
        self.layout.iter_mut().flat_map(|layout| layout.pieces.last_mut()).for_each(|last| last.role = role);
    }

    /// Joins the next token to the last.
    pub fn glue(&mut self) {
        self.layout.iter_mut().for_each(|layout| layout.next_gap = Some(Gap::None));
    }

    pub fn begin_line(&mut self) {
        self.layout.iter_mut().for_each(|layout| layout.next_gap = Some(Gap::Line));
    }
}
