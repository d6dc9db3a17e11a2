//! Programs of the kinds that the loop transformations look for, with random sizes and offsets.
//!
//! Each file beside this one is a template, in which `$(2..5)` is a number and `$(a|b)` a choice.
//! Its first line quotes what `--explain` says when every choice is the first. Other choices may
//! make the transformation wrong, and it must then be refused. The data is such that no sum rounds,
//! so `-opt` must give the very same bits as `-O0`, also when the sizes are known only at run time.
//! `TOY_IDIOM_COUNT` sets the seeds for each file.

use fastrand::Rng;
use std::sync::Arc;
use std::{env, fs};
use toyc::{Options, Program, Specialization};

const SEEDS: u64 = 4;
const CPUS: [&str; 2] = ["native", if cfg!(target_arch = "x86_64") { "x86-64" } else { "generic" }];
/// Whole numbers from 0 to 250.
const NOISE: &str = "def noise(const shape, const seed) {
  var at = i64(cumsum(reshape(ones(shape, i32), [-1]))) + 1000 * seed;
  return reshape((at * at * 31 + at * 7 >> 3) % 251, shape);
}";

fn instance(template: &str, seed: u64) -> String {
    let (mut random, mut pieces) = (Rng::with_seed(seed), template.split("$("));
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let (choice, rest) = piece.split_once(')').unwrap();
        let options: Vec<_> = match choice.split_once("..") {
            Some((low, high)) => {
                (low.parse::<i64>().unwrap()..=high.parse().unwrap()).map(|it| it.to_string()).collect()
            }
            None => choice.split('|').map(str::to_owned).collect(),
        };
        text + &options[if seed == 0 { 0 } else { random.usize(..options.len()) }] + rest
    })
}

/// The same program, with its main sizes passed through a C function.
fn with_run_time_sizes(source: &str) -> String {
    let hidden = ["H", "W", "M", "N", "K"].iter().fold(source.to_owned(), |text, name| {
        text.replace(&format!("const {name} = "), &format!("var {name} = labs(0) + "))
    });
    hidden.replace("const shape", "shape: i64<Rank>") + "extern def labs(n: i64) -> i64;"
}

fn compiled(source: &str, level: u8, cpu: &str) -> Arc<Specialization> {
    let options = Options { level, threads: Some(3), cpu: Some(cpu.into()), ..Options::default() };
    Program::compile_with("idiom.toy", source, options)
        .and_then(|program| program.function("main")?.specialize(&[]))
        .unwrap_or_else(|error| panic!("{error}\n{source}"))
}

fn check(name: &str) {
    crate::polls::make_every_poll_fire();
    let path = format!("{}/tests/integration/idioms/{name}.toy", env!("CARGO_MANIFEST_DIR"));
    let template = fs::read_to_string(path).unwrap();
    let remark = template.split('"').nth(1).unwrap();
    for seed in 0..env::var("TOY_IDIOM_COUNT").map_or(SEEDS, |count| count.parse().unwrap()) {
        let source = instance(&template, seed) + NOISE;
        let optimised = compiled(&source, 3, CPUS[usize::from(seed % 4 == 3)]);
        assert!(seed > 0 || optimised.explain().unwrap().contains(remark), "no \"{remark}\" in\n{source}");
        let [plain, optimised] =
            [compiled(&source, 0, CPUS[0]), optimised].map(|main| main.call(&[]).unwrap());
        assert!(plain == optimised, "seed {seed}:\n{source}");
        if seed % 2 == 0 {
            let source = with_run_time_sizes(&source);
            assert!(compiled(&source, 3, CPUS[0]).call(&[]).unwrap() == plain, "seed {seed}:\n{source}");
        }
    }
}

macro_rules! idioms {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            check(stringify!($name));
        })*
    };
}

idioms!(
    borders,
    channels,
    deep_product,
    elimination,
    histogram,
    matrix_vector,
    narrow,
    pipeline,
    product,
    recurrence,
    row_by_row,
    shifts,
    shrinking_siblings,
    siblings,
    small_vectors,
    sweeps,
    symmetric,
    time_steps,
    transposition,
    windows
);
