//! A function's own derivative: `def jvp f(x, y, dx)` or `def vjp f(x, y, dy)`.
//!
//! Either is enough. A rule is linear in its last arguments, so its own reverse derivative is the rule for the other mode.

use super::activity::holds_float;
use super::algebra::{broadcast_like, zeros_like};
use super::flatten::Flattener;
use super::writer::Writer;
use super::{Mode, Request};
use crate::diagnostics::{Span, counted};
use crate::sema::builtin::Arguments;
use crate::sema::call::Callable;
use crate::sema::constant::Array;
use crate::sema::operand::Operand;
use crate::sema::tree::{Block, Expr, FunctionId};
use crate::sema::{Analyzer, Argument, Checked, fail};

#[derive(Clone, Copy)]
pub struct Rule {
    mode: Mode,
    /// Where the function that it is for is defined.
    definition: Span,
}

impl<'a> Analyzer<'a> {
    fn rule_named(&mut self, function: &Callable, mode: Mode) -> Option<Callable<'a>> {
        let Callable::Function(_) = function else { return None };
        self.globals_at(function.span()).function(&format!("{} {}", mode.word(), function.name()))
    }

    pub(super) fn rule_of(&mut self, function: &Callable) -> Option<Rule> {
        let mode = [Mode::Forward, Mode::Reverse]
            .into_iter()
            .find(|&mode| self.rule_named(function, mode).is_some())?;
        Some(Rule { mode, definition: function.span() })
    }

    /// A rule must be for a function that has no other.
    pub fn check_rule(&mut self, name: &str, span: Span) -> Checked<()> {
        let Some((word, own)) = name.split_once(' ') else { return Ok(()) };
        match self.globals.function(own) {
            Some(function @ Callable::Function(_)) => match self.rule_of(&function) {
                Some(rule) if rule.mode.word() != word => {
                    fail(span, format!("`{own}` has a `jvp` already, which serves both modes"))
                }
                _ => Ok(()),
            },
            Some(_) => {
                fail(span, format!("`{own}` is a C function; call it in a `def`, and give that the rule"))
            }
            _ => fail(span, format!("this is the derivative of `{own}`, but the program has no `def {own}`")),
        }
    }

    /// A function that takes the arguments of a specialisation, its results and the seeds, and applies its rule.
    fn specialise_rule(&mut self, id: FunctionId, mode: Mode) -> Checked<FunctionId> {
        if let Some(&rule) = self.derivatives.rules.get(&id) {
            return Ok(rule);
        }
        let key = self.functions.origin(id).expect("it is a specialisation").key.clone();
        let function = self.callables.get(key.0).clone();
        let rule = self.rule_named(&function, mode).expect("it has that rule");
        let (span, results) =
            (key.2.unwrap_or(rule.span()), self.functions[id].results.clone().unwrap_or_default());
        let typed = Vec::from_iter(
            key.1.iter().filter_map(|it| if let Argument::Typed(ty) = it { Some(ty.clone()) } else { None }),
        );
        let parameters =
            [&typed[..], &results, if mode == Mode::Forward { &typed } else { &results }].concat();
        let specialised =
            self.made_up_function(rule.name(), parameters, span, |analyzer, parameters, block| {
                let (own, rest) = parameters.split_at(typed.len());
                let (results, seeds) = rest.split_at(results.len());
                // A weak number in the library is no parameter at run time, but has a derivative like any other.
                let is_slot =
                    Vec::from_iter(function.parameters().iter().map(|parameter| !parameter.is_const));
                let (mut given, mut tangents) = (own.iter(), seeds.iter());
                let (mut arguments, mut slots, mut models) = (Vec::new(), Vec::new(), Vec::new());
                for (argument, is_slot) in key.1.iter().zip(is_slot) {
                    let model = matches!(argument, Argument::Typed(_)).then(|| given.next()).flatten();
                    arguments.push(match (argument, model) {
                        (Argument::Constant(constant), _) => Operand::Constant(constant.clone(), span),
                        (_, model) => Operand::Typed(model.expect("it is passed").clone()),
                    });
                    let tangent = model.and_then(|_| tangents.next()).cloned();
                    slots.extend(
                        is_slot
                            .then(|| tangent.map_or(Operand::array(Array::whole(0), span), Operand::Typed)),
                    );
                    models.extend((is_slot || model.is_some()).then_some((is_slot, model)));
                }
                if mode == Mode::Forward {
                    models = results.iter().map(|result| (true, Some(result))).collect();
                } else {
                    slots = seeds.iter().cloned().map(Operand::Typed).collect();
                }
                arguments.extend(results.iter().cloned().map(Operand::Typed).chain(slots));
                analyzer.apply_rule(&rule, arguments, models, span, block)
            })?;
        self.finish()?;
        self.represent_new_functions()?;
        self.derivatives.rules.insert(id, specialised);
        Ok(specialised)
    }

    /// Gives a derivative like each model that there is. The rule gives a value for each that is flagged.
    fn apply_rule(
        &mut self,
        rule: &Callable<'a>,
        positional: Vec<Operand>,
        models: Vec<(bool, Option<&Expr>)>,
        span: Span,
        block: &mut Block,
    ) -> Checked<Vec<Expr>> {
        let (name, count) = (rule.name(), positional.len());
        let (seeds, found) =
            if name.starts_with("jvp") { ("argument", "result") } else { ("result", "argument") };
        if rule.parameters().len() != count {
            let wanted = counted(count, "parameter");
            return fail(
                span,
                format!(
                    "`{name}` needs {wanted}: the function's arguments, its results, and a derivative for each {seeds}"
                ),
            );
        }
        let callee = self.function_value(rule.clone(), Vec::new(), span)?;
        let outcome = self.apply(callee, Arguments { positional, keywords: Vec::new() }, span)?;
        let (values, count) =
            (self.perform(outcome, span, block), models.iter().filter(|model| model.0).count());
        if values.len() != count {
            return fail(
                span,
                format!("`{name}` must give {}: a derivative for each {found}", counted(count, "value")),
            );
        }
        let (mut values, mut derivatives) = (values.into_iter(), Vec::new());
        for (is_given, model) in models {
            match (is_given.then(|| values.next()).flatten(), model) {
                (Some(value), Some(model)) if holds_float(&model.ty) || model.ty.has_extended() => {
                    let value = self.assigned(value, &model.ty, span)?;
                    let is_fitted =
                        model.ty.as_tensor().is_none() || value.ty == model.ty && !model.ty.is_dynamic();
                    derivatives.push(if is_fitted { value } else { broadcast_like(value, model) });
                }
                (_, model) => derivatives.extend(model.cloned()),
            }
        }
        Ok(derivatives)
    }
}

