//! Analysis for an editor, which has no entry and no arguments: all the errors, and the types of the names.
//!
//! Each function that nothing else reaches is taken as an entry, if its annotations give it arguments. What they leave
//! open is guessed. An error may come of a guess, so it is not reported.

use super::annotation::{Pattern, repeated_name};
use super::globals::Globals;
use super::operand::{Operand, describe};
use super::resolve::{Names, resolve};
use super::sizes::is_marked;
use super::tree::FunctionId;
use super::{Analyzer, Argument, Checked, Results, build, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Size, TensorType, Type};
use crate::syntax::ast::{self, Annotation, Item, Module};
use rustc_hash::{FxHashMap, FxHashSet};

/// No name keeps more observations.
const MOST_OBSERVATIONS: usize = 12;
const MOST_STRUCT_DEPTH: usize = 8;

/// What stands in for the element types and the sizes that annotations leave open.
#[derive(Clone, Copy)]
struct Guess(Element, Size);

/// The first is shown, as far as the second agrees with it.
const GUESSES: [Guess; 2] = [Guess(Element::F64, Size::Dynamic), Guess(Element::F32, Size::Known(64))];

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
        self.add_observations(first.observations.take().unwrap_or_default());
        let used = self.names.uses.iter().filter(|it| Some(it.0) != it.1);
        let used = FxHashSet::from_iter(used.filter_map(|it| it.1));
        let is_used = |function: &ast::Function| used.contains(&function.prototype.name.span);
        let functions =
            module.items.iter().filter_map(|it| if let Item::Function(it) = it { Some(it) } else { None });
        let mut functions =
            Vec::from_iter(functions.rev().filter(|it| !it.prototype.name.text.contains(' ')));
        functions.sort_by_key(|it| is_used(it));
        let (mut reached, mut operations) = (FxHashSet::default(), first.operations);
        // Callers go before what they call, and what is stated before what is guessed.
        for (guess, &function) in
            [None, Some(GUESSES[0])].into_iter().flat_map(|it| functions.iter().map(move |own| (it, own)))
        {
            let is_defaulted = |it: &ast::Parameter| it.annotation.is_none();
            // A caller need not pass anything like the default.
            let is_doubtful = is_used(function) && function.prototype.parameters.iter().any(is_defaulted);
            if reached.contains(&function.prototype.span) || is_doubtful && guess.is_none() {
                continue;
            }
            let mut trial = |guess| {
                let mut analyzer = Analyzer { operations, ..Analyzer::new(first.globals.clone()) };
                let entry = analyzer.try_as_entry(function, guess)?;
                operations = analyzer.operations + first.globals.values.len();
                Some((analyzer, entry))
            };
            let Some((mut analyzer, entry)) = trial(guess) else { continue };
            let mut observations = analyzer.observations.take().unwrap_or_default();
            if guess.is_some() {
                let others = trial(Some(GUESSES[1])).and_then(|other| other.0.observations);
                keep_agreed(&mut observations, &others.unwrap_or_default());
            } else {
                let entry = entry.and_then(|entry| analyzer.conclude(entry));
                self.add_errors(analyzer.verdict(entry).err().unwrap_or_default());
            }
            self.add_observations(observations);
            reached.extend(analyzer.functions.definitions());
        }
        outcome
    }

    fn add_observations(&mut self, observations: Vec<(Span, Observation)>) {
        for (span, observation) in observations {
            let known = self.observations.entry(span).or_default();
            if known.len() < MOST_OBSERVATIONS && !known.contains(&observation) {
                known.push(observation);
            }
        }
    }
}

/// Leaves out the element types that another guess does not confirm.
fn keep_agreed(own: &mut [(Span, Observation)], others: &[(Span, Observation)]) {
    let mut by_name = FxHashMap::<Span, Vec<&Observation>>::default();
    others.iter().rev().for_each(|(span, other)| by_name.entry(*span).or_default().push(other));
    for (span, observation) in own {
        let other = by_name.get_mut(span).and_then(Vec::pop);
        observation.text = agreed(&observation.text, other.map(|it| &*it.text));
        observation.call =
            observation.call.as_ref().map(|call| agreed(call, other.and_then(|it| it.call.as_deref())));
    }
}

