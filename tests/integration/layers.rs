//! Holds the layers: which top-level module of `src` may name which others, and who may name MLIR.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// The crates that bind MLIR and LLVM.
const BINDINGS: [&str; 3] = ["melior", "mlir_sys", "llvm_sys"];

/// Each module, from the ground up, with all that it may use. A row names only rows above it.
const LAYERS: &[(&str, &str)] = &[
    // The ground.
    ("limits", ""),
    ("stack", "limits"),
    ("cache", ""),
    ("diagnostics", ""),
    ("model", "diagnostics"),
    ("runtime", "diagnostics model"),
    // The front end.
    ("syntax", "limits diagnostics"),
    ("sema", "limits stack diagnostics model syntax"),
    ("reference", "limits stack diagnostics model runtime sema"),
    ("data", "limits diagnostics model sema"),
    // The optimiser.
    ("loops", "limits model"),
    ("transform", "limits model loops"),
    ("optimize", "limits model loops transform"),
    ("schedule", "limits model loops transform"),
    // The MLIR stages.
    ("ir", "diagnostics model melior mlir_sys"),
    ("dialect", "model ir"),
    ("emit", "diagnostics model sema ir dialect"),
    ("passes", "limits diagnostics model ir dialect"),
    ("affine", "limits diagnostics model loops ir dialect"),
    ("lower", "limits diagnostics model loops optimize ir dialect affine"),
    ("backend", "limits diagnostics model runtime ir dialect melior mlir_sys llvm_sys"),
    // The order of the steps, and the interfaces.
    (
        "pipeline",
        "limits diagnostics model runtime syntax sema loops transform optimize schedule \
         ir dialect emit passes affine lower backend",
    ),
    ("api", "limits stack cache diagnostics model runtime syntax sema reference data pipeline"),
    ("lsp", "diagnostics syntax sema api"),
    ("cli", "limits stack diagnostics model runtime syntax sema reference data backend pipeline api lsp"),
    ("lib", ""),
    ("main", ""),
];

#[test]
fn the_layers_have_no_cycle() {
    let mut below = BTreeSet::from(BINDINGS);
    for (module, allowed) in LAYERS {
        for used in allowed.split_whitespace() {
            assert!(below.contains(used), "`{used}` does not lie below `{module}`");
        }
        assert!(below.insert(module), "`{module}` has two rows");
    }
}

#[test]
fn each_module_uses_only_what_its_row_allows() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in product_files(&root) {
        let relative = file.strip_prefix(&root).unwrap();
        let stem = relative.with_extension("");
        let path: Vec<_> = stem.iter().map(|part| part.to_str().unwrap()).filter(|&it| it != "mod").collect();
        let module = path[0];
        let row = LAYERS.iter().find(|(name, _)| *name == module);
        let (_, allowed) = row.unwrap_or_else(|| panic!("`{module}` needs a row in LAYERS"));
        for used in modules_named(&fs::read_to_string(&file).unwrap(), path.len()) {
            let is_allowed = used == module || allowed.split_whitespace().any(|name| name == used);
            if !is_allowed {
                faults.push(format!("src/{} may not use `{used}`", relative.display()));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_spelling_of_a_path_is_seen() {
    let source = "
        use crate::model::{Element, Type};
        use crate::{
            limits,
            sema::{self, tree::{Expr, Program}},
            syntax as front,
        };
        use super::super::loops::Plan;
        use super::sibling;
        /// Unlike [`crate::cli`].
        pub(crate) fn f(op: melior::ir::Operation) { $crate::ir::Module::new(); }
        #[cfg(test)]
        mod tests { use crate::reference; }";
    let source: Vec<_> = source.lines().map(str::trim).collect();
    let named = Vec::from_iter(modules_named(&source.join("\n"), 2));
    assert_eq!(named, ["ir", "limits", "loops", "melior", "model", "sema", "syntax"]);
}

/// Leaves out unit tests, which may reach up: sema's run programs on the reference, for one.
fn product_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries
        .filter(|path| !path.file_stem().unwrap().to_string_lossy().ends_with("tests"))
        .flat_map(|path| if path.is_dir() { product_files(&path) } else { vec![path] })
        .filter(|path| path.extension().is_some_and(|extension| extension == "rs"))
        .collect()
}

/// The top-level modules and bindings named by a file whose module lies `depth` below the crate's root.
fn modules_named(source: &str, depth: usize) -> BTreeSet<String> {
    let is_inline_test = |rest: &str| rest.lines().nth(1).is_some_and(|line| line.contains("mod tests {"));
    let tests = source.match_indices("#[cfg(test)]").find(|&(at, _)| is_inline_test(&source[at..]));
    let product = &source[..tests.map_or(source.len(), |(at, _)| at)];
    let code: Vec<_> = product.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = code.join("\n").replace(&"super::".repeat(depth), "crate::");

    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let first_name = |path: &str| path.trim_start().chars().take_while(|&it| is_in_name(it)).collect();
    let modules = code.split("crate::").skip(1).flat_map(branches).map(first_name);
    let bindings = code.split(|it| !is_in_name(it)).filter(|word| BINDINGS.contains(word)).map(String::from);
    modules.chain(bindings).filter(|name| !name.is_empty()).collect()
}

/// Where each path starts in text that begins with `{a, b::{c, d}}`, or with one plain path.
fn branches(tree: &str) -> Vec<&str> {
    if !tree.starts_with('{') {
        return vec![tree];
    }
    let (mut starts, mut depth) = (Vec::new(), 0);
    for (at, mark) in tree.match_indices(['{', ',', '}']) {
        depth += i32::from(mark == "{") - i32::from(mark == "}");
        match depth {
            0 => break,
            1 if mark != "}" => starts.push(&tree[at + 1..]),
            _ => {}
        }
    }
    starts
}
