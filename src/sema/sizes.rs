//! The size names in annotations: declaring them, and checking at run time what they demand.
//!
//! ```text
//! def f(a: <?N>, b: <N + 1>) { … }      =>      N = length(a); same_length(length(b), N + 1); …
//! ```

use super::annotation::{Pattern, Slot};
use super::constant::{Array, Constant};
use super::operand::Operand;
use super::scopes::{Binding, Meaning};
use super::tree::{Block, Expr, ExprKind, StatementKind};
use super::{Analyzer, Checked, build};
use crate::model::{Element, Size, Type};
use crate::syntax::ast;

/// What an annotation or a shape says of one axis.
pub enum Wanted {
    Constant(usize),
    /// An `i64`.
    Computed(Expr),
    Any,
}

impl Wanted {
    pub fn of(size: Operand) -> Checked<Self> {
        match size {
            Operand::Typed(_) => size.scalar_index("a size").map(Self::Computed),
            _ => size.constant_size().map(Self::Constant),
        }
    }

    /// A shape, and the `i64` for each of its axes that is computed.
    pub fn split(all: Vec<Self>) -> (Vec<Size>, Vec<Expr>) {
        let shape = all.iter().map(Self::size).collect();
        (
            shape,
            all.into_iter()
                .filter_map(|it| if let Self::Computed(size) = it { Some(size) } else { None })
                .collect(),
        )
    }

    pub fn size(&self) -> Size {
        match *self {
            Self::Constant(size) => Size::Known(size),
            _ => Size::Dynamic,
        }
    }
}

/// Each size in a slot's annotation, with the axis that it describes and the size of that.
fn axes<'a>(slot: &Slot<'a>) -> Vec<(&'a ast::Expr, usize, Size)> {
    let written = slot.annotation.and_then(|annotation| annotation.sizes.as_deref()).unwrap_or_default();
    let shape = slot.value.tensor_type().map(|ty| ty.shape).filter(|shape| shape.len() == written.len());
    written
        .iter()
        .zip(shape.unwrap_or_default())
        .enumerate()
        .map(|(axis, (it, size))| (it, axis, size))
        .collect()
}

pub fn is_marked(size: &ast::Expr) -> bool {
    matches!(size.kind, ast::ExprKind::RunTimeSize(_))
}

/// The `N` of `N` or of `?N`.
pub fn size_name(size: &ast::Expr) -> Option<&str> {
    match &size.kind {
        ast::ExprKind::RunTimeSize(name) => name.as_ref()?.as_name(),
        _ => size.as_name(),
    }
}

