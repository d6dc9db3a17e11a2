//! Implicit conversions to a type that is already known: in assignments, and among returns.

use super::build::Lets;
use super::operand::{Operand, describe};
use super::tree::{Expr, ExprKind};
use super::{Analyzer, Checked, build, counted, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Size, TensorType, Type, shape};

/// Fails unless an assignment may convert one element type to the other.
pub fn check_kind(from: Element, to: Element, span: Span) -> Checked<()> {
    if from.is_complex() && !to.is_complex() {
        return fail(span, format!("{from} does not convert to {to}; take `abs`, `real` or `imag` of it"));
    }
    if from.class() > to.class() {
        return fail(span, format!("{from} does not convert to {to} without a cast; write `{to}(…)`"));
    }
    Ok(())
}

/// A tensor as `element`, converted as an assignment would.
pub fn assigned_element(value: Operand, element: Element, span: Span) -> Checked<Expr> {
    let Operand::Typed(expr) = value else { return value.into_element(element, span) };
    check_kind(build::tensor_type(&expr).element, element, span)?;
    Ok(cast_by_parts(expr, element, span))
}

/// So that `a = concat(a, [i])` still extends `a`, though `i` has promoted it to a wider type.
fn cast_by_parts(value: Expr, element: Element, span: Span) -> Expr {
    let wide = build::tensor_type(&value).element;
    let was_widened = |part: &Expr| matches!(&part.kind, ExprKind::Cast(own) if build::tensor_type(own).element == element && own.ty.is_dynamic());
    match value.kind {
        ExprKind::Concat { parts, axis }
            if wide.promote(element) == wide
                && wide.class() == element.class()
                && parts.iter().any(was_widened) =>
        {
            let narrowed = |part: Expr| match (was_widened(&part), part.kind) {
                (true, ExprKind::Cast(own)) => *own,
                (_, kind) => build::cast(Expr { kind, ..part }, element, span),
            };
            let shape = value.ty.as_tensor().map(|ty| ty.shape.clone()).unwrap_or_default();
            let kind = ExprKind::Concat { parts: parts.into_iter().map(narrowed).collect(), axis };
            Expr { kind, ty: Type::Tensor(TensorType { element, shape }), span: value.span }
        }
        kind => build::cast(Expr { kind, ..value }, element, span),
    }
}

/// Fails unless a value broadcasts to its target. As in NumPy, it may have extra leading axes of 1.
pub fn assigned_shape(mut value: Expr, target: &TensorType, span: Span) -> Checked<Expr> {
    let original = build::tensor_type(&value).clone();
    let extra_axes = original.shape.iter().take(original.shape.len().saturating_sub(target.shape.len()));
    for _ in extra_axes.take_while(|&&size| size == Size::Known(1)) {
        value = build::take(value, 0, build::position(build::integer(0, span)), span)?;
    }
    if !shape::broadcasts_to(&build::tensor_type(&value).shape, &target.shape) {
        let error = Diagnostic::at(
            span,
            format!("cannot assign {original} to {target}: it does not broadcast to that shape"),
        );
        let note =
            "a variable can change its length only where its type has a `?`, as in `var v: f64<?> = …`";
        return Err(if original.shape.len() == target.shape.len() {
            error.with_note(note, None)
        } else {
            error
        });
    }
    Ok(value)
}

/// A value as the whole of a struct's field.
fn filling(value: Expr, target: &TensorType, span: Span) -> Checked<Expr> {
    let own = build::tensor_type(&value);
    if target.shape[..target.shape.len() - own.shape.len()].contains(&Size::Dynamic) {
        return fail(
            value.span,
            format!("{own} cannot fill a field of {target}, as it lacks a length for each `?`"),
        );
    }
    build::broadcast(value, target.shape.clone(), span)
}

/// The one type that operands which must agree can have: weak ones adopt that of the others.
pub fn agreed_type(operands: &[&Operand]) -> Checked<Type> {
    let is_flexible =
        |operand: &Operand| operand.as_weak().is_some() || matches!(operand, Operand::Record(..));
    match operands.iter().find(|operand| !is_flexible(operand)).unwrap_or(&operands[0]) {
        Operand::Typed(expr) => {
            Ok(operands.iter().filter_map(|it| it.tensor_type()).fold(expr.ty.clone(), loosened))
        }
        Operand::Record(first, _) => {
            let field = |index: usize| {
                Ok(Field { name: index.to_string(), ty: agreed_type(&written_fields(operands, index))? })
            };
            let fields = (0..first.len()).map(field).collect::<Checked<_>>()?;
            let ty = Type::structure(build::ANONYMOUS, fields);
            build::check_struct(&ty, operands[0].span())?;
            Ok(ty)
        }
        constant => Ok(constant.tensor_type().map_or(Type::String, Type::Tensor)),
    }
}

/// `ty` without the sizes that `other` knows only at run time.
fn loosened(ty: Type, other: TensorType) -> Type {
    let Type::Tensor(own) = &ty else { return ty };
    shape::either(&own.shape, &other.shape)
        .map_or(ty.clone(), |shape| Type::Tensor(TensorType { shape, ..*own }))
}

