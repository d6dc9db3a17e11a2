//! Tests of the whole product. They share one binary, because each binary links all of MLIR.

mod accuracy;
mod ahead_of_time;
mod c_interface;
mod debugging;
mod minilm;
mod polybench;
mod workshop;
