//! The names that a program's items define.

use super::call::Callable;
use super::constant::Constant;
use crate::diagnostics::Diagnostic;
use crate::limits;
use crate::syntax::ast::{self, Item, Module, Name};
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub enum Global<'a> {
    Function(Callable<'a>),
    Unevaluated(&'a ast::Const),
    Evaluating,
    Constant(Constant),
}

/// The items of a program. Structs have names of their own, apart from values.
#[derive(Clone, Default)]
pub struct Globals<'a> {
    pub values: FxHashMap<&'a str, Global<'a>>,
    pub structs: FxHashMap<&'a str, &'a ast::Struct>,
    pub operators: FxHashMap<&'a str, Vec<&'a ast::Function>>,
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
                    let ast::Prototype { name, overload, .. } = &function.prototype;
                    let mut earlier =
                        globals.operators.get(&*name.text).into_iter().flatten().map(|it| &it.prototype);
                    if let Some(twin) = earlier.find(|it| it.overload == *overload) {
                        errors.extend(repeats([&twin.name, name]));
                    }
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
            Item::Function(function @ ast::Function { prototype, .. }) if prototype.overload.is_some() => {
                let definitions = self.operators.entry(&prototype.name.text).or_default();
                definitions.retain(|other| other.prototype.overload != prototype.overload);
                definitions.push(function);
                return None;
            }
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
