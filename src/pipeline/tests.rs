//! The back end and the runtime, on hand-written IR of the `mlir-affine` stage.

use super::*;
use crate::model::{Stop, Tensor, Value};
use crate::runtime::{CallOptions, Function, Leaf};
use ndarray::array;

struct Case {
    sources: Sources,
    file: FileId,
    options: Options,
}

impl Case {
    fn new(text: &str, level: u8) -> Self {
        let mut sources = Sources::default();
        let file = sources.add("t.mlir", text);
        let options = Options {
            in_place: Vec::new(),
            level,
            debug: false,
            target: Target::host(),
            flags: MlirFlags::default(),
            filter: TraceFilter::default(),
            skipped: Vec::new(),
        };
        Self { sources, file, options }
    }

    fn job(&self) -> Job<'_> {
        let input = Input::Mlir { file: self.file, entry: "main" };
        Job { input, sources: &self.sources, options: &self.options, links: &[] }
    }

    fn first_line(&self, error: &Diagnostic) -> String {
        self.sources.render(error).lines().next().unwrap().to_owned()
    }

    fn refusal(&self) -> String {
        self.first_line(
            &self.job().jit().and_then(|code| code.load(&[])).err().expect("the module is refused"),
        )
    }

    /// What the program printed, followed by how it stopped, if it did.
    fn outcome(&self, function: &Function, arguments: &[Leaf]) -> String {
        let mut printed = Vec::new();
        let ending = match function.call(
            arguments,
            CallOptions { threads: Some(3), capture: Some(&mut printed), ..Default::default() },
        ) {
            Ok(_) => String::new(),
            Err(Stop::Exit(code)) => format!("exit {code}"),
            Err(Stop::Error(error)) => self.first_line(&error),
        };
        String::from_utf8(printed).unwrap() + &ending
    }

    fn run(&self) -> String {
        self.outcome(&self.job().jit().unwrap().load(&[]).unwrap(), &[])
    }
}

/// Also checks that the `mlir-llvm` dump, read back in, prints the same.
#[track_caller]
fn assert_prints(text: &str, expected: &str) {
    for level in [0, 3] {
        let case = Case::new(text, level);
        assert_eq!(case.run(), expected, "at level {level}");
        if !expected.contains("error") {
            assert_eq!(Case::new(&case.job().dump(Stage::Llvm).unwrap(), level).run(), expected);
        }
    }
}

#[test]
fn each_element_type_prints_in_its_own_way() {
    let text = r#"
        memref.global "private" constant @floats : memref<2x2xf32> = dense<[[1.5, 0xFFC00000], [0xFF800000, -0.0]]>
        memref.global "private" constant @bytes : memref<2xi8> = dense<[0, -1]>
        memref.global "private" constant @empty : memref<2x0xi16> = dense<>
        func.func @main() {
          %floats = memref.get_global @floats : memref<2x2xf32>
          %bytes = memref.get_global @bytes : memref<2xi8>
          %empty = memref.get_global @empty : memref<2x0xi16>
          %least = arith.constant -9223372036854775808 : i64
          %text = toy.string_address "%n" : i64
          toy.print %floats : memref<2x2xf32>
          toy.print %bytes : memref<2xi8>
          toy.print %bytes {element = "u8"} : memref<2xi8>
          toy.print %bytes {element = "bool"} : memref<2xi8>
          toy.print %empty : memref<2x0xi16>
          toy.print %least {bare} : i64
          toy.print_string %text
          return
        }"#;
    assert_prints(text, "1.500000 nan \n-inf -0.000000 \n0 -1 0 255 false true \n\n-9223372036854775808%n");
}

#[test]
fn functions_may_share_the_names_of_cs() {
    let text = r#"
        func.func private @root(f64) -> f64 attributes {toy.extern = "erf"}
        func.func private @printf(%x: f64) -> f64 {
          %0 = math.erf %x : f64
          %1 = func.call @root(%x) : (f64) -> f64
          %2 = arith.addf %0, %1 : f64
          return %2 : f64
        }
        func.func @main() {
          %x = arith.constant 0.5 : f64
          %y = func.call @printf(%x) : (f64) -> f64
          toy.print %y : f64
          return
        }"#;
    assert_prints(text, "1.041000 ");
}

