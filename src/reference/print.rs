//! The text that `print` and `println` write for a tensor.

use crate::model::number::{Number, Numeric};
use crate::model::tensor::with_array;
use crate::model::{Conversion, Element, ExtendedTensor, Tensor};
use crate::runtime::foreign;
use ndarray::{ArrayD, ArrayViewD};
use std::io::{self, Write};

/// Writes a tensor as `print` does.
pub fn print(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    with_array!(tensor, array => write_array(out, array.view(), &|out, it| write_number(out, it.widen(), tensor.kind())))
}

/// Writes a tensor as one argument of `println`: a scalar has no space after it.
pub fn print_item(out: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    match tensor.shape() {
        [] => write_number(out, Number::of(tensor), tensor.kind()),
        _ => print(out, tensor),
    }
}

/// The same for a result that a host has been given. Programs print these through the library.
pub fn print_extended_item(out: &mut dyn Write, tensor: &ExtendedTensor) -> io::Result<()> {
    if let Some(floats) = tensor.widened() {
        return print_item(out, &floats);
    }
    let numbers = with_array!(&tensor.stored, array => Vec::from_iter(array.iter().map(|it| it.widen())));
    let items = numbers.chunks(1 + usize::from(tensor.element.is_complex())).collect();
    let items = ArrayD::<&[Number]>::from_shape_vec(tensor.shape(), items)
        .expect("there is an item for each element");
    let write = |out: &mut dyn Write, item: &&[Number]| match **item {
        [re, Number::Float(im)] => {
            write_number(out, re, Element::F64)?;
            if im.is_nan() { write!(out, "+nanj") } else { write!(out, "{im:+.6}j") }
        }
        _ => write!(out, "{}", i64::narrow(item[0]) as u64 & u64::MAX >> (64 - 8 * tensor.element.bytes())),
    };
    match items.first().filter(|_| items.ndim() == 0) {
        Some(only) => write(out, only),
        None => write_array(out, items.view(), &write),
    }
}

/// What C's `printf` writes, except that a NaN has no sign.
pub fn converted(number: Number, conversion: Conversion) -> Vec<u8> {
    match number {
        Number::Int(code) if conversion.element() == Some(Element::I32) => conversion.pad(&[code as u8]),
        Number::Float(value) if value.is_nan() => foreign::formatted(conversion, Number::Float(value.abs())),
        _ => foreign::formatted(conversion, number),
    }
}

fn write_array<T>(
    out: &mut dyn Write,
    array: ArrayViewD<T>,
    write: &impl Fn(&mut dyn Write, &T) -> io::Result<()>,
) -> io::Result<()> {
    if array.ndim() <= 1 {
        return array.iter().try_for_each(|element| {
            write(out, element)?;
            out.write_all(b" ")
        });
    }
    array.outer_iter().try_for_each(|part| {
        write_array(out, part, write)?;
        out.write_all(b"\n")
    })
}

fn write_number(out: &mut dyn Write, number: Number, element: Element) -> io::Result<()> {
    match number {
        Number::Int(value) if element == Element::Bool => write!(out, "{}", value != 0),
        Number::Int(value) => write!(out, "{value}"),
        Number::Float(value) if value.is_nan() => out.write_all(b"nan"),
        Number::Float(value) => write!(out, "{value:.6}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ndarray::{Array2, array};

    fn printed(tensor: impl Into<Tensor>) -> String {
        let mut text = Vec::new();
        print(&mut text, &tensor.into()).unwrap();
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn floats_print_as_in_c() {
        let floats = array![-0.0, 0.0078125, -f64::NAN, f64::NEG_INFINITY, 1e15];
        assert_eq!(printed(floats), "-0.000000 0.007812 nan -inf 1000000000000000.000000 ");
    }

    #[test]
    fn every_outer_pass_ends_a_line() {
        assert_eq!(printed(array![[[true], [false]]]), "true \nfalse \n\n");
        assert_eq!(printed(Array2::<u8>::zeros((2, 0))), "\n\n");
    }
}
