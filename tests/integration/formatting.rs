//! `--format` and `--format-check`. The layout itself is tested in `src/syntax`.

use crate::workshop::{Workshop, succeed};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

const MESSY: &str = "\u{feff}def main( ){print(1+2) ;}  # three\r\n";
const TIDY: &str = "def main() {\n  print(1 + 2);\n}  # three\n";

#[test]
fn a_broken_file_stays_and_the_others_are_done() {
    let broken = "def main( { 1+2";
    let workshop = Workshop::with(&[("a.toy", broken), ("b.toy", MESSY)]);
    assert!(
        workshop
            .refusal("toyc --format-check b.toy")
            .contains("b.toy:1:1: error: --format would drop the byte")
    );
    assert_eq!(fs::read_to_string(workshop.path("b.toy")).unwrap(), MESSY);
    let said = workshop.refusal("toyc --format a.toy missing.toy b.toy");
    assert!(said.starts_with("a.toy:1:11: error") && said.contains("cannot read missing.toy"), "{said}");
    assert_eq!(
        ["a.toy", "b.toy"].map(|name| fs::read_to_string(workshop.path(name)).unwrap()),
        [broken, TIDY]
    );
    workshop.run("toyc --format-check b.toy");
}

#[test]
fn a_dash_formats_standard_input() {
    let workshop = Workshop::with(&[("a.toy", MESSY)]);
    assert_eq!(
        succeed(workshop.command("toyc --format -").stdin(File::open(workshop.path("a.toy")).unwrap())),
        TIDY
    );
}

fn toy_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { toy_files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|it| it == "toy")).collect()
}

/// The files of `tests/integration/idioms` are templates, and do not parse.
#[test]
fn our_own_files_are_formatted() {
    let folders = ["src", "examples", "benches", "python/benches", "tests/steps", "tests/memcheck"];
    let files = Vec::from_iter(
        folders.iter().flat_map(|it| toy_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(it))),
    );
    assert!(files.len() > 200);
    succeed(Workshop::with(&[]).command("toyc --format-check").args(files));
}
