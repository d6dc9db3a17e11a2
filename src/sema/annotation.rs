//! Annotations: checking values against them, as far as that can be done while compiling.

use super::constant::Array;
use super::names::suggestion;
use super::operand::Operand;
use super::scopes::{Binding, Scopes};
use super::sizes::is_marked;
use super::tree::Expr;
use super::{Analyzer, Checked, build, convert, fail, habits, library};
use crate::diagnostics::{Diagnostic, Span};
use crate::model::{Element, Field, Size, StructType, TensorType, Type, shape};
use crate::syntax::ast::{self, Annotation};

/// An annotation with its type's name resolved.
#[derive(Clone, Copy)]
pub enum Pattern<'a> {
    Scalar(Element),
    Tensor(Option<Element>, &'a [ast::Expr]),
    String,
    /// The library's `shape`.
    Shape,
    Struct(&'a ast::Struct),
}

/// A value on its way into a parameter, a variable, a field or a result.
pub struct Slot<'a> {
    pub value: Operand,
    pub annotation: Option<&'a Annotation>,
    /// The name of what receives the value. A result has none.
    pub name: Option<&'a str>,
}

impl<'a> Slot<'a> {
    pub fn of(parameter: &'a ast::Parameter, value: Operand) -> Self {
        Self { value, annotation: parameter.annotation.as_ref(), name: Some(&parameter.name.text) }
    }

    pub fn of_field(field: &'a ast::Field, value: Operand) -> Self {
        Self { value, annotation: field.annotation.as_ref(), name: Some(&field.name.text) }
    }

    fn mismatch(&self, wanted: &str) -> Diagnostic {
        let receiver = self.name.map_or("the result".into(), |name| format!("`{name}`"));
        Diagnostic::at(self.value.span(), format!("{receiver} must be {wanted}, but this is {}", self.value))
    }
}

/// The name of the type of a field such as `Layer layers[6]`.
pub fn repeated_name(field: &ast::Field, count: usize) -> String {
    let item = field.annotation.as_ref().and_then(|annotation| annotation.name.as_ref());
    format!("{}[{count}]", item.map_or("var", |name| &name.text))
}

