//! Looks names up: in a function's scopes, then among the program's items, the built-ins and the library.

use super::builtin::Builtin;
use super::call::Callable;
use super::constant::{Array, Constant};
use super::globals::Global;
use super::operand::{Operand, describe};
use super::scopes::{Binding, Meaning};
use super::tree::{Variable, VariableId};
use super::{Analyzer, Checked, Frame, fail, habits, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Type};
use crate::syntax::ast::{self, Name};

const BUILTIN_CONSTANTS: [&str; 5] = ["pi", "inf", "nan", "true", "false"];

fn builtin_constant(name: &str) -> Option<Array> {
    match name {
        "pi" => Some(Array::real(std::f64::consts::PI)),
        "inf" => Some(Array::real(f64::INFINITY)),
        "nan" => Some(Array::real(f64::NAN)),
        _ => name.parse().ok().map(Array::bool),
    }
}

/// "; did you mean …?" if a candidate is spelt nearly like `name`.
pub fn suggestion<'c>(name: &str, candidates: impl IntoIterator<Item = &'c str>) -> String {
    const LONGEST: usize = 64;
    let name = name.to_lowercase();
    let most_edits = (name.len() + 2) / 4;
    let near = candidates
        .into_iter()
        .filter(|other| name.len() <= LONGEST && other.len().abs_diff(name.len()) <= most_edits);
    let nearest = near.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other)).min();
    match nearest {
        Some((edits, other)) if edits <= most_edits => format!("; did you mean `{other}`?"),
        _ => String::new(),
    }
}

pub fn is_builtin_constant(name: &str) -> bool {
    BUILTIN_CONSTANTS.contains(&name)
}

/// All that a program can use without defining it.
pub fn given_names() -> impl Iterator<Item = &'static str> {
    let builtins = Builtin::all().map(Builtin::name).chain(BUILTIN_CONSTANTS).chain(["newaxis"]);
    builtins.chain(library::functions().map(|prototype| &*prototype.name.text))
}

/// The error for a name that is none of the program's `own`, and is not given.
pub fn unknown<'c>(name: &str, span: Span, is_call: bool, own: impl Iterator<Item = &'c str>) -> Diagnostic {
    // Among so many names, a short one is always near something.
    const LEAST_GUESSED_LENGTH: usize = 4;
    let own = suggestion(name, own);
    let hint = match habits::spelling_of_name(name) {
        Some(spelling) => format!("; {spelling}"),
        None if !own.is_empty() || name.len() < LEAST_GUESSED_LENGTH => own,
        None => suggestion(name, given_names().filter(|other| other.chars().next() == name.chars().next())),
    };
    Diagnostic::at(span, format!("unknown {} `{name}`{hint}", if is_call { "function" } else { "name" }))
}

impl<'a> Analyzer<'a> {
    pub fn in_block<T>(&mut self, analyse: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame.scopes.open_block();
        let result = analyse(self);
        self.frame.scopes.close_block(outer);
        result
    }

    pub fn declare(&mut self, name: &'a Name, meaning: Meaning) -> Checked<()> {
        self.frame.scopes.declare(Binding { name: &name.text, span: name.span, meaning })
    }

    pub fn new_variable(&mut self, name: Option<&str>, ty: Type, span: Span) -> VariableId {
        if name.is_some() {
            self.observe(span, || format!(": {}", super::survey::brief(&ty)));
        }
        self.frame.variables.push(Variable {
            name: name.map(str::to_owned),
            span,
            ty,
            stands_for: Vec::new(),
            assigned: false,
        });
        VariableId(self.frame.variables.len() - 1)
    }

    /// An unnamed bool that steers control.
    pub fn new_flag(&mut self, span: Span) -> VariableId {
        let id = self.new_variable(None, Type::scalar(Element::Bool), span);
        self.frame.variables[id.0].assigned = true;
        id
    }

