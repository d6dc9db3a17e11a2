//! From source text to the syntax tree.

pub mod ast;
mod dump;
mod expression;
mod format;
mod habits;
mod interactive;
mod item;
mod layout;
mod lexer;
mod parser;
mod statement;
#[cfg(test)]
mod tests;

pub use dump::dump;
pub use format::format;
pub use interactive::{Entry, KEYWORDS, OpenInput, parse_entries, path_before_word};

use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::limits;
use ast::{Item, Module};
use lexer::Kind;
use parser::Parser;
use rustc_hash::FxHashSet;
use std::io;
use std::path::{Path, PathBuf};

/// A tree, without the statements and items that have errors.
#[derive(Default)]
pub struct Recovered {
    pub module: Module,
    pub errors: Vec<Diagnostic>,
}

impl Recovered {
    pub fn whole(self) -> Result<Module, Vec<Diagnostic>> {
        if self.errors.is_empty() { Ok(self.module) } else { Err(self.errors) }
    }
}

/// Parses one file. Its imports stay in the module as items; [`load`] follows them.
pub fn parse(sources: &Sources, file: FileId) -> Recovered {
    match check_size(sources, file) {
        Ok(()) => parse_text(sources.text(file), sources.start(file)),
        Err(error) => Recovered { errors: vec![error], ..Recovered::default() },
    }
}

/// Parses text whose first byte has the position `start`.
pub fn parse_text(text: &str, start: u32) -> Recovered {
    let mut parser = Parser::new(text, start);
    let items = parser.items();
    let Parser { comments, depth, errors, .. } = parser;
    Recovered { module: Module { items, comments, span: Span::at(start), depth }, errors }
}

/// Whether a text can be the name of a variable or a function.
pub fn is_name(text: &str) -> bool {
    matches!(&lexer::tokens(text, 0).0[..], [only, _] if only.kind == Kind::Name && only.span == Span { start: 0, end: text.len() as u32 })
}

pub fn check_size(sources: &Sources, file: FileId) -> Result<(), Diagnostic> {
    let start = sources.start(file);
    if start as usize + sources.text(file).len() <= limits::SOURCE_BYTES {
        return Ok(());
    }
    let message = format!("the program's source is over the limit of {} MiB", limits::SOURCE_BYTES >> 20);
    Err(Diagnostic::at(Span::at(start), message))
}

/// Where [`load`] gets imported files from.
pub trait Files {
    /// A path that is the same however the file is reached, such as its canonical one.
    fn identify(&self, path: &Path) -> io::Result<PathBuf>;
    fn read(&self, path: &Path) -> io::Result<String>;
}

/// Parses a file and all that it imports, each once. A path is relative to the file that names it.
pub fn load(sources: &mut Sources, file: FileId, files: &dyn Files) -> Recovered {
    let Recovered { mut module, mut errors } = parse(sources, file);
    // Standard input has no identity, and nothing can import it.
    let mut seen: FxHashSet<_> = files.identify(Path::new(sources.name(file))).into_iter().collect();
    let mut next = 0;
    while let Some(item) = module.items.get(next) {
        next += 1;
        let Item::Import(name, span) = item else { continue };
        let path = Path::new(sources.place(*span).file).with_file_name("").join(name);
        let read_if_new = |identity| seen.insert(identity).then(|| files.read(&path)).transpose();
        match files.identify(&path).and_then(read_if_new) {
            Ok(None) => {}
            Ok(Some(text)) => {
                let imported = sources.add(path.to_string_lossy(), text);
                let imported = parse(sources, imported);
                module.items.extend(imported.module.items);
                module.comments.extend(imported.module.comments);
                module.depth = module.depth.max(imported.module.depth);
                errors.extend(imported.errors);
            }
            Err(error) => {
                errors.push(Diagnostic::at(*span, format!("cannot import {}: {error}", path.display())))
            }
        }
    }
    errors.truncate(limits::ERRORS);
    Recovered { module, errors }
}

/// Parses text that is one expression and belongs to no file.
pub fn parse_expression(text: &str) -> Result<ast::Expr, Diagnostic> {
    let mut parser = Parser::new(text, 0);
    let expression = parser.expression()?;
    parser.expect(Kind::End, "the end of the value")?;
    Ok(expression)
}
