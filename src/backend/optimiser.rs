//! Which of LLVM's passes run on a program.

/// For code whose loops the schedule has already arranged. It takes a quarter of the time that
/// `default<O3>` does: it only puts variables in registers, inlines, and shares and hoists work.
const TIDY: &str = "function(sroa,early-cse,simplifycfg),\
    cgscc(inline,function(\
        instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),gvn,loop-load-elim,simplifycfg)),\
    globaldce";

/// A pipeline in `opt`'s notation.
pub fn pipeline(level: u8, has_scalar_work: bool) -> String {
    if level == 0 || has_scalar_work { format!("default<O{level}>") } else { TIDY.into() }
}
