//! The types that the form has, and the attributes that refine them.

use crate::dialect::attributes;
use crate::ir::{Attribute, Op, Type};
use crate::limits;
use crate::loops::Interval;
use crate::model::{Element, Size};

/// A scalar type's element. An `index` is an `i64`, and an `i8` is signed until an op says otherwise.
pub fn element_of(ty: Type) -> Option<Element> {
    if ty.is_index() { Some(Element::I64) } else { ty.as_element().filter(|&element| element != Element::U8) }
}

/// The sizes of a row-major memref of plain numbers.
pub fn sizes_of(ty: Type) -> Option<Vec<Size>> {
    let sizes = Some(ty).filter(|ty| ty.is_memref())?.shape()?;
    element_of(ty.element_type())?;
    let count = sizes.iter().filter_map(|size| size.known()).try_fold(1, usize::checked_mul)?;
    (count <= limits::ELEMENTS && ty == Type::memref(ty.element_type(), &sizes)).then_some(sizes)
}

/// The element of a scalar or a memref that has passed [`obstacle`](super::obstacle).
pub fn stated_element(ty: Type, name: Option<Attribute>) -> Element {
    let own = element_of(ty.element_type()).expect("the form has this type");
    let stated = name.and_then(Attribute::as_str).and_then(Element::from_name);
    stated.filter(|stated| own == Element::I8 && stated.bytes() == 1).unwrap_or(own)
}

pub fn stated_range(op: Op) -> Option<Interval> {
    let &[low, high] = &op.attribute(attributes::RANGE)?.as_integers()?[..] else { return None };
    Some(Interval { low, high })
}
