//! Programs near and past the limits, under a cap on memory.

use crate::workshop::{Workshop, outcome, succeed};
use std::fs::File;
use std::process::Command;
use std::thread;
use toyc::Program;

const RUNS: [&str; 3] = ["-emit=reference", "-emit=jit", "-opt"];

fn capped(workshop: &Workshop, options: &str) -> Command {
    let mut command = workshop.command("prlimit --as=8000000000");
    command.arg(env!("CARGO_BIN_EXE_toyc")).args(options.split_whitespace());
    command
}

#[track_caller]
fn assert_refused(name: &str, text: &str, options: &str, expected: &str) {
    let output = outcome(&mut capped(&Workshop::with(&[(name, text)]), &format!("{name} {options}")));
    let said = String::from_utf8(output.stderr).unwrap();
    let first_line = said.lines().next().unwrap_or_default();
    assert_eq!(output.status.code(), Some(1), "{options}: {said}");
    assert!(
        first_line.starts_with(&format!("{name}:")) && first_line.contains(expected),
        "{options}: {said}"
    );
    assert!(said.len() < 4000, "{options}: {said}");
}

#[track_caller]
fn assert_prints(source: &str, expected: &str) {
    let workshop = Workshop::with(&[("t.toy", source)]);
    for mode in RUNS {
        assert_eq!(succeed(&mut capped(&workshop, &format!("t.toy {mode}"))), expected, "{mode}");
    }
}

/// How many regions lie around the innermost op of a program's `toy` dialect.
fn nesting(source: &str) -> usize {
    let text = Workshop::with(&[("t.toy", source)]).run("toyc t.toy -emit=mlir");
    text.lines().map(|line| (line.len() - line.trim_start().len()) / 2).max().unwrap()
}

fn repeated(count: usize, piece: impl Fn(usize) -> String) -> String {
    (0..count).map(piece).collect()
}

#[test]
fn a_long_chain_of_branches_takes_one_arm_and_nests_little() {
    let arms = repeated(200, |n| match n % 3 {
        0 => format!("else if x <= {n} {{ return {n}; }}\n"),
        _ => format!("else if x <= {n} {{ y += {n}; x = 199; }}\n"),
    });
    let source = format!(
        "def pick(x: i64) {{ var y: i64 = 1000; if x < 0 {{}} {arms} else {{ y = -1; }} return y; }}
         def main() {{ println(pick(-5), pick(1), pick(23), pick(24), pick(100), pick(198), pick(200)); }}"
    );
    assert_prints(&source, "1000 1001 1023 24 1100 198 -1\n");
    assert!(nesting(&source) < 50);
}

#[test]
fn a_long_chain_whose_arms_all_return_needs_nothing_after_it() {
    let arms = repeated(48, |n| format!("if x == {n} {{ return {n}; }} else "));
    let source =
        format!("def f(x: i64) -> i64 {{ {arms} {{ return -1; }} }} def main() {{ println(f(47), f(48)); }}");
    assert_prints(&source, "47 -1\n");
}

#[test]
fn a_long_run_of_jumps_takes_the_first_and_nests_little() {
    let jumps = repeated(250, |n| {
        let jump = ["continue", "break", "return passed"][n % 3];
        format!("if x + i == {n} {{ {jump}; }} passed += 1;\n")
    });
    let source = format!(
        "def f(x: i64) {{ var passed: i64 = 0; for i in 0:2 {{ {jumps} }} return -passed; }}
         def main() {{ println(f(2), f(99), f(100), f(101), f(249), f(250)); }}"
    );
    assert_prints(&source, "2 -199 -100 101 -499 -500\n");
    assert!(nesting(&source) < 50);
}

#[test]
fn a_long_run_of_jumps_may_declare_scalars() {
    let steps = repeated(250, |n| format!("var v{} = v{n} + 1; if v{n} == 300 {{ return {n}; }}\n", n + 1));
    let source = format!(
        "def f(v0: i64) -> i64 {{ {steps} return -v250 - v7; }}
         def main() {{ println(f(300), f(200), f(51), f(50)); }}"
    );
    assert_prints(&source, "0 100 249 -357\n");
    assert!(nesting(&source) < 50);
}

