//! Makes up data for the tensor parameters of a file's `main`, and reads its results.
//!
//! Elements are whole numbers, so that sums are exact in any order: any value in a `u8`, 1 to 7 in
//! a float, and 0 to 7 in other integers.

use fastrand::Rng;
use npyz::npz::NpzArchive;
use npyz::{AutoSerialize, WriteOptions, WriterBuilder};
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;

/// The length of each axis that has no number.
const RUN_TIME_SIZE: u64 = 203;

struct Parameter<'a> {
    name: String,
    element: &'a str,
    sizes: Vec<&'a str>,
}

/// Each `name: f64<4, 8>`.
fn toy_tensors(list: &str) -> Vec<Parameter<'_>> {
    let tensors = list.split('>').filter_map(|text| {
        let (start, sizes) = text.split_once('<')?;
        let (name, element) = start.rsplit(',').next()?.trim().split_once(": ")?;
        Some(Parameter { name: name.into(), element, sizes: sizes.split(", ").collect() })
    });
    tensors.collect()
}

/// Each `%name: memref<4x8xf64>`.
fn mlir_tensors(list: &str) -> Vec<Parameter<'_>> {
    let tensors = list.split(',').enumerate().filter_map(|(position, text)| {
        let mut sizes: Vec<_> = text.split_once("memref<")?.1.split('>').next()?.split('x').collect();
        Some(Parameter { name: format!("arg{position}"), element: sizes.pop()?, sizes })
    });
    tensors.collect()
}

/// An `--arg` for each tensor, with its file in `folder`.
pub fn arguments(source: &str, folder: &Path) -> Vec<String> {
    let list = |opening| source.split_once(opening).and_then(|(_, rest)| rest.split(')').next());
    let tensors = list("def main(").map(toy_tensors).or(list("@main(").map(mlir_tensors));
    let mut random = Rng::with_seed(0);
    let argument = |Parameter { name, element, sizes }| {
        let shape: Vec<u64> = sizes.iter().map(|size| size.parse().unwrap_or(RUN_TIME_SIZE)).collect();
        let path = folder.join(format!("{name}.npy"));
        let written = match element {
            "u8" => write(&path, &shape, || random.u8(..)),
            "i16" => write(&path, &shape, || random.i16(0..8)),
            "i32" => write(&path, &shape, || random.i32(0..8)),
            "i64" => write(&path, &shape, || random.i64(0..8)),
            "f32" => write(&path, &shape, || f32::from(random.u8(1..8))),
            "f64" => write(&path, &shape, || f64::from(random.u8(1..8))),
            _ => panic!("no data is made up for `{element}`"),
        };
        written.unwrap();
        format!("--arg={name}={}", path.display())
    };
    tensors.expect("the entry is `main`").into_iter().map(argument).collect()
}

fn write<T: AutoSerialize>(path: &Path, shape: &[u64], mut element: impl FnMut() -> T) -> io::Result<()> {
    let file = BufWriter::new(File::create(path)?);
    let mut writer = WriteOptions::new().default_dtype().shape(shape).writer(file).begin_nd()?;
    writer.extend((0..shape.iter().product()).map(|_: u64| element()))?;
    writer.finish()
}

/// The bytes of each array, without the times that an archive also holds.
pub fn arrays_in(path: &Path) -> Vec<u8> {
    let (mut archive, mut bytes) = (NpzArchive::open(path).unwrap(), Vec::new());
    let zip = archive.zip_archive();
    (0..zip.len()).for_each(|position| _ = zip.by_index(position).unwrap().read_to_end(&mut bytes).unwrap());
    bytes
}
