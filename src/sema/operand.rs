//! What an expression gives before its context has settled its type, and the checks on it.

use super::constant::{Array, Constant, Kind};
use super::tree::{Expr, ExprKind};
use super::{Checked, arithmetic, build, fail};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Class, Element, Elementwise, Field, StructType, TensorType, Type};
use std::fmt;

#[derive(Clone, Debug)]
pub enum Operand {
    Constant(Constant, Span),
    Typed(Expr),
    /// A `{ … }`, which becomes the struct that its context asks for.
    Record(Vec<Operand>, Span),
}

impl Operand {
    pub fn array(array: Array, span: Span) -> Self {
        Self::Constant(Constant::Array(array), span)
    }

    pub fn span(&self) -> Span {
        match self {
            Self::Constant(_, span) | Self::Record(_, span) => *span,
            Self::Typed(expr) => expr.span,
        }
    }

    pub fn as_array(&self) -> Option<&Array> {
        match self {
            Self::Constant(Constant::Array(array), _) => Some(array),
            _ => None,
        }
    }

    pub fn as_weak(&self) -> Option<&Array> {
        self.as_array().filter(|array| array.is_weak())
    }

    /// The value of a constant scalar bool.
    pub fn as_bool(&self) -> Option<bool> {
        Some(self.as_array().filter(|array| !array.is_weak())?.as_scalar()?.is_true())
    }

    pub fn is_string(&self) -> bool {
        matches!(self, Self::Constant(Constant::String(_), _) | Self::Typed(Expr { ty: Type::String, .. }))
    }

    /// The type that a tensor has where nothing asks for another.
    pub fn tensor_type(&self) -> Option<TensorType> {
        match self {
            Self::Typed(expr) => expr.ty.as_tensor().cloned(),
            _ => self.as_array().map(|array| TensorType::new(array.default_element(), array.values.shape())),
        }
    }

    /// Fails unless this is a tensor. `user` is what needs one.
    pub fn tensor(&self, user: &str) -> Checked<TensorType> {
        self.tensor_type()
            .ok_or_else(|| Diagnostic::at(self.span(), format!("{user} needs numbers, not {self}")))
    }

    /// The operand with the type that it has where nothing asks for another.
    pub fn settle(self) -> Checked<Expr> {
        match self {
            Self::Typed(expr) => Ok(expr),
            Self::Constant(Constant::String(text), span) => Ok(build::string(text, span)),
            Self::Constant(Constant::Array(ref array), span) => {
                let element = array.default_element();
                self.into_element(element, span)
            }
            Self::Record(fields, span) => build::sequence(
                build::ANONYMOUS,
                fields.into_iter().map(Self::settle).collect::<Checked<_>>()?,
                span,
            ),
        }
    }

    /// A tensor as `element`: a typed one is cast at `span`, and a constant must fit.
    pub fn into_element(self, element: Element, span: Span) -> Checked<Expr> {
        match self {
            Self::Constant(Constant::Array(array), own_span) => {
                array.check_fit(element).map_err(|message| Diagnostic::at(own_span, message))?;
                let constant = |array: &Array, element| build::constant(array.to_tensor(element), own_span);
                Ok(match element.class() {
                    Class::Complex => {
                        let [re, im] =
                            [&array, &array.imaginary_parts()].map(|it| constant(it, element.stored_as()));
                        build::complex(re, im)
                    }
                    _ if element.is_half() => build::cast(constant(&array, Element::F64), element, own_span),
                    _ => build::cast(constant(&array, element.stored_as()), element, own_span),
                })
            }
            _ => Ok(build::cast(self.settle()?, element, span)),
        }
    }

    /// A scalar bool, which stays a constant if it is one.
    pub fn condition(self) -> Checked<Self> {
        let hint = match self.tensor_type() {
            Some(TensorType { element: Element::Bool, shape }) if shape.is_empty() => return Ok(self),
            Some(TensorType { element: Element::Bool, .. }) => "; reduce it with `any` or `all`",
            Some(_) => "; compare it, as in `x != 0`",
            None => "",
        };
        fail(self.span(), format!("a condition must be a scalar bool, not {self}{hint}"))
    }

    /// The values of a whole constant of any rank. `role` is what they are, as in "a size".
    pub fn integers(&self, role: &str) -> Checked<Vec<i64>> {
        let Some(array) = self.as_array() else {
            let error =
                Diagnostic::at(self.span(), format!("{role} must be a compile-time constant, not {self}"));
            return Err(error.with_note(VAR_HINT, None));
        };
        if array.kind != Kind::Whole {
            return fail(self.span(), format!("{role} must be a whole number, not {self}"));
        }
        let integer = |value: &super::constant::Number| {
            value
                .to_i64()
                .ok_or_else(|| Diagnostic::at(self.span(), format!("{value} is too large for {role}")))
        };
        array.values.iter().map(integer).collect()
    }