#[test]
fn masked_lanes_touch_no_memory() {
    let text = r#"
        memref.global "private" constant @table : memref<3xi32> = dense<[10, 20, 30]>
        func.func @main() {
          %table = memref.get_global @table : memref<3xi32>
          %out = memref.alloc() : memref<3xi32>
          %zero = arith.constant 0 : index
          %mask = arith.constant dense<[true, true, true, false]> : vector<4xi1>
          %offsets = arith.constant dense<[2, 0, 1, 1000000000000]> : vector<4xindex>
          %none = arith.constant dense<0> : vector<4xi32>
          %0 = vector.gather %table[%zero][%offsets], %mask, %none
            : memref<3xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32> into vector<4xi32>
          vector.maskedstore %out[%zero], %mask, %0 : memref<3xi32>, vector<4xi1>, vector<4xi32>
          toy.print %out : memref<3xi32>
          %1 = vector.maskedload %table[%zero], %mask, %none : memref<3xi32>, vector<4xi1>, vector<4xi32> into vector<4xi32>
          vector.scatter %out[%zero][%offsets], %mask, %1 : memref<3xi32>, vector<4xindex>, vector<4xi1>, vector<4xi32>
          toy.print %out : memref<3xi32>
          memref.dealloc %out : memref<3xi32>
          return
        }"#;
    assert_prints(text, "30 10 20 20 30 10 ");
}

#[test]
fn a_small_buffer_that_outlives_its_iteration_is_not_shared_with_the_next() {
    let text = r#"
        func.func @main() {
          %one = arith.constant 1 : i64
          %four = arith.constant 4 : i64
          %first = memref.alloc() : memref<i64>
          memref.store %one, %first[] : memref<i64>
          %last = scf.for %i = %one to %four step %one iter_args(%old = %first) -> memref<i64> : i64 {
            %new = memref.alloc() : memref<i64>
            memref.store %i, %new[] : memref<i64>
            toy.print %old : memref<i64>
            memref.dealloc %old : memref<i64>
            scf.yield %new : memref<i64>
          }
          memref.dealloc %last : memref<i64>
          return
        }"#;
    assert_prints(text, "1 1 2 ");
}

#[test]
fn runaway_recursion_ends_even_as_a_tail_call() {
    let text = "func.func @main() {\n  func.call @main() : () -> ()\n  return\n}";
    assert_prints(text, "t.mlir:2:3: error: the recursion is too deep");
}

#[test]
fn a_failed_allocation_is_an_error() {
    let text = "func.func @main() {
          %all = memref.alloc() : memref<281474976710656xf64>
          toy.print %all : memref<281474976710656xf64>
          return
        }";
    assert_prints(text, "t.mlir:2:18: error: out of memory: cannot allocate 2251799813685248 bytes");
}

/// Each task adds its number to its own element, and task `bad` stops the program with `STOP`.
const TASKS: &str = r#"
    func.func @main(%bad: i64) attributes {toy.type = (tensor<i64>) -> ()} {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %seven = arith.constant 7 : index
      %none = arith.constant dense<0> : vector<7xi64>
      %sums = memref.alloc() : memref<7xi64>
      vector.store %none, %sums[%zero] : memref<7xi64>, vector<7xi64>
      scf.parallel (%task) = (%zero) to (%seven) step (%one) {
        %number = arith.index_cast %task : index to i64
        %scratch = memref.alloc() : memref<9000xi64>
        %stops = arith.cmpi eq, %number, %bad : i64
        scf.if %stops { STOP }
        %old = memref.load %sums[%task] : memref<7xi64>
        %new = arith.addi %old, %number : i64
        memref.store %new, %sums[%task] : memref<7xi64>
        memref.dealloc %scratch : memref<9000xi64>
      } FLAGS
      toy.print %sums : memref<7xi64>
      memref.dealloc %sums : memref<7xi64>
      return
    }"#;

#[test]
fn every_task_runs_once_and_any_may_stop_the_call() {
    let stops = [
        ("toy.fail \"task %lld\" (%number)", "t.mlir:13:25: error: task 5"),
        ("toy.exit %number : i64", "exit 5"),
    ];
    for (flags, (stop, ending)) in ["", "{toy.uneven}"].into_iter().zip(stops) {
        let case = Case::new(&TASKS.replace("STOP", stop).replace("FLAGS", flags), 3);
        let function = case.job().jit().unwrap().load(&[]).unwrap();
        let call_twice = || {
            assert_eq!(case.outcome(&function, &[Leaf::of(&[5i64], &[])]), ending);
            assert_eq!(case.outcome(&function, &[Leaf::of(&[-1i64], &[])]), "0 1 2 3 4 5 6 ");
        };
        std::thread::scope(|scope| drop([(); 3].map(|()| scope.spawn(call_twice))));
    }
}

