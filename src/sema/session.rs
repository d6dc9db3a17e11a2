//! Analysis one statement at a time, for the REPL.
//!
//! Each statement becomes a program. Its entry takes the session's variables, and returns the
//! values to show followed by the variables that the statement declares or assigns.

use super::call::Callables;
use super::globals::{Global, Globals};
use super::operand::Operand;
use super::scopes::{Binding, Meaning, Scopes};
use super::tree::{Block, Function, Program, StatementKind};
use super::{Analyzer, Argument, Checked, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Type};
use crate::syntax::ast;

/// What earlier inputs have defined.
#[derive(Default)]
pub struct Session<'a> {
    globals: Globals<'a>,
    /// Outlives each analysis, because the types of function values number these.
    callables: Callables<'a>,
    names: Vec<Kept<'a>>,
}

/// A variable, or a size name that an annotation has bound.
pub struct Kept<'a> {
    pub name: &'a str,
    pub holds: Argument,
    span: Span,
    is_size: bool,
}

/// How a statement's program connects to the session.
pub struct Step<'a> {
    /// The variable that each parameter stands for.
    pub inputs: Vec<&'a str>,
    /// The variable that each of the last results goes to. Those before are a bare expression's.
    pub outputs: Vec<&'a str>,
    declared: Vec<Kept<'a>>,
    is_const: bool,
}

impl<'a> Session<'a> {
    /// Adds an item, in place of anything that has its name.
    pub fn define(&mut self, item: &'a ast::Item) {
        if let Some(name) = self.globals.add(item) {
            self.names.retain(|kept| kept.name != name.text);
        }
    }

    pub fn names(&self) -> &[Kept<'a>] {
        &self.names
    }

    /// The functions and constants.
    pub fn item_names(&self) -> impl Iterator<Item = &'a str> {
        self.globals.names()
    }

    /// The session's latest function, constant or struct of this name.
    pub fn item(&self, name: &str) -> Option<Span> {
        match self.globals.values.get(name) {
            Some(Global::Function(callable)) => Some(callable.span()),
            Some(Global::Unevaluated(constant)) => Some(constant.span),
            _ => self.globals.structs.get(name).map(|definition| definition.span),
        }
    }

    /// Adds a variable whose value comes from outside.
    pub fn declare(&mut self, name: &'a str, ty: Type, span: Span) {
        self.names.retain(|kept| kept.name != name);
        self.names.push(Kept { name, holds: Argument::Typed(ty), span, is_size: false });
    }

    pub fn struct_names(&self) -> impl Iterator<Item = &'a str> {
        self.globals.structs.keys().copied()
    }

    /// Changes nothing that a later statement can see, until [`Self::commit`].
    pub fn analyze(&mut self, statement: &'a ast::Statement) -> Result<(Program, Step<'a>), Vec<Diagnostic>> {
        let mut analyzer = Analyzer::new(self.globals.clone());
        // A struct may have been defined again since a variable was made.
        analyzer.frame.receives_arguments = true;
        analyzer.callables = std::mem::take(&mut self.callables);
        let analysed = analyzer.session_entry(&self.names, statement).and_then(|(function, step)| {
            analyzer.finish()?;
            let entry = analyzer.functions.add(function);
            Ok((analyzer.conclude(entry)?, step))
        });
        self.callables = std::mem::take(&mut analyzer.callables);
        let (entry, step) = analyzer.verdict(analysed)?;
        Ok((analyzer.into_program(entry), step))
    }

    /// Keeps the names that a statement has declared. Functions can see a `const`.
    pub fn commit(&mut self, step: Step<'a>) {
        for new in step.declared {
            self.names.retain(|kept| kept.name != new.name);
            match new.holds {
                Argument::Constant(constant) if step.is_const => {
                    self.globals.add_constant(new.name, constant)
                }
                _ => self.names.push(new),
            }
        }
    }
}

impl<'a> Analyzer<'a> {
    fn session_entry(
        &mut self,
        names: &[Kept<'a>],
        statement: &'a ast::Statement,
    ) -> Checked<(Function, Step<'a>)> {
        let span = statement.span;
        let earlier: Vec<Binding> = names.iter().map(|kept| self.revive(kept)).collect();
        self.frame.scopes = Scopes::inside(earlier.iter().cloned());

        let mut body = Block::new();
        let shown = match &statement.kind {
            ast::StatementKind::Expr(expr) => self.values(std::slice::from_ref(expr), &mut body)?,
            _ => self.statements(std::slice::from_ref(statement), &mut body).map(|_| Vec::new())?,
        };
        if let Some((_, span)) = self.frame.returns.first() {
            return fail(*span, "`return` belongs inside a function");
        }

        let declared = self.frame.scopes.innermost_block();
        let variable = |binding: &Binding<'a>| match binding.meaning {
            Meaning::Variable(id, _) | Meaning::Size(id) => Some((binding.name, id)),
            _ => None,
        };
        let (inputs, parameters): (Vec<_>, Vec<_>) = earlier.iter().filter_map(variable).unzip();
        let assigned =
            earlier.iter().filter_map(variable).filter(|(_, id)| self.frame.variables[id.0].assigned);
        let (outputs, changed): (Vec<_>, Vec<_>) =
            assigned.chain(declared.iter().filter_map(variable)).unzip();
        let changed = changed
            .into_iter()
            .map(|id| Ok(build::variable(id, self.frame.variables[id.0].ty.clone(), span)));
        let values: Vec<_> = shown.into_iter().map(Operand::settle).chain(changed).collect::<Checked<_>>()?;

        let results = values.iter().map(|value| value.ty.clone()).collect();
        body.push(build::statement(StatementKind::Return(values), span));
        let is_const = matches!(statement.kind, ast::StatementKind::Const(_));
        let step = Step { inputs, outputs, declared: declared.iter().filter_map(keep).collect(), is_const };
        let variables = std::mem::take(&mut self.frame.variables);
        Ok((Function { name: "input".into(), span, parameters, results, variables, body }, step))
    }

    fn revive(&mut self, &Kept { name, ref holds, span, is_size }: &Kept<'a>) -> Binding<'a> {
        let meaning = match holds {
            Argument::Constant(constant) => Meaning::Constant(constant.clone()),
            Argument::Typed(ty) if is_size => Meaning::Size(self.new_variable(Some(name), ty.clone(), span)),
            Argument::Typed(ty) => {
                Meaning::Variable(self.new_variable(Some(name), ty.clone(), span), ty.clone())
            }
        };
        Binding { name, span, meaning }
    }
}

fn keep<'a>(binding: &Binding<'a>) -> Option<Kept<'a>> {
    let holds = match &binding.meaning {
        Meaning::Variable(_, ty) => Argument::Typed(ty.clone()),
        Meaning::Constant(constant) => Argument::Constant(constant.clone()),
        Meaning::Size(_) => Argument::Typed(Type::scalar(Element::I64)),
        Meaning::ReadOnly(_) => return None,
    };
    Some(Kept {
        name: binding.name,
        holds,
        span: binding.span,
        is_size: matches!(binding.meaning, Meaning::Size(_)),
    })
}
