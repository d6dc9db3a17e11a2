//! Runs one function through the command line, and compares its results with those of the stock lowering.

use super::compare::difference;
use super::generator::{Element, Function};
use super::stock;
use crate::workshop::{Workshop, outcome};
use safetensors::tensor::{Dtype, TensorView};
use std::fs;
use std::path::Path;

pub struct Failure {
    pub options: String,
    /// Whether toyc gave results at all.
    pub ran: bool,
    pub description: String,
}

/// Runs under each set of options, and stops at the first failure.
pub fn trial(function: &Function, plan: &[String]) -> Result<(), Failure> {
    let workshop = Workshop::with(&[]);
    let expected = stock::results(function, 0);
    save(function, "", &workshop.path(""));
    for options in plan {
        let failure = |ran, description| Failure { options: options.clone(), ran, description };
        let output = outcome(&mut workshop.command(&command(function, options)));
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            return Err(failure(false, format!("{}: {said}", output.status)));
        }
        let found = function.results().enumerate().map(|(position, layout)| {
            let mut file = fs::read(workshop.path(&format!("result{position}.npy"))).unwrap();
            // The elements end the file.
            file.split_off(file.len() - layout.bytes())
        });
        if let Some(difference) = difference(function, &Vec::from_iter(found), &expected) {
            return Err(failure(true, difference));
        }
    }
    Ok(())
}

fn command(function: &Function, options: &str) -> String {
    let arguments =
        (0..function.parameters.len()).map(|at| format!(" --arg arg{at}=data.safetensors:arg{at}"));
    let results = (0..function.results().count()).map(|at| format!(" --out result{at}.npy"));
    format!("toyc kernel.mlir --entry kernel {options}{}", String::from_iter(arguments.chain(results)))
}

/// Writes `kernel.mlir` and its data, and gives the source with its command.
pub fn save(function: &Function, options: &str, directory: &Path) -> String {
    let data: Vec<_> = function.parameters.iter().map(|parameter| parameter.data()).collect();
    let tensors = function.parameters.iter().zip(&data).enumerate().map(|(position, (parameter, bytes))| {
        let dtype = match parameter.layout.element {
            Element::I8 => Dtype::I8,
            Element::I16 => Dtype::I16,
            Element::I32 => Dtype::I32,
            Element::I64 | Element::Index => Dtype::I64,
            Element::F32 => Dtype::F32,
            Element::F64 => Dtype::F64,
        };
        (format!("arg{position}"), TensorView::new(dtype, parameter.layout.shape.clone(), bytes).unwrap())
    });
    safetensors::serialize_to_file(tensors, None, &directory.join("data.safetensors")).unwrap();
    let text = format!("{}// {}\n", function.source, command(function, options));
    fs::write(directory.join("kernel.mlir"), &text).unwrap();
    text
}
