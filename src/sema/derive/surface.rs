//! The built-ins that `library/derivatives.toy` makes `grad` and its like of.

use super::activity::holds_float;
use super::{Mode, Request};
use crate::diagnostics::Span;
use crate::model::{Class, Type};
use crate::sema::build::{self, Lets};
use crate::sema::builtin::Arguments;
use crate::sema::call::{Callable, Capture, Outcome};
use crate::sema::constant::Array;
use crate::sema::operand::{Operand, describe};
use crate::sema::tree::{Block, Call, Callee, Expr, Function, FunctionId, StatementKind};
use crate::sema::{Analyzer, Checked, Frame, counted, fail};
use crate::syntax::ast::Name;

impl<'a> Analyzer<'a> {
    /// `_of_first(transform, f)` is a function, for which `(x, rest…)` means `transform(|x| f(x, rest…), x)`.
    pub fn of_first(&mut self, transform: Operand, function: Operand, span: Span) -> Checked<Operand> {
        expect_function(&function)?;
        let fields = vec![("transform".into(), transform.settle()?), ("function".into(), function.settle()?)];
        self.function_value(Callable::OfFirst, fields, span)
    }

    pub fn apply_of_first(
        &mut self,
        callee: Expr,
        Arguments { mut positional, keywords }: Arguments<'a>,
        span: Span,
    ) -> Checked<Outcome> {
        if positional.is_empty() {
            return fail(
                span,
                "a derivative needs a first argument, without a keyword, at which it is taken",
            );
        }
        let mut lets = Lets::default();
        let callee = self.once(callee, &mut lets);
        let [transform, function] = [0, 1].map(|field| build::field(callee.clone(), field, span));
        let point = self.evaluated(positional.remove(0), &mut lets);
        let (mut fields, mut rest, mut names) = (vec![("function".into(), function)], Vec::new(), Vec::new());
        for (name, value) in positional
            .into_iter()
            .map(|it| (None, it))
            .chain(keywords.into_iter().map(|it| (Some(it.0), it.1)))
        {
            let constant =
                if let Operand::Constant(constant, _) = &value { Some(constant.clone()) } else { None };
            if constant.is_none() {
                fields.push((rest.len().to_string(), value.settle()?));
            }
            rest.push(Capture { name: name.map_or("", |name| &name.text), span, constant });
            names.push(name);
        }
        let positional = vec![self.function_value(Callable::Partial(rest, names), fields, span)?, point];
        let outcome =
            self.apply(Operand::Typed(transform), Arguments { positional, keywords: Vec::new() }, span)?;
        Ok(outcome.after(lets))
    }

    /// Calls a function with the rest of its arguments, which are constants or else the next fields of `callee`.
    pub fn apply_partial(
        &mut self,
        callee: Expr,
        rest: Vec<Capture<'a>>,
        names: Vec<Option<&'a Name>>,
        mut arguments: Arguments<'a>,
    ) -> Checked<Outcome> {
        let (span, mut lets) = (callee.span, Lets::default());
        let callee = self.once(callee, &mut lets);
        let mut fields = (0..).map(|field| Operand::Typed(build::field(callee.clone(), field, span)));
        let function = fields.next().expect("it comes first");
        for (Capture { constant, .. }, name) in rest.into_iter().zip(names) {
            let value = constant
                .map(|it| Operand::Constant(it, span))
                .or_else(|| fields.next())
                .expect("it has a field");
            match name {
                Some(name) => arguments.keywords.push((name, value)),
                None => arguments.positional.push(value),
            }
        }
        Ok(self.apply(function, arguments, span)?.after(lets))
    }

