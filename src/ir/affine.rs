//! Affine expressions, and the maps and sets that are made of them.
//!
//! melior has the first two. It has no sets, and no attribute that holds a map or a set.

use super::{Attribute, Module};
use melior::ir::{AffineExpr as Expr, AffineMap as Map, AttributeLike};
use mlir_sys::*;

#[derive(Clone, Copy)]
pub struct AffineExpr<'m>(Expr<'m>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AffineOperator {
    Add,
    Mul,
    FloorDiv,
    CeilDiv,
    Mod,
}

/// The root of an affine expression.
pub enum AffineNode<'m> {
    Constant(i64),
    Dimension(usize),
    Symbol(usize),
    Binary(AffineOperator, AffineExpr<'m>, AffineExpr<'m>),
}

/// An op's operands for a map are the dimensions, and then the symbols.
pub struct AffineMap<'m> {
    pub dimensions: usize,
    pub symbols: usize,
    pub results: Vec<AffineExpr<'m>>,
}

/// The points at which each result is at least 0, or exactly 0 if it is an equality.
pub struct IntegerSet<'m> {
    pub constraints: AffineMap<'m>,
    pub equalities: Vec<bool>,
}

impl<'m> AffineExpr<'m> {
    pub fn new(module: &'m Module, node: AffineNode<'m>) -> Self {
        Self(match node {
            AffineNode::Constant(value) => Expr::constant(module.context(), value),
            AffineNode::Dimension(position) => Expr::dim(module.context(), position),
            AffineNode::Symbol(position) => Expr::symbol(module.context(), position),
            AffineNode::Binary(AffineOperator::Add, a, b) => a.0 + b.0,
            AffineNode::Binary(AffineOperator::Mul, a, b) => a.0 * b.0,
            AffineNode::Binary(AffineOperator::FloorDiv, a, b) => Expr::floor_div(a.0, b.0),
            AffineNode::Binary(AffineOperator::CeilDiv, a, b) => Expr::ceil_div(a.0, b.0),
            AffineNode::Binary(AffineOperator::Mod, a, b) => Expr::modulo(a.0, b.0),
        })
    }

    pub fn node(self) -> AffineNode<'m> {
        let operator = match self.0 {
            expr if expr.is_constant() => return AffineNode::Constant(expr.constant_value()),
            expr if expr.is_dim() => return AffineNode::Dimension(expr.dim_position()),
            expr if expr.is_symbol() => return AffineNode::Symbol(expr.symbol_position()),
            expr if expr.is_add() => AffineOperator::Add,
            expr if expr.is_mul() => AffineOperator::Mul,
            expr if expr.is_floor_div() => AffineOperator::FloorDiv,
            expr if expr.is_ceil_div() => AffineOperator::CeilDiv,
            _ => AffineOperator::Mod,
        };
        AffineNode::Binary(operator, Self(self.0.lhs()), Self(self.0.rhs()))
    }
}

impl<'m> AffineMap<'m> {
    pub fn of(attribute: Attribute<'m>) -> Option<Self> {
        // SAFETY: only an attribute that holds a map is asked for it.
        let map = attribute
            .0
            .is_affine_map()
            .then(|| unsafe { Map::from_raw(mlirAffineMapAttrGetValue(attribute.raw())) })?;
        let results = (0..map.result_count()).flat_map(|position| map.result(position)).map(AffineExpr);
        Some(Self { dimensions: map.dim_count(), symbols: map.symbol_count(), results: results.collect() })
    }

    pub fn inputs(&self) -> usize {
        self.dimensions + self.symbols
    }

    pub fn to_attribute(&self, module: &'m Module) -> Attribute<'m> {
        let results: Vec<_> = self.results.iter().map(|result| result.0).collect();
        let map = Map::new(module.context(), self.dimensions, self.symbols, &results);
        // SAFETY: the map is live.
        Attribute::wrap(unsafe { mlirAffineMapAttrGet(map.to_raw()) })
    }
}

impl<'m> IntegerSet<'m> {
    pub fn of(attribute: Attribute<'m>) -> Option<Self> {
        // SAFETY: only a set is asked for its parts, each in range.
        unsafe {
            mlirAttributeIsAIntegerSet(attribute.raw()).then(|| {
                let set = mlirIntegerSetAttrGetValue(attribute.raw());
                let positions = || 0..mlirIntegerSetGetNumConstraints(set);
                let constraint =
                    |position| AffineExpr(Expr::from_raw(mlirIntegerSetGetConstraint(set, position)));
                Self {
                    constraints: AffineMap {
                        dimensions: mlirIntegerSetGetNumDims(set) as usize,
                        symbols: mlirIntegerSetGetNumSymbols(set) as usize,
                        results: positions().map(constraint).collect(),
                    },
                    equalities: positions()
                        .map(|position| mlirIntegerSetIsConstraintEq(set, position))
                        .collect(),
                }
            })
        }
    }

    pub fn to_attribute(&self, module: &'m Module) -> Attribute<'m> {
        let AffineMap { dimensions, symbols, ref results } = self.constraints;
        assert!(!results.is_empty() && results.len() == self.equalities.len(), "each constraint has a kind");
        let results: Vec<_> = results.iter().map(|result| result.0.to_raw()).collect();
        // SAFETY: the count is that of both arrays.
        Attribute::wrap(unsafe {
            mlirIntegerSetAttrGet(mlirIntegerSetGet(
                module.raw_context(),
                dimensions as isize,
                symbols as isize,
                results.len() as isize,
                results.as_ptr(),
                self.equalities.as_ptr(),
            ))
        })
    }
}
