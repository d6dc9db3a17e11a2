//! The table of specialisations: who called each, what it gives, and whether it prints.

use super::tree::{Function, FunctionId, Program};
use super::{Argument, Checked, Constant, fail, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::limits;
use crate::model::Type;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// A callable's number and its arguments. A closure's captures come first, if it has any.
/// Last, for a function of the library, comes the program's call that led to it.
pub type Key = Arc<(u32, Vec<Argument>, Option<Span>)>;

/// The call that first needed a specialisation.
pub struct Origin<'a> {
    pub key: Key,
    pub name: &'a str,
    pub caller: Option<FunctionId>,
    pub call: Span,
}

impl Origin<'_> {
    pub fn arguments(&self) -> Vec<String> {
        let describe = |argument: &Argument| match argument {
            Argument::Typed(ty) => ty.to_string(),
            Argument::Constant(constant) => constant.to_string(),
        };
        self.key.1.iter().map(describe).collect()
    }
}

#[derive(Default)]
pub struct Specialisation<'a> {
    origin: Option<Origin<'a>>,
    /// How many calls lie between the entry and this one.
    depth: usize,
    /// Stated, or guessed from an annotation that leaves something open, or final.
    pub results: Option<Vec<Type>>,
    /// The first call that relied on `results` before the body was done.
    pub early_call: Option<Span>,
    pub function: Option<Function>,
    pub has_failed: bool,
    /// What a function of the library gives, if it does nothing else and that is a constant.
    pub constant: Option<Constant>,
    /// Where it prints, itself or through a callee.
    print: Option<Span>,
    callers: Vec<FunctionId>,
}

#[derive(Default)]
pub struct Functions<'a> {
    all: Vec<Specialisation<'a>>,
    by_key: FxHashMap<Key, FunctionId>,
    /// How many specialisations each definition has.
    counts: FxHashMap<Span, usize>,
    /// Calls from index notation: the caller, the callee and the place.
    quiet_calls: Vec<(Option<FunctionId>, FunctionId, Span)>,
    /// The innermost function whose analysis failed.
    pub failed: Option<FunctionId>,
}

impl<'a> std::ops::Index<FunctionId> for Functions<'a> {
    type Output = Specialisation<'a>;

    fn index(&self, id: FunctionId) -> &Self::Output {
        &self.all[id.0]
    }
}

impl std::ops::IndexMut<FunctionId> for Functions<'_> {
    fn index_mut(&mut self, id: FunctionId) -> &mut Self::Output {
        &mut self.all[id.0]
    }
}

impl<'a> Functions<'a> {
    pub fn find(&self, key: &Key) -> Option<FunctionId> {
        self.by_key.get(key).copied()
    }

