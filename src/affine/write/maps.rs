//! Subscripts, bounds and conditions as affine maps and sets, where they are affine.

use super::clamps::without_clamps;
use super::{Writer, range_attribute};
use crate::dialect::attributes;
use crate::ir::{AffineExpr, AffineMap, AffineNode, AffineOperator, Attribute, IntegerSet, Type, Value};
use crate::loops::{Expr, Index, Interval, Node, Op};
use crate::model::Element;
use crate::model::Elementwise::{self, *};
use std::cmp::Reverse;
use std::mem::take;

/// MLIR folds the numbers in a map without care for overflow.
const LARGEST_NUMBER: u64 = 1 << 48;
/// A bound is the least or the greatest of at most this many expressions.
const MOST_ALTERNATIVES: usize = 8;

/// A map or a set, with its operands.
pub struct Applied<'m> {
    pub attribute: Attribute<'m>,
    pub operands: Vec<Value<'m>>,
}

#[derive(Default)]
struct Inputs<'m> {
    dimensions: Vec<Value<'m>>,
    symbols: Vec<Value<'m>>,
}

fn position_in<'m>(list: &mut Vec<Value<'m>>, value: Value<'m>) -> usize {
    list.iter().position(|&other| other == value).unwrap_or_else(|| {
        list.push(value);
        list.len() - 1
    })
}

