//! PolyBench's kernels give the reference interpreter's results, with and without optimisation.
//!
//! Each runs at sizes for which the steps that make it fast do fire, and the test confirms that they did.

#[path = "../steps/machine.rs"]
mod machine;

use crate::workshop::{Workshop, outcome, succeed};
use machine::{MACHINE, runnable_machine};
use std::path::{Path, PathBuf};
use toyc::Program;

/// Odd and unequal, and long enough for a whole vector and a remainder.
const SMALL: &str = "N=21 M=19 P=17 Q=11 R=9 STEPS=3";
/// Enough iterations for blocks of them.
const BLOCKS: &str = "N=71 M=67";
/// Rows of many vectors, and a matrix that outgrows the first-level cache.
const LONG_ROWS: &str = "N=203 M=197";

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/polybench/kernels")
}

/// Runs a kernel's `main` on what its `inputs` returns.
fn check(name: &str, sizes: &str, steps: &str) {
    let (kernel, workshop) = (folder().join(format!("{name}.toy")), Workshop::with(&[]));
    let program = Program::load(&kernel).unwrap();
    let size = |name: &str| {
        let given = sizes.split(' ').chain(SMALL.split(' ')).find(|it| it.starts_with(&format!("{name}=")));
        format!("--arg={}", given.unwrap())
    };
    let inputs: Vec<_> = program.function("inputs").unwrap().parameter_names().map(size).collect();
    succeed(workshop.command("toyc -emit=reference --entry=inputs --out in.npz").arg(&kernel).args(inputs));

    let argument = |(position, name): (usize, &str)| match name {
        "STEPS" => size(name),
        _ => format!("--arg={name}=in.npz:arr_{position}"),
    };
    let main = program.function("main").unwrap();
    let toyc = |options: &str, machine: &[&str]| {
        let mut command = workshop.command(&format!("toyc {options}"));
        command.arg(&kernel).args(machine).args(main.parameter_names().enumerate().map(argument));
        command
    };
    for level in ["-O0", "-O3"] {
        succeed(&mut toyc(&format!("--check --threads=3 --out out.npz {level}"), runnable_machine()));
    }
    let tracing = "-O3 -emit=mlir-affine -mlir-print-ir-after-all -mlir-print-ir-after-change";
    let trace = String::from_utf8(outcome(&mut toyc(tracing, &MACHINE)).stderr).unwrap();
    let fired: Vec<_> = trace.split("IR Dump After ").skip(1).filter_map(|it| it.split(' ').next()).collect();
    for step in steps.split(' ') {
        assert!(fired.contains(&step), "`{step}` is not among those that fired: {fired:?}");
    }
}

macro_rules! kernels {
    ($($test:ident: $sizes:expr, $steps:literal;)*) => {
        $(#[test]
        fn $test() {
            check(stringify!($test).trim_start_matches('_'), $sizes, $steps);
        })*

        #[test]
        fn every_kernel_has_a_test() {
            let files = folder().read_dir().unwrap().map(|entry| entry.unwrap().path());
            let kernels = files.filter(|path| path.extension() == Some("toy".as_ref()));
            assert_eq!(kernels.count(), [$(stringify!($test)),*].len());
        }
    };
}

kernels! {
    _2mm: SMALL, "fuse tile-contractions";
    _3mm: SMALL, "tile-contractions";
    adi: SMALL, "vectorise-loops";
    atax: LONG_ROWS, "fuse-rows unroll-and-jam";
    bicg: LONG_ROWS, "fuse-rows unroll-and-jam";
    cholesky: BLOCKS, "interchange block-loops tile-contractions";
    correlation: BLOCKS, "tile-contractions parallelise";
    covariance: BLOCKS, "tile-contractions parallelise";
    deriche: SMALL, "vectorise-loops transpose";
    doitgen: SMALL, "tile-contractions parallelise";
    durbin: SMALL, "resolve-overlaps vectorise vectorise-reductions";
    fdtd_2d: "N=301 M=299 STEPS=5", "tile-time vectorise parallelise";
    floyd_warshall: SMALL, "resolve-overlaps vectorise";
    gemm: SMALL, "fuse tile-contractions";
    gemver: LONG_ROWS, "fuse-rows unroll-and-jam parallelise";
    gesummv: SMALL, "fuse vectorise-reductions";
    gramschmidt: BLOCKS, "fuse-rows vectorise";
    heat_3d: "N=53 STEPS=4", "tile-time vectorise parallelise";
    jacobi_1d: "N=9001 STEPS=9", "tile-time vectorise";
    jacobi_2d: "N=367 STEPS=5", "tile-time vectorise parallelise";
    lu: BLOCKS, "interchange block-loops tile-contractions";
    ludcmp: BLOCKS, "interchange block-loops tile-contractions";
    mvt: LONG_ROWS, "fuse-rows unroll-and-jam";
    nussinov: SMALL, "vectorise-reductions";
    seidel_2d: SMALL, "unroll-reductions vectorise";
    symm: BLOCKS, "tile-contractions parallelise";
    syr2k: BLOCKS, "block-loops tile-contractions";
    syrk: BLOCKS, "block-loops tile-contractions";
    trisolv: SMALL, "vectorise-reductions";
    trmm: BLOCKS, "vectorise parallelise";
}
