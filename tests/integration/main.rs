//! Tests of the whole product. They share one binary, because each binary links all of MLIR.

mod accuracy;
mod affine_input;
mod affine_nests;
mod ahead_of_time;
mod bools;
mod c_interface;
mod cache;
mod command_line;
mod data_files;
mod debugging;
mod emit;
mod examples;
mod idioms;
mod layers;
mod limits;
mod manual;
mod memory;
mod minilm;
mod mutation;
mod polybench;
mod random;
mod repl;
mod rust_api;
mod workshop;
