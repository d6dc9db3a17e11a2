//! From the syntax tree to the typed tree: names, types, shapes and specialisation.
//!
//! Analysis starts at the entry and reaches each function once for each set of argument types, so
//! a function that nothing calls is only parsed. It stops at the first error.

mod annotation;
mod arithmetic;
mod assign;
mod build;
mod builtin;
mod call;
mod constant;
mod convert;
mod creation;
mod dump;
mod entry;
mod expression;
mod fold;
mod function;
mod linear;
mod loops;
mod names;
mod notation;
mod operand;
mod reduction;
mod session;
mod shaping;
mod specialisation;
mod statement;
mod subscript;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod walk;

pub use constant::Constant;
pub use dump::dump;
pub use entry::{FieldInfo, Layout, ParameterInfo, analyze, entry_parameters, literal};
pub use operand::describe;
pub use session::{Session, Step};

use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::Type;
use rustc_hash::FxHashMap;
use tree::{FunctionId, Variable, VariableId};

/// What a function is specialised on, for one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// A value of this type, passed at run time.
    Typed(Type),
    /// A value that is compiled in.
    Constant(Constant),
}

type Checked<T> = Result<T, Diagnostic>;

fn fail<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::at(span, message))
}

/// "1 value", "2 values".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

struct Analyzer<'a> {
    globals: names::Globals<'a>,
    callables: call::Callables<'a>,
    functions: specialisation::Functions<'a>,
    pending: Vec<function::Pending<'a>>,
    frame: Frame<'a>,
    operations: usize,
    stack_origin: usize,
}

/// The state of the function being analysed.
#[derive(Default)]
struct Frame<'a> {
    /// `None` outside any function: in a `const` item, and where the entry's arguments arrive.
    function: Option<FunctionId>,
    variables: Vec<Variable>,
    scopes: names::Scopes<'a>,
    loops: Vec<loops::Loop>,
    stated: Option<function::Stated<'a>>,
    /// The values of each `return` so far. They get their types once all are known.
    returns: Vec<(Vec<operand::Operand>, Span)>,
    /// For each index with no stated range, the size of the first axis that it subscripts.
    ranges: FxHashMap<VariableId, Option<(usize, Span)>>,
    in_index_notation: bool,
}

impl<'a> Analyzer<'a> {
    fn new(globals: names::Globals<'a>) -> Self {
        Self {
            globals,
            callables: Default::default(),
            functions: Default::default(),
            pending: Vec::new(),
            frame: Frame::default(),
            operations: 0,
            stack_origin: stack_address(),
        }
    }

    fn in_frame<T>(&mut self, frame: Frame<'a>, analyse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = analyse(self);
        self.frame = outer;
        result
    }

    /// Charges for a constant that has just been worked out, in proportion to its size.
    fn charge(&mut self, result: &operand::Operand) {
        const ELEMENTS_PER_OPERATION: usize = 8;
        self.operations += result.as_array().map_or(0, |array| array.values.len() / ELEMENTS_PER_OPERATION);
    }

    /// Counts one operation against the limits that bound the analysis's time, memory and stack.
    fn spend(&mut self, span: Span) -> Checked<()> {
        self.operations += 1;
        if self.operations > limits::OPERATIONS {
            let limit = limits::OPERATIONS;
            return fail(
                span,
                format!("once specialised, the program is over the limit of {limit} operations"),
            );
        }
        if self.stack_origin.abs_diff(stack_address()) > limits::STACK_BYTES / 2 {
            return fail(span, "calls and expressions nest too deeply here");
        }
        Ok(())
    }
}

/// Roughly where the thread's stack now ends.
fn stack_address() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}
