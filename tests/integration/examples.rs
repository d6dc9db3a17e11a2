//! Every example and every program in the manual prints what it should, in every mode.

use crate::workshop::{Workshop, outcome};
use std::fs;
use std::path::{Path, PathBuf};

const MODES: [&str; 3] = ["-emit=reference", "-emit=jit", "-emit=jit -opt"];

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    entries
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect()
}

/// Without the space that `print` leaves at the end of a row, which no editor shows.
fn trimmed(text: &str) -> Vec<&str> {
    text.trim_end().lines().map(str::trim_end).collect()
}

pub fn assert_prints(name: &str, source: &str, expected: &str) {
    let workshop = Workshop::with(&[(name, source)]);
    for mode in MODES {
        let output = outcome(&mut workshop.command(&format!("toyc {name} {mode}")));
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(trimmed(&text), trimmed(expected), "{mode} of\n{source}");
        assert_eq!(
            output.status.success(),
            !expected.contains("error: ") && !source.contains("exit("),
            "{source}"
        );
    }
}

#[test]
fn each_example_prints_its_out_file() {
    let examples = files("examples", "out");
    assert!(examples.len() > 10);
    for expected in examples {
        let source = expected.with_extension("toy");
        let name = source.file_name().unwrap().to_str().unwrap();
        assert_prints(name, &fs::read_to_string(&source).unwrap(), &fs::read_to_string(expected).unwrap());
    }
}

/// A `toy` block is run if an `output` block follows it.
#[test]
fn each_program_in_the_manual_prints_the_output_shown() {
    let mut programs = 0;
    for page in [files("docs", "md"), files("", "md")].concat() {
        let text = fs::read_to_string(page).unwrap();
        let blocks: Vec<_> = text.split("```").skip(1).step_by(2).collect();
        for pair in blocks.windows(2) {
            if let (Some(source), Some(expected)) =
                (pair[0].strip_prefix("toy\n"), pair[1].strip_prefix("output\n"))
            {
                assert_prints("example.toy", source, expected);
                programs += 1;
            }
        }
    }
    assert!(programs > 10);
}
