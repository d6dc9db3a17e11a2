//! Programs on the edge of what each loop transformation may do. Each has one right answer.

use crate::examples::assert_prints;
use crate::workshop::{Workshop, outcome};

/// A function that calls itself is not inlined, so its arguments are unknown to the optimiser.
fn opaque(parameters: &str, arguments: &str, result: &str, body: &str) -> String {
    format!(
        "def f({parameters}, n: i64) -> {result} {{ if n > 500 {{ return f({arguments}, n - 1); }}\n{body} }}\n"
    )
}

fn assert_main_prints(functions: &str, body: &str, expected: &str) {
    assert_prints("a.toy", &format!("{functions}def main() {{ {body} }}"), expected);
}

fn assert_fails(source: &str, printed: &str, message: &str) {
    for mode in ["-emit=reference", "-O0", "-O3"] {
        let output =
            outcome(&mut Workshop::with(&[("a.toy", source)]).command(&format!("toyc a.toy {mode}")));
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(1), printed.as_bytes()), "{mode}");
        assert!(String::from_utf8(output.stderr).unwrap().contains(message), "{mode}");
    }
}

#[test]
fn a_reduction_in_a_masked_branch_has_all_its_lanes() {
    let body =
        "var y[i] = if x[i] > 0 { floor(exp(x[i])) + sum[k](w[n, k]) } else { f32(0) }; return sum(y);";
    let f = opaque("x: f32<256>, w: f32<4, 16>", "x, w", "f32", body);
    assert_main_prints(&f, "println(f(f32(arange(256) % 2), ones([4, 16], f32), 0));", "2304.000000");
}

#[test]
fn a_call_never_stores_into_its_own_argument() {
    let f = opaque("x: i64<4>", "x", "i64<4>", "return x[::-1];");
    let body = "var a = f(arange(4), 0); var t = zeros([4], i64); t = a; a = f(t, 0); print(a);";
    assert_main_prints(&f, body, "0 1 2 3");
}

#[test]
fn the_last_vector_of_a_short_row_stays_inside_it() {
    let body = "var x = f64(arange(200)); x[0] = 7; var c = zeros([4, 200]);
        for j in 0:4 { c[3 - j, 0:64 * j + 3] = x[1:64 * j + 4]; }
        println(c[2, 199], c[3, 2]);";
    assert_main_prints("", body, "0.000000 3.000000");
}

#[test]
fn a_producer_is_not_run_for_rows_that_it_does_not_have() {
    let body = "var x = ones([64, 512]); x[0, 0] = 4; var t = sqrt(x);
        var y[i in 0:20000, j in 0:512] = if i < 64 { t[i, j] * t[i, 511 - j] } else { 0. };
        y[1, 1] = 0; println(sum(y));";
    assert_main_prints("", body, "32769.000000");
}

#[test]
fn empty_tensors_pass_through_products_and_stores() {
    let product = opaque("a: f64<0, 8, 16>, b: f64<16, 32>", "a, b", "f64<0, 8, 32>", "return a @ b;");
    assert_main_prints(&product, "println(sum(f(zeros([0, 8, 16]), ones([16, 32]), 0)));", "0.000000");
    let body = "var z = zeros([64, 0]); if n > 3 { for i in 0:64 { z[i, n] = exp(x[i]); } } return z;";
    assert_main_prints(
        &opaque("x: f64<64>", "x", "f64<64, 0>", body),
        "println(sum(f(ones([64]), 1)));",
        "0.000000",
    );
}

#[test]
fn an_empty_temporary_in_a_loop_is_still_declared() {
    let body = "var x = zeros([0], i64); for i in 0:3 { x ^= cumsum(x, axis=0); } println(sum(x + 1), x);";
    assert_main_prints("", body, "0");
}

#[test]
fn only_one_loop_of_a_nest_takes_the_lanes() {
    let body = "x[ids % 5] = zeros([5, 5, 2, 4]); return sum(x);";
    let f = opaque("x: f64<5, 5, 2, 4>, ids: i64<5>", "x, ids", "f64", body);
    assert_main_prints(&f, "println(f(ones([5, 5, 2, 4]), i64([0, 1, 1, 2, 3]), 0));", "40.000000");
}

