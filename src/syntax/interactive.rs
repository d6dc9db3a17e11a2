//! The grammar of the REPL's input, where items and statements mix and the last `;` may be left off.

use super::ast::{Item, Statement, StatementKind};
use super::lexer::{self, Kind};
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Diagnostic, FileId, Sources};

pub enum Entry {
    Item(Item),
    Statement(Statement),
}

/// Parses one input. `struct_names` are those that earlier inputs have defined.
pub fn parse_entries(
    sources: &Sources,
    file: FileId,
    struct_names: &[&str],
) -> Result<Vec<Entry>, Vec<Diagnostic>> {
    super::check_size(sources, file)?;
    let new_parser = || {
        let mut parser = Parser::new(sources.text(file), sources.start(file));
        parser.struct_names.extend(struct_names);
        parser.is_interactive = true;
        parser
    };
    // On its own, `if c { a } else { b }` is a value to show.
    let mut parser = new_parser();
    if let Ok(expr) = parser.expression()
        && parser.peek() == Kind::End
        && !matches!(expr.as_name(), Some("break" | "continue"))
    {
        return Ok(vec![Entry::Statement(Statement { span: expr.span, kind: StatementKind::Expr(expr) })]);
    }
    let mut parser = new_parser();
    let entries = parser.entries().unwrap_or_else(|error| {
        parser.report(error);
        Vec::new()
    });
    if parser.errors.is_empty() { Ok(entries) } else { Err(parser.errors) }
}

impl Parser<'_> {
    fn entries(&mut self) -> Parsed<Vec<Entry>> {
        let mut entries = Vec::new();
        while self.peek() != Kind::End {
            let is_item = matches!(self.peek(), Kind::Def | Kind::Struct)
                || (self.at_word("extern") && self.ahead(1) == Kind::Def)
                || (self.at_word("import") && self.ahead(1) == Kind::String);
            if is_item {
                entries.push(Entry::Item(self.item()?));
            } else if !self.eat(Kind::Semicolon) {
                entries.push(Entry::Statement(self.statement()?));
            }
        }
        Ok(entries)
    }
}

/// Whether more lines must follow: a bracket is open, or a definition has no body yet.
pub fn is_unfinished(text: &str) -> bool {
    let kinds: Vec<Kind> = lexer::tokens(text, 0).iter().map(|token| token.kind).collect();
    let mut awaited = Vec::new();
    for &kind in &kinds {
        match kind {
            Kind::OpenParen => awaited.push(Kind::CloseParen),
            Kind::OpenBracket => awaited.push(Kind::CloseBracket),
            Kind::OpenBrace => awaited.push(Kind::CloseBrace),
            // No further line can mend a bracket that is closed wrongly.
            Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace if awaited.pop() != Some(kind) => {
                return false;
            }
            _ => {}
        }
    }
    let is_head =
        matches!(kinds[..], [Kind::Def, Kind::Name, Kind::OpenParen, ..] | [Kind::Struct, Kind::Name, ..]);
    !awaited.is_empty() || (is_head && !kinds.contains(&Kind::OpenBrace) && !kinds.contains(&Kind::Semicolon))
}
