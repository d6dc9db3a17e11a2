//! The REPL, on piped input and on a terminal.

use crate::workshop::{Workshop, outcome};
use nix::pty::{Winsize, openpty};
use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::process::Child;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

/// Standard output, standard error and the exit status of a session.
fn session(input: &str) -> (String, String, Option<i32>) {
    let workshop =
        Workshop::with(&[("input", input), ("lib.toy", "const N = 2; def unit() { return eye(N); }")]);
    let output = outcome(workshop.command("toyc --repl").stdin(File::open(workshop.path("input")).unwrap()));
    let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (printed, said, output.status.code())
}

#[track_caller]
fn printed(input: &str) -> String {
    let (printed, said, status) = session(input);
    assert_eq!((said.as_str(), status), ("", Some(0)));
    printed
}

#[test]
fn definitions_persist_and_may_be_replaced() {
    let input = "const K = 1;\r\n\
                 def inner(x)\n{\n  # a stray ) in a comment\n\n  return x * 2;\n}\n\
                 def outer(x) { return inner(x) + K; }\n\
                 var a = arange(3)\n\
                 outer(a)\n\
                 def inner(x) { return x * 10; }\n\
                 const K = K + 1; a[0] = 5; outer(a);\n\
                 var a = \"text\"\n\
                 a\n\
                 import \"lib.toy\";\n\
                 i64(sum(unit()))";
    assert_eq!(printed(input), "1 3 5 \n52 12 22 \ntext\n2\n");
}

#[test]
fn a_variable_keeps_its_run_time_axes() {
    let input =
        "var a = arange(5)\nvar odd = a[a % 2 == 1]\n:type odd\nodd = concat(odd, [9])\nodd\n:type odd";
    assert_eq!(printed(input), "i64<?>\n1 3 9 \ni64<?>\n");
}

#[test]
fn closures_and_structs_persist() {
    let input = "var k = i32(5)\nvar add = |x| x + k\nk = 0\nadd(k + 1)\n\
                 struct P { var x; var f; }\nP p = {k, add}\np.x += 2\np.f(p.x)\np\n";
    assert_eq!(printed(input), "6\n7\n.x = 2\n.f = the function `closure`\n");
}

#[test]
fn an_error_loses_nothing() {
    let input = "var a = arange(2)\nfor i in 0:3 { a[i] = 9; }\nvar a = nope\nvar = (]\nreturn 1\n:what\na\nexit(4)\na";
    let (printed, said, status) = session(input);
    assert_eq!((printed.as_str(), status), ("0 1 \n", Some(4)));
    assert_eq!(said.matches("error: ").count(), 5, "{said}");
    assert!(said.starts_with("<input 2>:1:"), "{said}");
}

#[test]
fn commands_show_types_stages_and_times() {
    assert_eq!(
        printed("var a = ones([2, 3], f32)\n:type a @ transpose(a)\n:vars\n:quit\n1"),
        "f32<2, 2>\na: f32<2, 3>\n"
    );
    let shown = printed("var a = arange(3)\n:mlir a + 1\n:llvm a[0] = 7\n:time a");
    for part in ["toy.add", "define ", "0 1 2 \ncompile "] {
        assert!(shown.contains(part), "{shown}");
    }
}

/// The user's side of a pseudo-terminal.
struct Terminal {
    keyboard: File,
    screen: Receiver<u8>,
}

impl Terminal {
    /// Runs toyc with a new terminal as its controlling one, so that Ctrl-C sends it a signal.
    fn start(workshop: &Workshop) -> (Child, Self) {
        let pty = openpty(&Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let stream = || pty.slave.try_clone().unwrap();
        let mut command = workshop.command("setsid --ctty --wait");
        command.arg(env!("CARGO_BIN_EXE_toyc")).env("HOME", workshop.path("")).env("TERM", "xterm");
        let toyc = command.stdin(stream()).stdout(stream()).stderr(stream()).spawn().unwrap();
        (toyc, Self::new(pty.master.into()))
    }

    fn new(keyboard: File) -> Self {
        let (sender, screen) = mpsc::channel();
        let shown = BufReader::new(keyboard.try_clone().unwrap());
        std::thread::spawn(move || {
            shown.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte))
        });
        Self { keyboard, screen }
    }

    fn wait_for(&self, text: &str) {
        let mut shown = Vec::new();
        while !shown.ends_with(text.as_bytes()) {
            let next = self.screen.recv_timeout(Duration::from_secs(120));
            shown.push(
                next.unwrap_or_else(|_| panic!("no {text:?} in {:?}", String::from_utf8_lossy(&shown))),
            );
        }
    }

    fn enter(&mut self, prompt: &str, keys: &str, answer: &str) {
        self.wait_for(prompt);
        self.keyboard.write_all(format!("{keys}\r").as_bytes()).unwrap();
        self.wait_for(answer);
    }
}

