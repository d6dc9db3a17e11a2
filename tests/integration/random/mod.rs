//! Random programs, compiled at each level and thread count, and compared with the reference.
//!
//! A failure is shrunk and saved under `target/tmp/random`. A program that crashes the process is
//! left there as it was. docs/testing.md shows how to run a long campaign.

mod choices;
mod compare;
mod generator;
mod plan;
mod scale;
mod shrink;
mod trial;

use crate::workshop::setting;
pub use choices::{Choices, Node};
use generator::generate;
use plan::{Effort, Plan};
pub use scale::Scale;
pub use shrink::{Shrinkable, shrink};
use std::ops::Range;
use std::path::Path;
use std::{env, fs};
use trial::{Failure, save, trial};

struct Campaign {
    scale: Scale,
    effort: Effort,
    cpus: Vec<String>,
    shrink_attempts: usize,
}

impl Campaign {
    fn of(scale: Scale) -> Self {
        let shrink_attempts = setting("TOY_RANDOM_SHRINK", 500);
        Self { scale, effort: Effort::Thorough, cpus: Vec::new(), shrink_attempts }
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
        let plan = Plan::choose(seed, self.scale, self.effort, &self.cpus);
        save(&program, &plan, &directory).unwrap();
        let Err(failure) = trial(&program, &plan) else {
            fs::remove_dir_all(&directory).unwrap();
            return true;
        };

        let plan = Plan { comparisons: vec![failure.comparison], ..plan };
        let fails_alike =
            |program: &_| trial(program, &plan).err().filter(|again| again.broken == failure.broken);
        let shrunk = shrink(seed, self.scale, generate, self.shrink_attempts, |it| fails_alike(it).is_some());
        let Failure { comparison: (mode, baseline, _), broken, description } =
            fails_alike(&shrunk).unwrap_or(failure);
        let culprit = broken.map_or(format!("{mode:?} against {baseline:?}"), |mode| format!("{mode:?}"));
        fs::remove_dir_all(&directory).unwrap();
        eprintln!(
            "{}: {culprit}: {description}\n{}",
            directory.display(),
            save(&shrunk, &plan, &directory).unwrap()
        );
        false
    }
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
    let first = setting("TOY_RANDOM_SEED", 1000);
    let cpus =
        env::var("TOY_RANDOM_CPU").iter().flat_map(|list| list.split(',')).map(str::to_owned).collect();
    let campaign = Campaign { effort: Effort::Once, cpus, ..Campaign::of(Scale::of_campaign()) };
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
        let shrunk = shrink(seed, Scale::Small, generate, 2000, has_product);
        assert!(has_product(&shrunk) && shrunk.source.len() < 300, "{}", shrunk.source);
    }
}