#[test]
fn a_run_of_jumps_may_be_grouped_again_inside_a_branch() {
    let jumps =
        |count, first: usize| repeated(count, |n| format!("if n == {0} {{ return {0}; }}\n", first + n));
    let source = format!(
        "def f(n: i64) -> i64 {{ {} if n == 7 {{ return 7; }} else {{ {} }} var x = n * 2; {} return x; }}
         def main() {{ println(f(2), f(201), f(340)); }}",
        jumps(1, 100),
        jumps(3, 200),
        jumps(47, 300)
    );
    assert_prints(&source, "4 201 340\n");
}

#[test]
fn a_long_if_expression_evaluates_what_it_must_and_nests_little() {
    let arms = repeated(100, |n| format!("if 7 // (x + 1 - {n}) == 7 {{ [x, 60 // (x - {n} + 2)] }} else "));
    let source = format!(
        "def f(x: i64) {{ return {arms} {{ -1 }}; }} def main() {{ println(f(0), f(49), f(50), f(99), f(100)); }}"
    );
    assert_prints(&source, "0 30  49 30  50 30  99 30  -1 -1 \n");
    assert!(nesting(&source) < 20);
}

#[test]
fn a_deep_nest_is_compiled_in_shallow_parts() {
    let loops = repeated(100, |n| format!("for i{n} in 0:1 + i64(x[{n}] > 97) {{ x[100] += 1; "));
    let source =
        format!("def main() {{ var x = arange(101); {loops} {} println(x[100]); }}", "}".repeat(100));
    assert_prints(&source, "204\n");
    let text = Workshop::with(&[("t.toy", &source)]).run("toyc t.toy -emit=mlir-llvm -opt");
    assert!(text.matches("llvm.func").count() > 100 / 24, "{text}");
}

#[test]
fn closures_that_nest_around_a_long_body_count_it_each_time() {
    let body = format!("[{}]", "x, ".repeat(10_000));
    let source =
        format!("def main() {{ var f = {}{body}; var g = f{}; }}", "|x| ".repeat(900), "(1)".repeat(899));
    assert_refused("t.toy", &source, "-emit=tree", "operations");
}

#[test]
fn a_runaway_recursion_that_holds_tensors_ends_before_memory_does() {
    let source =
        "def f(n: i64) -> f64 { var held = zeros([2 ** 17]); held[n] = 1; return f(n + 1) + held[n // 2]; }
                  def main() { print(f(0)); }";
    for mode in ["-emit=reference", "-opt"] {
        assert_refused("t.toy", source, mode, "the recursion is too deep");
    }
}

#[test]
fn a_tensor_that_a_recursion_only_passes_on_does_not_count_against_it() {
    assert_prints(
        "def total(a, i: i64) -> i64 { if i < 0 { return 0; } return total(a, i - 1) + a[i]; }
         def main() { println(total(arange(1000000), 19999)); }",
        "199990000\n",
    );
}

#[test]
fn runaway_specialisation_on_large_constants_is_brief() {
    for constant in [format!("\"{}\"", "x".repeat(1 << 20)), format!("[{}]", "1,".repeat(1 << 12))] {
        let source = format!("def f(const c, const n) {{ f(c, n + 1); }} def main() {{ f({constant}, 0); }}");
        let expected = if constant.starts_with('[') { "runaway specialisation" } else { "operations" };
        assert_refused("t.toy", &source, "-emit=mlir", expected);
    }
}

#[test]
fn a_file_of_too_many_tokens_is_not_parsed() {
    assert_refused("t.toy", &";".repeat(10_000_001), "-emit=ast", "limit of 10000000 tokens");
}

