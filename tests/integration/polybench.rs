//! PolyBench's kernels give the reference interpreter's results, with and without optimisation.

use std::path::{Path, PathBuf};
use std::process::Command;
use toyc::Program;

/// Odd and unequal, and long enough for a whole vector and a remainder.
fn size_argument(name: &str) -> String {
    let size = match name {
        "N" => 21,
        "M" => 19,
        "P" => 17,
        "Q" => 11,
        "R" => 9,
        "STEPS" => 3,
        _ => panic!("no size is chosen for {name}"),
    };
    format!("--arg={name}={size}")
}

fn run_toyc(kernel: &Path, options: &[&str], arguments: &[String]) {
    let output = Command::new(env!("CARGO_BIN_EXE_toyc")).arg(kernel).args(options).args(arguments).output();
    let output = output.expect("toyc starts");
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{} {options:?}: {errors}", kernel.display());
}

/// Runs a kernel's `main` on what its `inputs` returns.
fn check(kernel: &Path) {
    let program = Program::load(kernel).unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let archive = scratch.path().join("inputs.npz").display().to_string();
    let sizes: Vec<_> = program.function("inputs").unwrap().parameter_names().map(size_argument).collect();
    run_toyc(kernel, &["-emit=reference", "--entry=inputs", "--out", &archive], &sizes);

    let main = program.function("main").unwrap();
    let argument = |(position, name): (usize, &str)| match name {
        "STEPS" => size_argument(name),
        _ => format!("--arg={name}={archive}:arr_{position}"),
    };
    let arguments: Vec<_> = main.parameter_names().enumerate().map(argument).collect();
    for level in ["-O0", "-opt"] {
        run_toyc(kernel, &["--check", level], &arguments);
    }
}

#[test]
fn every_kernel_matches_the_reference() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/polybench/kernels");
    let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let kernels: Vec<PathBuf> = files.filter(|path| path.extension() == Some("toy".as_ref())).collect();
    assert_eq!(kernels.len(), 30);
    kernels.iter().for_each(|kernel| check(kernel));
}
