//! What the optimiser makes of programs: loop nests, allocations, vectors and threads.

use crate::workshop::Workshop;

/// The `mlir-affine` stage of a program, for a machine with 32-byte vectors.
struct Lowered(String);

fn emitted(source: &str, types: &[&str], flags: &str) -> String {
    let types: String = types.iter().map(|it| format!(" --type {it}")).collect();
    let machine = "--target x86_64-linux-gnu --cpu x86-64-v3";
    Workshop::with(&[("a.toy", source)]).run(&format!("toyc a.toy {machine} {flags}{types}"))
}

fn optimised(source: &str, types: &[&str]) -> Lowered {
    Lowered(emitted(source, types, "-emit=mlir-affine -opt"))
}

impl Lowered {
    /// The loops that are in no other.
    fn nests(&self) -> usize {
        let outermost = self.0.lines().filter(|line| line.len() - line.trim_start().len() == 4);
        outermost
            .filter(|line| ["affine.for", "scf.for", "scf.parallel"].iter().any(|it| line.contains(it)))
            .count()
    }

    /// The number of elements in each allocation.
    fn allocations(&self) -> Vec<usize> {
        let shapes = self.0.lines().filter_map(|line| line.split_once("memref.alloc() : memref<"));
        shapes
            .map(|(_, shape)| shape.split('x').filter_map(|size| size.parse::<usize>().ok()).product())
            .collect()
    }

    fn largest_allocation(&self) -> usize {
        self.allocations().into_iter().max().unwrap_or(0)
    }

    fn count(&self, text: &str) -> usize {
        self.0.matches(text).count()
    }

    fn is_vectorised(&self) -> bool {
        self.count("vector.load") + self.count("vector.store") > 0
    }

    fn is_threaded(&self) -> bool {
        self.count("scf.parallel") > 0
    }

    fn checks(&self) -> usize {
        self.count("toy.fail")
    }
}

const POLYNOMIAL: &str = "def main(a, b) { var s = a * b - a; var t = s * s + b; return t * a + s; }";

#[test]
fn elementwise_work_with_shared_parts_is_one_nest() {
    let lowered = optimised(POLYNOMIAL, &["a=1000x1000xf64", "b=1000x1000xf64"]);
    assert_eq!((lowered.nests(), lowered.allocations()), (1, vec![]));
    assert!(lowered.is_vectorised() && lowered.is_threaded());
}

#[test]
fn elementwise_work_on_many_odd_axes_loads_whole_vectors() {
    for shape in ["31x33x35", "5x7x9x11x13"] {
        let lowered = optimised(POLYNOMIAL, &[&format!("a={shape}xf32"), &format!("b={shape}xf32")]);
        assert!(lowered.is_vectorised() && lowered.count("vector.gather") + lowered.count("arith.div") == 0);
    }
}

#[test]
fn a_transposition_moves_whole_vectors() {
    let lowered = optimised("def main(a) { return transpose(a) * 2; }", &["a=1001x2003xf32"]);
    assert_eq!((lowered.count("vector.shuffle"), lowered.count("vector.from_elements")), (24, 0));
    assert!(lowered.largest_allocation() < 200 * 200);
}

#[test]
fn a_product_packs_no_more_than_the_cache_holds() {
    let product = "def main(a, b) { return transpose(a) @ b; }";
    let largest = |a, b| optimised(product, &[a, b]).largest_allocation();
    assert!(largest("a=3000x3000xf64", "b=3000x3000xf64") < 3000 * 3000 / 8);
    assert!(largest("a=100000x40xf64", "b=100000x40xf64") < 100000);
}

#[test]
fn small_work_stays_on_one_thread() {
    let lowered = optimised(POLYNOMIAL, &["a=32x32xf64", "b=32x32xf64"]);
    assert!(lowered.is_vectorised() && !lowered.is_threaded());
}

#[test]
fn unoptimised_ops_have_a_nest_each_and_free_their_buffers_early() {
    let lowered = Lowered(emitted(POLYNOMIAL, &["a=100x100xf64", "b=100x100xf64"], "-emit=mlir-affine"));
    assert_eq!((lowered.nests(), lowered.allocations().len()), (6, 5));
    assert!(lowered.0.find("memref.dealloc") < lowered.0.rfind("memref.alloc"));
}

