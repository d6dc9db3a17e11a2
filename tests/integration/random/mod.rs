//! Random programs, run on the reference, at `-O0`, and with `-opt` at several thread counts.
//!
//! A failure is shrunk and saved under `target/tmp/random`. A program that crashes the process is
//! left there as it was. For a long run:
//!
//! ```text
//! TOY_RANDOM_SEED=1000 TOY_RANDOM_COUNT=20000 TOY_RANDOM_SIZE=small TOY_RANDOM_CPU=x86-64 \
//!     cargo test --release --test integration random::campaign -- --ignored --nocapture
//! ```
//!
//! The size is `small`, `medium` or `large`. `TOY_RANDOM_SHRINK` limits the attempts at shrinking.

mod choices;
mod compare;
mod generator;
mod shrink;
mod trial;

use choices::Choices;
use generator::{Scale, generate};
use std::ops::Range;
use std::path::Path;
use std::{env, fs};
use trial::{COMPARISONS, Failure, save, trial};

struct Campaign {
    scale: Scale,
    cpu: Option<String>,
    shrink_attempts: usize,
}

impl Campaign {
    fn of(scale: Scale) -> Self {
        Self { scale, cpu: None, shrink_attempts: setting("TOY_RANDOM_SHRINK", 500) }
    }

    /// Reports the first few failures as they come.
    fn run(&self, seeds: Range<u64>, most_failures: usize) {
        let failed: Vec<_> = seeds.filter(|&seed| !self.passes(seed)).take(most_failures).collect();
        assert!(failed.is_empty(), "the {:?} programs of these seeds failed: {failed:?}", self.scale);
    }

    fn passes(&self, seed: u64) -> bool {
        let name = format!("{:?}-{seed}", self.scale).to_lowercase();
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("random").join(name);
        let (program, _) = generate(Choices::random(seed), self.scale);
        save(&program, &directory).unwrap();
        // Small programs never use threads, so only some are compiled a third time, with `-g`.
        let comparisons = match self.scale {
            Scale::Small if seed.is_multiple_of(8) => &COMPARISONS[..3],
            Scale::Small => &COMPARISONS[..2],
            _ => &COMPARISONS[..],
        };
        let outcome = trial(&program, comparisons, self.cpu.as_deref());
        let Err(failure) = outcome else {
            fs::remove_dir_all(&directory).unwrap();
            return true;
        };

        let fails_alike = |program: &_| {
            let again = trial(program, &[failure.comparison], self.cpu.as_deref()).err();
            again.filter(|again| again.broken == failure.broken)
        };
        let shrunk =
            shrink::shrink(seed, self.scale, self.shrink_attempts, |program| fails_alike(program).is_some());
        let Failure { comparison: (mode, baseline, _), broken, description } =
            fails_alike(&shrunk).unwrap_or(failure);
        let culprit = broken.map_or(format!("{mode:?} against {baseline:?}"), |mode| format!("{mode:?}"));
        fs::remove_dir_all(&directory).unwrap();
        eprintln!(
            "{}: {culprit}: {description}\n{}",
            directory.display(),
            save(&shrunk, &directory).unwrap()
        );
        false
    }
}

fn setting<T: std::str::FromStr>(name: &str, default: T) -> T {
    env::var(name)
        .map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be '{text}'")))
}

#[test]
fn small_programs_agree() {
    Campaign::of(Scale::Small).run(0..100, 1);
}

#[test]
fn more_small_programs_agree() {
    Campaign::of(Scale::Small).run(100..200, 1);
}

#[test]
fn medium_programs_agree() {
    Campaign::of(Scale::Medium).run(0..40, 1);
}

#[test]
fn large_programs_agree() {
    Campaign::of(Scale::Large).run(0..10, 1);
}

#[test]
#[ignore = "takes as long as its settings say"]
fn campaign() {
    let scale = match setting("TOY_RANDOM_SIZE", "small".to_owned()).as_str() {
        "small" => Scale::Small,
        "medium" => Scale::Medium,
        "large" => Scale::Large,
        other => panic!("TOY_RANDOM_SIZE cannot be '{other}'"),
    };
    let first = setting("TOY_RANDOM_SEED", 1000);
    let campaign = Campaign { cpu: env::var("TOY_RANDOM_CPU").ok(), ..Campaign::of(scale) };
    campaign.run(first..first + setting("TOY_RANDOM_COUNT", 1000), 50);
}

#[test]
fn shrinking_keeps_the_fault_and_little_else() {
    let has_product = |program: &generator::Program| program.source.contains('@');
    let is_long = |seed: &u64| {
        let (program, _) = generate(Choices::random(*seed), Scale::Small);
        has_product(&program) && program.source.len() > 1000
    };
    for seed in (0..).filter(is_long).take(5) {
        let shrunk = shrink::shrink(seed, Scale::Small, 2000, has_product);
        assert!(has_product(&shrunk) && shrunk.source.len() < 300, "{}", shrunk.source);
    }
}
