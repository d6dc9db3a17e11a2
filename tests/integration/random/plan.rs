//! Which ways a program is run, chosen from its seed.

use super::Scale;
use super::compare::Strictness;

/// One way to run a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Reference,
    Compiled { level: u8, threads: usize, debug: bool },
}

/// A mode, the one that it must agree with, and how closely.
pub type Comparison = (Mode, Mode, Strictness);

/// How often a small program is compiled. Larger ones are always compiled in several ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    Once,
    Thorough,
}

pub struct Plan<'a> {
    pub comparisons: Vec<Comparison>,
    /// The processor to compile for, if it is not this host's.
    pub cpu: Option<&'a str>,
}

impl<'a> Plan<'a> {
    pub fn choose(seed: u64, scale: Scale, effort: Effort, cpus: &'a [String]) -> Self {
        // The generator draws from the seed itself, and the plan must not follow its choices.
        let mut rng = fastrand::Rng::with_seed(!seed);
        let serial = |level, debug| Mode::Compiled { level, threads: 1, debug };
        let against_reference = |mode| (mode, Mode::Reference, Strictness::Language);
        let threaded = |threads, debug| {
            (Mode::Compiled { level: 3, threads, debug }, serial(3, false), Strictness::Bits)
        };
        let levels = |levels: &[u8]| -> Vec<_> {
            levels.iter().map(|&level| against_reference(serial(level, false))).collect()
        };

        // Small programs start no threads.
        let comparisons = match (scale, effort) {
            (Scale::Small, Effort::Once) => {
                let level = if rng.u8(..100) < 60 { 3 } else { rng.u8(0..3) };
                vec![against_reference(serial(level, rng.u8(..10) == 0))]
            }
            (Scale::Small, Effort::Thorough) => match seed % 8 {
                0 => [levels(&[0, 3]), vec![threaded(2, true)]].concat(),
                1 => levels(&[0, 1, 3]),
                2 => levels(&[0, 2, 3]),
                _ => levels(&[0, 3]),
            },
            _ => [levels(&[0, rng.u8(1..3), 3]), vec![threaded(2, true), threaded(7, false)]].concat(),
        };
        Self { comparisons, cpu: rng.choice(cpus).map(String::as_str) }
    }

    /// The options with which the command repeats each compiled run.
    pub fn options(&self) -> impl Iterator<Item = String> {
        let cpu = self.cpu.map_or(String::new(), |cpu| format!(" --cpu {cpu}"));
        self.comparisons.iter().filter_map(move |&(mode, ..)| match mode {
            Mode::Reference => None,
            Mode::Compiled { level, threads, debug } => {
                Some(format!("-O{level} --threads {threads}{}{cpu}", if debug { " -g" } else { "" }))
            }
        })
    }
}

#[test]
fn a_campaign_reaches_every_level_on_every_processor() {
    let cpus = ["one".to_owned(), "other".to_owned()];
    let plans = (0..1000).map(|seed| Plan::choose(seed, Scale::Small, Effort::Once, &cpus));
    let options: Vec<_> = plans.flat_map(|plan| Vec::from_iter(plan.options())).collect();
    assert_eq!(options.len(), 1000);
    // Four levels, with and without `-g`, on two processors.
    assert_eq!(std::collections::BTreeSet::from_iter(options).len(), 4 * 2 * 2);
}
