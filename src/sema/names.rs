//! What names mean: a function's nested scopes, then the file's items, then the built-ins.

use super::builtin::Builtin;
use super::call::Callable;
use super::constant::{Array, Constant};
use super::operand::{Operand, describe};
use super::tree::{Expr, Variable, VariableId};
use super::{Analyzer, Checked, Frame, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::Type;
use crate::syntax::ast::{self, Item, Module, Name};
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub enum Meaning {
    Variable(VariableId, Type),
    /// An index, a capture or a loop's item, which is read by evaluating this.
    ReadOnly(Expr),
    Constant(Constant),
}

impl Meaning {
    pub fn operand(&self, span: Span) -> Operand {
        match self {
            Self::Variable(id, ty) => Operand::Typed(build::variable(*id, ty.clone(), span)),
            Self::ReadOnly(expr) => Operand::Typed(Expr { span, ..expr.clone() }),
            Self::Constant(constant) => Operand::Constant(constant.clone(), span),
        }
    }

    fn is_function(&self) -> bool {
        match self {
            Self::Variable(_, ty) | Self::ReadOnly(Expr { ty, .. }) => {
                matches!(ty, Type::Struct(record) if record.callable.is_some())
            }
            Self::Constant(_) => false,
        }
    }
}

#[derive(Clone)]
pub struct Binding<'a> {
    pub name: &'a str,
    pub span: Span,
    pub meaning: Meaning,
}

#[derive(Default)]
pub struct Scopes<'a> {
    /// Every binding in scope, outermost first.
    bindings: Vec<Binding<'a>>,
    /// The positions in `bindings` of each name.
    positions: FxHashMap<&'a str, Vec<usize>>,
    /// Where the innermost block's bindings begin.
    block_start: usize,
}

impl<'a> Scopes<'a> {
    /// An empty block inside one that has these bindings.
    pub fn inside(outer: impl IntoIterator<Item = Binding<'a>>) -> Self {
        let mut scopes = Self::default();
        outer.into_iter().for_each(|binding| scopes.push(binding));
        scopes.block_start = scopes.bindings.len();
        scopes
    }

    fn push(&mut self, binding: Binding<'a>) {
        self.positions.entry(binding.name).or_default().push(self.bindings.len());
        self.bindings.push(binding);
    }

    pub fn declare(&mut self, binding: Binding<'a>) -> Checked<()> {
        let last = self.positions.get(binding.name).and_then(|positions| positions.last());
        if let Some(&position) = last.filter(|&&position| position >= self.block_start) {
            let message = format!("`{}` is already declared in this block", binding.name);
            return Err(Diagnostic::at(binding.span, message)
                .with_note("declared here", self.bindings[position].span));
        }
        self.push(binding);
        Ok(())
    }

    /// The bindings of a name, innermost first.
    fn all(&self, name: &str) -> impl Iterator<Item = &Binding<'a>> {
        self.positions.get(name).into_iter().flatten().rev().map(|&position| &self.bindings[position])
    }

    pub fn find(&self, name: &str) -> Option<&Binding<'a>> {
        self.all(name).next()
    }

    /// The binding that a call sees.
    pub fn find_function(&self, name: &str) -> Option<&Binding<'a>> {
        self.all(name).find(|binding| binding.meaning.is_function())
    }

    pub fn innermost_block(&self) -> &[Binding<'a>] {
        &self.bindings[self.block_start..]
    }
}

#[derive(Clone)]
enum Global<'a> {
    Function(Callable<'a>),
    Unevaluated(&'a ast::Const),
    Evaluating,
    Constant(Constant),
}

/// The items of a program. Structs have names of their own, apart from values.
#[derive(Clone, Default)]
pub struct Globals<'a> {
    values: FxHashMap<&'a str, Global<'a>>,
    pub structs: FxHashMap<&'a str, &'a ast::Struct>,
}

impl<'a> Globals<'a> {
    pub fn of(module: &'a Module) -> Result<Self, Vec<Diagnostic>> {
        let mut globals = Self::default();
        let (mut values, mut structs, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for item in &module.items {
            match item {
                Item::Function(function) => {
                    errors.extend(repeats(
                        function.prototype.parameters.iter().map(|parameter| &parameter.name),
                    ));
                }
                Item::Struct(definition) => {
                    errors.extend(repeats(definition.fields.iter().map(|field| &field.name)));
                    structs.push(&definition.name);
                }
                _ => {}
            }
            values.extend(globals.add(item));
        }
        errors.extend(repeats(values).into_iter().chain(repeats(structs)));
        errors.truncate(limits::ERRORS);
        if errors.is_empty() { Ok(globals) } else { Err(errors) }
    }

    /// Replaces any item of the same name. Gives that name, if it is a value's.
    pub fn add(&mut self, item: &'a Item) -> Option<&'a Name> {
        let (name, global) = match item {
            Item::Function(function) => {
                (&function.prototype.name, Global::Function(Callable::Function(function)))
            }
            Item::Extern(prototype) => (&prototype.name, Global::Function(Callable::Extern(prototype))),
            Item::Const(constant) => (&constant.name, Global::Unevaluated(constant)),
            Item::Struct(definition) => {
                self.structs.insert(&definition.name.text, definition);
                return None;
            }
            Item::Import(..) => return None,
        };
        self.values.insert(&name.text, global);
        Some(name)
    }

    pub fn add_constant(&mut self, name: &'a str, constant: Constant) {
        self.values.insert(name, Global::Constant(constant));
    }

    pub fn function(&self, name: &str) -> Option<Callable<'a>> {
        match self.values.get(name)? {
            Global::Function(callable) => Some(callable.clone()),
            _ => None,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.values.keys().copied()
    }
}

/// An error for each name that repeats an earlier one.
fn repeats<'a>(names: impl IntoIterator<Item = &'a Name>) -> Vec<Diagnostic> {
    let mut seen = FxHashMap::default();
    let repeat = |name: &'a Name| {
        let first = seen.insert(&name.text, name.span)?;
        Some(
            Diagnostic::at(name.span, format!("`{}` is defined twice", name.text))
                .with_note("also defined here", first),
        )
    };
    names.into_iter().filter_map(repeat).collect()
}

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
    let most_edits = (name.len() + 1) / 3;
    let near = candidates
        .into_iter()
        .filter(|other| name.len() <= LONGEST && other.len().abs_diff(name.len()) <= most_edits);
    let nearest = near.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), other)).min();
    match nearest {
        Some((edits, other)) if edits <= most_edits => format!("; did you mean `{other}`?"),
        _ => String::new(),
    }
}

