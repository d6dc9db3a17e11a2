//! Source files, places in them, and errors that point at those places.

use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The most characters of a source line that an error shows.
const EXCERPT_WIDTH: usize = 120;
/// The most characters of a message; a long name or type would otherwise fill the screen.
const MESSAGE_WIDTH: usize = 600;
/// How many notes are shown from each end of a long chain.
pub const NOTES_AT_EACH_END: usize = 4;
/// Columns are counted from a table with one entry for this many bytes, so that long lines stay cheap.
const BLOCK_BYTES: usize = 256;

/// A range of bytes. All files of a program share one numbering, which [`Sources`] keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The empty span at a position.
    pub fn at(position: u32) -> Self {
        Self { start: position, end: position }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end }
    }
}

/// A place as people name it. Lines and columns count from 1, columns in characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    pub notes: Vec<(String, Option<Span>)>,
}

impl Diagnostic {
    pub fn at(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::unplaced(message) }
    }

    pub fn unplaced(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, notes: Vec::new() }
    }

    pub fn with_note(mut self, note: impl Into<String>, span: impl Into<Option<Span>>) -> Self {
        self.notes.push((note.into(), span.into()));
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FileId(usize);

/// The text of every file of a program. Cloning shares the text.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Arc<File>>,
}

#[derive(Debug)]
struct File {
    name: String,
    text: String,
    /// The file's first byte in the numbering that spans use.
    start: u32,
    line_starts: Vec<usize>,
    characters_before_block: Vec<usize>,
}

impl File {
    fn new(name: String, text: String, start: u32) -> Self {
        let ends_line = |&(at, end): &(usize, &str)| end == "\n" || !text[at + 1..].starts_with('\n');
        let line_ends = text.match_indices(['\n', '\r']).filter(ends_line);
        let line_starts = std::iter::once(0).chain(line_ends.map(|(at, _)| at + 1)).collect();
        let mut characters_before_block = vec![0];
        let mut total = 0;
        for block in text.as_bytes().chunks(BLOCK_BYTES) {
            total += count_characters(block);
            characters_before_block.push(total);
        }
        Self { name, text, start, line_starts, characters_before_block }
    }

    fn offset(&self, position: u32) -> usize {
        ((position - self.start) as usize).min(self.text.len())
    }

    fn characters_before(&self, offset: usize) -> usize {
        let block = offset / BLOCK_BYTES;
        self.characters_before_block[block]
            + count_characters(&self.text.as_bytes()[block * BLOCK_BYTES..offset])
    }

    /// The text of a line, counted from 0, without its ending.
    fn line(&self, line: usize) -> &str {
        let end = self.line_starts.get(line + 1).copied().unwrap_or(self.text.len());
        self.text[self.line_starts[line]..end].trim_end_matches(['\n', '\r'])
    }
}

/// Every byte of UTF-8 but a continuation byte begins a character.
fn count_characters(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}

impl Sources {
    /// Adds a file, without its byte order mark if it has one.
    pub fn add(&mut self, name: impl Into<String>, text: impl AsRef<str>) -> FileId {
        let text = text.as_ref();
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // The gap of one byte keeps a file's end apart from the next file's start.
        let start = self.files.last().map_or(0, |last| last.start as usize + last.text.len() + 1);
        let start = u32::try_from(start).unwrap_or(u32::MAX);
        self.files.push(Arc::new(File::new(name.into(), text.to_owned(), start)));
        FileId(self.files.len() - 1)
    }

