//! What each name in a program stands for, worked out without any types.
//!
//! This reaches the functions that nothing calls, and those whose analysis has stopped at an error. Editors go by it too.

mod bodies;

use super::names::{is_builtin_constant, unknown};
use super::scopes::{Binding, Scopes};
use super::sizes::{is_marked, size_name};
use super::{Builtin, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::Element;
use crate::syntax::ast::{self, Annotation, Item, Module, Name};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Names<'a> {
    /// By the span of the name where it is defined.
    pub definitions: FxHashMap<Span, Definition<'a>>,
    /// Each name that is written, with that span. A built-in has none.
    pub uses: Vec<(Span, Option<Span>)>,
    pub errors: Vec<Diagnostic>,
    /// The errors in code that a constant condition might leave out of every specialisation.
    pub doubts: Vec<Diagnostic>,
    /// The definitions that a call may mean or not, depending on types.
    pub contested: FxHashSet<Span>,
    /// The keywords in calls of function values, whose parameters are not known.
    pub loose_keywords: FxHashSet<&'a str>,
}

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub name: &'a str,
    pub kind: Kind<'a>,
    /// Where a local name can be used.
    pub scope: Option<Span>,
    /// The struct that it is, or that it is known to hold.
    pub structure: Option<&'a ast::Struct>,
    /// Whether it is a variable or a parameter whose type is not written.
    pub is_inferred: bool,
}

impl<'a> Definition<'a> {
    pub fn new(name: &'a str, kind: Kind<'a>, structure: Option<&'a ast::Struct>) -> Self {
        Self { name, kind, scope: None, structure, is_inferred: false }
    }
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Function(&'a ast::Prototype),
    Struct,
    Field(&'a ast::Field),
    /// A `const` of any kind, or a size name.
    Constant,
    Parameter,
    Variable,
    /// A variable that is given a closure.
    Closure,
    Index,
}

struct Resolver<'a> {
    names: Names<'a>,
    values: FxHashMap<&'a str, Span>,
    structs: FxHashMap<&'a str, &'a ast::Struct>,
    scopes: Scopes<'a, ()>,
    /// Where the innermost block ends.
    end: u32,
    /// Whether the code at hand is compiled in every specialisation.
    is_certain: bool,
}

/// Resolves the items, and the bodies of the functions that are `wanted`.
pub fn resolve<'a>(module: &'a Module, wanted: impl Fn(&ast::Function) -> bool) -> Names<'a> {
    let (names, values, structs, scopes) = Default::default();
    let mut resolver = Resolver { names, values, structs, scopes, end: 0, is_certain: false };
    for item in &module.items {
        resolver.declare_item(item);
    }
    for item in &module.items {
        match item {
            Item::Function(function) if wanted(function) => {
                resolver.function(&function.prototype, Some(&function.body))
            }
            Item::Extern(prototype) => resolver.function(prototype, None),
            Item::Struct(definition) => resolver.fields(definition),
            Item::Const(constant) => resolver.exprs([&constant.value]),
            _ => {}
        }
    }
    resolver.names
}

impl<'a> Resolver<'a> {
    fn define(&mut self, span: Span, definition: Definition<'a>) {
        self.names.definitions.insert(span, definition);
        self.names.uses.push((span, Some(span)));
    }

    fn report(&mut self, error: impl FnOnce(&Self) -> Diagnostic) {
        let count = if self.is_certain { self.names.errors.len() } else { self.names.doubts.len() };
        if count < crate::limits::ERRORS {
            let error = error(self);
            if self.is_certain { &mut self.names.errors } else { &mut self.names.doubts }.push(error);
        }
    }

    fn declare_item(&mut self, item: &'a Item) {
        let (Name { text, span }, kind, structure) = match item {
            Item::Function(ast::Function { prototype, .. }) | Item::Extern(prototype) => {
                (&prototype.name, Kind::Function(prototype), None)
            }
            Item::Struct(definition) => (&definition.name, Kind::Struct, Some(definition)),
            Item::Const(constant) => (&constant.name, Kind::Constant, None),
            Item::Import(..) => return,
        };
        match structure {
            Some(definition) => _ = self.structs.insert(text, definition),
            None => _ = self.values.insert(text, *span),
        }
        self.define(*span, Definition::new(text, kind, structure));
    }

    /// Adds a name to the innermost block, from the position `from` on.
    fn declare(&mut self, span: Span, definition: Definition<'a>, from: u32) {
        if let Err(error) = self.scopes.declare(Binding { name: definition.name, span, meaning: () }) {
            self.report(|_| error);
        }
        self.define(span, Definition { scope: Some(Span { start: from, end: self.end }), ..definition });
    }

