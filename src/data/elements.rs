//! Reads a run of stored elements into a tensor, a piece at a time so that no second copy exists.

use super::invalid;
use crate::limits;
use crate::model::tensor::Scalar;
use crate::model::{Element, ExtendedTensor, Tensor, Value};
use ndarray::ArrayD;
use std::io::{self, Read};

const PIECE_ELEMENTS: usize = 1 << 14;

/// How a file stores a tensor.
pub struct Stored<'a> {
    pub element: Element,
    pub shape: &'a [usize],
    pub is_big_endian: bool,
    pub is_column_major: bool,
}

/// The error for elements that Toy does not have.
pub fn unsupported(type_name: &str) -> io::Error {
    let supported = Vec::from_iter(Element::names()).join(", ");
    invalid(format!("its elements are {type_name}; expected one of {supported}"))
}

impl Stored<'_> {
    /// Gives a row-major tensor, plain or extended.
    pub fn read(&self, reader: &mut dyn Read) -> io::Result<Value> {
        let stored = match self.element.stored_as() {
            Element::Bool => self.decode(reader, |[byte]| byte != 0),
            Element::U8 => self.decode(reader, u8::from_le_bytes),
            Element::I8 => self.decode(reader, i8::from_le_bytes),
            Element::I16 => self.decode(reader, i16::from_le_bytes),
            Element::I32 => self.decode(reader, i32::from_le_bytes),
            Element::I64 => self.decode(reader, i64::from_le_bytes),
            Element::F32 => self.decode(reader, f32::from_le_bytes),
            _ => self.decode(reader, f64::from_le_bytes),
        }?;
        Ok(if self.element.is_extended() {
            ExtendedTensor { element: self.element, stored }.into()
        } else {
            Value::Tensor(stored)
        })
    }

    fn decode<T: Scalar, const BYTES: usize>(
        &self,
        reader: &mut dyn Read,
        from_little_endian: impl Fn([u8; BYTES]) -> T,
    ) -> io::Result<Tensor> {
        let parts: &[usize] = if self.element.is_complex() { &[2] } else { &[] };
        let count = self.count()? * parts.iter().product::<usize>();
        let mut elements = Vec::new();
        let mut piece = vec![[0; BYTES]; count.min(PIECE_ELEMENTS)];
        // Growing as data arrives keeps a damaged header from claiming memory.
        while elements.len() < count {
            piece.truncate(count - elements.len());
            reader.read_exact(piece.as_flattened_mut()).map_err(|error| match error.kind() {
                io::ErrorKind::UnexpectedEof => invalid(format!(
                    "it is truncated: the shape {:?} needs {} bytes",
                    self.shape,
                    count * BYTES
                )),
                _ => error,
            })?;
            if self.is_big_endian {
                piece.iter_mut().for_each(|bytes| bytes.reverse());
            }
            elements.try_reserve(piece.len())?;
            elements.extend(piece.iter().copied().map(&from_little_endian));
        }
        elements.shrink_to_fit();
        if self.is_column_major {
            // The parts of a complex number are side by side in either order.
            let order: Vec<_> =
                (0..self.shape.len()).rev().chain(parts.iter().map(|_| self.shape.len())).collect();
            let reversed: Vec<_> = self.shape.iter().rev().chain(parts).copied().collect();
            let by_columns =
                ArrayD::from_shape_vec(reversed, elements).map_err(invalid)?.permuted_axes(order);
            elements = Vec::new();
            elements.try_reserve_exact(count)?;
            elements.extend(&by_columns);
        }
        Ok(ArrayD::from_shape_vec([self.shape, parts].concat(), elements).map_err(invalid)?.into())
    }

    fn count(&self) -> io::Result<usize> {
        if self.shape.len() > limits::RANK {
            return Err(invalid(format!("it has {} axes; the limit is {}", self.shape.len(), limits::RANK)));
        }
        if limits::has_too_many_elements(self.shape.iter().copied()) {
            return Err(invalid(format!("the shape {:?} is too large", self.shape)));
        }
        Ok(self.shape.iter().product())
    }
}
