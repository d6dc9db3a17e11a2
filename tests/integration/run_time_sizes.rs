//! Sizes that are known only at run time: one compilation is right at every length.

use std::sync::Arc;
use toyc::ndarray::{ArrayD, IxDyn, array};
use toyc::{Argument, Element, ErrorKind, Options, Output, Program, Specialization};

const LEVELS: [u8; 3] = [0, 1, 3];
/// Around the widths of vectors, and the sides of tiles.
const SHORT: [usize; 21] = [0, 1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65];
/// Around the strips of sums and filters, and long enough for threads.
const LONG: [usize; 13] = [127, 128, 129, 511, 512, 513, 2047, 2048, 2049, 4095, 4097, 65537, 300_001];

fn compiled(source: &str, level: u8, arguments: &[Argument]) -> Arc<Specialization> {
    let options = Options { level, threads: Some(3), ..Options::default() };
    let code = Program::compile_with("t.toy", source, options)
        .and_then(|it| it.function("f")?.specialize(arguments));
    code.unwrap_or_else(|error| panic!("{error}"))
}

/// Small whole numbers, so that no sum rounds.
fn data(shape: &[usize]) -> Argument<'static> {
    let mut random = fastrand::Rng::with_seed(shape.iter().sum::<usize>() as u64);
    ArrayD::from_shape_simple_fn(IxDyn(shape), || f32::from(random.i8(-4..5))).into()
}

/// Compiles `f` once at each level, and compares it with the reference for each set of shapes.
#[track_caller]
fn is_right_for(source: &str, cases: impl IntoIterator<Item = Vec<Vec<usize>>>) {
    let cases: Vec<Vec<_>> =
        cases.into_iter().map(|shapes| shapes.iter().map(|it| data(it)).collect()).collect();
    let codes = LEVELS.map(|level| compiled(source, level, &cases[0]));
    for (number, arguments) in cases.iter().enumerate() {
        let expected = codes[0].interpret(arguments, &mut Vec::new()).unwrap();
        for (level, code) in LEVELS.iter().zip(&codes) {
            assert!(code.call(arguments).unwrap() == expected, "case {number} at -O{level}");
        }
    }
}

#[track_caller]
fn is_right_for_vectors(body: &str) {
    let source = format!("def f(x: f32<?N>) {{ {body} }}");
    is_right_for(&source, SHORT.iter().chain(&LONG).map(|&length| vec![vec![length]]));
}

fn pairs() -> impl Iterator<Item = (usize, usize)> {
    let sides = [0, 1, 3, 8, 17, 33, 64, 131];
    sides
        .into_iter()
        .flat_map(move |rows| sides.map(|columns| (rows, columns)))
        .chain([(700, 301), (2, 5000)])
}

#[test]
fn vectors_of_every_length() {
    is_right_for_vectors(
        "return x * 2 + x[::-1], sum(x), cumsum(x), x[::3], u8(x + 4) + 1, arange(N) * N, concat(x, [1], x);",
    );
}

#[test]
fn masks_of_every_length() {
    is_right_for_vectors(
        "var y = x;
         y[y < 0] = 9;
         y[x == 2] += x[x == 2][::-1];
         return y, x[x > 0], x[x > 9], i16(x)[x != 1], arange(N)[x > 3], sum(x[x > 0] * y[x > 0]);",
    );
}

#[test]
fn matrices_of_every_shape() {
    let source = "def f(a: f32<?M, ?N>) {
      var flat = reshape(a, [-1]);
      return transpose(a) + 1, sum(a, axis=0), sum(a, axis=1), a[sum(a, axis=1) > 0], a[a > 0], flat[::2];
    }";
    is_right_for(source, pairs().map(|(rows, columns)| vec![vec![rows, columns]]));
}

#[test]
fn products_of_every_shape() {
    let source =
        "def f(a: f32<?M, ?K>, b: f32<K, ?N>) { return a @ b, transpose(a) @ a, a @ sum(b, axis=1); }";
    let depths = [0, 1, 7, 40, 513].into_iter().cycle();
    let shapes =
        pairs().zip(depths).map(|((rows, columns), depth)| vec![vec![rows, depth], vec![depth, columns]]);
    is_right_for(source, shapes);
}

#[test]
fn a_variable_grows_and_shrinks() {
    let source = "struct Log { var items: f32<?>; var count; }
    def f(x: f32<?N>) {
      var back: f32<?> = zeros([0], f32);
      var front = back;
      var rows: f32<?, 2> = zeros([0, 2], f32);
      Log log = {back, 0};
      for i in 0:N {
        var before = back;
        back = concat(back, [x[i]]);
        if x[i] > 0 { front = concat([x[i], sum(before)], front); }
        if x[i] == 0 && shape(front)[0] > 0 { front = front[1:]; }
        rows = concat(rows, [[x[i], f32(i)]]);
        log.items = concat(log.items, back[i:]);
      }
      return back, front, rows, log.items;
    }";
    is_right_for(source, SHORT.iter().chain(&[600]).map(|&length| vec![vec![length]]));
}

#[test]
fn a_copy_that_a_loop_resizes_leaves_its_source_alone() {
    let body = "var a = x; var b = concat(x, [0]);
                for i in 0:3 { a = b; a[0] += 1; b = concat(b, a[:1]); }
                return a, b;";
    is_right_for_vectors(body);
}

