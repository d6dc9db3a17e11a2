//! The program around one document, and the way between its spans and the editor's positions.

use super::documents::{Documents, canonical, path_of};
use crate::diagnostics::{Diagnostic, FileId, Place, Sources, Span};
use crate::sema::library;
use crate::sema::resolve::Names;
use crate::syntax::{self, Files, Recovered, ast::Module};
use lsp_types::{Location, Position, Range, Uri};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Project<'a> {
    documents: &'a Documents,
    pub sources: Sources,
    pub module: Module,
    pub syntax_errors: Vec<Diagnostic>,
    /// The document that was asked about.
    pub file: FileId,
}

/// Where a copy of the library is put for editors to open.
pub fn library_path() -> PathBuf {
    let name = format!("library-{:.8}.toy", blake3::hash(library::SOURCE.as_bytes()).to_hex().as_str());
    dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("toyc-library").join(name)
}

impl<'a> Project<'a> {
    pub fn of(documents: &'a Documents, uri: &Uri) -> Result<Self, String> {
        let path = path_of(uri);
        let root = documents.roots(&path).swap_remove(0);
        let is_sound = |project: &Self| project.syntax_errors.is_empty();
        let whole = Self::under(documents, documents, &root, &path);
        if root == path || whole.as_ref().is_ok_and(is_sound) {
            return whole;
        }
        // An importer that does not parse must not hide this file's own errors.
        Self::under(documents, documents, &path, &path).ok().filter(is_sound).map_or(whole, Ok)
    }

    /// The program that starts at `root`, which must include `path`.
    pub fn under(
        documents: &'a Documents,
        files: &dyn Files,
        root: &Path,
        path: &Path,
    ) -> Result<Self, String> {
        let text = files.read(root).map_err(|error| format!("cannot read {}: {error}", root.display()))?;
        let mut sources = Sources::default();
        let first = sources.add(root.to_string_lossy(), text);
        let Recovered { module, errors } = syntax::load(&mut sources, first, files);
        let file = sources.find(|name| canonical(Path::new(name)) == path);
        let file = file.ok_or_else(|| format!("cannot read {}", path.display()))?;
        Ok(Self { documents, sources, module, syntax_errors: errors, file })
    }

    /// All of the document.
    pub fn whole(&self) -> Span {
        let start = self.sources.start(self.file);
        Span { start, end: start + self.sources.text(self.file).len() as u32 }
    }

    pub fn holds(&self, span: Span) -> bool {
        (self.whole().start..=self.whole().end).contains(&span.start)
    }

    /// The editor counts columns in UTF-16, and a position past the end means the end.
    pub fn offset(&self, Position { line, character }: Position) -> u32 {
        let (name, line, mut units) = (self.sources.name(self.file), line.saturating_add(1), 0);
        let before = self.sources.line_text(name, line).unwrap_or_default().chars().take_while(|it| {
            units += it.len_utf16() as u32;
            units <= character
        });
        self.sources
            .span_at(name, line, before.count() as u32 + 1)
            .map_or(self.whole().end, |span| span.start)
    }

    pub fn range(&self, span: Span) -> Range {
        range_in(&self.sources, span)
    }

    pub fn location(&self, span: Span) -> Option<Location> {
        if !library::contains(span) {
            return Some(Location {
                uri: self.documents.uri_of(Path::new(self.sources.place(span).file)),
                range: self.range(span),
            });
        }
        let (path, mut sources) = (library_path(), Sources::default());
        if !fs::read(&path).is_ok_and(|copy| copy == library::SOURCE.as_bytes()) {
            fs::create_dir_all(path.parent()?).and_then(|()| fs::write(&path, library::SOURCE)).ok()?;
        }
        sources.add("", library::SOURCE);
        let span = Span { start: span.start - library::START, end: span.end - library::START };
        Some(Location { uri: self.documents.uri_of(&path), range: range_in(&sources, span) })
    }

    /// The name at a position, or that ends there, and where it is defined.
    pub fn name_at(&self, names: &Names, position: Position) -> Option<(Span, Option<Span>)> {
        let at = self.offset(position);
        let touching = names.uses.iter().filter(|(span, _)| (span.start..=span.end).contains(&at));
        touching.max_by_key(|(span, _)| span.start).copied()
    }
}

fn range_in(sources: &Sources, span: Span) -> Range {
    let [start, end] = [span.start, span.end.max(span.start)].map(|at| {
        let Place { file, line, column } = sources.place(Span::at(at));
        let before = sources.line_text(file, line).unwrap_or_default().chars().take(column as usize - 1);
        Position { line: line - 1, character: before.map(char::len_utf16).sum::<usize>() as u32 }
    });
    Range { start, end }
}