#[test]
fn mlir_that_its_own_parser_cannot_survive_is_refused() {
    for (text, expected) in [
        (format!("module attributes {{a.b = {}", "[".repeat(5_000_000)), "nesting"),
        ("func.func @main() { return %0#2147483647 : i64 }".into(), "so many results"),
        ("#a = distinct[0]<#missing>".into(), ""),
        ("llvm.func @f(%s: !llvm.struct<(i8)>) { llvm.extractvalue %s[0] : i8 }".into(), ""),
        (
            r#"toy.func @main() { toy.generic_call @f() : () -> () loc("a.toy":3:4) toy.return }"#.into(),
            "(at a.toy:3:4)",
        ),
        (
            "llvm.func @main() { %n = llvm.mlir.constant(1) : i64
               llvm.alloca %n x i8 {alignment = 281474976710656} : (i64) -> !llvm.ptr  llvm.return }"
                .into(),
            "huge alignment",
        ),
        ("llvm.func @\"\"() { llvm.return }".into(), "needs a name"),
        (
            "memref.global \"private\" constant @g : memref<100000x100000xf64> = dense<0.0>
             func.func @main() { return }"
                .into(),
            "a global of one value",
        ),
        (
            "llvm.func @main() { llvm.return }
             llvm.mlir.global_ctors ctors = [@main], priorities = [0 : i32], data = [#llvm.zero]"
                .into(),
            "global constructor",
        ),
        ("toy.func @other() { toy.return }".into(), "no function named 'main'"),
    ] {
        assert_refused("t.mlir", &text, "-emit=llvm", expected);
    }
}

#[test]
fn mlir_that_llvm_cannot_compile_is_an_error() {
    let text = "llvm.func @main() {
        llvm.call_intrinsic \"llvm.nvvm.barrier.cluster.wait\"() : () -> ()
        llvm.return
    }";
    for options in ["-emit=jit", "-emit=asm"] {
        assert_refused("t.mlir", text, options, "LLVM cannot compile this");
    }
}

/// Statements that pass a limit, each with a part of its error.
fn past_the_limits() -> Vec<(String, &'static str)> {
    vec![
        (format!("print({}1{});", "(".repeat(50_000), ")".repeat(50_000)), "nesting"),
        (format!("print(1{});", " + 1".repeat(100_001)), "chains more"),
        (format!("print(zeros([{}]));", "1, ".repeat(33)), "rank"),
        ("print(ones([2 ** 40, 2 ** 40]));".into(), "elements"),
        ("grow(1);".into(), "runaway specialisation"),
        (
            "{ var a = zeros([2 ** 45]); for i in 1:3 { a[i] = a[i - 1] + 1; } print(a[2]); }".into(),
            "out of memory",
        ),
    ]
}

const GROW: &str = "def grow(const n) { grow(n + 1); }";

#[test]
fn the_repl_goes_on_after_each_limit() {
    let lines: String = past_the_limits().iter().map(|(statement, _)| format!("{statement}\n")).collect();
    let workshop = Workshop::with(&[("input", &format!("{GROW}\n{lines}println(i64(7));\n"))]);
    let output = outcome(capped(&workshop, "--repl").stdin(File::open(workshop.path("input")).unwrap()));
    let said = String::from_utf8(output.stderr).unwrap();
    let errors: Vec<_> =
        said.lines().filter(|line| line.starts_with("<input") && line.contains("error")).collect();
    assert_eq!(errors.len(), past_the_limits().len(), "{said}");
    for (error, (_, expected)) in errors.iter().zip(past_the_limits()) {
        assert!(error.contains(expected), "{error}");
    }
    assert!(output.stdout.ends_with(b"7\n"));
}

#[test]
fn the_library_reports_each_limit_on_a_small_stack() {
    let run = |body: &str| {
        Program::compile(&format!("{GROW} def main() {{ {body} }}"))?.function("main")?.call(&[])
    };
    let host = move || {
        for (body, expected) in past_the_limits() {
            let error = run(&body).unwrap_err();
            assert!(error.location().is_some() && error.to_string().contains(expected), "{error}");
        }
    };
    thread::Builder::new().stack_size(256 << 10).spawn(host).unwrap().join().unwrap();
}

#[test]
fn a_flat_sum_is_not_nesting() {
    let source = format!("def main() {{ var x: i64 = 1; println(x{}); }}", " + x".repeat(4999));
    let workshop = Workshop::with(&[("t.toy", &source)]);
    for mode in ["-emit=reference", "-emit=jit"] {
        assert_eq!(workshop.run(&format!("toyc t.toy {mode}")), "5000\n");
    }
}

#[test]
fn a_result_too_large_to_allocate_is_an_error_at_its_function() {
    for mode in RUNS {
        assert_refused("t.toy", "def main() { return ones([100000, 100000]); }", mode, "out of memory");
    }
}
