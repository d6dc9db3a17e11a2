//! Affine MLIR as input: functions from other tools, and toyc's own dumps.

use crate::workshop::{Workshop, outcome, succeed};
use std::fs;

/// Adds `factor * x` to the first `count` elements of `y`, and returns their sum.
const AXPY: &str = "
func.func @axpy(%x: memref<4xf64>, %factor: f64, %y: memref<4xf64>, %count: index) -> f64 {
  %zero = arith.constant 0.0 : f64
  %total = affine.for %i = 0 to %count iter_args(%sum = %zero) -> f64 {
    %term = affine.load %x[%i] : memref<4xf64>
    %old = affine.load %y[%i] : memref<4xf64>
    %scaled = arith.mulf %term, %factor : f64
    %new = arith.addf %old, %scaled : f64
    affine.store %new, %y[%i] : memref<4xf64>
    %more = arith.addf %sum, %new : f64
    affine.yield %more : f64
  }
  return %total : f64
}";

const SOFTMAX: &str = "def main(x: f32<96, 1000>, w: f32<1000, 40>) {
  var e = exp(x - max(x, axis=-1, keepdims=true));
  return (e / sum(e, axis=-1, keepdims=true)) @ w;
}";

fn numbers(printed: &str) -> Vec<f64> {
    printed.split_whitespace().map(|word| word.parse().unwrap()).collect()
}

#[test]
fn a_plain_functions_results_are_what_it_returns_and_then_what_it_writes() {
    let shop = Workshop::with(&[("k.mlir", AXPY)]);
    for level in 0..=3 {
        let arguments = "--arg arg0=[1,2,3,4] --arg arg1=10 --arg arg2=[5,6,7,8] --arg arg3=3";
        let printed = shop.run(&format!("toyc k.mlir --entry axpy -O{level} {arguments}"));
        assert_eq!(numbers(&printed), [78.0, 15.0, 26.0, 37.0, 8.0]);
    }
}

#[test]
fn a_plain_functions_memrefs_may_have_run_time_sizes() {
    let source = AXPY.replace("4xf64", "?xf64").replace(", %count: index", "").replace(
        "  %total =",
        "  %first = arith.constant 0 : index\n  %count = memref.dim %x, %first : memref<?xf64>\n  %total =",
    );
    let shop = Workshop::with(&[("k.mlir", &source)]);
    for level in 0..=3 {
        let arguments = "--arg arg0=[1,2] --arg arg1=10 --arg arg2=[5,6,7]";
        let printed = shop.run(&format!("toyc k.mlir --entry axpy -O{level} {arguments}"));
        assert_eq!(numbers(&printed), [41.0, 15.0, 26.0, 7.0]);
    }
}

#[test]
fn c_passes_a_plain_function_its_memrefs_to_update_in_place() {
    let host = r#"
        #include "k.h"
        int32_t (*const declared)(double *, double, double *, int64_t, double *) = toy_axpy;
        int main(void) {
          double x[] = {1, 2, 3, 4}, y[] = {5, 6, 7, 8}, total;
          return toy_axpy(x, 10, y, 3, &total) || total != 78 || y[2] != 37 || y[3] != 8;
        }"#;
    let shop = Workshop::with(&[("k.mlir", AXPY), ("host.c", host)]);
    shop.run("toyc k.mlir --entry axpy -emit=header -o k.h");
    shop.run("toyc k.mlir --entry axpy -opt -emit=shared -o k.so");
    shop.run("cc -Wall -Werror host.c ./k.so -o host");
    shop.run("./host");
}

#[test]
fn a_plain_functions_signature_survives_each_dump() {
    let shop = Workshop::with(&[("k.mlir", AXPY)]);
    let header = |file| shop.run(&format!("toyc {file} --entry axpy -emit=header")).replace(file, "");
    for stage in ["mlir-affine", "mlir-llvm"] {
        shop.run(&format!("toyc k.mlir --entry axpy -opt -emit={stage} -o dump.mlir"));
        assert_eq!(header("dump.mlir"), header("k.mlir"), "{stage}");
    }
}

