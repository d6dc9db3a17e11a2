//! Damaged programs, as Toy and as MLIR of each stage, must compile or get a located error.
//!
//! They are never run. Each that fails is kept under `target/tmp/mutation`. docs/testing.md shows
//! how to run a long campaign.

mod edits;

use crate::workshop::{Workshop, outcome, setting};
use fastrand::Rng;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Output;

/// Processor time, and address space, past which a compilation counts as running away.
const CAPS: &str = "prlimit --cpu=30 --as=6000000000 --core=0";
const LONGEST_ERROR: usize = 20_000;

/// Valid texts of one kind.
struct Originals {
    extension: &'static str,
    texts: Vec<String>,
}

impl Originals {
    fn of(stage: &str) -> Self {
        let examples = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/examples")).unwrap();
        let mut paths: Vec<_> = examples.map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "toy"));
        paths.sort();
        let sources: Vec<_> = paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        if stage == "toy" {
            return Self { extension: "toy", texts: sources };
        }
        let options = ["-O0", "-O3", "-O0 -g -mlir-print-debuginfo", "-O1 -mlir-print-op-generic"];
        let dumps = sources.iter().zip(options.iter().cycle()).map(|(source, options)| {
            Workshop::with(&[("a.toy", source)]).run(&format!("toyc a.toy -emit={stage} {options}"))
        });
        Self { extension: "mlir", texts: dumps.collect() }
    }
}

fn fault(output: &Output, name: &str) -> Option<String> {
    let said = String::from_utf8_lossy(&output.stderr);
    let first_lines = Vec::from_iter(said.lines().take(3)).join(" ");
    match output.status.code() {
        Some(0) => None,
        Some(1) if said.len() > LONGEST_ERROR => Some(format!("a long error: {first_lines:.300}")),
        Some(1) if said.starts_with(&format!("{name}:")) => None,
        Some(1) => Some(format!("an error with no place: {first_lines:.300}")),
        _ => Some(format!("{}: {first_lines:.300}", output.status)),
    }
}

fn mutants_are_handled(stage: &str, seeds: Range<u64>) {
    let Originals { extension, texts } = Originals::of(stage);
    let toyc = setting("TOY_MUTATION_COMMAND", env!("CARGO_BIN_EXE_toyc").to_owned());
    let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join("mutation");
    let workshop = Workshop::with(&[]);
    let (mut accepted, mut failed) = (0, Vec::new());
    for seed in seeds.clone() {
        let mut rng = Rng::with_seed(seed);
        let [text, donor] = [(); 2].map(|()| rng.choice(&texts).unwrap().as_bytes());
        let (name, level) = (format!("{stage}-{seed}.{extension}"), rng.u8(0..=3));
        let mutant = edits::mutate(text, donor, &mut rng);
        fs::write(workshop.path(&name), &mutant).unwrap();
        let options = format!("{name} -emit=asm -O{level}{}", if rng.u8(..4) == 0 { " -g" } else { "" });
        let output = outcome(workshop.command(CAPS).arg(&toyc).args(options.split(' ')));
        fs::remove_file(workshop.path(&name)).unwrap();
        accepted += usize::from(output.status.success());
        if let Some(fault) = fault(&output, &name) {
            eprintln!("toyc {options}: {fault}");
            fs::create_dir_all(&kept).and_then(|()| fs::write(kept.join(name), mutant)).unwrap();
            failed.push(seed);
        }
    }
    eprintln!("{stage}: {accepted} of {} mutants compiled", seeds.count());
    assert!(failed.is_empty(), "the {stage} mutants of these seeds failed: {failed:?}");
}

#[test]
fn damaged_source_is_handled() {
    mutants_are_handled("toy", 0..40);
}

#[test]
fn damaged_toy_dialect_is_handled() {
    mutants_are_handled("mlir", 0..40);
}

#[test]
fn damaged_affine_loops_are_handled() {
    mutants_are_handled("mlir-affine", 0..40);
}

#[test]
fn damaged_llvm_dialect_is_handled() {
    mutants_are_handled("mlir-llvm", 0..40);
}

#[test]
#[ignore = "takes as long as its settings say"]
fn campaign() {
    let first = setting("TOY_MUTATION_SEED", 1000);
    let seeds = first..first + setting("TOY_MUTATION_COUNT", 1000);
    mutants_are_handled(&setting("TOY_MUTATION_STAGE", "mlir".to_owned()), seeds);
}
