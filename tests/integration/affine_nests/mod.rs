//! Random plain affine functions, which must give the same bits at each level as under MLIR's stock lowering.
//!
//! A failure is shrunk and saved under `target/tmp/affine_nests`. The campaign takes the settings of `random`'s.

mod compare;
mod generator;
mod stock;
mod trial;

use crate::random::{Choices, Scale, shrink};
use crate::workshop::setting;
use generator::generate;
use std::ops::Range;
use std::path::Path;
use std::{env, fs};
use trial::{Failure, save, trial};

/// The sets of toyc's options under which a seed's function runs.
fn plan(seed: u64, scale: Scale, cpus: &[&str]) -> Vec<String> {
    // The generator draws from the seed itself, and the plan must not follow its choices.
    let mut rng = fastrand::Rng::with_seed(!seed);
    let cpu = rng.choice(cpus).map_or(String::new(), |cpu| format!(" --cpu {cpu}"));
    let mut runs = vec![(0, 1), (rng.u8(1..3), 1), (3, 2)];
    if scale == Scale::Large {
        runs.push((3, 7));
    }
    runs.iter().map(|(level, threads)| format!("-O{level} --threads {threads}{cpu}")).collect()
}

fn passes(seed: u64, scale: Scale, cpus: &[&str]) -> bool {
    let (function, _) = generate(Choices::random(seed), scale);
    let Err(failure) = trial(&function, &plan(seed, scale, cpus)) else { return true };

    let plan = [failure.options.clone()];
    let fails_alike = |function: &_| trial(function, &plan).err().filter(|again| again.ran == failure.ran);
    let attempts = setting("TOY_RANDOM_SHRINK", 200);
    let shrunk = shrink(seed, scale, generate, attempts, |it| fails_alike(it).is_some());
    let Failure { options, description, .. } = fails_alike(&shrunk).unwrap_or(failure);

    let name = format!("{scale:?}-{seed}").to_lowercase();
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("affine_nests").join(name);
    fs::create_dir_all(&directory).unwrap();
    eprintln!("{}: {description}\n{}", directory.display(), save(&shrunk, &options, &directory));
    false
}

fn run(seeds: Range<u64>, scale: Scale, cpus: &[&str], most_failures: usize) {
    let failed: Vec<_> = seeds.filter(|&seed| !passes(seed, scale, cpus)).take(most_failures).collect();
    assert!(failed.is_empty(), "the {scale:?} functions of these seeds failed: {failed:?}");
}

#[test]
fn small_functions_agree() {
    run(0..30, Scale::Small, &[], 1);
}

#[test]
fn medium_functions_agree() {
    run(100..115, Scale::Medium, &[], 1);
}

#[test]
fn large_functions_agree() {
    run(200..205, Scale::Large, &[], 1);
}

#[test]
#[ignore = "takes as long as its settings say"]
fn campaign() {
    let first = setting("TOY_RANDOM_SEED", 1000);
    let cpus = env::var("TOY_RANDOM_CPU").unwrap_or_default();
    let cpus: Vec<_> = cpus.split_terminator(',').collect();
    run(first..first + setting("TOY_RANDOM_COUNT", 1000), Scale::of_campaign(), &cpus, 50);
}

#[test]
fn the_generator_writes_every_form() {
    let sources: String =
        (0..300).map(|seed| generate(Choices::random(seed), Scale::Small).0.source).collect();
    let forms = "affine.parallel reduce iter_args step affine.if else affine.apply affine.min affine.max floordiv \
                 ceildiv mod symbol scf.for scf.if scf.while memref.load memref.store memref.alloc( memref.alloca \
                 llvm.mlir.undef func.call fastmath arith.divui arith.shrsi arith.fptosi";
    let missing: Vec<_> = forms.split_whitespace().filter(|form| !sources.contains(form)).collect();
    assert!(missing.is_empty(), "no function has {missing:?}");
}

/// LLVM takes advantage of most undefined behaviour, so results that rest on it tend to change with the level.
#[test]
fn the_functions_are_well_defined() {
    for seed in 0..15 {
        let (function, _) = generate(Choices::random(seed), Scale::Small);
        let [plain, optimised] = [0, 3].map(|level| stock::results(&function, level));
        assert_eq!(
            compare::difference(&function, &optimised, &plain),
            None,
            "seed {seed}:\n{}",
            function.source
        );
    }
}
