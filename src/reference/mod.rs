//! The reference interpreter: runs the typed tree on ndarray, sharing no code with the lowering.

mod arrays;
mod assign;
mod datum;
mod expression;
mod externs;
pub mod print;
mod reduce;
mod statement;
mod subscript;

pub use arrays::cast;

use crate::model::{Stop, Value};
use crate::runtime::foreign::Libraries;
use crate::sema::tree::{Program, VariableId};
use datum::Datum;
use std::io::Write;
use std::sync::atomic::AtomicBool;

/// Runs the entry function on arguments of exactly its parameters' types, printing to `out`.
///
/// The calling thread must have the stack to walk any one function; calls add more. Another thread may
/// end the run by setting `is_stopped`.
pub fn run(
    program: &Program,
    arguments: Vec<Value>,
    libraries: &Libraries,
    out: &mut dyn Write,
    is_stopped: &AtomicBool,
) -> Result<Vec<Value>, Stop> {
    let mut interpreter = Interpreter {
        program,
        externs: externs::resolve(program, libraries).map_err(Stop::Error)?,
        out,
        stack: arguments.into_iter().map(Datum::from).collect(),
        frame: 0,
        held_bytes: 0,
        position: Vec::new(),
        is_stopped,
    };
    let entry = &program.functions[program.entry.0];
    interpreter.enter(entry, entry.span).map_err(|stop| *stop)?;
    Ok(interpreter.stack.into_iter().zip(&entry.results).map(|(datum, ty)| datum.into_value(ty)).collect())
}

/// Boxed, so that results fit in registers.
type Outcome<T> = Result<T, Box<Stop>>;

struct Interpreter<'a> {
    program: &'a Program,
    externs: externs::Externs<'a>,
    out: &'a mut dyn Write,
    /// The variables of every active call, and arguments and results on their way.
    stack: Vec<Datum>,
    /// Where the running function's variables begin in `stack`.
    frame: usize,
    /// What the callers of the running function count toward `limits::RECURSION_BYTES`.
    held_bytes: usize,
    /// The indices of the element accesses under way, innermost last.
    position: Vec<usize>,
    is_stopped: &'a AtomicBool,
}

impl Interpreter<'_> {
    #[inline]
    fn variable(&mut self, variable: VariableId) -> &mut Datum {
        &mut self.stack[self.frame + variable.0]
    }
}