impl<'a> Analyzer<'a> {
    pub fn pattern(&mut self, annotation: &'a Annotation) -> Checked<Pattern<'a>> {
        let Some(like) = &annotation.like else { return self.open_pattern(annotation) };
        let element = self.expression(like)?.tensor("`dtype`")?.element;
        Ok(annotation
            .sizes
            .as_deref()
            .map_or(Pattern::Scalar(element), |sizes| Pattern::Tensor(Some(element), sizes)))
    }

    /// Where no argument is known yet, `dtype(x)` leaves the element type open.
    pub fn open_pattern(&mut self, annotation: &'a Annotation) -> Checked<Pattern<'a>> {
        let sizes = annotation.sizes.as_deref();
        let Some(name) = &annotation.name else {
            return Ok(Pattern::Tensor(None, sizes.unwrap_or_default()));
        };
        let structure = self.globals_at(name.span).structs.get(name.text.as_str()).copied();
        match (structure, Element::from_name(&name.text), sizes) {
            (Some(definition), _, None) => Ok(Pattern::Struct(definition)),
            (_, Some(element), None) => Ok(Pattern::Scalar(element)),
            (_, Some(element), Some(sizes)) => Ok(Pattern::Tensor(Some(element), sizes)),
            (None, None, None) if name.text == "string" => Ok(Pattern::String),
            (None, None, None) if name.text == "shape" && library::contains(name.span) => Ok(Pattern::Shape),
            (Some(_), None, Some(_)) => fail(annotation.span, "a struct has no sizes; only tensors do"),
            _ => {
                let types = Element::names().map(|it| it as &str).chain(["string"]);
                let guess = || suggestion(&name.text, self.globals.structs.keys().copied().chain(types));
                let hint = habits::spelling_of_type(&name.text).map_or_else(guess, |it| format!("; {it}"));
                fail(name.span, format!("unknown type `{}`{hint}", name.text))
            }
        }
    }

    /// Runs `analyse` where only `outer` and the file's items are in scope, as in a signature.
    pub fn in_signature<T>(&mut self, outer: &[Binding<'a>], analyse: impl FnOnce(&mut Self) -> T) -> T {
        let own = std::mem::replace(&mut self.frame.scopes, Scopes::inside(outer.iter().cloned()));
        let result = analyse(self);
        self.frame.scopes = own;
        result
    }

    /// Checks values that share their size names. Those that are new join the innermost block.
    pub fn conform_all(&mut self, slots: Vec<Slot<'a>>) -> Checked<Vec<Expr>> {
        // Names are bound first, so that `<N + 1>` may come before `<N>`.
        self.declare_size_names(&slots)?;
        slots.into_iter().map(|slot| self.conform(slot)).collect()
    }

    pub fn conform(&mut self, slot: Slot<'a>) -> Checked<Expr> {
        let Some(annotation) = slot.annotation else { return slot.value.settle() };
        let span = slot.value.span();
        let conformed = match self.pattern(annotation)? {
            Pattern::Scalar(element) if slot.value.tensor_type().is_some_and(|ty| ty.shape.is_empty()) => {
                convert::assigned_element(slot.value, element, span)
            }
            Pattern::Scalar(element) => Err(slot.mismatch(&format!("a scalar {element}"))),
            Pattern::String if slot.value.is_string() => slot.value.settle(),
            Pattern::String => Err(slot.mismatch("a string")),
            Pattern::Shape => self.full(slot.value, Operand::array(Array::bool(false), span), None, span),
            Pattern::Tensor(element, sizes) => self.conform_tensor(slot, element, sizes),
            Pattern::Struct(definition) => self.conform_struct(slot, definition),
        };
        // The innermost annotation says the most, and an error in the annotation itself needs no note.
        conformed.map_err(|error| match error.notes.is_empty() && error.span != Some(annotation.span) {
            true => error.with_note("the type is stated here", annotation.span),
            false => error,
        })
    }

    fn conform_tensor(
        &mut self,
        slot: Slot<'a>,
        element: Option<Element>,
        sizes: &'a [ast::Expr],
    ) -> Checked<Expr> {
        self.declare_size_names([&slot])?;
        let Some(given) = slot.value.tensor_type().filter(|ty| ty.shape.len() == sizes.len()) else {
            let element = element.map(|element| format!(" of {element}")).unwrap_or_default();
            return Err(slot.mismatch(&format!("a tensor{element} with rank {}", sizes.len())));
        };
        let wanted =
            TensorType { element: element.unwrap_or(given.element), shape: self.stated_shape(sizes)? };
        let is_weak = slot.value.as_weak().is_some();
        if shape::unify(&given.shape, &wanted.shape).is_none()
            || (given.element != wanted.element && !is_weak)
        {
            let differing =
                sizes.iter().zip(&wanted.shape).zip(&given.shape).find(|((_, a), b)| a.unify(**b).is_none());
            let reason =
                differing.and_then(|((size, value), _)| Some(format!(" (`{}` is {value})", size.as_name()?)));
            return Err(slot.mismatch(&format!("{wanted}{}", reason.unwrap_or_default())));
        }
        let span = slot.value.span();
        build::broadcast(slot.value.into_element(wanted.element, span)?, wanted.shape, span)
    }

    fn stated_shape(&mut self, sizes: &'a [ast::Expr]) -> Checked<Vec<Size>> {
        sizes.iter().map(|size| Ok(self.wanted(size)?.size())).collect()
    }

    fn conform_struct(&mut self, slot: Slot<'a>, definition: &'a ast::Struct) -> Checked<Expr> {
        let (name, span) = (definition.name.text.as_str(), slot.value.span());
        // A struct is checked when it is made, but an argument of the entry was made elsewhere.
        let is_entry_argument = self.frame.receives_arguments;
        // Where each declared field stands in the value. A file's keys come in no particular order.
        let mut order = Vec::from_iter(0..definition.fields.len());
        match &slot.value {
            Operand::Typed(Expr { ty: Type::Struct(record), .. }) if record.callable.is_none() => {
                if record.name == name && !is_entry_argument {
                    return slot.value.settle();
                }
                let is_from_host = is_entry_argument || record.name == StructType::UNNAMED;
                if !build::is_sequence(record) {
                    let position =
                        |field: &ast::Field| record.fields.iter().position(|it| it.name == field.name.text);
                    let found = definition.fields.iter().map(position).collect::<Option<Vec<_>>>();
                    let fits = |found: &Vec<_>| is_from_host && found.len() == record.fields.len();
                    order =
                        found.filter(fits).ok_or_else(|| slot.mismatch(&format!("the struct `{name}`")))?;
                }
            }
            Operand::Record(..) => {}
            _ => return Err(slot.mismatch(&format!("the struct `{name}`"))),
        }
        self.with_fields(slot.value, name, definition.fields.len(), |analyzer, values| {
            let values = order.iter().map(|&position| values[position].clone()).collect();
            let values =
                analyzer.in_signature(&[], |analyzer| analyzer.conform_fields(values, &definition.fields))?;
            let names = definition.fields.iter().map(|field| field.name.text.clone());
            build::structure(name, names.zip(values).collect(), None, span)
        })
    }

    fn conform_fields(&mut self, values: Vec<Operand>, fields: &'a [ast::Field]) -> Checked<Vec<Expr>> {
        let slots: Vec<_> = values
            .into_iter()
            .zip(fields)
            .map(|(value, field)| (Slot::of_field(field, value), field))
            .collect();
        self.declare_size_names(slots.iter().map(|(slot, _)| slot))?;
        let mut conformed = Vec::new();
        for (whole, field) in slots {
            let Some(count) = self.repeat_count(field)? else {
                conformed.push(self.conform(whole)?);
                continue;
            };
            let (name, span) = (repeated_name(field, count), whole.value.span());
            if !convert::can_become(&whole.value, &name) {
                return Err(whole.mismatch(&format!("`{name}`, written `{{…, …}}`")));
            }
            conformed.push(self.with_fields(whole.value, &name, count, |analyzer, items| {
                let items = analyzer
                    .conform_all(items.into_iter().map(|item| Slot::of_field(field, item)).collect())?;
                build::sequence(&name, items, span)
            })?);
        }
        Ok(conformed)
    }

    pub fn repeat_count(&mut self, field: &'a ast::Field) -> Checked<Option<usize>> {
        let Some(written) = &field.count else { return Ok(None) };
        let count = self.in_signature(&[], |analyzer| analyzer.expression(written))?.constant_size()?;
        build::check_struct_size(0, count, written.span)?;
        Ok(Some(count))
    }

    /// The one type that an annotation accepts, if it leaves nothing open.
    pub fn stated_type(&mut self, annotation: &'a Annotation) -> Checked<Option<Type>> {
        self.fill_in(Some(annotation), None, 0)
    }

    /// The annotation's type with `open` for each element type that it does not state.
    pub fn fill_in(
        &mut self,
        annotation: Option<&'a Annotation>,
        open: Option<Element>,
        depth: usize,
    ) -> Checked<Option<Type>> {
        let Some(annotation) = annotation else { return Ok(open.map(Type::scalar)) };
        self.spend(annotation.span)?;
        build::check_struct_size(depth, 0, annotation.span)?;
        match self.pattern(annotation)? {
            Pattern::Scalar(element) => Ok(Some(Type::scalar(element))),
            Pattern::String => Ok(Some(Type::String)),
            Pattern::Shape => Ok(None),
            Pattern::Tensor(element, sizes) => {
                let mentions_new_name = |size| !is_marked(size) && self.mentions_new_name(size);
                let Some(element) = element.or(open).filter(|_| !sizes.iter().any(mentions_new_name)) else {
                    return Ok(None);
                };
                let shape = self.stated_shape(sizes)?;
                build::check_shape(&shape, annotation.span)?;
                Ok(Some(Type::Tensor(TensorType { element, shape })))
            }
            Pattern::Struct(definition) => self.in_signature(&[], |analyzer| {
                analyzer.declare_marked_sizes(definition.fields.iter().map(|field| &field.annotation))?;
                let fields = definition.fields.iter().map(|field| analyzer.fill_in_field(field, open, depth));
                let Some(fields) = fields.collect::<Checked<Option<_>>>()? else { return Ok(None) };
                struct_type(definition.name.text.clone(), fields, annotation.span).map(Some)
            }),
        }
    }

    fn fill_in_field(
        &mut self,
        field: &'a ast::Field,
        open: Option<Element>,
        depth: usize,
    ) -> Checked<Option<Field>> {
        let Some(mut ty) = self.fill_in(field.annotation.as_ref(), open, depth + 1)? else { return Ok(None) };
        if let Some(count) = self.repeat_count(field)? {
            let items = (0..count).map(|index| Field { name: index.to_string(), ty: ty.clone() });
            ty = struct_type(repeated_name(field, count), items.collect(), field.span)?;
        }
        Ok(Some(Field { name: field.name.text.clone(), ty }))
    }

    fn mentions_new_name(&self, size: &'a ast::Expr) -> bool {
        let callees = usize::from(matches!(size.kind, ast::ExprKind::Call(..)));
        self.new_size_name(size).is_some()
            || size.kind.children().into_iter().skip(callees).any(|part| self.mentions_new_name(part))
    }
}

fn struct_type(name: String, fields: Vec<Field>, span: Span) -> Checked<Type> {
    let ty = Type::structure(name, fields);
    build::check_struct(&ty, span)?;
    Ok(ty)
}
