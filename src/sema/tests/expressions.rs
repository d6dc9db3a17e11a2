//! Weak numbers, promotion, subscripts, index notation and built-ins.

use super::{prints, rejects};

#[test]
fn operators_bind_as_documented() {
    prints(
        "println(-2 ** 2, 2 ** -1, 2 ** 3 ** 2, 2 * 3 ** 2, 1 + 2 << 1, 6 & 3 == 2);",
        "-4. 0.500000 512. 18. 6. true",
    );
    prints("println(1 | 6 ^ 3 & 5, !0 && !1 || true, ~5, !i32([0, 2]));", "7. true -6. true false");
}

#[test]
fn whole_arithmetic_is_exact_within_64_bits() {
    prints(
        "println(i64(2 ** 62 + 1), i64(-9223372036854775808), i64(2 ** 63 - 1 - 2 ** 62));",
        "4611686018427387905 -9223372036854775808 4611686018427387903",
    );
    prints(
        "println(10 ** 20, 100000000000000000000, i64(2 ** 70 >> 68), i64((-1) ** 1001));",
        "100000000000000000000. 100000000000000000000. 4 -1",
    );
    rejects("print(i64(1) + 2 ** 70);", "does not fit in i64");
    rejects("print(1 // 0);", "division by zero");
    rejects("print(1.5 & 1);", "needs integers or bools");
}

#[test]
fn elementwise_builtins_and_constant_subscripts_stay_weak() {
    prints(
        "var x = u8(1); println(x + abs(-2), x + clip(9, 0, 3), x + where(true, 1, 2), x + floor(2), x + [4, 5][-1]);",
        "3 4 2 3 6",
    );
    prints("var x = u8(1); println(x + sqrt(4), x + floor(2.5), x + 4 / 2, x + sum([1, 1]));", "3. 3. 3. 3.");
    prints(
        "const M = [[1, 2], [3, 4]]; println(i8(0) + M @ M, i8(0) + M[::-1, 0] @ M, i8(0) + M[[1, -2], newaxis, 1]);",
        "7 10 15 22 6 10 4 2",
    );
    prints("print(zeros(shape(eye(3))[1:] - 1, i8));", "0 0");
}

#[test]
fn a_weak_misfit_is_an_error_except_in_division_and_comparisons() {
    rejects("print(u8(1) + 256);", "256 does not fit in u8");
    rejects("print(u8(-1));", "-1 does not fit in u8");
    rejects("print(i32(2.5));", "i32 needs a whole number");
    rejects("print([u8(1), 300]);", "does not fit");
    rejects("print(clip(u8(1), 0, 300));", "does not fit");
    prints(
        "println(u8(128) / 256, u8(255) == -1, i8(5) < 300, i64(2 ** 63 - 1) < 2 ** 63, i8(2) < 2.5);",
        "0.500000 false true true true",
    );
    prints("println(i32([2.9, -2.9]), bool(2), bool(0.0));", "2 -2 true false");
}

#[test]
fn bools_and_integers_follow_numpy() {
    prints(
        "var t = true; println(t + t, t * t, t // t, t ** t, t << t, abs(t), t / t, t + 1, ~t);",
        "true true 1 1 2 true 1. 2 false",
    );
    prints(
        "println(floor(i8(3)), round(u8(3)), isnan(i8(3)), sqrt(u8(4)), atan2(f32(0), i8(1)));",
        "3 3 false 2. 0.",
    );
    rejects("var t = true; print(t - t);", "cannot be subtracted");
    rejects("print(-true);", "cannot be negated");
}

#[test]
fn an_if_expression_evaluates_one_side() {
    prints("var a = arange(2); for i in 1:3 { print(if i < 2 { a[i] } else { -1 }); }", "1 -1");
    prints(
        "var c = false; println(if c { i8([1, 2]) } else { 0 }, if c { u8(1) } else { f32(2) });",
        "0 0 2.",
    );
    rejects("var c = true; print(if c { [1, 2] } else { [1, 2, 3] });", "f64<2> and f64<3>");
    prints(
        "var i = i64(5); var a = arange(2); print(i < 2 && a[i] > 0); print(false && missing);",
        "false false",
    );
}

