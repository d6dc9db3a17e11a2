//! From the syntax tree to the typed tree: names, types, shapes and specialisation.
//!
//! Analysis starts at the entry and reaches each function once for each set of argument types. Of
//! a function that nothing calls, only the names are checked.

mod annotation;
mod arguments;
mod arithmetic;
mod assign;
mod build;
mod builtin;
mod call;
mod choice;
mod constant;
mod convert;
mod creation;
mod derive;
mod dump;
mod entry;
mod evaluate;
mod expression;
mod extended;
mod function;
mod gather;
mod globals;
mod habits;
pub mod jumps;
pub mod library;
mod linear;
mod loops;
pub mod manual;
mod names;
mod notation;
mod operand;
mod operators;
mod origins;
mod parameters;
mod printing;
mod recovery;
mod reduction;
mod represent;
pub mod resolve;
mod results;
mod scopes;
mod session;
mod shaping;
mod sizes;
mod specialisation;
mod statement;
mod subscript;
pub mod survey;
#[cfg(test)]
mod tests;
pub mod tree;
pub mod walk;
mod warnings;

pub use constant::Constant;
pub use dump::dump;
pub use entry::{Results, analyze, literal};
pub use names::{given_names, suggestion};
pub use operand::describe;
pub use parameters::{Accepts, Layout, ParameterInfo, entry_parameters};
pub use session::{Session, Step};
pub use warnings::warnings;

use crate::diagnostics::{Diagnostic, Span, counted};
use crate::model::Type;
use crate::{limits, stack};
use builtin::Builtin;
use rustc_hash::{FxHashMap, FxHashSet};
use tree::{FunctionId, Variable, VariableId};

/// What a function is specialised on, for one parameter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// A value of this type, passed at run time.
    Typed(Type),
    /// A value that is compiled in.
    Constant(Constant),
}

const TOO_DEEP: &str = "calls and expressions nest too deeply here";

type Checked<T> = Result<T, Diagnostic>;

fn fail<T>(span: Span, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::at(span, message))
}

struct Analyzer<'a> {
    globals: globals::Globals<'a>,
    library: Option<globals::Globals<'a>>,
    callables: call::Callables<'a>,
    functions: specialisation::Functions<'a>,
    pending: Vec<function::Pending<'a>>,
    frame: Frame<'a>,
    operations: usize,
    /// How many of the functions have been [represented](represent).
    represented: usize,
    derivatives: derive::Derivatives,
    errors: recovery::Errors,
    /// Kept only for an editor.
    observations: Option<Vec<(Span, survey::Observation)>>,
}

/// The state of the function being analysed.
#[derive(Default)]
struct Frame<'a> {
    /// `None` outside any function: in a `const` item, and where the entry's arguments arrive.
    function: Option<FunctionId>,
    /// In the library, the program's call that led there.
    site: Option<Span>,
    variables: Vec<Variable>,
    scopes: scopes::Scopes<'a>,
    loops: Vec<loops::Loop>,
    stated: Option<results::Stated<'a>>,
    /// The values of each `return` so far. They get their types once all are known.
    returns: Vec<(Vec<operand::Operand>, Span)>,
    /// The types that the latest `return` has under the stated results.
    conformed: Vec<Type>,
    /// For each index with no stated range, the axes that it subscripts.
    ranges: FxHashMap<VariableId, notation::Subscripted>,
    /// The run-time size names that are declared, and have yet to be given their values.
    unset_sizes: FxHashSet<VariableId>,
    origins: origins::Origins,
    in_index_notation: bool,
    /// Whether values come from the host, whose structs nothing has checked yet.
    receives_arguments: bool,
    /// Whether a statement has been left out for an error, and the names that such statements declare.
    has_failed: bool,
    lost_names: FxHashSet<&'a str>,
}

impl<'a> Analyzer<'a> {
    fn new(globals: globals::Globals<'a>) -> Self {
        Self {
            globals,
            library: None,
            callables: Default::default(),
            functions: Default::default(),
            pending: Vec::new(),
            frame: Frame::default(),
            operations: 0,
            represented: 0,
            derivatives: Default::default(),
            errors: Default::default(),
            observations: None,
        }
    }

    fn in_frame<T>(&mut self, frame: Frame<'a>, analyse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = analyse(self);
        self.frame = outer;
        result
    }

    /// Charges for a constant in proportion to its size.
    fn charge(&mut self, value: &operand::Operand, elements_per_operation: usize) {
        if let operand::Operand::Constant(constant, _) = value {
            self.operations += constant.size() / elements_per_operation;
        }
    }

    /// Counts one operation against the limits that bound the analysis's time, memory and stack.
    fn spend(&mut self, span: Span) -> Checked<()> {
        self.operations += 1;
        let is_too_deep = stack::bytes_used() > limits::STACK_BYTES / 2;
        self.errors.is_final |= is_too_deep || self.operations > limits::OPERATIONS;
        if self.operations > limits::OPERATIONS {
            let limit = limits::OPERATIONS;
            return fail(
                span,
                format!("once specialised, the program is over the limit of {limit} operations"),
            );
        }
        if is_too_deep {
            return fail(span, TOO_DEEP);
        }
        Ok(())
    }

    /// Analysis follows calls and constants, so the stack grows as it goes.
    fn deeper<T>(&mut self, span: Span, analyse: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        stack::deeper(|| analyse(self)).unwrap_or_else(|_| fail(span, format!("out of memory: {TOO_DEEP}")))
    }
}
