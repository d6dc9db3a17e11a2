//! Files of named tensors: NumPy's `.npz` and `.safetensors`.

use super::elements::{Stored, unsupported};
use super::staged::Sink;
use super::{Format, invalid, npy};
use crate::model::{Element, Value};
use npyz::npz::{NpzArchive, file_name_from_array_name};
use npyz::zip::{CompressionMethod, ZipWriter, write::FileOptions};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorView};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::mem::ManuallyDrop;
use std::path::Path;

/// The name of each element type in a `.safetensors` file, in the order of [`Element::ALL`]. It has none for the last.
const DTYPES: [Dtype; 14] = {
    use Dtype::*;
    [BOOL, U8, I8, I16, I32, I64, F32, F64, U16, U32, U64, F16, BF16, C64]
};

/// An open file, from which only the tensors asked for are read.
pub enum Archive {
    Npz(NpzArchive<BufReader<File>>),
    Safetensors { file: BufReader<File>, metadata: Metadata, data_start: u64 },
}

impl Archive {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = BufReader::new(File::open(path)?);
        if Format::of(path) == Some(Format::Safetensors) {
            return open_safetensors(file);
        }
        let damaged = |error| invalid(format!("it is truncated, or not a .npz archive ({error})"));
        NpzArchive::new(file).map(Self::Npz).map_err(damaged)
    }

    pub fn keys(&self) -> Vec<String> {
        let mut keys = match self {
            Self::Npz(archive) => archive.array_names().map(str::to_owned).collect(),
            Self::Safetensors { metadata, .. } => metadata.offset_keys(),
        };
        keys.sort();
        keys
    }

    /// Gives `None` if the file has no such key.
    pub fn read(&mut self, key: &str) -> Option<io::Result<Value>> {
        match self {
            Self::Npz(archive) => match archive.zip_archive().by_name(&file_name_from_array_name(key)) {
                Ok(mut member) => Some(npy::read(&mut member)),
                Err(npyz::zip::result::ZipError::FileNotFound) => None,
                Err(error) => Some(Err(invalid(error))),
            },
            Self::Safetensors { file, metadata, data_start } => {
                let info = metadata.info(key)?;
                Some(element_of(info.dtype).and_then(|element| {
                    file.seek(SeekFrom::Start(*data_start + info.data_offsets.0 as u64))?;
                    Stored { element, shape: &info.shape, is_big_endian: false, is_column_major: false }
                        .read(file)
                }))
            }
        }
    }
}

/// The crate's own reader wants the whole file in memory, so only its header type is used.
fn open_safetensors(mut file: BufReader<File>) -> io::Result<Archive> {
    let file_bytes = file.get_ref().metadata()?.len();
    let mut prefix = [0; size_of::<u64>()];
    let damaged = || invalid("it is truncated, or not a .safetensors file");
    file.read_exact(&mut prefix).map_err(|_| damaged())?;
    let header_bytes = u64::from_le_bytes(prefix);
    let data_start = header_bytes.saturating_add(prefix.len() as u64);
    let data_bytes = file_bytes.checked_sub(data_start).ok_or_else(damaged)?;
    let metadata: Metadata = serde_json::from_reader(file.by_ref().take(header_bytes))
        .map_err(|error| invalid(format!("expected a .safetensors header ({error})")))?;
    let expected = metadata.data_len() as u64;
    if data_bytes != expected {
        let fault = if data_bytes < expected { "truncated" } else { "too long" };
        return Err(invalid(format!("it is {fault}: expected {expected} bytes of data, found {data_bytes}")));
    }
    Ok(Archive::Safetensors { file, metadata, data_start })
}

fn element_of(dtype: Dtype) -> io::Result<Element> {
    let position = DTYPES.iter().position(|&known| known == dtype);
    position.map(|position| Element::ALL[position]).ok_or_else(|| unsupported(&dtype.to_string()))
}

pub fn write_npz(sink: &mut dyn Sink, tensors: &[(String, &Value)]) -> io::Result<()> {
    // Dropped after a failure, it would try to finish the file, and print its own complaint.
    let mut zip = ManuallyDrop::new(ZipWriter::new(sink));
    let options = FileOptions::default().compression_method(CompressionMethod::Stored).large_file(true);
    for (key, tensor) in tensors {
        let name = file_name_from_array_name(key);
        // The crate would cut the length to 16 bits, and so write a damaged file.
        u16::try_from(name.len()).map_err(|_| invalid(format!("the key '{key:.20}...' is too long")))?;
        zip.start_file(name, options)?;
        npy::write(&mut *zip, tensor)?;
    }
    zip.finish()?;
    drop(ManuallyDrop::into_inner(zip));
    Ok(())
}

pub fn write_safetensors(sink: &mut dyn Sink, tensors: &[(String, &Value)]) -> io::Result<()> {
    if let Some((key, _)) = tensors.iter().find(|(key, _)| key == "__metadata__") {
        return Err(invalid(format!("the format reserves the key '{key}'")));
    }
    let contents = tensors.iter().map(|(_, value)| match value.as_extended() {
        Some(tensor) => (tensor.element, tensor.shape().to_vec(), tensor.stored.to_bytes()),
        None => value
            .as_tensor()
            .map(|it| (it.kind(), it.shape().to_vec(), it.to_bytes()))
            .expect("only tensors are written"),
    });
    let contents: Vec<_> = contents.collect();
    let views = tensors.iter().zip(&contents).map(|((key, _), (element, shape, bytes))| {
        let lacking = || invalid(format!("the format has no {element}; cast to c64, or name a .npz file"));
        let dtype = DTYPES.get(*element as usize).ok_or_else(lacking)?;
        Ok((key, TensorView::new(*dtype, shape.clone(), bytes).map_err(invalid)?))
    });
    let file = safetensors::serialize(views.collect::<io::Result<Vec<_>>>()?, None);
    sink.write_all(&file.map_err(invalid)?)
}
