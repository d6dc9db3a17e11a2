//! Values as the interpreter holds them: cheap to clone, and copied only when stored into.

use super::arrays;
use crate::model::number::Number;
use crate::model::tensor::with_array;
use crate::model::{Element, Fault, Tensor, Type, Value};
use std::{ops::Range, rc::Rc, sync::Arc};

#[derive(Clone, Debug, Default)]
pub enum Datum {
    /// What a variable holds outside its scope.
    #[default]
    Unset,
    /// Every tensor of rank 0, so that scalar code allocates nothing.
    Number(Number),
    Array(Rc<Tensor>),
    String(Arc<str>),
    Struct(Rc<Vec<Datum>>),
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        if tensor.shape().is_empty() {
            Self::Number(Number::of(&tensor))
        } else {
            Self::Array(Rc::new(tensor))
        }
    }
}

impl From<Value> for Datum {
    fn from(value: Value) -> Self {
        match value {
            Value::Tensor(tensor) => tensor.into(),
            Value::String(text) => Self::String(text.into()),
            Value::Struct(fields) => {
                Self::Struct(Rc::new(fields.into_iter().map(|(_, field)| field.into()).collect()))
            }
        }
    }
}

impl Datum {
    pub fn into_value(self, ty: &Type) -> Value {
        match (self, ty) {
            (Self::String(text), _) => Value::String(text.to_string()),
            (Self::Struct(values), Type::Struct(record)) => {
                let fields = record.fields.iter().zip(Rc::unwrap_or_clone(values));
                Value::Struct(
                    fields.map(|(field, value)| (field.name.clone(), value.into_value(&field.ty))).collect(),
                )
            }
            (tensor, _) => Value::Tensor(tensor.into_tensor(element_of(ty))),
        }
    }

    pub fn into_tensor(self, element: Element) -> Tensor {
        match self {
            Self::Number(number) => number.to_tensor(element),
            Self::Array(tensor) => Rc::unwrap_or_clone(tensor),
            _ => unreachable!("sema lets only tensors here"),
        }
    }

    /// The size of the tensors that only this value keeps alive.
    pub fn own_bytes(&self) -> usize {
        match self {
            Self::Array(tensor) if Rc::strong_count(tensor) == 1 => with_array!(&**tensor, array => {
                if array.is_unique() { array.len() * tensor.kind().bytes() } else { 0 }
            }),
            Self::Struct(fields) if Rc::strong_count(fields) == 1 => fields.iter().map(Self::own_bytes).sum(),
            _ => 0,
        }
    }

    /// Gives each smaller view of `buffer` in this value a copy of its own.
    ///
    /// After `var row = a[i];`, a store into `a` then copies the row and not all of `a`.
    pub fn detach_from(&mut self, buffer: &Range<usize>) -> Result<(), Fault> {
        match self {
            Self::Array(tensor) if is_part_of(tensor, buffer) => *tensor = Rc::new(arrays::copy(tensor)?),
            Self::Struct(fields) => {
                Rc::get_mut(fields).into_iter().flatten().try_for_each(|field| field.detach_from(buffer))?;
            }
            _ => {}
        }
        Ok(())
    }
}

/// The addresses of a contiguous tensor's elements.
pub fn addresses(tensor: &Tensor) -> Option<Range<usize>> {
    with_array!(tensor, array => {
        let pointers = array.as_slice_memory_order()?.as_ptr_range();
        Some(pointers.start.addr()..pointers.end.addr())
    })
}

fn is_part_of(tensor: &Tensor, buffer: &Range<usize>) -> bool {
    let (address, count) = with_array!(tensor, array => (array.as_ptr().addr(), array.len()));
    buffer.contains(&address) && count * tensor.kind().bytes() < buffer.len()
}

/// The element type of what sema has established to be a tensor.
#[inline]
pub fn element_of(ty: &Type) -> Element {
    ty.as_tensor().expect("sema lets only tensors here").element
}