#[test]
fn constant_subscripts_are_checked_at_compile_time() {
    rejects("print(arange(3)[3]);", "index 3 is out of range");
    rejects("print(arange(3)[[0, -4]]);", "index -4 is out of range");
    rejects("print(arange(3)[:4]);", "slice bound 4");
    rejects("print(arange(3)[0, 0]);", "2 subscripts");
    rejects("print(arange(3)[::0]);", "step cannot be 0");
    prints("print(arange(3)[[true, false, true]]);", "0 2");
    rejects("print(eye(2)[[0, 1], [1, 0, 1]]);", "do not broadcast: i64<2> and i64<3>");
    rejects("print(eye(2)[[true, false], [1]]);", "a mask cannot go with another tensor");
    rejects("print(eye(2)[..., ...]);", "only one subscript may be `...`");
    rejects("var n = 1; print(arange(3)[n]);", "var n: i64 = 10");
    prints("var a = arange(4); println(a[3:1], a[4:0:-1], a[[-1, 0]], a[:0][::-1], a[4:]);", "3 2 1 3 0");
    prints(
        "print(1); print(arange(3)[i64(-1)]);",
        "1. error: index -1 is out of range for an axis of size 3",
    );
}

#[test]
fn a_slice_of_constant_length_is_an_ordinary_tensor() {
    let shapes = |slices: &str| {
        format!("var a = arange(20); var p = a; var i: i32 = 2; var j: i64 = 3; println({slices});")
    };
    prints(&shapes("a[i * 3:(i + 1) * 3], a[p[j]:2 + p[j]], a[j * j:j * j + 1]"), "6 7 8 3 4 9");
    prints(&shapes("a[j + 4:j:-2], a[j:j - 1], a[-j + 10:12 - j], a[:j][-2:], a[:j][1:2]"), "7 5 7 8 1 2 1");
}

#[test]
fn a_slice_of_run_time_length_is_an_ordinary_value() {
    let with =
        |rest: &str| format!("def f(x) {{}} def main() {{ var a = arange(5); var j: i64 = 3; {rest} }}");
    prints(
        &with("println(sum(f32(a[:j]) * 2), a[:j][-1], max(a[j:], keepdims=true), sum(cumsum(a[:j])));"),
        "6. 2 4 4",
    );
    prints(
        &with("var b = a[:j]; var s = {a[j:]}; f(b); println(b, shape(b), transpose(a[j:, newaxis]));"),
        "0 1 2 3 3 4",
    );
}

#[test]
fn index_notation_takes_ranges_from_subscripts() {
    prints("var a = i64([[1, 2, 3], [4, 5, 6]]); var t[j, i] = a[i][j]; print(t);", "1 4 2 5 3 6");
    prints(
        "println(sum[i in 0:4, j in 0:i](j), prod[k in 1:5](u8(k) * 50), max[k]([1, 3, 2][k]));",
        "4 150000000 3.",
    );
    prints(
        "var sum = 1; var k = i64(3); print(sum[k in 0:k](k)); var c[i in 0:2]: f32 = 1; print(c);",
        "3 1. 1.",
    );
    rejects("var a = arange(3); print(sum[k](a[k + 0]));", "has no range");
    rejects("var c[i in 1:3] = i;", "must start at 0");
    prints("var n = i64(3); var c[i in 0:n] = i; print(c);", "0 1 2");
    rejects("var c[i] = eye(2)[i];", "must be a scalar");
    rejects("var c[i, i] = eye(2)[i, i];", "already declared");
}

#[test]
fn index_notation_may_not_reach_a_print() {
    rejects(
        "def f(i) { print(i); return i; } def g(i) { return f(i); } def main() { var c[i in 0:2] = g(i); }",
        "may not print",
    );
    rejects(
        "def f(n: i64) -> i64 { var s = sum[k in 0:n](f(k)); print(s); return s; } def main() { f(2); }",
        "may not print",
    );
}