    /// `_forward(f, x, seed)` or `_reverse(f, x, seed)`. With no seed, `f` must give a scalar, and the seed is 1.
    pub fn derivative(&mut self, mode: Mode, mut arguments: Arguments, span: Span) -> Checked<Outcome> {
        let span = self.frame.site.unwrap_or(span);
        let [gives_results, is_quiet] =
            ["value", "quiet"].map(|flag| arguments.keyword(flag).and_then(Operand::as_bool) == Some(true));
        expect_function(&arguments.positional[0])?;
        let (function, point) = (arguments.next().settle()?, arguments.next().settle()?);
        check_differentiable(&point.ty, "the argument", span)?;
        let types = vec![function.ty.clone(), point.ty.clone()];
        let of = self.made_up_function("function", types.clone(), span, |analyzer, parameters, block| {
            let [function, point] = [0, 1].map(|it| Operand::Typed(parameters[it].clone()));
            let outcome = analyzer.apply(
                function,
                Arguments { positional: vec![point], keywords: Vec::new() },
                span,
            )?;
            analyzer.perform(outcome, span, block).into_iter().map(Operand::settle).collect()
        })?;
        let result = match &self.functions.body(of).results[..] {
            [result] => result.clone(),
            all => {
                return fail(
                    span,
                    format!(
                        "a derivative needs a function with one result, but this gives {}",
                        counted(all.len(), "value")
                    ),
                );
            }
        };
        let seed = arguments.positional.pop();
        if seed.is_none()
            && !result.as_tensor().is_some_and(|ty| ty.shape.is_empty() && ty.element.is_float())
        {
            let hint = if holds_float(&result) { "; take its `sum`, or use `jacobian` or `vjp`" } else { "" };
            return fail(
                span,
                format!(
                    "a gradient needs a function that gives a real scalar, but this gives {}{hint}",
                    describe(&result)
                ),
            );
        }
        check_differentiable(&result, "the result", span)?;
        let (seeded, found) = if mode == Mode::Forward { (&point.ty, &result) } else { (&result, &point.ty) };
        let seed = self.assigned(seed.unwrap_or(Operand::array(Array::whole(1), span)), seeded, span)?;

        let wanted = [(&function, false), (&point, true)]
            .into_iter()
            .flat_map(|(it, is_wanted)| vec![is_wanted; represented_leaves(&it.ty)]);
        let request = Request { of, mode, wanted: wanted.collect(), gives_results, is_quiet, bypassed: None };
        let results =
            Vec::from_iter(gives_results.then(|| result.clone()).into_iter().chain([found.clone()]));
        let callee = Callee::Function(self.add_request(
            request,
            [types, vec![seed.ty.clone()]].concat(),
            results.clone(),
        ));
        Ok(Outcome::of_call(Call { callee, arguments: vec![function, point, seed] }, results, span))
    }

    /// A function that gives what `body` does. Its calls count as those of the function that is being analysed.
    pub(super) fn made_up_function(
        &mut self,
        name: &str,
        parameters: Vec<Type>,
        span: Span,
        body: impl FnOnce(&mut Self, &[Expr], &mut Block) -> Checked<Vec<Expr>>,
    ) -> Checked<FunctionId> {
        let frame = Frame {
            function: self.frame.function,
            in_index_notation: self.frame.in_index_notation,
            ..Frame::default()
        };
        let function = self.in_frame(frame, |analyzer| {
            let ids =
                Vec::from_iter(parameters.iter().map(|ty| analyzer.new_variable(None, ty.clone(), span)));
            let (reads, mut block) =
                (ids.iter().zip(parameters).map(|(&id, ty)| build::variable(id, ty, span)), Block::new());
            let values = body(analyzer, &Vec::from_iter(reads), &mut block)?;
            let (results, variables) = (
                values.iter().map(|it| it.ty.clone()).collect(),
                std::mem::take(&mut analyzer.frame.variables),
            );
            block.push(build::statement(StatementKind::Return(values), span));
            Checked::Ok(Function {
                name: name.into(),
                span,
                parameters: ids,
                results,
                variables,
                body: block,
            })
        })?;
        Ok(self.functions.add(function))
    }
}

/// A complex tensor will have become two.
fn represented_leaves(ty: &Type) -> usize {
    ty.leaves().iter().map(|leaf| 1 + usize::from(leaf.element().is_some_and(|it| it.is_complex()))).sum()
}

fn expect_function(given: &Operand) -> Checked<()> {
    match given.callable() {
        Some(_) => Ok(()),
        None => fail(given.span(), format!("a derivative needs a function, not {given}")),
    }
}

fn check_differentiable(ty: &Type, role: &str, span: Span) -> Checked<()> {
    let elements = Vec::from_iter(ty.leaves().iter().filter_map(Type::element));
    let hint = match elements.iter().find(|it| it.is_extended() && it.class() >= Class::Float) {
        Some(element) if element.is_complex() => "; use its real and imaginary parts",
        Some(_) => "; cast it to f32",
        None if holds_float(ty) => return Ok(()),
        None => "",
    };
    fail(span, format!("{role} of a derivative must hold f32 or f64, but it is {}{hint}", describe(ty)))
}