#[test]
fn views_and_broadcasts_fuse_into_a_reduction() {
    let source = "def main(a, b) { return sum(transpose(a)[::-1, 1:] * reshape(b, [8, 8])[2, 3], axis=0); }";
    assert_eq!(optimised(source, &["a=65x64xf64", "b=64xf64"]).allocations(), [0; 0]);
}

#[test]
fn all_pairs_work_allocates_nothing_of_the_pairs_size() {
    let forces = "def main(p, q) {
        var d = p[:, newaxis] - q[newaxis];
        var w = 1 / sqrt(sum(d * d, axis=-1) + 1);
        return sum(d * w[:, :, newaxis], axis=1);
    }";
    assert!(optimised(forces, &["p=4000x3xf64", "q=3000x3xf64"]).largest_allocation() <= 3 * 4000);
    let nearest =
        "def main(p, q) { return argmin(sum((p[:, newaxis] - q[newaxis]) ** 2, axis=-1), axis=1); }";
    let largest = |points| optimised(nearest, &[points, "q=100x16xf64"]).largest_allocation();
    assert_eq!(largest("p=20000x16xf64"), largest("p=200000x16xf64"));
    assert!(largest("p=20000x16xf64") < 20000);
}

#[test]
fn passes_over_the_same_rows_share_one_loop() {
    let source = "def main(x) {
        var e = exp(x - max(x, axis=1, keepdims=true));
        return e / sum(e, axis=1, keepdims=true);
    }";
    let lowered = optimised(source, &["x=3000x2048xf32"]);
    assert_eq!(lowered.nests(), 1);
    assert!(lowered.largest_allocation() <= 2 * 2048 && lowered.is_threaded());
}

#[test]
fn attention_never_holds_all_its_scores() {
    let source = "def main(q, k, v) {
        var e = exp(q @ transpose(k));
        return (e / sum(e, axis=1, keepdims=true)) @ v;
    }";
    let lowered = optimised(source, &["q=4096x32xf32", "k=512x32xf32", "v=512x32xf32"]);
    assert!(lowered.largest_allocation() <= 96 * 512);
}

#[test]
fn a_producer_of_a_stencil_is_computed_a_tile_at_a_time() {
    let source = "def main(x) {
        var across = sqrt(x[:, :-2] + x[:, 1:-1] + x[:, 2:]);
        return across[:-2] + across[1:-1] + across[2:];
    }";
    let lowered = optimised(source, &["x=2002x1026xf32"]);
    assert_eq!(lowered.nests(), 1);
    assert!(lowered.largest_allocation() < 40 * 1024);
}

#[test]
fn every_spelling_of_a_product_is_tiled_and_only_sums_fuse_their_roundings() {
    let types = ["a=300x200xf64", "b=200x400xf64"];
    let by_hand = "def main(a, b) {
        var c = zeros([300, 400]);
        for i in 0:300 { for k in 0:200 { for j in 0:400 { c[i, j] += a[i, k] * b[k, j]; } } }
        return c;
    }";
    let spellings = [
        ("def main(a, b) { return a @ b; }", 12),
        ("def main(a, b) { var c[i, j] = sum[k](a[i, k] * b[k, j]); return c; }", 12),
        ("def main(a, b) { return sum(a[:, :, newaxis] * b, axis=1); }", 12),
        (by_hand, 0),
    ];
    for (source, multiply_adds) in spellings {
        assert_eq!(optimised(source, &types).count("math.fma"), multiply_adds, "{source}");
        assert!(emitted(source, &types, "--explain").contains("6 x 8 tiles in registers"), "{source}");
    }
}

#[test]
fn a_store_in_a_loop_copies_nothing() {
    let source = "struct S { var v; }
    def put(a, i) { a[i] = a[i - 1] * 0.5; return a; }
    def main(a) {
        S s = {a};
        for i in 1:100000 { s.v = put(s.v, i); }
        return s.v;
    }";
    let lowered = optimised(source, &["a=100000xf64"]);
    assert_eq!((lowered.nests(), lowered.allocations(), lowered.checks()), (2, vec![], 0));
}

#[test]
fn reading_a_variable_copies_nothing_even_unoptimised() {
    let source = "def first(a) { return a[0]; }
    def main(a) {
        for i in 1:100000 { a[i] = first(a) + a[i - 1]; }
        return a;
    }";
    assert_eq!(Lowered(emitted(source, &["a=100000xf64"], "-emit=mlir-affine")).allocations(), [0; 0]);
}

