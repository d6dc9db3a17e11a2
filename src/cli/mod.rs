//! The `toyc` command. Apart from MLIR's traces, nothing else writes to the terminal.

mod arguments;
mod bench;
mod check;
mod format;
mod options;
mod output;
mod repl;
mod run;
mod stack;

use crate::api::program::read_source;
use crate::api::{Error, ErrorKind, Output, Program, Specialization};
use crate::data::Mode;
use crate::pipeline::STEPS;
use crate::runtime::pipe::QuietExit;
use arguments::Arguments;
use clap::CommandFactory;
use options::{CommandLine, Emit, Language};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const FAILURE: u8 = 1;
const WRONG_USAGE: u8 = 2;

/// Does what the process's arguments ask.
pub fn main() -> ExitCode {
    status_of(std::env::args_os().collect()).into()
}

/// The same for these words, of which the first is the command's name.
pub fn status_of(words: Vec<OsString>) -> u8 {
    let is_bare = words.len() == 1 && io::stdin().is_terminal();
    let line = match CommandLine::from_words(words) {
        Ok(line) => CommandLine { repl: line.repl || is_bare, ..line },
        Err(error) if error.use_stderr() => error.exit(),
        Err(help) => {
            let _quiet = QuietExit::on_closed_pipe();
            return conclude(output::to_stdout(|_| help.print()));
        }
    };
    let outcome = stack::on_large_stack(|| {
        crate::runtime::heap::use_huge_pages();
        // With files still to write, stopping early would not be a success.
        let _quiet = line.written_files().next().is_none().then(QuietExit::on_closed_pipe);
        perform(&line)
    });
    conclude(outcome)
}

/// Reports an error, and gives the exit status.
fn conclude(outcome: Result<(), Error>) -> u8 {
    let Err(error) = outcome else { return 0 };
    if let ErrorKind::Exit(code) = error.kind() {
        return code as u8;
    }
    output::report(&error.to_string());
    if error.kind() == ErrorKind::Usage { WRONG_USAGE } else { FAILURE }
}

fn perform(line: &CommandLine) -> Result<(), Error> {
    if let Some(shell) = line.completions {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut CommandLine::command(), "toyc", &mut script);
        return output::print_bytes(&script);
    }
    if line.lsp {
        return crate::lsp::serve()
            .map_err(|cause| Error::new(ErrorKind::Io, format!("the language server stopped: {cause}")));
    }
    if !line.format.is_empty() {
        return format::each(&line.format, format::rewrite);
    }
    if !line.format_check.is_empty() {
        return format::each(&line.format_check, format::check);
    }
    if line.list_passes {
        return output::print_bytes(list_of_steps().as_bytes());
    }
    if line.repl {
        return repl::run(line);
    }
    line.check_combination().map_err(Error::usage)?;
    let (name, text) = read_input(line.input_file())?;
    match line.input_language() {
        Language::Toy => from_toy(line, &name, &text),
        Language::Mlir => from_mlir(line, &name, &text),
    }
}

/// The name and the text of a file, or of standard input.
fn read_input(path: Option<&Path>) -> Result<(String, String), Error> {
    let name = path.map_or("<stdin>".into(), |path| path.to_string_lossy().into_owned());
    let text = match path {
        Some(path) => read_source(&name, File::open(path))?,
        None => read_source(&name, Ok(io::stdin()))?,
    };
    Ok((name, text))
}

fn list_of_steps() -> String {
    let width = STEPS.iter().map(|step| step.name.len()).max().unwrap_or(0);
    let lines = STEPS.iter().map(|step| {
        let required = if step.is_optional { "" } else { " (required)" };
        format!("{:width$}  -O{}  {}{required}\n", step.name, step.level, step.summary)
    });
    lines.collect()
}

fn from_toy(line: &CommandLine, name: &str, text: &str) -> Result<(), Error> {
    let start = Instant::now();
    let program = Program::compile_with_steps(name, text, line.options(), line.step_options())?;
    program.files().try_for_each(|(file, _)| line.check_keeps(Path::new(file))).map_err(Error::usage)?;
    if line.emit == Some(Emit::Ast) {
        return write(line, Mode::Data, program.ast()?.as_bytes());
    }
    program.warnings()?.iter().for_each(|warning| output::report(warning));
    let function = program.function(&line.entry)?;
    let parsing = start.elapsed();
    let arguments = Arguments::for_parameters(line, function.parameters(), program.sources())?;
    let start = Instant::now();
    let entry = function.specialize(&arguments.values).map_err(|error| arguments.annotate(error))?;
    finish(line, &entry, &arguments, parsing + start.elapsed())
}

fn from_mlir(line: &CommandLine, name: &str, text: &str) -> Result<(), Error> {
    line.check_keeps(Path::new(name)).map_err(Error::usage)?;
    let place = format!("{name}:1:1");
    crate::backend::on_fatal_error(move |reason| {
        let reason = reason.lines().next().unwrap_or_default();
        output::report(&format!("{place}: error: LLVM cannot compile this: {reason:.600}"));
        FAILURE
    });
    let start = Instant::now();
    let entry = Specialization::from_mlir(name, text, &line.entry, line.options(), line.step_options());
    if !line.runs() {
        return finish(line, &entry, &Arguments::default(), Duration::ZERO);
    }
    let signature = entry.signature()?;
    let compilation = start.elapsed();
    let arguments = Arguments::for_signature(line, signature)?;
    finish(line, &entry, &arguments, compilation).map_err(|error| arguments.annotate(error))
}

/// Explains the entry if asked, then writes it out or runs it.
fn finish(
    line: &CommandLine,
    entry: &Specialization,
    arguments: &Arguments,
    analysis: Duration,
) -> Result<(), Error> {
    let artifact = line.emit.and_then(Emit::output);
    if line.explain && artifact.is_some() && line.output_file().is_none() {
        output::report(&entry.explain()?);
    } else if line.explain {
        output::print_bytes(entry.explain()?.as_bytes())?;
    }
    match (artifact, &arguments.without_data) {
        (Some(artifact), _) => {
            let is_executable = matches!(artifact, Output::Executable | Output::SharedLibrary);
            write(line, if is_executable { Mode::Executable } else { Mode::Data }, &entry.emit(artifact)?)
        }
        (None, None) => run::run(line, entry, &arguments.values, analysis),
        (None, Some(_)) if line.explain && !line.needs_results() => Ok(()),
        (None, Some(missing)) => Err(missing.clone()),
    }
}

fn write(line: &CommandLine, mode: Mode, bytes: &[u8]) -> Result<(), Error> {
    match line.output_file() {
        Some(path) => output::write_file(path, mode, bytes),
        None => output::print_bytes(bytes),
    }
}
