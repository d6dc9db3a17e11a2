//! Runs the entry: plainly, under `--check` or under `--bench`.

use super::check::{self, Run};
use super::options::{CommandLine, Emit};
use super::{bench, output};
use crate::api::{Argument, Error, ErrorKind, Specialization};
use crate::data;
use crate::model::{Element, Value};
use crate::sema::walk::Node;
use std::io;
use std::time::{Duration, Instant};

/// `analysis` is the time that compilation has taken so far.
pub fn run(
    line: &CommandLine,
    entry: &Specialization,
    arguments: &[Argument],
    analysis: Duration,
) -> Result<(), Error> {
    if !line.out.is_empty() {
        data::check_outputs(&line.out, &entry.signature()?.results)
            .map_err(|error| Error::usage(error.to_string()))?;
    }
    if line.check {
        deliver(line, &run_both(entry, arguments)?)?;
        output::report("check: the JIT and the reference agree");
        return Ok(());
    }
    let is_interpreted = line.emit == Some(Emit::Reference);
    let start = Instant::now();
    if !is_interpreted {
        entry.compile()?;
    }
    let compiled = Instant::now();
    let results = match is_interpreted {
        true => output::to_stdout(|out| Ok(entry.interpret(arguments, out)))??,
        false => entry.call(arguments)?,
    };
    let first_run = compiled.elapsed();
    deliver(line, &results)?;
    drop(results);
    if line.bench {
        // Capturing costs more than a small kernel does, so it stops once a run has printed nothing.
        let mut prints = true;
        let run_quietly = || match (is_interpreted, prints) {
            (true, _) => entry.interpret(arguments, &mut io::sink()).map(drop),
            (false, false) => entry.call(arguments).map(drop),
            (false, true) => {
                let mut printed = Vec::new();
                entry.call_capturing(arguments, &mut printed).map(|_| prints = !printed.is_empty())
            }
        };
        output::report(&bench::measure(analysis + (compiled - start), first_run, run_quietly)?);
    }
    Ok(())
}

fn deliver(line: &CommandLine, results: &[Value]) -> Result<(), Error> {
    if line.out.is_empty() {
        return output::print_results(results);
    }
    Ok(data::stage_results(&line.out, results)?.commit()?)
}

/// Shows what the JIT printed, and gives its results if the reference agrees.
fn run_both(entry: &Specialization, arguments: &[Argument]) -> Result<Vec<Value>, Error> {
    let precision = if entry.tree()?.nodes().iter().any(is_f32) { Element::F32 } else { Element::F64 };

    let mut printed = Vec::new();
    let jit = Run { ending: entry.run_compiled(arguments, Some(&mut printed))?, printed };
    output::print_bytes(&jit.printed)?;
    let mut printed = Vec::new();
    let reference = Run { ending: entry.run_reference(arguments, &mut printed)?, printed };
    match check::first_difference(&jit, &reference, precision) {
        Some(difference) => Err(Error::new(ErrorKind::Run, difference)),
        None => jit.ending.map_err(|stop| entry.stopped(stop)),
    }
}

fn is_f32(node: &Node) -> bool {
    matches!(node, Node::Expr(expr) if expr.ty.as_tensor().is_some_and(|ty| ty.element == Element::F32))
}
