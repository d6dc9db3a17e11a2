//! The analyses and the simplifier against brute force, on random expressions and loop nests.
//!
//! `TOY_PROPERTY_COUNT` sets the number of seeds for each property.

mod dependence;
mod evaluate;
mod generate;
mod range;
mod simplify;
mod verify;

use super::{Block, Function, Plan};
use crate::model::Machine;
use generate::Generator;

const SEEDS: u64 = 1000;

fn plan() -> Plan {
    Plan::new(Machine {
        vector_bytes: 32,
        vector_registers: 16,
        has_fma: true,
        l1_bytes: 32 << 10,
        l2_bytes: 512 << 10,
    })
}

fn function(body: Block) -> Function {
    Function { name: "f".into(), parameters: Vec::new(), results: Vec::new(), body, dimensions: Vec::new() }
}

/// A property gives whether the code under test claimed anything. Code that never does would be
/// right, and of no use, so it must for at least this share of the seeds.
#[track_caller]
fn for_each_seed(least_share: f64, property: impl Fn(&Plan, &mut Generator) -> bool) {
    let seeds = std::env::var("TOY_PROPERTY_COUNT").map_or(SEEDS, |count| count.parse().unwrap());
    let claims = (0..seeds).filter(|&seed| {
        let plan = plan();
        property(&plan, &mut Generator::new(&plan, seed))
    });
    let share = claims.count() as f64 / seeds as f64;
    assert!(share >= least_share, "only {share} of the seeds gave a claim to check");
}
