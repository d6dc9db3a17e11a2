//! The passes on hand-written IR.

use super::*;
use crate::diagnostics::Sources;
use crate::ir::{Module, PrintOptions};

/// Expands `ANY` to the unranked type, to keep the IR short.
fn inferred(text: &str) -> Result<Module, String> {
    let text = text.replace("ANY", "tensor<*xf64>");
    let mut sources = Sources::default();
    sources.add("t.mlir", &text);
    let module = Module::parse(&text, "t.mlir").unwrap();
    infer_shapes(&module, "main", &sources).map_err(|error| sources.render(&error))?;
    module.verify().unwrap();
    Ok(module)
}

fn optimised(text: &str) -> String {
    let module = inferred(text).unwrap();
    for pass in [forward_variables, inline, fold, cse, remove_dead_code] {
        pass(&module);
        module.verify().unwrap();
    }
    module.print(PrintOptions::default())
}

fn count(text: &str, op: &str) -> usize {
    text.matches(op).count()
}

const SUM: &str = "
    toy.func private @sum(%a: ANY, %b: ANY) -> ANY {
      %0 = toy.add %a, %b : ANY
      toy.return %0 : ANY
    }";

#[test]
fn a_generic_function_is_specialised_for_each_set_of_shapes() {
    let main = "
        toy.func private @unreachable(%a: ANY) { toy.return }
        toy.func @main(%row: tensor<3xf64>, %column: tensor<2x1xf64>) -> (ANY, ANY, ANY) {
          %any = toy.cast %row : tensor<3xf64> to ANY
          %0 = toy.generic_call @sum(%any, %row) : (ANY, tensor<3xf64>) -> ANY
          %1 = toy.generic_call @sum(%0, %0) : (ANY, ANY) -> ANY
          %2 = toy.generic_call @sum(%row, %column) : (tensor<3xf64>, tensor<2x1xf64>) -> ANY
          toy.return %0, %1, %2 : ANY, ANY, ANY
        }";
    let text = inferred(&format!("{SUM}{main}")).unwrap().print(PrintOptions::default());
    assert_eq!(count(&text, "toy.func"), 3, "{text}");
    assert!(text.contains("-> (tensor<3xf64>, tensor<3xf64>, tensor<2x3xf64>)"), "{text}");
    assert!(!text.contains('*') && !text.contains("toy.cast"), "{text}");
}

#[test]
fn a_shape_error_names_both_shapes_and_the_call() {
    let main = "
        toy.func @main(%a: tensor<3xf64>, %b: tensor<2x2xf64>) {
          %0 = toy.generic_call @sum(%a, %b) : (tensor<3xf64>, tensor<2x2xf64>) -> ANY
          toy.return
        }";
    let error = inferred(&format!("{SUM}{main}")).err().unwrap();
    assert!(error.starts_with("t.mlir:3:12: error: 'add' does not apply to f64<3> and f64<2, 2>"), "{error}");
    assert!(error.contains("in the call sum(f64<3>, f64<2, 2>)"), "{error}");
}

