//! SSA values: the results of ops and the arguments of blocks.

use super::{Block, Op, Type};
use mlir_sys::*;

handle!(Value, MlirValue);
printed_by!(Value, mlirValuePrint);

impl<'m> Value<'m> {
    pub fn ty(self) -> Type<'m> {
        // SAFETY: the value is live.
        Type::wrap(unsafe { mlirValueGetType(self.0) })
    }

    pub fn set_type(self, ty: Type<'m>) {
        // SAFETY: both are live.
        unsafe { mlirValueSetType(self.0, ty.raw()) }
    }

    /// `None` for a block's argument.
    pub fn defining_op(self) -> Option<Op<'m>> {
        // SAFETY: only a result is asked for its op.
        unsafe { mlirValueIsAOpResult(self.0).then(|| Op::wrap(mlirOpResultGetOwner(self.0))) }
    }

    /// The block in which the value is defined.
    pub fn block(self) -> Block<'m> {
        match self.defining_op() {
            Some(op) => op.block(),
            // SAFETY: a value that is no result is an argument.
            None => Block::wrap(unsafe { mlirBlockArgumentGetOwner(self.0) }),
        }
    }

    /// Each op that uses the value, with the operand's number, in no particular order.
    pub fn uses(self) -> Vec<(Op<'m>, usize)> {
        let mut uses = Vec::new();
        // SAFETY: the list does not change while it is followed, up to its null end.
        unsafe {
            let mut operand = mlirValueGetFirstUse(self.0);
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
        unsafe { !mlirOpOperandIsNull(mlirValueGetFirstUse(self.0)) }
    }

    pub fn replace_uses_with(self, other: Self) {
        if self != other {
            // SAFETY: both are live.
            unsafe { mlirValueReplaceAllUsesOfWith(self.0, other.0) }
        }
    }
}