impl<'a> Analyzer<'a> {
    /// A `?N` hides a constant of the file, where a plain `N` would stand for it.
    pub fn new_size_name(&self, size: &'a ast::Expr) -> Option<&'a str> {
        size_name(size).filter(|name| match is_marked(size) {
            true => self.frame.scopes.find(name).is_none(),
            false => !self.is_declared(name, size.span),
        })
    }

    /// Declares the new names in the innermost block. One is a constant unless it meets a run-time size anywhere.
    pub fn declare_size_names<'s>(&mut self, slots: impl IntoIterator<Item = &'s Slot<'a>>) -> Checked<()>
    where
        'a: 's,
    {
        let mut all: Vec<_> = slots.into_iter().flat_map(axes).collect();
        all.sort_by_key(|&(written, _, size)| !is_marked(written) && size != Size::Dynamic);
        for (written, _, size) in all {
            match (self.new_size_name(written), size) {
                (None, _) => {}
                (Some(name), Size::Known(size)) if !is_marked(written) => {
                    let meaning = Meaning::Constant(Constant::Array(Array::whole(size as i128)));
                    self.frame.scopes.declare(Binding { name, span: written.span, meaning })?;
                }
                (Some(_), _) => self.declare_run_time_size(written)?,
            }
        }
        Ok(())
    }

    /// It has no value until [`Self::tie_sizes`] gives it one.
    pub fn declare_run_time_size(&mut self, written: &'a ast::Expr) -> Checked<()> {
        let Some(name) = self.new_size_name(written) else { return Ok(()) };
        let id = self.new_variable(Some(name), Type::scalar(Element::I64), written.span);
        self.frame.unset_sizes.insert(id);
        self.frame.scopes.declare(Binding { name, span: written.span, meaning: Meaning::Size(id) })
    }

    /// Declares each `?N` among these annotations, for a look at them that has no values.
    pub fn declare_marked_sizes(
        &mut self,
        annotations: impl Iterator<Item = &'a Option<ast::Annotation>>,
    ) -> Checked<()> {
        let sizes = annotations.flatten().filter_map(|annotation| annotation.sizes.as_ref()).flatten();
        sizes.filter(|size| is_marked(size)).try_for_each(|size| self.declare_run_time_size(size))
    }

    /// Whether a size is marked as a run-time one, or is made of a name that is.
    pub fn is_run_time_size(&self, size: &ast::Expr) -> bool {
        let binding = size.as_name().and_then(|name| self.frame.scopes.find(name));
        is_marked(size)
            || binding.is_some_and(|binding| matches!(binding.meaning, Meaning::Size(_)))
            || size.kind.children().into_iter().any(|part| self.is_run_time_size(part))
    }

    pub fn wanted(&mut self, written: &'a ast::Expr) -> Checked<Wanted> {
        match &written.kind {
            ast::ExprKind::RunTimeSize(Some(name)) if self.new_size_name(written).is_none() => {
                self.expression(name)?.scalar_index("a size").map(Wanted::Computed)
            }
            ast::ExprKind::RunTimeSize(_) => Ok(Wanted::Any),
            _ => Wanted::of(self.expression(written)?),
        }
    }

    /// Adds the statements that give run-time size names their values, and that check the other sizes.
    ///
    /// Each value conforms to its annotation, and is a variable or a field of one.
    pub fn tie_sizes(&mut self, mut slots: Vec<Slot<'a>>, block: &mut Block) -> Checked<()> {
        slots.retain(|slot| matches!(&slot.value, Operand::Typed(value) if value.ty.is_dynamic()));
        self.declare_size_names(&slots)?;
        let mut others = Vec::new();
        for slot in &slots {
            let value = slot.value.clone().settle()?;
            for (written, axis, _) in axes(slot).into_iter().filter(|axis| axis.2 == Size::Dynamic) {
                let length = build::length(value.clone(), axis, written.span);
                match size_name(written).and_then(|name| self.frame.scopes.find(name)).map(|it| &it.meaning) {
                    Some(&Meaning::Size(id)) if self.frame.unset_sizes.remove(&id) => {
                        let origin =
                            if is_marked(written) { written.span } else { self.frame.origins.of(&value) };
                        self.frame.origins.set(id, origin);
                        block.push(build::statement(StatementKind::Let(id, length), written.span));
                    }
                    _ => others.push((written, length)),
                }
            }
            if let Some(Pattern::Struct(definition)) =
                slot.annotation.map(|it| self.open_pattern(it)).transpose()?
            {
                self.in_signature(&[], |analyzer| {
                    analyzer.tie_sizes(field_slots(&value, definition), block)
                })?;
            }
        }
        for (written, length) in others {
            if let Wanted::Computed(wanted) = self.wanted(written)? {
                self.temporary(build::same_length(length, wanted, written.span), block);
            }
        }
        Ok(())
    }
}

/// A slot for each field of a struct, or for each item of one that is repeated.
fn field_slots<'a>(whole: &Expr, definition: &'a ast::Struct) -> Vec<Slot<'a>> {
    let parts = |whole: &Expr| match &whole.ty {
        Type::Struct(record) => {
            (0..record.fields.len()).map(|at| build::field(whole.clone(), at, whole.span)).collect()
        }
        _ => Vec::new(),
    };
    let slots = parts(whole).into_iter().zip(&definition.fields).flat_map(|(value, field)| {
        let items = if field.count.is_some() { parts(&value) } else { vec![value] };
        items.into_iter().map(|item| Slot::of_field(field, Operand::Typed(item)))
    });
    slots.collect()
}

/// The length of one axis of a value, in a form that reads only the sizes of variables.
pub fn length_from_variables(value: &Expr, axis: usize) -> Option<Expr> {
    let shape = &build::tensor_type(value).shape;
    match shape[axis] {
        Size::Known(size) => Some(build::integer(size as i64, value.span)),
        Size::Dynamic => match value.kind {
            ExprKind::Variable(_) | ExprKind::Field(..) if build::is_simple(value) => {
                Some(build::length(value.clone(), axis, value.span))
            }
            _ => source_of_axis(value, axis).and_then(|(operand, axis)| length_from_variables(operand, axis)),
        },
    }
}

/// The operand from which a value takes one of its dynamic axes unchanged, and that operand's axis.
pub fn source_of_axis(value: &Expr, axis: usize) -> Option<(&Expr, usize)> {
    use build::rank;
    // Axes after those that an operation changes keep their places, counted from the end.
    let from_end = |operand: &Expr| (axis + rank(operand)).checked_sub(rank(value));
    let (operand, own): (&Expr, _) = match &value.kind {
        ExprKind::Elementwise(_, operands) => {
            let has_axis = |it: &&Expr| {
                from_end(it).is_some_and(|own| build::tensor_type(it).shape[own] == Size::Dynamic)
            };
            operands.iter().find(has_axis).map(|operand| (operand, from_end(operand)))?
        }
        ExprKind::Cast(operand) | ExprKind::Cumsum { operand, .. } => (operand, Some(axis)),
        ExprKind::Transpose { operand, axes } => (operand, Some(axes[axis])),
        ExprKind::Slice { operand, start: None, stop: None, step: 1 | -1, .. } => (operand, Some(axis)),
        ExprKind::Slice { operand, axis: sliced, .. } => (operand, (axis != *sliced).then_some(axis)),
        ExprKind::NewAxis { operand, axis: first } | ExprKind::Take { operand, axis: first, .. }
            if axis < *first =>
        {
            (operand, Some(axis))
        }
        ExprKind::Take { axis: first, index, .. } if axis < first + rank(&index.offset) => {
            (&index.offset, Some(axis - first))
        }
        ExprKind::NewAxis { operand, .. } | ExprKind::Take { operand, .. } => (operand, from_end(operand)),
        ExprKind::Reduce { operand, axes, .. } => {
            (operand, (0..rank(operand)).filter(|own| !axes.contains(own)).nth(axis))
        }
        _ => return None,
    };
    Some((operand, own?))
}
