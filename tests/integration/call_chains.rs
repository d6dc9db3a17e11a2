//! A run-time error says which calls led to it.

use crate::workshop::Workshop;

const PROGRAM: &str = "def pick(a, i: i64) {
  var total = a[0];
  for k in 0:i { total += sum(sort(a * f64(k))); }
  return total + a[i];
}
def twice(a, i: i64) {
  var first = pick(a, i - 2);
  return first + pick(a, i);
}
def main() {
  var a = [1, 2, 3];
  println(twice(a, 2));
  println(twice(a, i64(sum(a)) - 3));
}";

/// The line of the error, and that of each note.
fn lines(report: &str) -> Vec<u32> {
    report.lines().filter_map(|line| line.strip_prefix("p.toy:")?.split(':').next()?.parse().ok()).collect()
}

#[test]
fn every_mode_gives_the_same_chain() {
    let shop = Workshop::with(&[("p.toy", PROGRAM)]);
    shop.run("toyc p.toy -opt -emit=exe -o p");
    for command in ["toyc p.toy -emit=reference", "toyc p.toy -O0", "toyc p.toy -opt", "toyc p.toy -g", "./p"]
    {
        let report = shop.refusal(command);
        assert_eq!(lines(&report), [4, 8, 13], "{command}: {report}");
        assert!(report.contains("note: called from here"));
    }
}

#[test]
fn an_error_in_the_library_starts_at_its_call() {
    let program = "def invert(a) {\n return inv(a);\n}\ndef main() {\n invert(eye(2));\n print(invert(ones([2, 2])));\n}";
    let shop = Workshop::with(&[("p.toy", program)]);
    for mode in ["-emit=reference", "-O0", "-opt"] {
        assert_eq!(lines(&shop.refusal(&format!("toyc p.toy {mode}"))), [2, 6], "{mode}");
    }
}
