use super::format;
use crate::diagnostics::Sources;
use crate::syntax::lexer::Kind;
use logos::Logos;

fn formatted(text: &str) -> String {
    let mut sources = Sources::default();
    let file = sources.add("t.toy", text);
    format(&sources, file).unwrap_or_else(|errors| panic!("{}", sources.render(&errors[0])))
}

fn words(text: &str) -> Vec<&str> {
    Kind::lexer(text).spanned().map(|(_, at)| text[at].trim_end()).collect()
}

/// One of everything, as it is laid out.
const TIDY: &str = r##"# A heading.

import "a.toy";
const N = -2 ** -1;
extern def cbrt(x: f64) -> f64;

struct Model {
  var w<2, 3>;
  var b: f32<?N, ?>;
  Layer layers[N + 1] = "h";  # why
}

def operator $*(a: <N>, Model m, const k = 2) -> dtype(a)<N>, i64 {
  var c[i, j in 0:N - 1]: f32 = sum[k](a[i, k] * m.w[k, j]) $* $-a;
  var r<2, 1> = [[1, 2j], [~3, !a]][::-1, :, 1:][..., newaxis];

  # Apart.
  if a < 1 { return {1, "# no comment"}, f(|x, y: f32| x, || 2, axis=-1); }
  if (a) {
    a, b = b, a;
  } else if b {
    a **= if a { 1 } else if b { 2 } else { 3 };
  } else {}
  for i in N - 1:-1:-1 {
    while true {
      break;
    }
    # Last.
  }
}

def jvp f() {
  var total = first_of_the_long_terms * some_factor + second_of_the_long_terms * another_factor + third_term
      - the_last_one;
  var table = [
    [1, 2],  # one
    [3, 4]
  ];
  return if a_rather_long_condition && another_rather_long_condition {
    the_first_of_two_long_answers
  } else {
    the_second_of_two_long_answers
  };
}
"##;

#[test]
fn the_standard_layout_stays() {
    assert_eq!(formatted(TIDY), TIDY);
    assert_eq!([formatted(""), formatted(" \n# only\n\n")], ["", "# only\n"]);
}

#[test]
fn the_old_line_breaks_do_not_matter() {
    let code = Vec::from_iter(words(TIDY).into_iter().filter(|word| !word.starts_with('#')));
    let joined = |gap| code.join(gap).replace(&format!("${gap}"), "$").replace(&format!("2{gap}j"), "2j");
    assert_eq!(formatted(&joined(" ")), formatted(&joined("\r\n")));
}

#[test]
fn a_comment_anywhere_is_kept_in_its_place() {
    for (_, at) in Kind::lexer(TIDY).spanned().filter(|(_, at)| !["$", "2"].contains(&&TIDY[at.clone()])) {
        for comment in [" # x {\n", "\n\n# x\n\n# y\n"] {
            let text = [&TIDY[..at.end], comment, &TIDY[at.end..]].concat();
            let once = formatted(&text);
            assert_eq!(words(&once), words(&text), "{once}");
            assert_eq!(formatted(&once), once);
        }
    }
}

#[test]
fn tokens_that_the_parser_splits_come_apart() {
    assert_eq!(formatted("def f(){var a<1>=|x||y|x;}"), "def f() {\n  var a<1> = |x| |y| x;\n}\n");
    assert_eq!(formatted("def f(){g(1 . e5);}"), "def f() {\n  g(1 .e5);\n}\n");
}
