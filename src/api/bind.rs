//! Fits arguments to the parameter types that a function was specialised for.

use super::Error;
use super::argument::{Argument, Elements, Kind};
use crate::model::{Element, ExtendedTensor, Tensor, TensorType, Type, Value};
use crate::reference;
use crate::runtime::Leaf;
use std::borrow::Cow;
use std::ffi::CString;

/// A tensor or a string of exactly its parameter's type, laid out as compiled code reads it.
pub enum Bound<'a> {
    Borrowed(&'a dyn Elements),
    Converted(Tensor),
    String(CString),
}

impl Bound<'_> {
    pub fn leaf(&self) -> Leaf<'_> {
        match self {
            Self::Borrowed(elements) => elements.leaf(),
            Self::Converted(tensor) => tensor.leaf(),
            Self::String(text) => Some(Leaf::text(text)),
        }
        .expect("binding has made every tensor row-major")
    }
}

/// Gives the leaves of all the arguments, in order.
pub fn bind<'a, 'data: 'a>(
    parameters: &[(String, Type)],
    arguments: impl IntoIterator<Item = &'a Argument<'data>>,
) -> Result<Vec<Bound<'a>>, Error> {
    let mut leaves = Vec::with_capacity(parameters.len());
    for ((name, ty), argument) in parameters.iter().zip(arguments) {
        bind_value(argument, ty, &mut leaves)
            .map_err(|fault| Error::argument(format!("the argument '{name}{fault}")))?;
    }
    Ok(leaves)
}

/// One argument as a value of this type.
pub fn fitted(name: &str, argument: &Argument, ty: &TensorType) -> Result<Value, Error> {
    let ty = Type::Tensor(ty.clone()).for_host();
    Ok(assemble(&ty, &mut bind(&[(name.into(), ty.clone())], [argument])?.into_iter()))
}

/// An error is the rest of a sentence that has got as far as the argument's name, still in quotes.
fn bind_value<'a>(argument: &'a Argument, ty: &Type, leaves: &mut Vec<Bound<'a>>) -> Result<(), String> {
    let leaf = match (&argument.0, ty) {
        (Kind::Tensor(given), Type::Tensor(wanted))
            if given.element() == wanted.element && has_shape(given.shape(), wanted) =>
        {
            if given.leaf().is_some() {
                Bound::Borrowed(&**given)
            } else {
                Bound::Converted(given.to_tensor())
            }
        }
        (Kind::Weak(numbers), _) => {
            let wanted = ty.as_tensor().cloned().or_else(|| ty.as_extended());
            let wanted =
                wanted.filter(|it| has_shape(numbers.shape(), it)).ok_or_else(|| mismatch(argument, ty))?;
            if !takes_weak(wanted.element, numbers) {
                let hint = if wanted.element == Element::U64 { " and of i64, or else an array" } else { "" };
                return Err(format!("' must be whole and within the range of {}{hint}", wanted.element));
            }
            if let Some(whole) = rounded_by_f64(numbers).filter(|_| wanted.element.limits().is_none()) {
                return Err(format!(
                    "' has {whole}, which f64 would round; pass a float, or declare it as i64"
                ));
            }
            convert(numbers, wanted.element)?
        }
        (Kind::String(text), Type::String) => {
            Bound::String(CString::new(text.as_bytes()).map_err(|_| "' holds a NUL character")?)
        }
        (Kind::Struct(given), Type::Struct(record))
            if given.len() == record.fields.len()
                && argument.as_extended().map(|it| it.0) == ty.as_extended().map(|it| it.element) =>
        {
            return record.fields.iter().enumerate().try_for_each(|(position, field)| {
                let value = find_field(given, position, &field.name)
                    .ok_or_else(|| format!("' has no field '{}'", field.name))?;
                bind_value(value, &field.ty, leaves).map_err(|fault| format!(".{}{fault}", field.name))
            });
        }
        (Kind::RunTime(tensor, _), _) => return bind_value(tensor, ty, leaves),
        (Kind::Type(..), _) => return Err("' has a type but no data to run on".into()),
        (Kind::Out(..), _) => return Err("' is an `out`, which only `call_into` can run on".into()),
        _ => return Err(mismatch(argument, ty)),
    };
    leaves.push(leaf);
    Ok(())
}

/// Looks first where the field is expected: that is quick, and a closure's captures may share a name.
pub fn find_field<'a, 'data>(
    fields: &'a [(Cow<str>, Argument<'data>)],
    expected_at: usize,
    name: &str,
) -> Option<&'a Argument<'data>> {
    fields.get(expected_at).into_iter().chain(fields).find(|(field, _)| field == name).map(|(_, value)| value)
}

fn has_shape(shape: &[usize], wanted: &TensorType) -> bool {
    crate::model::shape::admits(&wanted.shape, shape)
}

fn takes_weak(element: Element, numbers: &Tensor) -> bool {
    match (element.limits(), numbers.as_array::<i64>()) {
        (None, _) => true,
        (Some((least, greatest)), Some(whole)) => {
            whole.iter().all(|value| (least..=greatest).contains(value))
        }
        (Some(_), None) => numbers.shape().contains(&0),
    }
}

fn rounded_by_f64(numbers: &Tensor) -> Option<i64> {
    numbers.as_array::<i64>()?.iter().copied().find(|&whole| whole as f64 as i128 != i128::from(whole))
}

fn convert(tensor: &Tensor, element: Element) -> Result<Bound<'static>, String> {
    if element.is_extended() {
        return Ok(Bound::Converted(ExtendedTensor::of_numbers(tensor, element).stored));
    }
    if tensor.kind() == element {
        return Ok(Bound::Converted(tensor.to_tensor()));
    }
    reference::cast(tensor, element).map(Bound::Converted).map_err(|fault| format!("': {fault}"))
}

fn mismatch(argument: &Argument, ty: &Type) -> String {
    format!("' is {}, but the function was compiled for {ty}", describe(argument))
}

pub fn describe(argument: &Argument) -> String {
    match &argument.0 {
        Kind::Tensor(tensor) => TensorType::new(tensor.element(), tensor.shape()).to_string(),
        Kind::Weak(numbers) => TensorType::new(Element::F64, numbers.shape()).to_string(),
        Kind::Type(element, shape) | Kind::Out(element, shape, _) => {
            TensorType::new(*element, shape).to_string()
        }
        Kind::RunTime(tensor, _) => describe(tensor),
        Kind::String(_) => "a string".into(),
        Kind::Struct(fields) => match argument.as_extended() {
            Some((element, _)) => format!("a tensor of {element}"),
            None => format!("a struct of {} fields", fields.len()),
        },
    }
}

/// Puts the leaves of one value together again.
pub fn assemble<'a>(ty: &Type, leaves: &mut impl Iterator<Item = Bound<'a>>) -> Value {
    if let Type::Struct(record) = ty {
        let fields = record.fields.iter().map(|field| (field.name.clone(), assemble(&field.ty, leaves)));
        return Value::Struct(fields.collect());
    }
    match leaves.next().expect("binding gives a leaf for each tensor and string") {
        Bound::Borrowed(elements) => Value::Tensor(elements.to_tensor()),
        Bound::Converted(tensor) => Value::Tensor(tensor),
        Bound::String(text) => Value::String(text.to_string_lossy().into()),
    }
}
