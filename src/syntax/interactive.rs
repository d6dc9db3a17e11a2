//! Text that is being typed: the REPL's input, where items and statements mix and the last `;` may be left off, and
//! the word that is to be completed.

use super::ast::{Item, Statement, StatementKind};
use super::lexer::Kind;
use super::parser::{Parsed, Parser};
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::limits;
use logos::Logos;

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
    super::check_size(sources, file).map_err(|error| vec![error])?;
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

/// Follows an input line by line, to tell where it ends.
#[derive(Default)]
pub struct OpenInput {
    /// The closing brackets that are still to come, the next one last.
    awaited: Vec<Kind>,
    /// The first few tokens, which tell whether it is a definition.
    start: Vec<Kind>,
    has_body: bool,
    bytes: usize,
}

impl OpenInput {
    /// Whether more lines must follow this one: a bracket is open, or a definition has no body yet.
    pub fn continues_after(&mut self, line: &str) -> bool {
        self.bytes += line.len() + 1;
        for kind in
            Kind::lexer(line).map(|kind| kind.unwrap_or(Kind::Stray)).filter(|&kind| kind != Kind::Comment)
        {
            if self.start.len() < 3 {
                self.start.push(kind);
            }
            self.has_body |= matches!(kind, Kind::OpenBrace | Kind::Semicolon);
            match kind {
                Kind::OpenParen => self.awaited.push(Kind::CloseParen),
                Kind::OpenBracket => self.awaited.push(Kind::CloseBracket),
                Kind::OpenBrace => self.awaited.push(Kind::CloseBrace),
                // No further line can mend a bracket that is closed wrongly.
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace
                    if self.awaited.pop() != Some(kind) =>
                {
                    return false;
                }
                _ => {}
            }
        }
        let is_definition =
            matches!(self.start[..], [Kind::Def, Kind::Name, _] | [Kind::Struct, Kind::Name, ..]);
        self.bytes <= limits::SOURCE_BYTES && (!self.awaited.is_empty() || (is_definition && !self.has_body))
    }
}

pub const KEYWORDS: [&str; 16] = [
    "break", "const", "continue", "def", "else", "extern", "for", "if", "import", "in", "operator", "return",
    "string", "struct", "var", "while",
];

/// The names whose field the last word of a line is: `a` and `b` for `a.b[0].c`. `None` where no name can be.
pub fn path_before_word(line: &str) -> Option<Vec<&str>> {
    let mut tokens =
        Vec::from_iter(Kind::lexer(line).spanned().map(|(kind, at)| (kind.unwrap_or(Kind::Stray), at)));
    let is_touched = tokens.last().is_some_and(|last| last.1.end == line.len());
    match tokens.last().map(|last| last.0) {
        Some(Kind::Comment) => return None,
        Some(Kind::String | Kind::Number) if is_touched => return None,
        Some(Kind::Name) if is_touched => _ = tokens.pop(),
        _ => {}
    }
    let mut path = Vec::new();
    while tokens.pop_if(|last| last.0 == Kind::Dot).is_some() {
        let mut depth = 0;
        while let Some((kind, _)) = tokens.pop_if(|last| depth > 0 || last.0 == Kind::CloseBracket) {
            depth += i32::from(kind == Kind::CloseBracket) - i32::from(kind == Kind::OpenBracket);
        }
        path.insert(0, tokens.pop().map_or("", |(_, at)| &line[at]));
    }
    Some(path)
}
