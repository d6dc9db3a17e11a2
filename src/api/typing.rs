//! What a specialisation must know of an argument: its type, or its value if it is `const`.

use super::argument::{Argument, Kind};
use super::{Error, bind};
use crate::model::{Element, Field, Size, StructType, TensorType, Type};
use crate::sema::{Accepts, Constant};

/// Appends bytes that are equal only for arguments that the same specialisation serves.
pub fn fingerprint(argument: &Argument, with_value: bool, accepts: Option<&Accepts>, key: &mut Vec<u8>) {
    fn counted(bytes: &[u8], key: &mut Vec<u8>) {
        key.extend(bytes.len().to_ne_bytes());
        key.extend(bytes);
    }
    let mut tensor = |tag: u8, element: Element, shape: &[usize]| {
        key.extend([tag, element as u8]);
        key.extend(shape.len().to_ne_bytes());
        let open = accepts.filter(|_| !with_value).map_or(&[][..], |accepts| &accepts.run_time_axes);
        key.extend(sizes(shape, open).flat_map(|size| size.known().unwrap_or(usize::MAX).to_ne_bytes()));
    };
    match &argument.0 {
        Kind::Tensor(elements) if with_value => {
            tensor(b'c', elements.element(), elements.shape());
            key.extend(elements.to_tensor().to_bytes());
        }
        Kind::Weak(numbers) if with_value => {
            tensor(b'c', numbers.kind(), numbers.shape());
            key.extend(numbers.to_bytes());
        }
        Kind::Tensor(elements) => tensor(b't', elements.element(), elements.shape()),
        Kind::RunTime(inner, axes) => {
            key.push(b'?');
            counted(bytemuck::cast_slice(axes), key);
            fingerprint(inner, with_value, Some(&opened(inner, accepts, axes)), key);
        }
        Kind::Type(element, shape) => tensor(b't', *element, shape),
        Kind::Out(element, shape, place) => {
            tensor(b'o', *element, shape);
            counted(place.to_string().as_bytes(), key);
        }
        Kind::Weak(numbers) => tensor(b'w', Element::F64, numbers.shape()),
        Kind::String(text) => {
            key.push(b's');
            counted(if with_value { text.as_bytes() } else { &[] }, key);
        }
        Kind::Struct(fields) => {
            if let Some((element, stored)) = argument.as_extended() {
                key.extend([b'x', element as u8]);
                return fingerprint(
                    stored,
                    with_value,
                    accepts.map(|it| for_stored(it, element)).as_ref(),
                    key,
                );
            }
            key.push(b'{');
            let declared =
                accepts.and_then(|accepts| accepts.layout.as_ref()).map_or(&[][..], |layout| &layout.fields);
            for (position, (name, field)) in fields.iter().enumerate() {
                let info = declared.get(position).into_iter().chain(declared).find(|info| info.name == *name);
                key.push(b'.');
                counted(name.as_bytes(), key);
                fingerprint(field, with_value, info.map(|info| &info.accepts), key);
            }
            key.push(b'}');
        }
    }
}

/// A tensor's shape as it is compiled. `open` says which axes have run-time sizes, unless it has another rank.
fn sizes<'a>(lengths: &'a [usize], open: &'a [bool]) -> impl Iterator<Item = Size> + 'a {
    let is_open = |axis| open.len() == lengths.len() && open[axis];
    lengths
        .iter()
        .enumerate()
        .map(move |(axis, &length)| if is_open(axis) { Size::Dynamic } else { Size::Known(length) })
}

/// What a parameter accepts, with these axes of a tensor as run-time ones too.
fn opened(tensor: &Argument, accepts: Option<&Accepts>, axes: &[usize]) -> Accepts {
    let mut accepts = accepts.cloned().unwrap_or_default();
    accepts.run_time_axes.resize(tensor.rank().unwrap_or(0), false);
    accepts.run_time_axes.iter_mut().enumerate().for_each(|(axis, is_open)| *is_open |= axes.contains(&axis));
    accepts
}

