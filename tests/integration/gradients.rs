//! What a gradient saves, and that it stays parallel.

use crate::workshop::Workshop;

fn shop(objective: &str, parameters: &str) -> Workshop {
    let source = format!("def f(p, a) {{ {objective} }}\ndef main({parameters}) {{ return grad(f)(p, a); }}");
    Workshop::with(&[("p.toy", &source)])
}

/// The bytes of the largest buffer whose size is fixed.
fn largest_buffer(objective: &str, parameters: &str) -> usize {
    let report = shop(objective, parameters).run("toyc p.toy --explain");
    let sizes = report.lines().filter_map(|line| {
        line.trim().strip_prefix("allocates a buffer of ")?.strip_suffix(" bytes")?.parse().ok()
    });
    sizes.max().unwrap_or(0)
}

#[test]
fn an_element_update_saves_only_that_element() {
    let direct = "for t in 0:10000 { a[t] = sin(a[t + 1] * p); } return sum(a);";
    assert_eq!(largest_buffer(direct, "p: f64, a: f64<100000>"), 800_000);
    let called = "for t in 0:10000 { a = mark(a, t, p); } return sum(a); }
        def mark(a, t, p) { if a[t] > 5 { return a; } a[t] = sin(a[t + 1] * p); return a;";
    assert_eq!(largest_buffer(called, "p: f64, a: f64<100000>"), 800_000);
}

#[test]
fn a_linear_loop_saves_nothing_and_a_long_one_only_checkpoints() {
    let linear = "for t in 0:100 { p = 0.5 * p[::-1] + a; } return sum(p);";
    assert!(largest_buffer(linear, "p: f64<1000>, a: f64<1000>") <= 8000);
    let long = "for t in 0:1000000 { p = sin(p) + a; } return sum(p);";
    assert!((8000 * 1000..8000 * 1100).contains(&largest_buffer(long, "p: f64<1000>, a: f64<1000>")));
}

#[test]
fn a_gradient_that_nobody_wants_is_not_computed() {
    let dump = shop("return sum(sin(p @ a));", "p: f64<8, 8>, a: f64<8, 8>").run("toyc p.toy -emit=mlir");
    assert_eq!((dump.matches("toy.matmul").count(), dump.matches("\"sin\"").count()), (2, 0));
}

#[test]
fn the_gradient_of_parallel_code_is_threaded_and_has_the_same_bits() {
    let source = "def path(y, p) { for t in 0:20 { y = sin(p[0] * y) + p[1]; } return y; }
        def f(p) { return sum[i in 0:20003](path(i / 9, p)); }
        def main() { var g = grad(f)([0.9, 0.1]); printf(\"%.17e %.17e\", g[0], g[1]); }";
    let shop = Workshop::with(&[("p.toy", source)]);
    assert!(shop.run("toyc p.toy --explain").contains("threaded: up to 32 tasks"));
    assert_eq!(shop.run("toyc p.toy -opt --threads 1"), shop.run("toyc p.toy -opt --threads 7"));
}

#[test]
fn checkpoints_and_deferred_products_leave_the_gradient_as_it_is() {
    let source = "def f(w: <?N, N>, n: i64) { var h = ones([N]); for t in n:0:-2 { h = sin(w @ h + t) + h @ w; } return sum(h); }
        def main() {
          var w, d = random_normal(1, [20, 20]) / 20, random_normal(2, [20, 20]);
          var y, slope = jvp(|w| f(w, 75), w, d);
          print(abs(sum(grad(f)(w, 75) * d) / slope - 1) < 1e-10);
        }";
    let shop = Workshop::with(&[("p.toy", source)]);
    for mode in ["-emit=reference", "-opt"] {
        assert_eq!(shop.run(&format!("toyc p.toy {mode}")).trim(), "true");
    }
}

#[test]
fn the_record_of_a_while_loop_is_copied_only_when_it_is_full() {
    let objective = "var t = 0; while t < 9 { t += sin(t * p) + a; } return t;";
    let report = shop(objective, "p: f64, a: f64").run("toyc p.toy --explain");
    assert!(!report.contains("is still needed"), "{report}");
}
