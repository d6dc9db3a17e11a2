//! Recursion and scalar loops, beside the same safe Rust built for the host's processor.

use crate::table::Table;
use crate::toy;
use criterion::Criterion;
use libloading::{Library, Symbol};
use ndarray::{Array1, Array2, arr0};
use std::path::Path;
use std::process::Command;
use toyc::Argument;

include!("scalar_sizes.rs");
const TERM: i32 = 32;

pub fn run(criterion: &mut Criterion) -> Table {
    let mut table = Table::new("scalar loops", &["Rust", "toyc"]);
    let scratch = tempfile::tempdir().unwrap();
    let rivals = build_rivals(scratch.path());

    // SAFETY: this is the function's type in scalar_rivals.rs.
    let rival: Symbol<extern "C" fn(i32) -> i32> = unsafe { rivals.get("fibonacci") }.unwrap();
    let compiled = toy::function("fibonacci");
    table
        .row(criterion, format!("Fibonacci number {TERM}"))
        .race("Rust", || arr0(rival(TERM)))
        .race("toyc", || toy::call::<i32>(&compiled, &[TERM.into()]));

    // SAFETY: this is the function's type in scalar_rivals.rs.
    let rival: Symbol<extern "C" fn() -> i32> = unsafe { rivals.get("count_primes") }.unwrap();
    let compiled = toy::function("count_primes");
    table
        .row(criterion, format!("sieve to {LIMIT}"))
        .race("Rust", || arr0(rival()))
        .race("toyc", || toy::call::<i32>(&compiled, &[Argument::integer(LIMIT as i64)]));

    type Solve = unsafe extern "C" fn(*const f64, *const f64, *mut f64);
    // SAFETY: the function in scalar_rivals.rs takes three references to arrays of `f64`.
    let rival: Symbol<Solve> = unsafe { rivals.get("solve_lower") }.unwrap();
    let compiled = toy::function("solve_lower");
    let [noise] = toy::matrices(UNKNOWNS, UNKNOWNS);
    let (l, b) = (&noise + Array2::<f64>::eye(UNKNOWNS) * UNKNOWNS as f64, noise.row(0));
    table
        .row(criterion, format!("triangular solve of {UNKNOWNS}"))
        .race("Rust", || {
            let mut x = Array1::<f64>::zeros(UNKNOWNS);
            // SAFETY: the three arrays are distinct, row-major, and `UNKNOWNS` long on each axis.
            unsafe { rival(l.as_ptr(), b.as_ptr(), x.as_mut_ptr()) };
            x
        })
        .race("toyc", || toy::call::<f64>(&compiled, &[(&l).into(), b.into()]));
    table
}

fn build_rivals(folder: &Path) -> Library {
    let path = folder.join("librivals.so");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Copt-level=3", "-Ctarget-cpu=native"]);
    rustc.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/speed/scalar_rivals.rs"));
    assert!(rustc.arg("-o").arg(&path).status().expect("rustc starts").success());
    // SAFETY: the library has no initialisers of its own.
    unsafe { Library::new(&path) }.unwrap()
}
