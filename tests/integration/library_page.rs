//! `docs/library.md` is made from the `##` comments in the library. `TOY_UPDATE_DOCS=1` writes it again.

use std::path::Path;
use std::{env, fs};

const INTRODUCTION: &str = "# The library

These functions need no import, and a function of your own with the same name takes the place of one. Their arguments
and results are those of NumPy's functions, with lists where NumPy has tuples. An argument that is shown as `none` may
be left out, and one marked `const` must be a constant. [The built-ins](language.md#built-ins), such as `sum` and
`reshape`, are listed with the language.

The library is [written in Toy](../src/library), so it fuses with your code and needs nothing at run time. An error inside
it is reported at your call.
";

/// The library's files, in the order in which the compiler includes them.
fn sources(root: &Path) -> Vec<String> {
    let loader = fs::read_to_string(root.join("src/sema/library.rs")).unwrap();
    let names = loader.split("include_str!(\"../").skip(1).map(|rest| rest.split('"').next().unwrap());
    names.map(|name| fs::read_to_string(root.join("src").join(name)).unwrap()).collect()
}

/// A file's opening comment as a section, with a row for each public function.
fn section(source: &str) -> String {
    let comment = |lines: &[&str]| {
        Vec::from_iter(lines.iter().filter_map(|it| Some(it.strip_prefix("##")?.trim().to_owned())))
    };
    let paragraphs: Vec<Vec<_>> = source.split("\n\n").map(|it| it.lines().collect()).collect();
    let heading = comment(&paragraphs[0]).join("\n");
    let rows = paragraphs.iter().filter_map(|lines| {
        let signature = lines
            .iter()
            .find_map(|it| it.strip_prefix("def ")?.strip_suffix(" {"))
            .filter(|it| !["_", "jvp ", "vjp "].iter().any(|hidden| it.starts_with(hidden)))?;
        let meaning = comment(lines).join(" ");
        assert!(!meaning.is_empty(), "`{signature}` has no comment");
        Some(format!(
            "| `{}` | {meaning} |\n",
            signature.replace("_NONE", "none").replace(": shape", "").replace(" = ", "=")
        ))
    });
    match String::from_iter(rows) {
        rows if rows.is_empty() => rows,
        rows => format!("\n## {heading}\n\n| function | gives |\n|---|---|\n{rows}"),
    }
}

#[test]
fn the_page_lists_every_function() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (path, page) = (
        root.join("docs/library.md"),
        INTRODUCTION.to_owned() + &String::from_iter(sources(root).iter().map(|it| section(it))),
    );
    if env::var_os("TOY_UPDATE_DOCS").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run this test again with TOY_UPDATE_DOCS=1");
}
