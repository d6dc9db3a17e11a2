//! The REPL's commands, which begin with a colon.

use super::workspace::Workspace;
use crate::api::Error;
use crate::cli::options::Emit;
use crate::cli::output;
use clap::ValueEnum;
use std::path::Path;

const HELP: &str = "\
Enter definitions, statements or an expression. An open bracket continues on the next line.

:type EXPRESSION    its type, without running it
:time CODE          run it, and show the time to compile and to run
:explain CODE       how it would be fused, vectorised and threaded
:tree CODE          its typed tree; likewise :mlir, :mlir-affine, :mlir-llvm, :llvm and :asm
:vars               the variables and their types
:load FILE          add a file's definitions
:help               this list
:quit               leave
";

pub enum Flow {
    Continue,
    Quit,
}

/// `text` is what follows the colon.
pub fn perform(workspace: &mut Workspace, text: &str) -> Result<Flow, Error> {
    let (name, operand) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let operand = operand.trim();
    let stage = Emit::from_str(name, false).ok().filter(|emit| !emit.is_binary()).and_then(Emit::output);
    let answer = match (name, stage) {
        ("quit" | "q", _) => return Ok(Flow::Quit),
        ("help" | "h" | "?", _) => HELP.into(),
        ("vars", _) => workspace.variables().into(),
        ("type" | "t", _) => workspace.type_of(operand)?.into(),
        ("load", _) => workspace.load(Path::new(operand.trim_matches('"'))).map(|()| Vec::new())?,
        ("explain", _) => workspace.preview(operand)?.explain()?.into(),
        ("time", _) => {
            let [compiling, running] = workspace.run(operand)?;
            format!("compile {compiling:.3?}, run {running:.3?}\n").into()
        }
        (_, Some(stage)) => workspace.preview(operand)?.emit(stage)?,
        (_, None) => return Err(Error::usage(format!("there is no command ':{name}'; :help lists them"))),
    };
    output::print_bytes(&answer).map(|()| Flow::Continue)
}
