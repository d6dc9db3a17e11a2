//! Programs for other systems and processors than the host's, which are really run.

use crate::workshop::{Workshop, outcome, succeed};

/// Products, reductions, transposes and math functions, large enough for tiles and threads. It then fails
/// inside a threaded loop or in a recursion, if asked to.
const PROGRAM: &str = "
def deep(n: i64) -> i64 { return deep(n + 1) * 2; }

def main(const fault) {
  var x[i in 0:301, j in 0:301] = f64((i * 7 + j * 13) % 17) - 8;
  var product = x @ transpose(x);
  println(sum(product), max(product), argmax(sum(product + transpose(x), axis=0)));
  var narrow = f32(x);
  println(sum(f64(narrow @ narrow)), sum(u8(abs(x)) * 3), sum(x > 0));
  var e = exp(x - max(x, axis=-1, keepdims=true));
  println(round(sum(e / sum(e, axis=-1, keepdims=true) * tanh(x) * sin(x)) * 1000));
  for step in 0:5 { x[1:-1, 1:-1] = x[:-2, 1:-1] + x[2:, 1:-1] - x[1:-1, :-2] - x[1:-1, 2:]; }
  println(sum(abs(x)));
  var row = arange(301) + (fault == 1);
  var picked[i] = sum[j](round(exp(abs(product[row[i], j]) / 1000)));
  println(sum(picked));
  if fault == 2 { println(deep(0)); }
}";

const OTHER_ARCHITECTURE: &str = if cfg!(target_arch = "x86_64") { "aarch64" } else { "x86_64" };

/// `build` makes what the command `run` runs, from toyc's first words.
fn agrees_with_the_interpreter(build: impl Fn(&Workshop, &str), run: &str) {
    let shop = Workshop::with(&[("p.toy", PROGRAM)]);
    let expected = shop.run("toyc p.toy --arg fault=0 -emit=reference");
    for level in ["-O0", "-opt"] {
        build(&shop, &format!("toyc p.toy --arg fault=0 {level}"));
        assert_eq!(succeed(shop.command(run).env("TOY_NUM_THREADS", "3")), expected, "{level}");
    }
    for (fault, message) in [(1, "p.toy:15:"), (2, "the recursion is too deep")] {
        build(&shop, &format!("toyc p.toy --arg fault={fault} -opt"));
        let output = outcome(shop.command(run).env("TOY_NUM_THREADS", "3"));
        assert!(output.status.code() == Some(1), "{output:?}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
    }
}

#[test]
fn the_other_architectures_programs_run_under_an_emulator() {
    let target = format!("{OTHER_ARCHITECTURE}-linux-gnu");
    agrees_with_the_interpreter(
        |shop, toyc| _ = shop.run(&format!("{toyc} --target {target} -emit=exe -o p")),
        &format!("qemu-{OTHER_ARCHITECTURE} -L /usr/{target} p"),
    );
}

#[test]
fn a_program_for_musl_runs_on_musl() {
    let build = |shop: &Workshop, toyc: &str| {
        shop.run(&format!("{toyc} --target {}-linux-musl -emit=exe -o p", std::env::consts::ARCH));
        assert!(shop.run("llvm-readelf --program-headers p").contains("ld-musl"));
    };
    agrees_with_the_interpreter(build, "./p");
}

/// LLVM cuts the wide vectors down to the host's, so the schedule is tested on any processor.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_schedule_for_avx_512_runs_on_the_host() {
    let build = |shop: &Workshop, toyc: &str| {
        shop.run(&format!("{toyc} --cpu x86-64-v4 -emit=mlir-llvm -o p.mlir"));
        let has_wide_vectors =
            std::fs::read_to_string(shop.path("p.mlir")).unwrap().contains("vector<16xf32>");
        assert_eq!(has_wide_vectors, toyc.ends_with("-opt"));
    };
    agrees_with_the_interpreter(build, "toyc p.mlir -emit=jit -opt");
}
