//! NumPy's `.npy` format, which is also that of each member of an `.npz`.

use super::elements::{Encoding, Stored, unsupported};
use super::invalid;
use crate::model::tensor::with_array;
use crate::model::{Element, Tensor};
use ndarray::ArrayViewD;
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::{self, Read, Write};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own default limit. Only a type of many fields needs more.
const LONGEST_HEADER: usize = 10_000;

pub fn read(reader: &mut dyn Read) -> io::Result<Tensor> {
    let header = read_header(reader).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is truncated inside its header"),
        _ => error,
    })?;
    let DType::Plain(ty) = header.dtype() else {
        return Err(unsupported("records"));
    };
    let bits = ty.size_field().saturating_mul(8);
    let encoding = match (ty.type_char(), bits) {
        (TypeChar::Bool, 8) => Encoding::Plain(Element::Bool),
        (TypeChar::Uint, 8) => Encoding::Plain(Element::U8),
        (TypeChar::Int, 8) => Encoding::Plain(Element::I8),
        (TypeChar::Int, 16) => Encoding::Plain(Element::I16),
        (TypeChar::Int, 32) => Encoding::Plain(Element::I32),
        (TypeChar::Int, 64) => Encoding::Plain(Element::I64),
        (TypeChar::Float, 16) => Encoding::F16,
        (TypeChar::Float, 32) => Encoding::Plain(Element::F32),
        (TypeChar::Float, 64) => Encoding::Plain(Element::F64),
        (TypeChar::Uint, _) => return Err(unsupported(&format!("uint{bits} ('{ty}')"))),
        (TypeChar::Float, _) => return Err(unsupported(&format!("float{bits} ('{ty}')"))),
        (TypeChar::Complex, _) => return Err(unsupported(&format!("complex{bits} ('{ty}')"))),
        (TypeChar::Object, _) => return Err(unsupported(&format!("Python objects ('{ty}')"))),
        _ => return Err(unsupported(&format!("of NumPy's type '{ty}'"))),
    };
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let is_big_endian = ty.endianness() == Endianness::Big;
    let is_column_major = header.order() == Order::Fortran;
    let tensor = Stored { encoding, shape: &shape, is_big_endian, is_column_major }.read(reader)?;
    // Reaching the end is also what makes an archive compare its checksum.
    match reader.read(&mut [0])? {
        0 => Ok(tensor),
        _ => Err(invalid(format!("it is longer than the shape {shape:?} in its header accounts for"))),
    }
}

/// The crate takes exponential time over nested brackets, so it sees only the header of a plain array.
fn read_header(reader: &mut dyn Read) -> io::Result<NpyHeader> {
    let mut start = [0; MAGIC.len() + 2];
    reader.read_exact(&mut start)?;
    let Some(&[version, _]) = start.strip_prefix(MAGIC) else {
        return Err(invalid("expected a .npy header, which begins with \\x93NUMPY"));
    };
    let (mut length, length_bytes) = ([0; 4], if version == 1 { 2 } else { 4 });
    reader.read_exact(&mut length[..length_bytes])?;
    let text_bytes = u32::from_le_bytes(length) as usize;
    if text_bytes > LONGEST_HEADER {
        return Err(invalid(format!("its header has {text_bytes} bytes; the limit is {LONGEST_HEADER}")));
    }
    let mut text = vec![0; text_bytes];
    reader.read_exact(&mut text)?;
    // A plain header has its braces, a shape and perhaps a unit of time, as in `<M8[s]`.
    if text.iter().filter(|byte| b"{[(".contains(byte)).count() > 3 {
        return Err(unsupported("records"));
    }
    // Python 2 wrote sizes such as `3L`.
    text.iter_mut().filter(|byte| **byte == b'L').for_each(|byte| *byte = b' ');
    let header = [&start, &length[..length_bytes], &text].concat();
    NpyHeader::from_reader(&header[..]).map_err(|error| invalid(format!("expected a .npy header ({error})")))
}

pub fn write(writer: &mut dyn Write, tensor: &Tensor) -> io::Result<()> {
    with_array!(tensor, array => write_array(writer, array.view()))
}

fn write_array<T: AutoSerialize + Copy>(writer: &mut dyn Write, array: ArrayViewD<T>) -> io::Result<()> {
    let shape: Vec<u64> = array.shape().iter().map(|&size| size as u64).collect();
    let options = WriteOptions::<T>::new().default_dtype().shape(&shape);
    let mut file = options.writer(io::BufWriter::new(writer)).begin_nd()?;
    file.extend(array.iter().copied())?;
    file.finish()
}
