//! Analysis for an editor, which has no entry and no arguments: all the errors, and the types of the names.
//!
//! Each function that nothing else reaches is taken as an entry, if its annotations give it arguments. Where they leave
//! a size open it is taken to be `?`, and an element type `f64`. An error may come of such a guess, so it is not reported.

use super::annotation::{Pattern, repeated_name};
use super::globals::Globals;
use super::operand::{Operand, describe};
use super::resolve::{Names, resolve};
use super::sizes::is_marked;
use super::{Analyzer, Argument, Results, build, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Size, StructType, TensorType, Type};
use crate::syntax::ast::{self, Annotation, Item, Module};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// No name keeps more observations.
const MOST_OBSERVATIONS: usize = 12;
const MOST_STRUCT_DEPTH: usize = 8;

pub struct Survey<'a> {
    pub names: Names<'a>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// By the span of a name's definition.
    pub observations: FxHashMap<Span, Vec<Observation>>,
}

/// What a name is in one specialisation.
#[derive(PartialEq)]
pub struct Observation {
    /// To follow the name, as `: f32<2>`, ` = 4` or ` -> i64` does.
    pub text: String,
    /// The specialisation, as in `blur(f32<9, 9>, 2)`.
    pub call: Option<String>,
}

pub fn survey(module: &Module) -> Survey<'_> {
    let mut names = resolve(module, |_| true);
    let (errors, doubts) = (std::mem::take(&mut names.errors), std::mem::take(&mut names.doubts));
    let mut survey = Survey {
        names,
        errors: Vec::new(),
        warnings: super::warnings(module),
        observations: FxHashMap::default(),
    };
    if let Err(errors) = survey.analyse(module) {
        survey.add_errors(errors);
    }
    // What is certain of any types may not be so of those in use.
    let (checked, unchecked): (Vec<_>, Vec<_>) =
        errors.into_iter().partition(|it| survey.is_in_sound_function(module, it));
    survey.add_errors(unchecked);
    let is_new = |doubt: &Diagnostic| survey.errors.iter().all(|error| error.span != doubt.span);
    survey.warnings.extend(Vec::from_iter(doubts.into_iter().chain(checked).filter(is_new)));
    survey
}

impl<'a> Survey<'a> {
    fn add_errors(&mut self, errors: Vec<Diagnostic>) {
        for error in errors {
            if self.errors.iter().all(|other| other.span != error.span) {
                self.errors.push(error);
            }
        }
    }

    fn is_in_sound_function(&self, module: &Module, error: &Diagnostic) -> bool {
        let holds = |it: &ast::Function| {
            error.span.is_some_and(|at| (it.prototype.span.start..it.body.end.end).contains(&at.start))
        };
        module.items.iter().any(|item| matches!(item, Item::Function(it) if holds(it) && self.observations.contains_key(&it.prototype.name.span)))
    }

    fn analyse(&mut self, module: &'a Module) -> Result<(), Vec<Diagnostic>> {
        let mut first = Analyzer { observations: Some(Vec::new()), ..Analyzer::new(Globals::of(module)?) };
        let outcome = first.check_items(module);
        self.add_observations(&mut first, false);
        let functions = Vec::from_iter(
            module.items.iter().filter_map(|it| if let Item::Function(it) = it { Some(it) } else { None }),
        );
        let (mut reached, mut operations) = (FxHashSet::default(), first.operations);
        // Callers tend to come after what they call, and what is stated goes before what is guessed.
        for (may_guess, &function) in
            [false, true].into_iter().flat_map(|it| functions.iter().rev().map(move |own| (it, own)))
        {
            if reached.contains(&function.prototype.span)
                || function.prototype.name.text.contains(' ')
                || operations > crate::limits::OPERATIONS
            {
                continue;
            }
            let mut analyzer = Analyzer { operations, ..Analyzer::new(first.globals.clone()) };
            let arguments =
                function.prototype.parameters.iter().map(|it| analyzer.assumed_argument(it, may_guess));
            let Some(arguments) = arguments.collect::<Option<Vec<_>>>() else { continue };
            analyzer.observations = Some(Vec::new());
            let entry = analyzer.program(function, &arguments, Results::Returned);
            self.add_observations(&mut analyzer, may_guess);
            let entry = entry.and_then(|entry| analyzer.conclude(entry));
            if let (Err(errors), false) = (analyzer.verdict(entry), may_guess) {
                self.add_errors(errors);
            }
            reached.extend(analyzer.functions.definitions());
            operations = analyzer.operations + first.globals.values.len();
        }
        outcome
    }