    pub fn origin(&self, id: FunctionId) -> Option<&Origin<'a>> {
        self[id].origin.as_ref()
    }

    pub fn body(&self, id: FunctionId) -> &Function {
        self[id].function.as_ref().expect("it has been analysed")
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn is_called(&self, definition: Span) -> bool {
        self.counts.contains_key(&definition)
    }

    /// Those that have been specialised.
    pub fn definitions(&self) -> impl Iterator<Item = Span> {
        self.counts.keys().copied()
    }

    /// The callables that have a specialisation with an error.
    pub fn failures(&self) -> impl Iterator<Item = u32> {
        self.all.iter().filter(|it| it.has_failed).filter_map(|it| Some(it.origin.as_ref()?.key.0))
    }

    /// Starts a specialisation of the function that is defined at `definition`.
    pub fn begin(&mut self, origin: Origin<'a>, definition: Span) -> Checked<FunctionId> {
        let count = self.counts.entry(definition).or_default();
        *count += 1;
        let depth = origin.caller.map_or(0, |caller| self.all[caller.0].depth + 1);
        let (name, limit) = (origin.name, limits::SPECIALISATION_DEPTH);
        if depth.min(*count) > limit {
            let message = format!(
                "runaway specialisation: `{name}` is reached with new types or constants over {limit} calls deep"
            );
            return Err(Diagnostic::at(origin.call, message)
                .with_note("a recursion that changes them needs a constant condition to end it", None));
        }
        if self.all.len() >= limits::SPECIALISATIONS {
            return fail(
                origin.call,
                format!(
                    "the program needs more than the limit of {} specialisations",
                    limits::SPECIALISATIONS
                ),
            );
        }
        let id = FunctionId(self.all.len());
        self.by_key.insert(origin.key.clone(), id);
        self.all.push(Specialisation { origin: Some(origin), depth, ..Default::default() });
        Ok(id)
    }

    /// The constant that takes the place of a call. The function is then dropped, if that renumbers no other.
    pub fn take_constant(&mut self, id: FunctionId) -> Option<Constant> {
        let constant = self[id].constant.clone()?;
        if id.0 + 1 == self.all.len() {
            self.by_key.remove(&self.all.pop()?.origin?.key);
        }
        Some(constant)
    }

    /// Adds a function that sema has made up.
    pub fn add(&mut self, function: Function) -> FunctionId {
        self.all.push(Specialisation { function: Some(function), ..Default::default() });
        FunctionId(self.all.len() - 1)
    }

    pub fn note_call(
        &mut self,
        caller: Option<FunctionId>,
        callee: FunctionId,
        must_be_quiet: bool,
        span: Span,
    ) {
        self[callee].callers.extend(caller);
        if must_be_quiet {
            self.quiet_calls.push((caller, callee, span));
        }
    }

    pub fn note_print(&mut self, function: Option<FunctionId>, span: Span) {
        if let Some(function) = function {
            self[function].print.get_or_insert(span);
        }
    }

    /// Fails if index notation calls a function that prints. Recursion hides that until the end.
    pub fn check_quiet_calls(&mut self) -> Checked<()> {
        let mut printing: Vec<_> =
            (0..self.all.len()).map(FunctionId).filter(|&id| self[id].print.is_some()).collect();
        while let Some(callee) = printing.pop() {
            for caller in std::mem::take(&mut self[callee].callers) {
                if self[caller].print.is_none() {
                    self[caller].print = self[callee].print;
                    printing.push(caller);
                }
            }
        }
        let Some(&(caller, callee, span)) = self.quiet_calls.iter().find(|call| self[call.1].print.is_some())
        else {
            return Ok(());
        };
        self.failed = caller;
        Err(Diagnostic::at(span, "index notation may not print, but this call does")
            .with_note("it prints here", self[callee].print))
    }

    /// Adds the chain of calls that led to the function that failed. An error in the library moves to the program's call.
    pub fn explain(&self, mut error: Diagnostic) -> Diagnostic {
        error.notes.retain(|(_, span)| !span.is_some_and(library::contains));
        // The library may have called back into the program, as `grad` does.
        let (mut function, mut is_in_program) = (self.failed, false);
        while let Some(origin) = function.and_then(|id| self[id].origin.as_ref()) {
            let arguments = origin.arguments();
            let call = format!("{}({})", origin.name, arguments.join(", "));
            is_in_program |= origin.key.2.is_none();
            match origin.caller {
                _ if library::contains(origin.call) || is_in_program && origin.key.2.is_some() => {}
                _ if origin.key.2.is_some() => {
                    let is_given = |argument: &&String| *argument != library::NONE;
                    let given =
                        Vec::from_iter(arguments.iter().filter(is_given).map(String::as_str)).join(", ");
                    error = match origin.name.starts_with('_') || origin.name.contains(' ') {
                        true => Diagnostic::at(origin.call, error.message),
                        false => Diagnostic::at(
                            origin.call,
                            format!("in `{}({given})`: {}", origin.name, error.message),
                        ),
                    };
                }
                Some(_) => error = error.with_note(format!("in `{call}`, called here"), origin.call),
                None if !arguments.is_empty() => error = error.with_note(format!("in `{call}`"), None),
                None => {}
            }
            function = origin.caller;
        }
        error
    }

    pub fn into_program(self, entry: FunctionId) -> Program {
        let functions = self.all.into_iter().map(|each| each.function.expect("every body has been analysed"));
        Program { functions: functions.collect(), entry }
    }
}
