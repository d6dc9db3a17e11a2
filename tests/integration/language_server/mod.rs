//! `--lsp`, spoken to directly and through Neovim.

mod client;

use crate::workshop::{Workshop, succeed};
use client::Client;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

const SHAPES: &str = "struct Box { var sides: f32<N>; var mass: f32; }
# Scales every element.
def scale(x, factor = 2) { var y = x * factor; return y; }
";
const MAIN: &str = "import \"my shapes.toy\";
def weigh(Box box) { return box.mass; }
def main() {
  print(\"é😀\"); var wide = scale(ones([2, 3], f32), factor=f32(3));
  var long[i in 0:4] = i;
  var std = std(scale(long));
  print(std(wide) + std); exit(7);
}
";

fn open(text: &str) -> (Client, Vec<Value>) {
    let mut client = Client::start(&[("my shapes.toy", SHAPES), ("main.toy", "")]);
    let problems = client.edit("main.toy", text);
    (client, problems)
}

fn each(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|it| it[key].as_str().unwrap().to_owned()).collect()
}

#[test]
fn errors_come_and_go_as_the_text_changes() {
    let (mut client, problems) = open(MAIN);
    assert_eq!(problems, [] as [Value; 0]);
    let problems = client.edit(
        "main.toy",
        &MAIN.replace("ones(", "onse(").replace("= i;", "= i.x;").replace("exit(7)", "scale(\"a\")"),
    );
    assert_eq!(problems.len(), 3, "{problems:?}");
    assert_eq!(
        problems[0]["range"],
        json!({ "start": client.position("^onse"), "end": client.position("onse^") })
    );
    assert!(problems[2]["message"].as_str().unwrap().contains("my shapes.toy:3: "), "{problems:?}");
    assert_eq!(client.edit("main.toy", "def main() {\r\n  var = 1;\r\n  print(;\r\n").len(), 3);
    let doubt = client.edit("main.toy", "def f(const n) { if n > 1 { typo; } }");
    assert_eq!((doubt.len(), &doubt[0]["severity"]), (1, &json!(2)));
    client.stop();
}

#[test]
fn hover_and_hints_show_each_specialisation() {
    let (mut client, _) = open(MAIN);
    let mut hover = |piece| client.ask("hover", piece)["contents"]["value"].as_str().unwrap().to_owned();
    assert!(hover("var wi^de").contains("wide: f32<2, 3>"));
    let function = hover("^scale(");
    for part in
        ["scale(f32<2, 3>, f32) -> f32<2, 3>", "scale(i64<4>, f64) -> f64<4>", "Scales every element."]
    {
        assert!(function.contains(part), "{function}");
    }
    assert!(hover("^std(wide").contains("standard deviation") && hover("+ ^std").contains("std: f64"));
    assert!(hover("^ones").contains("A tensor of ones") && hover("box.^mass").contains("var mass: f32"));
    let hints = client.ask("inlayHint", "^");
    assert_eq!(each(&hints, "label"), [": f32<2, 3>", ": i64<4>", ": f64"]);
    assert_eq!(hints[1]["position"], client.position("0:4]^"));

    // The types in an imported file come from the program that imports it.
    client.edit("my shapes.toy", SHAPES);
    assert_eq!(each(&client.ask("inlayHint", "^"), "label")[2], ": f32<2, 3> | f64<4>");
    client.stop();
}

#[test]
fn definitions_are_found_in_imports_and_the_library() {
    let (mut client, _) = open(MAIN);
    let found = client.ask("definition", "^factor=");
    assert_eq!(
        (&found["uri"], &found["range"]["start"]),
        (&json!(client.uri("my shapes.toy")), &json!({ "line": 2, "character": 13 }))
    );
    assert_eq!(client.ask("definition", "std(w^ide")["range"]["start"], client.position("var ^wide"));
    let found = client.ask("definition", "^std(wide");
    let library =
        fs::read_to_string(found["uri"].as_str().unwrap().strip_prefix("file://").unwrap()).unwrap();
    assert!(
        library
            .lines()
            .nth(found["range"]["start"]["line"].as_u64().unwrap() as usize)
            .unwrap()
            .starts_with("def std(")
    );
    assert_eq!(client.ask("references", "^scale(").as_array().unwrap().len(), 3);
    client.stop();
}

#[test]
fn renaming_reaches_other_files_and_never_changes_a_meaning() {
    let (mut client, _) = open(MAIN);
    let changes = client.ask_with("rename", "^factor=", "by").unwrap()["changes"].clone();
    assert_eq!(
        ["main.toy", "my shapes.toy"].map(|it| changes[client.uri(it)].as_array().unwrap().len()),
        [1, 2]
    );
    for (piece, name) in [
        ("var ^wide", "long"),
        ("^scale(", "weigh"),
        ("^scale(", "ones"),
        ("var ^wide", "var"),
        ("^std(wide", "x"),
    ] {
        assert!(client.ask_with("rename", piece, name).is_err(), "{piece} as {name}");
    }
    client.stop();
}