/// The same run-time axes, for the plain tensor that stores an extended one.
fn for_stored(accepts: &Accepts, element: Element) -> Accepts {
    let parts = element.is_complex().then_some(false);
    Accepts {
        run_time_axes: accepts.run_time_axes.iter().copied().chain(parts).collect(),
        ..Accepts::default()
    }
}

pub fn constant(name: &str, argument: &Argument) -> Result<Constant, Error> {
    match &argument.0 {
        Kind::Tensor(elements) => Ok(Constant::from_tensor(&elements.to_tensor())),
        Kind::Weak(numbers) => Ok(Constant::from_tensor(numbers)),
        Kind::String(text) => Ok(Constant::String(text.as_ref().into())),
        Kind::Type(..) | Kind::Out(..) => {
            Err(Error::usage(format!("'{name}' is const, so it needs a value and not just a type")))
        }
        Kind::RunTime(..) => {
            Err(Error::argument(format!("'{name}' is const, so it cannot have a run-time size")))
        }
        Kind::Struct(_) => {
            let what = argument.as_extended().map_or("a struct", |(element, _)| element.name());
            Err(Error::argument(format!("'{name}' is const, so it cannot be {what}")))
        }
    }
}

pub fn type_of(
    path: &str,
    argument: &Argument,
    accepts @ Accepts { element, layout, run_time_axes, .. }: &Accepts,
) -> Result<Type, Error> {
    let tensor = |element, shape| {
        Ok(Type::Tensor(TensorType { element, shape: sizes(shape, run_time_axes).collect() }))
    };
    if let Some((element, stored)) = argument.as_extended() {
        let held = type_of(path, stored, &for_stored(accepts, element))?
            .as_tensor()
            .and_then(|ty| ty.holding(element));
        return held
            .map(Type::Tensor)
            .ok_or_else(|| Error::argument(format!("the argument '{path}' does not store {element}")));
    }
    let given = match &argument.0 {
        Kind::Tensor(elements) => return tensor(elements.element(), elements.shape()),
        Kind::Weak(numbers) => return tensor(element.unwrap_or(Element::F64), numbers.shape()),
        Kind::Type(element, shape) | Kind::Out(element, shape, _) => return tensor(*element, shape),
        Kind::RunTime(inner, axes) => {
            return match axes.iter().find(|&&axis| Some(axis) >= inner.rank()) {
                Some(axis) => Err(Error::argument(format!("the argument '{path}' has no axis {axis}"))),
                None => type_of(path, inner, &opened(inner, Some(accepts), axes)),
            };
        }
        Kind::String(_) => return Ok(Type::String),
        Kind::Struct(given) => given,
    };
    let field = |position, name: &str, accepts: &Accepts| {
        let missing = || Error::argument(format!("the argument '{path}' has no field '{name}'"));
        let value = bind::find_field(given, position, name).ok_or_else(missing)?;
        Ok(Field { name: name.into(), ty: type_of(&format!("{path}.{name}"), value, accepts)? })
    };
    let fields: Vec<Field> = match layout {
        None => (0..)
            .zip(given)
            .map(|(at, (name, _))| field(at, name, &Accepts::default()))
            .collect::<Result<_, Error>>()?,
        Some(layout) => {
            let declared = (0..).zip(&layout.fields);
            declared.map(|(at, info)| field(at, &info.name, &info.accepts)).collect::<Result<_, _>>()?
        }
    };
    let name = layout.as_ref().map_or(StructType::UNNAMED, |layout| &layout.name);
    if given.len() > fields.len() {
        let known = Vec::from_iter(fields.iter().map(|field| field.name.as_str())).join(", ");
        return Err(Error::argument(format!(
            "the argument '{path}' has too many fields; {name} has only {known}"
        )));
    }
    Ok(Type::structure(name, fields))
}
