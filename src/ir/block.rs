//! Blocks. A region is reached through its op, so it has no handle of its own.

use super::{Location, Op, Type, Value};
use melior::ir::{BlockLike, BlockRef};

melior_handle!(Block, BlockRef<'m, 'm>, mlir_sys::MlirBlock);

impl<'m> Block<'m> {
    pub fn argument_count(self) -> usize {
        self.0.argument_count()
    }

    pub fn argument(self, index: usize) -> Value<'m> {
        Value(self.0.argument(index).expect("the block has this argument").into())
    }

    pub fn arguments(self) -> Vec<Value<'m>> {
        (0..self.argument_count()).map(|index| self.argument(index)).collect()
    }

    pub fn add_argument(self, ty: Type<'m>, location: Location<'m>) -> Value<'m> {
        Value(self.0.add_argument(ty.0, location.0))
    }

    pub fn first(self) -> Option<Op<'m>> {
        self.0.first_operation().map(Op)
    }

    pub fn terminator(self) -> Option<Op<'m>> {
        self.0.terminator().map(Op)
    }

    /// The ops that are in the block now, so the block may change while they are visited.
    pub fn ops(self) -> Vec<Op<'m>> {
        std::iter::successors(self.first(), |op| op.next()).collect()
    }

    pub fn parent(self) -> Op<'m> {
        Op(self.0.parent_operation().expect("every block is in an op, if only the attic"))
    }
}
