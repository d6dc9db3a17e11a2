//! SSA values: the results of ops and the arguments of blocks.
//!
//! Use lists come from mlir-sys, since melior has none.

use super::handle::narrow;
use super::{Block, Op, Type};
use melior::ir::block::BlockArgument;
use melior::ir::operation::OperationResult;
use melior::ir::{BlockLike, ValueLike};
use mlir_sys::{
    mlirOpOperandGetNextUse, mlirOpOperandGetOperandNumber, mlirOpOperandGetOwner, mlirOpOperandIsNull,
    mlirValueGetFirstUse, mlirValueReplaceAllUsesOfWith,
};

melior_handle!(Value, melior::ir::Value<'m, 'm>, mlir_sys::MlirValue);

impl<'m> Value<'m> {
    pub(super) fn all(values: &[Self]) -> Vec<melior::ir::Value<'m, 'm>> {
        values.iter().map(|value| value.0).collect()
    }

    pub fn ty(self) -> Type<'m> {
        Type(self.0.r#type())
    }

    pub fn set_type(self, ty: Type<'m>) {
        self.0.set_type(ty.0);
    }

    /// `None` for a block's argument.
    pub fn defining_op(self) -> Option<Op<'m>> {
        let result: OperationResult = narrow(self.0, ValueLike::is_operation_result)?;
        Some(Op(result.owner()))
    }

    /// The integer, if an `arith.constant` gives it.
    pub fn as_constant(self) -> Option<i64> {
        self.defining_op().filter(|op| op.name() == "arith.constant")?.attribute("value")?.as_integer()
    }

    /// The block in which the value is defined.
    pub fn block(self) -> Block<'m> {
        self.defining_op().map(Op::block).unwrap_or_else(|| {
            let argument = BlockArgument::try_from(self.0).expect("a value that is no result is an argument");
            Block::wrap(argument.owner().to_raw())
        })
    }

    /// Each op that uses the value, with the operand's number, in no particular order.
    pub fn uses(self) -> Vec<(Op<'m>, usize)> {
        let mut uses = Vec::new();
        // SAFETY: the list does not change while it is followed, up to its null end.
        unsafe {
            let mut operand = mlirValueGetFirstUse(self.raw());
            while !mlirOpOperandIsNull(operand) {
                let user = Op::wrap(mlirOpOperandGetOwner(operand));
                uses.push((user, mlirOpOperandGetOperandNumber(operand) as usize));
                operand = mlirOpOperandGetNextUse(operand);
            }
        }
        uses
    }

    /// An op comes once for each time that it uses the value.
    pub fn users(self) -> Vec<Op<'m>> {
        self.uses().into_iter().map(|(user, _)| user).collect()
    }

    pub fn is_used(self) -> bool {
        // SAFETY: the value is live.
        unsafe { !mlirOpOperandIsNull(mlirValueGetFirstUse(self.raw())) }
    }

    /// melior's rewriter can do this too, but would link in MLIR's pattern drivers.
    pub fn replace_uses_with(self, other: Self) {
        if self != other {
            // SAFETY: both are live.
            unsafe { mlirValueReplaceAllUsesOfWith(self.raw(), other.raw()) }
        }
    }
}
