//! Operations.

use super::{Attribute, Block, Location, Type, Value, text};
use melior::ir::operation::{OperationLike, OperationMutLike, OperationRefMut, WalkOrder, WalkResult};
use melior::ir::{BlockLike, Operation, OperationRef, RegionLike};

melior_handle!(Op, OperationRef<'m, 'm>, mlir_sys::MlirOperation);

impl<'m> Op<'m> {
    fn mutable(self) -> OperationRefMut<'m, 'm> {
        // SAFETY: the op is live, and no Rust reference points into it.
        unsafe { OperationRefMut::from_raw(self.raw()) }
    }

    /// The full name, such as `arith.addf`.
    pub fn name(self) -> &'m str {
        text::of_identifier(self.0.name()).unwrap_or_default()
    }

    pub fn location(self) -> Location<'m> {
        Location(self.0.location())
    }

    pub fn set_location(self, location: Location<'m>) {
        self.mutable().set_location(location.0);
    }

    pub fn operand_count(self) -> usize {
        self.0.operand_count()
    }

    pub fn operand(self, index: usize) -> Value<'m> {
        Value(self.0.operand(index).expect("the op has this operand"))
    }

    pub fn operands(self) -> Vec<Value<'m>> {
        self.0.operands().map(Value).collect()
    }

    pub fn operand_types(self) -> Vec<Type<'m>> {
        self.0.operands().map(|operand| Value(operand).ty()).collect()
    }

    pub fn set_operand(self, index: usize, value: Value<'m>) {
        assert!(index < self.operand_count(), "{} has no operand {index}", self.name());
        self.mutable().set_operand(index, value.0);
    }

    /// The op must be of a kind that can have operands, unless there are none.
    pub fn set_operands(self, values: &[Value<'m>]) {
        self.mutable().set_operands(&Value::all(values));
    }

    pub fn result_count(self) -> usize {
        self.0.result_count()
    }

    pub fn result(self, index: usize) -> Value<'m> {
        Value(self.0.result(index).expect("the op has this result").into())
    }

    pub fn results(self) -> Vec<Value<'m>> {
        self.0.results().map(|result| Value(result.into())).collect()
    }

    pub fn result_types(self) -> Vec<Type<'m>> {
        self.0.results().map(|result| Value(result.into()).ty()).collect()
    }

    pub fn attribute(self, name: &str) -> Option<Attribute<'m>> {
        self.0.attribute(name).ok().map(Attribute)
    }

    /// Every attribute with its name, in the order of the names.
    pub fn attributes(self) -> Vec<(&'m str, Attribute<'m>)> {
        let named = |(name, value)| (text::of_identifier(name).unwrap_or_default(), Attribute(value));
        self.0.attributes().map(named).collect()
    }

    pub fn set_attribute(self, name: &str, attribute: Attribute<'m>) {
        self.mutable().set_attribute(name, attribute.0);
    }

    /// Does nothing if there is none.
    pub fn remove_attribute(self, name: &str) {
        _ = self.mutable().remove_attribute(name);
    }

    /// Whether it has one of `fastmath`'s flags.
    pub fn allows(self, flag: &str) -> bool {
        self.attribute("fastmath").is_some_and(|flags| {
            flags.to_string().split(['<', ',', '>']).skip(1).any(|word| [flag, "fast"].contains(&word.trim()))
        })
    }

    pub fn symbol_name(self) -> Option<&'m str> {
        self.attribute("sym_name")?.as_str()
    }

    pub fn region_count(self) -> usize {
        self.0.region_count()
    }

    /// The blocks of one region.
    pub fn blocks(self, region: usize) -> Vec<Block<'m>> {
        let first = self.0.region(region).expect("the op has this region").first_block();
        std::iter::successors(first, BlockLike::next_in_region).map(Block).collect()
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
        Block(self.0.block().expect("the op is in a block"))
    }

    pub fn parent(self) -> Option<Self> {
        self.0.parent_operation().map(Self)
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
        // MLIR would crash on the module, which is in no block.
        self.0.block().and_then(|_| self.0.next_in_block()).map(Self)
    }

    /// This op and all that lie inside it, in the order of the text.
    pub fn walk(self) -> Vec<Self> {
        let mut found = Vec::new();
        self.0.walk(WalkOrder::PreOrder, |op| {
            found.push(Self::wrap(op.to_raw()));
            WalkResult::Advance
        });
        found
    }

    pub fn move_before(self, other: Self) {
        assert!(self.parent().is_some() && other.parent().is_some(), "the module itself cannot move");
        self.mutable().move_before(other.0);
    }

    pub fn move_to_end(self, block: Block<'m>) {
        assert!(self.parent().is_some(), "the module itself cannot move");
        self.mutable().remove_from_parent();
        // SAFETY: nothing owns the op now.
        block.0.append_operation(unsafe { Operation::from_raw(self.raw()) });
    }
}
