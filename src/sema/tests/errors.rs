//! Several errors in one run, and none that only follows from another.

use super::on_large_stack;
use crate::diagnostics::Sources;
use crate::sema::{Results, analyze};
use crate::syntax;

/// Checks that the errors are on just the lines that end in `#`, in order.
#[track_caller]
fn reports_the_marked_lines(source: &str) {
    let mut sources = Sources::default();
    let file = sources.add("t.toy", source);
    let errors = on_large_stack(|| {
        let module = syntax::parse(&sources, file).whole().unwrap();
        analyze(&module, "main", &[], Results::Returned).err().unwrap_or_default()
    });
    let lines = Vec::from_iter(errors.iter().map(|it| sources.place(it.span.unwrap()).line as usize));
    let marked = source.lines().enumerate().filter(|it| it.1.ends_with('#')).map(|it| it.0 + 1);
    assert_eq!(
        lines,
        Vec::from_iter(marked),
        "{}",
        String::from_iter(errors.iter().map(|it| sources.render(it)))
    );
}

#[test]
fn what_depends_on_a_failed_statement_is_silent() {
    reports_the_marked_lines(
        "def main() {
           var mean: <N> = [1, 2] + [1, 2, 3]; #
           var b = mean * N;
           var f = |x| x + b;
           print(f(1));
           for i in 0:3 {
             var c[k] = [1, 2][k] + [1][k]; #
             println(i.x); #
           }
           if b > 0 { print(typo); } #
           print(std(\"text\")); #
           break; #
         }",
    );
}

#[test]
fn a_failed_function_is_reported_once() {
    reports_the_marked_lines(
        "def f(x) { return x @ [1, 2, 3]; } #
         def g(x) -> f64 { return x.y; } #
         def unused() { return missing; } #
         def main() {
           print(f([1]) + 1);
           print(f([1]));
           print(f([1, 2]));
           print(g(1));
           print(f(1, 2)); #
         }",
    );
}

#[test]
fn items_are_all_checked_first() {
    reports_the_marked_lines(
        "const A = nothing; #
         const B = A + 1;
         struct S { Absent a; } #
         def main() { print(B); }",
    );
}

#[test]
fn a_name_that_a_constant_leaves_out_is_no_error() {
    reports_the_marked_lines(
        "def f(t) { if t == f32 { return absent; } return 1; }
         def unused(const n) { if n > 1 { return absent; } return || absent; }
         def main() { print(f(f64)); }",
    );
}

#[test]
fn a_branch_that_is_left_out_causes_no_errors() {
    reports_the_marked_lines(
        "def f(x: <N>) {
           const K = typo; #
           if K > 1 { if true { return 1; } }
           return x[5];
         }
         def down(const n) {
           if n == 0 { retrun(1); } #
           down(n - 1);
         }
         def main() {
           var y = f([1]);
           var g = |x: dtype(y)| x;
           print(g(1));
           print(summ[k]([1][k] * k)); #
           down(3);
         }",
    );
}
