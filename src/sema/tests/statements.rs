//! Names, declarations, assignment, control flow and structs.

use super::{prints, rejects, tree};

#[test]
fn most_keywords_are_also_names() {
    prints(
        "var if = 1; var for = [2]; var in = i64(1); if = if + 1; for[0] += if; if if > 1 { for in in 0:in { print(for); } }",
        "4.",
    );
    prints(
        "def while(x) { print(x); } def main() { while(1); var const = 2; const = 3; var break = const; break; print(break); }",
        "1. 3.",
    );
    prints(
        "struct const { var else; } def f(const c) { return c.else; } def main() { const c = {4}; print(f(c)); }",
        "4.",
    );
    prints(
        "var true = 5; var newaxis = i64(1); var f32 = [1, 2]; println(true, f32[newaxis], f32(3));",
        "5. 2. 3.",
    );
}

#[test]
fn the_tutorials_looser_forms_still_work() {
    prints(
        ";; var a<2 2,> = [1, 2, 3, 4];; var b<> = a; var c<1.0> = 5; a * b; {1, 2}; print(c); return; missing();",
        "5.",
    );
    prints(
        "struct S { var a; } def f(S s) { return s.a; } def g() { print(0); return {2}; } def main() { var s = {1}; println(f(s), f(g()), f({3})); }",
        "0. 1. 2. 3.",
    );
}

#[test]
fn blocks_scope_names() {
    prints("var x = 1; { var x = x + 1; print(x); } print(x);", "2. 1.");
    rejects("if true { var x = 1; } print(x);", "unknown name `x`");
    rejects("def f(x) { var x = 1; } def main() { f(1); }", "already declared");
    rejects("var total = 1; print(totl);", "did you mean `total`");
    rejects("print(tranpose(1));", "did you mean `transpose`");
    rejects("def f() {} def f() {} def main() {}", "defined twice");
    rejects("const A = B; const B = A; def main() {}", "in terms of itself");
    rejects("const A = f32(1);", "compile-time constant");
}

#[test]
fn assignment_converts_within_a_kind_or_up() {
    prints(
        "var n: u8 = 1; n = i64(257); var x: f32 = n; x += true; var v = [0, 0]; v = [[1, 2]]; println(n, x, v);",
        "1 2. 1. 2.",
    );
    rejects("var n: i64 = 1; n /= 2;", "without a cast");
    rejects("var n: i64 = 1; n = 2.0;", "whole number");
    rejects("var b = true; b = i8(1);", "without a cast");
    rejects("var v = [1, 2]; v = [1, 2, 3];", "f64<3> to f64<2>");
    rejects("var x = 1; x += [1, 2];", "does not broadcast");
    rejects("var s = \"a\"; s = 1;", "cannot assign");
    rejects("for i in 0:2 { i = 1; }", "read-only");
    rejects("const K = 1; K = 2;", "a constant");
    rejects("var a = 1; var b = 2; a, b = 1;", "takes 2 values");
}

#[test]
fn an_update_evaluates_its_subscripts_once_and_first() {
    prints(
        "def at(i: i64) { print(i); return i; } def main() { var a = zeros([2, 2], i64); a[at(0), at(1)] += at(5); print(a); }",
        "0 1 5 0 5 0 0",
    );
    assert!(!tree("var a = arange(4); for i in 0:2 { a[i * 2 + 1] += 1; }", &[]).contains("_#2"));
}

#[test]
fn an_update_through_a_gather_applies_every_duplicate() {
    prints("var a = zeros([3], u8); a[[0, 0, -1]] += 2; a[i64([1, 1])] = u8([7, 8]); print(a);", "4 8 2");
    prints("var seen = [false, false]; seen[[1, 1]] += [true, false]; print(seen);", "false true");
    rejects("var a = arange(2); a[[0, 0]] *= 0.5;", "without a cast");
}

#[test]
fn only_assigned_variables_are_marked() {
    let tree = tree("var a = 1; var b = [1]; b[0] = a; if false { a = 2; }", &[]);
    assert!(tree.contains("var a#0") && tree.contains("var mut b#1"), "{tree}");
}

#[test]
fn loops_and_conditions_are_checked() {
    rejects("break;", "outside any loop");
    rejects("for i in 0:2.5 {}", "whole number");
    rejects("var s = i64(1); for i in 0:4:s {}", "compile-time constant");
    rejects("if [true, false] {}", "`any` or `all`");
    prints(
        "while false { missing(); } if 1 > 2 { missing(); } else if true { print(1); } else { missing(); }",
        "1.",
    );
    prints("print(1); assert(1 < 2, \"no\"); exit(3); print(2);", "1. exit: 3");
}

#[test]
fn structs_check_their_fields_and_assign_by_field() {
    let with = |body: &str| {
        format!(
            "struct P {{ var x: i32; var y: <N>; }} struct Q {{ P p; }} def main() {{ Q q = {{{{1, [2, 3]}}}}; {body} }}"
        )
    };
    prints(
        &with(
            "var old = q; q.p.y[0] = 9; q.p.x += 1; println(q.p.x, q.p.y, old.p.y); q.p = {5, 0}; println(q.p.x, q.p.y);",
        ),
        "2 9. 3. 2. 3. 5 0. 0.",
    );
    rejects(&with("P p = {1};"), "has 2 fields");
    rejects(&with("var p: P = {1, 2};"), "`y` must be a tensor with rank 1");
    rejects(&with("print(q.pp);"), "did you mean `p`");
    rejects(&with("print(q);"), "can be printed");
    rejects("struct A { B b; } struct B { A a; } def main() {}", "contains itself");
    rejects("struct Point { var x; } def main() { Pointt p = {1}; }", "did you mean `Point`");
}

#[test]
fn a_loop_over_a_repeated_field_is_unrolled() {
    let with = |body: &str| {
        format!(
            "struct L {{ var w; }} struct M {{ L layers[3]; }} def main() {{ M m = {{{{{{1}}, {{i8([2, 3])}}, {{4}}}}}}; {body} }}"
        )
    };
    prints(&with("m.layers[-1].w = 5; for l in m.layers { print(l.w); }"), "1. 2 3 5.");
    prints(
        &with(
            "for l in m.layers { if sum(l.w) == 1 { continue; } print(l.w); if sum(l.w) == 5 { break; } } print(0);",
        ),
        "2 3 0.",
    );
    prints(&with("for l in m.layers { print(l.w); return; }"), "1.");
    rejects(&with("print(m.layers[3].w);"), "out of range");
    rejects(&with("for l in m {}"), "repeated field");
}