#[test]
fn a_huge_stride_that_is_never_taken_is_harmless() {
    let body =
        "var y = x; if n > 3 { for i in 0:64 { y[i] = sin(x[i * 4611686018427387904]); } } return sum(y);";
    assert_main_prints(&opaque("x: f64<64>", "x", "f64", body), "println(f(ones([64]), 1));", "64.000000");
}

#[test]
fn scratch_is_not_sized_by_the_width_of_a_bound() {
    let body =
        "var s = 0; for m in 0:last { var y[j] = sum[i in 0:m](a[i, j]); y[3] = 0; s += y[5]; } return s;";
    let f = opaque("a: f64<32, 8192>, last: i32", "a, last", "f64", body);
    assert_main_prints(&f, "println(f(ones([32, 8192]), 20, 0));", "190.000000");
}

#[test]
fn steps_tiled_in_time_give_the_bits_of_steps_taken_one_by_one() {
    let source = "def main() {
        var a[i in 0:601, j in 0:403] = f64((i * 31 + j * 17) % 101);
        var b = a;
        for t in 0:23 {
            a[1:-1, 1:-1] = (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) * 0.25;
            a[0, 1:] = t;
        }
        for t in 0:23 {
            b[1:-1, 1:-1] = (b[:-2, 1:-1] + b[2:, 1:-1] + b[1:-1, :-2] + b[1:-1, 2:]) * 0.25;
            b[0, 1:] = t;
            print(\"\");
        }
        println(all(a == b));
    }";
    let workshop = Workshop::with(&[("a.toy", source)]);
    assert_eq!(workshop.run("toyc a.toy --threads 3"), "true\n");
    let explanation = workshop.run("toyc a.toy --explain --target x86_64-linux-gnu --cpu x86-64-v3");
    assert_eq!(explanation.matches("tiled in time").count(), 1, "{explanation}");
}

#[test]
fn an_overlapping_loop_that_starts_out_of_range_fails_cleanly_on_threads() {
    let body =
        "var a = x * 2; var t = a; for i in low:high { a[i] = t[(99999 - i) % 100000]; } return sum(a);";
    let f = opaque("x: f64<100000>, low: i32, high: i32", "x, low, high", "f64", body);
    assert_fails(&(f + "def main() { print(f(ones([100000]), -100000, 25500000, 0)); }"), "", "out of range");
}

#[test]
fn a_gather_is_checked_where_it_is_written() {
    assert_fails("def main() { print(ones([4])[arange(3) * 5]); }", "", "index 5 is out of range");
    let late = "def main() { var t = arange(4)[arange(3) * 5]; println(1); print(t + t[::-1]); }";
    assert_fails(late, "", "index 5 is out of range");
}

#[test]
fn a_transposition_narrower_than_a_vector_both_ways_stays_inside_its_tensor() {
    for side in [3, 7] {
        let body = format!(
            "var a = reshape(f32(cumsum(ones([40 * {side} * {side}]))), [40, {side}, {side}]);
            var b = a * transpose(a, [0, 2, 1]);
            println(b[0, 0, 0], b[0, 1, 0] / (1 + {side}), b[0, 0, 1] / (1 + {side}));"
        );
        assert_main_prints("", &body, "1.000000 2.000000 2.000000");
    }
}

#[test]
fn a_term_that_is_the_same_in_every_lane_counts_once_for_each() {
    let body = "return sum[k in 0:1024](x[k // 64]) + prod[k in 0:64](x[k // 64 + 1]) % 1000 + sum[k in 0:64](x[k // 64 + 2]);";
    let f = opaque("x: i64<16>", "x", "i64", body);
    assert_main_prints(&f, "println(f(arange(16), 0));", "7809");
}

#[test]
fn a_gathered_update_squares_exactly() {
    assert_main_prints(
        "",
        "var c = [2.759, 4.536]; var d = c; d[[0, 1]] **= 2; print(d == c * c);",
        "true true",
    );
}

