//! Implicit conversions to a type that is already known: in assignments, and among returns.

use super::operand::{Operand, describe};
use super::tree::{Expr, ExprKind, VariableId};
use super::{Analyzer, Checked, build, counted, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Size, StructType, TensorType, Type, shape};
use std::sync::Arc;

/// Fails unless an assignment may convert one element type to the other.
pub fn check_kind(from: Element, to: Element, span: Span) -> Checked<()> {
    let kind = |element: Element| (element.is_float(), element.is_integer());
    if kind(from) > kind(to) {
        return fail(span, format!("{from} does not convert to {to} without a cast; write `{to}(…)`"));
    }
    Ok(())
}

/// A tensor as `element`, converted as an assignment would.
pub fn assigned_element(value: Operand, element: Element, span: Span) -> Checked<Expr> {
    if let Operand::Typed(expr) = &value {
        check_kind(build::tensor_type(expr).element, element, span)?;
    }
    value.into_element(element, span)
}

/// Fails unless a value broadcasts to its target. As in NumPy, it may have extra leading axes of 1.
pub fn assigned_shape(mut value: Expr, target: &TensorType, span: Span) -> Checked<Expr> {
    let original = build::tensor_type(&value).clone();
    let extra_axes = original.shape.iter().take(original.shape.len().saturating_sub(target.shape.len()));
    for _ in extra_axes.take_while(|&&size| size == Size::Known(1)) {
        value = build::take(value, 0, build::position(build::integer(0, span)), span)?;
    }
    if !shape::broadcasts_to(&build::tensor_type(&value).shape, &target.shape) {
        return fail(
            span,
            format!("cannot assign {original} to {target}: it does not broadcast to that shape"),
        );
    }
    Ok(value)
}

/// The one type that operands which must agree can have: weak ones adopt that of the others.
pub fn agreed_type(operands: &[&Operand]) -> Checked<Type> {
    let is_flexible =
        |operand: &Operand| operand.as_weak().is_some() || matches!(operand, Operand::Record(..));
    match operands.iter().find(|operand| !is_flexible(operand)).unwrap_or(&operands[0]) {
        Operand::Typed(expr) => Ok(expr.ty.clone()),
        Operand::Record(first, _) => {
            let field = |index: usize| {
                Ok(Field { name: index.to_string(), ty: agreed_type(&written_fields(operands, index))? })
            };
            let fields = (0..first.len()).map(field).collect::<Checked<_>>()?;
            let ty =
                Type::Struct(Arc::new(StructType { name: build::ANONYMOUS.into(), fields, callable: None }));
            build::check_struct(&ty, operands[0].span())?;
            Ok(ty)
        }
        constant => Ok(constant.tensor_type().map_or(Type::String, Type::Tensor)),
    }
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
    Ok((expr.ty == *ty).then_some(expr))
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
                            (value, Type::Tensor(target)) => {
                                build::broadcast(value, target.shape.clone(), span)
                            }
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
        // A value that must be evaluated only once is taken apart inside a function made for that.
        let is_simple = build::is_simple(&whole);
        let source =
            if is_simple { whole.clone() } else { build::variable(VariableId(0), whole.ty.clone(), span) };
        let fields = (0..count).map(|index| Operand::Typed(build::field(source.clone(), index, span)));
        match rebuild(self, fields.collect())? {
            rebuilt if rebuilt.ty == whole.ty => Ok(whole),
            rebuilt if is_simple => Ok(rebuilt),
            rebuilt => Ok(self.functions.conversion(whole, rebuilt)),
        }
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
