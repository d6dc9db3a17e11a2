//! A stack of tensors in the generated code, for what cannot be counted ahead.

use super::algebra::*;
use super::writer::Writer;
use crate::model::{Element, Elementwise, Size, Type};
use crate::sema::build;
use crate::sema::tree::{Block, Expr, ExprKind, StatementKind};

/// Tensors of one element type have their own memory, and the rest are kept as `i64`, as are lengths.
pub struct Journal {
    own: Stack,
    integers: Stack,
}

struct Stack {
    elements: Expr,
    top: Expr,
}

impl Journal {
    pub fn new(writer: &mut Writer, element: Element) -> Self {
        let [own, integers] = [element, Element::I64].map(|element| Stack {
            elements: writer.mutable(broadcast(scalar(0.0, element, writer.span), &[Size::Dynamic], |_| {
                writer.integer(0)
            })),
            top: writer.mutable(writer.integer(0)),
        });
        Self { own, integers }
    }

    fn stack(&self, element: Element) -> &Stack {
        if element == element_of(&self.own.elements) { &self.own } else { &self.integers }
    }

    /// Each value is read more than once.
    pub fn push(&self, writer: &mut Writer, values: &[Expr]) {
        let with_lengths = |value: &Expr| [vec![value.clone()], split_lengths(lengths(value)).1].concat();
        let (own, others): (Vec<_>, Vec<_>) = values
            .iter()
            .flat_map(with_lengths)
            .partition(|it| element_of(it) == element_of(&self.own.elements));
        self.own.push(writer, own);
        self.integers.push(writer, others);
    }

    /// Gives an atom.
    pub fn pop(&self, writer: &mut Writer, ty: &Type) -> Expr {
        let (ty, span) = (ty.as_tensor().expect("only tensors are pushed"), writer.span);
        let length = |size: &Size| match size.known() {
            Some(size) => writer.integer(size as i64),
            None => self.pop(writer, &Type::scalar(Element::I64)),
        };
        let mut lengths = Vec::from_iter(ty.shape.iter().rev().map(length));
        lengths.reverse();
        let (Stack { elements, top }, count) =
            (self.stack(ty.element), writer.bind(product(lengths.clone(), span)));
        writer.assign(top.clone(), top.clone() - count.clone());
        let stored = match lengths.len() {
            0 => take(elements.clone(), 0, top.clone()),
            _ => reshape(slice(elements.clone(), 0, top.clone(), count), lengths),
        };
        writer.bind(build::cast(stored, ty.element, span))
    }
}

impl Stack {
    fn push(&self, writer: &mut Writer, values: Vec<Expr>) {
        let (Self { elements, top }, span) = (self, writer.span);
        let counts = Vec::from_iter(values.iter().map(|value| writer.bind(product(lengths(value), span))));
        let Some(total) = counts.iter().cloned().reduce(|a, b| a + b) else { return };
        let (mut start, end) = (writer.bind(top.clone()), writer.bind(top.clone() + total));
        let grow = writer.nested(|writer| {
            let parts = vec![elements.clone(), zeros(element_of(elements), vec![end.clone()], span)];
            writer.assign(
                elements.clone(),
                Expr { kind: ExprKind::Concat { parts, axis: 0 }, ty: elements.ty.clone(), span },
            );
        });
        writer.push(StatementKind::If(
            apply(Elementwise::Gt, [end.clone(), length(elements, 0)]),
            grow,
            Block::new(),
        ));
        for (value, count) in values.into_iter().zip(counts) {
            let (place, stored) = match rank(&value) {
                0 => (take(elements.clone(), 0, start.clone()), value),
                _ => (
                    slice(elements.clone(), 0, start.clone(), count.clone()),
                    reshape(value, vec![count.clone()]),
                ),
            };
            writer.assign(place, build::cast(stored, element_of(elements), span));
            start = writer.bind(start + count);
        }
        writer.assign(top.clone(), end);
    }
}