#[test]
fn a_reduction_does_not_reuse_what_a_masked_branch_gathered() {
    let body =
        "var y[i] = if x[i] > 5 { x[at[i] % 9] * 45 / sum[k](x[at[k] % 9]) } else { 0 }; return i64(y);";
    let f = opaque("x: f32<9>, at: u8<9>", "x, at", "i64<9>", body);
    assert_main_prints(&f, "print(f(f32(arange(9) + 1), u8(arange(9)), 0));", "0 0 0 0 0 6 7 8 9");
}

#[test]
fn a_window_that_is_cut_short_needs_no_rows_past_the_edge() {
    for window in ["k in 0:minimum(40 - i, 16)](t[i + k, j]", "k in 0:minimum(i + 1, 16)](t[i - k, j]"] {
        let body = format!("var t = sqrt(x); var y[i in 0:40, j] = sum[{window}); return i64(sum(y));");
        let source = opaque("x: f32<40, 8000>", "x", "i64", &body)
            + "def main() { print(f(ones([40, 8000], f32), 0)); }";
        assert_prints("a.toy", &source, "4160000");
        assert!(
            !Workshop::with(&[("a.toy", &source)]).run("toyc a.toy --explain").contains("a row at a time")
        );
    }
}

#[test]
fn a_subscript_that_may_fail_stays_behind_its_condition() {
    let copied = "var y[i, j in 0:64] = if j > 0 { p[(100 // j) % 64] * p[i] } else { 0 }; return sum(y);";
    assert_main_prints(&opaque("p: f64<64>", "p", "f64", copied), "print(f(ones([64]), 0));", "4032.000000");
    let saved = "var y[i, j] = if j > 0 { a[0, (100 // j) % 64] + a[i, j] } else { 0 }; a = y; return a;";
    let f = opaque("a: f64<64, 64>", "a", "f64<64, 64>", saved);
    assert_main_prints(&f, "print(sum(f(ones([64, 64]), 0)));", "8064.000000");
}

#[test]
fn a_loop_with_a_very_negative_bound_never_runs() {
    let fill =
        "for i in 0:minimum(n, 8) { for r in 0:4 { for j in 0:16 { c[i, r, j] = VALUE; } } } return sum(c);";
    for value in ["1", "sum[k](a[i, r, k] * b[k, j])"] {
        let body = format!("var c = zeros([8, 4, 16]); {}", fill.replace("VALUE", value));
        let f = opaque("a: f64<8, 4, 16>, b: f64<16, 16>", "a, b", "f64", &body);
        assert_main_prints(&f, "print(f(ones([8, 4, 16]), ones([16, 16]), 1 - 2 ** 63));", "0.000000");
    }
}

#[test]
fn constant_bounds_may_lie_further_apart_than_an_integer_holds() {
    let body = "const M = 2 ** 63 - 1; var s: i64 = 0;
                for i in M:-M { s += 1; } for i in M:-M:2 { s += 10; } for i in -M:M:4 * 10 ** 18 { s += 100; }
                for i in -M:M { s += 1000; break; }
                print(s + sum[k in M:-M](s));";
    assert_main_prints("", body, "1500");
}

#[test]
fn a_batched_product_may_be_scaled_for_each_batch() {
    let body = "var y[c, i, j] = sum[k](a[i, k] * b[c, k, j] * s[c]); return y;";
    let f = opaque("a: f32<32, 32>, b: f32<3, 32, 32>, s: f32<3>", "a, b, s", "f32<3, 32, 32>", body);
    let call = "print(i64(f(ones([32, 32], f32), ones([3, 32, 32], f32), [1, 2, 3], 0)[:, 31, 31]));";
    assert_main_prints(&f, call, "32 64 96");
}

#[test]
fn a_bound_that_is_the_same_for_a_few_lanes_is_not_so_for_more() {
    let f = opaque(
        "x: f64<256>",
        "x",
        "f64",
        "var y[i in 0:256] = sum[k in 0:i // 8](x[k] * x[i]); return sum(y);",
    );
    assert_main_prints(&f, "print(f(ones([256]), 0));", "3968.000000");
}

#[test]
fn a_reduction_that_is_written_out_keeps_its_lanes() {
    let body = "for t in 0:20 { s = sum[k in 0:32](if k < 16 { a } else { s }) / 32; } return s;";
    assert_main_prints(&opaque("a: f64, s: f64", "a, s", "f64", body), "print(f(1, 2, 0));", "1.000001");
}

