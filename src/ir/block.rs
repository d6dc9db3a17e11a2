//! Blocks. A region is reached through its op, so it has no handle of its own.

use super::{Location, Op, Type, Value};
use mlir_sys::*;

handle!(Block, MlirBlock);
printed_by!(Block, mlirBlockPrint);

impl<'m> Block<'m> {
    pub(super) fn wrap_optional(raw: MlirBlock) -> Option<Self> {
        (!raw.ptr.is_null()).then(|| Self::wrap(raw))
    }

    pub fn argument_count(self) -> usize {
        // SAFETY: the block is live.
        unsafe { mlirBlockGetNumArguments(self.0) as usize }
    }

    pub fn argument(self, index: usize) -> Value<'m> {
        assert!(index < self.argument_count(), "the block has no argument {index}");
        // SAFETY: the index is in range.
        Value::wrap(unsafe { mlirBlockGetArgument(self.0, index as isize) })
    }

    pub fn arguments(self) -> Vec<Value<'m>> {
        (0..self.argument_count()).map(|index| self.argument(index)).collect()
    }

    pub fn add_argument(self, ty: Type<'m>, location: Location<'m>) -> Value<'m> {
        // SAFETY: all three are live.
        Value::wrap(unsafe { mlirBlockAddArgument(self.0, ty.raw(), location.raw()) })
    }

    pub fn first(self) -> Option<Op<'m>> {
        // SAFETY: the block is live.
        Op::wrap_optional(unsafe { mlirBlockGetFirstOperation(self.0) })
    }

    pub fn terminator(self) -> Option<Op<'m>> {
        // SAFETY: the block is live.
        Op::wrap_optional(unsafe { mlirBlockGetTerminator(self.0) })
    }

    /// The ops that are in the block now, so the block may change while they are visited.
    pub fn ops(self) -> Vec<Op<'m>> {
        std::iter::successors(self.first(), |op| op.next()).collect()
    }

    pub fn parent(self) -> Op<'m> {
        // SAFETY: every block is in a region, if only the attic's.
        Op::wrap(unsafe { mlirBlockGetParentOperation(self.0) })
    }
}