    pub fn constant_integer(&self, role: &str) -> Checked<i64> {
        match (self.integers(role)?.as_slice(), self.as_array().and_then(Array::as_scalar)) {
            (&[value], Some(_)) => Ok(value),
            _ => fail(self.span(), format!("{role} must be a single number, not {self}")),
        }
    }

    /// One whole constant, or a list of them.
    pub fn constant_integers(&self, role: &str) -> Checked<Vec<i64>> {
        if self.as_array().is_some_and(|array| array.values.ndim() > 1) {
            return fail(self.span(), format!("{role} must be a flat list, not {self}"));
        }
        self.integers(role)
    }

    pub fn constant_size(&self) -> Checked<usize> {
        to_size(self.constant_integer("a size")?, self.span())
    }

    pub fn constant_step(&self) -> Checked<i64> {
        match self.constant_integer("a step")? {
            0 => fail(self.span(), "a step cannot be 0"),
            step => Ok(step),
        }
    }

    /// Integers of any shape, as `i64`.
    pub fn index(self, role: &str) -> Checked<Expr> {
        let span = self.span();
        match &self {
            Self::Constant(..) => drop(self.integers(role)?),
            // One that `i64` cannot hold must stay out of range, and not count from the end.
            Self::Typed(Expr { ty: Type::Tensor(ty), .. }) if ty.element == Element::U64 => {
                let operands = vec![self, Self::array(Array::whole(i64::MAX.into()), span)];
                return arithmetic::elementwise(Elementwise::Minimum, operands, role, span)?
                    .into_element(Element::I64, span);
            }
            Self::Typed(Expr { ty: Type::Tensor(ty), .. }) if ty.element.is_integer() => {}
            _ => {
                let error = Diagnostic::at(span, format!("{role} must be an integer, not {self}"));
                return Err(match self.tensor_type().map(|ty| ty.element) {
                    Some(Element::F64) => error.with_note(WEAK_HINT, None),
                    Some(Element::F32) => error.with_note("cast it with `i64(…)`", None),
                    _ => error,
                });
            }
        }
        self.into_element(Element::I64, span)
    }

    pub fn scalar_index(self, role: &str) -> Checked<Expr> {
        if self.tensor_type().is_some_and(|ty| !ty.shape.is_empty()) {
            return fail(self.span(), format!("{role} must be a single number, not {self}"));
        }
        self.index(role)
    }

    /// An end of a range that is counted in `i64`.
    pub fn range_bound(self, role: &str) -> Checked<Expr> {
        if self.tensor_type().is_some_and(|ty| ty.element == Element::U64) {
            return fail(
                self.span(),
                format!("{role} cannot be a u64, which may not fit in i64; cast it with `i64(…)`"),
            );
        }
        self.scalar_index(role)
    }

    /// The number of a function value.
    pub fn callable(&self) -> Option<u32> {
        match self {
            Self::Typed(Expr { ty: Type::Struct(record), .. }) => record.callable,
            _ => None,
        }
    }

    pub fn as_variable(&self) -> Option<super::tree::VariableId> {
        match self {
            Self::Typed(Expr { kind: ExprKind::Variable(id), .. }) => Some(*id),
            _ => None,
        }
    }
}

pub const VAR_HINT: &str = "a `var` is never a constant; declare it with `const`";

const WEAK_HINT: &str = "`var n = 10;` makes an f64, as does passing 10 to a parameter with no type; write \
    `const n = 10;` or `var n: i64 = 10;`, declare the parameter as `n: i64`, or cast with `i64(…)`";

pub fn to_size(value: i64, span: Span) -> Checked<usize> {
    value
        .try_into()
        .map_err(|_| Diagnostic::at(span, format!("a size cannot be negative, but this is {value}")))
}

/// A type in full, since two structs of one name may differ in their fields.
pub fn describe(ty: &Type) -> String {
    match ty {
        Type::Struct(record) if record.callable.is_some() => format!("the function `{}`", record.name),
        Type::Struct(record) if ty.as_extended().is_none() => {
            // No definition tells what the fields of a file's data are called.
            let has_keys = record.name == StructType::UNNAMED && !build::is_sequence(record);
            let field =
                |it: &Field| if has_keys { format!("{}: {}", it.name, it.ty) } else { it.ty.to_string() };
            let fields: Vec<_> = record.fields.iter().map(field).collect();
            let name = if record.name == build::ANONYMOUS { "" } else { &record.name };
            format!("{name}{{{}}}", fields.join(", "))
        }
        _ => ty.to_string(),
    }
}

/// How messages name an operand.
impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Constant(Constant::String(_), _) => f.write_str("a string"),
            Self::Constant(constant, _) => constant.fmt(f),
            Self::Typed(expr) => f.write_str(&describe(&expr.ty)),
            Self::Record(..) => f.write_str("a struct literal"),
        }
    }
}