impl<'m> Writer<'_, 'm> {
    /// Whether a map can say it. MLIR takes a product in a map never to wrap.
    pub(super) fn is_affine(&self, expr: Expr) -> bool {
        let (plan, linear) = (self.plan, self.plan.linear(expr));
        let is_term = |&(atom, times): &(Expr, i64)| {
            let Interval { low, high } = plan.interval(atom);
            times.unsigned_abs() < LARGEST_NUMBER
                && low.checked_mul(times).and(high.checked_mul(times)).is_some()
                && (self.is_dimension(atom) || self.as_division(atom).is_some() || self.is_symbol(atom))
        };
        plan.element(expr) == Element::I64
            && plan.lanes(expr) == 1
            && linear.constant.unsigned_abs() < LARGEST_NUMBER
            && linear.terms.iter().all(is_term)
    }

    fn is_dimension(&self, atom: Expr) -> bool {
        matches!(self.plan.node(atom), Node::Index(index) if self.dimensions.contains(index))
    }

    /// Whether it can be computed outside all loops.
    fn is_symbol(&self, atom: Expr) -> bool {
        let plan = self.plan;
        plan.free_indices(atom).iter().all(|index| self.invariants.contains(index))
            && !(plan.has_loads(atom) || plan.may_fail(atom) || plan.has_reduction(atom))
    }

    /// The parts of an affine expression that is divided by a constant.
    fn as_division(&self, atom: Expr) -> Option<(AffineOperator, Expr, i64)> {
        let kinds = [(FloorDiv, AffineOperator::FloorDiv), (Mod, AffineOperator::Mod)];
        let (operator, (dividend, divisor)) = kinds
            .into_iter()
            .find_map(|(op, operator)| Some((operator, self.plan.as_division(atom, op)?)))?;
        (divisor.unsigned_abs() < LARGEST_NUMBER
            && self.plan.never_wraps(dividend)
            && self.is_affine(dividend))
        .then_some((operator, dividend, divisor))
    }

    fn affine_expr(&mut self, expr: Expr, inputs: &mut Inputs<'m>) -> AffineExpr<'m> {
        let (module, mut linear) = (self.at.module, self.plan.linear(expr));
        let new = |node| AffineExpr::new(module, node);
        // Outer loops first, as people write them.
        linear.terms.sort_by_key(|&(_, times)| (times < 0, Reverse(times.unsigned_abs())));
        let mut sum = new(AffineNode::Constant(0));
        for (atom, times) in linear.terms {
            let (atom, times) = (self.affine_atom(atom, inputs), new(AffineNode::Constant(times)));
            let term = new(AffineNode::Binary(AffineOperator::Mul, atom, times));
            sum = new(AffineNode::Binary(AffineOperator::Add, sum, term));
        }
        new(AffineNode::Binary(AffineOperator::Add, sum, new(AffineNode::Constant(linear.constant))))
    }

    fn affine_atom(&mut self, atom: Expr, inputs: &mut Inputs<'m>) -> AffineExpr<'m> {
        let node = match *self.plan.node(atom) {
            Node::Index(index) if self.is_dimension(atom) => {
                AffineNode::Dimension(position_in(&mut inputs.dimensions, self.indices[&index]))
            }
            _ if self.is_symbol(atom) => {
                AffineNode::Symbol(position_in(&mut inputs.symbols, self.symbol(atom)))
            }
            _ if self.is_plain() => return self.affine_division(atom, inputs),
            _ => AffineNode::Dimension(position_in(&mut inputs.dimensions, self.shared_division(atom))),
        };
        AffineExpr::new(self.at.module, node)
    }

    fn affine_division(&mut self, atom: Expr, inputs: &mut Inputs<'m>) -> AffineExpr<'m> {
        let (operator, dividend, divisor) = self.as_division(atom).expect("the expression is affine");
        let divisor = AffineExpr::new(self.at.module, AffineNode::Constant(divisor));
        AffineExpr::new(
            self.at.module,
            AffineNode::Binary(operator, self.affine_expr(dividend, inputs), divisor),
        )
    }

    /// A division takes several instructions, so the accesses of a tile share one `affine.apply`.
    fn shared_division(&mut self, atom: Expr) -> Value<'m> {
        if let Some(&(_, value)) = self.divisions.iter().find(|known| known.0 == atom) {
            return value;
        }
        let mut inputs = Inputs::default();
        let result = self.affine_division(atom, &mut inputs);
        let (map, operands) = Self::close(inputs, vec![result]);
        let value = self.affine_apply(Applied { attribute: map.to_attribute(self.at.module), operands });
        self.divisions.push((atom, value));
        value
    }

    /// Computes an atom in the function's own block, before the op that is being built there.
    fn symbol(&mut self, atom: Expr) -> Value<'m> {
        if let Some(&value) = self.hoisted.get(&atom) {
            return value;
        }
        let inner = (self.at, take(&mut self.values), take(&mut self.trail), self.mask.take());
        self.at = self.at.inside(self.top.block());
        let value = self.index_value(atom);
        (self.at, self.values, self.trail, self.mask) = inner;
        self.hoisted.insert(atom, value);
        value
    }

    fn close(inputs: Inputs<'m>, results: Vec<AffineExpr<'m>>) -> (AffineMap<'m>, Vec<Value<'m>>) {
        let map = AffineMap { dimensions: inputs.dimensions.len(), symbols: inputs.symbols.len(), results };
        (map, [inputs.dimensions, inputs.symbols].concat())
    }

    fn map_of(&mut self, exprs: &[Expr]) -> Option<(AffineMap<'m>, Vec<Value<'m>>)> {
        exprs.iter().all(|&expr| self.is_affine(expr)).then(|| {
            let mut inputs = Inputs::default();
            let results = exprs.iter().map(|&expr| self.affine_expr(expr, &mut inputs)).collect();
            Self::close(inputs, results)
        })
    }

    fn towards_affine(&mut self, expr: Expr) -> Expr {
        if self.is_plain() || self.is_affine(expr) {
            expr
        } else {
            without_clamps(self.plan, expr, &mut self.unclamped)
        }
    }

    pub(super) fn affine_map(&mut self, exprs: &[Expr]) -> Option<Applied<'m>> {
        let exprs: Vec<_> = exprs.iter().map(|&expr| self.towards_affine(expr)).collect();
        let (map, operands) = self.map_of(&exprs)?;
        Some(Applied { attribute: map.to_attribute(self.at.module), operands })
    }

    fn affine_apply(&self, map: Applied<'m>) -> Value<'m> {
        let ty = Type::index(self.at.module);
        self.at.op("affine.apply").operands(map.operands).attribute("map", map.attribute).value(ty)
    }

    /// Affine expressions of which `expr` is the `Minimum`, or the `Maximum`.
    fn alternatives(&self, expr: Expr, extreme: Elementwise) -> Option<Vec<Expr>> {
        let plan = self.plan;
        if self.is_affine(expr) {
            return Some(vec![expr]);
        }
        let found: Vec<_> = if let Some(&[a, b]) = plan.operands_of(expr, extreme) {
            [self.alternatives(a, extreme)?, self.alternatives(b, extreme)?].concat()
        } else if let Some((dividend, divisor)) = plan.as_division(expr, FloorDiv) {
            self.alternatives(dividend, extreme)?.into_iter().map(|it| plan.divide(it, divisor)).collect()
        } else {
            let Node::Linear(linear) = plan.node(expr) else { return None };
            let &(atom, times) = linear.terms.iter().find(|term| !self.is_affine(term.0))?;
            let inner = if (times > 0) == (extreme == Minimum) { Minimum } else { Maximum };
            let rest = plan.advance(expr, atom, times.checked_neg()?);
            let rests = self.alternatives(rest, extreme)?;
            let parts = self.alternatives(atom, inner)?;
            parts
                .iter()
                .flat_map(|&part| rests.iter().map(move |&rest| plan.advance(rest, part, times)))
                .collect()
        };
        let is_exact = |&part: &Expr| plan.never_wraps(part) && self.is_affine(part);
        (found.len() <= MOST_ALTERNATIVES && plan.never_wraps(expr) && found.iter().all(is_exact))
            .then_some(found)
    }

    /// The expressions whose greatest starts a range, and those whose least stops it.
    pub(super) fn affine_bounds(&mut self, index: Index) -> Option<[Vec<Expr>; 2]> {
        let (plan, range) = (self.plan, self.plan.index(index));
        // A range is as empty with a stop below its start as with one at it.
        let stop = match plan.operands_of(range.stop, Maximum) {
            Some(&[stop, least] | &[least, stop]) if least == range.start => stop,
            _ => range.stop,
        };
        let mut bound = |expr, extreme| {
            self.alternatives(expr, extreme).or_else(|| {
                let simpler = self.towards_affine(expr);
                self.alternatives(simpler, extreme)
            })
        };
        Some([bound(range.start, Maximum)?, bound(stop, Minimum)?])
    }

    /// A condition that is a conjunction of affine comparisons.
    pub(super) fn affine_set(&mut self, condition: Expr) -> Option<Applied<'m>> {
        let (plan, mut pending, mut constraints, mut equalities) =
            (self.plan, vec![condition], vec![], vec![]);
        while let Some(test) = pending.pop() {
            let Node::Apply(Op::Map(op), sides) = plan.node(test) else { return None };
            let (high, low, gap) = match (op, &sides[..]) {
                (And, _) if constraints.len() < MOST_ALTERNATIVES => {
                    pending.extend(sides.iter().rev());
                    continue;
                }
                (Eq | Ge | Gt, &[high, low]) | (Le | Lt, &[low, high]) => (high, low, matches!(op, Gt | Lt)),
                _ => return None,
            };
            let is_exact = |side| plan.element(side) == Element::I64 && plan.never_wraps(side);
            let excess = (is_exact(high) && is_exact(low))
                .then(|| plan.combination([(high, 1), (low, -1)], -i64::from(gap)))?;
            let is_modest = |side| plan.linear(side).constant.unsigned_abs() < LARGEST_NUMBER;
            let is_sound = [high, low].into_iter().all(|side| is_modest(side) && self.is_affine(side));
            constraints.push(Some(excess).filter(|&excess| is_sound && plan.never_wraps(excess))?);
            equalities.push(*op == Eq);
        }
        let (constraints, operands) = self.map_of(&constraints)?;
        Some(Applied {
            attribute: IntegerSet { constraints, equalities }.to_attribute(self.at.module),
            operands,
        })
    }

    pub(super) fn index_value(&mut self, expr: Expr) -> Value<'m> {
        let ty = Type::index(self.at.module);
        match (self.plan.as_int(expr), self.plan.node(expr)) {
            (Some(constant), _) => self.constant(Attribute::integer(ty, constant)),
            (_, Node::Index(index)) => self.indices[index],
            _ => {
                let value = self.expr(expr);
                self.adapt(value, ty)
            }
        }
    }

    /// A scalar `Let` is an `index`, so that maps can use it.
    pub(super) fn bind(&mut self, index: Index, value: Expr) {
        let (plan, module) = (self.plan, self.at.module);
        let bound = if plan.lanes(value) > 1 {
            self.expr(value)
        } else if let Some(map) = (!self.is_plain()).then(|| self.affine_map(&[value])).flatten() {
            self.dimensions.insert(index);
            self.affine_apply(map)
        } else {
            let known = plan.interval(plan.at(index));
            let range =
                (self.is_plain() && known != plan.interval(value)).then(|| range_attribute(module, known));
            let value = self.expr(value);
            self.dimensions.remove(&index);
            self.at
                .op("arith.index_cast")
                .operand(value)
                .attribute(attributes::RANGE, range)
                .value(Type::index(module))
        };
        if plan.lanes(value) == 1 && self.at.block() == self.top.block() {
            self.dimensions.remove(&index);
            self.invariants.insert(index);
        }
        self.indices.insert(index, bound);
    }
}
