//! Operators that a program defines, keywords and defaults, `printf`, and the library's names.

use super::{prints, rejects};

const DUAL: &str = "struct Dual { var x; var dx; }
    def operator +(a: Dual, b: Dual) -> Dual { return {a.x + b.x, a.dx + b.dx}; }
    def operator +(a: Dual, b) -> Dual { return {a.x + b, a.dx}; }
    def operator *(a: f64, b: Dual) -> Dual { return {a * b.x, a * b.dx}; }
    def operator -(a: Dual) { return -1 * a; }";

#[test]
fn the_definition_that_says_most_is_chosen() {
    let main = "def main() { Dual d = {3, 1}; d += d; var e = -(2 * d + 1); println(e.x, e.dx); }";
    prints(&format!("{DUAL} {main}"), "-13. -4.");
}

#[test]
fn operators_that_do_not_fit_are_refused() {
    let with = |more: &str, body: &str| format!("{DUAL} {more} def main() {{ Dual d = {{3, 1}}; {body} }}");
    rejects(&with("", "d * d;"), "no definition of `*` takes Dual{f64, f64} and Dual{f64, f64}");
    rejects(&with("", "d / 2;"), "define it with `def operator /(…)`");
    rejects(&with("def operator +(Dual p, Dual q) {}", ""), "`operator +` is defined twice");
    rejects(&with("def operator *(a: Dual, b) {} def operator *(a, b: Dual) {}", "d * d;"), "equally well");
    rejects(&with("def operator +(a: f32, b: f32) {}", ""), "for other operands, define `$+`");
    rejects(&with("def operator *(a: Dual) {}", ""), "`*` cannot take 1 operand");
}

#[test]
fn a_new_operator_binds_like_the_old_one() {
    let source = "def operator $*(a, b) { return 10 * a + b; } def operator $-(a) { return a + 100; }
                  def operator(x) { return x; }
                  def main() { println(1 + 2 $* 3 $* 4, $-2 * 2, operator(5)); }";
    prints(source, "235. 204. 5.");
    rejects("println(1 $ + 2);", "`$` must stand directly before an operator");
}

#[test]
fn keywords_and_defaults() {
    let source = "const BASE = 10;
        def say(x) { print(x); return x; }
        def f(a, b: i32 = BASE, const c = [1, 2]) { return a * b + sum(ones(c)); }
        def main() { var BASE = 0; println(f(1), f(2, c=[3]), f(b=i32(say(4)), a=say(5)), (|x = 7| x)()); }";
    prints(source, "4. 5. 12. 23. 22. 7.");
    let with = |call| format!("def f(alpha, beta = 1) {{}} def main() {{ {call}; }}");
    rejects(&with("f()"), "`f` takes 1 to 2 arguments, not 0");
    rejects(&with("f(beta=2)"), "`f` needs the argument `alpha`");
    rejects(&with("f(1, alpha=2)"), "`alpha` is given twice");
    rejects(&with("f(1, bete=2)"), "did you mean `beta`?");
}

#[test]
fn a_last_call_gives_all_its_results() {
    let source = "def two() { return 2, 3; } def main() { var a, b, c = 1, two(); println(a, b, c); }";
    prints(source, "1. 2. 3.");
}

#[test]
fn an_annotation_can_take_another_parameters_type() {
    let source =
        "def step(w, rate: dtype(w)) -> dtype(w)<2> { var v: dtype(w)<2> = [1, 2]; return w * rate + v; }
                  def main() { println(dtype(step(f32([1, 2]), 0.1)) == f32); }";
    prints(source, "true");
}

#[test]
fn formats_are_checked_while_compiling() {
    rejects(r#"printf("%d %d", 1);"#, "this format takes 2 values, not 1");
    rejects(r#"var x = 2; printf("%5d", x);"#, "`%5d` prints an integer, not f64");
    rejects(r#"printf("%f", [1, 2]);"#, "`%f` prints one number, not f64<2>");
    rejects(r#"printf("%n", 1);"#, "`n` is no conversion");
    rejects(r#"printf("100%");"#, "write `%%`");
    rejects(r#"var format = "%s"; printf(format, "a");"#, "must be a constant string");
}

#[test]
fn a_programs_names_and_the_librarys_are_apart() {
    let source = "const N = 9; const _NONE = 1;
        def variance(x) { return -1; } def sum(x) { return -2; } def _rank(x) { return -3; }
        def main() { println(variance([1, 3]), std([1, 3]), det([[2, 0], [0, 4]])); }";
    prints(source, "-1. 1. 8.");
    rejects("_sorted([1]);", "unknown function `_sorted`");
    rejects("_to_bits(f32(1));", "unknown function `_to_bits`");
}

#[test]
fn an_error_in_the_library_shows_only_the_programs_lines() {
    let source = "def spread(x) { return std(x, axis=1); }\ndef main() { spread([1, 2]); }";
    rejects(source, "t.toy:1:24: error: in `std(f64<2>, 1, 0, false)`: there is no axis 1");
    rejects(source, "t.toy:2:14: note: in `spread(f64<2>)`, called here");
}
