//! The names that a function declares, in their nested blocks.

use super::constant::Constant;
use super::operand::Operand;
use super::tree::{Expr, VariableId};
use super::{Checked, build};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Type};
use rustc_hash::FxHashMap;

#[derive(Clone)]
pub enum Meaning {
    Variable(VariableId, Type),
    /// An index, a capture or a loop's item, which is read by evaluating this.
    ReadOnly(Expr),
    /// A size name whose value is known only at run time.
    Size(VariableId),
    Constant(Constant),
}

impl Meaning {
    pub fn operand(&self, span: Span) -> Operand {
        match self {
            Self::Variable(id, ty) => Operand::Typed(build::variable(*id, ty.clone(), span)),
            Self::ReadOnly(expr) => Operand::Typed(Expr { span, ..expr.clone() }),
            Self::Size(id) => Operand::Typed(build::variable(*id, Type::scalar(Element::I64), span)),
            Self::Constant(constant) => Operand::Constant(constant.clone(), span),
        }
    }

    fn is_function(&self) -> bool {
        match self {
            Self::Variable(_, ty) | Self::ReadOnly(Expr { ty, .. }) => {
                matches!(ty, Type::Struct(record) if record.callable.is_some())
            }
            Self::Size(_) | Self::Constant(_) => false,
        }
    }
}

#[derive(Clone)]
pub struct Binding<'a, M = Meaning> {
    pub name: &'a str,
    pub span: Span,
    pub meaning: M,
}

pub struct Scopes<'a, M = Meaning> {
    /// Every binding in scope, outermost first.
    bindings: Vec<Binding<'a, M>>,
    /// The positions in `bindings` of each name.
    positions: FxHashMap<&'a str, Vec<usize>>,
    /// Where the innermost block's bindings begin.
    block_start: usize,
}

impl<M> Default for Scopes<'_, M> {
    fn default() -> Self {
        Self { bindings: Vec::new(), positions: FxHashMap::default(), block_start: 0 }
    }
}

impl<'a> Scopes<'a> {
    /// The binding that a call sees.
    pub fn find_function(&self, name: &str) -> Option<&Binding<'a>> {
        self.all(name).find(|binding| binding.meaning.is_function())
    }
}

impl<'a, M> Scopes<'a, M> {
    /// An empty block inside one that has these bindings.
    pub fn inside(outer: impl IntoIterator<Item = Binding<'a, M>>) -> Self {
        let mut scopes = Self::default();
        outer.into_iter().for_each(|binding| scopes.push(binding));
        scopes.block_start = scopes.bindings.len();
        scopes
    }

    fn push(&mut self, binding: Binding<'a, M>) {
        self.positions.entry(binding.name).or_default().push(self.bindings.len());
        self.bindings.push(binding);
    }

    pub fn declare(&mut self, binding: Binding<'a, M>) -> Checked<()> {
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
    fn all(&self, name: &str) -> impl Iterator<Item = &Binding<'a, M>> {
        self.positions.get(name).into_iter().flatten().rev().map(|&position| &self.bindings[position])
    }

    pub fn find(&self, name: &str) -> Option<&Binding<'a, M>> {
        self.all(name).next()
    }

    /// Starts a block, and gives what [`Self::close_block`] needs to end it.
    pub fn open_block(&mut self) -> usize {
        std::mem::replace(&mut self.block_start, self.bindings.len())
    }

    pub fn close_block(&mut self, outer_start: usize) {
        for binding in self.bindings.drain(self.block_start..) {
            self.positions.entry(binding.name).or_default().pop();
        }
        self.block_start = outer_start;
    }

    pub fn names(&self) -> impl Iterator<Item = &'a str> {
        self.bindings.iter().map(|binding| binding.name)
    }

    pub fn innermost_block(&self) -> &[Binding<'a, M>] {
        &self.bindings[self.block_start..]
    }
}