#[test]
fn ops_that_break_a_rule_are_refused() {
    let cases = [
        ("%0 = toy.reshape(%a : ANY) to tensor<7xf64>", "cannot make f64<7> of f64<2, 3>"),
        ("%0 = toy.broadcast(%a : ANY) to tensor<3xf64>", "cannot make f64<3> of f64<2, 3>"),
        ("%0 = toy.neg %a : (ANY) -> tensor<9xf64>", "its type says f64<9>"),
        ("%0 = toy.cast %a : ANY to tensor<9xf64>", "its type says f64<9>"),
        ("%0 = toy.map \"frobnicate\" %a : ANY", "names no operation"),
        ("%0 = toy.map \"exp\" %a, %a : ANY", "'exp' does not apply"),
        ("%0 = toy.map \"shl\" %a, %a : ANY", "'shl' does not apply"),
        ("%0 = toy.transpose(%a : ANY) axes [0, 0] to ANY", "does not apply"),
        ("%0 = toy.take %a[%i] axis 2 : (ANY, tensor<i64>) -> ANY", "does not apply"),
        ("%0 = toy.take %a[%a] axis 0 : (ANY, ANY) -> ANY", "does not apply"),
        ("%0 = toy.take %a[%i] axis 0 : (ANY, tensor<i64>) -> !toy.var<ANY>", "its type says"),
        ("%0 = toy.reduce \"sum\" %a axes [1, 0] : (ANY) -> ANY", "'sum' does not apply"),
        ("%0 = toy.matmul %a, %a : (ANY, ANY) -> ANY", "f64<2, 3> and f64<2, 3>"),
        ("%0 = toy.concat axis 0 : () -> ANY", "does not apply"),
        ("%0 = toy.constant dense<1.0> : tensor<4294967296x4294967296xf64>", "too many elements"),
        ("%0 = toy.generic_call @missing() : () -> ANY", "no function named 'missing'"),
        ("toy.generic_call @main() : () -> ()", "takes 2 arguments"),
        ("toy.if %i : tensor<i64> { toy.yield } else { toy.yield }", "does not apply"),
        ("%0 = arith.constant 1 : i64", "cannot stand in a toy function"),
        ("toy.fail \"%n\"()", "later stage"),
    ];
    for (line, complaint) in cases {
        let text = format!(
            "toy.func @main(%m: tensor<2x3xf64>, %i: tensor<i64>) {{
               %a = toy.cast %m : tensor<2x3xf64> to ANY
               {line}
               toy.return
             }}"
        );
        let error = inferred(&text).err().expect(line);
        assert!(error.starts_with("t.mlir:3:") && error.contains(complaint), "{error}");
    }
}

#[test]
fn recursion_on_unknown_shapes_is_refused() {
    let text = "
        toy.func private @f(%a: ANY) -> ANY {
          %0 = toy.generic_call @f(%a) : (ANY) -> ANY
          toy.return %0 : ANY
        }
        toy.func @main(%a: tensor<f64>) {
          %0 = toy.generic_call @f(%a) : (tensor<f64>) -> ANY
          toy.return
        }";
    assert!(inferred(text).err().unwrap().contains("'f' is recursive"));
}

#[test]
fn a_huge_splat_is_never_written_out() {
    let text = optimised(
        "toy.func @main() -> ANY {
           %0 = toy.constant dense<1.0> : tensor<1000000x1000000xf64>
           toy.return %0 : tensor<1000000x1000000xf64>
         }",
    );
    assert!(text.contains("toy.broadcast(%0 : tensor<f64>)"), "{text}");
}

#[test]
fn rearrangements_fold_away() {
    let text = optimised(
        "toy.func @main(%a: tensor<2x3x4xf64>) -> (ANY, ANY, ANY) {
           %0 = toy.transpose(%a : tensor<2x3x4xf64>) axes [1, 2, 0] to ANY
           %1 = toy.transpose(%0 : ANY) axes [1, 2, 0] to ANY
           %2 = toy.transpose(%1 : ANY) axes [1, 2, 0] to ANY
           %3 = toy.reshape(%2 : ANY) to tensor<24xf64>
           %4 = toy.reshape(%3 : tensor<24xf64>) to tensor<2x3x4xf64>
           %5 = toy.struct_constant [dense<[1.0, 2.0]> : tensor<2xf64>] : !toy.struct<ANY>
           %6 = toy.struct_access %5[0] : !toy.struct<ANY> -> ANY
           %7 = toy.reshape(%6 : ANY) to tensor<1x2xf64>
           toy.return %4, %7, %1 : tensor<2x3x4xf64>, tensor<1x2xf64>, ANY
         }",
    );
    assert_eq!(count(&text, " = toy."), 2, "{text}");
    assert!(text.contains("(%arg0 : tensor<2x3x4xf64>) axes [2, 0, 1]"), "{text}");
    assert!(
        text.contains("dense<[[1.000000e+00, 2.000000e+00]]>") && text.contains("toy.return %arg0"),
        "{text}"
    );
}

