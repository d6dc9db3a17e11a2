//! Decides which SSA values get a register, and which become part of the statement that uses them.
//!
//! ```text
//! %x = load a[i]; %y = mulf %x, %x                t = a[i] * a[i]
//! store %y, b[i]; store %y, c[i]          =>      b[i] = t; c[i] = t
//! ```
//!
//! A value needs one if two statements use it, if a region inside its block does, or if it is a load
//! and a store comes between it and its use.

use crate::affine::Callees;
use crate::dialect::attributes;
use crate::ir::{Block, Op, Value};
use crate::loops::{Map, Set};

#[derive(Default)]
pub struct Sharing<'m> {
    pub held: Set<Value<'m>>,
    /// The values that a check computes too. A check can join its statement only if they stay apart.
    pub checked: Set<Value<'m>>,
}

/// Where a value will be computed.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// The position of a statement other than a check, and which of its parts.
    home: Option<(usize, usize)>,
    has_several_homes: bool,
    is_checked: bool,
    last_position: usize,
}

impl Demand {
    fn at(position: usize, part: usize) -> Self {
        Self { home: Some((position, part)), last_position: position, ..Self::default() }
    }

    fn add(&mut self, other: Self) {
        let differs = self.home.zip(other.home).is_some_and(|(a, b)| a != b);
        self.has_several_homes |= other.has_several_homes || differs;
        self.home = self.home.or(other.home);
        self.is_checked |= other.is_checked;
        self.last_position = self.last_position.max(other.last_position);
    }
}

/// The call that fails, if `op` is an `scf.if` that holds nothing else.
pub fn failing_call<'m>(callees: &Callees<'m>, op: Op<'m>) -> Option<Op<'m>> {
    let has_no_else = || op.blocks(1).iter().all(|block| block.first() == block.terminator());
    let call =
        (op.name() == "scf.if" && op.result_count() == 0 && has_no_else()).then(|| op.body(0).first())??;
    (call.next() == op.body(0).terminator() && callees.failure(call).is_some()).then_some(call)
}

/// Whether an op only computes a scalar, so that it can be put off until that is needed.
pub fn is_computation<'m>(callees: &Callees<'m>, op: Op<'m>) -> bool {
    let is_operation =
        || callees.called(op).is_some_and(|callee| callee.attribute(attributes::OPERATION).is_some());
    op.result_count() == 1
        && match op.name().split_once('.').unwrap_or_default() {
            ("arith" | "math", _) | ("affine", "apply" | "min" | "max") => true,
            ("ub", "poison") | ("llvm", "mlir.undef") | ("toy", "string_address") => true,
            _ => is_operation(),
        }
}

/// Whether a value is an `index` that needs a `Let`. One that only gathers or scatters does not.
pub fn is_bound(value: Value) -> bool {
    let is_subscript = |(user, position): (Op, usize)| {
        user.name() == "memref.load" || user.name() == "memref.store" && position > 0
    };
    value.ty().is_index()
        && (value
            .defining_op()
            .is_some_and(|op| op.name() != "arith.index_cast" || op.attribute(attributes::RANGE).is_some())
            || !value.uses().into_iter().all(is_subscript))
}

impl<'m> Sharing<'m> {
    pub fn of(callees: &Callees<'m>, function: Op<'m>) -> Self {
        let mut sharing = Self::default();
        sharing.block(callees, function.body(0));
        sharing
    }

    /// Goes backwards, so that a value's users come before it.
    fn block(&mut self, callees: &Callees<'m>, block: Block<'m>) {
        let ops = block.ops();
        let mut demands = Map::<Value, Demand>::default();
        // The next store to each memref, and the next op that may store to any.
        let (mut stores, mut barrier) = (Map::<Value, usize>::default(), usize::MAX);
        for (position, &op) in ops.iter().enumerate().rev() {
            let (mut operands, mut demand) = (op.operands(), Demand::at(position, 0));
            let is_load = matches!(op.name(), "affine.load" | "memref.load");
            if is_load || is_computation(callees, op) {
                let result = op.result(0);
                let own = demands.remove(&result).unwrap_or_default();
                let needs_register = match is_load {
                    true => {
                        stores.get(&operands[0]).map_or(barrier, |&store| store.min(barrier))
                            < own.last_position
                    }
                    false => own.has_several_homes,
                };
                if needs_register {
                    self.held.insert(result);
                } else if own.is_checked {
                    self.checked.insert(result);
                }
                if !self.held.contains(&result) && !is_bound(result) {
                    demand = own;
                }
            } else if let Some(call) = failing_call(callees, op) {
                operands.extend(call.operands());
                demand = Demand { home: None, is_checked: true, ..demand };
            } else {
                match op.name() {
                    "affine.store" | "memref.store" => _ = stores.insert(operands[1], position),
                    "memref.alloc" | "memref.alloca" | "memref.dealloc" | "memref.get_global"
                    | "memref.dim" => {}
                    _ => barrier = position,
                }
                op.bodies().into_iter().for_each(|inner| self.block(callees, inner));
            }
            for (part, operand) in operands.into_iter().enumerate() {
                if operand.block() != block {
                    self.held.insert(operand);
                } else if position + 1 == ops.len() {
                    demands.entry(operand).or_default().add(Demand::at(position, part));
                } else {
                    demands.entry(operand).or_default().add(demand);
                }
            }
        }
    }
}
