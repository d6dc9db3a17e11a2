//! Whole runs of `toyc -opt`, at two sizes. Where time is linear in the program, the ratio is at most 3.

use crate::table::{Row, Table};
use criterion::Criterion;
use std::process::Command;

/// A program whose `main` takes a 2x2 matrix of ones and prints one number.
struct Case {
    source: String,
    prints: f64,
}

pub fn run(criterion: &mut Criterion) -> Table {
    let mut table = Table::new("compile and run", &["a third", "full size"]);
    time(&mut table.row(criterion, "a generic function and a struct"), "full size", small());
    let mut at_two_sizes = |name: &str, size: usize, case: fn(usize) -> Case| {
        let mut row = table.row(criterion, format!("{size} {name}"));
        time(&mut row, "a third", case(size.div_ceil(3)));
        time(&mut row, "full size", case(size));
    };
    at_two_sizes("chained operations", 3000, chain);
    at_two_sizes("elements in a literal", 100_000, literal);
    at_two_sizes("levels of f(f(x))", 20, doubling_calls);
    table
}

fn time(row: &mut Row, column: &str, case: Case) {
    let file = tempfile::NamedTempFile::with_suffix(".toy").unwrap();
    std::fs::write(&file, case.source).unwrap();
    let mut toyc = Command::new(env!("CARGO_BIN_EXE_toyc"));
    toyc.arg(file.path()).args(["-emit=jit", "-opt", "--no-cache", "--arg=x=[[1.0, 1.0], [1.0, 1.0]]"]);
    if let Some(output) = row.time(column, || toyc.output().expect("toyc starts")) {
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim().parse(), Ok(case.prints));
    }
}

/// Of the size and kind of the MLIR tutorial's examples.
fn small() -> Case {
    let source = "
        struct Pair { var left; var right; }
        def flipped_product(Pair pair) { return transpose(pair.left) * transpose(pair.right); }
        def main(x) {
          var numbers<2, 2> = [2, 3, 5, 7];
          Pair pair = {numbers, x};
          print(sum(flipped_product(pair)));
        }";
    Case { source: source.into(), prints: 17.0 }
}

fn chain(operations: usize) -> Case {
    let step = |n: usize| format!("var v{} = v{n} {} x;\n", n + 1, ["*", "+"][n % 2]);
    let steps: String = (0..operations).map(step).collect();
    let source = format!("def main(x) {{\nvar v0 = x;\n{steps}print(mean(v{operations}));\n}}");
    Case { source, prints: (1 + operations / 2) as f64 }
}

fn literal(elements: usize) -> Case {
    let numbers: Vec<usize> = (1..=elements).collect();
    let source = format!("def main(x) {{ var numbers = {numbers:?}; print(sum(numbers * x[0, 0])); }}");
    Case { source, prints: numbers.iter().sum::<usize>() as f64 }
}

fn doubling_calls(levels: usize) -> Case {
    let level = |n: usize| format!("def f{}(x) {{ return f{n}(f{n}(x)); }}\n", n + 1);
    let functions: String = (0..levels).map(level).collect();
    let main = format!("def main(x) {{ print(mean(f{levels}(x))); }}");
    let source = format!("def f0(x) {{ return x + 1; }}\n{functions}{main}");
    Case { source, prints: f64::from(1 + (1 << levels)) }
}