#[test]
fn a_tower_of_calls_stays_small() {
    let mut text =
        "toy.func private @f0(%x: ANY) -> ANY { %0 = toy.mul %x, %x : ANY \n toy.return %0 : ANY }"
            .to_owned();
    for level in 0..30 {
        text += &format!(
            "toy.func private @f{}(%x: ANY) -> ANY {{
               %0 = toy.generic_call @f{level}(%x) : (ANY) -> ANY
               %1 = toy.generic_call @f{level}(%0) : (ANY) -> ANY
               toy.return %1 : ANY
             }}",
            level + 1
        );
    }
    text += "toy.func @main(%x: tensor<2xf64>) -> ANY {
               %0 = toy.generic_call @f30(%x) : (tensor<2xf64>) -> ANY
               toy.return %0 : ANY
             }";
    let lines = optimised(&text).lines().count();
    assert!(lines < 800, "{lines}");
}

#[test]
fn a_heavy_function_is_inlined_only_for_a_single_caller() {
    let calls_left = |calls: usize| {
        let products = (0..20).map(|n| format!("%p{} = toy.matmul %p{n}, %p0 : (ANY, ANY) -> ANY\n", n + 1));
        let calls =
            (0..calls).map(|n| format!("%x{} = toy.generic_call @heavy(%x{n}) : (ANY) -> ANY\n", n + 1));
        let last = calls.len();
        let text = format!(
            "toy.func private @heavy(%p0: ANY) -> ANY {{ {} toy.return %p20 : ANY }}
             toy.func @main(%a: tensor<2x2xf64>) -> ANY {{
               %x0 = toy.cast %a : tensor<2x2xf64> to ANY
               {} toy.return %x{last} : ANY
             }}",
            products.collect::<String>(),
            calls.collect::<String>(),
        );
        count(&optimised(&text), "toy.generic_call")
    };
    assert_eq!((calls_left(1), calls_left(6)), (0, 6));
}

#[test]
fn reads_are_shared_only_between_assignments() {
    let text = optimised(
        "toy.func @main(%a: tensor<f64>, %n: tensor<i64>) {
           %fixed = toy.var \"fixed\" = %a : tensor<f64> -> !toy.var<ANY>
           %v = toy.var \"v\" = %a : tensor<f64> -> !toy.var<ANY>
           %0 = toy.read %v : !toy.var<ANY> -> ANY
           %1 = toy.read %v : !toy.var<ANY> -> ANY
           toy.print %0 : ANY
           toy.print %1 : ANY
           toy.for %n to %n step 1 : tensor<i64>, tensor<i64> {
           ^bb0(%i: tensor<i64>):
             %2 = toy.read %v : !toy.var<ANY> -> ANY
             %3 = toy.read %fixed : !toy.var<ANY> -> ANY
             %4 = toy.add %2, %3 : ANY
             toy.assign %v = %4 : !toy.var<ANY>, ANY
             toy.yield
           }
           %5 = toy.read %v : !toy.var<ANY> -> ANY
           toy.print %5 : ANY
           toy.return
         }",
    );
    assert_eq!(
        (count(&text, "toy.read"), count(&text, "= toy.var"), count(&text, "toy.for")),
        (3, 1, 1),
        "{text}"
    );
}

#[test]
fn unused_work_goes_and_effects_stay() {
    let text = optimised(
        "toy.func private @endless() {
           toy.generic_call @endless() : () -> ()
           toy.return
         }
         toy.func @main(%a: tensor<f64>, %n: tensor<i64>) {
           toy.for %n to %n step 1 : tensor<i64>, tensor<i64> {
           ^bb0(%i: tensor<i64>):
             %v = toy.var \"v\" = %i : tensor<i64> -> !toy.var<tensor<i64>>
             toy.assign %v = %n : !toy.var<tensor<i64>>, tensor<i64>
             toy.yield
           }
           %0 = toy.extern_call \"tick\"() : () -> tensor<f64>
           %1 = toy.extern_call \"tick\"() : () -> tensor<f64>
           toy.generic_call @endless() : () -> ()
           toy.return
         }",
    );
    assert_eq!(
        (count(&text, "toy.for"), count(&text, "tick"), count(&text, "call @endless")),
        (0, 2, 2),
        "{text}"
    );
}