#[test]
fn a_rename_that_only_types_could_settle_is_refused() {
    let (mut client, problems) = open(
        "extern def cbrt(x: f64) -> f64;
         def apply(norm, x) { return norm(x); }
         def main() { var g = |x, r| x * r; print(apply(|v| sum(v), [3, 4]) + g(cbrt(8), r=2)); }",
    );
    assert_eq!(problems, [] as [Value; 0]);
    for (piece, name) in
        [("(^norm,", "f"), ("x, ^r|", "s"), ("^cbrt", "exp2"), ("^main", "start"), ("var ^g", "sum")]
    {
        assert!(client.ask_with("rename", piece, name).is_err(), "{piece} as {name}");
    }
    assert!(client.ask_with("rename", "var ^g", "times").is_ok());
    client.stop();
}

#[test]
fn a_rename_looks_at_every_importer_in_the_workspace() {
    let (library, main) =
        ("def f(x) { return x * N; }", "import \"lib.toy\"; const N = 2; def main() { f(1); }");
    let mut client = Client::start(&[("lib.toy", library), ("main.toy", main)]);
    fs::create_dir(client.workshop.path("tests")).unwrap();
    fs::write(client.workshop.path("tests/t.toy"), main.replace("lib.toy", "../lib.toy")).unwrap();
    client.edit("main.toy", main);
    assert_eq!(client.ask_with("rename", "^f(1)", "g").unwrap()["changes"].as_object().unwrap().len(), 3);
    assert!(client.ask_with("rename", "^N", "M").unwrap_err().contains("t.toy also imports"));

    client.edit("main.toy", &main.replace("f(1)", "f(1"));
    assert_eq!(client.edit("lib.toy", "def f() { return [1, 2] + [1, 2, 3]; }").len(), 1);
    client.stop();
}

#[test]
fn nothing_is_said_of_types_that_no_caller_gives() {
    let (mut client, problems) = open(
        "def main() { print(adder(2)(second([1, 2]))); }
         def adder(k: f64) { return |x| x + k; }
         def second(x = 0) { return x[1]; }
         def uncalled(k: f64) { return |x| x * k; }
         def open(x: i32<N>, y: f64<N>, z: <N>) { var a, b, c = x + N, y * 2, z * 2; }",
    );
    assert_eq!(problems, [] as [Value; 0]);
    assert_eq!(
        each(&client.ask("inlayHint", "^"), "label"),
        [": f64", ": f64<2>", ": <?>", ": f64<?>", ": <?>"]
    );
    client.stop();
}

#[test]
fn broken_text_still_gets_answers() {
    let (mut client, problems) =
        open(&MAIN.replace("box.mass; }", "box. ; }").replace("exit(7);\n}", "var z = wi"));
    assert_eq!(problems.len(), 2, "{problems:?}");
    assert_eq!(each(&client.ask("completion", "box.^ "), "label"), ["mass", "sides"]);
    let names = each(&client.ask("completion", "z = wi^"), "label");
    assert!(
        ["wide", "scale", "Box", "cumsum", "median", "while"]
            .iter()
            .all(|it| names.contains(&it.to_string()))
    );
    assert!(!names.contains(&"box".into()) && !names.contains(&"i".into()));
    assert!(client.ask("hover", "var ^wide").to_string().contains("f32<2, 3>"));
    assert_eq!(client.ask("formatting", "^"), Value::Null);
    assert!(
        client.request("textDocument/hover", json!({})).is_err()
            && client.request("no/such", json!({})).is_err()
    );
    client.edit("main.toy", "def  main(){}");
    assert_eq!(each(&client.ask("formatting", "^"), "newText"), ["def main() {}\n"]);
    client.stop();
}

#[test]
fn the_language_model_has_types_and_no_errors() {
    let read = |name| {
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/gpt2").join(name)).unwrap()
    };
    let model = read("model.toy");
    let mut client = Client::start(&[("gpt2.toy", &read("gpt2.toy")), ("model.toy", &model)]);
    assert_eq!(client.edit("model.toy", &model), [] as [Value; 0]);
    assert!(client.ask("hover", "var ^parts").to_string().contains("parts: f32<3, 12, ?, ?>"));
    assert!(client.ask("hover", "var ^scores").to_string().contains("scores: <12, ?, ?>"));
    client.stop();
}

#[test]
fn neovim_shows_errors_and_applies_edits() {
    let workshop = Workshop::with(&[
        ("a.toy", "def main(){print(\"😀\");var x=1;print(x+y);}\n"),
        ("session.lua", include_str!("session.lua")),
    ]);
    let mut neovim = workshop.command("nvim --clean -n --headless a.toy -S session.lua -c cquit");
    succeed(neovim.env("TOYC", env!("CARGO_BIN_EXE_toyc")).env("HOME", workshop.path("")));
    let saved = fs::read_to_string(workshop.path("a.toy")).unwrap();
    assert_eq!(saved, "def main() {\n  print(\"😀\");\n  var one = 1;\n  print(one + y);\n}\n");
}