const MIXED_RESULTS: &str = r#"
    func.func @main(%a: memref<2xf32>, %flag: i8, %text: i64, %out: memref<2xf32>) -> (i64, i8)
        attributes {toy.type = (!toy.struct<tensor<2xf32>, tensor<i1>>, !toy.string) -> (!toy.string, tensor<2xf32>, tensor<i1>)} {
      affine.for %i = 0 to 2 {
        %0 = affine.load %a[1 - %i] : memref<2xf32>
        affine.store %0, %out[%i] : memref<2xf32>
      }
      return %text, %flag : i64, i8
    }"#;

#[test]
fn leaves_of_every_kind_go_in_and_come_out() {
    let function = Case::new(MIXED_RESULTS, 0).job().jit().unwrap().load(&[]).unwrap();
    let arguments = [Leaf::of(&[1f32, 2.0], &[2]), Leaf::of(&[true], &[]), Leaf::text(c"é")];
    let expected = [
        Value::String("é".into()),
        Value::Tensor(array![2f32, 1.0].into()),
        Value::Tensor(Tensor::scalar(true)),
    ];
    assert_eq!(function.call(&arguments, CallOptions::default()).unwrap(), expected);

    let too_short = [Leaf::of(&[1f32], &[1]), arguments[1], arguments[2]];
    assert!(matches!(function.call(&too_short, CallOptions::default()), Err(Stop::Error(_))));
}

#[test]
fn what_cannot_be_lowered_is_refused_at_its_line() {
    let refusal = |line: &str| Case::new(&format!("func.func @main() {{\n{line}\nreturn\n}}"), 0).refusal();
    assert!(
        refusal("%0 = memref.alloc() : memref<2xf64, strided<[2]>>")
            .starts_with("t.mlir:2:6: error: memref<")
    );
    assert!(refusal("toy.fail \"%n\" ()").starts_with("t.mlir:2:1: error: the format"));
    assert!(
        refusal("%0 = toy.constant dense<1.0> : tensor<f64>")
            .starts_with("t.mlir:2:6: error: failed to legalize")
    );
    let mismatched = Case::new(&MIXED_RESULTS.replace("tensor<i1>>", "tensor<i32>>"), 0);
    assert_eq!(mismatched.refusal(), "t.mlir:2:5: error: the type of 'main' does not match its `toy.type`");
    let missing = Case::new("func.func private @no_such_symbol()\nfunc.func @main() { return }", 0);
    assert!(missing.refusal().starts_with("t.mlir:1:1: error: the C function 'no_such_symbol'"));
}

#[test]
fn a_long_functions_repeated_loops_are_compiled_once() {
    let step = "%sumN = scf.for %i = %zero to %count step %one iter_args(%sum = %sumP) -> i64 : i64 {
        %old = memref.load %cell[] : memref<i64>
        %new = arith.xori %old, %i : i64
        memref.store %new, %cell[] : memref<i64>
        %more = arith.addi %sum, %i : i64
        scf.yield %more : i64
      }\n";
    let numbered = |n: usize| step.replace('N', &n.to_string()).replace('P', &(n - 1).to_string());
    let steps: String = (1..=101).map(numbered).collect();
    let text = format!(
        "func.func @main(%count: i64) attributes {{toy.type = (tensor<i64>) -> ()}} {{
          %zero = arith.constant 0 : i64
          %one = arith.constant 1 : i64
          %sum0 = arith.addi %count, %zero : i64
          %cell = memref.alloc() : memref<i64>
          memref.store %zero, %cell[] : memref<i64>
          {steps}
          toy.print %sum101 : i64
          toy.print %cell : memref<i64>
          return
        }}"
    );
    let mut case = Case::new(&text, 3);
    // So that all the loops reach the back end alike.
    case.options.skipped = STEPS.iter().filter(|step| step.is_optional).map(|step| step.name).collect();
    assert_eq!(
        case.outcome(&case.job().jit().unwrap().load(&[]).unwrap(), &[Leaf::of(&[7i64], &[])]),
        "2128 7 "
    );
    let llvm = String::from_utf8(case.job().build(Artifact::LlvmIr).unwrap()).unwrap();
    assert_eq!(llvm.lines().filter(|line| line.starts_with("define") && line.contains(".nest")).count(), 1);
}
