//! Options, exit statuses and standard streams of the `toyc` command.

use crate::workshop::{Workshop, outcome, succeed};
use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

const WAYS_TO_RUN: [&str; 4] = ["", "-emit=jit", "-emit=reference", "--check"];

fn program(source: &str) -> Workshop {
    Workshop::with(&[("a.toy", source)])
}

#[test]
fn results_are_printed_after_the_output_of_the_program() {
    let workshop = program(
        "struct Pair { var a; var b; }
         def main() { print(\"> \"); Pair p = {i32(1), \"two\"}; return 0.5, arange(3), p; }",
    );
    for way in WAYS_TO_RUN {
        assert_eq!(workshop.run(&format!("toyc a.toy {way}")), "> 0.500000\n0 1 2 \n1\ntwo\n", "{way}");
    }
}

#[test]
fn a_type_can_leave_a_size_to_run_time() {
    let workshop = program("def f(x) { return x[1:] * shape(x)[0]; }");
    let line = "toyc a.toy --entry f --type x=?xi64";
    assert!(workshop.run(&format!("{line} -emit=mlir-affine")).contains("memref<?xi64>"));
    for way in WAYS_TO_RUN {
        assert_eq!(workshop.run(&format!("{line} --arg x=[1,2,3] {way}")), "6 9 \n", "{way}");
    }
}

#[test]
fn a_default_stands_in_for_a_missing_argument() {
    let workshop = program("def f(x: i32 = 2, const n = 3) { return x * ones([n], i32); }");
    assert_eq!(workshop.run("toyc a.toy --entry f"), "2 2 2 \n");
    assert_eq!(workshop.run("toyc a.toy --entry f --arg n=1"), "2 \n");
}

#[test]
fn a_warning_goes_to_standard_error_and_the_program_runs() {
    let output =
        outcome(&mut program("def clear(a) { a[0] = 0; } def main() { print(1); }").command("toyc a.toy"));
    assert!(output.status.success() && output.stdout == b"1.000000 ");
    assert!(output.stderr.starts_with(b"a.toy:1:16: warning: `a` is changed"), "{output:?}");
}

#[test]
fn printf_writes_what_c_does() {
    let workshop = program(
        r#"def main() {
          var name = "é%d";
          printf("%.3e|%8.2f|%-6g|%+d|%04x|%%|%c\n", 1234.56, f32(pi), 1e-5, 7, i8(-2), 65);
          printf("%5s|%-4.2s|%lu|%G|%f|%5.1f|%#o|% d|%.0f\n", name, "abc", -1, 1e20, -nan, -inf, 8, true, 2.5);
          printf("%.17g\n", 0.48571428571428577);
        }"#,
    );
    let expected = "1.235e+03|    3.14|1e-05 |+7|00fe|%|A\n é%d|ab  |18446744073709551615|1E+20|nan| -inf|010| 1|2\n\
         0.48571428571428577\n";
    for way in WAYS_TO_RUN {
        assert_eq!(workshop.run(&format!("toyc a.toy {way}")), expected, "{way}");
    }
    for stage in ["mlir", "mlir-affine"] {
        workshop.run(&format!("toyc a.toy -opt -emit={stage} -o a.mlir"));
        assert_eq!(workshop.run("toyc a.mlir"), expected, "{stage}");
    }
}

#[test]
fn literals_take_the_types_of_their_parameters() {
    let workshop = program(
        "struct Span { var lo: i8; var hi; }
         def f(x: f32<N>, n: i64, const k, on, name, Span s, any) {
           println(x, n, ones([k], u8), on, name, s.lo, s.hi, any);
         }",
    );
    let line = "toyc a.toy --entry f --arg x=[1,2.5] --arg n=-9007199254740993 --arg k=2 --arg on=true \
                --arg name=\"a.npy\" --arg any=3";
    let expected = "1.000000 2.500000  -9007199254740993 1 1  true a.npy -1 2.000000 3.000000\n";
    for way in WAYS_TO_RUN {
        assert_eq!(workshop.run(&format!("{line} --arg s={{-1,2}} {way}")), expected, "{way}");
    }
    assert_eq!(workshop.run(&format!("{line} --arg s.hi=2 --arg s.lo=-1")), expected);
    assert!(
        workshop.refusal(&format!("{line} --arg s={{200,2}}")).contains("'s.lo' must be whole and within")
    );
}

#[test]
fn types_stand_in_for_data_until_the_program_must_run() {
    let workshop = program("def main(x, y: f32<4>, by: f32) {\n  return x * y * by;\n}");
    assert!(workshop.run("toyc a.toy -emit=mlir -opt --type x=512x4xf32").contains("tensor<512x4xf32>"));
    assert!(workshop.run("toyc a.toy -emit=tree --type x=u8").contains("u8"));
    assert!(
        workshop.refusal("toyc a.toy --type x=4xf32").starts_with("a.toy:1:10: error: 'x' needs a value")
    );
    assert!(workshop.refusal("toyc a.toy -emit=mlir").contains("--type x="));
}

#[test]
fn wrong_usage_exits_with_2() {
    let workshop = program("def main(x) { return x; }");
    for options in [
        "--frobnicate",
        "-emit=wasm",
        "-O4",
        "--threads 0",
        "--arg x",
        "--type x=4xf8",
        "--arg x=1 --arg y=1",
        "--arg x=1 --type x=f32",
        "--arg x=1 --cpu abacus",
        "--arg x=1 -emit=obj",
        "--arg x=1 -o y.npy",
        "--arg x=1 -emit=mlir -o ./a.toy",
        "--arg x=1 -emit=mlir --out y.npy",
        "--arg x=1 --out y.npy --out z.npy",
        "--arg x=1 --out a.toy",
        "-emit=ast --explain",
        "-x mlir -emit=ast",
    ] {
        let output = outcome(&mut workshop.command(&format!("toyc a.toy {options}")));
        assert_eq!(output.status.code(), Some(2), "{options}");
        assert!(output.stdout.is_empty() && output.stderr.starts_with(b"error: "), "{options}: {output:?}");
    }
    assert_eq!(workshop.file_names(), ["a.toy"]);
}

#[test]
fn errors_and_exits_keep_what_was_printed() {
    let workshop =
        program("def main(i: i64) {\n  print(1);\n  if i < 0 { exit(-i); }\n  print(arange(3)[i]);\n}");
    for way in WAYS_TO_RUN {
        let failed = outcome(&mut workshop.command(&format!("toyc a.toy --arg i=3 {way}")));
        let said = String::from_utf8(failed.stderr).unwrap();
        assert_eq!((failed.status.code(), &failed.stdout[..]), (Some(1), &b"1.000000 "[..]), "{way}");
        assert!(said.starts_with("a.toy:4:") && said.contains("index 3 is out of range"), "{way}: {said}");
        let exited = outcome(&mut workshop.command(&format!("toyc a.toy --arg i=-259 {way}")));
        assert_eq!((exited.status.code(), &exited.stdout[..]), (Some(3), &b"1.000000 "[..]), "{way}");
    }
}

#[test]
fn runaway_recursion_and_missing_symbols_are_located() {
    let workshop = program(
        "extern def nowhere();\ndef f(n: i64) -> i64 {\n  return f(n + 1) // 3;\n}\n\
         def deep() { print(f(0)); }\ndef main() { print(1); nowhere(); }",
    );
    for way in ["-emit=jit", "-emit=reference"] {
        let said = workshop.refusal(&format!("toyc a.toy --entry deep {way}"));
        assert!(said.starts_with("a.toy:3:") && said.contains("the recursion is too deep"), "{way}: {said}");
        let output = outcome(&mut workshop.command(&format!("toyc a.toy {way}")));
        assert!(output.stdout.is_empty() && output.stderr.starts_with(b"a.toy:6:"), "{way}: {output:?}");
    }
}

#[test]
fn source_comes_from_standard_input_in_any_usual_form() {
    let workshop = program("\u{feff}# caf\u{e9}\r\ndef main() {\r\n\tprintln(6 * 7);\r\n}\r\n");
    for line in ["toyc", "toyc -", "toyc - -x toy -emit reference"] {
        let source = File::open(workshop.path("a.toy")).unwrap();
        assert_eq!(succeed(workshop.command(line).stdin(source)), "42.000000\n");
    }
    fs::write(workshop.path("latin.toy"), b"def main() {}\n# caf\xe9\n").unwrap();
    assert!(workshop.refusal("toyc latin.toy").starts_with("latin.toy:2:6: error: this is not UTF-8"));
    fs::write(workshop.path("b.toy"), "import \"latin.toy\";").unwrap();
    assert!(workshop.refusal("toyc b.toy").contains("line 2 is not UTF-8"));
    assert!(workshop.refusal("toyc absent.toy").contains("cannot read absent.toy"));
}

#[test]
fn each_mlir_stage_runs_when_read_back() {
    let workshop = program("def main(x: f32<2>) { return x * 2; }");
    for stage in ["mlir", "mlir-affine", "mlir-llvm"] {
        workshop.run(&format!("toyc a.toy -emit={stage} -opt -o stage.mlir"));
        assert_eq!(workshop.run("toyc stage.mlir --arg x=[1,2]"), "2.000000 4.000000 \n", "{stage}");
    }
}

#[test]
fn check_allows_for_rounding_in_an_f32_temporary() {
    let source = "def main() { var x = f64(arange(1000)) / 7; return f64(sum(sin(f32(x)))); }";
    assert!(Workshop::with(&[("a.toy", source)]).run("toyc a.toy --check").contains('.'));
}

#[test]
fn check_reports_where_two_runs_differ() {
    let workshop = program("extern def rand() -> i32;\ndef main() { return [i32(0), rand()]; }");
    assert!(workshop.refusal("toyc a.toy --check").contains("differ in result 0 at [1]"));
}

#[test]
fn bench_prints_the_output_once() {
    let output = outcome(&mut program("def main() { println(\"once\"); }").command("toyc a.toy --bench"));
    let report = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.stdout, b"once\n");
    assert!(report.starts_with("compile") && report.contains("median of"), "{report}");
}

