//! The manual's commands work, and the code that it points to exists. `examples` runs its Toy programs.

use crate::workshop::{Workshop, succeed};
use std::fs;
use std::path::{Path, PathBuf};

fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_checkout(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}

/// The contents of a page's code blocks in one language.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = read(page);
    let all = text.split("```").skip(1).step_by(2);
    all.filter_map(|block| Some(block.strip_prefix(language)?.strip_prefix('\n')?.to_owned())).collect()
}

pub fn block_with(page: &str, language: &str, part: &str) -> String {
    let found = blocks(page, language).into_iter().find(|block| block.contains(part));
    found.unwrap_or_else(|| panic!("{page} shows no {part}"))
}

/// Standard output of a script in which `toyc` is the one under test.
fn shell(workshop: &Workshop, script: &str) -> String {
    let script = format!("toyc() {{ \"$TOYC\" \"$@\"; }}\n{script}");
    succeed(workshop.command("bash -ec").arg(script).env("TOYC", env!("CARGO_BIN_EXE_toyc")))
}

#[test]
fn the_readme_saves_a_result_and_builds_a_library() {
    let workshop = Workshop::with(&[("scores.toy", "def main() { return ones([2, 4]); }")]);
    std::os::unix::fs::symlink(in_checkout("examples"), workshop.path("examples")).unwrap();
    workshop.run("toyc scores.toy --out scores.npy");
    let block = block_with("README.md", "sh", "--explain");
    let commands: Vec<_> = block.lines().filter(|line| line.starts_with("toyc ")).collect();
    assert!(shell(&workshop, &commands.join("\n")).contains("vectorised"));
    assert!(workshop.path("p.npy").exists() && workshop.path("libsoftmax.so").exists());
}

#[test]
fn the_c_example_builds_as_shown() {
    let [kernel, host] = ["examples/c/nearest.toy", "examples/c/main.c"].map(read);
    let workshop = Workshop::with(&[("nearest.toy", &kernel), ("main.c", &host)]);
    let strict = r#"cc() { command cc -Wall -Wextra -Werror "$@"; }"#;
    let printed = shell(&workshop, &format!("{strict}\n{}", block_with("docs/embedding.md", "sh", "main.c")));
    assert!(printed.starts_with("point 3 at distance 1\nnearest.toy:7:"), "{printed}");
    assert!(printed.contains("no point is close enough"), "{printed}");
}

/// The stages after affine MLIR are renumbered by every change to the back end, so they need only exist.
#[test]
fn the_tour_shows_real_dumps() {
    let workshop = Workshop::with(&[("example.toy", &blocks("docs/tour.md", "toy")[0])]);
    let transcript = format!("\n{}", blocks("docs/tour.md", "text").join("").replace("\n\n", "\n"));
    let mut definitions = String::new();
    for step in transcript.split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        if shown.is_empty() {
            definitions += &format!("{command}\n");
            continue;
        }
        let printed = shell(&workshop, &format!("{definitions}{command}"));
        assert!(!printed.is_empty(), "{command}");
        if !["llvm", "asm"].iter().any(|stage| command.contains(stage)) {
            for line in shown.lines().filter(|line| !line.contains('…')) {
                assert!(printed.contains(line), "`{command}` does not print\n{line}");
            }
        }
    }
    let rerun = shell(&workshop, &block_with("docs/tour.md", "sh", "example.mlir"));
    assert_eq!(rerun.trim_end(), blocks("docs/tour.md", "output")[0].trim_end());
}

#[test]
fn the_tour_points_at_files_and_functions_that_exist() {
    let prose: String = read("docs/tour.md").split("```").step_by(2).collect();
    let pieces: Vec<_> = prose.split('`').collect();
    let mut functions = 0;
    for (at, path) in pieces.iter().enumerate().skip(1).step_by(2) {
        if !["src/", "mlir/", "tests/"].iter().any(|root| path.starts_with(root)) || path.contains('*') {
            continue;
        }
        assert!(in_checkout(path).exists(), "{path}");
        // As in "`expand` in `src/lower/expand/mod.rs`".
        if pieces[at - 1].trim() == "in" && path.ends_with(".rs") {
            assert!(read(path).contains(&format!("fn {}", pieces[at - 2])), "{} in {path}", pieces[at - 2]);
            functions += 1;
        }
    }
    assert!(functions >= 4);
}
