//! NumPy's `.npy` format, which is also that of each member of an `.npz`.

use super::elements::{Stored, unsupported};
use super::invalid;
use crate::model::extended::ExtendedScalar;
use crate::model::tensor::with_array;
use crate::model::{Element, ExtendedTensor, Value};
use ndarray::ArrayViewD;
use npyz::{AutoSerialize, DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use std::io::{self, Read, Write};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own default limit. Only a type of many fields needs more.
const LONGEST_HEADER: usize = 10_000;

pub fn read(reader: &mut dyn Read) -> io::Result<Value> {
    let header = read_header(reader).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => invalid("it is truncated inside its header"),
        _ => error,
    })?;
    let DType::Plain(ty) = header.dtype() else {
        return Err(unsupported("records"));
    };
    let bits = ty.size_field().saturating_mul(8);
    let (letter, word) = match ty.type_char() {
        TypeChar::Bool => ('b', "bool"),
        TypeChar::Uint => ('u', "uint"),
        TypeChar::Int => ('i', "int"),
        TypeChar::Float => ('f', "float"),
        TypeChar::Complex => ('c', "complex"),
        TypeChar::Object => return Err(unsupported(&format!("Python objects ('{ty}')"))),
        _ => return Err(unsupported(&format!("of NumPy's type '{ty}'"))),
    };
    let element = if (letter, bits) == ('b', 8) {
        Some(Element::Bool)
    } else {
        Element::from_name(&format!("{letter}{bits}"))
    };
    let element = element.ok_or_else(|| unsupported(&format!("{word}{bits} ('{ty}')")))?;
    let shape: Vec<usize> = header.shape().iter().map(|&size| size as usize).collect();
    let is_big_endian = ty.endianness() == Endianness::Big;
    let is_column_major = header.order() == Order::Fortran;
    let tensor = Stored { element, shape: &shape, is_big_endian, is_column_major }.read(reader)?;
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

pub fn write(writer: &mut dyn Write, value: &Value) -> io::Result<()> {
    fn extended<T: AutoSerialize + ExtendedScalar>(
        writer: &mut dyn Write,
        tensor: ExtendedTensor,
    ) -> io::Result<()> {
        write_array(writer, tensor.into_array::<T>().expect("it has this type").view())
    }
    let Some(tensor) = value.as_extended() else {
        return with_array!(value.as_tensor().expect("only tensors are written"), array => write_array(writer, array.view()));
    };
    match tensor.element {
        Element::U16 => extended::<u16>(writer, tensor),
        Element::U32 => extended::<u32>(writer, tensor),
        Element::U64 => extended::<u64>(writer, tensor),
        Element::F16 => extended::<half::f16>(writer, tensor),
        Element::C64 => extended::<num_complex::Complex32>(writer, tensor),
        Element::C128 => extended::<num_complex::Complex64>(writer, tensor),
        other => {
            Err(invalid(format!("NumPy's formats have no {other}; cast to f32, or name a .safetensors file")))
        }
    }
}

fn write_array<T: AutoSerialize + Copy>(writer: &mut dyn Write, array: ArrayViewD<T>) -> io::Result<()> {
    let shape: Vec<u64> = array.shape().iter().map(|&size| size as u64).collect();
    let options = WriteOptions::<T>::new().default_dtype().shape(&shape);
    let mut file = options.writer(io::BufWriter::new(writer)).begin_nd()?;
    file.extend(array.iter().copied())?;
    file.finish()
}
