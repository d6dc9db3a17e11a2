//! Annotations, specialisation, results, recursion and closures.

use super::{compile, prints, rejects};

#[test]
fn annotations_bind_and_check_sizes() {
    prints(
        "def f(a: <N + 1>, b: i8<N>, c: <k>, const k) { return N; } def main() { print(f([1, 2], [3], [], 0)); }",
        "1.",
    );
    prints(
        "def f(a, b: <shape(a)[0]>) -> f64<shape(a)[0]> { return a + b; } def main() { print(f([1], [2])); }",
        "3.",
    );
    prints("var a: <R, C> = eye(2, 3); println(R, C);", "2. 3.");
    rejects(
        "def f(a: <N, N>) {} def main() { f(eye(2, 3)); }",
        "must be f64<2, 2> (`N` is 2), but this is f64<2, 3>",
    );
    rejects("def f(a: f32<N>) {} def main() { f(zeros([2])); }", "must be f32<2>");
    rejects("def f(a: i32) {} def main() { f(f32(1)); }", "without a cast");
    rejects("def f(const n) {} def main() { var n = 1; f(n); }", "compile-time constant");
    rejects("def f(a) {} def main() { f(1, 2); }", "takes 1 argument, not 2");
}

#[test]
fn an_error_names_the_calls_that_led_to_it() {
    let source = "def add(a, b) { return a + b; }\ndef pad(a) { return add(a, [1, 2, 3]); }\ndef main() { pad(u8([1, 2])); }";
    rejects(source, "t.toy:1:26: error: the operands of `+` do not broadcast: u8<2> and f64<3>");
    rejects(source, "t.toy:2:21: note: in `add(u8<2>, f64<3>)`");
    rejects(source, "t.toy:3:14: note: in `pad(u8<2>)`");
}

#[test]
fn a_function_is_specialised_once_for_each_set_of_types() {
    let levels: String = (1..20).map(|n| format!("def f{n}(x) {{ return f{0}(f{0}(x)); }}", n - 1)).collect();
    let source =
        format!("def f0(x) {{ return x; }} {levels} def unused() {{}} def main() {{ f19(1); f0(i8(1)); }}");
    assert_eq!(compile(&source, &[]).1.unwrap().functions.len(), 22);
}

#[test]
fn runaway_specialisation_is_an_error() {
    rejects("def f(const n) { f(n + 1); } def main() { f(0); }", "runaway specialisation");
    rejects(
        "def f(x: <N>) -> f64 { return f(concat(x, [1])); } def main() { f([1]); }",
        "runaway specialisation",
    );
    rejects("def f(g) { f(|| g()); } def main() { f(main); }", "nest deeper");
    rejects("def f(x) { f({x, x}); } def main() { f(1); }", "more than the limit");
}

#[test]
fn returns_agree() {
    let with = |body: &str| format!("def f(c) {{ {body} }} def main() {{ var r = f(true); print(r); }}");
    prints(&with("if c { return 1; } return u8(2);"), "1");
    prints(&with("while true { if c { return 1; } }"), "1.");
    prints(&with("if c { return \"yes\"; } exit(1);"), "yes");
    rejects(&with("if c { return 0.5; } return u8(2);"), "whole number");
    rejects(&with("if c { return f32(1); } return f64(1);"), "another `return` gives f32");
    rejects(&with("if c { return 1; } return [1];"), "another `return`");
    rejects(&with("if c { return 1; } return;"), "returns 0 values");
    rejects(&with("if c { return 1; }"), "without returning");
    rejects(&with("while true { if c { break; } return 1; }"), "without returning");
    rejects(&with("return 1, 2;"), "the right gives 2");
    rejects(&with(""), "gives no value");
}

#[test]
fn stated_results_convert_and_pass_through() {
    prints(
        "def f() -> i8, f32<2> { return i64(1), [1, 2]; } def g() { return f(); } def main() { var a, b = g(); println(a, b); }",
        "1 1. 2.",
    );
    rejects("def f() -> i64 { return f64(1); } def main() { f(); }", "without a cast");
    rejects("def f() -> i64 {} def main() { f(); }", "without returning");
}

#[test]
fn recursion_that_gives_values_states_their_types() {
    rejects("def f(n: i64) { if n < 1 { return n; } return f(n - 1); } def main() { f(3); }", "must state");
    prints("def f(n: i64) { if n > 0 { f(n - 1); print(n); } } def main() { f(2); }", "1 2");
    prints(
        "def apply(f, n) { return f(n); }
         def fact(n: i64) -> i64 { return if n < 2 { 1 } else { n * apply(fact, n - 1) }; }
         def main() { print(apply(fact, i64(5))); }",
        "120",
    );
}

