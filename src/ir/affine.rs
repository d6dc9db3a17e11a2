//! Affine expressions, of which [`Attribute::affine_map`](super::Attribute::affine_map) makes maps.

use super::Module;
use mlir_sys::*;

handle!(AffineExpr, MlirAffineExpr);
printed_by!(AffineExpr, mlirAffineExprPrint);

impl<'m> AffineExpr<'m> {
    pub fn constant(module: &'m Module, value: i64) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirAffineConstantExprGet(module.raw_context(), value) })
    }

    pub fn dimension(module: &'m Module, position: usize) -> Self {
        // SAFETY: the context is live.
        Self::wrap(unsafe { mlirAffineDimExprGet(module.raw_context(), position as isize) })
    }

    /// The sum of each term times its coefficient, and a constant.
    pub fn linear(module: &'m Module, terms: impl IntoIterator<Item = (Self, i64)>, constant: i64) -> Self {
        let add = |sum: Self, (term, coefficient): (Self, i64)| sum.plus(term.times(coefficient));
        terms.into_iter().fold(Self::constant(module, 0), add).plus(Self::constant(module, constant))
    }

    pub fn plus(self, other: Self) -> Self {
        // SAFETY: both are live.
        Self::wrap(unsafe { mlirAffineAddExprGet(self.0, other.0) })
    }

    pub fn times(self, factor: i64) -> Self {
        // SAFETY: the expression is live, and so is its context.
        Self::wrap(unsafe {
            mlirAffineMulExprGet(self.0, mlirAffineConstantExprGet(mlirAffineExprGetContext(self.0), factor))
        })
    }
}
