//! The REPL's source of lines: an editor with history on a terminal, and plain reading otherwise.

use super::completion::Completion;
use crate::api::{Error, ErrorKind};
use crate::cli::output;
use rustyline::error::ReadlineError;
use rustyline::history::DefaultHistory;
use rustyline::{CompletionType, Config, Editor};
use std::io::{self, BufRead};
use std::path::PathBuf;

const HISTORY_FILE: &str = ".toyc_history";

pub enum Lines {
    Terminal { editor: Box<Editor<Completion, DefaultHistory>>, history: Option<PathBuf> },
    Piped,
}

pub enum Line {
    Text(String),
    /// The user has abandoned the input with Ctrl-C.
    Cancelled,
    End,
}

impl Lines {
    pub fn terminal() -> Result<Self, Error> {
        let config = Config::builder().completion_type(CompletionType::List).build();
        let mut editor = Box::new(Editor::with_config(config).map_err(unreadable)?);
        let history = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
        if let Some(path) = &history {
            // There is none the first time.
            editor.load_history(path).ok();
        }
        output::report(concat!(
            "toyc ",
            env!("CARGO_PKG_VERSION"),
            "; :help lists the commands, Ctrl-D leaves"
        ));
        Ok(Self::Terminal { editor, history })
    }

    pub fn complete_with(&mut self, words: impl FnOnce() -> Vec<String>) {
        if let Self::Terminal { editor, .. } = self {
            editor.set_helper(Some(Completion(words())));
        }
    }

    pub fn read(&mut self, prompt: &str) -> Result<Line, Error> {
        let Self::Terminal { editor, .. } = self else {
            let bytes = io::stdin().lock().split(b'\n').next().transpose().map_err(unreadable)?;
            return Ok(bytes.map_or(Line::End, |bytes| Line::Text(String::from_utf8_lossy(&bytes).into())));
        };
        match editor.readline(prompt) {
            Ok(text) => Ok(Line::Text(text)),
            Err(ReadlineError::Interrupted) => Ok(Line::Cancelled),
            Err(ReadlineError::Eof) => Ok(Line::End),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Saves at once, in case the input never finishes running. A session works without history too.
    pub fn remember(&mut self, input: &str) {
        if let Self::Terminal { editor, history } = self {
            editor.add_history_entry(input).ok();
            history.as_ref().and_then(|path| editor.append_history(path).ok());
        }
    }

    /// Keeps the prompt from erasing output that ended without a newline.
    ///
    /// A screen's width of spaces wraps to a new line unless the cursor was in the first column.
    pub fn start_fresh_line(&mut self) -> Result<(), Error> {
        let Self::Terminal { editor, .. } = self else { return Ok(()) };
        let Some((columns, _)) = editor.dimensions() else { return Ok(()) };
        output::print_bytes(format!("{}\r", " ".repeat(columns.into())).as_bytes())
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot read the input: {cause}"))
}
