//! `--repl`: reads inputs, and runs each on the JIT.

mod command;
mod completion;
mod display;
mod lines;
mod workspace;

use super::options::CommandLine;
use super::{conclude, output};
use crate::api::{Error, ErrorKind};
use crate::runtime::standby;
use crate::syntax::OpenInput;
use command::Flow;
use display::Style;
use lines::{Line, Lines};
use std::io::{self, IsTerminal};
use std::process;
use workspace::Workspace;

pub fn run(line: &CommandLine) -> Result<(), Error> {
    if !io::stdin().is_terminal() {
        return session(line, Lines::Piped);
    }
    standby::supervise().map_err(cannot_fork)?;
    process::exit(conclude(Lines::terminal().and_then(|lines| session(line, lines))).into())
}

fn session(line: &CommandLine, mut lines: Lines) -> Result<(), Error> {
    let trees = elsa::FrozenVec::new();
    let style = if matches!(lines, Lines::Piped) { Style::Printed } else { Style::Readable };
    let mut workspace = Workspace::new(&trees, line.options(), style);
    if let Some(path) = line.input_file() {
        workspace.load(path)?;
    }
    while let Some(input) = read_input(&mut lines, &workspace)? {
        let mut perform = || match input.trim_start().strip_prefix(':') {
            Some(command) => command::perform(&mut workspace, command),
            None => workspace.run(&input).map(|_| Flow::Continue),
        };
        let outcome = match lines {
            Lines::Piped => perform(),
            Lines::Terminal { .. } => interruptibly(perform),
        };
        lines.start_fresh_line()?;
        match outcome {
            Ok(Flow::Continue) => {}
            Ok(Flow::Quit) => break,
            Err(error) if matches!(error.kind(), ErrorKind::Exit(_)) => return Err(error),
            Err(error) => output::report(&error.to_string()),
        }
    }
    Ok(())
}

fn interruptibly(work: impl FnOnce() -> Result<Flow, Error>) -> Result<Flow, Error> {
    let stopped = || Err(Error::new(ErrorKind::Run, "stopped; the session is as it was before this input"));
    standby::attempt(work).map_err(cannot_fork)?.unwrap_or_else(stopped)
}

fn cannot_fork(cause: io::Error) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start the process that keeps the session: {cause}"))
}

/// Reads lines until they make a whole input. Gives `None` at the end.
fn read_input(lines: &mut Lines, workspace: &Workspace) -> Result<Option<String>, Error> {
    lines.complete_with(|| workspace.words());
    let (mut input, mut open) = (String::new(), OpenInput::default());
    loop {
        match lines.read(if input.is_empty() { "toy> " } else { "...> " })? {
            Line::Text(text) if input.is_empty() && text.trim().is_empty() => {}
            Line::Text(text) => {
                input += &format!("{text}\n");
                if !open.continues_after(&text) {
                    lines.remember(input.trim_end());
                    return Ok(Some(input));
                }
            }
            Line::Cancelled => (input, open) = Default::default(),
            Line::End => return Ok(Some(input).filter(|unfinished| !unfinished.is_empty())),
        }
    }
}