#[test]
fn a_closed_pipe_ends_quietly_and_a_full_disk_does_not() {
    let workshop = program(
        "def main() { while true { println(1); } }\ndef short() { print(1); }\ndef result() { return 1; }",
    );
    for way in ["-emit=jit", "-emit=reference"] {
        let mut command = workshop.command(&format!("toyc a.toy {way}"));
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 8]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{way}: {output:?}");
    }
    for options in ["-emit=mlir -o -", "-emit=mlir -o /dev/stdout", "--entry result --out -", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(succeed(workshop.command(&format!("toyc a.toy {options}")).stdout(writer)), "");
    }
    for options in [
        "-emit=jit",
        "-emit=reference",
        "--entry short",
        "--entry short -emit=reference",
        "-emit=ast",
        "--help",
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let output = outcome(workshop.command(&format!("toyc a.toy {options}")).stdout(full));
        assert_eq!(output.status.code(), Some(1), "{options}");
        assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"), "{options}: {output:?}");
    }
}

#[test]
fn help_and_completions_describe_the_options() {
    let workshop = Workshop::with(&[]);
    assert!(workshop.run("toyc -help").contains("Examples:"));
    assert!(workshop.run("toyc --completions bash").contains("mlir-affine"));
}

#[test]
fn no_output_replaces_an_imported_file() {
    let workshop = Workshop::with(&[("a.toy", "import \"b.toy\";"), ("b.toy", "def main() {}")]);
    assert_eq!(outcome(&mut workshop.command("toyc a.toy -emit=mlir -o b.toy")).status.code(), Some(2));
    assert_eq!(fs::read(workshop.path("b.toy")).unwrap(), b"def main() {}");
}

#[test]
fn a_string_parameter_needs_no_value_to_compile() {
    let workshop = program("def main(name: string) { print(name); }");
    assert!(workshop.run("toyc a.toy -emit=header").contains("const char *name"));
    assert!(workshop.refusal("toyc a.toy").contains("'name' needs a value"));
}

#[test]
fn the_number_of_threads_in_the_environment_is_only_a_default() {
    let workshop = program("def main() { println(i64(1)); }");
    assert_eq!(succeed(workshop.command("toyc a.toy").env("TOY_NUM_THREADS", "")), "1\n");
    assert!(
        succeed(workshop.command("toyc --completions bash").env("TOY_NUM_THREADS", "2")).contains("emit")
    );
}
