//! What the Tab key offers: commands, names, fields and the files of `:load`.

use super::command;
use crate::{sema, syntax};
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::{Context, Helper, highlight::Highlighter, hint::Hinter, validate::Validator};
use std::collections::BTreeSet;

/// The session's own words.
#[derive(Default)]
pub struct Completion(pub Vec<String>);

impl Completer for Completion {
    type Candidate = Pair;

    fn complete(&self, line: &str, at: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..at];
        if before.trim_start().starts_with(":load ") {
            return FilenameCompleter::new().complete_path(line, at);
        }
        let start = before.trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "_.".contains(it)).len();
        let words = match syntax::path_before_word(before) {
            _ if before[..start].trim_start() == ":" => BTreeSet::from_iter(command::names()),
            None => BTreeSet::new(),
            Some(path) => {
                // A field's path is offered one name at a time.
                let own = self.0.iter().map(|word| {
                    word.match_indices('.').nth(path.len()).map_or(&**word, |dot| &word[..dot.0])
                });
                own.chain(syntax::KEYWORDS).chain(sema::given_names().map(|it| it as &str)).collect()
            }
        };
        let fitting =
            words.into_iter().filter(|word| word.starts_with(&before[start..]) && !word.contains(' '));
        Ok((start, fitting.map(|word| Pair { display: word.into(), replacement: word.into() }).collect()))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}
impl Validator for Completion {}
impl Helper for Completion {}