/// One field of each operand that is a struct literal.
pub fn written_fields<'o>(operands: &[&'o Operand], index: usize) -> Vec<&'o Operand> {
    let fields = operands.iter().filter_map(|operand| match operand {
        Operand::Record(fields, _) => fields.get(index),
        _ => None,
    });
    fields.collect()
}

/// The operand as `ty`, if it has that type or is free to take it.
pub fn adopt(operand: Operand, ty: &Type) -> Checked<Option<Expr>> {
    let span = operand.span();
    let expr = match (operand, ty) {
        (Operand::Record(values, _), Type::Struct(record)) if record.callable.is_none() => {
            if values.len() != record.fields.len() {
                return Ok(None);
            }
            let fields = values.into_iter().zip(&record.fields).map(|(value, field)| adopt(value, &field.ty));
            let fields = fields.collect::<Checked<Option<_>>>()?;
            return Ok(fields.map(|fields| Expr { kind: ExprKind::Struct(fields), ty: ty.clone(), span }));
        }
        (operand, Type::Tensor(tensor)) if operand.as_weak().is_some() => {
            operand.into_element(tensor.element, span)?
        }
        (operand, _) => operand.settle()?,
    };
    match (expr.ty.as_tensor(), ty.as_tensor()) {
        (Some(own), Some(wanted)) if loosened(expr.ty.clone(), wanted.clone()) == *ty && own != wanted => {
            build::broadcast(expr, wanted.shape.clone(), span).map(Some)
        }
        _ => Ok((expr.ty == *ty).then_some(expr)),
    }
}

impl Analyzer<'_> {
    /// A value ready to be stored in a target of type `ty`. A tensor keeps its own, smaller shape.
    pub fn assigned(&mut self, value: Operand, ty: &Type, span: Span) -> Checked<Expr> {
        match (value, ty) {
            (Operand::Typed(expr), _) if expr.ty == *ty => Ok(expr),
            (value, Type::Tensor(target)) if value.tensor_type().is_some() => {
                assigned_shape(assigned_element(value, target.element, span)?, target, span)
            }
            (value, Type::String) if value.is_string() => value.settle(),
            (value, Type::Struct(record))
                if record.callable.is_none() && can_become(&value, &record.name) =>
            {
                self.with_fields(value, &record.name, record.fields.len(), |analyzer, values| {
                    let fields = values.into_iter().zip(&record.fields).map(|(value, field)| {
                        match (analyzer.assigned(value, &field.ty, span)?, &field.ty) {
                            (value, Type::Tensor(target)) => filling(value, target, span),
                            (value, _) => Ok(value),
                        }
                    });
                    Ok(Expr { kind: ExprKind::Struct(fields.collect::<Checked<_>>()?), ty: ty.clone(), span })
                })
            }
            (value, _) => {
                let note = match value.callable() {
                    Some(_) => "each function has a type of its own, and a variable keeps its type",
                    None => "a variable keeps the type that it was declared with",
                };
                Err(Diagnostic::at(span, format!("cannot assign {value} to {}", describe(ty)))
                    .with_note(note, None))
            }
        }
    }

    /// Builds a new value from the `count` fields of a struct or a struct literal.
    pub fn with_fields(
        &mut self,
        value: Operand,
        name: &str,
        count: usize,
        rebuild: impl FnOnce(&mut Self, Vec<Operand>) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let span = value.span();
        let check_count = |given: usize| match given == count {
            true => Ok(()),
            false => {
                fail(span, format!("`{name}` has {}, but this value has {given}", counted(count, "field")))
            }
        };
        let whole = match value {
            Operand::Record(fields, _) => {
                return check_count(fields.len()).and_then(|()| rebuild(self, fields));
            }
            other => other.settle()?,
        };
        let Type::Struct(record) = &whole.ty else { unreachable!("the value was checked to be a struct") };
        check_count(record.fields.len())?;
        let (count, mut lets) = (record.fields.len(), Lets::default());
        let source = self.once(whole.clone(), &mut lets);
        let fields = (0..count).map(|index| Operand::Typed(build::field(source.clone(), index, span)));
        let rebuilt = rebuild(self, fields.collect())?;
        Ok(if rebuilt.ty == whole.ty { whole } else { lets.around(rebuilt) })
    }

    /// An expression for `value` that may be evaluated any number of times, inside `lets`.
    pub fn once(&mut self, value: Expr, lets: &mut Lets) -> Expr {
        if build::is_simple(&value) {
            return value;
        }
        let id = self.new_variable(None, value.ty.clone(), value.span);
        let read = build::variable(id, value.ty.clone(), value.span);
        lets.0.push((id, value));
        read
    }
}

/// Whether a value is the struct `name`, or has only numbered fields and so can become it.
pub fn can_become(value: &Operand, name: &str) -> bool {
    match value {
        Operand::Typed(Expr { ty: Type::Struct(record), .. }) => {
            record.callable.is_none() && (record.name == name || build::is_sequence(record))
        }
        _ => matches!(value, Operand::Record(..)),
    }
}
