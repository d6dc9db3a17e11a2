//! What people write on their first day gets an error that has the Toy spelling.

use super::rejects;
use crate::diagnostics::Sources;
use crate::{sema, syntax};

#[test]
fn each_habit_gets_its_spelling() {
    let cases = [
        ("x.T;", "write `transpose(x)`"),
        ("x.shape;", "write `shape(x)`"),
        ("x.sum();", "write `sum(x)`"),
        ("x.std();", "write `std(x)`"),
        ("np.exp(x);", "write `exp(x)`"),
        ("x[:, None];", "write `newaxis`"),
        ("if x[0] > 0 and x[1] > 0 {}", "write `&&`"),
        ("var b = (x[0] > 0 or x[1] > 0);", "write `||`"),
        ("if not x[0] > 0 {}", "write `!`"),
        ("var b = not(x[0] > 0);", "write `!x`"),
        ("if x[0] > 0 {} elif x[1] > 0 {}", "write `else if`"),
        ("if x[0] > 0 {} elif (x[1] > 0) {}", "write `else if`"),
        ("let y = 1;", "declare a variable with `var`"),
        ("for i in range(3) {}", "`for i in 0:n`"),
        ("for i in range(3):\n x[i] = 1;", "`for i in 0:n"),
        ("int(x);", "write `i64`"),
        ("var y: float = 1;", "write `f64`"),
        ("float(x);", "write `f64`"),
        ("zeros((2, 3));", "as in `[2, 3]`"),
        ("// a remark\n", "a comment starts with `#`"),
        ("x > 0 && x < 2;", "write `&` for arrays"),
        ("var n = 2; for i in 0:n {}", "`n: i64`"),
        ("var n = 2; zeros([n]);", "`const n = 10;`"),
    ];
    for (habit, spelling) in cases {
        rejects(&format!("var x = [1, 2]; {habit}"), spelling);
    }
}

#[test]
fn only_a_close_name_is_guessed() {
    rejects("tranpose(1);", "did you mean `transpose`?");
    rejects("argsrot(1);", "did you mean `argsort`?");
    for far in ["foo", "map", "print_all", "port"] {
        rejects(&format!("{far}(1);"), &format!("unknown function `{far}`\n"));
    }
}

fn warnings(body: &str) -> usize {
    let mut sources = Sources::default();
    let file = sources.add("t.toy", format!("def f(a, n: i64) {{ {body} }}"));
    sema::warnings(&syntax::parse(&sources, file).whole().unwrap()).len()
}

#[test]
fn a_parameter_that_is_changed_in_vain_gets_a_warning() {
    for body in [
        "a[0] = 1;",
        "print(a); a += 1;",
        "for i in 0:n { a[i] = a[i - 1] + 1; }",
        "a[0], a[1] = a[1], a[0];",
    ] {
        assert_eq!(warnings(body), 1, "{body}");
    }
    for body in
        ["a[0] = 1; return a;", "while n > 0 { n -= 1; }", "a += 1; print(a);", "{ var a = 1; a = 2; }"]
    {
        assert_eq!(warnings(body), 0, "{body}");
    }
}
