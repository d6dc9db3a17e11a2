//! The REPL's commands, which begin with a colon.

use super::workspace::Workspace;
use crate::api::Error;
use crate::cli::options::Emit;
use crate::cli::output;
use crate::data::FileKey;
use crate::syntax;
use clap::ValueEnum;
use std::path::Path;

const HELP: &str = "\
Enter definitions, statements or an expression. An open bracket continues on the next line.

:type EXPRESSION    its type, without running it
:time CODE          run it, and show the time to compile and to run
:explain CODE       how it would be fused, vectorised and threaded
:tree CODE          its typed tree; likewise :mlir, :mlir-affine, :mlir-llvm, :llvm and :asm
:vars               the variables and their types
:load FILE          add a Toy file's definitions
:load NAME = FILE   read a .npy, .npz or .safetensors file into a variable; FILE:KEY takes one tensor
:help NAME          how a function is used, and its comment
:help               this list
:quit               leave
";

pub fn names() -> impl Iterator<Item = &'static str> {
    HELP.split([' ', '\n', ',']).filter_map(|word| word.strip_prefix(':'))
}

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
        ("help" | "h" | "?", _) if operand.is_empty() => HELP.into(),
        ("help" | "h" | "?", _) => workspace.help(operand)?.into(),
        ("vars", _) => workspace.variables().into(),
        ("type" | "t", _) => workspace.type_of(operand)?.into(),
        ("load", _) => load(workspace, operand)?.into(),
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

/// Gives the type of the variable, if it reads data.
fn load(workspace: &mut Workspace, operand: &str) -> Result<String, Error> {
    let unquoted = |text: &str| text.trim().trim_matches('"').to_owned();
    match operand.split_once('=').filter(|(name, _)| syntax::is_name(name.trim())) {
        Some((name, file)) => workspace.load_data(name.trim(), &unquoted(file)),
        None if FileKey::parse(&unquoted(operand)).is_some() => {
            Err(Error::usage(format!("data needs a variable to go into, as in `:load x = {operand}`")))
        }
        None => workspace.load(Path::new(&unquoted(operand))).map(|()| String::new()),
    }
}
