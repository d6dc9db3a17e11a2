//! MLIR text as the input: its limits, and a place for every error in it.

use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::ir::Module;
use crate::{limits, syntax};
use logos::Logos;

/// The parts of MLIR's syntax on which its parser would spend stack or memory without limit.
#[derive(Logos)]
#[logos(skip(r#"->|>=|//[^\n]*|"([^"\\\n]|\\.)*""#, allow_greedy = true))]
enum Hazard {
    #[regex(r"[(\[{<]")]
    Opening,
    #[regex(r"[)\]}>]")]
    Closing,
    /// As in `%0#9999999`.
    #[regex("#[0-9]{7}")]
    HugeResultNumber,
}

pub fn parse(sources: &Sources, file: FileId) -> Result<Module, Diagnostic> {
    syntax::check_size(sources, file)?;
    check_hazards(sources, file)?;
    Module::parse(sources.text(file), sources.name(file)).map_err(|error| error.to_diagnostic(sources))
}

/// A bound on how deep any stage recurses: each level needs a bracket, an operator or a name of its own.
pub fn mlir_depth(text: &str) -> usize {
    text.bytes().filter(|byte| b"([{<+-*%@#".contains(byte)).count()
}

fn check_hazards(sources: &Sources, file: FileId) -> Result<(), Diagnostic> {
    let mut depth = 0;
    for (hazard, range) in Hazard::lexer(sources.text(file)).spanned() {
        let refuse =
            |message| Err(Diagnostic::at(Span::at(sources.start(file) + range.start as u32), message));
        match hazard {
            Ok(Hazard::Opening) if depth == limits::MLIR_NESTING => {
                return refuse(format!("the nesting here is deeper than the limit of {depth} levels"));
            }
            Ok(Hazard::Opening) => depth += 1,
            Ok(Hazard::Closing) => depth = depth.saturating_sub(1),
            Ok(Hazard::HugeResultNumber) => return refuse("no operation has so many results".into()),
            Err(()) => {}
        }
    }
    Ok(())
}

/// An error about the whole module, or about an op whose `loc` lies elsewhere, points at the file's start.
pub fn locate(error: Diagnostic, sources: &Sources, file: FileId) -> Diagnostic {
    Diagnostic { span: error.span.or(Some(Span::at(sources.start(file)))), ..error }
}