#[test]
fn recursion_may_leave_a_results_fields_open() {
    prints(
        "struct P { var x; }
         def up(P p, n: i64) -> P { if n > 0 { return up({p.x + 1}, n - 1); } return p; }
         def make(n: i64) -> P { if n == 0 { return {[n]}; } return {make(n - 1).x + n}; }
         def halve(x: <N>, n: i64) -> <N> { if n > 0 { return halve(x // 2, n - 1); } return x; }
         def main() { println(up({i8(1)}, 3).x, make(3).x, halve(u8([8]), 2)); }",
        "4 6 2",
    );
    rejects(
        "struct P { var x; } def f(n: i64) -> P { if n > 0 { f(n - 1); } return {n}; } def main() { f(1); }",
        "must settle",
    );
}

#[test]
fn closures_capture_by_value() {
    prints("var a = [1, 2]; const K = 2; var f = |x| x * K + i8(a[0]); a[0] = 9; print(f(i8(3)));", "7");
    prints(
        "var add = |a||b| a + b; var one = || 1; println(add(2)(3), one(), (|x: u8| x + 1)(255));",
        "5. 1. 0",
    );
    prints("var f = |x| x + 1; { var f = 10; var g = |y| f(y) + f; print(g(1)); }", "12.");
    prints("var show = |x| println(x); show(1); var s = {|x| -x}; print(s[0](2));", "1. -2.");
    rejects("var f = |x| x; f = |x| x;", "cannot assign");
    rejects("var c = true; var f = if c { sin } else { cos };", "known at compile time");
    rejects("var f = 1; f(2);", "not a function");
}

#[test]
fn any_functions_name_is_a_value() {
    prints(
        "extern def cbrt(x: f64) -> f64;
         def twice(f) { return |x| f(f(x)); }
         def pick() { print(0); return sqrt; }
         def main() { println(twice(sqrt)(16), round(twice(cbrt)(512)), pick()(9)); var t = u8; print(ones([1], t)); }",
        "0. 2. 2. 3. 1",
    );
    rejects("extern def f(x: f64<2>); def main() {}", "only scalars");
}

#[test]
fn the_names_in_a_function_that_nothing_calls_are_checked() {
    for (body, expected) in [
        ("return x + typo;", "unknown name `typo`"),
        ("if x[0] > N { for i in 0:N { missing(i); } }", "unknown function `missing`"),
        ("if x.a { return; } { var t = 1; } print(t);", "unknown name `t`"),
        ("var y[i] = sum[k](x[i, k]); print(k);", "unknown name `k`"),
        ("var x = 1;", "already declared"),
    ] {
        rejects(&format!("def unused(x: <N>) {{ {body} }} def main() {{}}"), expected);
    }
}

#[test]
fn what_a_constant_could_leave_out_is_not_checked_in_such_a_function() {
    for body in [
        "if n > 0 { print(typo); }",
        "if N == 1 { return; } print(typo);",
        "if shape(x)[0] > 1 && typo { while n < 0 { typo(); } }",
        "var f = || typo; var y: <M> = x; print(if n == M { typo } else { x[:, newaxis] });",
        "for item in x { typo(); }",
        "var add = f(x); return add; typo();",
    ] {
        prints(
            &format!("def unused(x: <N>, const n, f) {{ {{ {body} }} }} def main() {{ print(1); }}"),
            "1.",
        );
    }
}

#[test]
fn weak_returns_adopt_an_element_type_that_the_stated_result_leaves_open() {
    let run = |functions: &str, call: &str, expected| {
        prints(&format!("{functions} def main() {{ {call} }}"), expected)
    };
    let call = "println(f(2, i64([1, 2])));";
    run("def f(n: i64, x: <N>) -> <N> { if n == 0 { return [0, 0]; } return f(n - 1, x) + x; }", call, "2 4");
    run("def f(n: i64, x: <N>) -> <N> { if n > 0 { return f(n - 1, x) + x; } return [0, 0]; }", call, "2 4");
    run("def f(n: i64, x: <N>) -> <N> { if n > 0 { return [0, 0]; } return x; }", call, "0 0");
    run("def f(n: i64, x: <N>) -> <N> { return [0, 0]; }", call, "0. 0.");
    run(
        "def f(n: i64, x: <N>) -> <N> { if n == 0 { return [0.5, 0]; } return f(n - 1, x) + x; }",
        call,
        "2.500000 4.",
    );
    run(
        "def f(n: i64, x: <N>) -> <> { if n == 0 { return 0; } return f(n - 1, x) + 1; }",
        "println(f(300, u8([1, 2])));",
        "300.",
    );
    run(
        "struct P { var a; var b: i8; var c; }
         def f(n: i16) -> P { if n > 0 { return {0, 1, 2}; } return {n, 3, 4}; }",
        "var p = f(1); println(p.a, p.b, p.c);",
        "0 1 2.",
    );
}

#[test]
fn a_recursion_without_results_may_return_its_own_call() {
    prints("def f(n: i64) { if n == 0 { return; } print(n); return f(n - 1); } def main() { f(2); }", "2 1");
}

#[test]
fn a_constant_checks_structs_as_a_function_does() {
    rejects(
        "struct P { var a; } struct Q { var a; } def made() -> P { return {1}; } def f(Q q) { return q.a; }
         const S = shape(f(made())); def main() {}",
        "the struct `Q`",
    );
}

#[test]
fn a_closure_may_state_the_shape_of_what_it_captures() {
    prints("var m = [1, 2, 3]; var g = |y: <shape(m)[0]>| sum(y); println(g(m));", "6.");
}