    fn in_block<T>(&mut self, end: u32, resolve: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, outer_end) = (self.scopes.open_block(), std::mem::replace(&mut self.end, end));
        let result = resolve(self);
        self.scopes.close_block(outer);
        self.end = outer_end;
        result
    }

    /// Runs `resolve` on code that is compiled for certain only if this `holds`.
    fn provided<T>(&mut self, holds: bool, resolve: impl FnOnce(&mut Self) -> T) -> T {
        let was_certain = self.is_certain;
        self.is_certain &= holds;
        let result = resolve(self);
        self.is_certain = was_certain;
        result
    }

    fn function(&mut self, prototype: &'a ast::Prototype, body: Option<&'a ast::Block>) {
        let Name { text, span } = &prototype.name;
        if let Some(own) = text.strip_prefix("jvp ").or(text.strip_prefix("vjp ")) {
            self.names.uses.extend(
                self.values
                    .get(own)
                    .map(|&it| (Span { start: span.end - own.len() as u32, ..*span }, Some(it))),
            );
        }
        self.in_block(body.map_or(prototype.span.end, |body| body.end.end), |resolver| {
            resolver.parameters(&prototype.parameters);
            resolver.annotations(prototype.results.iter().flatten(), false);
            resolver.is_certain = true;
            body.into_iter().for_each(|body| _ = resolver.statements(&body.statements));
            resolver.is_certain = false;
        });
    }

    fn parameters(&mut self, parameters: &'a [ast::Parameter]) {
        self.exprs(parameters.iter().filter_map(|it| it.default.as_ref()));
        for ast::Parameter { name, is_const, annotation, .. } in parameters {
            let kind = if *is_const { Kind::Constant } else { Kind::Parameter };
            let definition = Definition::new(&name.text, kind, self.struct_in(annotation.as_ref()));
            self.declare(
                name.span,
                Definition { is_inferred: annotation.is_none(), ..definition },
                name.span.end,
            );
        }
        self.annotations(parameters.iter().filter_map(|it| it.annotation.as_ref()), true);
    }

    fn fields(&mut self, definition: &'a ast::Struct) {
        let end = definition.fields.last().map_or(0, |last| last.span.end);
        self.in_block(end, |resolver| {
            resolver.annotations(definition.fields.iter().filter_map(|it| it.annotation.as_ref()), true)
        });
        self.exprs(definition.fields.iter().filter_map(|field| field.count.as_ref()));
        for field in &definition.fields {
            let structure = self.struct_in(field.annotation.as_ref());
            self.define(field.name.span, Definition::new(&field.name.text, Kind::Field(field), structure));
        }
    }

    fn struct_in(&self, annotation: Option<&Annotation>) -> Option<&'a ast::Struct> {
        self.structs.get(&*annotation?.name.as_ref()?.text).copied()
    }

    /// Annotations that share their size names. Those that are new stay in the block if they are to be `kept`.
    fn annotations(&mut self, annotations: impl Iterator<Item = &'a Annotation> + Clone, kept: bool) {
        if !kept {
            return self.in_block(self.end, |resolver| resolver.annotations(annotations, true));
        }
        for size in annotations.clone().flat_map(|annotation| annotation.sizes.iter().flatten()) {
            let is_constant = |name| {
                self.values
                    .get(name)
                    .is_some_and(|it| matches!(self.names.definitions[it].kind, Kind::Constant))
            };
            if let Some(name) = size_name(size)
                .filter(|&it| self.scopes.find(it).is_none() && (is_marked(size) || !is_constant(it)))
            {
                let span = Span { start: size.span.end - name.len() as u32, ..size.span };
                self.declare(span, Definition::new(name, Kind::Constant, None), span.end);
                // It is met again below.
                self.names.uses.pop();
            }
        }
        for annotation in annotations {
            let name = annotation
                .name
                .iter()
                .filter(|it| self.structs.contains_key(&*it.text) || Element::from_name(&it.text).is_some());
            self.names
                .uses
                .extend(name.map(|it| (it.span, self.structs.get(&*it.text).map(|it| it.name.span))));
            self.provided(false, |resolver| resolver.exprs(annotation.exprs()));
        }
    }

    /// Notes one use of a name, and gives the definition if the program or the library has it.
    fn look_up(&mut self, name: &str, span: Span, is_call: bool) -> Option<Definition<'a>> {
        let defined = |span: &Span| (*span, self.names.definitions[span]);
        let (local, global) =
            (self.scopes.find(name).map(|it| defined(&it.span)), self.values.get(name).map(defined));
        let function = global.filter(|it| matches!(it.1.kind, Kind::Function(_)));
        let is_builtin = || Builtin::named(name, span).is_some();
        let given = || (!is_builtin()).then(|| library::definition(name)).flatten();
        // A call looks past a variable that holds no function. Without types, that takes a guess.
        let found = match local.map(|it| it.1.kind) {
            _ if !is_call => local.or(global).or_else(given),
            Some(Kind::Closure) => local,
            Some(Kind::Parameter) if function.is_some() => local,
            _ => function.or_else(given).or(local.filter(|_| !is_builtin())),
        };
        if let Some((own, _)) = local.filter(|it| is_call && !matches!(it.1.kind, Kind::Closure))
            && (function.is_some() || is_builtin() || given().is_some())
        {
            self.names.contested.extend(function.map(|it| it.0).into_iter().chain([own]));
        }
        if found.is_some() || is_builtin() || !is_call && (name == "newaxis" || is_builtin_constant(name)) {
            self.names.uses.push((span, found.map(|it| it.0)));
        } else if global.is_some() || is_builtin_constant(name) {
            self.report(|_| Diagnostic::at(span, format!("`{name}` is a constant, not a function")));
        } else if !name.starts_with(ast::OPERATOR) {
            self.report(|it| {
                unknown(name, span, is_call, it.scopes.names().chain(it.values.keys().copied()))
            });
        }
        found.map(|it| it.1)
    }
}