#[test]
fn a_count_whose_last_step_stands_alone_keeps_its_variables() {
    for update in ["count[p[i]] += w;", "count[p[i, 3]] += 20 * w;"] {
        let body = format!(
            "var count = zeros([256], i64);
             for i in 0:12816 {{ var w = i; while w > 1 {{ w = w // 2; }} {update} }} return count[1];"
        );
        let f = opaque("p: u8<12816, 20>", "p", "i64", &body);
        assert_main_prints(&f, "print(f(ones([12816, 20], u8), 0));", "256300");
    }
}

#[test]
fn an_assertion_fails_even_if_nothing_uses_the_value_beside_it() {
    let checked = "def checked(v) { assert(v < 10, \"too far\"); return v; }\n";
    for body in [
        "var x = 0; if n > 0 { assert(n > 5, \"too far\"); x = 1; } x = 2; return x;",
        "var a = zeros([4]); for i in 0:4 { assert(i < n, \"too far\"); a[i] = 1; } a[:] = 2; return sum(a);",
        "var a[i in 0:20] = checked(i); return f64(sum(a[:n]));",
    ] {
        let f = opaque("unused", "unused", "f64", body);
        assert_fails(&format!("{checked}{f}def main() {{ print(f(0, 2)); }}"), "", "too far");
    }
}

#[test]
fn a_nest_with_its_sizes_exchanged_is_out_of_range() {
    for ending in ["print(t + 1);", "t[:] = 1; print(t);"] {
        let nest = "var t = zeros([3, 2]); for i in 0:2 { for j in 0:3 { t[i, j] = j; } }";
        assert_fails(&format!("def main() {{ {nest} {ending} }}"), "", "index 2 is out of range");
    }
}

#[test]
fn an_error_comes_before_a_later_loop_that_never_ends() {
    let f =
        opaque("d: i64", "d", "i64<3>", "var q = arange(3) // d; while n != 1 { n = n // 2; } return q + n;");
    assert_fails(&format!("{f}def main() {{ print(f(0, 0)); }}"), "", "division by zero");
}

#[test]
fn a_loop_that_never_runs_allocates_nothing_large() {
    let body = "for i in 0:n { var t[a in 0:10 ** 6, b in 0:10 ** 6] = f64(a); print(t); } return x;";
    assert_main_prints(&opaque("x: i64", "x", "i64", body), "print(f(7, 0));", "7");
}

#[test]
fn an_empty_tensor_of_integers_can_be_swapped() {
    let source = "def main(a: i16<0>, x: i16) { a = a; var b[i in 0:0] = x; b, a = a, b; return b, a; }";
    assert_eq!(Workshop::with(&[("a.toy", source)]).run("toyc a.toy --arg a=[] --arg x=1"), "\n\n");
}

#[test]
fn lanes_may_cancel_in_the_address_of_a_store() {
    let banded = "var a = zeros([64, 2], i64); for i in 0:64 { if i == 10 { a[i, 21 - 2 * i] = i; } }";
    assert_main_prints("", &format!("{banded} println(sum(a), a[10, 1]);"), "10 10");
}

#[test]
fn a_column_with_a_checked_subscript_stays_in_memory() {
    let body = "var x[i in 0:101, j in 0:3000] = f32(i + j);
                for w in 1:i64(x[0, 2]) {
                  var t = max(x, axis=1, keepdims=true);
                  for i in 0:101 { for j in 0:w { t[i, j] += x[i, j]; } }
                  x = x - t;
                }
                print(x[0, 0]);";
    assert_main_prints("", body, "-2999.000000");
}

#[test]
fn what_reads_an_empty_local_stays_in_its_loop() {
    let source = "def main(x: i32, a: i32<2>, none: i32<0>) {
                    for j in 1:2 { x = (a * concat(a[:1], i32(cumsum(none, axis=0)), axis=0))[j]; }
                    return x;
                  }";
    let workshop = Workshop::with(&[("a.toy", source)]);
    assert_eq!(workshop.run("toyc a.toy --arg x=0 --arg a=[3,4] --arg none=[]"), "12\n");
}