fn agreed(text: &str, other: Option<&str>) -> String {
    let is_break = |it: char| !it.is_alphanumeric() && it != '_';
    let mut theirs = other.unwrap_or_default().split(is_break).filter_map(Element::from_name);
    let pieces = text.split_inclusive(is_break).map(|piece| {
        let (word, rest) = piece.split_at(piece.trim_end_matches(is_break).len());
        let Some(element) = Element::from_name(word) else { return piece.into() };
        // Where the other guess did not get as far, only a wide type can have come of this one.
        let is_certain = theirs.next().map_or(other.is_some() || element.bytes() < 8, |it| it == element);
        match is_certain {
            true => piece.into(),
            false if rest == "<" => rest.into(),
            false => format!("<>{rest}"),
        }
    });
    pieces.collect()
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

    /// Gives nothing if the function has no arguments to go by, or if the survey has done enough.
    fn try_as_entry(
        &mut self,
        function: &'a ast::Function,
        guess: Option<Guess>,
    ) -> Option<Checked<FunctionId>> {
        (self.operations <= crate::limits::OPERATIONS).then_some(())?;
        let arguments = function.prototype.parameters.iter().map(|it| self.assumed_argument(it, guess));
        let arguments = arguments.collect::<Option<Vec<_>>>()?;
        self.observations = Some(Vec::new());
        Some(self.program(function, &arguments, Results::Returned))
    }

    fn assumed_argument(&mut self, parameter: &'a ast::Parameter, guess: Option<Guess>) -> Option<Argument> {
        match (&parameter.annotation, &parameter.default) {
            (Some(annotation), _) => {
                self.assumed_type(annotation, guess, MOST_STRUCT_DEPTH).map(Argument::Typed)
            }
            (None, default) => match self.expression(default.as_ref()?) {
                Ok(Operand::Constant(constant, _)) => Some(Argument::Constant(constant)),
                _ => None,
            },
        }
    }

    fn assumed_type(
        &mut self,
        annotation: &'a Annotation,
        guess: Option<Guess>,
        depth: usize,
    ) -> Option<Type> {
        self.spend(annotation.span).ok()?;
        match self.open_pattern(annotation).ok().filter(|_| annotation.like.is_none())? {
            Pattern::Scalar(element) => Some(Type::scalar(element)),
            Pattern::String => Some(Type::String),
            Pattern::Shape => None,
            Pattern::Tensor(element, sizes) => {
                let size = |written: &'a ast::Expr| match self.wanted(written) {
                    Ok(wanted) => Some(wanted.size()),
                    Err(_) if is_marked(written) => Some(Size::Dynamic),
                    Err(_) => guess.map(|it| it.1),
                };
                let shape = sizes.iter().map(size).collect::<Option<_>>()?;
                Some(Type::Tensor(TensorType { element: element.or(guess.map(|it| it.0))?, shape }))
            }
            Pattern::Struct(definition) => {
                let field = |field: &'a ast::Field| {
                    let ty = self.assumed_type(field.annotation.as_ref()?, guess, depth.checked_sub(1)?)?;
                    let items = |count| {
                        (0..count).map(|it: usize| Field { name: it.to_string(), ty: ty.clone() }).collect()
                    };
                    let repeated = self
                        .repeat_count(field)
                        .ok()?
                        .map(|count| Type::structure(repeated_name(field, count), items(count)));
                    Some(Field { name: field.name.text.clone(), ty: repeated.unwrap_or(ty) })
                };
                let ty = Type::structure(
                    definition.name.text.clone(),
                    definition.fields.iter().map(field).collect::<Option<_>>()?,
                );
                build::check_struct(&ty, annotation.span).ok().map(|()| ty)
            }
        }
    }
}
