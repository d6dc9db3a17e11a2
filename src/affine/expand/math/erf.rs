//! `erf`, as one rational function over the whole range.

use super::Term;

/// `√erfc` is much nearer to a rational function `D / (N + D)` than `erfc` is. Then with
/// `u = N / (N + D)`, `erf = 2u - u²`, which neither cancels near 0 nor passes 1.
pub fn erf(x: Term) -> Term {
    let format = x.format();
    let size = x.abs().at_most(format.erf_limit);
    let n = (size * size).mul_add(size.polynomial(format.erf_n), size);
    // The largest term goes in last, to be rounded only once.
    let sum = size.mul_add(size.polynomial(&format.erf_d[1..]), n) + format.erf_d[0];
    let u = n / sum;
    (-u).mul_add(u, u + u).with_sign_of(x)
}
