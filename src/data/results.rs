//! Decides which results go into which files, and under which keys.

use super::{Error, Format, Mode, Staged, archive, npy};
use crate::diagnostics::counted;
use crate::model::{Type, Value};
use std::path::PathBuf;

/// Checks, before anything runs, that results of these types can go to these paths.
pub fn check_outputs(paths: &[PathBuf], results: &[Type]) -> Result<(), Error> {
    let is_one_archive = matches!(paths, [path] if Format::is_archive(path));
    if results.is_empty() || (!is_one_archive && paths.len() != results.len()) {
        return Err(Error(format!(
            "the function has {}, but --out names {}; give a .npy for each result, or one .npz for all",
            counted(results.len(), "result"),
            counted(paths.len(), "file"),
        )));
    }
    for (path, ty) in paths.iter().cycle().zip(results) {
        let file = path.display();
        if has_string(ty) {
            return Err(Error(format!("{file} cannot hold a string; leave --out off to print the results")));
        }
        if ty.as_tensor().is_none() && ty.as_extended().is_none() && !Format::is_archive(path) {
            return Err(Error(format!("{file} cannot hold the struct {ty}; name a .npz file")));
        }
    }
    Ok(())
}

fn has_string(ty: &Type) -> bool {
    match ty {
        Type::Tensor(_) => false,
        Type::String => true,
        Type::Struct(record) => record.fields.iter().any(|field| has_string(&field.ty)),
    }
}

/// The paths have passed [`check_outputs`].
pub fn stage_results(paths: &[PathBuf], results: &[Value]) -> Result<Staged, Error> {
    let mut staged = Staged::default();
    for (path, values) in paths.iter().zip(results.chunks(results.len() / paths.len())) {
        let tensors = keyed(values);
        staged.add(path, Mode::Data, |sink| match Format::of(path) {
            Some(Format::Npz) => archive::write_npz(sink, &tensors),
            Some(Format::Safetensors) => archive::write_safetensors(sink, &tensors),
            Some(Format::Npy) | None => npy::write(sink, tensors[0].1),
        })?;
    }
    Ok(staged)
}

/// A lone struct goes by its fields' names, and anything else by its position.
fn keyed(values: &[Value]) -> Vec<(String, &Value)> {
    match values {
        [record] if record.tensor_type().is_none() => record.leaves(""),
        _ => values
            .iter()
            .enumerate()
            .flat_map(|(position, value)| value.leaves(&format!("arr_{position}")))
            .collect(),
    }
}
