//! What compiling keeps, and how much address space it takes.

use crate::workshop::{Workshop, outcome, succeed};
use std::process::Command;
use std::sync::{Arc, mpsc};
use std::{io, thread};
use toyc::ndarray::{Array1, arr0};
use toyc::{Argument, Element, Options, Program};

const MODES: [&str; 3] = ["-emit=reference", "-emit=jit", "-opt"];

/// As under `ulimit -v 1000000`.
fn in_a_gigabyte(shop: &Workshop, options: &str) -> Command {
    let mut command = shop.command("prlimit --as=1024000000");
    command.arg(env!("CARGO_BIN_EXE_toyc")).args(options.split_whitespace());
    command
}

#[test]
fn a_gigabyte_of_address_space_is_enough_for_a_recursion() {
    let source = "def depth(n: i64) -> i64 { if n == 0 { return 0; } return depth(n - 1) + 1; }
                  def main() { println(depth(20000)); }";
    let shop = Workshop::with(&[("t.toy", source)]);
    for mode in MODES {
        assert_eq!(succeed(&mut in_a_gigabyte(&shop, &format!("t.toy {mode}"))), "20000\n", "{mode}");
    }
}

#[test]
fn what_is_too_deep_for_a_gigabyte_gets_a_located_error() {
    let constants: String = (0..300_000).map(|n| format!("const C{n} = C{} + 1;\n", n + 1)).collect();
    let runaway = "def f(n: i64) -> i64 { return f(n + 1) ^ f(n + 2); } def main() { print(f(0)); }";
    for (source, modes, expected) in [
        (format!("{constants} const C300000 = 0; def main() {{}}"), &MODES[..1], "nest too deeply"),
        (runaway.into(), &MODES[..], "the recursion is too deep"),
    ] {
        let shop = Workshop::with(&[("t.toy", &source)]);
        for mode in modes {
            let output = outcome(&mut in_a_gigabyte(&shop, &format!("t.toy {mode}")));
            let said = String::from_utf8_lossy(&output.stderr);
            assert!(said.starts_with("t.toy:") && said.contains(expected), "{mode}: {said:.500}");
        }
    }
}

#[test]
fn a_stack_that_cannot_be_had_is_an_error() {
    let shop =
        Workshop::with(&[("t.toy", &format!("def main(x: i64) {{ print(x{}); }}", " + x".repeat(99_000)))]);
    let output = outcome(&mut in_a_gigabyte(&shop, "t.toy -emit=reference --arg x=1"));
    assert!(output.stderr.starts_with(b"error: cannot allocate a stack"), "{output:?}");
}

#[test]
fn the_longest_chain_is_parsed_run_and_dropped_on_a_small_stack() {
    let host = || {
        let chain = " + x".repeat(99_990);
        assert!(
            Program::compile(&format!("def f(x) {{ return x{chain} +; }}")).unwrap_err().location().is_some()
        );
        let function =
            Program::compile(&format!("def f(x) {{ return x{chain}; }}")).unwrap().function("f").unwrap();
        let one = [1i64.into()];
        let mut results = function.specialize(&one).unwrap().interpret(&one, &mut io::sink()).unwrap();
        assert_eq!(results.remove(0).into_array(), Some(arr0(99_991i64).into_dyn()));
    };
    thread::Builder::new().stack_size(128 << 10).spawn(host).unwrap().join().unwrap();
}

/// Holds up the call that prints to it, until told to go on.
struct Gate(mpsc::Sender<()>, mpsc::Receiver<()>);

impl io::Write for Gate {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(()).unwrap();
        self.1.recv().map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_function_forgets_its_oldest_shapes_but_frees_none_that_is_running() {
    let options = Options { level: 0, ..Options::default() };
    let program = Program::compile_with("t.toy", "def f(x) { println(1); return sum(x); }", options).unwrap();
    let function = program.function("f").unwrap();
    let of_length = |length| function.specialize(&[Argument::of_type(Element::F64, &[length])]).unwrap();
    let [running, idle, in_use] = [1, 2, 3].map(|length| Arc::downgrade(&of_length(length)));

    let ((has_printed, wait), (go_on, gate)) = (mpsc::channel(), mpsc::channel());
    let code = running.upgrade().unwrap();
    let ones = [Array1::<f64>::ones(1).into()];
    let caller = thread::spawn(move || code.call_capturing(&ones, &mut Gate(has_printed, gate)));
    wait.recv().unwrap();
    for length in 4..600 {
        of_length(length);
        of_length(3);
    }
    assert_eq!([&running, &idle, &in_use].map(|it| it.strong_count()), [1, 0, 1]);
    go_on.send(()).unwrap();
    assert_eq!(caller.join().unwrap().unwrap().remove(0).into_array(), Some(arr0(1.0).into_dyn()));
    assert_eq!(running.strong_count(), 0);
}
