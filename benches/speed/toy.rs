//! The Toy side of each race, and its data.

use ndarray::{Array2, ArrayD};
use toyc::{Argument, Function, Options, Program, Scalar};

/// A function of `kernels.toy`, compiled at an optimisation level.
pub fn function_at(level: u8, name: &str) -> Function {
    let options = Options { level, ..Options::default() };
    let program = Program::compile_with("kernels.toy", include_str!("kernels.toy"), options).unwrap();
    program.function(name).unwrap()
}

pub fn function(name: &str) -> Function {
    function_at(3, name)
}

/// The only result of a call.
pub fn call<T: Scalar>(function: &Function, arguments: &[Argument]) -> ArrayD<T> {
    function.call(arguments).unwrap().remove(0).into_array().expect("a tensor of this element type")
}

/// Matrices of one shape and different contents, the same in every run.
pub fn matrices<const COUNT: usize>(rows: usize, columns: usize) -> [Array2<f64>; COUNT] {
    let mut random = fastrand::Rng::with_seed(1);
    std::array::from_fn(|_| Array2::from_shape_simple_fn((rows, columns), || random.f64()))
}

pub fn matrices_f32<const COUNT: usize>(rows: usize, columns: usize) -> [Array2<f32>; COUNT] {
    matrices(rows, columns).map(|matrix| matrix.mapv(|x| x as f32))
}