impl<'a> Analyzer<'a> {
    pub fn in_block<T>(&mut self, analyse: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.frame.scopes.bindings.len();
        let outer_start = std::mem::replace(&mut self.frame.scopes.block_start, start);
        let result = analyse(self);
        let scopes = &mut self.frame.scopes;
        for binding in scopes.bindings.drain(start..) {
            scopes.positions.entry(binding.name).or_default().pop();
        }
        scopes.block_start = outer_start;
        result
    }

    pub fn declare(&mut self, name: &'a Name, meaning: Meaning) -> Checked<()> {
        self.frame.scopes.declare(Binding { name: &name.text, span: name.span, meaning })
    }

    pub fn new_variable(&mut self, name: Option<&str>, ty: Type, span: Span) -> VariableId {
        self.frame.variables.push(Variable { name: name.map(str::to_owned), span, ty, assigned: false });
        VariableId(self.frame.variables.len() - 1)
    }

    pub fn declare_variable(&mut self, name: &'a Name, ty: Type) -> Checked<VariableId> {
        let id = self.new_variable(Some(&name.text), ty.clone(), name.span);
        self.declare(name, Meaning::Variable(id, ty))?;
        Ok(id)
    }

    /// Whether the user has given this name to a variable or a constant.
    pub fn is_declared(&self, name: &str) -> bool {
        let is_constant = |global: &Global| !matches!(global, Global::Function(_));
        self.frame.scopes.find(name).is_some() || self.globals.values.get(name).is_some_and(is_constant)
    }

    pub fn look_up(&mut self, name: &str, span: Span) -> Checked<Operand> {
        if let Some(binding) = self.frame.scopes.find(name) {
            return Ok(binding.meaning.operand(span));
        }
        match self.globals.values.get(name).cloned() {
            Some(Global::Constant(constant)) => Ok(Operand::Constant(constant, span)),
            Some(Global::Evaluating) => {
                fail(span, format!("the constant `{name}` is defined in terms of itself"))
            }
            Some(Global::Unevaluated(item)) => {
                self.globals.values.insert(&item.name.text, Global::Evaluating);
                let constant = self.in_frame(Frame::default(), |analyzer| analyzer.constant(item))?;
                self.globals.values.insert(&item.name.text, Global::Constant(constant.clone()));
                Ok(Operand::Constant(constant, span))
            }
            Some(Global::Function(callable)) => self.function_value(callable, Vec::new(), span),
            None => match (builtin_constant(name), Builtin::named(name)) {
                (Some(array), _) => Ok(Operand::array(array, span)),
                (_, Some(builtin)) => self.function_value(Callable::Builtin(builtin), Vec::new(), span),
                _ if name == "newaxis" => fail(span, "`newaxis` can only be a subscript"),
                _ => fail(span, format!("unknown name `{name}`{}", self.suggest(name))),
            },
        }
    }

    /// As [`Self::look_up`], skipping whatever is not a function.
    pub fn look_up_function(&mut self, name: &str, span: Span) -> Checked<Operand> {
        if let Some(binding) = self.frame.scopes.find_function(name) {
            return Ok(binding.meaning.operand(span));
        }
        match self.globals.function(name).or_else(|| Builtin::named(name).map(Callable::Builtin)) {
            Some(callable) => self.function_value(callable, Vec::new(), span),
            None if self.is_declared(name) || builtin_constant(name).is_some() => {
                fail(span, format!("`{name}` is {}, not a function", self.look_up(name, span)?))
            }
            None => fail(span, format!("unknown function `{name}`{}", self.suggest(name))),
        }
    }

    fn suggest(&self, name: &str) -> String {
        let locals = self.frame.scopes.bindings.iter().map(|binding| binding.name);
        let builtins =
            Builtin::all().map(|builtin| builtin.name()).chain(BUILTIN_CONSTANTS).chain(["newaxis"]);
        let own = suggestion(name, locals.chain(self.globals.names()));
        if own.is_empty() { suggestion(name, builtins) } else { own }
    }

    pub fn constant(&mut self, item: &'a ast::Const) -> Checked<Constant> {
        match self.expression(&item.value)? {
            Operand::Constant(constant, _) => Ok(constant),
            other => {
                let (name, ty) = (&item.name.text, describe(&other.settle()?.ty));
                let message = format!("`const {name}` needs a compile-time constant, not {ty}");
                Err(Diagnostic::at(item.value.span, message).with_note(NOT_CONSTANT_HINT, None))
            }
        }
    }
}

pub const NOT_CONSTANT_HINT: &str = "variables, indices, casts and most calls give run-time values";
