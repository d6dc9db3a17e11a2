//! The `toy` dialect that programs become, and the meaning of their jumps.

use toyc::{Argument, Options, Output, Program, Specialization};

fn specialised(
    source: &str,
    level: u8,
    debug: bool,
    arguments: &[Argument],
) -> std::sync::Arc<Specialization> {
    let program =
        Program::compile_with("t.toy", source, Options { level, debug, ..Options::default() }).unwrap();
    program.function("main").unwrap().specialize(arguments).unwrap()
}

fn mlir(source: &str, level: u8, debug: bool) -> String {
    String::from_utf8(specialised(source, level, debug, &[]).emit(Output::Mlir).unwrap()).unwrap()
}

fn assert_prints(source: &str, expected: &str) {
    for (level, debug) in [(0, false), (0, true), (3, false)] {
        let mut printed = Vec::new();
        specialised(source, level, debug, &[]).call_capturing(&[], &mut printed).unwrap();
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "level {level}, debug {debug}");
    }
}

const FIBONACCI: &str = "
    def fib(n: i64) -> i64 {
      if n < 2 { return n; }
      return fib(n - 1) + fib(n - 2);
    }
    def main() { println(fib(20)); }";

#[test]
fn specialisations_of_a_plain_function_are_one_generic_function() {
    let source =
        "def square(x) { return x * x; } def main() { print(square([1, 2])); print(square([[3]])); }";
    let text = mlir(source, 0, false);
    assert_eq!(text.matches("toy.func").count(), 2, "{text}");
    assert!(text.contains("private @square(%arg0: tensor<*xf64>) -> tensor<*xf64>"), "{text}");
    assert_prints(source, "1.000000 4.000000 9.000000 \n");
}

#[test]
fn specialisations_that_differ_stay_apart() {
    let source =
        "def scale(x, const n) { return x * n; } def main() { print(scale([1], 2) + scale([1], 3)); }";
    assert!(mlir(source, 0, false).contains("@scale.1("));
    assert_prints(source, "5.000000 ");
}

#[test]
fn a_jump_that_ends_a_branch_needs_no_flag() {
    let skip = "def main() { for i in 0:4 { if i == 1 { continue; } print(i); } }";
    for source in [FIBONACCI, skip] {
        let text = mlir(source, 0, false);
        assert!(!text.contains("toy.var") && text.matches("toy.if").count() == 1, "{text}");
    }
    assert_prints(FIBONACCI, "6765\n");
    assert_prints(skip, "0 2 3 ");
}

#[test]
fn a_subscript_reads_only_its_element() {
    let text = mlir("def main() { var a = zeros([4, 4]); a[0, 1] = 2; print(a[1, 2]); }", 0, false);
    let reads: Vec<_> = text.lines().filter(|line| line.contains("toy.read")).collect();
    assert!(matches!(reads[..], [read] if read.ends_with("-> tensor<f64>")), "{text}");
}

#[test]
fn debug_variables_make_no_difference_to_optimised_code() {
    let source = "
        def row(m, i) { var picked = m[i]; return picked * 2; }
        def main() { var m = eye(3); for i in 0:3 { var r = row(m, i); print(r[i]); } }";
    assert!(mlir(source, 0, true).contains("toy.var \"i\" parameter 2"));
    assert_eq!(
        mlir(source, 3, true).replace(" attributes {toy.name = \"main\"}", ""),
        mlir(source, 3, false)
    );
}

#[test]
fn jumps_leave_nested_loops_and_branches() {
    assert_prints(
        r#"def find(m, wanted) {
             for i in 0:3 {
               var j: i64 = 0;
               while true {
                 if j > 0 { if j == 3 { break; } print("."); }
                 j += 1;
                 if m[i, j - 1] != wanted { if j < 9 { continue; } }
                 return [i, j - 1], "found";
               }
               print("|");
             }
             return i64([-1, -1]), "missing";
           }
           def main() {
             var m = reshape(arange(9), [3, 3]);
             var place, word = find(m, 4);
             println(place, word);
             var nowhere, other = find(m, 11);
             println(nowhere, other);
           }"#,
        "..|.1 1  found\n..|..|..|-1 -1  missing\n",
    );
}

#[test]
fn the_index_of_a_loop_that_can_break_never_overflows() {
    assert_prints(
        "def main() {
           const top = 9223372036854775807;
           for i in top - 4:top:3 { if i < 0 { break; } println(top - i); }
           for i in 4 - top:-top:-3 { if i > 0 { break; } println(top + i); }
         }",
        "4\n1\n4\n1\n",
    );
}