    fn add_observations(&mut self, analyzer: &mut Analyzer, is_guessed: bool) {
        // Either guess can turn an `f32` into an `f64`, so only the shape of that is known.
        let vague = |text: &str| text.replace("f64<", "<").replace("f64", "<>");
        for (span, mut observation) in analyzer.observations.take().unwrap_or_default() {
            if is_guessed {
                observation = Observation {
                    text: vague(&observation.text),
                    call: observation.call.as_deref().map(vague),
                };
            }
            let known = self.observations.entry(span).or_default();
            if known.len() < MOST_OBSERVATIONS && !known.contains(&observation) {
                known.push(observation);
            }
        }
    }
}

/// A struct goes by its name, if it has one.
pub fn brief(ty: &Type) -> String {
    match ty {
        Type::Struct(record) if record.callable.is_some() => "function".into(),
        Type::Struct(record) if record.name == build::ANONYMOUS => describe(ty),
        _ => ty.to_string(),
    }
}

pub fn results(types: &[Type]) -> String {
    if types.is_empty() {
        String::new()
    } else {
        format!(" -> {}", Vec::from_iter(types.iter().map(brief)).join(", "))
    }
}

impl<'a> Analyzer<'a> {
    pub fn observe(&mut self, name: Span, text: impl FnOnce() -> String) {
        // The entry's own arguments are observed again inside it.
        if let Some(observations) =
            self.observations.as_mut().filter(|_| !library::contains(name) && !self.frame.receives_arguments)
        {
            let origin = self.frame.function.and_then(|id| self.functions.origin(id));
            let call = origin.map(|origin| format!("{}({})", origin.name, origin.arguments().join(", ")));
            observations.push((name, Observation { text: text(), call }));
        }
    }

    fn assumed_argument(&mut self, parameter: &'a ast::Parameter, may_guess: bool) -> Option<Argument> {
        match (&parameter.annotation, &parameter.default) {
            (Some(annotation), _) => {
                self.assumed_type(annotation, may_guess, MOST_STRUCT_DEPTH).map(Argument::Typed)
            }
            (None, default) => match self.expression(default.as_ref()?) {
                Ok(Operand::Constant(constant, _)) => Some(Argument::Constant(constant)),
                _ => None,
            },
        }
    }

    fn assumed_type(&mut self, annotation: &'a Annotation, may_guess: bool, depth: usize) -> Option<Type> {
        let record = |name, fields| Type::Struct(Arc::new(StructType { name, fields, callable: None }));
        self.spend(annotation.span).ok()?;
        match self.open_pattern(annotation).ok().filter(|_| annotation.like.is_none())? {
            Pattern::Scalar(element) => Some(Type::scalar(element)),
            Pattern::String => Some(Type::String),
            Pattern::Shape => None,
            Pattern::Tensor(element, sizes) => {
                let size = |written: &'a ast::Expr| match self.wanted(written) {
                    Ok(wanted) => Some(wanted.size()),
                    Err(_) => (may_guess || is_marked(written)).then_some(Size::Dynamic),
                };
                let shape = sizes.iter().map(size).collect::<Option<_>>()?;
                Some(Type::Tensor(TensorType {
                    element: element.or(may_guess.then_some(Element::F64))?,
                    shape,
                }))
            }
            Pattern::Struct(definition) => {
                let field = |field: &'a ast::Field| {
                    let ty =
                        self.assumed_type(field.annotation.as_ref()?, may_guess, depth.checked_sub(1)?)?;
                    let items = |count| {
                        (0..count).map(|it: usize| Field { name: it.to_string(), ty: ty.clone() }).collect()
                    };
                    let repeated = self
                        .repeat_count(field)
                        .ok()?
                        .map(|count| record(repeated_name(field, count), items(count)));
                    Some(Field { name: field.name.text.clone(), ty: repeated.unwrap_or(ty) })
                };
                let ty = record(
                    definition.name.text.clone(),
                    definition.fields.iter().map(field).collect::<Option<_>>()?,
                );
                build::check_struct(&ty, annotation.span).ok().map(|()| ty)
            }
        }
    }
}