#[test]
fn an_unoptimised_dump_gets_the_decisions_that_its_source_gets() {
    let shop = Workshop::with(&[("k.toy", SOFTMAX)]);
    shop.run("toyc k.toy -emit=mlir-affine -o plain.mlir");
    let outline = |file| {
        let dump = shop.run(&format!("toyc {file} -opt -emit=mlir-affine"));
        ["affine.for", "affine.parallel", "affine.vector_load", "memref.alloc"]
            .map(|op| dump.matches(op).count())
    };
    assert_eq!(outline("plain.mlir"), outline("k.toy"));
    assert!(!outline("k.toy").contains(&0));
}

#[test]
fn an_optimised_kernels_loops_and_accesses_are_affine() {
    let dump = Workshop::with(&[("k.toy", SOFTMAX)]).run("toyc k.toy -opt -emit=mlir-affine");
    for op in ["scf.for", "scf.parallel", "memref.load", "memref.store", "vector.load", "vector.store"] {
        assert!(!dump.contains(op), "{op} in\n{dump}");
    }
}

#[test]
fn a_dump_goes_through_mlir_opt_and_back() {
    let data = "def main() {
      var x[i in 0:96, j in 0:1000] = f32(i * j % 7);
      var w[i in 0:1000, j in 0:40] = f32((i + j) % 5);
      var picks[i in 0:9] = i * i;
      return x, w, picks;
    }";
    let kernel = SOFTMAX.replace(">) {", ">, picks: i64<9>) {").replace("@ w;", "@ w, sum(x[picks] % 3);");
    let shop = Workshop::with(&[("data.toy", data), ("k.toy", &kernel)]);
    shop.run("toyc data.toy --out x.npy --out w.npy --out picks.npy");
    let results = |file| {
        let arguments = "--arg x=x.npy --arg w=w.npy --arg picks=picks.npy";
        shop.run(&format!("toyc {file} {arguments} --out a.npy --out b.npy"));
        ["a.npy", "b.npy"].map(|name| fs::read(shop.path(name)).unwrap())
    };
    let expected = results("k.toy");
    for (level, passes) in [("-O0", "--cse"), ("-opt", "--canonicalize --cse")] {
        shop.run(&format!("toyc k.toy {level} -emit=mlir-affine -o dump.mlir"));
        shop.run(&format!("mlir-opt dump.mlir {passes} -o back.mlir"));
        assert!(results("back.mlir") == expected, "from {level}");
    }
}

/// When a later MLIR mends this, the architecture page has one reason less to give.
#[test]
fn the_stock_fusion_breaks_a_shift_that_toyc_keeps() {
    let shop = Workshop::with(&[("shift.mlir", include_str!("../affine/stock_fusion.mlir"))]);
    let run = |options| numbers(&shop.run(&format!("toyc {options} --arg arg0=[1,2,3,4,5]")));
    assert_eq!(run("shift.mlir -O0"), [1.0, 1.0, 2.0, 3.0, 4.0]);
    assert_eq!(run("shift.mlir -opt"), [1.0, 1.0, 2.0, 3.0, 4.0]);
    shop.run("mlir-opt shift.mlir --affine-loop-fusion -o fused.mlir");
    assert_eq!(run("fused.mlir -O0"), [1.0; 5]);
}

#[test]
fn each_step_is_listed_printed_and_timed() {
    let shop = Workshop::with(&[("k.toy", SOFTMAX)]);
    let trace = |option| {
        let mut command = shop.command(&format!("toyc k.toy -opt -emit=mlir-affine {option}"));
        String::from_utf8(outcome(&mut command).stderr).unwrap()
    };
    let (dumps, times) = (trace("-mlir-print-ir-after-all"), trace("-mlir-timing"));
    let list = succeed(&mut shop.command("toyc --list-passes"));
    let names: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.len() > 30);
    for name in names {
        assert!(dumps.contains(&format!("IR Dump After {name} ")), "{name}");
        assert!(times.lines().any(|line| line.ends_with(&format!(" {name}"))), "{name} in\n{times}");
    }
}

#[test]
fn a_loop_that_does_not_advance_is_left_alone() {
    let source = "func.func @main(%a: memref<8xf64>, %x: f64) {
      affine.parallel (%i) = (0) to (8) step (0) { affine.store %x, %a[%i] : memref<8xf64> }
      return
    }";
    let said = Workshop::with(&[("a.mlir", source)]).run("toyc a.mlir -opt --explain");
    assert!(said.contains("does not know this form of 'affine.parallel'"), "{said}");
}