    pub fn declare_variable(&mut self, name: &'a Name, ty: Type) -> Checked<VariableId> {
        let id = self.new_variable(Some(&name.text), ty.clone(), name.span);
        self.declare(name, Meaning::Variable(id, ty))?;
        Ok(id)
    }

    /// Whether the code at `span` has given this name to a variable or a constant.
    pub fn is_declared(&self, name: &str, span: Span) -> bool {
        let globals = self.library.as_ref().filter(|_| library::contains(span)).unwrap_or(&self.globals);
        let is_constant = |global: &Global| !matches!(global, Global::Function(_));
        self.frame.scopes.find(name).is_some() || globals.values.get(name).is_some_and(is_constant)
    }

    pub fn look_up(&mut self, name: &str, span: Span) -> Checked<Operand> {
        if let Some(binding) = self.frame.scopes.find(name) {
            return Ok(binding.meaning.operand(span));
        }
        match self.globals_at(span).values.get(name).cloned() {
            Some(Global::Constant(constant)) => Ok(Operand::Constant(constant, span)),
            Some(Global::Evaluating) => {
                fail(span, format!("the constant `{name}` is defined in terms of itself"))
            }
            Some(Global::Unevaluated(item)) => {
                self.globals_at(span).values.insert(&item.name.text, Global::Evaluating);
                let constant = self.in_frame(Frame::default(), |analyzer| analyzer.constant(item));
                self.globals_at(span).values.insert(&item.name.text, Global::Unevaluated(item));
                let constant = constant?;
                self.globals_at(span).add_constant(&item.name.text, constant.clone());
                Ok(Operand::Constant(constant, span))
            }
            Some(Global::Function(callable)) => self.function_value(callable, Vec::new(), span),
            None if name == "newaxis" => fail(span, "`newaxis` can only be a subscript"),
            None => match builtin_constant(name) {
                Some(array) => Ok(Operand::array(array, span)),
                None => match self.given_function(name, span) {
                    Some(callable) => self.function_value(callable, Vec::new(), span),
                    None => self.unknown(name, span, false),
                },
            },
        }
    }

    /// As [`Self::look_up`], skipping whatever is not a function.
    pub fn look_up_function(&mut self, name: &str, span: Span) -> Checked<Operand> {
        if let Some(binding) = self.frame.scopes.find_function(name) {
            return Ok(binding.meaning.operand(span));
        }
        match self.globals_at(span).function(name).or_else(|| self.given_function(name, span)) {
            Some(callable) => self.function_value(callable, Vec::new(), span),
            None if self.is_declared(name, span) || builtin_constant(name).is_some() => {
                fail(span, format!("`{name}` is {}, not a function", self.look_up(name, span)?))
            }
            None => self.unknown(name, span, true),
        }
    }

    /// A built-in, or a function of the library.
    pub fn given_function(&mut self, name: &str, span: Span) -> Option<Callable<'a>> {
        let builtin = Builtin::named(name, span).map(Callable::Builtin);
        builtin.or_else(|| self.library_function(name).filter(|_| !name.starts_with('_')))
    }

    fn unknown<T>(&self, name: &str, span: Span, is_call: bool) -> Checked<T> {
        Err(unknown(name, span, is_call, self.frame.scopes.names().chain(self.globals.names())))
    }

    pub fn constant(&mut self, item: &'a ast::Const) -> Checked<Constant> {
        match self.expression(&item.value)? {
            Operand::Constant(constant, _) => {
                self.observe(item.name.span, || format!(" = {constant}"));
                Ok(constant)
            }
            other => {
                let (name, ty) = (&item.name.text, describe(&other.settle()?.ty));
                let message = format!("`const {name}` needs a compile-time constant, not {ty}");
                Err(Diagnostic::at(item.value.span, message).with_note(NOT_CONSTANT_HINT, None))
            }
        }
    }
}

pub const NOT_CONSTANT_HINT: &str = "variables, indices, casts and most calls give run-time values";
