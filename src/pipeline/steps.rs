//! The optimiser's steps, in order.

use super::observer::Observer;
use crate::loops::{Function, Plan};
use crate::{optimize, schedule};

pub struct Step {
    pub name: &'static str,
    pub summary: &'static str,
    /// The lowest level at which it runs.
    pub level: u8,
    /// Whether the program is right without it.
    pub is_optional: bool,
    run: fn(&Plan, &mut Function, u8),
}

pub const STEPS: &[Step] = &[
    Step {
        name: "optimize",
        summary: "decides what is computed where",
        level: 0,
        is_optional: false,
        run: optimize::optimize,
    },
    Step {
        name: "schedule",
        summary: "decides how each kernel runs",
        level: 0,
        is_optional: false,
        run: |plan, function, level| schedule::schedule(plan, &mut function.body, level),
    },
];

/// Takes every function through each step that the options ask for.
pub fn run(functions: &mut [(&Plan, &mut Function)], options: &super::Options, observer: &mut Observer) {
    let is_wanted = |step: &&Step| step.level <= options.level && !options.skipped.contains(&step.name);
    let verify = |functions: &[(&Plan, &mut Function)], when: &str| {
        for (plan, function) in functions.iter().filter(|_| cfg!(debug_assertions)) {
            if let Err(fault) = plan.verify(function) {
                panic!("the loop form is broken {when}: {fault}\n{}", plan.print(function));
            }
        }
    };
    verify(functions, "before the first step");
    for step in STEPS.iter().filter(is_wanted) {
        observer.step(step.name, functions, |plan, function| (step.run)(plan, function, options.level));
        verify(functions, &format!("after `{}`", step.name));
    }
}