    /// Each file's name and text, in the order that they were added.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|file| (file.name.as_str(), file.text.as_str()))
    }

    /// The first file whose name passes a test.
    pub fn find(&self, test: impl Fn(&str) -> bool) -> Option<FileId> {
        self.files.iter().position(|file| test(&file.name)).map(FileId)
    }

    /// The text of a span's file, and how far into that it starts.
    pub fn text_around(&self, span: Span) -> (&str, usize) {
        self.file_of(span).map_or(("", 0), |file| (&file.text, file.offset(span.start)))
    }

    pub fn name(&self, file: FileId) -> &str {
        &self.files[file.0].name
    }

    pub fn text(&self, file: FileId) -> &str {
        &self.files[file.0].text
    }

    /// The position of the file's first byte.
    pub fn start(&self, file: FileId) -> u32 {
        self.files[file.0].start
    }

    fn file_of(&self, span: Span) -> Option<&File> {
        let files_begun = self.files.partition_point(|file| file.start <= span.start);
        Some(&self.files[files_begun.checked_sub(1)?])
    }

    fn named(&self, name: &str) -> Option<&Arc<File>> {
        self.files.iter().rev().find(|file| file.name == name)
    }

    /// The text that a span covers.
    pub fn slice(&self, span: Span) -> &str {
        let slice =
            self.file_of(span).and_then(|file| file.text.get(file.offset(span.start)..file.offset(span.end)));
        slice.unwrap_or_default()
    }

    /// Where a span begins.
    pub fn place(&self, span: Span) -> Place<'_> {
        let Some(file) = self.file_of(span) else {
            return Place { file: "<unknown>", line: 1, column: 1 };
        };
        let offset = file.offset(span.start);
        let line = file.line_starts.partition_point(|&start| start <= offset);
        let column = file.characters_before(offset) - file.characters_before(file.line_starts[line - 1]) + 1;
        Place { file: &file.name, line: line as u32, column: column as u32 }
    }

    /// The span of the character at a place: the inverse of [`Self::place`].
    pub fn span_at(&self, file: &str, line: u32, column: u32) -> Option<Span> {
        let file = self.named(file)?;
        let line = (line as usize).checked_sub(1)?;
        let line_start = *file.line_starts.get(line)?;
        let text = file.line(line);
        let (offset, length) = match text.char_indices().nth(column.saturating_sub(1) as usize) {
            Some((offset, character)) => (offset, character.len_utf8()),
            None => (text.len(), 0),
        };
        let start = file.start.checked_add(u32::try_from(line_start + offset).ok()?)?;
        Some(Span { start, end: start.saturating_add(length as u32) })
    }

    pub fn line_text(&self, file: &str, line: u32) -> Option<&str> {
        let file = self.named(file)?;
        let line = (line as usize).checked_sub(1).filter(|&line| line < file.line_starts.len())?;
        Some(file.line(line))
    }

    /// The error as the user reads it. Every line ends in a newline.
    pub fn render(&self, diagnostic: &Diagnostic) -> String {
        self.render_as("error", diagnostic)
    }

    pub fn render_as(&self, severity: &str, diagnostic: &Diagnostic) -> String {
        let mut text = self.entry(severity, &diagnostic.message, diagnostic.span);
        let notes = &diagnostic.notes;
        let hidden = NOTES_AT_EACH_END..notes.len().saturating_sub(NOTES_AT_EACH_END);
        for (index, (note, span)) in notes.iter().enumerate() {
            if hidden.len() < 2 || !hidden.contains(&index) {
                text += &self.entry("note", note, *span);
            } else if index == hidden.start {
                text += &self.entry("note", &format!("... and {} more ...", hidden.len()), None);
            }
        }
        text
    }

    fn entry(&self, severity: &str, message: &str, span: Option<Span>) -> String {
        let message = shorten(message);
        let Some(span) = span else {
            return format!("{severity}: {message}\n");
        };
        let Place { file, line, column } = self.place(span);
        let excerpt = self.excerpt(span).unwrap_or_default();
        format!("{file}:{line}:{column}: {severity}: {message}\n{excerpt}")
    }

    /// The part of the source line around `span`, above a marker.
    fn excerpt(&self, span: Span) -> Option<String> {
        let file = self.file_of(span)?;
        let place = self.place(span);
        let column = place.column as usize - 1;
        let skipped = if column < EXCERPT_WIDTH - 20 { 0 } else { column - EXCERPT_WIDTH / 2 };
        let mut characters = file.line(place.line as usize - 1).chars().skip(skipped);
        let printable = |c: char| if c.is_control() && c != '\t' { char::REPLACEMENT_CHARACTER } else { c };
        let shown: Vec<char> = characters.by_ref().take(EXCERPT_WIDTH).map(printable).collect();
        let head = if skipped > 0 { "..." } else { "" };
        let tail = if characters.next().is_some() { "..." } else { "" };

        let (before, marked) = shown.split_at((column - skipped).min(shown.len()));
        // Repeating the line's own tabs keeps the marker aligned at any tab width.
        let blank = |c: char| if c == '\t' { c } else { ' ' };
        let indent: String = head.chars().chain(before.iter().copied()).map(blank).collect();
        let end = file.offset(span.end.max(span.start));
        let width = file.characters_before(end) - file.characters_before(file.offset(span.start));
        let underline = "~".repeat(width.min(marked.len()).saturating_sub(1));
        Some(format!("  {head}{}{tail}\n  {indent}^{underline}\n", String::from_iter(&shown)))
    }
}

/// "1 value", "2 values".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Cuts the middle out of an overlong message.
fn shorten(message: &str) -> String {
    let length = message.chars().count();
    if length <= MESSAGE_WIDTH {
        return message.to_owned();
    }
    let head: String = message.chars().take(MESSAGE_WIDTH / 2).collect();
    let tail: String = message.chars().skip(length - MESSAGE_WIDTH / 2).collect();
    format!("{head} ... {tail}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error_at(text: &str, line: u32, column: u32) -> (Sources, Diagnostic) {
        let mut sources = Sources::default();
        sources.add("first.toy", "# another file\n");
        sources.add("a.toy", text);
        let span = sources.span_at("a.toy", line, column).unwrap();
        (sources, Diagnostic::at(span, "wrong"))
    }

    #[test]
    fn marker_lines_up_after_tabs_and_accents() {
        let (sources, error) = error_at("\u{feff}one\r\n\t\"é\" x\r\n", 2, 6);
        assert_eq!(sources.render(&error), "a.toy:2:6: error: wrong\n  \t\"é\" x\n  \t    ^\n");
    }

    #[test]
    fn long_lines_and_long_chains_stay_short() {
        let (sources, mut error) = error_at(&"é".repeat(100_000), 1, 50_000);
        error.notes = vec![("called here".into(), error.span); 1000];
        let text = sources.render(&error);
        assert!(text.starts_with("a.toy:1:50000: error: wrong\n  ...é"));
        assert!(text.contains("992 more") && text.chars().count() < 3000);
    }

    #[test]
    fn the_end_of_a_file_belongs_to_that_file() {
        let mut sources = Sources::default();
        sources.add("a.toy", "x\n");
        sources.add("b.toy", "y");
        assert_eq!(sources.place(Span { start: 2, end: 2 }), Place { file: "a.toy", line: 2, column: 1 });
        assert_eq!(sources.place(Span { start: 3, end: 4 }), Place { file: "b.toy", line: 1, column: 1 });
    }
}