#[test]
fn a_terminal_has_editing_and_history() {
    const CTRL_A: &str = "\x01";
    const UP: &str = "\x1b[A";
    let workshop = Workshop::with(&[]);
    let (mut toyc, mut terminal) = Terminal::start(&workshop);
    terminal.enter("toy> ", "def f(x) {", "\n");
    terminal.enter("...> ", "return x * 6; }", "\n");
    terminal.enter("toy> ", &format!("(7){CTRL_A}f"), "42.0: f64");
    terminal.enter("toy> ", &format!("{UP} + 1"), "43.0: f64");
    terminal.enter("toy> ", ":quit", "\n");
    assert!(toyc.wait().unwrap().success());
    assert!(fs::read_to_string(workshop.path(".toyc_history")).unwrap().contains("f(7) + 1"));
}

#[test]
fn a_terminal_completes_and_shows_values_to_be_read() {
    let workshop = Workshop::with(&[("shapes.toy", "struct Box { var width; var height; }")]);
    let (mut toyc, mut terminal) = Terminal::start(&workshop);
    terminal.enter("toy> ", ":lo\t sha\t", "shapes.toy");
    terminal.enter("toy> ", "Box crate = {3e-8, arange(1000)}", "\n");
    terminal.enter("toy> ", "cra\t.w\t", "3e-8: f64");
    terminal.enter("toy> ", "cumsu\t(crate.h\t)", "i64<1000>\r\n0  1  3  ...  497503  498501  499500");
    terminal.enter("toy> ", "u16([1, 65535]) * 1", "u16<2>\r\n1  65535");
    terminal.enter("toy> ", "1.5 - 2j", "1.5-2.0j: c128");
    terminal.enter("toy> ", ":q", "\n");
    assert!(toyc.wait().unwrap().success());
}

#[test]
fn a_terminal_answers_as_the_manual_shows() {
    let workshop = Workshop::with(&[]);
    let (mut toyc, mut terminal) = Terminal::start(&workshop);
    for line in crate::manual::block_with("docs/command-line.md", "text", "toy> ").lines().chain(["toy> :q"])
    {
        match line.split_at(5) {
            (prompt @ ("toy> " | "...> "), typed) => terminal.enter(prompt, typed, "\n"),
            _ => terminal.wait_for(&format!("{line}\r\n")),
        }
    }
    assert!(toyc.wait().unwrap().success());
}

#[test]
fn help_shows_usage_and_comments() {
    let shown =
        printed("def twice(x) { return 2 * x; }\nvar v = 1\n:help twice\n:help std\n:help where\n:help v");
    for part in [
        "def twice(x)\n",
        "std(x, const axis=none",
        "  The standard deviation",
        "where(condition, a, b)",
        "v: f64",
    ] {
        assert!(shown.contains(part), "{shown}");
    }
    assert!(session(":help lenn").1.contains("did you mean `len`?"));
}

#[test]
fn data_files_load_into_variables() {
    let source = "struct P { var w; var b; } def main() { P p = {eye(2, f32), u16([7])}; return p; }";
    let input = ":load a.toy\n:load p = p.npz\n:load w = p.npz:w\nP own = p\nsum(own.w + w)\np.b * 2\n:help P\n:load p.npz\n:load q = none.npy\n:vars";
    let workshop = Workshop::with(&[("a.toy", source), ("input", input)]);
    workshop.run("toyc a.toy --out p.npz");
    let output = outcome(workshop.command("toyc --repl").stdin(File::open(workshop.path("input")).unwrap()));
    let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(
        printed.contains("w: f32<2, 2>\n4.000000\n14 \nstruct P\n") && !printed.contains("q:"),
        "{printed}"
    );
    assert!(said.contains("`:load x = p.npz`") && said.contains("cannot read none.npy"), "{said}");
}

#[test]
fn ctrl_c_stops_running_code_and_keeps_the_session() {
    const CTRL_C: &[u8] = b"\x03";
    let workshop = Workshop::with(&[]);
    let (mut toyc, mut terminal) = Terminal::start(&workshop);
    terminal.enter("toy> ", "var a = arange(1000000)", "\n");
    for _ in 0..2 {
        terminal.enter("toy> ", "a += 1; println(a[5] * 7000); while true { a += 1; }", "42000");
        terminal.keyboard.write_all(CTRL_C).unwrap();
        terminal.wait_for("stopped");
    }
    terminal.enter("toy> ", "sum(a)", "499999500000");
    terminal.enter("toy> ", "exit(3)", "\n");
    assert_eq!(toyc.wait().unwrap().code(), Some(3));
}