#[test]
fn reductions_take_axes_and_keep_them() {
    let with = |rest: &str| format!("var t = reshape(arange(8), [2, 2, -1]); {rest}");
    prints(
        &with("println(sum(t, axis=[-1, 0]), shape(max(t, axis=[0, 2], keepdims=true)), argmax(t));"),
        "10 18 1. 2. 1. 7",
    );
    prints(
        &with("println(cumsum(t[0]), shape(max(zeros([0, 3]), axis=1)), sum(zeros([0])));"),
        "0 1 3 6 0. 0.",
    );
    rejects(&with("print(sum(t, axis=[0, -3]));"), "named twice");
    rejects(&with("print(sum(t, axis=3));"), "no axis 3");
    rejects(&with("print(sum(t, axes=0));"), "did you mean `axis`");
    rejects(&with("print(max(t, 0));"), "`maximum`");
    rejects("print(argmin(zeros([2, 0]), axis=1));", "no elements");
}

#[test]
fn shapes_are_made_and_rearranged() {
    prints(
        "println(arange(5, 2), arange(-1, 2), arange(5, 0, -2), full([2], u8(7)), ones(2, dtype=bool), eye(1, 2, i8));",
        "-1 0 1 5 3 1 7 7 true true 1 0",
    );
    prints(
        "println(shape(transpose(zeros([1, 2, 3]), [-1, 0, 1])), concat([1], i8([2]), [3]), zeros([]), shape([[], []]));",
        "3. 1. 2. 1 2 3 0. 2. 0.",
    );
    rejects("print(reshape(arange(6), [4, -1]));", "cannot reshape i64<6>");
    rejects("print(concat(eye(2), eye(3), axis=0));", "f64<2, 2> and f64<3, 3>");
    rejects("print([[1, 2], [3]]);", "one shape");
    rejects("print(transpose(eye(2), [0, 0]));", "each axis");
    rejects("print(eye(2) @ eye(3));", "inner sizes 2 and 3");
    rejects("print(zeros([-1]));", "negative");
}

#[test]
fn sizes_past_the_limits_are_errors() {
    rejects("print(zeros([2 ** 40, 0, 2 ** 40]));", "over the limit");
    rejects("print(arange(-2 ** 63, 2 ** 63 - 1));", "over the limit");
    rejects("var a = zeros([2 ** 30]); print(a + a[:, newaxis]);", "over the limit");
    rejects(&format!("print({}1{});", "[".repeat(40), "]".repeat(40)), "rank of 33");
}

#[test]
fn long_flat_programs_are_not_nesting() {
    prints(&format!("var x = i64(1); print(x{});", " + x".repeat(4999)), "5000");
    prints(&format!("print(sum([1{}]));", ", 1".repeat(99_999)), "100000.");
    let branches: String = (1..3000).map(|n| format!(" else if x == {n} {{ print({n}); }}")).collect();
    prints(&format!("var x = 2999; if x == 0 {{}}{branches}"), "2999.");
}

#[test]
fn every_side_of_a_chain_of_ifs_is_beside_the_others() {
    let setup = "var n = u8(200); var t = true;";
    prints(&format!("{setup} println((if t {{ n }} else if n > 0 {{ 1 }} else {{ 0 }}) + n);"), "144");
    prints(&format!("{setup} println((if t {{ 100 }} else if n > 0 {{ 1 }} else {{ n }}) + n);"), "44");
    prints(&format!("{setup} println(if !t {{ [n, n] }} else if t {{ 1 }} else {{ 0 }});"), "1 1");
    rejects(&format!("{setup} print(if t {{ n }} else if t {{ 1 }} else {{ 256 }});"), "does not fit in u8");
    rejects(&format!("{setup} print(if t {{ [1, 2] }} else if t {{ 1 }} else {{ n }});"), "f64<2> and u8");
}

#[test]
fn the_mask_of_64_bits_is_exact() {
    prints(
        "const M = 2 ** 64 - 1; println(i64(M % 10), i64(M >> 60), i64((1 << 64) - 1 & 255));",
        "5 15 255",
    );
}

#[test]
fn a_constant_squared_is_its_product() {
    prints("const C = 2.759; println(C ** 2 == C * C);", "true");
}

#[test]
fn strings_are_refused_where_compiled_code_could_not_treat_them_alike() {
    rejects("print(\"a\0b\");", "NUL");
    rejects("var s = \"a\"; print(s == \"a\");", "only constant strings");
}
