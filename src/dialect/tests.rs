//! Every op survives printing, parsing, decoding and building again.

use super::*;
use crate::ir::{Attribute, Builder, Module, PrintOptions};
use crate::model::tensor::with_element;
use crate::model::{Element, Tensor};

const EVERY_OP: &str = include_str!("every_op.mlir");

#[test]
fn text_round_trips_in_both_forms() {
    let module = Module::parse(EVERY_OP, "ops.mlir").unwrap();
    let plain = module.print(PrintOptions::default());
    for options in [PrintOptions::default(), PrintOptions { locations: true, generic: true }] {
        let again = Module::parse(&module.print(options), "again.mlir").unwrap();
        assert_eq!(again.print(PrintOptions::default()), plain);
    }
}

#[test]
fn building_a_decoded_op_gives_the_same_op() {
    let module = Module::parse(EVERY_OP, "ops.mlir").unwrap();
    let before = module.print(PrintOptions::default());
    for op in Function::all(&module).into_iter().flat_map(|function| function.0.walk().split_off(1)) {
        let Some(decoded) = ToyOp::decode(op) else {
            assert!(!op.name().starts_with("toy."), "{op}");
            continue;
        };
        let new =
            Builder::before(&module, op).toy(&decoded).operands(op.operands()).results(op.result_types());
        let new = op.bodies().into_iter().fold(new, |new, block| new.region(block)).build();
        module.replace(op, &new.results());
    }
    module.verify().unwrap();
    assert_eq!(module.print(PrintOptions::default()), before);
}

#[test]
fn tensors_of_every_type_round_trip_through_attributes() {
    let module = Module::new();
    for &element in Element::ALL.iter().filter(|it| !it.is_extended()) {
        for bits in [&[][..], &[1], &[0, 0, 0], &[1; 9], &[1, 0, 0, 1, 1, 0, 1, 0, 1, 1]] {
            let tensor: Tensor = with_element!(element, T => {
                let other = *bytemuck::checked::from_bytes::<T>(&bytemuck::bytes_of(&1u64)[..element.bytes()]);
                ndarray::Array1::from_iter(bits.iter().map(|&bit| [T::default(), other][bit])).into()
            });
            assert_eq!(Attribute::tensor(&module, &tensor).as_tensor(), Some(tensor));
        }
    }
}

#[test]
fn malformed_ops_are_refused_where_they_stand() {
    let cases = [
        ("%1 = toy.transpose(%0 : tensor<2x3xf64>) to tensor<2x3xf64>", "tensor<3x2xf64>"),
        ("%1 = toy.cast %0 : tensor<2x3xf64> to tensor<2x3xf32>", "is needed"),
        ("%1 = toy.reshape(%0 : tensor<2x3xf64>) to tensor<*xf64>", "ranked tensor"),
        ("%1 = toy.constant dense<1.0> : tensor<f16>", "tensor of i1"),
        ("%1 = toy.struct_constant [\"a\"] : !toy.struct<>", "does not fit"),
        ("toy.while { toy.yield } do { toy.yield }", "toy.yield of 1"),
    ];
    for (line, complaint) in cases {
        let text = format!("toy.func @main(%0: tensor<2x3xf64>) {{\n{line}\ntoy.return\n}}");
        let error = Module::parse(&text, "bad.mlir").err().expect(line);
        assert!(error.message.contains(complaint), "{error}");
        assert_eq!(error.place.map(|(file, line, _)| (file, line)), Some(("bad.mlir".into(), 2)));
    }
}

#[test]
fn a_number_is_read_only_as_its_own_kind() {
    let module = Module::new();
    let half = Attribute::parse(&module, c"0.5 : f32");
    let three = Attribute::i64(&module, 3);
    assert_eq!((half.as_float(), half.as_integer()), (Some(0.5), None));
    assert_eq!((three.as_float(), three.as_integer()), (None, Some(3)));
}

#[test]
fn text_that_is_empty_or_not_utf8_is_read_and_printed() {
    let text = r#"module attributes {x.empty = "", x.nul = "a\00", x.raw = "\FF", x.symbol = @"\FF"} {}"#;
    let module = Module::parse(text, "odd.mlir").unwrap();
    let attribute = |name| module.op().attribute(name).unwrap();
    assert_eq!(attribute("x.empty").as_str(), Some(""));
    assert_eq!(attribute("x.nul").as_str(), Some("a\0"));
    assert_eq!((attribute("x.raw").as_bytes(), attribute("x.raw").as_str()), (Some(&[0xff][..]), None));
    assert_eq!(attribute("x.symbol").as_symbol(), None);
    assert!(module.print(PrintOptions::default()).contains(r#"x.raw = "\FF""#));

    let twice = r#"func.func private @"\FF"() func.func private @"\FF"()"#;
    let error = Module::parse(twice, "twice.mlir").err().unwrap();
    assert!(error.message.contains("redefinition"), "{error}");
}

#[test]
fn stock_passes_run_and_unknown_ones_are_refused() {
    let text = "func.func @f() -> i32 { %0 = arith.constant 1 : i32 \n return %0 : i32 }";
    let mut module = Module::parse(text, "f.mlir").unwrap();
    module.run_passes("convert-to-llvm").unwrap();
    assert!(module.print(PrintOptions::default()).contains("llvm.return"));
    assert!(module.run_passes("no-such-pass").unwrap_err().message.contains("no-such-pass"));
}