#[test]
fn an_overlap_saves_only_the_part_that_it_would_overwrite() {
    let source = "def main(a) { for k in 0:300 { a = minimum(a, a[:, k][:, newaxis] + a[k]); } return a; }";
    assert_eq!(optimised(source, &["a=300x300xi32"]).largest_allocation(), 300);
}

#[test]
fn a_time_loop_swaps_its_buffers() {
    let source = "def main(a, b, steps: i64) {
        for t in 0:steps { a, b = b, a + b[::-1]; }
        return a;
    }";
    let lowered = optimised(source, &["a=100000xf64", "b=100000xf64", "steps=i64"]);
    // Two copies in, the sum, and one copy out.
    assert_eq!(lowered.count("vector.store"), 4);
}

#[test]
fn checks_go_where_ranges_prove_them_needless_and_stay_elsewhere() {
    let triangle = "def main(l: <N, N>, x) {
        for i in 0:N { for j in 0:i { x[i] -= l[i, j] * x[i - 1 - j]; } x[:i] += l[i, :i]; }
        return x;
    }";
    assert_eq!(optimised(triangle, &["l=50x50xf64", "x=50xf64"]).checks(), 0);
    let lookup = "def main(table, ids) { return table[ids]; }";
    assert_eq!(optimised(lookup, &["table=256xf32", "ids=4xu8"]).checks(), 0);
    assert_eq!(optimised(lookup, &["table=255xf32", "ids=4xu8"]).checks(), 1);
}

#[test]
fn llvm_adds_no_vectors_to_loops_that_were_left_scalar() {
    let distant = "def main(a) { for i in 64:4096 { a[i] = a[i - 64] * 3 + 1; } return a; }";
    let pairs = "def main(a) {
        for i in 1:2048 { a[2 * i] = a[2 * i - 2] * 3 + 1; a[2 * i + 1] = a[2 * i - 1] * 3 + 1; }
        return a;
    }";
    // One is for LLVM's loop vectoriser, and the other for its SLP vectoriser.
    for source in [distant, pairs] {
        for level in ["-O2", "-O3"] {
            let llvm = emitted(source, &["a=4096xf64"], &format!("-emit=llvm {level}"));
            assert!(llvm.contains("fmul double") && !llvm.contains("fmul <"), "{llvm}");
        }
    }
}

#[test]
fn a_typed_loop_is_one_vector_loop_in_llvm() {
    let source = include_str!("../../examples/saxpy.toy");
    let llvm = emitted(source, &["a=f32", "x=4096xf32", "y=4096xf32"], "-emit=llvm -opt --entry saxpy");
    assert!(
        llvm.contains("fmul <16 x float>") && !llvm.contains("fmul float") && !llvm.contains("out of range")
    );
    let lowered = Lowered(emitted(
        source,
        &["a=f32", "x=4096xf32", "y=4096xf32"],
        "-emit=mlir-affine -opt --entry saxpy",
    ));
    assert_eq!((lowered.nests(), lowered.count("affine.for")), (1, 1));
}

#[test]
fn a_loop_that_ends_at_different_times_runs_on_masked_vectors() {
    let source = "def halvings(x: f64) { var n: i32 = 0; while x > 1 { x /= 2; n += 1; } return n; }
    def main(x) { var n[i] = halvings(x[i]); return n; }";
    let lowered = optimised(source, &["x=65536xf64"]);
    assert!(lowered.is_vectorised() && lowered.count("toy.uneven") == 1 && lowered.count("scf.while") == 1);
}

#[test]
fn explain_gives_each_line_its_decisions_and_reasons() {
    let source = "def main(x) {
        var y = x * 2;
        var z = y + 1;
        for i in 1:100000 { z[i] = z[i - 1] * z[i]; }
        return z;
    }";
    let explanation = emitted(source, &["x=100000xf64"], "--explain");
    let line =
        |number| explanation.split("a.toy:").find(|part| part.starts_with(&format!("{number}:"))).unwrap();
    assert!(
        line(2).contains("fused with line 3") && line(2).contains("vectorised: 4 x f64"),
        "{explanation}"
    );
    assert!(line(4).contains("an iteration may use an element that another one stores"), "{explanation}");
}
