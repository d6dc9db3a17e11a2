//! Runs a function with MLIR's own tools, which share no code with toyc's reader and optimiser.

use super::generator::{Function, Layout};
use crate::workshop::{Workshop, outcome};
use std::fs::{self, File};

/// Each access is checked against its array's bounds, so that a fault of the generator is not taken for toyc's.
const PASSES: &str = "--lower-affine --generate-runtime-verification --convert-scf-to-cf --convert-arith-to-llvm \
                      --convert-to-llvm --reconcile-unrealized-casts";

/// The bytes of each result, with LLVM at this optimisation level.
pub fn results(function: &Function, level: u8) -> Vec<Vec<u8>> {
    let workshop = Workshop::with(&[("driver.mlir", &(function.source.clone() + &driver(function)))]);
    let inputs: Vec<_> = function.parameters.iter().map(|parameter| parameter.data()).collect();
    fs::write(workshop.path("inputs"), inputs.concat()).unwrap();
    workshop.run(&format!("mlir-opt driver.mlir {PASSES} -o lowered.mlir"));

    let mut runner =
        workshop.command(&format!("mlir-runner lowered.mlir -O{level} --entry-point-result=void"));
    let output = outcome(runner.stdin(File::open(workshop.path("inputs")).unwrap()));
    assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&output.stderr), function.source);
    let mut rest = &output.stdout[..];
    function.results().map(|layout| rest.split_off(..layout.bytes()).unwrap().to_vec()).collect()
}

/// A `main` that reads the arguments from standard input, and writes the results to standard output.
fn driver(function: &Function) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    let (mut arguments, mut types, mut results) = (Vec::new(), Vec::new(), Vec::new());
    for (position, &element) in function.returned.iter().enumerate() {
        let (name, layout) = (format!("%returned{position}"), Layout { element, shape: Vec::new() });
        after += &format!("{name} = memref.alloc() : {layout}\n");
        after += &format!("memref.store %result{position}, {name}[] : {layout}\n");
        after += &transfer("write", &name, &layout);
        results.push(format!("%result{position}"));
    }
    for parameter in &function.parameters {
        let (name, layout) = (&parameter.name, &parameter.layout);
        before += &format!("{name} = memref.alloc() : {layout}\n{}", transfer("read", name, layout));
        if parameter.is_memref {
            arguments.push(name.clone());
        } else {
            before += &format!("{name}.value = memref.load {name}[] : {layout}\n");
            arguments.push(format!("{name}.value"));
        }
        if parameter.is_written {
            after += &transfer("write", name, layout);
        }
        types.push(parameter.spelling());
    }
    let returned: Vec<_> = function.returned.iter().map(ToString::to_string).collect();
    let assigned = if results.is_empty() { String::new() } else { results.join(", ") + " = " };
    let [arguments, types, returned] = [arguments, types, returned].map(|list| list.join(", "));
    format!(
        "func.func private @read(index, index, index) -> index
         func.func private @write(index, index, index) -> index
         func.func @main() {{
           %read.file = arith.constant 0 : index
           %write.file = arith.constant 1 : index
           {before}{assigned}func.call @kernel({arguments}) : ({types}) -> ({returned})
           {after}return
         }}"
    )
}

/// A call of the C library's `read` or `write` on a whole memref.
fn transfer(call: &str, memref: &str, layout: &Layout) -> String {
    let (prefix, bytes) = (format!("{memref}.{call}"), layout.bytes());
    format!(
        "{prefix}.address = memref.extract_aligned_pointer_as_index {memref} : {layout} -> index
         {prefix}.bytes = arith.constant {bytes} : index
         func.call @{call}(%{call}.file, {prefix}.address, {prefix}.bytes) : (index, index, index) -> index\n"
    )
}
