//! Small programs, run on the reference interpreter, with what they print or the error they get.

mod entry;
mod errors;
mod expressions;
mod functions;
mod habits;
mod operators;
mod statements;

use super::tree::Program;
use super::{Argument, analyze};
use crate::diagnostics::Sources;
use crate::model::Stop;
use crate::runtime::foreign::Libraries;
use crate::{limits, reference, stack, syntax};

fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    stack::on_thread(limits::STACK_BYTES, work).unwrap()
}

/// A source with no `def main` is the body of one.
fn compile(source: &str, arguments: &[Argument]) -> (Sources, Result<Program, String>) {
    let mut sources = Sources::default();
    let whole =
        if source.contains("def main") { source.into() } else { format!("def main() {{ {source} }}") };
    let file = sources.add("t.toy", whole);
    let program = syntax::parse(&sources, file)
        .whole()
        .and_then(|module| analyze(&module, "main", arguments, super::Results::Returned));
    let program = program.map_err(|errors| sources.render(&errors[0]));
    (sources, program)
}

/// Checks what a program prints, word by word. A run-time error adds `error:` and its message.
#[track_caller]
fn prints(source: &str, expected: &str) {
    let printed = on_large_stack(|| {
        let mut out = Vec::new();
        let program = compile(source, &[]).1?;
        let ending = match reference::run(
            &program,
            Vec::new(),
            &Libraries::open(&[]).unwrap(),
            &mut out,
            &false.into(),
        ) {
            Err(Stop::Error(error)) => format!(" error: {}", error.message),
            Err(Stop::Exit(code)) => format!(" exit: {code}"),
            Ok(_) => String::new(),
        };
        Ok(String::from_utf8(out).unwrap() + &ending)
    });
    let printed = printed.unwrap_or_else(|error: String| error).replace(".000000", ".");
    assert_eq!(printed.split_whitespace().collect::<Vec<_>>().join(" "), expected);
}

/// Checks that a program's compile error, notes included, holds `expected`.
#[track_caller]
fn rejects(source: &str, expected: &str) {
    let error = on_large_stack(|| compile(source, &[]).1.err()).expect("the program should not compile");
    assert!(error.contains(expected), "expected {expected:?} in:\n{error}");
}

fn tree(source: &str, arguments: &[Argument]) -> String {
    let (sources, program) = compile(source, arguments);
    super::dump(&program.unwrap(), &sources)
}
