//! Assembly, executables and the ways in which building them fails.

use crate::workshop::{Workshop, outcome};

const SCALE: &str = "def main(a: f32<4096>, b: f32<4096>) { return a * b + a; }";

#[test]
fn each_processor_gets_its_own_vector_width() {
    let shop = Workshop::with(&[("k.toy", SCALE)]);
    let widest = |options: &str| {
        let assembly = shop.run(&format!("toyc k.toy -opt -emit=asm {options}"));
        let products: String =
            assembly.lines().filter(|line| line.contains("mulps") || line.contains("fmul")).collect();
        ["zmm", "ymm", "xmm", ".4s"].into_iter().find(|register| products.contains(register))
    };
    assert_eq!(widest("--target x86_64-linux-gnu --cpu x86-64"), Some("xmm"));
    assert_eq!(widest("--target x86_64-linux-gnu --cpu x86-64-v3"), Some("ymm"));
    assert_eq!(widest("--target x86_64-linux-gnu --cpu x86-64-v4"), Some("zmm"));
    assert_eq!(widest("--target x86_64-linux-gnu --cpu skylake-avx512"), Some("zmm"));
    assert_eq!(widest("--target aarch64-linux-gnu"), Some(".4s"));
}

#[test]
fn an_object_for_another_architecture_needs_no_other_tool() {
    let shop = Workshop::with(&[("k.toy", SCALE)]);
    shop.run("toyc k.toy -opt -emit=obj --target aarch64-unknown-linux-gnu -o k.o");
    assert!(shop.run("llvm-readelf --file-header k.o").contains("AArch64"));
    assert!(shop.run("llvm-nm k.o").contains("T toy_main"));
}

#[test]
fn the_llvm_dump_is_optimised_to_the_chosen_level() {
    let source = "def twice(x: i64) -> i64 { return x + x; } def main() { println(twice(21000)); }";
    let shop = Workshop::with(&[("p.toy", source)]);
    assert!(!shop.run("toyc p.toy -emit=llvm -O0").contains("42000"));
    assert!(shop.run("toyc p.toy -emit=llvm -O2").contains("42000"));
}

#[test]
fn an_executable_behaves_as_the_jit_does() {
    let programs = [
        "def main() { print([[1, 2], [3, 4]] / 3); println(\"100%d\", u8(200), 1 < 2); }",
        "def main() { println(\"before\"); exit(7); }",
        "def main() {\n  var a = [1, 2, 3];\n  for i in 0:4 { print(a[i]); }\n}",
        "def down(n: i64) -> i64 { return down(n + 1) * 2; }\ndef main() { print(down(0)); }",
        "def main() { return [[1, 2], [3, 4]], i32(5), [1, 2] > 1, \"text\"; }",
        "def main() { print(sum(sqrt(arange(1000000)))); }",
    ];
    for (program, level) in programs.into_iter().zip(["-O0", "-O1", "-O2", "-O3"].into_iter().cycle().skip(2))
    {
        let shop = Workshop::with(&[("p.toy", program)]);
        shop.run(&format!("toyc p.toy {level} -emit=exe -o p"));
        let jit = outcome(&mut shop.command(&format!("toyc p.toy {level} -emit=jit")));
        assert_eq!(outcome(&mut shop.command("./p")), jit, "{program}");
    }
}

#[test]
fn an_executable_reports_a_full_disk() {
    let shop = Workshop::with(&[("p.toy", "def main() { print(1); }")]);
    shop.run("toyc p.toy -emit=exe -o p");
    let output = outcome(shop.command("./p").stdout(std::fs::File::create("/dev/full").unwrap()));
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"), "{output:?}");
}

#[test]
fn c_functions_come_from_linked_libraries() {
    let source = "extern def triple(x: i64) -> i64;\ndef main() { println(triple(14)); }";
    let shop = Workshop::with(&[("p.toy", source), ("triple.c", "long triple(long x) { return 3 * x; }")]);
    shop.run("cc -shared -fPIC triple.c -o libtriple.so");
    shop.run("toyc p.toy -emit=exe --link ./libtriple.so -o p");
    assert_eq!(outcome(shop.command("./p").current_dir("/")).stdout, b"42\n");
    assert_eq!(shop.run("toyc p.toy --link ./libtriple.so"), "42\n");
    for artifact in ["exe", "shared"] {
        let error = shop.refusal(&format!("toyc p.toy -emit={artifact} -o q"));
        assert!(error.starts_with("p.toy:2:") && error.contains("'triple'"), "{error}");
    }
}

#[test]
fn a_failed_build_says_why_and_leaves_no_file() {
    let shop = Workshop::with(&[("k.toy", SCALE)]);
    let said = |options: &str, path: Option<&str>| {
        let mut command = shop.command(&format!("toyc k.toy {options}"));
        let output = outcome(command.env_remove("CC").envs(path.map(|path| ("PATH", path))));
        assert!(matches!(output.status.code(), Some(1 | 2)), "{options}: {output:?}");
        assert_eq!(shop.file_names(), ["k.toy"]);
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(said("-emit=shared -o k.so", Some("/nonexistent")).contains("cannot run the linker 'cc'"));
    assert!(said("-emit=shared -o k.so --link no_such_library", None).contains("no_such_library"));
    assert!(
        said("-emit=obj -o k.o --target vax-dec-ultrix", None).contains("unknown target 'vax-dec-ultrix'")
    );
    assert!(said("-emit=obj -o k.o --cpu abacus", None).contains("unknown CPU 'abacus'"));
    assert!(said("-emit=obj -o missing/k.o", None).contains("missing/k.o"));
    assert!(said("-emit=exe -o k", None).contains("parameter 'a'"));
}

#[test]
fn inline_assembly_is_refused_at_its_line() {
    let source = "llvm.func @main() {\n  llvm.inline_asm \"nop\", \"\" : () -> ()\n  llvm.return\n}";
    let said = Workshop::with(&[("p.mlir", source)]).refusal("toyc p.mlir -emit=obj -o p.o");
    assert!(said.starts_with("p.mlir:2:3: error: inline assembly is not supported"), "{said}");
}

#[test]
fn an_object_frees_its_scratch_memory_under_any_linker() {
    let workshop = Workshop::with(&[("a.toy", "def main(x: f32<512, 512>) { return (x @ x) @ x; }")]);
    let assembly = workshop.run("toyc a.toy -emit=asm -opt");
    assert!(assembly.contains(".fini_array") && !assembly.contains(".dtors"));
}

#[test]
fn an_executable_prints_results_of_every_type() {
    let shop = Workshop::with(&[("p.toy", "def main() { return u16([65535, 1]), 1 + 2j, f16(0.5), 3; }")]);
    shop.run("toyc p.toy -emit=exe -o p");
    assert_eq!(shop.run("./p"), shop.run("toyc p.toy"));
}

#[test]
fn an_update_under_a_mask_is_a_plain_store_without_avx512() {
    let shop = Workshop::with(&[(
        "p.toy",
        "def main(a: f64<4096>, b: f64<4096>) { for t in 0:3 { a = where(sin(a) > b, b, a); } return a; }",
    )]);
    let assembly = shop.run("toyc p.toy -opt --target x86_64-unknown-linux-gnu --cpu x86-64-v3 -emit=asm");
    assert!(assembly.contains("vblendvpd") && !assembly.contains("vmaskmov"));
}
