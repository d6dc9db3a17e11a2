//! What integer expressions mean, one point at a time.

use crate::loops::{Access, Expr, Index, Node, Op, Plan};
use crate::model::Elementwise::Where;
use crate::model::number::{self, Number, Numeric};
use std::collections::BTreeMap;

/// A value for each index in scope, and the lane that is looked at.
#[derive(Clone, Debug, Default)]
pub struct Point {
    pub indices: BTreeMap<Index, i64>,
    pub lane: i64,
}

impl Point {
    pub fn with(&self, index: Index, value: i64) -> Self {
        let mut point = self.clone();
        point.indices.insert(index, value);
        point
    }

    /// This point with each value that an index takes at it.
    pub fn along(&self, plan: &Plan, index: Index) -> Vec<Self> {
        let info = plan.index(index);
        let values = self.value(plan, info.start)..self.value(plan, info.stop);
        values.map(|value| self.with(index, value)).collect()
    }

    /// Every point of a nest that lies inside this one.
    pub fn across(&self, plan: &Plan, nest: &[Index]) -> Vec<Self> {
        let deeper = |points: Vec<Self>, &index| points.iter().flat_map(|it| it.along(plan, index)).collect();
        nest.iter().fold(vec![self.clone()], deeper)
    }

    pub fn element(&self, plan: &Plan, access: &Access) -> Vec<i64> {
        access.subscripts.iter().map(|&subscript| self.value(plan, subscript)).collect()
    }

    pub fn value(&self, plan: &Plan, expr: Expr) -> i64 {
        let of = |expr| self.value(plan, expr);
        let binary = |op, element, a, b| {
            let result = number::binary(op, element, Number::Int(a), Number::Int(b));
            i64::narrow(result.expect("no divisor is zero"))
        };
        match *plan.node(expr) {
            Node::Linear(ref linear) => {
                let terms = linear.terms.iter().map(|&(atom, times)| of(atom).wrapping_mul(times));
                terms.fold(linear.constant, i64::wrapping_add)
            }
            Node::Integer(_, value) => value,
            Node::Index(index) => self.indices[&index],
            Node::Lane(_) => self.lane,
            Node::Load(ref access) => {
                // Memory holds a fixed pattern, with many of the values on which arithmetic wraps.
                let (least, greatest) = plan.element(expr).limits().unwrap();
                let position = self.element(plan, access).into_iter().fold(0, i64::wrapping_add);
                [least, 1, greatest, 0, greatest / 2, least / 3, greatest - 1]
                    [position.rem_euclid(7) as usize]
            }
            Node::If(condition, yes, no) => of(if of(condition) != 0 { yes } else { no }),
            Node::Reduce(reduce) => {
                let terms = self.along(plan, reduce.index).into_iter().map(|it| it.value(plan, reduce.body));
                terms.fold(of(reduce.init), |total, term| binary(reduce.op, plan.element(expr), total, term))
            }
            Node::Apply(op, ref operands) => match (op, &operands[..]) {
                (Op::Cast(to), &[a]) => i64::narrow(Number::Int(of(a)).cast(to)),
                (Op::Map(op), &[a]) => i64::narrow(number::unary(op, plan.element(a), Number::Int(of(a)))),
                (Op::Map(op), &[a, b]) => binary(op, plan.element(a), of(a), of(b)),
                (Op::Map(Where), &[condition, yes, no]) => of(if of(condition) != 0 { yes } else { no }),
                _ => panic!("{op:?} is not generated"),
            },
            ref node => panic!("{node:?} is not generated"),
        }
    }
}
