//! `cargo bench`: toyc beside its alternatives in Rust. Markdown tables follow criterion's own output.
//!
//! A word after `--` picks one table: `fusion`, `operations`, `scalar`, `library` or `compile`.

mod compile_time;
mod fusion;
mod library;
mod operations;
mod scalar_loops;
mod table;
mod toy;

use criterion::Criterion;
use std::time::Duration;

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(table::SAMPLES)
        .warm_up_time(Duration::from_millis(150))
        .measurement_time(Duration::from_millis(450))
        .nresamples(2000)
        .configure_from_args();
    let topics = [fusion::run, operations::run, scalar_loops::run, library::run, compile_time::run];
    for table in topics.map(|run| run(&mut criterion)) {
        print!("{table}");
    }
}
