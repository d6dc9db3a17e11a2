//! Operations.

use super::{Attribute, Block, Location, Type, Value, text};
use mlir_sys::*;

handle!(Op, MlirOperation);
printed_by!(Op, mlirOperationPrint);

impl<'m> Op<'m> {
    pub(super) fn wrap_optional(raw: MlirOperation) -> Option<Self> {
        (!raw.ptr.is_null()).then(|| Self::wrap(raw))
    }

    /// The full name, such as `arith.addf`.
    pub fn name(self) -> &'m str {
        // SAFETY: the op is live, and its context keeps the name.
        unsafe { text::borrow(mlirIdentifierStr(mlirOperationGetName(self.0))) }.unwrap_or_default()
    }

    pub fn location(self) -> Location<'m> {
        // SAFETY: the op is live.
        Location::wrap(unsafe { mlirOperationGetLocation(self.0) })
    }

    pub fn set_location(self, location: Location<'m>) {
        // SAFETY: both are live.
        unsafe { mlirOperationSetLocation(self.0, location.raw()) }
    }

    pub fn operand_count(self) -> usize {
        // SAFETY: the op is live.
        unsafe { mlirOperationGetNumOperands(self.0) as usize }
    }

    pub fn operand(self, index: usize) -> Value<'m> {
        assert!(index < self.operand_count(), "{} has no operand {index}", self.name());
        // SAFETY: the index is in range.
        Value::wrap(unsafe { mlirOperationGetOperand(self.0, index as isize) })
    }

    pub fn operands(self) -> Vec<Value<'m>> {
        (0..self.operand_count()).map(|index| self.operand(index)).collect()
    }

    pub fn operand_types(self) -> Vec<Type<'m>> {
        (0..self.operand_count()).map(|index| self.operand(index).ty()).collect()
    }

    pub fn set_operand(self, index: usize, value: Value<'m>) {
        assert!(index < self.operand_count(), "{} has no operand {index}", self.name());
        // SAFETY: the index is in range.
        unsafe { mlirOperationSetOperand(self.0, index as isize, value.raw()) }
    }

    /// The op must be of a kind that can have operands, unless there are none.
    pub fn set_operands(self, values: &[Value<'m>]) {
        let values: Vec<_> = values.iter().map(|value| value.raw()).collect();
        // SAFETY: the values are live, and the count is the array's.
        unsafe { mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr()) }
    }

    pub fn result_count(self) -> usize {
        // SAFETY: the op is live.
        unsafe { mlirOperationGetNumResults(self.0) as usize }
    }

    pub fn result(self, index: usize) -> Value<'m> {
        assert!(index < self.result_count(), "{} has no result {index}", self.name());
        // SAFETY: the index is in range.
        Value::wrap(unsafe { mlirOperationGetResult(self.0, index as isize) })
    }

    pub fn results(self) -> Vec<Value<'m>> {
        (0..self.result_count()).map(|index| self.result(index)).collect()
    }

    pub fn result_types(self) -> Vec<Type<'m>> {
        (0..self.result_count()).map(|index| self.result(index).ty()).collect()
    }

    pub fn attribute(self, name: &str) -> Option<Attribute<'m>> {
        // SAFETY: the op is live, and the name is only read.
        let raw = unsafe { mlirOperationGetAttributeByName(self.0, text::lend(name)) };
        (!raw.ptr.is_null()).then(|| Attribute::wrap(raw))
    }

    /// Every attribute with its name, in the order of the names.
    pub fn attributes(self) -> Vec<(&'m str, Attribute<'m>)> {
        // SAFETY: each index is in range, and the context keeps the names.
        unsafe {
            (0..mlirOperationGetNumAttributes(self.0))
                .map(|index| mlirOperationGetAttribute(self.0, index))
                .map(|named| {
                    let name = text::borrow(mlirIdentifierStr(named.name)).unwrap_or_default();
                    (name, Attribute::wrap(named.attribute))
                })
                .collect()
        }
    }

    pub fn set_attribute(self, name: &str, attribute: Attribute<'m>) {
        // SAFETY: both are live, and the name is copied.
        unsafe { mlirOperationSetAttributeByName(self.0, text::lend(name), attribute.raw()) }
    }

    pub fn remove_attribute(self, name: &str) {
        // SAFETY: the op is live, and the name is only read.
        unsafe { mlirOperationRemoveAttributeByName(self.0, text::lend(name)) };
    }

    pub fn symbol_name(self) -> Option<&'m str> {
        self.attribute("sym_name")?.as_str()
    }

    pub fn region_count(self) -> usize {
        // SAFETY: the op is live.
        unsafe { mlirOperationGetNumRegions(self.0) as usize }
    }

    /// The blocks of one region.
    pub fn blocks(self, region: usize) -> Vec<Block<'m>> {
        assert!(region < self.region_count(), "{} has no region {region}", self.name());
        // SAFETY: the index is in range, and only blocks that are not null are followed.
        unsafe {
            let first = mlirRegionGetFirstBlock(mlirOperationGetRegion(self.0, region as isize));
            std::iter::successors(Block::wrap_optional(first), |block| {
                Block::wrap_optional(mlirBlockGetNextInRegion(block.raw()))
            })
            .collect()
        }
    }

    /// The first block of a region that has one.
    pub fn body(self, region: usize) -> Block<'m> {
        self.blocks(region)[0]
    }

    /// The blocks of all regions.
    pub fn bodies(self) -> Vec<Block<'m>> {
        (0..self.region_count()).flat_map(|region| self.blocks(region)).collect()
    }

    /// The block that holds this op, which is not the module itself.
    pub fn block(self) -> Block<'m> {
        // SAFETY: the op is live.
        Block::wrap(unsafe { mlirOperationGetBlock(self.0) })
    }

    pub fn parent(self) -> Option<Self> {
        // SAFETY: the op is live.
        Self::wrap_optional(unsafe { mlirOperationGetParentOperation(self.0) })
    }

    /// The ops around this one, innermost first.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(self.parent(), |op| op.parent())
    }

    /// Whether `other` is this op or lies inside it.
    pub fn contains(self, other: Self) -> bool {
        other == self || other.ancestors().any(|op| op == self)
    }

    pub fn next(self) -> Option<Self> {
        // SAFETY: an op that has a parent is in a block.
        self.parent().and_then(|_| Self::wrap_optional(unsafe { mlirOperationGetNextInBlock(self.0) }))
    }

    /// This op and all that lie inside it, in the order of the text.
    pub fn walk(self) -> Vec<Self> {
        let mut found = Vec::new();
        let mut pending = vec![self];
        while let Some(op) = pending.pop() {
            found.push(op);
            pending.extend(op.bodies().into_iter().flat_map(Block::ops).rev());
        }
        found
    }

    pub fn move_before(self, other: Self) {
        assert!(self.parent().is_some() && other.parent().is_some(), "the module itself cannot move");
        // SAFETY: both ops are in blocks.
        unsafe { mlirOperationMoveBefore(self.0, other.0) }
    }

    pub fn move_to_end(self, block: Block<'m>) {
        assert!(self.parent().is_some(), "the module itself cannot move");
        // SAFETY: the op passes straight from one owner to another.
        unsafe {
            mlirOperationRemoveFromParent(self.0);
            mlirBlockAppendOwnedOperation(block.raw(), self.0);
        }
    }
}