/// The text of the error for vectors of these lengths, which is the same everywhere.
#[track_caller]
fn failure(body: &str, lengths: [usize; 2]) -> String {
    let source = format!("def f(x: f32<?N>, y: f32<?M>) {{\n{body}\n}}");
    let arguments = lengths.map(|length| data(&[length]));
    let codes = LEVELS.map(|level| compiled(&source, level, &arguments));
    let expected = codes[0].interpret(&arguments, &mut Vec::new()).unwrap_err();
    assert_eq!((expected.kind(), expected.location().unwrap().line), (ErrorKind::Run, 2), "{expected}");
    for code in codes {
        let error = code.call(&arguments).unwrap_err();
        assert_eq!((error.message(), error.location().unwrap().line), (expected.message(), 2));
    }
    expected.message().into()
}

#[test]
fn lengths_that_do_not_fit_are_located_errors() {
    assert_eq!(failure("return x + y;", [3, 1]), "lengths 3 and 1 differ");
    assert_eq!(failure("return x @ y;", [0, 2]), "lengths 0 and 2 differ");
    assert_eq!(failure("return sum(x[y > 0]);", [4, 5]), "lengths 4 and 5 differ");
    assert!(failure("return zeros([N - M]);", [1, 3]).contains("-2"));
    assert!(failure("return zeros([N << 30, M << 30]);", [64, 64]).contains("over the limit"));
    assert!(failure("return reshape(x, [M, 2]);", [5, 2]).contains("reshape"));
    assert!(failure("return max(x[x > 9]);", [5, 2]).contains("no elements"));
}

#[test]
fn a_check_in_a_loop_that_never_runs_does_not_fail() {
    let source = "def f(x: f32<?N>, y: f32<?M>) {
      var small = ones([4], f32);
      for i in 0:N - 9 { x += y; }
      if N <= 4 { x += small[:N]; }
      return x, sum(x[:N] * 2);
    }";
    is_right_for(source, [[3, 5], [9, 2], [12, 12]].map(|[x, y]| vec![vec![x], vec![y]]));
}

fn optimised_dump(source: &str) -> String {
    let code = compiled(source, 3, &[Argument::of_type(Element::F32, &[5])]);
    String::from_utf8(code.emit(Output::MlirAffine).unwrap()).unwrap()
}

#[test]
fn equal_sizes_need_no_check() {
    let dump =
        optimised_dump("def f(x: f32<?N>) { var y = exp(x) + arange(N, f32); return sum(x * y[::-1]); }");
    assert!(!dump.contains("differ"), "{dump}");
}

#[test]
fn a_mask_that_feeds_a_reduction_or_an_assignment_makes_no_list() {
    for body in ["return max(x[x > 0] * 2);", "x[x < 0] *= 2; return x;"] {
        let dump = optimised_dump(&format!("def f(x: f32<?>) {{ {body} }}"));
        assert!(dump.contains("vector<") && !dump.contains("xi64>"), "{dump}");
    }
}

#[test]
fn a_variable_that_grows_is_copied_only_when_it_is_full() {
    let steps = [
        "a = concat(a, [x[i]]);",
        "a = concat([x[i]], a);",
        "a = concat(a, [f64(i) / 3]);",
        "var k = i % 2; a = concat(a[k:], a[:k], [1]);",
        "a = concat(a[1:], [x[i], x[i]]);",
        "a = concat(a, x[i:i + 1], a[:minimum(i, 1)]); a = a[1:];",
        "a = concat(a, [x[i], 0]); if x[i] > 0 { a = a[:shape(a)[0] - 1]; }",
    ];
    for step in steps {
        let source =
            format!("def f(x: f32<?N>) {{\nvar a = concat(x, [1]);\nfor i in 0:N {{ {step} }}\nreturn a; }}");
        is_right_for(&source, [0, 1, 2, 100].map(|length| vec![vec![length]]));
        for level in LEVELS {
            let report = compiled(&source, level, &[data(&[4])]).explain().unwrap();
            let has_copy = ["is still needed", "line 3 needs"].iter().any(|reason| report.contains(reason));
            assert!(!has_copy, "-O{level}: {report}");
        }
    }
}

#[test]
fn a_variable_that_has_shrunk_gives_up_its_memory() {
    // Each unfinished call would hold 8 MB, which is past the limit on recursion.
    let source = "def f(x: f32<?N>) -> f32 {
      if N == 0 { return 0; }
      var a = zeros([2000000 + N], f32);
      var rest = f32(0);
      for i in 0:2 {
        if i == 0 { a = a[:N]; } else { rest = f(x[1:]); }
      }
      return rest + a[0] + x[0];
    }";
    assert!(compiled(source, 1, &[data(&[0])]).call(&[data(&[300])]).is_ok());
}

#[test]
fn an_argument_can_ask_for_run_time_axes() {
    let any_rows = Argument::of_type(Element::F64, &[0, 2]).with_run_time_axes(&[0]);
    let code = compiled("def f(x) { return sum(x, axis=1); }", 3, &[any_rows]);
    let totals = code.call(&[array![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]].into()]).unwrap().remove(0);
    assert_eq!(totals.into_array::<f64>(), Some(array![3.0, 7.0, 11.0].into_dyn()));
    assert_eq!(code.call(&[array![[1.0, 2.0, 3.0]].into()]).unwrap_err().kind(), ErrorKind::Argument);
}
