//! `-g`, as gdb and llvm-dwarfdump see it.

use crate::workshop::{Workshop, succeed};

const PROGRAM: &str = "def scale(m, factor: i32) {
  var scaled = m * factor;
  var total = sum(scaled);
  return total;
}

def main() {
  var a = [[1, 2, 3], [4, 5, 6]];
  var large = ones([100000]);
  var name = \"toy\";
  var even = a[0] % 2 == 0;
  for i in 0:2 {
    var a = i + 10;
    println(a);
  }
  println(name, even, sum(large), scale(a, 2));
}
";

/// What gdb prints for these commands, one on each line.
fn debug(commands: &str) -> String {
    debug_program(PROGRAM, commands)
}

fn debug_program(program: &str, commands: &str) -> String {
    let shop = Workshop::with(&[("p.toy", program), ("commands", commands)]);
    shop.run("toyc p.toy -g -emit=exe -o p");
    succeed(shop.command("gdb -batch -nx -x commands ./p").env_remove("DEBUGINFOD_URLS"))
}

#[track_caller]
fn assert_in_order(session: &str, expected: &[&str]) {
    let mut rest = session;
    for text in expected {
        rest = rest.split_once(text).unwrap_or_else(|| panic!("no {text:?} where expected in:\n{session}")).1;
    }
}

#[test]
fn a_breakpoint_shows_arguments_locals_and_callers() {
    let session =
        debug("break p.toy:4\nrun\ninfo args\ninfo locals\nbt\nup\nprint a\nprint large[99999]\nprint even");
    assert_in_order(
        &session,
        &[
            "m = {{1, 2, 3}, {4, 5, 6}}\nfactor = 2\n",
            "scaled = {{2, 4, 6}, {8, 10, 12}}\ntotal = 42\n",
            "#0  scale (",
            "in main () at p.toy:16",
            "$1 = {{1, 2, 3}, {4, 5, 6}}\n$2 = 1\n$3 = {false, true, false}\n",
        ],
    );
}

#[test]
fn a_breakpoint_on_a_function_comes_after_its_arguments_arrive() {
    let session = debug("break scale\nrun\nprint m[1][2]");
    assert_in_order(&session, &["factor=2) at p.toy:2\n", "$1 = 6"]);
}

#[test]
fn next_moves_forward_through_the_lines() {
    let session = debug(&format!("break p.toy:9\nrun\n{}", "next\n".repeat(10)));
    let lines: Vec<u32> = session.lines().filter_map(|line| line.split_once('\t')?.0.parse().ok()).collect();
    assert_eq!(lines, [9, 10, 11, 12, 13, 14, 12, 13, 14, 12, 16], "{session}");
}

#[test]
fn an_inner_variable_hides_an_outer_one() {
    let session = debug("break p.toy:14\nrun\ncontinue\nprint i\nprint a\ndelete\nuntil 16\nprint a[1]");
    assert_in_order(&session, &["$1 = 1\n$2 = 11\n", "$3 = {4, 5, 6}"]);
}

#[test]
fn debug_information_is_valid_changes_nothing_and_comes_only_on_request() {
    let shop = Workshop::with(&[("p.toy", PROGRAM)]);
    let expected = shop.run("toyc p.toy -emit=reference");
    for level in ["-O0", "-opt"] {
        shop.run(&format!("toyc p.toy {level} -g -emit=exe -o with"));
        assert!(shop.run("llvm-dwarfdump --verify with").contains("No errors"));
        assert!(shop.run("llvm-dwarfdump with").contains("DW_TAG_subprogram"));
        assert_eq!(shop.run("./with"), expected);
        assert_eq!(shop.run(&format!("toyc p.toy {level} -g -emit=jit")), expected);

        shop.run(&format!("toyc p.toy {level} -emit=exe -o without"));
        assert!(!shop.run("llvm-readelf --sections without").contains(".debug"));
    }
}

#[test]
fn a_tensor_is_shown_with_its_lengths_of_the_moment() {
    let program = "def main() {
      var a = reshape(arange(6), [3, 2]);
      var rows = a[a[:, 0] > 0];
      for i in 0:2 {
        rows = concat(rows, [[i, i]]);
        println(sum(rows));
      }
      println(sum(rows));
    }";
    let session = debug_program(program, "break 4\nbreak 8\nrun\nprint rows\ndelete 1\ncontinue\nprint rows");
    assert_in_order(&session, &["$1 = {{2, 3}, {4, 5}}\n", "$2 = {{2, 3}, {4, 5}, {0, 0}, {1, 1}}\n"]);
}

#[test]
fn library_code_whose_loops_make_calls_can_be_described() {
    let shop = Workshop::with(&[("p.toy", "def main() { print(sort(i64([3]), 0)); }")]);
    assert_eq!(shop.run("toyc p.toy -g -O0").trim(), "3");
}

#[test]
fn a_type_that_is_stored_as_another_is_shown_as_itself() {
    let program = "def main() {
      var a, b, c = u16([65535, 1]), f16(1.5), bf16(-2.5);
      println(a, b, c);
    }";
    let session = debug_program(program, "break 3\nrun\nprint a\nprint b\nprint c");
    assert_in_order(&session, &["$1 = {65535, 1}\n$2 = 1.5\n$3 = -2.5\n"]);
}
