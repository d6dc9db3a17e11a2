//! Random plain affine functions, and their results under MLIR's stock lowering.

mod compare;
mod generator;
mod stock;

use crate::random::{Choices, Scale};
use generator::generate;

#[test]
fn the_generator_writes_every_form() {
    let sources: String =
        (0..300).map(|seed| generate(Choices::random(seed), Scale::Small).0.source).collect();
    let forms = "affine.parallel reduce iter_args step affine.if else affine.apply affine.min affine.max floordiv \
                 ceildiv mod symbol scf.for scf.if scf.while memref.load memref.store memref.alloc( memref.alloca \
                 llvm.mlir.undef func.call fastmath arith.divui arith.shrsi arith.fptosi";
    let missing: Vec<_> = forms.split_whitespace().filter(|form| !sources.contains(form)).collect();
    assert!(missing.is_empty(), "no function has {missing:?}");
}

/// LLVM takes advantage of most undefined behaviour, so results that rest on it tend to change with the level.
#[test]
fn the_functions_are_well_defined() {
    for seed in 0..15 {
        let (function, _) = generate(Choices::random(seed), Scale::Small);
        let [plain, optimised] = [0, 3].map(|level| stock::results(&function, level));
        assert_eq!(
            compare::difference(&function, &optimised, &plain),
            None,
            "seed {seed}:\n{}",
            function.source
        );
    }
}
