//! Calls Toy from Rust: `cargo run --example embed`.

use toyc::ndarray::array;
use toyc::{Argument, Error, Program};

const SOURCE: &str = "
struct Layer { var weights: f32<In, Out>; var bias: f32<Out>; }

def forward(Layer layer, batch) {
  return maximum(batch @ layer.weights + layer.bias, 0);
}
";

fn main() -> Result<(), Error> {
    let forward = Program::compile(SOURCE)?.function("forward")?;
    let weights = array![[1f32, -1.0], [2.0, 0.5], [0.0, 3.0]];
    let bias = array![0.5f32, -10.0];
    let layer = || Argument::fields([("weights", weights.view().into()), ("bias", bias.view().into())]);

    // The first call compiles for these shapes. The arrays are read where they lie.
    let batch = array![[1f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    for result in forward.call(&[layer(), batch.view().into()])? {
        println!("{}", result.into_array::<f32>().expect("forward gives f32"));
    }

    // Shapes that do not fit are an error that points into the source.
    if let Err(error) = forward.call(&[layer(), batch.t().into()]) {
        println!("{error}");
    }
    Ok(())
}
