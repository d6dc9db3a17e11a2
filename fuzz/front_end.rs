//! Any text, as a file or as the REPL's input, must give a typed tree or short, located errors.
//!
//! An editor's analysis must survive it too, and formatting must keep its tree and its comments.

#![no_main]

use libfuzzer_sys::{fuzz_crossover, fuzz_mutator, fuzz_target, fuzzer_mutate};
use toyc_fuzz::diagnostics::{Diagnostic, FileId, Sources};
use toyc_fuzz::model::{Element, TensorType, Type};
use toyc_fuzz::sema::{self, Argument, Constant, ParameterInfo, Results};
use toyc_fuzz::syntax::{self, Entry, ast::Item};
use toyc_fuzz::{edits, limits, stack};

const LONGEST_ERROR: usize = 20_000;

fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = str::from_utf8(bytes) else { return };
    stack::on_thread(limits::STACK_BYTES, || check(text)).unwrap();
});

fuzz_mutator!(|bytes: &mut [u8], size: usize, most: usize, seed: u32| {
    if seed.is_multiple_of(4) {
        return fuzzer_mutate(bytes, size, most);
    }
    let mutant = mutate(&bytes[..size], include_bytes!("toy.dict"), seed);
    store(&mutant, &mut bytes[..most])
});

fuzz_crossover!(|text: &[u8], donor: &[u8], out: &mut [u8], seed: u32| {
    let mutant = mutate(text, donor, seed);
    store(&mutant, out)
});

fn mutate(text: &[u8], donor: &[u8], seed: u32) -> Vec<u8> {
    edits::mutate(text, donor, &mut fastrand::Rng::with_seed(seed.into()))
}

fn store(mutant: &[u8], out: &mut [u8]) -> usize {
    let size = mutant.len().min(out.len());
    out[..size].copy_from_slice(&mutant[..size]);
    size
}

fn check(text: &str) {
    let mut sources = Sources::default();
    let file = sources.add("fuzz.toy", text);
    let syntax::Recovered { module, errors } = syntax::parse(&sources, file);
    sema::survey::survey(&module);
    syntax::path_before_word(text);
    assert_eq!(errors.is_empty(), syntax::format(&sources, file).inspect(|it| check_format(text, it)).is_ok());
    let outcome =
        if text.contains("def main") { as_file(&sources, file) } else { as_session(&sources, file) };
    for error in outcome.err().unwrap_or_default() {
        let shown = sources.render(&error);
        assert!(shown.starts_with("fuzz.toy:") && shown.chars().count() < LONGEST_ERROR, "{shown}");
    }
}

fn check_format(old: &str, new: &str) {
    let [before, after] = [old, new].map(|text| {
        let mut sources = Sources::default();
        let file = sources.add("fuzz.toy", text);
        let module = syntax::parse(&sources, file).whole().expect("formatted text parses");
        let dump = syntax::dump(&module, &sources);
        // The dump quotes annotations with their spaces.
        let tree = String::from_iter(dump.split_whitespace().filter(|it| !it.contains("fuzz.toy:")));
        let comments = Vec::from_iter(module.comments.iter().map(|&it| sources.slice(it).trim_end().to_owned()));
        (tree, comments, syntax::format(&sources, file))
    });
    assert_eq!(before, after);
}

fn as_file(sources: &Sources, file: FileId) -> Result<(), Vec<Diagnostic>> {
    let module = syntax::parse(sources, file).whole()?;
    syntax::dump(&module, sources);
    let arguments: Vec<_> = sema::entry_parameters(&module, "main")?.iter().map(some_argument).collect();
    sema::dump(&sema::analyze(&module, "main", &arguments, Results::Printed)?, sources);
    Ok(())
}

fn some_argument(parameter: &ParameterInfo) -> Argument {
    if parameter.is_const {
        return Argument::Constant(Constant::from_tensor(&toyc_fuzz::model::Tensor::scalar(3)));
    }
    let square = || Type::Tensor(TensorType::new(parameter.accepts.element.unwrap_or(Element::F64), &[4, 4]));
    Argument::Typed(parameter.accepts.stated.clone().unwrap_or_else(square))
}

/// As in the REPL, an error does not end the session.
fn as_session(sources: &Sources, file: FileId) -> Result<(), Vec<Diagnostic>> {
    syntax::OpenInput::default().continues_after(sources.text(file));
    let entries = syntax::parse_entries(sources, file, &[])?;
    let (mut session, mut errors) = (sema::Session::default(), Vec::new());
    for entry in &entries {
        match entry {
            Entry::Item(Item::Import(..)) => {}
            Entry::Item(item) => session.define(item),
            Entry::Statement(statement) => match session.analyze(statement) {
                Ok((_, step)) => session.commit(step),
                Err(more) => errors.extend(more),
            },
        }
    }
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
