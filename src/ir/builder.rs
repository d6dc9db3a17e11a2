//! Builds ops of any dialect by name. [`stock`](super::stock) has those that melior has builders for.
//!
//! ```text
//! let sum = builder.op("arith.addf").operands([a, b]).value(a.ty());
//!
//! let body = builder.new_block(&[index]);
//! builder.inside(body).op("scf.yield").build();
//! builder.op("scf.for").operands([start, stop, step]).region(body).build();
//! ```

use super::{Attribute, Block, Location, Module, Op, Type, Value};
use melior::ir::operation::OperationBuilder;
use melior::ir::{BlockLike, Identifier, Operation, Region, RegionLike};

/// A place for new ops, and the location that they get. It is cheap to copy and to derive others from.
#[derive(Clone, Copy)]
pub struct Builder<'m> {
    pub module: &'m Module,
    pub location: Location<'m>,
    point: Point<'m>,
}

#[derive(Clone, Copy)]
enum Point<'m> {
    End(Block<'m>),
    Before(Op<'m>),
}

impl<'m> Builder<'m> {
    pub fn at_end(module: &'m Module, block: Block<'m>, location: Location<'m>) -> Self {
        Self { module, location, point: Point::End(block) }
    }

    /// Builds just before `op`, with its location.
    pub fn before(module: &'m Module, op: Op<'m>) -> Self {
        Self { module, location: op.location(), point: Point::Before(op) }
    }

    /// The same place with another location.
    pub fn located(self, location: Location<'m>) -> Self {
        Self { location, ..self }
    }

    /// The same location, at the end of another block.
    pub fn inside(self, block: Block<'m>) -> Self {
        Self { point: Point::End(block), ..self }
    }

    /// The block that new ops go into.
    pub fn block(self) -> Block<'m> {
        match self.point {
            Point::End(block) => block,
            Point::Before(op) => op.block(),
        }
    }

    /// An empty block, to be filled before or after it is given to [`NewOp::region`].
    pub fn new_block(self, arguments: &[Type<'m>]) -> Block<'m> {
        self.module.new_block(arguments, self.location)
    }

    pub fn op(self, name: &'static str) -> NewOp<'m> {
        NewOp {
            builder: self,
            name,
            operands: Vec::new(),
            results: Vec::new(),
            attributes: Vec::new(),
            regions: Vec::new(),
        }
    }

    /// Inserts a deep copy of `op`, which uses the same values from outside itself.
    pub fn copy(self, op: Op<'m>) -> Op<'m> {
        self.insert(Operation::clone(&op.0))
    }

    /// Moves `op` here.
    pub fn take(self, op: Op<'m>) {
        match self.point {
            Point::End(block) => op.move_to_end(block),
            Point::Before(next) => op.move_before(next),
        }
    }

    pub(super) fn insert(self, op: Operation<'m>) -> Op<'m> {
        Op(match self.point {
            Point::End(block) => block.0.append_operation(op),
            Point::Before(next) => next.block().0.insert_operation_before(next.0, op),
        })
    }
}

/// A new region, to which the block moves from wherever it is.
pub(super) fn region_of(block: Option<Block<'_>>) -> Region<'_> {
    let region = Region::new();
    // SAFETY: the block passes straight to the region, so handles to it stay good.
    if let Some(block) = block.and_then(|block| unsafe { block.0.detach() }) {
        region.append_block(block);
    }
    region
}

/// An op that is being described. [`Self::build`] or [`Self::value`] inserts it.
#[must_use]
pub struct NewOp<'m> {
    builder: Builder<'m>,
    name: &'static str,
    operands: Vec<melior::ir::Value<'m, 'm>>,
    results: Vec<melior::ir::Type<'m>>,
    attributes: Vec<(&'static str, Attribute<'m>)>,
    regions: Vec<Option<Block<'m>>>,
}

impl<'m> NewOp<'m> {
    pub fn operand(self, value: Value<'m>) -> Self {
        self.operands([value])
    }

    pub fn operands(mut self, values: impl IntoIterator<Item = Value<'m>>) -> Self {
        self.operands.extend(values.into_iter().map(|value| value.0));
        self
    }

    /// All operands of an op that has `operandSegmentSizes`, one slice for each segment.
    pub fn operand_segments(self, segments: &[&[Value<'m>]]) -> Self {
        let sizes: Vec<_> = segments.iter().map(|segment| segment.len() as i32).collect();
        let sizes = Attribute::i32_array(self.builder.module, &sizes);
        self.operands(segments.concat()).attribute("operandSegmentSizes", sizes)
    }

    pub fn results(mut self, types: impl IntoIterator<Item = Type<'m>>) -> Self {
        self.results.extend(types.into_iter().map(|ty| ty.0));
        self
    }

    /// Adds an attribute, unless it is `None`.
    pub fn attribute(mut self, name: &'static str, attribute: impl Into<Option<Attribute<'m>>>) -> Self {
        self.attributes.extend(attribute.into().map(|attribute| (name, attribute)));
        self
    }

    /// Adds a region, to which the block moves from wherever it is. With `None` the region is empty.
    pub fn region(mut self, block: impl Into<Option<Block<'m>>>) -> Self {
        self.regions.push(block.into());
        self
    }

    /// Inserts the op with one result, and gives that.
    pub fn value(self, ty: Type<'m>) -> Value<'m> {
        self.results([ty]).build().result(0)
    }

    pub fn build(self) -> Op<'m> {
        let Self { builder, name, operands, results, attributes, regions } = self;
        let mut op =
            OperationBuilder::new(name, builder.location.0).add_operands(&operands).add_results(&results);
        for (name, attribute) in attributes {
            op = op.add_attributes(&[(Identifier::new(builder.module.context(), name), attribute.0)]);
        }
        for block in regions {
            op = op.add_regions([region_of(block)]);
        }
        builder.insert(op.build().expect("only inferring types can fail"))
    }
}
