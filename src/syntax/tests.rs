//! The parser's errors and recovery, its limits, the dump, and imports.

use super::*;

fn errors(source: &str) -> Vec<String> {
    let mut sources = Sources::default();
    let file = sources.add("t.toy", source);
    let errors = parse(&sources, file).whole().err().unwrap_or_default();
    errors.iter().map(|error| sources.render(error).lines().next().unwrap().to_owned()).collect()
}

#[test]
fn each_bad_statement_is_reported_once() {
    let source = "def f( { }
def main() {
  var a = (1 + ;
  if a > { print(a); }
  var b = 2
  print(b $ 1);
  print(1 < 2 < 3);
  print(\"\\q\");
}
struct S { var x = 1; }
def g() {";
    assert_eq!(
        errors(source),
        [
            "t.toy:1:8: error: expected a parameter's name, found `{`",
            "t.toy:3:16: error: expected an expression, found `;`",
            "t.toy:4:20: error: expected `,` or `}`, found `;`",
            "t.toy:5:12: error: expected `;`",
            "t.toy:6:11: error: expected `,` or `)`, found `$`",
            "t.toy:7:15: error: comparisons do not chain; join them with `&&`",
            r#"t.toy:8:9: error: unknown escape `\q`; a string may hold \n \t \\ \""#,
            "t.toy:10:20: error: expected the field's key in quotes, found `1`",
            "t.toy:11:10: error: expected `}`, found the end of the file",
        ]
    );
}

#[test]
fn errors_stop_at_the_limit() {
    assert_eq!(errors(&format!("def f() {{ {} }}", "var;".repeat(1000))).len(), limits::ERRORS);
}

#[test]
fn a_long_token_takes_no_stack() {
    let long = "é".repeat(200_000);
    assert_eq!(errors(&format!("const A = \"{long}\"; # {long}")), [""; 0]);
}

#[test]
fn deep_nesting_is_an_error() {
    let deep = || {
        for opening in ["(", "[", "-", "f(", "|x| ", "{", "2 ** ", "if a {"] {
            let errors = errors(&format!("def f() {{ {}", opening.repeat(50_000)));
            assert!(errors[0].contains("deeper than the limit"), "{errors:?}");
        }
        assert!(
            errors(&format!("const A = 1{};", "+1".repeat(limits::CHAIN + 1)))[0].contains("chains more")
        );
    };
    std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn(deep).unwrap().join().unwrap();
}

#[test]
fn the_dump_covers_statements_and_expressions() {
    let mut sources = Sources::default();
    let source = "def f(x: <N>, const k) -> i64 {
for i in 0:N { x[:i] += (0xff); }
return sum[j](-g(x.y, axis=[1, .5]));
}";
    let file = sources.add("t", source);
    let dumped = dump(&parse(&sources, file).whole().unwrap(), &sources).replace(" \n", "\n");
    assert_eq!(
        dumped,
        "  Module:
    Function
      Proto 'f' @t:1:1
      Params: [x: <N>, const k]
      Results: [i64]
      Block {
        For i @t:2:1
          0.000000e+00 @t:2:10
          var: N @t:2:12
          Block {
            Update: += @t:2:16
              Subscript [ @t:2:16
                var: x @t:2:16
                Slice @t:2:18
                  Stop
                    var: i @t:2:19
              ]
              2.550000e+02 @t:2:26
          } // Block
        Return
          Reduction 'sum' @t:3:8
            Index j @t:3:12
            UnaryOp: - @t:3:15
              Call 'g' [ @t:3:16
                BinOp: . @t:3:20
                  var: x @t:3:18
                  var: y @t:3:20
                Keyword axis
                  Literal: <2>[ 1.000000e+00, 5.000000e-01] @t:3:28
              ]
      } // Block
"
    );
}

struct Disk;

impl Files for Disk {
    fn identify(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn read(&self, path: &Path) -> io::Result<String> {
        std::fs::read_to_string(path)
    }
}

#[test]
fn imports_are_relative_and_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let load_main = || {
        let (mut sources, path) = (Sources::default(), folder.path().join("main.toy"));
        let file = sources.add(path.to_string_lossy(), Disk.read(&path).unwrap());
        load(&mut sources, file, &Disk).whole().map_err(|errors| sources.render(&errors[0]))
    };
    std::fs::create_dir(folder.path().join("lib")).unwrap();
    write("main.toy", "import \"lib/a.toy\"; import \"lib/b.toy\"; def main() {}");
    write("lib/a.toy", "import \"b.toy\"; import \"../main.toy\"; def a() {}");
    write("lib/b.toy", "def b() {}");
    let items = load_main().unwrap().items;
    assert_eq!(items.iter().filter(|item| matches!(item, Item::Function(_))).count(), 3);

    write("lib/b.toy", "\nimport \"missing.toy\";");
    let error = load_main().unwrap_err();
    assert!(error.contains("b.toy:2:1: error: cannot import"), "{error}");
}

#[test]
fn an_input_that_begins_with_an_unclosed_block_is_an_error() {
    let mut sources = Sources::default();
    let file = sources.add("<input 1>", "{ ; 1");
    let errors = super::parse_entries(&sources, file, &[]).err().expect("the block does not end");
    assert!(errors[0].message.contains("expected `}`"), "{errors:?}");
}