impl Writer<'_, '_> {
    /// Takes an atom for each leaf of a call's arguments and results, and the seeds. Gives the other side's derivatives.
    pub fn follow_rule(
        &mut self,
        id: FunctionId,
        rule: Rule,
        mode: Mode,
        [arguments, results, seeds]: [Vec<Expr>; 3],
    ) -> Checked<Vec<Expr>> {
        let (span, mut function) = (self.span, self.analyzer.specialise_rule(id, rule.mode)?);
        let mut atoms = [&arguments[..], &results].concat();
        if rule.mode != mode {
            let slots = if rule.mode == Mode::Forward { arguments } else { results };
            let wanted = atoms.iter().map(|_| false).chain(slots.iter().map(|_| true)).collect();
            atoms.extend(slots.iter().map(|slot| self.bind(zeros_like(slot))));
            // A linear function's `jvp` is the function itself, whose reverse must come from its body.
            let bypassed = (rule.mode == Mode::Forward).then_some(rule.definition);
            let request = Request {
                of: function,
                mode: Mode::Reverse,
                wanted,
                gives_results: false,
                is_quiet: true,
                bypassed,
            };
            function = self.analyzer.shared_request(request);
        }
        atoms.extend(seeds.clone());
        let flattener = if rule.mode == mode {
            Flattener::for_rule(self, &seeds)
        } else {
            Flattener::new(self, Vec::new())
        };
        let found = flattener.inline_whole(function, atoms);
        self.span = span;
        found
    }
}
