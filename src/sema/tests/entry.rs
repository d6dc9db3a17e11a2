//! What `api` sees: an entry's parameters and arguments, literals, and the tree's dump.

use super::{compile, tree};
use crate::diagnostics::Sources;
use crate::model::{Element, Field, StructType, Tensor, TensorType, Type, Value};
use crate::sema::{Argument, Constant, entry_parameters};
use crate::syntax;
use std::sync::Arc;

fn tensor(element: Element, sizes: &[usize]) -> Type {
    Type::Tensor(TensorType::new(element, sizes))
}

fn literal(text: &str) -> Result<Constant, String> {
    crate::sema::literal(&syntax::parse_expression(text).map_err(|error| error.message)?)
}

fn layer(weights: &[usize], bias: &[usize]) -> Argument {
    let field = |name: &str, sizes| Field { name: name.into(), ty: tensor(Element::F32, sizes) };
    let fields = vec![field("w", weights), field("b", bias)];
    Argument::Typed(Type::Struct(Arc::new(StructType { name: "Layer".into(), fields, callable: None })))
}

#[test]
fn the_dump_shows_types_and_conversions() {
    let arguments = [Argument::Typed(tensor(Element::I32, &[2])), Argument::Constant(literal("2").unwrap())];
    assert_eq!(
        tree("def main(x, const n) { var y<2> = x; return (y * 0.5) ** n; }", &arguments),
        "# entry, t.toy:1:1
def main#0(x#0: i32<2>) -> f64<2> {
  var y#1: i32<2> = reshape(x#0): i32<2>
  return(square(mul(cast(y#1): f64<2>, 0.5: f64): f64<2>): f64<2>)
}
"
    );
}

#[test]
fn the_entry_takes_exactly_the_types_given() {
    let given = tensor(Element::I64, &[]);
    let program = compile("def main(x: f32) { return x; }", &[Argument::Typed(given.clone())]).1.unwrap();
    let entry = &program.functions[program.entry.0];
    assert_eq!(entry.variables[entry.parameters[0].0].ty, given);
    assert_eq!(entry.results, [tensor(Element::F32, &[])]);
}

#[test]
fn a_struct_argument_is_checked_against_its_annotations() {
    let source = "struct Layer { var w: f32<N, M>; var b: f32<M>; } def main(Layer l) { return l.b; }";
    assert_eq!(compile(source, &[layer(&[2, 3], &[3])]).1.unwrap().functions.len(), 1);
    let error = compile(source, &[layer(&[2, 3], &[2])]).1.unwrap_err();
    assert!(error.contains("`b` must be f32<3>"), "{error}");
}

#[test]
fn parameters_describe_their_layout() {
    let mut sources = Sources::default();
    let source = "struct L { var w: f32<N>; } struct M { L layers[2] = \"encoder.layer\"; }
                  def main(M m, x: i8, const n) {}";
    let file = sources.add("t.toy", source);
    let parameters = entry_parameters(&syntax::parse(&sources, file).whole().unwrap(), "main").unwrap();
    assert!(parameters[1].accepts.element == Some(Element::I8) && parameters[2].is_const);
    let layers = &parameters[0].accepts.layout.as_ref().unwrap().fields[0];
    assert_eq!(layers.key, "encoder.layer");
    let second = &layers.accepts.layout.as_ref().unwrap().fields[1];
    assert_eq!(second.name, "1");
    assert_eq!(second.accepts.layout.as_ref().unwrap().fields[0].accepts.element, Some(Element::F32));
}

#[test]
fn literals_become_values() {
    let value = |text| literal(text).map(|constant| constant.to_weak_value());
    assert_eq!(value("-2 ** 3"), Ok(Value::Tensor(Tensor::scalar(-8i64))));
    assert_eq!(value("[1.5, 2]"), Ok(Value::Tensor(ndarray::arr1(&[1.5, 2.0]).into())));
    assert_eq!(value("\"a\\n\""), Ok(Value::String("a\n".into())));
    assert_eq!(literal("true"), Ok(Constant::from_tensor(&Tensor::scalar(true))));
    assert!(literal("data.npy").is_err() && literal("1 2").is_err() && literal("(|x| x)(1)").is_err());
}
