//! The library, as a Rust program uses it.

use std::sync::Arc;
use toyc::ndarray::{Array2, array, s};
use toyc::{Argument, Element, ErrorKind, Function, Program, Specialization, Tensor, Value};

fn function(source: &str) -> Function {
    Program::compile(source).unwrap().function("f").unwrap()
}

fn tensor(tensor: impl Into<Tensor>) -> Value {
    Value::Tensor(tensor.into())
}

fn scalar(value: impl toyc::Scalar) -> Value {
    Value::Tensor(Tensor::scalar(value))
}

#[test]
fn views_of_any_layout_are_read_in_logical_order() {
    let double = function("def f(x) { return x * 2; }");
    let grid = Array2::from_shape_fn((4, 6), |(row, column)| (row * 10 + column) as i32);
    let row = grid.row(1);
    for view in [grid.view(), grid.t(), grid.slice(s![..;-1, 1..;2]), row.broadcast((2, 6)).unwrap()] {
        assert_eq!(double.call(&[view.into()]).unwrap(), [tensor(&view * 2)]);
    }
}

#[test]
fn code_is_shared_by_equal_types_and_const_values() {
    let program = Program::compile("def f(x, by: f32, const n) { return full([n], sum(x) * by); }").unwrap();
    let specialize = |x: Argument, by, n| {
        program.function("f").unwrap().specialize(&[x, Argument::float(by), Argument::integer(n)]).unwrap()
    };
    let first = specialize(array![1f32, 2.0].into(), 1.0, 2);
    assert!(Arc::ptr_eq(&first, &specialize(Argument::of_type(Element::F32, &[2]), 5.0, 2)));
    assert!(!Arc::ptr_eq(&first, &specialize(array![1f32, 2.0].into(), 1.0, 3)));
    assert!(!Arc::ptr_eq(&first, &specialize(array![1f64, 2.0].into(), 1.0, 2)));
    let results = first.call(&[array![3f32, 4.0].into(), Argument::integer(2), Argument::integer(2)]);
    assert_eq!(results.unwrap(), [tensor(array![14f32, 14.0])]);
    let wrong_shape = first.call(&[array![[3f32, 4.0]].into(), 2f32.into(), 2.into()]);
    assert_eq!(wrong_shape.unwrap_err().kind(), ErrorKind::Argument);
}

#[test]
fn structs_and_strings_go_in_and_come_out() {
    let rename = function(
        "struct P { var n: i16; var name; } def f(P p, name) { p.n += 1; p.name = name; return p; }",
    );
    let given = Argument::fields([("name", "old".into()), ("n", Argument::integer(1))]);
    let result = rename.call(&[given, "new".into()]).unwrap().remove(0);
    assert_eq!(result.field("name"), Some(&Value::String("new".into())));
    let again = rename.call(&[result.into(), "".into()]).unwrap().remove(0);
    assert_eq!(again.field("n"), Some(&scalar(3i16)));
    let incomplete = rename.call(&[Argument::fields([("n", 1.into())]), "".into()]).unwrap_err();
    assert_eq!(incomplete.message(), "the argument 'p' has no field 'name'");
}

#[test]
fn failures_are_values_and_the_function_goes_on_working() {
    let pick = function("def f(i: i64) {\n  if i < 0 { exit(7); }\n  return arange(3)[i];\n}");
    let error = pick.call(&[3i64.into()]).unwrap_err();
    assert_eq!((error.kind(), error.location().unwrap().line), (ErrorKind::Run, 3));
    assert_eq!(pick.call(&[(-1i64).into()]).unwrap_err().kind(), ErrorKind::Exit(7));
    assert_eq!(pick.call(&[0.5.into()]).unwrap_err().kind(), ErrorKind::Compile);
    assert_eq!(pick.call(&[Argument::float(0.5)]).unwrap_err().kind(), ErrorKind::Argument);
    assert_eq!(pick.call(&[]).unwrap_err().message(), "'f' takes 1 argument, not 0");
    assert_eq!(pick.call(&[2i64.into()]).unwrap(), [scalar(2i64)]);
}

#[test]
fn threads_share_a_function_and_keep_their_own_output() {
    fn assert_shareable<T: Send + Sync>() {}
    assert_shareable::<(Program, Function, Specialization, toyc::Error)>();
    let echo = &function("def f(n) { println(n); return n; }");
    std::thread::scope(|scope| {
        for n in 0..4 {
            scope.spawn(move || {
                let (arguments, mut printed) = ([n.into()], Vec::new());
                let code = echo.specialize(&arguments).unwrap();
                assert_eq!(code.call_capturing(&arguments, &mut printed).unwrap(), [scalar(n)]);
                assert_eq!(code.interpret(&arguments, &mut printed).unwrap(), [scalar(n)]);
                assert_eq!(String::from_utf8(printed).unwrap(), format!("{n}\n{n}\n"));
            });
        }
    });
}

#[test]
fn a_deep_program_needs_no_stack_from_its_caller() {
    let source = format!("def f(x) {{ return x{}; }}", " + x".repeat(20_000));
    let small = std::thread::Builder::new().stack_size(128 << 10);
    let sum = small.spawn(move || {
        function(&source).specialize(&[1.into()]).unwrap().interpret(&[1.into()], &mut Vec::new()).unwrap()
    });
    assert_eq!(sum.unwrap().join().unwrap(), [scalar(20_001)]);
}

/// Copying the grid for each store would move terabytes.
#[test]
fn the_interpreter_stores_in_place_beside_a_live_view() {
    let source = "def f() {
                    var grid = zeros([200000, 100], u8);
                    for i in 1:200000 { var above = grid[i - 1]; grid[i, 0] = 9; grid[i, 1] = above[1] + 1; }
                    return grid[-1, :2];
                  }";
    let results = function(source).specialize(&[]).unwrap().interpret(&[], &mut Vec::new());
    assert_eq!(results.unwrap(), [tensor(array![9u8, (199_999 % 256) as u8])]);
}

#[test]
fn an_entry_may_call_itself_while_it_holds_arrays() {
    let f =
        function("def f(a: f64<N>, n: i64) -> f64 { if n == 0 { return sum(a); } return f(a * 2, n - 1); }");
    let ones = toyc::ndarray::Array1::<f64>::ones(5000);
    assert_eq!(f.call(&[(&ones).into(), 2i64.into()]).unwrap(), [scalar(20_000.0)]);
}

#[test]
fn no_numbers_at_all_suit_an_integer_parameter() {
    let count = function("def f(x: u8<N>) { return i64(N); }");
    let empty = Argument::floats(toyc::ndarray::Array1::<f64>::zeros(0));
    assert_eq!(count.call(&[empty]).unwrap(), [scalar(0i64)]);
}
