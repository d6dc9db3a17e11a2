//! Arrays that are updated through calls, or in the caller's memory, are not copied.

use toyc::ndarray::{Array1, Array2, array, s};
use toyc::{Argument, ErrorKind, Function, Options, Out, Program, Specialization};

const LEVELS: [u8; 3] = [0, 1, 3];

fn function(source: &str, level: u8) -> Function {
    let options = Options { level, ..Options::default() };
    Program::compile_with("t.toy", source, options).unwrap().function("f").unwrap()
}

/// The remarks of `--explain` on copies.
fn copies(code: &Specialization) -> Vec<String> {
    code.explain()
        .unwrap()
        .lines()
        .filter(|line| line.contains("copies "))
        .map(|it| it.trim().into())
        .collect()
}

/// `body` works on a local `a`, which is then returned.
#[track_caller]
fn copies_nothing(helpers: &str, body: &str) {
    let source = format!(
        "{helpers}
         def f() {{ var a[i in 0:500] = f64(i * 37 % 101) - 50; {body} return a @ arange(500); }}"
    );
    for level in LEVELS {
        let code = function(&source, level).specialize(&[]).unwrap();
        assert_eq!(copies(&code), [""; 0], "-O{level}");
        assert_eq!(code.call(&[]).unwrap(), code.interpret(&[], &mut Vec::new()).unwrap(), "-O{level}");
    }
}

const MARK: &str = "def mark(a, i: i64) { if a[i] > 0 { return a; } a[i] = 1; return a; }";

#[test]
fn through_an_early_return() {
    copies_nothing(MARK, "for i in 0:500 { a = mark(a, i); }");
}

#[test]
fn through_several_results() {
    copies_nothing(
        "def take(a, b, i: i64) { if a[i] < 0 { return a, false, b; } b[i] = a[i]; a[i] = 0; return a, true, b; }",
        "var b = zeros([500]); var took = false; for i in 0:500 { a, took, b = take(a, b, i); } a += 2 * b;",
    );
}

#[test]
fn through_a_structs_field() {
    copies_nothing(
        "struct Stack { var items; var count; }
         def push(Stack s, x) { if x < 0 { return s; } s.items[s.count] = x; s.count += 1; return s; }",
        "Stack s = {zeros([500]), i64(0)}; for i in 0:500 { s = push(s, a[i]); } a += s.items;",
    );
}

#[test]
fn through_quicksort() {
    copies_nothing(
        "def partition(a, low: i64, high: i64) {
           var i = low;
           for j in low:high { if a[j] < a[high] { a[i], a[j] = a[j], a[i]; i += 1; } }
           a[i], a[high] = a[high], a[i];
           return a, i;
         }
         def quicksort(a: f64<N>, low: i64, high: i64) -> f64<N> {
           if low >= high { return a; }
           var b, middle = partition(a, low, high);
           b = quicksort(b, low, middle - 1);
           return quicksort(b, middle + 1, high);
         }",
        "a = quicksort(a, 0, 499);",
    );
}

#[test]
fn through_heapsort() {
    copies_nothing(
        "def sift(a: f64<N>, root: i64, end: i64) -> f64<N> {
           var child = 2 * root + 1;
           if child >= end { return a; }
           if child + 1 < end && a[child + 1] > a[child] { child += 1; }
           if a[root] >= a[child] { return a; }
           a[root], a[child] = a[child], a[root];
           return sift(a, child, end);
         }",
        "for i in 249:-1:-1 { a = sift(a, i, 500); }
         for end in 499:0:-1 { a[0], a[end] = a[end], a[0]; a = sift(a, 0, end); }",
    );
}

#[test]
fn a_copy_that_is_needed_is_explained() {
    let source = "def f(n: i64) {\n  var a = zeros([100]);\n  for i in 0:n { a[i] = i; }\n  var b = a;\n  \
                  b[n] = 1;\n  return a @ b;\n}";
    for level in LEVELS {
        let found = copies(&function(source, level).specialize(&[3i64.into()]).unwrap());
        let reason = "copies 800 bytes: line 5 changes the copy while the original is still needed";
        assert!(matches!(&found[..], [only] if only.contains(reason)), "-O{level}: {found:?}");
    }
}

#[test]
fn an_out_that_is_an_argument_is_updated_where_it_lies() {
    for level in LEVELS {
        let mark = function(&MARK.replace("mark", "f"), level);
        let mut a = array![0.0, 5.0, 0.0];
        let out = Out::new(0, a.view_mut());
        let arguments = [out.argument(), 2i64.into()];
        assert_eq!(copies(&mark.specialize(&arguments).unwrap()), [""; 0]);
        mark.call_into(&arguments, [out]).unwrap();
        assert_eq!(a, array![0.0, 5.0, 1.0]);
    }
}

#[test]
fn an_out_may_be_read_in_any_order_and_have_any_layout() {
    let start = Array2::from_shape_fn((70, 140), |(row, column)| ((row * 3 + column) % 7) as f64);
    let square = start.slice(s![.., ..;2]);
    for level in LEVELS {
        let f = function("def f(x) { return x @ x + transpose(x); }", level);
        let (mut packed, mut spread) = (square.to_owned(), start.clone());
        for view in [packed.view_mut(), spread.slice_mut(s![.., ..;2])] {
            let out = Out::new(0, view);
            f.call_into(&[out.argument()], [out]).unwrap();
        }
        assert_eq!(packed, square.dot(&square) + square.t());
        assert_eq!(spread.slice(s![.., ..;2]), packed);
        assert_eq!(spread.slice(s![.., 1..;2]), start.slice(s![.., 1..;2]));
    }
}

#[test]
fn an_out_that_does_not_fit_is_refused_and_left_alone() {
    let double = function("def f(x) { return x * 2; }", 3);
    let (given, mut short, mut narrow) = ([Argument::from(array![1.0, 2.0])], array![7.0], array![7f32, 7.0]);
    for out in [Out::new(0, short.view_mut()), Out::new(0, narrow.view_mut())] {
        assert_eq!(double.call_into(&given, [out]).unwrap_err().kind(), ErrorKind::Argument);
    }
    assert_eq!((short[0], narrow[0]), (7.0, 7.0));
    let mut fitting = Array1::<f64>::zeros(2);
    assert!(double.call_into(&given, [Out::new(1, fitting.view_mut())]).is_err());
    assert!(double.call(&[Out::new(0, fitting.view_mut()).argument()]).is_err());
}

#[test]
fn summing_bytes_makes_no_wide_copy_of_them() {
    let bytes = [Argument::of_type(toyc::Element::U8, &[100_000])];
    let code = function("def f(x) { return sum(x); }", 0).specialize(&bytes).unwrap();
    let dump = String::from_utf8(code.emit(toyc::Output::MlirAffine).unwrap()).unwrap();
    assert!(dump.contains("100000xi8") && !dump.contains("100000xi64"), "{dump}");
}
